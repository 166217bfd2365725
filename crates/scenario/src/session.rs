//! Making calls and setting variables, and keeping what they did by name.

use crate::{
    chain::Chain,
    error::{At, Fault},
    format::{Block, Text, Variables},
};
use alloy_primitives::{Address, B256, U128, U256, keccak256};
use indexmap::IndexMap;
use itertools::Itertools;
use std::rc::Rc;
use substate_evm::{Effects, Execution, Executor, Overlay, State};
use substate_model::{Account, AccountWrite, Fork, Message, Output, Slot, Status};
use substate_sequence::{SetupTransaction, Step};
use substate_symbols::{Explanation, Symbols};

const MAX_GAS: u64 = 100_000_000;

/// A call that has run.
#[derive(Clone, Debug)]
pub(crate) struct Run {
    pub(crate) message: Message,
    pub(crate) output: Output,
    /// What it returned or why it failed, in words.
    pub(crate) result: String,
    pub(crate) block: u64,
    pub(crate) timestamp: u64,
}

impl Run {
    pub(crate) fn has_failed(&self) -> bool {
        self.output.status != Status::Success
    }
}

pub(crate) struct Session<'a> {
    pub(crate) chain: Chain<'a>,
    /// Whether the file lists only a part of the state, and the rest is unknown.
    pub(crate) is_partial: bool,
    pub(crate) symbols: Symbols,
    /// The made-up accounts' private keys.
    pub(crate) keys: IndexMap<Address, B256>,
    /// The file's contracts, in its order.
    pub(crate) contracts: Vec<Address>,
    /// What it takes to run each transaction again, if a search is to start from here.
    pub(crate) for_search: Option<Vec<SetupTransaction>>,
    /// Who calls where a step names nobody.
    pub(crate) sender: Address,
    /// Every transaction so far.
    pub(crate) ledger: Vec<Run>,
    /// Those of the last action, with any that a page tried and that would have failed.
    pub(crate) runs: Vec<Run>,
    /// How many of those an earlier step has dealt with.
    pub(crate) accepted: usize,
    /// The last read by a page that failed, which is how some libraries try a transaction first.
    pub(crate) failed_read: Option<Run>,
    /// What the step in hand has done.
    pub(crate) explanation: Explanation,
}

