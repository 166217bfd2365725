//! What counts as a fault. A step first raises suspicions, which are cheap, and reruns settle them.

use crate::{
    AGENT, Invariant, STRANGER, Step, WEALTH, instructions,
    probe::{Event, Place, Probe, Sighting, code_id},
    runner::{Node, Ran, Runner},
};
use alloy_primitives::{Address, U256, keccak256, utils::format_ether};
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use substate_evm::{Exit, Instruction, Observer, State, StateError, revm::bytecode::opcode as op};
use substate_model::BlockEnv;

/// How many seconds or blocks a rerun is moved by, at most.
const SHIFTS: u64 = 24;

/// A kind of fault.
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
    strum::EnumString,
    strum::VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
#[strum(parse_err_ty = String, parse_err_fn = unknown_oracle)]
pub enum Oracle {
    /// A payment runs out of its 2,300-gas stipend, and is lost or blocks someone else's call.
    GaslessSend,
    /// A call fails, and its caller goes on as if it had not.
    ExceptionDisorder,
    /// A slot that is read before a call-out is used by a re-entered function, and written later.
    Reentrancy,
    /// A few seconds decide what is paid.
    TimestampDependency,
    /// The block's number, hashes or randomness decide what is paid.
    BlockDependency,
    /// A stranger chooses the code of a DELEGATECALL.
    DangerousDelegatecall,
    /// The contract accepts ether, and has no instruction that could send any.
    FrozenEther,
    /// An `assert` of Solidity 0.8 or later fails.
    Assertion,
    /// A call reaches INVALID. Off by default: older code uses `assert` to refuse bad input.
    InvalidOpcode,
    /// A stranger ends with more ether than it had.
    EtherGain,
    /// A stranger makes it destroy itself.
    Destruction,
    /// One of the user's invariants stops holding.
    Invariant,
}

fn unknown_oracle(_: &str) -> String {
    format!("the oracles are {}", <Oracle as strum::VariantArray>::VARIANTS.iter().join(", "))
}

/// Findings with the same key are one finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key {
    /// The kind of fault.
    pub oracle: Oracle,
    /// The contract at fault.
    pub contract: Address,
    /// The instruction at fault. For an invariant, its number stands for the position.
    pub place: Place,
}

/// A fault that a step may show, until [`Judge::settle`] has run it again.
#[derive(Clone, Copy, Debug)]
pub struct Suspicion {
    /// Which fault it would be.
    pub key: Key,
    event: Option<Event>,
}

/// A step that has run.
#[derive(Clone, Copy, Debug)]
pub struct Case<'a> {
    /// The end of the sequence before the step.
    pub before: &'a Node,
    /// The step.
    pub step: &'a Step,
    /// What the step came to.
    pub ran: &'a Ran,
    /// The end of the sequence after the step; `None` if it changed nothing.
    pub after: Option<&'a Node>,
}

/// The oracles, and what they judge.
#[derive(Clone, Copy, Debug)]
pub struct Judge<'a> {
    /// The contracts under test.
    pub boundary: &'a [Address],
    /// The kinds of fault to look for.
    pub oracles: &'a [Oracle],
    /// What must stay true of the first contract.
    pub invariants: &'a [Invariant],
}

