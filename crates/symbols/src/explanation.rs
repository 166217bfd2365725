//! A run in names: its calls, its events, and what it changed.

use crate::{
    Artifact, Symbols, Variable, Watch,
    storage::{Layout, Place},
    value::abridged,
    watch::Frame,
};
use alloy_primitives::{Address, Log, U256};
use alloy_sol_types::PanicKind;
use indexmap::IndexMap;
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use substate_evm::{Exit, State, revm::interpreter::InstructionResult};
use substate_model::{
    Account, AccountWrite, Difference, Input, Output, Precompile, is_ether_transfer,
};

/// What one or more runs did.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Explanation {
    /// The first 2,000 of each run, in the order in which they began.
    pub calls: Vec<CallLine>,
    /// How many more there were.
    pub unlisted_calls: u64,
    /// The events that were not reverted.
    pub events: Vec<String>,
    /// A slot that cannot be named is `CONTRACT.slot[N]`.
    pub changes: Vec<Change>,
}

/// A call or a creation.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CallLine {
    /// Zero for the outermost.
    pub depth: usize,
    /// The caller.
    pub from: String,
    /// Such as `token.transfer(bob, 5)`.
    pub call: String,
    /// Whether its code runs on its caller's storage.
    pub is_delegated: bool,
    /// Wei sent, in decimal.
    pub value: String,
    /// The gas of its execution.
    pub gas_used: u64,
    /// From Amsterdam on, the gas for the state that it adds; negative if it takes some away again.
    #[serde(default)]
    pub state_gas: i64,
    /// Whether it neither reverted nor halted.
    pub succeeded: bool,
    /// What it returned, or why it failed.
    pub result: String,
}

/// One value, before and after.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Change {
    /// What kind of value it is.
    pub subject: Subject,
    /// A variable's path, or else the account.
    pub name: String,
    /// As it would be written.
    pub before: String,
    /// Likewise.
    pub after: String,
}

/// What a change is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    /// Storage.
    Variable,
    /// Ether, in wei.
    Balance,
    /// The hash of the code.
    Code,
}

impl Change {
    /// Its name, for people.
    pub fn title(&self) -> String {
        match self.subject {
            Subject::Variable => self.name.clone(),
            Subject::Balance => format!("balance of {}", self.name),
            Subject::Code => format!("code of {}", self.name),
        }
    }
}

impl Explanation {
    /// Adds a later run.
    pub fn extend(&mut self, later: Self) {
        self.calls.extend(later.calls);
        self.unlisted_calls += later.unlisted_calls;
        self.events.extend(later.events);
        self.changes.extend(later.changes);
    }

    /// With a value that several runs change listed once, or not at all if it is back.
    pub fn net(mut self) -> Self {
        let mut changes = IndexMap::<_, Change>::new();
        for change in self.changes {
            let entry = changes.entry((change.subject, change.name.clone()));
            entry.and_modify(|first| first.after.clone_from(&change.after)).or_insert(change);
        }
        self.changes =
            changes.into_values().filter(|change| change.before != change.after).collect();
        self
    }

    /// How the result, the values and the events of a `new` run differ from this one's.
    ///
    /// Fees alone make balances differ, so those are compared only on request.
    pub fn differences(&self, new: &Self, with_balances: bool) -> Vec<Difference> {
        let mut differences = Vec::new();
        if self.ending() != new.ending() {
            differences.push(Difference::new("result", self.ending(), new.ending()));
        }

        let is_compared = |change: &&Change| with_balances || change.subject != Subject::Balance;
        let mut values = BTreeMap::new();
        for change in self.changes.iter().filter(is_compared) {
            values.entry(change.title()).or_insert(FinalValues::untouched(change)).old =
                &change.after;
        }
        for change in new.changes.iter().filter(is_compared) {
            values.entry(change.title()).or_insert(FinalValues::untouched(change)).new =
                &change.after;
        }
        for (name, FinalValues { old, new }) in values {
            if old != new {
                differences.push(Difference::new(name, old, new));
            }
        }

        for (index, pair) in self.contract_events().zip_longest(new.contract_events()).enumerate() {
            let (old, new) = pair.or("none", "none");
            if old != new {
                differences.push(Difference::new(format_args!("event {index}"), old, new));
            }
        }
        differences
    }

    /// The logs of payments (EIP-7708) would set a run under Amsterdam apart from any earlier one.
    fn contract_events(&self) -> impl Iterator<Item = &str> {
        let is_payment = |event: &str| event.split(['.', ' ']).next() == Some(ETHER);
        self.events.iter().map(String::as_str).filter(move |event| !is_payment(event))
    }

