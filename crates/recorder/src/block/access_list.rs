//! A block's access list (EIP-7928), which follows from what its steps read and wrote.

use crate::{BlockFault, error::require};
use alloy_eip7928::{
    AccountChanges, BalanceChange, BlockAccessIndex, CodeChange, ITEM_COST, NonceChange,
    SlotChanges, StorageChange, compute_block_access_list_hash, total_bal_items,
};
use alloy_primitives::{Address, B256, Bytes, U256};
use std::collections::BTreeMap;
use substate_evm::StateError;
use substate_model::{AccountWrite, BlockRecord, Fork, Input};
use substate_replayer::CodeSource;

/// The values that something took on, by the position in the block that left each.
type History<T> = BTreeMap<u64, T>;

/// All that a block did with one account.
#[derive(Default)]
struct Accesses {
    /// A slot that was only read has an empty history.
    slots: BTreeMap<U256, History<U256>>,
    balances: History<U256>,
    nonces: History<u64>,
    code_hashes: History<Option<B256>>,
}

/// The hash that a header has for the list, once its size is found to be within the limit.
///
/// `None` before Amsterdam, and where the source could not vouch for a system step.
pub(crate) fn access_list_hash(
    record: &BlockRecord,
    code: &dyn CodeSource,
) -> Result<Option<B256>, BlockFault> {
    if record.env.fork < Fork::Amsterdam || record.steps().any(|step| step.is_err()) {
        return Ok(None);
    }
    let list = access_list(record, code)?;
    let items = total_bal_items(&list);
    let limit = record.env.gas_limit / ITEM_COST as u64;
    require!(items <= limit, "its access list has {items} accounts and slots, over {limit}");
    Ok(Some(compute_block_access_list_hash(&list)))
}

fn access_list(
    record: &BlockRecord,
    code: &dyn CodeSource,
) -> Result<Vec<AccountChanges>, StateError> {
    // The steps before the transactions share position 0, and those after them share the last.
    let early_steps = record.system.iter().filter(|step| step.kind.precedes_transactions()).count();
    let last_position = record.transactions.len() + 1;
    let mut accounts = BTreeMap::new();
    for (step, (input, writes)) in (1usize..).zip(record.transitions()) {
        let position = step.saturating_sub(early_steps).min(last_position);
        note_step(&mut accounts, position as u64, input, writes);
    }
    accounts.into_iter().map(|(address, accesses)| accesses.into_entry(address, code)).collect()
}

fn note_step(
    accounts: &mut BTreeMap<Address, Accesses>,
    position: u64,
    input: &Input,
    writes: &[AccountWrite],
) {
    for read in &input.accounts {
        let accesses = accounts.entry(read.address).or_default();
        for slot in &read.storage {
            accesses.slots.entry(slot.key).or_default();
        }
    }
    for write in writes {
        let accesses = accounts.entry(write.address).or_default();
        let before = input.get(write.address).and_then(|read| read.account).unwrap_or_default();
        let after = write.account.unwrap_or_default();
        if after.balance != before.balance {
            accesses.balances.insert(position, after.balance);
        }
        if after.nonce != before.nonce {
            accesses.nonces.insert(position, after.nonce);
        }
        if after.code_hash != before.code_hash {
            accesses.code_hashes.insert(position, after.code());
        }
        for slot in &write.storage {
            accesses.slots.entry(slot.key).or_default().insert(position, slot.value);
        }
    }
}

impl Accesses {
    fn into_entry(
        self,
        address: Address,
        code: &dyn CodeSource,
    ) -> Result<AccountChanges, StateError> {
        let mut entry = AccountChanges::new(address);
        for (key, values) in self.slots {
            if values.is_empty() {
                entry.storage_reads.push(key);
            } else {
                entry
                    .storage_changes
                    .push(SlotChanges::new(key, changes(values, StorageChange::new)));
            }
        }
        entry.balance_changes = changes(self.balances, BalanceChange::new);
        entry.nonce_changes = changes(self.nonces, NonceChange::new);
        for (position, hash) in self.code_hashes {
            let bytes = match hash {
                Some(hash) => Bytes::copy_from_slice(code.code(hash)?.bytes()),
                None => Bytes::new(),
            };
            entry.code_changes.push(CodeChange::new(BlockAccessIndex(position), bytes));
        }
        Ok(entry)
    }
}

fn changes<T, Change>(history: History<T>, new: fn(BlockAccessIndex, T) -> Change) -> Vec<Change> {
    history.into_iter().map(|(position, value)| new(BlockAccessIndex(position), value)).collect()
}
