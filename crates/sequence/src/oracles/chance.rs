//! Payments that the time or the block decides by chance. A deadline does not, nor does accrual.

use crate::{Case, Fault, Node, Oracle, Probe, Runner, Step, fault::Proof, probe::Event};
use alloy_primitives::{Address, U256, keccak256};
use itertools::Itertools;
use std::sync::Arc;
use substate_evm::{Call, Exit, Instruction, Observer, StateError, revm::bytecode::opcode as op};
use substate_model::BlockEnv;

/// How many seconds or blocks a rerun is moved by, at most.
const SHIFTS: i64 = 24;
/// Rounding moves an amount by less than this part of it.
const ROUNDING_PARTS: u64 = 1_000_000;

/// A change to the blocks of a sequence.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shift {
    dimension: Dimension,
    amount: i64,
    /// The position of the first step that it applies to.
    first_step: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Dimension {
    Time,
    Number,
    Randomness,
}

/// Whom the last step pays, and how much; `None` if it fails. The builder is the zero address.
type Payments = Option<Vec<(Address, U256)>>;

impl Shift {
    /// Changes the block of the step at `position`.
    pub(crate) fn apply(self, position: usize, env: &mut BlockEnv) {
        if position < self.first_step || self.amount == 0 {
            return;
        }
        match self.dimension {
            Dimension::Time => env.timestamp = env.timestamp.saturating_add_signed(self.amount),
            Dimension::Number => env.advance(0, self.amount.unsigned_abs()),
            Dimension::Randomness => {
                let random = keccak256([&env.coinbase[..], &self.amount.to_be_bytes()].concat());
                env.coinbase = Address::from_word(random);
                match &mut env.prev_randao {
                    Some(value) => *value ^= random,
                    None => env.difficulty += U256::from(self.amount),
                }
            }
        }
    }
}

pub(crate) fn settle(
    oracle: Oracle,
    boundary: &[Address],
    case: Case<'_>,
    runner: &mut Runner<'_>,
) -> Result<Option<Fault>, StateError> {
    let (dimensions, summary): (&[_], _) = match oracle {
        Oracle::TimestampDependency => {
            (&[Dimension::Time], "The same calls pay differently a few seconds later.")
        }
        _ => (
            &[Dimension::Randomness, Dimension::Number],
            "The same calls pay differently in blocks with other numbers, hashes and randomness.",
        ),
    };
    let steps = case.steps();
    let last = steps.len() - 1;
    let mut reruns = Reruns { steps, probe: Probe::new(boundary), runner };
    let readers = reruns.readers(oracle)?;
    // What an earlier step has drawn may decide what the last one pays.
    let first_steps = readers.last().filter(|it| **it == last).into_iter().chain(readers.first());
    for (&first_step, &dimension) in first_steps.dedup().cartesian_product(dimensions) {
        if let Some(shift) = reruns.find_chance(dimension, first_step)? {
            return Ok(Some(Fault::new(summary).with(Proof::SamePayments(shift))));
        }
    }
    if oracle == Oracle::BlockDependency
        && readers.contains(&last)
        && reruns.rests_on_no_hash(case)?
    {
        let summary =
            "A payment rests on the hash of a block that is too old or too new, which is zero.";
        return Ok(Some(Fault::new(summary)));
    }
    Ok(None)
}

struct Reruns<'a, 'r> {
    steps: Vec<Step>,
    probe: Probe,
    runner: &'a mut Runner<'r>,
}

impl Reruns<'_, '_> {
    /// The positions of the steps that read the time, or else the block.
    fn readers(&mut self, oracle: Oracle) -> Result<Vec<usize>, StateError> {
        let mut node = Node::start();
        let mut readers = Vec::new();
        for (position, step) in self.steps.iter().enumerate() {
            let ran = self.runner.run(&node, step, self.probe.ready_for(step))?;
            let reads = match oracle {
                Oracle::TimestampDependency => self.probe.reads_time,
                _ => self.probe.reads_block,
            };
            if reads {
                readers.push(position);
            }
            node = Arc::new(node.after(step.clone(), &ran));
        }
        Ok(readers)
    }

    /// A shift under which the payments differ, if they do so by chance.
    fn find_chance(
        &mut self,
        dimension: Dimension,
        first_step: usize,
    ) -> Result<Option<Shift>, StateError> {
        let start = self.runner.follow(&self.steps[..first_step])?;
        let shift = |amount| Shift { dimension, amount, first_step };
        let mut outcomes: Vec<_> =
            (0..=SHIFTS).map(|amount| self.payments(&start, shift(amount))).try_collect()?;
        let Some(other) = outcomes.iter().position(|outcome| *outcome != outcomes[0]) else {
            return Ok(None);
        };
        let is_last_alone = first_step + 1 == self.steps.len();
        // One lucky second looks like the last before a deadline, until the one before it is seen.
        if dimension == Dimension::Time && is_last_alone {
            outcomes.splice(0..0, self.payments(&start, shift(-1))?.map(Some));
        }
        let is_chance = match dimension {
            Dimension::Randomness if !outcomes.iter().flatten().all_equal() => true,
            _ => is_erratic(&outcomes, is_last_alone),
        };
        Ok(is_chance.then(|| shift(other as i64)))
    }

