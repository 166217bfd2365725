//! A block's access list (EIP-7928), which follows from what its steps read and wrote.

use crate::CodeSource;
use alloy_eip7928::{
    AccountChanges, BalanceChange, BlockAccessIndex, CodeChange, NonceChange, SlotChanges,
    StorageChange,
};
use alloy_primitives::{Address, Bytes, U256, map::AddressMap};
use substate_evm::StateError;
use substate_model::{AccountWrite, BlockRecord, Input};

/// All that a block has done with one account so far.
struct Accesses {
    entry: AccountChanges,
    /// Each read or change of a slot, in the order of the steps.
    slots: Vec<(U256, Option<StorageChange>)>,
}

/// The list of a block under any fork, without the system steps that its source could not vouch for.
pub fn access_list(
    block: &BlockRecord,
    code: &dyn CodeSource,
) -> Result<Vec<AccountChanges>, StateError> {
    // The steps before the transactions share position 0, and those after them share the last.
    let early_steps = block.system.iter().filter(|step| step.kind.precedes_transactions()).count();
    let last_position = block.transactions.len() + 1;
    let mut accounts = AddressMap::default();
    for (number, step) in (1usize..).zip(block.steps()) {
        let position = number.saturating_sub(early_steps).min(last_position);
        if let Ok((input, writes)) = step {
            note_step(&mut accounts, BlockAccessIndex(position as u64), input, writes, code)?;
        }
    }
    let mut list = Vec::from_iter(accounts.into_values().map(Accesses::into_entry));
    list.sort_by_cached_key(|entry| entry.address);
    Ok(list)
}

fn note_step(
    accounts: &mut AddressMap<Accesses>,
    position: BlockAccessIndex,
    input: &Input,
    writes: &[AccountWrite],
    code: &dyn CodeSource,
) -> Result<(), StateError> {
    for read in &input.accounts {
        let accesses = accounts.entry(read.address).or_insert_with(|| Accesses::new(read.address));
        accesses.slots.extend(read.storage.iter().map(|slot| (slot.key, None)));
    }
    for write in writes {
        let Accesses { entry, slots } =
            accounts.entry(write.address).or_insert_with(|| Accesses::new(write.address));
        let before = input.get(write.address).and_then(|read| read.account).unwrap_or_default();
        let after = write.account.unwrap_or_default();
        if after.balance != before.balance {
            entry.balance_changes.push(BalanceChange::new(position, after.balance));
        }
        if after.nonce != before.nonce {
            entry.nonce_changes.push(NonceChange::new(position, after.nonce));
        }
        if after.code_hash != before.code_hash {
            let new_code =
                after.code().map(|hash| code.code(hash)).transpose()?.unwrap_or_default();
            let bytes = Bytes::copy_from_slice(new_code.bytes());
            entry.code_changes.push(CodeChange::new(position, bytes));
        }
        for slot in &write.storage {
            slots.push((slot.key, Some(StorageChange::new(position, slot.value))));
        }
    }
    Ok(())
}

impl Accesses {
    const fn new(address: Address) -> Self {
        Self { entry: AccountChanges::new(address), slots: Vec::new() }
    }

    fn into_entry(self) -> AccountChanges {
        let Self { mut entry, mut slots } = self;
        slots.sort_by_key(|(key, _)| *key);
        for accesses in slots.chunk_by(|one, other| one.0 == other.0) {
            let key = accesses[0].0;
            let mut changes =
                Vec::from_iter(accesses.iter().filter_map(|(_, change)| change.clone()));
            keep_last(&mut changes, |change| change.block_access_index);
            if changes.is_empty() {
                entry.storage_reads.push(key);
            } else {
                entry.storage_changes.push(SlotChanges::new(key, changes));
            }
        }
        keep_last(&mut entry.balance_changes, |change| change.block_access_index);
        keep_last(&mut entry.nonce_changes, |change| change.block_access_index);
        keep_last(&mut entry.code_changes, |change| change.block_access_index);
        entry
    }
}

/// Of the changes by system steps that share a position, only the last is listed.
fn keep_last<Change>(changes: &mut Vec<Change>, position: fn(&Change) -> BlockAccessIndex) {
    changes.dedup_by(|later, earlier| {
        let is_shared = position(later) == position(earlier);
        if is_shared {
            std::mem::swap(later, earlier);
        }
        is_shared
    });
}
