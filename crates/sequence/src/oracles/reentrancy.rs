//! A slot that is written only after a callee has re-entered and used it.

use crate::{Case, Fault, Ran, Reaction, Runner, Step};
use alloy_primitives::U256;
use substate_evm::StateError;

/// Re-entering does no harm if the step leaves the same state without it.
pub(crate) fn settle(
    slot: U256,
    Case { before, step, ran, .. }: Case<'_>,
    runner: &mut Runner<'_>,
) -> Result<Option<Fault>, StateError> {
    let reaction = Reaction::of(Vec::new(), step.reaction.returns());
    let without = runner.run(before, &Step { reaction, ..step.clone() }, &mut ())?;
    let writes = |ran: &Ran| ran.success().map(|effects| effects.output.writes.clone());
    Ok((writes(&without) != writes(ran)).then(|| {
        Fault::new(format!(
            "The contract reads slot {slot:#x}, calls out, and only then writes it. The callee \
             re-enters and acts on the old value."
        ))
    }))
}
