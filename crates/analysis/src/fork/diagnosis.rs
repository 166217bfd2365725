//! Where a newly failing transaction leaves its old path, and whether more gas would help.

use super::{Attempt, Pair, attempt};
use crate::opcode_name;
use alloy_primitives::{Address, B256, Selector, U256};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use substate_evm::{Call, Execution, Executor, Exit, Instruction, Observer, State, StateError};
use substate_model::{BlockEnv, Message, STIPEND, Status, schema};
use substate_replayer::StateAt;

/// A retry has this many times the gas, or a whole block's, up to the fork's cap.
const RETRY_FACTOR: u64 = 10;

/// Where and why a transaction newly fails.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub struct Site {
    /// Why.
    pub cause: Cause,
    /// Whose code is the first to do something else.
    #[schemars(with = "schema::AddressText")]
    pub contract: Address,
    /// The function called there.
    #[schemars(with = "Option<schema::HexData>")]
    pub selector: Option<Selector>,
    /// The instruction that faults or branches the other way; absent in a precompile.
    pub pc: Option<u32>,
    /// The instruction's opcode.
    pub opcode: Option<String>,
    /// The fixed amount of gas that starves the call.
    pub fixed_gas: Option<u64>,
}

/// A [`Site`], with what is particular to one transaction.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Diagnosis {
    /// What it may share with others.
    #[serde(flatten)]
    pub site: Site,
    /// How deep that frame is; zero for the outermost.
    pub depth: usize,
    /// The least gas limit with which it succeeds.
    pub least_gas_limit: Option<u64>,
}

/// Why a transaction newly fails.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Cause {
    /// A higher gas limit cures it.
    GasLimit,
    /// A call with only the 2,300-gas stipend runs out of it.
    Stipend,
    /// A call with another fixed amount runs out of it.
    FixedGas,
    /// The transaction runs out of gas even with the highest limit tried.
    GasCap,
    /// The transaction fails for another reason than gas, whatever its limit.
    Behaviour,
    /// With more gas, it reads state that is not known.
    Unknown,
}

pub(super) fn diagnose(
    pair: &Pair<'_>,
    state: &mut StateAt<'_>,
    executor: &mut Executor,
) -> Result<Diagnosis, StateError> {
    let mut found = find_cause(pair, state, executor)?;
    // From Amsterdam, gas can run out before the first frame begins.
    if found.site.contract.is_zero() {
        found.site.contract = pair.after.message.to.unwrap_or_default();
    }
    Ok(found)
}

fn find_cause(
    pair: &Pair<'_>,
    state: &mut StateAt<'_>,
    executor: &mut Executor,
) -> Result<Diagnosis, StateError> {
    let mut path = Path::default();
    executor.observe(pair.before, state, &mut path)?;
    let state = &mut pair.overrides.over(state);
    let Execution { env, message, .. } = pair.after;
    let ceiling = message
        .gas_limit
        .saturating_mul(RETRY_FACTOR)
        .max(env.gas_limit)
        .min(executor.gas_cap(pair.after)?);

    let balance = state.account(message.from)?.unwrap_or_default().balance;
    let mut retry = |gas_limit: u64, follower: Option<&mut Follower<'_>>| {
        let extra_fee =
            U256::from(gas_limit - message.gas_limit) * U256::from(message.max_fee_per_gas);
        state.set_balance(message.from, balance.saturating_add(extra_fee));
        let env = BlockEnv { gas_limit: env.gas_limit.max(gas_limit), ..*env };
        let execution = Execution {
            env: &env,
            message: &Message { gas_limit, ..message.clone() },
            ..pair.after
        };
        attempt(match follower {
            Some(follower) => executor.observe(execution, state, follower),
            None => executor.transact(execution, state),
        })
    };
    let succeeds = |run: &Attempt| matches!(run, Attempt::Ran(effects) if effects.output.status == Status::Success);
    let mut own = Follower::new(&path);
    let mut generous = Follower::new(&path);
    let with_ceiling = retry(ceiling, Some(&mut generous))?;

    if succeeds(&with_ceiling) {
        retry(message.gas_limit, Some(&mut own))?;
        let mut highest_failure = message.gas_limit;
        let mut lowest_success = ceiling;
        while lowest_success - highest_failure > 1 {
            let middle =
                highest_failure.midpoint(lowest_success).min(highest_failure.saturating_mul(2));
            if succeeds(&retry(middle, None)?) {
                lowest_success = middle;
            } else {
                highest_failure = middle;
            }
        }
        return Ok(own.diagnosis(Cause::GasLimit, None, Some(lowest_success)));
    }
    // What still goes wrong with gas to spare is what has to be fixed.
    let fixed_gas = generous.starved.filter(|_| ceiling > message.gas_limit);
    let (cause, follower) = match (with_ceiling, fixed_gas) {
        (Attempt::Unknown(_), _) => {
            retry(message.gas_limit, Some(&mut own))?;
            (Cause::Unknown, own)
        }
        (_, Some(STIPEND)) => (Cause::Stipend, generous),
        (_, Some(_)) => (Cause::FixedGas, generous),
        _ if generous.starved == Some(STIPEND) => (Cause::Stipend, generous),
        _ if generous.is_out_of_gas => (Cause::GasCap, generous),
        _ => (Cause::Behaviour, generous),
    };
    let fixed_gas = follower.starved.filter(|_| matches!(cause, Cause::Stipend | Cause::FixedGas));
    Ok(follower.diagnosis(cause, fixed_gas, None))
}

