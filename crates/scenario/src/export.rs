//! The fuzzer's sequences as scenario files.

use crate::{
    BrowserSettings, Document, Host, Outcome, Scenario, ScenarioError,
    format::{Account, AccountEntry, Block, Contract, Expect, NoFault, Step, Text},
};
use alloy_primitives::{Address, Bytes, U256};
use itertools::Itertools;
use serde_json::{Value, json};
use std::sync::atomic::AtomicBool;
use substate_evm::Overlay;
use substate_sequence::{AGENT, Invariant, Oracle, Reaction, STRANGER, Trial, WEALTH};
use substate_symbols::{Artifact, CallLine, Explanation, Invocation, Subject, Symbols};

/// A scenario, or any part of one, as a file.
pub fn to_yaml(scenario: &impl serde::Serialize) -> String {
    let options =
        serde_saphyr::ser_options! { prefer_block_scalars: false, compact_list_indent: false };
    serde_saphyr::to_string_with_options(scenario, options).expect("it has only text keys")
}

/// A sequence with all the state that it reads, so that it needs no archive.
#[derive(Debug)]
pub struct Export {
    scenario: Scenario,
    tested: Vec<Text>,
}

impl Export {
    /// Calls and variables go by name where `known` has them.
    pub fn new(name: String, trial: Trial<'_>, state: &Overlay<()>, known: &Symbols) -> Self {
        // It may use only the names that it declares itself.
        let mut symbols = Symbols::default();
        let env = trial.env;
        let block = Block {
            fork: Some(env.fork),
            chain_id: Text::of(env.chain_id),
            number: Text::of(env.number),
            timestamp: Text::of(env.timestamp),
            coinbase: Text::of(format_args!("{:#x}", env.coinbase)),
            gas_limit: Text::of(env.gas_limit),
            base_fee: env.base_fee.and_then(Text::of),
            blob_base_fee: env.blob_base_fee.and_then(Text::of),
            slot_number: env.slot_number.and_then(Text::of),
            prev_randao: Text::of(format_args!(
                "{:#x}",
                env.prev_randao.map_or(env.difficulty, Into::into)
            )),
        };
        let mut scenario = Scenario {
            name: Text::of(name),
            partial: Some(true),
            block: Some(block),
            ..Scenario::default()
        };
        let mut state = state.clone();
        // The fuzzer takes a sender to have what it sends.
        for step in trial.steps.iter().filter(|step| !step.is_by_stranger()) {
            let sent = trial.steps.iter().filter(|other| other.from == step.from);
            let sent = sent.fold(U256::ZERO, |sum, step| sum.saturating_add(step.value));
            state
                .set_balance(step.from, sent.max(state.own_balance(step.from).unwrap_or_default()));
        }
        state.set_account(
            STRANGER,
            Some(substate_model::Account { balance: WEALTH, ..Default::default() }),
        );
        state.set_account(AGENT, Some(substate_model::Account { nonce: 1, ..Default::default() }));
        let accounts = state.own_accounts().sorted_by_key(|(address, _)| *address);
        for (number, (address, account)) in (1..).zip(accounts) {
            let kind = if state.own_code(address).is_some() { "contract" } else { "account" };
            let role = match address {
                STRANGER => "stranger",
                AGENT => "stranger_contract",
                _ if address == trial.contracts[0] => "target",
                _ => "",
            };
            let is_free =
                |name: &String| known.book.address(name).ok().is_none_or(|it| it == address);
            let names = [
                known.book.name(address),
                role.into(),
                format!("{kind}_{number}"),
                format!("{kind}_{address:x}"),
            ];
            _ = names
                .iter()
                .filter(|name| is_free(name))
                .find(|name| symbols.book.add(name, address).is_ok());
            let artifact = known.artifacts(address).last();
            artifact.inspect(|artifact| symbols.add(Some(address), artifact));
            scenario.declare(symbols.book.name(address), address, account, &state, artifact);
        }
        for (proxy, _) in state.own_accounts() {
            let mut slots = state.own_slots(proxy);
            if let Some((_, word)) = slots.find(|(key, _)| *key == Symbols::implementation_slot()) {
                symbols.link(proxy, Address::from_word(word.into()));
            }
        }
        for step in trial.steps {
            let wait =
                (step.wait_seconds > 0).then(|| Text(format!("{} seconds", step.wait_seconds)));
            scenario.steps.extend(wait.map(|wait| Step { wait: Some(wait), ..Step::default() }));
            scenario.steps.push(call(step, trial.gas_limit, &symbols));
        }
        Self {
            scenario,
            tested: trial
                .contracts
                .iter()
                .map(|address| Text(symbols.book.name(*address)))
                .collect(),
        }
    }

    /// Notes which of the state's values are only guesses.
    pub fn with_guesses(mut self, guesses: Vec<String>) -> Self {
        self.scenario.guessed =
            (!guesses.is_empty()).then(|| guesses.into_iter().map(Text).collect());
        self
    }

