//! The one part that a user may have in a theft: paying in, and getting next to nothing for it.

use crate::{Case, Node, Runner, Step, as_address, is_strangers, token, word_of};
use alloy_primitives::{Address, U256};
use itertools::Itertools;
use std::collections::BTreeMap;
use substate_evm::{Instruction, Observer, State, StateError, revm::bytecode::opcode as op};

/// A user is cheated who is credited with less than this part of what is due.
const PARTS: u64 = 1000;

/// Whether the steps that are not the strangers', past the `stake`, are an approval or none, and
/// then one call by which that user is cheated. Any other act may be a gift, a trade or an owner's.
pub(super) fn is_cheated(
    steps: &[Step],
    stake: usize,
    runner: &mut Runner<'_>,
) -> Result<bool, StateError> {
    let is_users = |step: &&Step| !step.is_unprivileged();
    let users = steps[stake..].iter().filter(is_users).cloned().collect_vec();
    let Some((payment, approvals)) = users.split_last() else { return Ok(false) };
    let is_ordinary = |step: &Step| {
        let names_stranger = step.words().filter_map(as_address).any(is_strangers);
        step.from == payment.from && step.context.is_none() && !names_stranger
    };
    let is_approval = |step: &Step| step.function().selector == Some(token::APPROVE);
    if !users.iter().all(is_ordinary) || !approvals.iter().all(is_approval) {
        return Ok(false);
    }
    let position = steps.iter().rposition(|step| is_users(&step)).expect("there is a payment");
    let mut credits_after =
        |earlier: &[Step]| credits(payment.from, &*runner.follow(earlier)?, payment, runner);
    let Some(due) = credits_after(approvals)? else { return Ok(false) };
    let Some(got) = credits_after(&steps[..position])? else { return Ok(false) };
    let is_next_to_nothing = |(slot, due): (&U256, &U256)| {
        got.get(slot).is_none_or(|got| *got <= *due / U256::from(PARTS))
    };
    Ok(due.iter().any(is_next_to_nothing))
}

/// Whether a step pays an account ether, or credits it with some.
pub(super) fn is_paid(
    account: Address,
    Case { before, step, ran, .. }: Case<'_>,
    runner: &mut Runner<'_>,
) -> Result<bool, StateError> {
    let had = runner.state_after(before).account(account)?.unwrap_or_default().balance;
    let has = ran.success().and_then(|effects| effects.output.write(account)?.account);
    Ok(has.is_some_and(|now| now.balance > had)
        || credits(account, before, step, runner)?.is_some_and(|all| !all.is_empty()))
}

/// By how much a call raises each of a holder's entries in the callee; `None` if it fails.
fn credits(
    holder: Address,
    before: &Node,
    call: &Step,
    runner: &mut Runner<'_>,
) -> Result<Option<BTreeMap<U256, U256>>, StateError> {
    let mut entries = Entries { holder, slots: Vec::new() };
    let ran = runner.run(before, call, &mut entries)?;
    let Some(effects) = ran.success() else { return Ok(None) };
    let mut credits = BTreeMap::new();
    for slot in effects.output.write(call.to).into_iter().flat_map(|write| &write.storage) {
        let old = runner.state_after(before).slot(call.to, slot.key)?;
        if entries.slots.contains(&slot.key) && slot.value > old {
            credits.insert(slot.key, slot.value - old);
        }
    }
    Ok(Some(credits))
}

/// Finds the slots that mappings have for one address.
struct Entries {
    holder: Address,
    slots: Vec<U256>,
}

impl Observer for Entries {
    fn instruction(&mut self, instruction: &mut Instruction<'_, '_>) {
        let is_entry = instruction.opcode() == op::KECCAK256 && instruction.peek(1) == 64 && {
            let input = instruction.memory(instruction.peek(0), U256::from(64));
            crate::words(&input).contains(&word_of(self.holder))
        };
        if instruction.execute().is_some() && is_entry {
            self.slots.push(instruction.peek(0));
        }
    }
}
