//! Building the state that a scenario starts from.

use crate::{
    Host, Scenario,
    chain::Chain,
    error::{At, Fault},
    format::{Account, AccountEntry, Contract, Text, Unknown},
    origin::Origin,
    session::Session,
};
use alloy_primitives::{Address, Bytes, U256};
use indexmap::IndexMap;
use serde_json::{Value, json};
use std::path::Path;
use substate_evm::State;
use substate_model::Message;
use substate_replayer::{OnUnknown, StateAt};
use substate_sequence::{AGENT, STRANGER, Step, WEALTH};
use substate_symbols::{Artifact, Explanation, Symbols};

const DEPLOYER: &str = "deployer";

impl<'a> Session<'a> {
    pub(crate) fn new(scenario: &Scenario, origin: Option<&'a Origin<'a>>) -> Self {
        let history = match origin {
            Some(origin) => Some(origin.state()),
            None if scenario.is_partial() => Some(StateAt::unrecorded()),
            None => None,
        };
        let on_unknown = match scenario.unknown {
            Some(Unknown::Zero) => OnUnknown::guess_zero(),
            Some(Unknown::Error) | None => OnUnknown::Fail,
        };
        let history = history.map(|history| history.with(on_unknown));
        Self {
            chain: Chain::new(history, origin.map(|origin| &origin.block.env)),
            is_partial: scenario.is_partial(),
            symbols: Symbols::default(),
            keys: IndexMap::new(),
            contracts: Vec::new(),
            for_search: None,
            sender: Address::ZERO,
            ledger: Vec::new(),
            runs: Vec::new(),
            accepted: 0,
            failed_read: None,
            explanation: Explanation::default(),
        }
    }

    /// `folder` is where the scenario's paths start.
    pub(crate) fn prepare(
        &mut self,
        scenario: &Scenario,
        host: &Host<'_>,
        folder: &Path,
    ) -> Result<(), Fault> {
        let is_declared =
            scenario.accounts.contains_key(DEPLOYER) || scenario.contracts.contains_key(DEPLOYER);
        let deployer =
            (!is_declared).then(|| (DEPLOYER.to_owned(), AccountEntry::Balance(Text::of(WEALTH))));
        let accounts =
            scenario.accounts.iter().chain(deployer.iter().map(|(name, entry)| (name, entry)));
        for (position, (name, entry)) in accounts.enumerate() {
            let address = self.add_account(name, entry).at(name).at("accounts")?;
            self.sender = if position == 0 { address } else { self.sender };
        }
        self.set_block(scenario.block.as_ref().unwrap_or(&Default::default())).at("block")?;
        for (name, contract) in &scenario.contracts {
            let artifact = artifact_of(contract, scenario, host, folder);
            artifact
                .and_then(|artifact| self.add_contract(name, contract, artifact))
                .at(name)
                .at("contracts")?;
        }
        // An implementation may be declared after its proxy.
        for (name, contract) in &scenario.contracts {
            self.link(name, contract).at("implementation").at(name).at("contracts")?;
        }
        self.explanation = Default::default();
        scenario.set.iter().try_for_each(|variables| self.set(variables)).at("set")?;
        self.runs.clear();
        Ok(())
    }

    fn add_account(&mut self, name: &str, entry: &AccountEntry) -> Result<Address, Fault> {
        let Account { address, balance, nonce } = match entry.clone() {
            AccountEntry::Balance(balance) => Account { balance, ..Account::default() },
            AccountEntry::Table(table) => table,
        };
        let address = match address {
            Some(text) => self.address(&text).at("address")?,
            None => self.make_up(name),
        };
        self.symbols.book.add(name, address)?;
        if self.is_partial {
            self.chain.state.set_account(address, None);
        }
        if [STRANGER, AGENT].contains(&address) {
            self.chain.make_up(address);
        }
        self.fund(address, &balance, &nonce).map(|()| address)
    }

