//! Tracing as an [`Analysis`], of history or of a what-if.

use super::{CallDiff, HeldTrace, Named, TraceError, TraceOptions, options::Choice, trace};
use crate::what_if::{Change, MessageChange, Target, WhatIf};
use alloy_primitives::B256;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;
use substate_evm::{Executor, StateError};
use substate_model::StateKey;
use substate_replayer::{Analysis, History, StateAt, Step, Subject};
use substate_symbols::Symbols;

/// Tracing as an [`Analysis`].
#[expect(missing_debug_implementations, reason = "it may hold a node")]
pub struct Tracing {
    /// As geth takes them.
    pub options: TraceOptions,
    /// Where the state comes from that a tracer shows and the transaction does not read.
    pub history: History,
    /// The names of calls, events and errors.
    pub symbols: Symbols,
    /// Whether each row also has its transaction by those names.
    pub explains: bool,
    /// What is traced in the place of history.
    pub what_if: Option<WhatIf>,
    /// The fork of a run of the transaction as it was sent, to compare the what-if with.
    pub diff_from: Option<Target>,
}

/// One transaction's trace, or why it has none.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct TraceRow {
    /// Number of the block that holds the transaction.
    pub block: u64,
    /// Position of the transaction in its block.
    pub index: u32,
    /// Hash of the transaction.
    #[schemars(with = "substate_model::schema::HashText")]
    pub hash: B256,
    /// The trace, as geth gives it.
    #[schemars(with = "Option<Value>")]
    pub result: Option<HeldTrace>,
    /// Why there is no trace: it would be too large or show unknown state, or the what-if does not run.
    pub error: Option<String>,
    /// The transaction by name, where names were given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub named: Option<Named>,
    /// The calls without the change and with it, if they were asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diff: Option<CallDiff>,
    /// The values that are guesses.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub assumed: Vec<String>,
}

impl Tracing {
    /// The row of one transaction.
    pub fn row(
        &self,
        recorded: Subject<'_>,
        executor: &mut Executor,
    ) -> Result<TraceRow, StateError> {
        let mut row = TraceRow {
            block: recorded.env.number,
            index: recorded.index,
            hash: recorded.substate.hash,
            ..TraceRow::default()
        };
        let imagined = self.what_if.as_ref().map(|what_if| what_if.imagine(recorded, executor));
        let imagined = match imagined.transpose()?.transpose() {
            Ok(imagined) => imagined,
            Err(reason) => return Ok(TraceRow { error: Some(reason), ..row }),
        };
        let subject = imagined.as_ref().map_or(recorded, |imagined| imagined.subject(recorded));

        if let (Some(what_if), Some(baseline)) = (&self.what_if, self.diff_from) {
            let unchanged = MessageChange::default();
            let old = match what_if.imagine_under(
                &Change::to(baseline),
                &unchanged,
                recorded,
                executor,
            )? {
                Ok(old) => old,
                Err(reason) => {
                    return Ok(TraceRow {
                        error: Some(format!("without the change, {reason}")),
                        ..row
                    });
                }
            };
            row.diff = Some(CallDiff::of(old.subject(recorded), subject, &self.symbols, executor)?);
        }
        let change = self.what_if.as_ref().map(|what_if| &what_if.change);
        let overrides = change.map_or_default(|change| change.overrides_for([recorded.substate]));
        let before = &mut overrides.over(StateAt::before(recorded, &self.history));
        match trace(subject, before, executor, &self.options) {
            Ok(trace) => {
                let guesses = trace.assumed_absent.iter().copied().map(StateKey::Account);
                row.assumed.extend(guesses.map(|key| key.to_string()));
                row.result = Some(trace);
            }
            Err(TraceError::State(error)) => return Err(error),
            Err(refusal) => row.error = Some(refusal.to_string()),
        }
        if self.explains {
            row.named = Some(Named::of(subject, &self.symbols, executor)?);
        }
        row.assumed.extend(imagined.map_or_default(|imagined| imagined.assumed));
        Ok(row)
    }
}

impl Analysis for Tracing {
    /// How many transactions have no trace.
    type Summary = u64;
    type Row = TraceRow;

    fn has_large_rows(&self) -> bool {
        matches!(self.options.0, Choice::Steps(_))
    }

    fn analyze(
        &self,
        subject: Subject<'_>,
        executor: &mut Executor,
        untraced: &mut u64,
    ) -> Result<Step<TraceRow>, StateError> {
        let row = self.row(subject, executor)?;
        *untraced += u64::from(row.result.is_none());
        Ok(row.into())
    }

    fn findings(untraced: &u64) -> u64 {
        *untraced
    }
}