    fn ending(&self) -> String {
        match self.calls.first() {
            None => "fails: out of gas before its first call".into(),
            Some(call) if !call.succeeded => format!("fails: {}", call.result),
            Some(call) if call.result.is_empty() => "succeeds".into(),
            Some(call) => format!("returns {}", call.result),
        }
    }
}

/// The value that each of two runs leaves in one place.
struct FinalValues<'a> {
    old: &'a str,
    new: &'a str,
}

impl<'a> FinalValues<'a> {
    fn untouched(change: &'a Change) -> Self {
        Self { old: &change.before, new: &change.before }
    }
}

/// What stands for the owner of the logs of payments (EIP-7708).
pub const ETHER: &str = "ether";

impl Symbols {
    /// Explains the run that `watch` has just seen, which began on `before`.
    pub fn explain(&self, watch: &Watch, output: &Output, before: &mut dyn State) -> Explanation {
        let (calls, unlisted_calls) = self.call_lines(watch);
        let events = output.logs.iter().map(|log| self.describe_event(log)).collect();
        Explanation {
            calls,
            unlisted_calls,
            events,
            changes: self.changes(watch, &output.writes, before),
        }
    }

    /// The calls that `watch` has just listed, and how many more there were.
    pub fn call_lines(&self, watch: &Watch) -> (Vec<CallLine>, u64) {
        let seen = watch.seen();
        (seen.frames.iter().map(|frame| self.call_line(frame)).collect(), seen.unlisted)
    }

    /// What some writes change.
    pub fn changes(
        &self,
        watch: &Watch,
        writes: &[AccountWrite],
        before: &mut dyn State,
    ) -> Vec<Change> {
        let mut changes = Vec::new();
        for write in writes {
            let name = self.book.name(write.address);
            let accounts = [before.account(write.address).ok().flatten(), write.account]
                .map(Option::unwrap_or_default);
            let code =
                |account: Account| account.code().map_or("none".into(), |hash| hash.to_string());
            for (subject, [before, after]) in [
                (Subject::Balance, accounts.map(|account| account.balance.to_string())),
                (Subject::Code, accounts.map(code)),
            ] {
                changes.extend((before != after).then(|| Change {
                    subject,
                    name: name.clone(),
                    before,
                    after,
                }));
            }
            let slots = write.storage.iter().map(|slot| slot.key);
            changes.extend(
                self.slots(watch, write, slots, before)
                    .into_iter()
                    .filter(|change| change.before != change.after),
            );
        }
        changes
    }

    /// Every variable that a recorded transaction read or wrote.
    pub fn touched(
        &self,
        watch: &Watch,
        input: &Input,
        output: &Output,
        before: &mut dyn State,
    ) -> Vec<Change> {
        let mut all = Vec::new();
        for read in &input.accounts {
            let unchanged = AccountWrite { address: read.address, ..AccountWrite::default() };
            let write = output.write(read.address).unwrap_or(&unchanged);
            let slots = read.storage.iter().chain(&write.storage).map(|slot| slot.key).unique();
            all.extend(self.slots(watch, write, slots, before));
        }
        all
    }

    /// The variables in some slots. A slot is also listed raw if they do not account for its change.
    fn slots(
        &self,
        watch: &Watch,
        write: &AccountWrite,
        slots: impl Iterator<Item = U256>,
        before: &mut dyn State,
    ) -> Vec<Change> {
        let address = write.address;
        let owner = self.book.name(write.address);
        let layouts = self.layouts(watch, address);
        let mut listed = IndexMap::<String, Change>::new();
        for slot in slots {
            let old = before.slot(address, slot).ok();
            let mut unexplained =
                old.map_or(U256::MAX, |old| old ^ write.slot(slot).unwrap_or(old));
            let mut is_named = false;
            for place in self.places(watch, &layouts, slot).into_iter().map(Some).chain([None]) {
                let is_raw = place.is_none();
                if is_raw && is_named && unexplained.is_zero() {
                    break;
                }
                let variable =
                    Variable { address, place: place.unwrap_or_else(|| Place::raw(slot)) };
                let name = format!("{owner}{}", variable.place.path);
                if !listed.contains_key(&name) {
                    let Ok(after) = variable.show(&self.book, before, &write.storage) else {
                        continue;
                    };
                    let before =
                        variable.show(&self.book, before, &[]).unwrap_or_else(|_| "unknown".into());
                    listed.insert(
                        name.clone(),
                        Change { subject: Subject::Variable, name: name.clone(), before, after },
                    );
                }
                is_named = true;
                if listed[&name].before != listed[&name].after {
                    unexplained &= !variable.place.mask();
                }
            }
        }
        listed.into_values().collect()
    }

