//! Reading a block's transactions one at a time, so that each is used while it is in the cache.

use crate::{
    Archive, ArchiveError, Item,
    archive::{is_named_by, require_number},
    codec::decode_in_turn,
    store::Table,
};
use std::ops::ControlFlow;
use substate_model::{BlockRecord, Substate, TxRef};

/// A transaction without the others of its block.
#[derive(Debug)]
pub struct LoneTransaction {
    /// The values, hashes and verification of the transaction's block. The lists in it are empty.
    pub head: BlockRecord,
    /// The transaction's position in the block.
    pub index: u32,
    /// The transaction's record.
    pub substate: Substate,
}

impl Archive {
    /// Shows `visit` each transaction of a block that is held, with its index and the block's head,
    /// until it breaks off. No later one is decoded.
    pub fn visit_transactions<T>(
        &self,
        number: u64,
        mut visit: impl FnMut(&BlockRecord, u32, &Substate) -> ControlFlow<T>,
    ) -> Result<Option<T>, ArchiveError> {
        let item = Item::Block(number);
        // `visit` may read the archive too, so the store's locks are let go first.
        let row = self.store.get(Table::Blocks, &number.to_be_bytes(), |row| Ok(row.to_vec()))?;
        let row = row.ok_or(ArchiveError::Missing(item))?;
        let mut index = 0;
        let mut answer = None;
        let head = decode_in_turn(&row, |head, transaction| {
            if require_number(head, number).is_err() {
                return ControlFlow::Break(());
            }
            let step = visit(head, index, &transaction);
            index += 1;
            step.map_break(|found| answer = Some(found))
        });
        head.and_then(|head| require_number(&head, number)).map_err(item.corrupt())?;
        Ok(answer)
    }

    /// As [`Archive::find`], in less time.
    pub fn find_alone(&self, tx: TxRef) -> Result<Option<LoneTransaction>, ArchiveError> {
        let take = |head: &BlockRecord, index, substate: &Substate| {
            if !is_named_by(tx, index, substate) {
                return ControlFlow::Continue(());
            }
            ControlFlow::Break(LoneTransaction {
                head: head.clone(),
                index,
                substate: substate.clone(),
            })
        };
        self.blocks_near(tx)?
            .into_iter()
            .find_map(|number| self.visit_transactions(number, take).transpose())
            .transpose()
    }
}
