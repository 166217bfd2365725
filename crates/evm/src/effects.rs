use crate::{Code, database::account_of};
use alloy_primitives::{Address, B256, Bytes, U256};
use revm::{
    context::result::{ExecutionResult, HaltReason, Output as FrameOutput, ResultGas},
    state::{Account as JournalAccount, EvmState},
};
use substate_model::{Account, AccountWrite, Fork, Output, Slot, Status};

/// What one run did.
#[derive(Debug, Default)]
pub struct Effects {
    /// The part that is recorded and compared.
    pub output: Output,
    /// The code that it deployed or delegated to, by hash.
    pub new_code: Vec<(B256, Code)>,
    /// Why it halted, if it did.
    pub halt: Option<HaltReason>,
    /// Its gas before the refund, the state gas in that, the refund, and the floor.
    pub gas: ResultGas,
    /// The slots that new contracts used. revm knows them to be zero, and asks the state for none.
    pub fresh_slots: Vec<(Address, U256)>,
}

impl Effects {
    /// Reads revm's result and the state that it left after a single transaction.
    pub fn new(result: ExecutionResult, state: &EvmState, fork: Fork) -> Self {
        let gas = *result.gas();
        let gas_used = result.tx_gas_used();
        let (status, return_data) = ending(&result);
        let return_data = return_data.cloned().unwrap_or_default();
        let (logs, halt) = match result {
            ExecutionResult::Halt { reason, logs, .. } => (logs, Some(reason)),
            ended => (ended.into_logs(), None),
        };

        let mut writes = Vec::with_capacity(state.len());
        let mut new_code = Vec::new();
        let mut fresh_slots = Vec::new();
        for (address, account) in state {
            if !account.storage.is_empty() && account_of(&account.original_info()).is_vacant() {
                fresh_slots.extend(account.storage.keys().map(|key| (*address, *key)));
            }
            let Some(write) = write_of(*address, account, fork) else { continue };
            if let Some(hash) = write.account.and_then(|after| after.code())
                && let Some(code) = &account.info.code
                && (account.is_created_locally() || code.is_eip7702())
            {
                new_code.push((hash, Code(code.clone())));
            }
            writes.push(write);
        }
        writes.sort_unstable_by_key(|write| write.address);
        let output = Output { status, gas_used, return_data, logs, writes };
        Self { output, new_code, halt, gas, fresh_slots }
    }
}

/// Whether [`Effects::new`] would give `expected`.
#[inline]
pub(crate) fn equal(
    result: &ExecutionResult,
    state: &EvmState,
    fork: Fork,
    expected: &Output,
) -> bool {
    let (status, return_data) = ending(result);
    let mut written = 0;
    let has_writes = state.iter().all(|(address, account)| {
        let Some(after) = change_of(account, fork) else { return true };
        written += 1;
        expected.write(*address).is_some_and(|write| {
            let mut rest = write.storage.len();
            let has_slots = changed_slots(account, after).all(|Slot { key, value }| {
                rest = rest.wrapping_sub(1);
                write.slot(key) == Some(value)
            });
            write.account == after && has_slots && rest == 0
        })
    });
    has_writes
        && written == expected.writes.len()
        && (status, result.tx_gas_used()) == (expected.status, expected.gas_used)
        && return_data.map_or(&[][..], |data| data) == &expected.return_data[..]
        && result.logs() == expected.logs
}

#[inline]
const fn ending(result: &ExecutionResult) -> (Status, Option<&Bytes>) {
    match result {
        ExecutionResult::Success { output: FrameOutput::Call(data), .. } => {
            (Status::Success, Some(data))
        }
        ExecutionResult::Success { .. } => (Status::Success, None),
        ExecutionResult::Revert { output, .. } => (Status::Revert, Some(output)),
        ExecutionResult::Halt { .. } => (Status::Halt, None),
    }
}

/// What an account has become, if it has changed: `Some(None)` if it is deleted.
#[inline]
fn change_of(account: &JournalAccount, fork: Fork) -> Option<Option<Account>> {
    if !account.is_touched() {
        return None;
    }
    let existed = !account.is_loaded_as_not_existing();
    // EIP-161 deletes the empty accounts that a transaction touches.
    if account.is_selfdestructed() || fork >= Fork::SpuriousDragon && account.is_empty() {
        return existed.then_some(None);
    }
    let has_changed =
        !existed || account.is_changed() || account.changed_storage_slots().next().is_some();
    has_changed.then(|| Some(account_of(&account.info)))
}

#[inline]
fn changed_slots(account: &JournalAccount, after: Option<Account>) -> impl Iterator<Item = Slot> {
    let slots = account.changed_storage_slots().filter(move |_| after.is_some());
    slots.map(|(key, slot)| Slot { key: *key, value: slot.present_value })
}

fn write_of(address: Address, account: &JournalAccount, fork: Fork) -> Option<AccountWrite> {
    let after = change_of(account, fork)?;
    let mut storage: Vec<_> = changed_slots(account, after).collect();
    storage.sort_unstable_by_key(|slot| slot.key);
    Some(AccountWrite { address, account: after, storage })
}
