//! How two runs of a transaction differ, by the names that layouts and ABIs give.

use super::{ForkRow, trial::Trial};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use substate_evm::{State, StateError};
use substate_model::{Difference, TxPosition};
use substate_symbols::{Symbols, Watch};

/// A transaction whose effects change.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Divergence {
    /// The transaction's place in history.
    pub position: TxPosition,
    /// The transaction's call.
    pub call: String,
    /// `recorded` is the run without the change, and `replayed` the one with it.
    pub differences: Vec<Difference>,
}

pub(super) fn divergence(
    Trial { pair, state, executor, .. }: &mut Trial<'_, '_>,
    row: &ForkRow,
    symbols: &Symbols,
) -> Result<Divergence, StateError> {
    let watch = Watch::default();
    let mut explain = |execution, state: &mut dyn State| {
        let effects = executor.observe(execution, state, &mut watch.ready())?;
        Ok::<_, StateError>(symbols.explain(&watch, &effects.output, state))
    };
    let old = explain(pair.before, *state)?;
    let new = explain(pair.after, &mut pair.overrides.over(&mut **state))?;
    Ok(Divergence {
        position: row.position(),
        call: old.calls.first().map_or_default(|call| call.call.clone()),
        differences: old.differences(&new, row.changes.transfers_differ),
    })
}
