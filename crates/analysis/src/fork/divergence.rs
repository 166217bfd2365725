//! How two runs of a transaction differ, by the names that layouts and ABIs give.

use super::{ForkRow, trial::Trial};
use itertools::{EitherOrBoth, Itertools};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use substate_evm::{State, StateError};
use substate_model::{Difference, TxPosition};
use substate_symbols::{Explanation, Subject, Symbols, Watch};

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
    let runs = [
        explain(pair.before, *state)?,
        explain(pair.after, &mut pair.overrides.over(&mut **state))?,
    ];
    let mut differences = Vec::new();
    let [old, new] = runs.each_ref().map(ending);
    if old != new {
        differences.push(Difference::new("result", old, new));
    }

    let mut values = BTreeMap::<_, [&str; 2]>::new();
    for (side, run) in runs.iter().enumerate() {
        // Fees alone make balances differ.
        let changes = run
            .changes
            .iter()
            .filter(|change| change.subject != Subject::Balance || row.changes.transfers_differ);
        changes.for_each(|change| {
            values.entry(change.title()).or_insert([&change.before; 2])[side] = &change.after;
        });
    }
    let values = values.into_iter().filter(|(_, [old, new])| old != new);
    differences.extend(values.map(|(name, [old, new])| Difference::new(name, old, new)));

    let events =
        runs[0].events.iter().zip_longest(&runs[1].events).map(|pair: EitherOrBoth<&String>| {
            pair.map_any(String::as_str, String::as_str).or("none", "none")
        });
    let events = events.enumerate().filter(|(_, (old, new))| old != new);
    differences.extend(
        events.map(|(index, (old, new))| Difference::new(format_args!("event {index}"), old, new)),
    );

    let call = runs[0].calls.first().map(|call| call.call.clone()).unwrap_or_default();
    Ok(Divergence { position: row.position(), call, differences })
}

fn ending(run: &Explanation) -> String {
    let outermost = run.calls.first().filter(|call| !call.result.is_empty() || !call.succeeded);
    outermost.map_or("succeeds".into(), |call| {
        format!("{} {}", if call.succeeded { "returns" } else { "fails:" }, call.result)
    })
}