impl Session<'_> {
    pub(crate) fn address(&self, text: &str) -> Result<Address, String> {
        self.symbols.book.address(text.trim())
    }

    /// Gives a name to an account that nobody else can have used.
    pub(crate) fn make_up(&mut self, name: &str) -> Address {
        let key = keccak256(format!("substate scenario account {name}"));
        let secret = secp256k1::SecretKey::from_secret_bytes(key.0).expect("a hash is a key");
        let public = secret.public_key().serialize_uncompressed();
        let address = Address::from_raw_public_key(&public[1..]);
        self.keys.insert(address, key);
        self.chain.make_up(address);
        address
    }

    pub(crate) fn gas(&self, asked: Option<u64>) -> Result<u64, String> {
        match asked {
            Some(gas) if gas > MAX_GAS => Err("a call can have at most 100,000,000 gas".into()),
            _ => Ok(asked.unwrap_or(self.chain.env.gas_limit).min(MAX_GAS)),
        }
    }

    /// Runs a message without fees, and changes nothing. `staged` has what a fuzzer's step adds.
    pub(crate) fn simulate(&mut self, message: &Message, staged: &Step) -> Result<Effects, Fault> {
        self.chain.sender(message.from)?;
        let watch = Rc::clone(&self.chain.watch);
        let mut env = self.chain.env.clone();
        staged.context.inspect(|context| context.apply(&mut env));
        let Message { from, value, ref data, gas_limit, .. } = *message;
        Ok(Executor::with_local(|executor| match message.to {
            Some(to) => {
                let step = Step { from, to, value, data: data.clone(), ..staged.clone() };
                step.execute(&env, gas_limit, &mut self.chain, executor, &mut watch.ready())
            }
            None => {
                executor.call(Execution::new(&env, message), &mut self.chain, &mut watch.ready())
            }
        })?)
    }

    /// Explains what has just been simulated.
    pub(crate) fn describe(&mut self, message: Message, output: Output) -> (Run, Explanation) {
        let explanation =
            self.symbols.explain(&Rc::clone(&self.chain.watch), &output, &mut self.chain);
        let result = explanation.calls.first().map(|call| call.result.clone()).unwrap_or_default();
        let block = self.chain.env.number;
        let timestamp = self.chain.env.timestamp;
        (Run { message, output, result, block, timestamp }, explanation)
    }

    /// Keeps what has just been simulated.
    pub(crate) fn commit(&mut self, message: Message, effects: &Effects) -> &Run {
        let (run, explanation) = self.describe(message, effects.output.clone());
        self.explanation.extend(explanation);
        if let Some(transactions) = &mut self.for_search {
            transactions.push(SetupTransaction {
                env: self.chain.env.clone(),
                message: run.message.clone(),
                changes: self.chain.state.over(()),
            });
        }
        self.chain.state.apply(effects);
        self.follow_proxies(&effects.output.writes);
        self.ledger.push(run.clone());
        self.runs.push_mut(run)
    }

    /// Runs a message and keeps its effects.
    pub(crate) fn send(&mut self, mut message: Message, staged: &Step) -> Result<&Run, Fault> {
        let sender = self.chain.sender(message.from)?;
        message.nonce = sender.nonce;
        let effects = self.simulate(&message, staged)?;
        self.commit(message.clone(), &effects);
        // A creation has counted itself, and a contract's calls do not count.
        if message.to.is_some()
            && sender.code().is_none()
            && message.from != substate_sequence::AGENT
        {
            self.chain.state.set_nonce(message.from, sender.nonce.saturating_add(1));
        }
        Ok(self.runs.last().expect("it has just been added"))
    }

    fn follow_proxies(&mut self, writes: &[AccountWrite]) {
        for write in writes {
            if let Some(word) = write.slot(Symbols::implementation_slot()) {
                self.symbols.link(write.address, Address::from_word(word.into()));
            }
        }
    }

    /// Adds a change by hand to what the step in hand has done, before it is made.
    fn explain_write(&mut self, writes: &[AccountWrite]) {
        let watch = Rc::clone(&self.chain.watch);
        let changes = self.chain.peek(|chain| self.symbols.changes(watch.ready(), writes, chain));
        self.explanation.changes.extend(changes);
    }

    pub(crate) fn set(&mut self, variables: &Variables) -> Result<(), Fault> {
        for (path, literal) in variables {
            let write = self.assign(path, literal).at(path)?;
            self.explain_write(write.as_slice());
            self.chain.state.write(write.as_slice());
            self.follow_proxies(write.as_slice());
        }
        Ok(())
    }

    /// The one write that all the parts of a value come to.
    fn assign(
        &mut self,
        path: &str,
        literal: &serde_json::Value,
    ) -> Result<Option<AccountWrite>, Fault> {
        let singles = self.symbols.variables(path, literal, &self.chain.watch)?;
        let Some(address) = singles.first().map(|(variable, _)| variable.address) else {
            return Ok(None);
        };
        let account = Some(self.chain.account(address)?.unwrap_or_default());
        let mut draft = Overlay::new(&mut self.chain);
        for (variable, text) in singles {
            for slot in variable.assign(&text, &self.symbols.book, &mut draft)? {
                draft.set_slot(address, slot.key, slot.value);
            }
        }
        let storage = draft.own_slots(address).sorted().map(|(key, value)| Slot { key, value });
        Ok(Some(AccountWrite { address, account, storage: storage.collect() }))
    }

    pub(crate) fn set_balances(&mut self, balances: &IndexMap<String, Text>) -> Result<(), Fault> {
        for (name, balance) in balances {
            let address = self.address(name).at(name)?;
            let balance = balance.amount().at(name)?;
            let before = self.chain.peek(|chain| chain.account(address)).ok().flatten();
            let account = Some(Account { balance, ..before.unwrap_or_default() });
            self.explain_write(&[AccountWrite { address, account, storage: Vec::new() }]);
            self.chain.state.set_balance(address, balance);
        }
        Ok(())
    }

    pub(crate) fn set_block(&mut self, block: &Block) -> Result<(), Fault> {
        fn amount<T: TryFrom<U256>>(text: &Option<Text>, key: &str) -> Result<Option<T>, Fault> {
            text.as_ref().map(Text::amount).transpose().at(key)
        }
        let mut env = self.chain.env.under(block.fork.unwrap_or(self.chain.env.fork));
        let is_slot_unknown =
            self.chain.env.fork >= Fork::Amsterdam && self.chain.env.slot_number.is_none();
        if is_slot_unknown && env.fork >= Fork::Amsterdam && block.slot_number.is_none() {
            return Err(
                "the block was imported from a format that has none; give it here".to_owned()
            )
            .at("slot_number");
        }
        let time = block.timestamp.as_ref().and_then(|text| text.parse::<jiff::Timestamp>().ok());
        env.timestamp = match time.and_then(|time| time.as_second().try_into().ok()) {
            Some(seconds) => seconds,
            None => amount(&block.timestamp, "timestamp")?.unwrap_or(env.timestamp),
        };
        env.chain_id = amount(&block.chain_id, "chain_id")?.unwrap_or(env.chain_id);
        env.number = amount(&block.number, "number")?.unwrap_or(env.number);
        env.slot_number = amount(&block.slot_number, "slot_number")?.or(env.slot_number);
        if block.slot_number.is_some() && env.fork < Fork::Amsterdam {
            return Err(format!("a block of {} has none; set `fork: amsterdam`", env.fork))
                .at("slot_number");
        }
        env.gas_limit = amount(&block.gas_limit, "gas_limit")?.unwrap_or(env.gas_limit);
        env.base_fee = amount(&block.base_fee, "base_fee")?.or(env.base_fee);
        env.blob_base_fee = amount::<u128>(&block.blob_base_fee, "blob_base_fee")?
            .map(U128::from)
            .or(env.blob_base_fee);
        let coinbase = block.coinbase.as_ref().map(|name| self.address(name)).transpose();
        env.coinbase = coinbase.at("coinbase")?.unwrap_or(env.coinbase);
        match amount::<U256>(&block.prev_randao, "prev_randao")? {
            Some(value) if env.fork >= Fork::Paris => env.prev_randao = Some(value.into()),
            value => env.difficulty = value.unwrap_or(env.difficulty),
        }
        self.chain.env = env.under(env.fork);
        Ok(())
    }

    pub(crate) fn balance(&mut self, address: Address) -> Result<U256, Fault> {
        Ok(self.chain.balance(address)?)
    }
}
