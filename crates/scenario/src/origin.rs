//! Where in history a scenario starts.

use crate::{
    Scenario,
    error::{At, Fault},
};
use std::sync::Arc;
use substate_evm::StateError;
use substate_model::{BlockRecord, Substate, TxPosition};
use substate_replayer::{History, StateAt};
use substate_symbols::Book;

/// A point just before a transaction, or at the end of a block.
pub(crate) struct Origin<'a> {
    history: &'a History,
    pub(crate) block: Arc<BlockRecord>,
    index: u32,
}

impl Origin<'_> {
    pub(crate) fn state(&self) -> StateAt<'_> {
        StateAt::new(self.history, &self.block, self.index)
    }

    pub(crate) fn position(&self) -> TxPosition {
        TxPosition { block: self.block.env.number, index: self.index }
    }

    pub(crate) fn substate(&self) -> Option<&Substate> {
        self.block.transactions.get(self.index as usize)
    }
}

impl Scenario {
    /// Whether it needs the archive.
    pub(crate) fn is_recorded(&self) -> bool {
        self.from.is_some() || self.contracts.values().any(|contract| contract.recorded.is_some())
    }

    pub(crate) fn is_partial(&self) -> bool {
        self.partial == Some(true)
    }

    /// Just before `from`, or else after the last transaction that reaches a recorded contract.
    pub(crate) fn origin<'a>(
        &self,
        history: Option<&'a History>,
    ) -> Result<Option<Origin<'a>>, Fault> {
        let Some(history) = history.filter(|_| self.is_recorded()) else { return Ok(None) };
        if self.is_partial() {
            return Err("with `from` or `recorded`, the archive has the rest of the state")
                .at("partial");
        }
        let point = match self.from {
            Some(tx) => {
                let found = history.archive().find(tx).map_err(StateError::failed)?;
                found.ok_or(format!("transaction {tx} is not in the archive")).at("from")?.1
            }
            None => self.after_recorded_contracts(history)?,
        };
        let block = history.block(point.block).map_err(StateError::failed)?;
        Ok(Some(Origin { history, block, index: point.index }))
    }

    fn after_recorded_contracts(&self, history: &History) -> Result<TxPosition, Fault> {
        let after_last = |text: &str| -> Result<TxPosition, Fault> {
            let address = Book::default().address(text)?;
            let found = history.after_last_reaching(address).map_err(StateError::failed)?;
            Ok(found
                .ok_or(format!("no recorded transaction reaches a contract at {address:#x}"))?)
        };
        let mut point = TxPosition { block: 0, index: 0 };
        for (name, contract) in &self.contracts {
            if let Some(address) = &contract.recorded {
                point = point.max(after_last(address).at("recorded").at(name).at("contracts")?);
            }
        }
        Ok(point)
    }
}
