//! Ether that goes in and can never come out.

use crate::{
    Case, Fault, Place, Probe, Runner,
    fault::Proof,
    instructions,
    probe::{Event, code_id},
};
use alloy_primitives::Address;
use substate_evm::{State, StateError, revm::bytecode::opcode as op};

pub(crate) fn settle(
    boundary: &[Address],
    Case { before, step, .. }: Case<'_>,
    runner: &mut Runner<'_>,
) -> Result<Option<Fault>, StateError> {
    let mut probe = Probe::new(boundary);
    runner.run(before, step, probe.ready_for(step))?;
    let delegations = probe.sightings.iter().filter_map(|seen| match seen.event {
        Event::Delegated { to } => Some((seen.place, to)),
        _ => None,
    });
    let (followed, libraries): (Vec<_>, Vec<_>) = delegations.unzip();
    let mut state = runner.state_after(before);
    let mut programs = Vec::new();
    for address in libraries.into_iter().chain([step.to]) {
        let Some(hash) = state.account(address)?.and_then(|account| account.code()) else {
            return Ok(None);
        };
        let mut delegations = 0;
        for (pc, opcode, _) in instructions(state.code(hash)?.bytes()) {
            let place = Place { code: code_id(hash), pc: pc as u32 };
            match opcode {
                op::DELEGATECALL if followed.contains(&place) => delegations += 1,
                op::CREATE..=op::CALLCODE | op::DELEGATECALL | op::CREATE2 | op::SELFDESTRUCT => {
                    return Ok(None);
                }
                _ => {}
            }
        }
        programs.push((address, delegations));
    }
    let summary = "The contract accepts ether, and no instruction of its code could ever send any.";
    Ok(Some(Fault::new(summary).with(Proof::SendsNoEther(programs))))
}
