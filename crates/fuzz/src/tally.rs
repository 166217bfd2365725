//! How the calls to each function have ended.

use alloy_primitives::Bytes;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use substate_model::Status;
use substate_sequence::{Function, Probe, Ran, is_strangers};
use substate_symbols::Symbols;

/// Rarer reasons than these are not counted.
const MAX_REASONS: usize = 16;
/// Enough for a reason of 128 letters.
const MAX_REASON_BYTES: usize = 196;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Tally {
    calls: u64,
    successes: u64,
    changes: u64,
    failures: Vec<(Failure, u64)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Failure {
    /// The data of the first such revert.
    Revert(Bytes),
    OutOfGas,
    Halt,
    NotPayable,
    CheatCodes,
    UnknownCode,
}

/// What the calls to one function came to.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct FunctionReport {
    /// The function.
    pub function: Function,
    /// Its contract and its name, as far as they are known.
    pub name: String,
    /// Whether it is declared, or seems, to change nothing.
    pub is_view: bool,
    /// The calls made.
    pub calls: u64,
    /// The calls that did not fail.
    pub successes: u64,
    /// The calls that changed the state.
    pub changes: u64,
    /// Why its calls failed most often.
    pub commonest_revert: Option<String>,
    /// Whether it calls Foundry's cheat codes, which are not supported.
    pub wants_cheat_codes: bool,
}

/// Solidity's own errors differ by their text or code, and others only by their names.
fn kind_of(data: &[u8]) -> &[u8] {
    match data.first_chunk() {
        Some([0x08, 0xc3, 0x79, 0xa0] | [0x4e, 0x48, 0x7b, 0x71]) | None => data,
        Some(selector) => selector,
    }
}

impl Failure {
    fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Revert(one), Self::Revert(other)) => kind_of(one) == kind_of(other),
            _ => self == other,
        }
    }

    fn describe(&self, symbols: &Symbols) -> String {
        match self {
            Self::Revert(data) if kind_of(data).len() == data.len() => {
                symbols.describe_revert(data)
            }
            Self::Revert(data) => match symbols.error(data) {
                Some(error) => error.name,
                None => format!("the error {}", data.slice(..4)),
            },
            Self::OutOfGas => "out of gas".into(),
            Self::Halt => "an invalid instruction or jump".into(),
            Self::NotPayable => "it was sent ether, and takes none".into(),
            Self::CheatCodes => "it calls Foundry's cheat codes, which are not supported".into(),
            Self::UnknownCode => "it needs code that the archive lacks".into(),
        }
    }
}

impl Tally {
    /// `is_unwanted` says that the call has brought ether to a function that takes none.
    pub(crate) fn add(&mut self, ran: &Ran, probe: &Probe, is_unwanted: bool) {
        self.calls += 1;
        // The stranger may well pay its own contract on the way to a call that changes nothing.
        let mut writes = ran.success().into_iter().flat_map(|effects| &effects.output.writes);
        self.changes += u64::from(writes.any(|write| !is_strangers(write.address)));
        let failure = match ran.effects.as_ref().map(|effects| &effects.output) {
            None => Failure::UnknownCode,
            Some(output) => {
                self.successes += u64::from(output.status == Status::Success);
                let data = &output.return_data;
                match output.status {
                    _ if probe.wants_cheat_codes => Failure::CheatCodes,
                    Status::Success => return,
                    _ if probe.lacks_gas && data.is_empty() => Failure::OutOfGas,
                    Status::Revert if is_unwanted && data.is_empty() => Failure::NotPayable,
                    Status::Revert => {
                        Failure::Revert(data.slice(..data.len().min(MAX_REASON_BYTES)))
                    }
                    _ => Failure::Halt,
                }
            }
        };
        self.count(failure, 1);
    }

    fn count(&mut self, failure: Failure, times: u64) {
        let has_room = self.failures.len() < MAX_REASONS || failure == Failure::CheatCodes;
        match self.failures.iter_mut().find(|(own, _)| own.is_like(&failure)) {
            Some((_, count)) => *count += times,
            None if has_room => self.failures.push((failure, times)),
            None => {}
        }
    }

    pub(crate) fn merge(&mut self, other: Self) {
        self.calls += other.calls;
        self.successes += other.successes;
        self.changes += other.changes;
        other.failures.into_iter().for_each(|(failure, times)| self.count(failure, times));
    }

    pub(crate) fn report(
        &self,
        function: Function,
        name: String,
        is_view: bool,
        symbols: &Symbols,
    ) -> FunctionReport {
        let commonest = self.failures.iter().max_by_key(|(_, count)| count);
        FunctionReport {
            function,
            name,
            is_view,
            calls: self.calls,
            successes: self.successes,
            changes: self.changes,
            commonest_revert: commonest.map(|(failure, _)| failure.describe(symbols)),
            wants_cheat_codes: self.failures.iter().any(|(it, _)| *it == Failure::CheatCodes),
        }
    }
}