    fn fund(
        &mut self,
        address: Address,
        balance: &Option<Text>,
        nonce: &Option<Text>,
    ) -> Result<(), Fault> {
        if let Some(balance) = balance {
            self.chain.state.set_balance(address, balance.amount().at("balance")?);
        }
        if let Some(nonce) = nonce {
            self.chain.state.set_nonce(address, nonce.amount().at("nonce")?);
        }
        Ok(())
    }

    fn add_contract(
        &mut self,
        name: &str,
        contract: &Contract,
        artifact: Option<Artifact>,
    ) -> Result<(), Fault> {
        let Contract { recorded, at, address, code, args, from, value, .. } = contract;
        let is_deployed = recorded.is_none() && at.is_none() && code.is_none();
        if !is_deployed && (args.is_some() || from.is_some() || value.is_some()) {
            return Err("`args`, `from` and `value` are for a constructor, which does not run with `recorded`, `at` or `code`".into());
        }
        let deployer = self.address(from.as_deref().unwrap_or(DEPLOYER)).at("from")?;
        if recorded.iter().chain(at).chain(address).count() > 1 {
            return Err("give only one of `recorded`, `at` and `address`".into());
        }
        let address = match (recorded, address.as_ref().or(at.as_ref())) {
            (Some(text), _) => self.recorded(text).at("recorded")?,
            (None, Some(text)) => self.address(text).at("address")?,
            (None, None) if is_deployed => deployer.create(self.chain.sender(deployer)?.nonce),
            (None, None) => self.make_up(name),
        };
        self.symbols.book.add(name, address)?;
        self.contracts.push(address);
        artifact.iter().for_each(|artifact| self.symbols.add(Some(address), artifact));
        if self.is_partial && contract.address.is_some() {
            self.chain.state.set_account(address, Some(substate_model::Account::EMPTY));
        }
        match (code, &artifact) {
            (Some(code), _) => self.put_code(address, code.bytes().at("code")?)?,
            (None, Some(artifact)) if is_deployed => {
                self.deploy(contract, artifact, deployer, address)?;
            }
            (None, None) if is_deployed => {
                return Err("give it a `source`, an `artifact`, `recorded` or `code`".into());
            }
            (None, _) => {}
        }
        if self.is_partial && contract.address.is_some() {
            self.keep_only_known_slots(address, contract).at("zero_slots")?;
        } else if contract.zero_slots.is_some() {
            return Err("it is for a contract with an `address`, under `partial: true`")
                .at("zero_slots");
        }
        for (key, value) in contract.storage.iter().flatten() {
            let slot = Text(key.clone()).amount().and_then(|key| Ok((key, value.amount()?)));
            let (key, value): (U256, U256) = slot.at(key).at("storage")?;
            self.chain.state.set_slot(address, key, value);
        }
        self.fund(address, &contract.balance, &contract.nonce)
    }

    /// A constructor has run on empty storage. Of that, only what it has written is known.
    fn keep_only_known_slots(
        &mut self,
        address: Address,
        contract: &Contract,
    ) -> Result<(), Fault> {
        let account = self.chain.account(address)?;
        let written = Vec::from_iter(self.chain.state.own_slots(address));
        self.chain.state.forget(address);
        self.chain.state.set_account(address, account);
        for &(key, value) in &written {
            self.chain.state.set_slot(address, key, value);
        }
        let given = contract.storage.iter().flatten().map(|(key, _)| Text(key.clone()).amount());
        let given = Vec::<U256>::from_iter(given.flatten());
        for key in contract.zero_slots.iter().flatten() {
            let key: U256 = key.amount()?;
            let is_set = written.iter().any(|(own, value)| *own == key && !value.is_zero());
            if is_set && !given.contains(&key) {
                return Err(format!(
                    "the constructor sets slot {key:#x}, which is zero on the chain. If history has \
                     cleared it, put `{key:#x}: 0` under `storage`; if it is a new variable, take \
                     it out of `zero_slots`"
                )
                .into());
            }
            self.chain.state.set_slot(address, key, U256::ZERO);
        }
        Ok(())
    }