/// What a run did, in order.
#[derive(Default)]
struct Path {
    /// Positions in the code, and between them [`ENTER`], [`SUCCESS`] and [`FAILURE`].
    events: Vec<u32>,
    calls: Vec<Call>,
}

const ENTER: u32 = u32::MAX;
const SUCCESS: u32 = u32::MAX - 1;
const FAILURE: u32 = u32::MAX - 2;

const fn event_of(exit: &Exit) -> u32 {
    if exit.result.is_ok() { SUCCESS } else { FAILURE }
}

impl Observer for Path {
    fn enter(&mut self, call: &Call) {
        self.events.push(ENTER);
        self.calls.push(call.clone());
    }

    #[inline]
    fn instruction(&mut self, instruction: &mut Instruction<'_, '_>) {
        self.events.push(instruction.pc() as u32);
        instruction.execute();
    }

    fn exit(&mut self, exit: &Exit) {
        self.events.push(event_of(exit));
    }
}

/// Follows a [`Path`] for as long as another run does the same.
struct Follower<'a> {
    events: std::iter::Peekable<std::slice::Iter<'a, u32>>,
    calls: std::slice::Iter<'a, Call>,
    /// The open frames, as they were when the two runs parted.
    frames: Vec<Frame>,
    has_parted: bool,
    is_out_of_gas: bool,
    /// The gas of the innermost open call that has the same amount in both runs, if gas ran out.
    starved: Option<u64>,
}

struct Frame {
    call: Call,
    old_gas_limit: u64,
    /// Replaced code has other positions, so only its calls and its end are compared.
    old_code_hash: B256,
    last: Option<(u32, u8)>,
}

impl<'a> Follower<'a> {
    fn new(path: &'a Path) -> Self {
        let events = path.events.iter().peekable();
        let calls = path.calls.iter();
        Self {
            events,
            calls,
            frames: Vec::new(),
            has_parted: false,
            is_out_of_gas: false,
            starved: None,
        }
    }

    fn is_in_replaced_code(&self) -> bool {
        self.frames.last().is_some_and(|frame| frame.old_code_hash != frame.call.code_hash)
    }

    fn expect(&mut self, event: u32) -> bool {
        while self.is_in_replaced_code() && self.events.next_if(|event| **event < FAILURE).is_some()
        {
        }
        self.has_parted |= self.events.next() != Some(&event);
        !self.has_parted
    }

    fn diagnosis(
        &self,
        cause: Cause,
        fixed_gas: Option<u64>,
        least_gas_limit: Option<u64>,
    ) -> Diagnosis {
        let (call, last) = self
            .frames
            .last()
            .map_or_else(Default::default, |frame| (frame.call.clone(), frame.last));
        let (pc, opcode) = last.map(|(pc, opcode)| (pc, opcode_name(opcode))).unzip();
        let site = Site {
            cause,
            contract: call.code_address,
            selector: call.selector,
            pc,
            opcode,
            fixed_gas,
        };
        Diagnosis { site, depth: self.frames.len().saturating_sub(1), least_gas_limit }
    }
}

impl Observer for Follower<'_> {
    fn enter(&mut self, call: &Call) {
        if !self.has_parted && self.expect(ENTER) {
            match self.calls.next().filter(|old| old.code_address == call.code_address) {
                Some(old) => self.frames.push(Frame {
                    call: call.clone(),
                    old_gas_limit: old.gas_limit,
                    old_code_hash: old.code_hash,
                    last: None,
                }),
                None => self.has_parted = true,
            }
        }
    }

    #[inline]
    fn instruction(&mut self, instruction: &mut Instruction<'_, '_>) {
        let pc = instruction.pc() as u32;
        if !self.has_parted
            && (self.is_in_replaced_code() || self.expect(pc))
            && let Some(frame) = self.frames.last_mut()
        {
            frame.last = Some((pc, instruction.opcode()));
        }
        instruction.execute();
    }

    fn exit(&mut self, exit: &Exit) {
        if self.has_parted {
            return;
        }
        // A call that failed before, and now fails sooner, is not where things go wrong.
        if !exit.result.is_ok() && self.frames.len() > 1 {
            let mut rest = self.events.clone();
            let mut depth = 1;
            let mut calls = 0;
            let end = rest.find(|event| {
                (depth, calls) = match **event {
                    ENTER => (depth + 1, calls + 1),
                    SUCCESS | FAILURE => (depth - 1, calls),
                    _ => (depth, calls),
                };
                depth == 0
            });
            if end == Some(&FAILURE) {
                self.events = rest;
                self.calls.by_ref().take(calls).for_each(drop);
                self.frames.pop();
                return;
            }
        }
        if self.expect(event_of(exit)) {
            self.frames.pop();
        } else if exit.is_out_of_gas() {
            let mut inner = self.frames.iter().skip(1).rev();
            self.starved = inner
                .find(|frame| frame.call.gas_limit == frame.old_gas_limit)
                .map(|frame| frame.call.gas_limit);
            self.is_out_of_gas = true;
        }
    }
}