    /// The variables in a slot, or else its number.
    pub fn name_slot(&self, watch: &Watch, address: Address, slot: U256) -> String {
        let mut places = self.places(watch, &self.layouts(watch, address), slot);
        places.extend(places.is_empty().then(|| Place::raw(slot)));
        places.into_iter().map(|place| place.of(&self.book.name(address)).path).unique().join(", ")
    }

    fn places<'a>(&self, watch: &Watch, layouts: &[&'a Layout], slot: U256) -> Vec<Place<'a>> {
        let places = layouts
            .iter()
            .flat_map(|layout| layout.places_in(slot, &self.book, &watch.seen().preimages));
        places.filter_map(Place::readable).collect()
    }

    /// Those of the contract, and of all code that has just run on its storage.
    fn layouts(&self, watch: &Watch, address: Address) -> Vec<&Layout> {
        let seen = watch.seen();
        let frames = seen.frames.iter().filter(|frame| frame.call.address == address);
        let owners =
            [address].into_iter().chain(frames.map(|frame| frame.call.code_address)).unique();
        let layouts = owners.flat_map(|owner| self.artifacts(owner)).filter_map(Artifact::layout);
        layouts
            .chain([Layout::of_proxies()])
            .unique_by(|layout| std::ptr::from_ref(*layout))
            .collect()
    }

    fn call_line(&self, Frame { depth, call, data, exit, .. }: &Frame) -> CallLine {
        let to = self.book.name(call.code_address);
        let output = exit.as_ref().map_or(&[][..], |exit| &exit.output);
        let is_precompile = exit.as_ref().is_some_and(|exit| exit.is_precompile);
        let mut decoded = None;
        if !call.is_creation && !is_precompile {
            decoded = self.call(call.code_address, data, output);
        }
        let (function, returned) = decoded.unzip();
        let failure = exit.as_ref().filter(|exit| !exit.result.is_ok());
        CallLine {
            depth: *depth,
            from: self.book.name(call.caller),
            call: match function {
                _ if call.is_creation => format!("new {to}"),
                _ if is_precompile && let Some(name) = Precompile::at(call.code_address) => {
                    format!("{name}({})", abridged(data))
                }
                Some(function) => format!("{to}.{}", function.show(&self.book)),
                None if data.is_empty() => to,
                None => format!("{to} {}", abridged(data)),
            },
            is_delegated: call.is_delegated(),
            value: call.value.to_string(),
            gas_used: exit.as_ref().map_or(0, |exit| exit.gas_used),
            state_gas: exit.as_ref().map_or(0, |exit| exit.state_gas),
            succeeded: failure.is_none(),
            result: match (failure, returned.flatten()) {
                (Some(exit), _) => self.describe_failure(exit),
                (_, Some(returned)) => returned.show(&self.book),
                _ if call.is_creation || output.is_empty() => String::new(),
                _ => abridged(output),
            },
        }
    }

    fn describe_failure(&self, exit: &Exit) -> String {
        match exit.result {
            InstructionResult::Revert => self.describe_revert(&exit.output),
            halt => format!("{halt:?}"),
        }
    }

    /// An error, or else its bytes.
    pub fn describe_revert(&self, data: &[u8]) -> String {
        match self.error(data) {
            Some(error) => match error.panic_code().and_then(PanicKind::from_number) {
                Some(kind) => format!("Panic({:#04x}): {}", kind as u32, kind.as_str()),
                None => error.show(&self.book),
            },
            None if data.is_empty() => "no reason".into(),
            None => abridged(data),
        }
    }

    /// An event, or else its topics and data.
    pub fn describe_event(&self, log: &Log) -> String {
        match self.event(log) {
            Some(event) => format!("{}.{}", self.emitter(log), event.show(&self.book)),
            None => self.describe_log(log),
        }
    }

    /// A log's topics and data.
    pub fn describe_log(&self, log: &Log) -> String {
        let topics = log.topics().iter().join(", ");
        format!("{} [{topics}] {}", self.emitter(log), abridged(&log.data.data))
    }

    fn emitter(&self, log: &Log) -> String {
        if is_ether_transfer(log) { ETHER.into() } else { self.book.name(log.address) }
    }
}