    fn payments(&mut self, start: &Arc<Node>, shift: Shift) -> Result<Payments, StateError> {
        let mut node = Arc::clone(start);
        let mut builder = Address::ZERO;
        for (position, step) in self.steps.iter().enumerate().skip(shift.first_step) {
            let ran = self.runner.run_shifted(&node, step, self.probe.ready_for(step), |env| {
                shift.apply(position, env);
                builder = env.coinbase;
            })?;
            node = Arc::new(node.after(step.clone(), &ran));
        }
        Ok(node.has_succeeded.then(|| payments_in(&self.probe, builder)))
    }

    /// Whether the last step pays otherwise if a block hash that it finds to be zero is not.
    fn rests_on_no_hash(
        &mut self,
        Case { before, step, .. }: Case<'_>,
    ) -> Result<bool, StateError> {
        let mut run = |stand_in| {
            let mut observer = HashFiller { probe: self.probe.ready_for(step), stand_in };
            self.runner.run(before, step, &mut observer)?;
            Ok::<_, StateError>(payments_in(&self.probe, Address::ZERO))
        };
        Ok(run(U256::ZERO)? != run(keccak256([]).into())?)
    }
}

fn payments_in(probe: &Probe, builder: Address) -> Vec<(Address, U256)> {
    let payments = probe.payments().filter_map(|payment| match payment.event {
        Event::Paid { to, value } => Some((if to == builder { Address::ZERO } else { to }, value)),
        _ => None,
    });
    payments.collect()
}

/// Whether successive outcomes go back and forth, in who is paid or in how much.
///
/// When several steps move together, the end of an epoch can pass between them, so one return to
/// an earlier outcome is not enough.
fn is_erratic(outcomes: &[Payments], counts_one_return: bool) -> bool {
    let payees =
        |outcome: &Payments| Some(outcome.as_ref()?.iter().map(|(to, _)| *to).collect_vec());
    let phases = outcomes.iter().map(payees).dedup().collect_vec();
    let returns = phases.len() - phases.iter().unique().count();
    let has_success_returned = !phases.iter().flatten().all_unique();
    if returns >= 2 || counts_one_return && has_success_returned {
        return true;
    }

    let totals =
        outcomes.iter().flatten().map(|paid| paid.iter().map(|(_, wei)| wei).sum::<U256>());
    let moves =
        totals.tuple_windows().filter(|(a, b)| a.abs_diff(*b) > *a / U256::from(ROUNDING_PARTS));
    let turns = moves.map(|(a, b)| a < b).dedup().count().saturating_sub(1);
    turns >= 3
}

/// Puts something in the place of each block hash that is zero.
struct HashFiller<'a> {
    probe: &'a mut Probe,
    stand_in: U256,
}

impl Observer for HashFiller<'_> {
    fn enter(&mut self, call: &Call) {
        self.probe.enter(call);
    }

    fn instruction(&mut self, instruction: &mut Instruction<'_, '_>) {
        let is_hash = instruction.opcode() == op::BLOCKHASH;
        self.probe.instruction(instruction);
        if is_hash
            && let Some(hash) = instruction.stack_mut().last_mut()
            && hash.is_zero()
        {
            *hash = self.stand_in;
        }
    }

    fn exit(&mut self, exit: &Exit) {
        self.probe.exit(exit);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `x` fails, `0` pays nothing, and another digit pays that much.
    fn is_chance(outcomes: &str) -> bool {
        let outcome = |letter: char| {
            let paid = letter.to_digit(10).map(U256::from)?;
            Some(Vec::from_iter((!paid.is_zero()).then_some((Address::ZERO, paid))))
        };
        is_erratic(&outcomes.chars().map(outcome).collect_vec(), true)
    }

    #[test]
    fn deadlines_windows_and_accrual_are_no_chance() {
        for outcomes in ["555xxx", "xx55xx", "001234", "0012xx", "555333", "123321"] {
            assert!(!is_chance(outcomes), "{outcomes}");
        }
        for outcomes in ["050000", "5xx5xx", "505050", "391827"] {
            assert!(is_chance(outcomes), "{outcomes}");
        }
    }
}