    fn recorded(&mut self, text: &str) -> Result<Address, Fault> {
        let address = self.address(text)?;
        match self.chain.account(address)?.and_then(|account| account.code()) {
            Some(_) => Ok(address),
            None => Err(format!("{address:#x} has no code where the scenario starts").into()),
        }
    }

    fn put_code(&mut self, address: Address, code: Bytes) -> Result<(), Fault> {
        let nonce = self.chain.assume(address)?.nonce;
        self.chain.state.set_nonce(address, nonce.max(1));
        self.chain.state.set_code(address, code);
        Ok(())
    }

    fn deploy(
        &mut self,
        contract: &Contract,
        artifact: &Artifact,
        from: Address,
        address: Address,
    ) -> Result<(), Fault> {
        let code = artifact.init_code(|library| {
            // The end of a file's path is enough to tell two libraries of one name apart.
            let is_meant = |key: &str| library == key || library.ends_with(&format!("/{key}"));
            let given = contract.libraries.iter().flatten().find(|(key, _)| is_meant(key));
            self.address(given.map_or(library, |(_, name)| name)).map_err(|_| {
                format!(
                    "declare the library {library} before it, under that name or with `libraries`"
                )
            })
        })?;
        let arguments =
            self.symbols.encode_arguments(artifact, contract.args.as_ref().unwrap_or(&json!([])));
        let arguments =
            arguments.map_err(|problem| format!("its constructor: {problem}")).at("args")?;
        let init = Bytes::from([&code[..], &arguments].concat());
        let value = contract.value.as_ref().map_or(Ok(U256::ZERO), Text::amount).at("value")?;
        let mut message = Message { from, value, gas_limit: self.gas(None)?, ..Message::default() };
        if contract.address.is_some() {
            // No creation could reach this address, so the init code runs there as the code of a call.
            self.chain.state.clear_storage(address);
            self.put_code(address, init)?;
            message.to = Some(address);
        } else {
            message.data = init;
        }
        let run = self.send(message, &Step::default())?.clone();
        let note = self.chain.cheat_codes_note();
        if run.has_failed() {
            return Err(format!(
                "its constructor fails: {}{}",
                run.result,
                if run.result == "NotActivated" {
                    "; it is compiled for a later fork, so set `compiler.evmVersion`"
                } else {
                    note
                }
            )
            .into());
        }
        let deployed = run.message.to.map(|_| run.output.return_data.clone());
        deployed.into_iter().try_for_each(|code| self.put_code(address, code))
    }

    fn link(&mut self, name: &str, contract: &Contract) -> Result<(), Fault> {
        let proxy = self.address(name)?;
        let implementation = match &contract.implementation {
            Some(name) => self.address(name)?,
            None => Address::from_word(
                self.chain
                    .peek(|chain| chain.slot(proxy, Symbols::implementation_slot()))
                    .unwrap_or_default()
                    .into(),
            ),
        };
        self.symbols.link(proxy, implementation);
        Ok(())
    }
}

fn artifact_of(
    contract: &Contract,
    scenario: &Scenario,
    host: &Host<'_>,
    folder: &Path,
) -> Result<Option<Artifact>, Fault> {
    let load = |reference: &str| match host.sources {
        Some(sources) => {
            sources.load(folder, reference, &scenario.compiler.clone().unwrap_or_default())
        }
        None => {
            Err("the server reads no files: put the artifact's content under `artifact`".into())
        }
    };
    match (&contract.source, &contract.artifact) {
        (Some(_), Some(_)) => Err("give `source` or `artifact`, and not both".into()),
        (Some(file), None) => load(file).map(Some).at("source"),
        (None, Some(Value::String(file))) => load(file).map(Some).at("artifact"),
        (None, inline) => {
            inline.as_ref().map(|inline| Artifact::of(&[inline])).transpose().at("artifact")
        }
    }
}
