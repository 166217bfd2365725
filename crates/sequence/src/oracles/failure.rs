//! Calls that fail: unnoticed, or for lack of more than a stipend.

use super::Trail;
use crate::{AGENT, Case, Fault, Oracle, Runner, Step, word_of};
use alloy_primitives::{Address, U256};
use substate_evm::{Exit, Instruction, Observer, StateError};

/// The call to `callee` was the step's `ordinal`th to end.
pub(crate) fn settle(
    oracle: Oracle,
    ordinal: u32,
    callee: Address,
    case: Case<'_>,
    runner: &mut Runner<'_>,
) -> Result<Option<Fault>, StateError> {
    let has_succeeded = case.ran.success().is_some();
    let is_ignored = has_succeeded && ignores_flag(case, ordinal, runner)?;
    let starved = format!("A payment to {callee:#x} runs out of its 2,300-gas stipend");
    let summary = match oracle {
        Oracle::GaslessSend if is_ignored => {
            format!("{starved}, and the contract does not notice.")
        }
        Oracle::GaslessSend if !has_succeeded => format!(
            "{starved}. The contract notices and fails, so that payee can block another's call."
        ),
        _ if is_ignored => format!(
            "A call to {callee:#x} fails, and the contract goes on exactly as if it had succeeded."
        ),
        _ => return Ok(None),
    };
    Ok(Some(Fault::new(summary)))
}

/// Whoever names a payee that cannot be paid, or is one, harms only itself by failing.
pub(crate) fn is_own_choice(step: &Step, payee: Address) -> bool {
    payee == step.from
        || step.is_by_stranger() && payee == AGENT
        || step.words().any(|word| word == word_of(payee))
}

/// Whether telling the caller that a failed call succeeded changes neither its path nor its effects.
fn ignores_flag(
    Case { before, step, .. }: Case<'_>,
    ordinal: u32,
    runner: &mut Runner<'_>,
) -> Result<bool, StateError> {
    let mut run = |lie_after| {
        let mut liar = Liar { lie_after, exits: 0, path: Trail::default() };
        runner
            .run(before, step, &mut liar)
            .map(|ran| (liar.path, ran.effects.map(|effects| effects.output)))
    };
    Ok(run(None)? == run(Some(ordinal))?)
}

struct Liar {
    lie_after: Option<u32>,
    exits: u32,
    path: Trail,
}

impl Observer for Liar {
    fn instruction(&mut self, instruction: &mut Instruction<'_, '_>) {
        if self.lie_after.take_if(|ordinal| *ordinal == self.exits).is_some()
            && let Some(flag) = instruction.stack_mut().last_mut()
        {
            *flag = U256::ONE;
        }
        self.path.add(instruction.pc() as u64);
        instruction.execute();
    }

    fn exit(&mut self, _: &Exit) {
        self.exits += 1;
    }
}