impl Judge<'_> {
    /// The faults that a step may show, by what `probe` has seen of it.
    pub fn suspect(
        &self,
        Case { before, step, ran, after }: Case<'_>,
        probe: &Probe,
    ) -> Vec<Suspicion> {
        let is_unprivileged = before.is_unprivileged && step.is_unprivileged();
        let mut found = Vec::new();
        let mut raise = |oracle, contract, place, event| {
            if self.oracles.contains(&oracle) {
                found.push(Suspicion { key: Key { oracle, contract, place }, event });
            }
        };
        let has_gained = is_unprivileged
            && after.is_some_and(|after| {
                after.strangers_wealth() > WEALTH.max(before.strangers_wealth())
            });
        for &Sighting { event, contract, place, lasts } in &probe.sightings {
            let oracle = match event {
                Event::Assertion => Oracle::Assertion,
                Event::InvalidOpcode => Oracle::InvalidOpcode,
                // Whoever names a payee that cannot be paid, or is one, harms only itself by failing.
                Event::CallFailed { is_starved: true, callee, .. }
                    if lasts || !is_own_choice(step, callee) =>
                {
                    Oracle::GaslessSend
                }
                _ if !lasts => continue,
                Event::CallFailed { .. } => Oracle::ExceptionDisorder,
                Event::StaleWrite { .. } => Oracle::Reentrancy,
                Event::Delegated { to } if is_unprivileged && to == AGENT => {
                    Oracle::DangerousDelegatecall
                }
                Event::Destroyed if is_unprivileged => Oracle::Destruction,
                Event::Paid { to, .. } if has_gained && [STRANGER, AGENT].contains(&to) => {
                    Oracle::EtherGain
                }
                _ => continue,
            };
            raise(oracle, contract, place, Some(event));
        }
        if let Some(payment) = probe.payments().next() {
            let reads = [
                (probe.reads_time, Oracle::TimestampDependency),
                (probe.reads_block, Oracle::BlockDependency),
            ];
            reads
                .into_iter()
                .filter(|(reads, _)| *reads)
                .for_each(|(_, oracle)| raise(oracle, payment.contract, payment.place, None));
        } else if !step.value.is_zero() && ran.has_written() {
            raise(Oracle::FrozenEther, step.to, Place::default(), None);
        }
        for number in (0..self.invariants.len() as u32).filter(|_| ran.has_written()) {
            raise(Oracle::Invariant, self.boundary[0], Place { code: 0, pc: number }, None);
        }
        found
    }

    /// What happened, in plain words; `None` if the suspicion is unfounded.
    pub fn settle(
        &self,
        Suspicion { key, event }: Suspicion,
        case: Case<'_>,
        runner: &mut Runner<'_>,
    ) -> Result<Option<String>, StateError> {
        let Case { before, ran, after, .. } = case;
        Ok(match (key.oracle, event) {
            (oracle, Some(Event::CallFailed { ordinal, callee, .. })) => {
                let is_ignored = ran.success().is_some() && ignores_flag(case, ordinal, runner)?;
                match (oracle, is_ignored) {
                    (Oracle::GaslessSend, true) => Some(format!("A payment to {callee:#x} runs out of its 2,300-gas stipend, and the contract does not notice.")),
                    (Oracle::GaslessSend, false) if ran.success().is_none() => {
                        Some(format!("A payment to {callee:#x} runs out of its 2,300-gas stipend. The contract notices and fails, so that payee can block another's call."))
                    }
                    (_, true) => Some(format!("A call to {callee:#x} fails, and the contract goes on exactly as if it had succeeded.")),
                    _ => None,
                }
            }
            (_, Some(Event::StaleWrite { key })) => Some(format!("The contract reads slot {key:#x}, calls out, and only then writes it. The callee re-enters and acts on the old value.")),
            (_, Some(Event::Delegated { .. })) => Some("A stranger makes the contract run the stranger's own code on its storage and ether.".into()),
            (_, Some(Event::Destroyed)) => Some("A stranger makes the contract execute SELFDESTRUCT.".into()),
            (_, Some(Event::Assertion)) => Some("An assertion fails.".into()),
            (_, Some(Event::InvalidOpcode)) => Some("The contract reaches INVALID, which is how `assert` failed before Solidity 0.8.".into()),
            (Oracle::EtherGain, _) => after.map(|after| {
                let gain = format_ether(after.strangers_wealth() - WEALTH);
                format!("A stranger ends with {} ether more than it began with.", gain.trim_end_matches('0').trim_end_matches('.'))
            }),
            (Oracle::TimestampDependency, _) => self
                .payments_vary(case, runner, |env, shift| env.timestamp = env.timestamp.saturating_add(shift))?
                .then(|| "The same call pays differently a few seconds later.".into()),
            (Oracle::BlockDependency, _) => self
                .payments_vary(case, runner, shift_block)?
                .then(|| "The same call pays differently in a block with another number, other hashes and other randomness.".into()),
            (Oracle::FrozenEther, _) => self.is_frozen(case, runner)?.then(|| "The contract accepts ether, and no instruction of its code could ever send any.".into()),
            (Oracle::Invariant, _) => {
                let invariant = &self.invariants[key.place.pc as usize];
                let breaks = !invariant.holds(key.contract, after.unwrap_or(before), runner)? && invariant.holds(key.contract, before, runner)?;
                breaks.then(|| format!("The invariant `{invariant}` stops holding."))
            }
            _ => None,
        })
    }

    /// A single change from success to failure is a deadline, and no game of chance.
    fn payments_vary(
        &self,
        Case { before, step, .. }: Case<'_>,
        runner: &mut Runner<'_>,
        shift: impl Fn(&mut BlockEnv, u64),
    ) -> Result<bool, StateError> {
        let mut probe = Probe::new(self.boundary);
        let mut outcomes = Vec::new();
        for amount in 0..=SHIFTS {
            let ran = runner
                .run_shifted(before, step, probe.ready_for(step), |env| shift(env, amount))?;
            outcomes.push(
                ran.success().map(|_| probe.payments().map(|payment| payment.event).collect_vec()),
            );
        }
        Ok(!outcomes.iter().flatten().all_equal() || outcomes.iter().dedup().count() > 2)
    }

    fn is_frozen(
        &self,
        Case { before, step, .. }: Case<'_>,
        runner: &mut Runner<'_>,
    ) -> Result<bool, StateError> {
        let mut probe = Probe::new(self.boundary);
        runner.run(before, step, probe.ready_for(step))?;
        let delegations = probe.sightings.iter().filter_map(|seen| match seen.event {
            Event::Delegated { to } => Some((seen.place, to)),
            _ => None,
        });
        let (followed, libraries): (Vec<_>, Vec<_>) = delegations.unzip();
        let mut state = runner.state_after(before);
        for address in libraries.into_iter().chain([step.to]) {
            let Some(hash) = state.account(address)?.and_then(|account| account.code()) else {
                return Ok(false);
            };
            let can_send = |(pc, opcode, _): (usize, u8, &[u8])| match opcode {
                op::DELEGATECALL => {
                    !followed.contains(&Place { code: code_id(hash), pc: pc as u32 })
                }
                op::CALL | op::CALLCODE | op::CREATE | op::CREATE2 | op::SELFDESTRUCT => true,
                _ => false,
            };
            if instructions(state.code(hash)?.bytes()).any(can_send) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

fn is_own_choice(step: &Step, payee: Address) -> bool {
    payee == step.from
        || step.is_by_stranger() && payee == AGENT
        || step.words().any(|word| word == U256::from_be_slice(payee.as_slice()))
}

fn shift_block(env: &mut BlockEnv, shift: u64) {
    env.advance(0, shift);
    env.difficulty += U256::from(if env.prev_randao.is_none() { shift } else { 0 });
    env.prev_randao =
        env.prev_randao.map(|value| (0..shift).fold(value, |value, _| keccak256(value)));
}

/// Whether telling the caller that a failed call succeeded changes neither its path nor its effects.
fn ignores_flag(
    Case { before, step, .. }: Case<'_>,
    ordinal: u32,
    runner: &mut Runner<'_>,
) -> Result<bool, StateError> {
    let mut run = |lie_after| {
        let mut liar = Liar { lie_after, exits: 0, path: 0 };
        runner
            .run(before, step, &mut liar)
            .map(|ran| (liar.path, ran.effects.map(|effects| effects.output)))
    };
    Ok(run(None)? == run(Some(ordinal))?)
}

struct Liar {
    lie_after: Option<u32>,
    exits: u32,
    path: u64,
}

impl Observer for Liar {
    fn instruction(&mut self, instruction: &mut Instruction<'_, '_>) {
        if self.lie_after.take_if(|ordinal| *ordinal == self.exits).is_some()
            && let Some(flag) = instruction.stack_mut().last_mut()
        {
            *flag = U256::ONE;
        }
        self.path = self.path.wrapping_mul(0x100_0000_01b3) ^ instruction.pc() as u64;
        instruction.execute();
    }

    fn exit(&mut self, _: &Exit) {
        self.exits += 1;
    }
}
