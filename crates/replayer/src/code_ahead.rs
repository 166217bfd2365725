//! Loading code ahead of the workers, on a core that they leave idle.

use crate::{CodeCache, Plan};
use std::{
    ops::ControlFlow,
    sync::atomic::{AtomicBool, Ordering},
};
use substate_archive::{Archive, ArchiveError};
use substate_model::TxPosition;

/// After this many transactions in a row that name no new code, the cache counts as warm.
const QUIET_TRANSACTIONS: u32 = 256;

/// Loads the code that a plan names from block `first` on, until the cache is warm or half full, or
/// the run `is_over`.
pub(crate) fn load_ahead(
    archive: &Archive,
    code: &CodeCache,
    plan: &Plan,
    first: u64,
    is_over: &AtomicBool,
) -> Result<(), ArchiveError> {
    let mut quiet = 0;
    for summary in plan.blocks(first) {
        let block = summary?.number;
        let has_ended = archive.visit_transactions(block, |_, index, substate| {
            if plan.selects(TxPosition { block, index }, substate) {
                quiet += 1;
                for read in &substate.input.accounts {
                    let hash = read.account.and_then(|account| account.code());
                    if hash.is_some_and(|hash| code.load_if_missing(hash)) {
                        quiet = 0;
                    }
                }
            }
            if quiet == QUIET_TRANSACTIONS {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        })?;
        if has_ended.is_some() || code.is_half_full() || is_over.load(Ordering::Relaxed) {
            break;
        }
    }
    Ok(())
}
