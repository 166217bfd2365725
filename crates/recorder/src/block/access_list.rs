//! What a header says of its block's access list (EIP-7928).

use crate::{BlockFault, error::require};
use alloy_eip7928::{ITEM_COST, compute_block_access_list_hash, total_bal_items};
use alloy_primitives::B256;
use substate_model::{BlockRecord, Fork};
use substate_replayer::{CodeSource, access_list};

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
