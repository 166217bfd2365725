use crate::{Code, database::account_of};
use alloy_primitives::{Address, B256, Bytes};
use revm::{
    context::result::{ExecutionResult, HaltReason, Output as FrameOutput, ResultGas},
    state::{Account as JournalAccount, EvmState},
};
use substate_model::{AccountWrite, Fork, Output, Slot, Status};

/// What one run did.
#[derive(Debug)]
pub struct Effects {
    /// The part that is recorded and compared.
    pub output: Output,
    /// The code that it deployed or delegated to, by hash.
    pub new_code: Vec<(B256, Code)>,
    /// Why it halted, if it did.
    pub halt: Option<HaltReason>,
    /// Its gas before the refund, the refund, and the floor.
    pub gas: ResultGas,
}

impl Effects {
    /// Reads revm's result and the state that it left after a single transaction.
    pub fn new(result: ExecutionResult, state: &EvmState, fork: Fork) -> Self {
        let (gas, gas_used) = (*result.gas(), result.tx_gas_used());
        let (status, return_data, logs, halt) = match result {
            ExecutionResult::Success { output: FrameOutput::Call(data), logs, .. } => {
                (Status::Success, data, logs, None)
            }
            ExecutionResult::Success { logs, .. } => (Status::Success, Bytes::new(), logs, None),
            ExecutionResult::Revert { output, logs, .. } => (Status::Revert, output, logs, None),
            ExecutionResult::Halt { reason, logs, .. } => {
                (Status::Halt, Bytes::new(), logs, Some(reason))
            }
        };

        let mut writes = Vec::with_capacity(state.len());
        let mut new_code = Vec::new();
        for (address, account) in state {
            let Some(write) = write_of(*address, account, fork) else { continue };
            if let Some(hash) = write.account.and_then(|after| after.code())
                && let Some(code) = &account.info.code
                && (account.is_created() || code.is_eip7702())
            {
                new_code.push((hash, Code(code.clone())));
            }
            writes.push(write);
        }
        writes.sort_unstable_by_key(|write| write.address);
        Self { output: Output { status, gas_used, return_data, logs, writes }, new_code, halt, gas }
    }
}

fn write_of(address: Address, account: &JournalAccount, fork: Fork) -> Option<AccountWrite> {
    if !account.is_touched() {
        return None;
    }
    let existed = !account.is_loaded_as_not_existing();
    // EIP-161 deletes the empty accounts that a transaction touches.
    if account.is_selfdestructed() || fork >= Fork::SpuriousDragon && account.is_empty() {
        return existed.then(|| AccountWrite { address, account: None, storage: Vec::new() });
    }
    let mut storage: Vec<_> = (account.changed_storage_slots())
        .map(|(key, slot)| Slot { key: *key, value: slot.present_value })
        .collect();
    storage.sort_unstable_by_key(|slot| slot.key);
    (!existed || account.is_changed() || !storage.is_empty()).then(|| AccountWrite {
        address,
        account: Some(account_of(&account.info)),
        storage,
    })
}
