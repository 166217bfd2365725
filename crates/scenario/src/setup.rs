//! Building the state that a scenario starts from.

use crate::{
    Host, Scenario,
    chain::{Chain, Origin},
    error::{At, Fault},
    format::{Account, AccountEntry, Contract, Text, Unknown},
    session::Session,
};
use alloy_primitives::{Address, Bytes, U256, keccak256};
use serde_json::{Value, json};
use std::path::Path;
use substate_evm::{Code, State, StateError};
use substate_fuzz::{Step, WEALTH};
use substate_model::{Message, TxPosition};
use substate_symbols::{Artifact, Symbols};

const DEPLOYER: &str = "deployer";

impl Scenario {
    /// Whether it needs the archive.
    pub(crate) fn is_recorded(&self) -> bool {
        self.from.is_some() || self.contracts.values().any(|contract| contract.recorded.is_some())
    }

    /// Just before `from`, or else after the last transaction that reaches a recorded contract.
    fn origin<'a>(&self, host: &Host<'a>) -> Result<Option<Origin<'a>>, Fault> {
        let Some(past) = host.past.filter(|_| self.is_recorded()) else { return Ok(None) };
        let mut point = TxPosition { block: 0, index: 0 };
        if let Some(tx) = self.from {
            let found = past.history.archive().find(tx).map_err(StateError::failed)?;
            point = found.ok_or(format!("transaction {tx} is not in the archive")).at("from")?.1;
        }
        for (name, contract) in self.contracts.iter().filter(|_| self.from.is_none()) {
            let last = |text: &Text| -> Result<_, Fault> {
                let address = substate_symbols::Book::default().address(text)?;
                let found =
                    past.history.after_last_reaching(address).map_err(StateError::failed)?;
                Ok(found
                    .ok_or(format!("no recorded transaction reaches a contract at {address:#x}"))?)
            };
            let last = contract
                .recorded
                .as_ref()
                .map(last)
                .transpose()
                .at("recorded")
                .at(name)
                .at("contracts")?;
            point = point.max(last.unwrap_or(point));
        }
        let block = past.history.block(point.block).map_err(StateError::failed)?;
        Ok(Some(Origin { past, block, point }))
    }
}

impl<'a> Session<'a> {
    pub(crate) fn new(scenario: &Scenario, host: &Host<'a>) -> Result<Self, Fault> {
        let chain = Chain::new(scenario.origin(host)?, scenario.unknown == Some(Unknown::Zero));
        let (symbols, keys, sender, ledger, runs, accepted, failed_read, explanation) =
            Default::default();
        Ok(Self { chain, symbols, keys, sender, ledger, runs, accepted, failed_read, explanation })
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
        self.fund(address, &balance, &nonce).map(|()| address)
    }

    fn fund(
        &mut self,
        address: Address,
        balance: &Option<Text>,
        nonce: &Option<Text>,
    ) -> Result<(), Fault> {
        // A name alone says nothing of what an account has.
        if balance.is_none() && nonce.is_none() {
            return Ok(());
        }
        let account = self.chain.declare(address)?;
        account.balance =
            balance.as_ref().map_or(Ok(account.balance), Text::amount).at("balance")?;
        account.nonce = nonce.as_ref().map_or(Ok(account.nonce), Text::amount).at("nonce")?;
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
            (None, None) if is_deployed => {
                deployer.create(self.chain.account(deployer)?.unwrap_or_default().nonce)
            }
            (None, None) => self.make_up(name),
        };
        self.symbols.book.add(name, address)?;
        artifact.iter().for_each(|artifact| self.symbols.add(Some(address), artifact));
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
        for (key, value) in contract.storage.iter().flatten() {
            let slot = Text(key.clone()).amount().and_then(|key| Ok((key, value.amount()?)));
            let (key, value): (U256, U256) = slot.at(key).at("storage")?;
            self.chain.world.slots.insert((address, key), value);
        }
        self.fund(address, &contract.balance, &contract.nonce)
    }

    fn recorded(&mut self, text: &str) -> Result<Address, Fault> {
        let address = self.address(text)?;
        match self.chain.account(address)?.and_then(|account| account.code()) {
            Some(_) => Ok(address),
            None => Err(format!("{address:#x} has no code where the scenario starts").into()),
        }
    }

    fn put_code(&mut self, address: Address, code: Bytes) -> Result<(), Fault> {
        let (account, hash) = (self.chain.declare(address)?, keccak256(&code));
        (account.code_hash, account.nonce) = (hash, account.nonce.max(1));
        self.chain.world.code.insert(hash, Code::new(code));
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
            let name = contract.libraries.as_ref().and_then(|libraries| libraries.get(library));
            self.address(name.map_or(library, |name| name)).map_err(|_| {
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
            self.chain.emptied.insert(address);
            self.put_code(address, init)?;
            message.to = Some(address);
        } else {
            message.data = init;
        }
        let run = self.send(message, &Step::default())?;
        if run.has_failed() {
            return Err(format!(
                "its constructor fails: {}{}",
                run.result,
                if run.result == "NotActivated" {
                    "; it is compiled for a later fork, so set `compiler.evmVersion`"
                } else {
                    ""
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
                    .glance(|chain| chain.slot(proxy, Symbols::implementation_slot()))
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