    /// A file that fails for as long as the last call shows the fault, and how it runs today.
    pub fn without_fault(
        mut self,
        oracle: Oracle,
        invariant: Option<Invariant>,
    ) -> Result<(String, Outcome), ScenarioError> {
        let no_fault = Some(NoFault { oracle, contracts: self.tested.clone(), invariant });
        let outcome = self.run(no_fault)?;
        Ok((to_yaml(&self.scenario), outcome))
    }

    /// A file that expects each call to do what it does today.
    pub fn pinned(mut self) -> Result<String, ScenarioError> {
        let outcome = self.run(None)?;
        for (step, done) in self.scenario.steps.iter_mut().zip(outcome.steps) {
            let Explanation { calls, events, changes, .. } = done.explanation;
            let Some(CallLine { succeeded, result, .. }) = calls.into_iter().next() else {
                continue;
            };
            let expect = step.expect.insert(Expect::default());
            let result = Some(result).filter(|text| !text.is_empty());
            if succeeded {
                expect.returns = result.map(Value::from);
            } else {
                expect.reverts = result.map(Value::from);
            }
            expect.events = succeeded.then(|| events.into_iter().map(Text).collect());
            for change in changes {
                match change.subject {
                    Subject::Balance => {
                        expect
                            .balances
                            .get_or_insert_default()
                            .insert(change.name, Text(change.after));
                    }
                    // A long string is not shown whole.
                    Subject::Variable if change.after.ends_with(')') => {}
                    Subject::Variable => {
                        let unquoted =
                            serde_json::from_str::<String>(&change.after).unwrap_or(change.after);
                        expect
                            .variables
                            .get_or_insert_default()
                            .insert(change.name, unquoted.into());
                    }
                    Subject::Code => {}
                }
            }
        }
        Ok(to_yaml(&self.scenario))
    }

    /// Runs it, with any of its calls allowed to fail, as a repair may refuse them.
    fn run(&mut self, mut no_fault: Option<NoFault>) -> Result<Outcome, ScenarioError> {
        for step in self.scenario.steps.iter_mut().rev().filter(|step| step.call.is_some()) {
            step.expect = Some(Expect {
                may_revert: Some(true),
                no_fault: no_fault.take(),
                ..Expect::default()
            });
        }
        let host = Host {
            sources: None,
            history: None,
            report_bytes: &Default::default(),
            browser: &BrowserSettings::default(),
            cancel: &AtomicBool::new(false),
        };
        Document::of(&json!(self.scenario), "the sequence".into())?.run(&host)
    }
}

impl Scenario {
    /// An account that is named, and given nothing, does not exist.
    fn declare(
        &mut self,
        name: String,
        at: Address,
        account: Option<substate_model::Account>,
        state: &Overlay<()>,
        artifact: Option<&Artifact>,
    ) {
        let address = Text::of(format_args!("{at:#x}"));
        let balance = account.map(|account| account.balance).filter(|balance| !balance.is_zero());
        let balance = balance.and_then(Text::of);
        let nonce = account.and_then(|account| Text::of(account.nonce));
        let Some(code) = state.own_code(at) else {
            self.accounts.insert(name, AccountEntry::Table(Account { address, balance, nonce }));
            return;
        };
        let (zeros, others): (Vec<_>, Vec<_>) =
            state.own_slots(at).sorted().partition(|(_, value)| value.is_zero());
        let zero_slots = zeros.iter().map(|(key, _)| Text(format!("{key:#x}")));
        let storage =
            others.iter().map(|(key, value)| (format!("{key:#x}"), Text(format!("{value:#x}"))));
        let artifact = artifact.map(Artifact::names_alone);
        let contract = Contract {
            address,
            balance,
            nonce,
            code: Text::of(Bytes::copy_from_slice(code.bytes())),
            storage: Some(storage.collect()),
            zero_slots: Some(zero_slots.collect()),
            artifact,
            ..Contract::default()
        };
        self.contracts.insert(name, contract);
    }
}

fn call(step: &substate_sequence::Step, gas_limit: u64, symbols: &Symbols) -> Step {
    let book = &symbols.book;
    let to = symbols.book.name(step.to);
    let gives_same_bytes = |text: &String| {
        let invocation = Invocation::parse(text);
        let encoded = invocation
            .and_then(|own| symbols.encode_call(step.to, own.name, &Value::from(own.arguments)));
        encoded.is_ok_and(|(data, _)| data == step.data)
    };
    let named = symbols
        .call(step.to, &step.data, &[])
        .map(|(call, _)| call.show(book))
        .filter(gives_same_bytes);
    Step {
        data: Text::of(&step.data).filter(|_| named.is_none() && !step.data.is_empty()),
        call: Text::of(named.map_or(to.clone(), |function| format!("{to}.{function}"))),
        from: Text::of(book.name(step.from)),
        value: Text::of(step.value).filter(|_| !step.value.is_zero()),
        gas: Text::of(step.gas.unwrap_or(gas_limit)),
        reaction: Some(step.reaction.clone()).filter(|reaction| *reaction != Reaction::Accept),
        context: step.context,
        ..Step::default()
    }
}
