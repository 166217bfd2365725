//! Replay itself: run a substate alone, and compare all that it does with the record.

use crate::{Analysis, Merge, Step, Subject};
use alloy_primitives::{B256, keccak256};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use substate_evm::{Engine, ExecutionError, Executor, StateError};
use substate_model::{Difference, StateKey, TxPosition, differences, schema};

/// How many mismatches a summary spells out, of the new and of the known.
const LISTED_MISMATCHES: usize = 10_000;
/// How many differences one mismatch spells out, and how many characters of each value.
const LISTED_DIFFERENCES: usize = 16;
const LISTED_CHARACTERS: usize = 300;

/// Replays one transaction. No differences means that it matched.
pub fn check(subject: Subject<'_>, executor: &mut Executor) -> Result<Vec<Difference>, StateError> {
    if matches(subject, executor) { Ok(Vec::new()) } else { explain(subject, executor) }
}

#[inline]
fn matches(subject: Subject<'_>, executor: &mut Executor) -> bool {
    executor
        .matches_output(subject.execution(), &mut subject.state(), &subject.substate.output)
        .unwrap_or(false)
}

/// Runs it again without any shortcut, so that no mismatch is only the fast engine's.
#[cold]
fn explain(subject: Subject<'_>, executor: &mut Executor) -> Result<Vec<Difference>, StateError> {
    let substate = subject.substate;
    Ok(
        match executor.without_shortcuts(|executor| {
            executor.transact(subject.execution(), &mut subject.state())
        }) {
            Ok(effects) => differences(&substate.input, &substate.output, &effects.output),
            // Code that the record names and the archive lacks is damage, and no result.
            Err(ExecutionError::State(StateError::Unknown(key)))
                if !matches!(*key, StateKey::Code(_)) =>
            {
                vec![Difference::read_outside_record(*key)]
            }
            Err(ExecutionError::State(error)) => return Err(error),
            Err(invalid) => vec![Difference::new("validity", "valid", invalid)],
        },
    )
}

/// The equality check as an [`Analysis`].
#[derive(Debug, Default)]
pub struct Equality {
    /// What is being checked.
    pub engine: Engine,
    /// Whether to stop at the first new mismatch.
    pub fail_fast: bool,
    /// Differences that an earlier report had, by transaction hash.
    pub known: BTreeSet<(B256, Difference)>,
}

/// A transaction whose replay disagrees with its record.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Mismatch {
    /// The block's number.
    pub block: u64,
    /// The transaction's position in its block.
    pub index: u32,
    /// The transaction's hash.
    #[schemars(with = "schema::HashText")]
    pub hash: B256,
    /// How it disagrees.
    pub differences: Vec<Difference>,
}

/// The counts of an equality check, and its first mismatches.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct EqualitySummary {
    /// Transactions that replayed exactly as recorded.
    pub matched: u64,
    /// Transactions that did not, the known ones included.
    pub mismatched: u64,
    /// Mismatches that the baseline has too.
    pub known: u64,
    /// The matches that took the reference engine. Any at all is a fault of the fast one.
    pub engine_faults: u64,
    /// The first 10,000 new mismatches.
    pub mismatches: Vec<Mismatch>,
    /// The first 10,000 known ones.
    pub known_mismatches: Vec<Mismatch>,
}

/// The result of replaying one transaction.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct EqualityRow {
    /// The block's number.
    pub block: u64,
    /// The transaction's position in its block.
    pub index: u32,
    /// The transaction's hash.
    #[schemars(with = "schema::HashText")]
    pub hash: B256,
    /// The gas that it used on chain.
    pub gas: u64,
    /// Whether it replayed exactly as recorded.
    pub matched: bool,
    /// How it did not.
    pub differences: Vec<Difference>,
}

impl Analysis for Equality {
    type Summary = EqualitySummary;
    type Row = EqualityRow;

    fn engine(&self) -> Engine {
        self.engine
    }

    fn needs_whole_blocks(&self) -> bool {
        false
    }

    fn analyze(
        &self,
        subject: Subject<'_>,
        executor: &mut Executor,
        summary: &mut EqualitySummary,
    ) -> Result<Step<EqualityRow>, StateError> {
        let TxPosition { block, index } = subject.position();
        let hash = subject.substate.hash;
        let is_quick_match = matches(subject, executor);
        let differences =
            if is_quick_match { Vec::new() } else { abridge(explain(subject, executor)?) };
        summary.engine_faults += u64::from(!is_quick_match && differences.is_empty());
        let matched = differences.is_empty();
        let mut stop = false;
        if matched {
            summary.matched += 1;
        } else {
            let is_known =
                differences.iter().all(|found| self.known.contains(&(hash, found.clone())));
            stop = self.fail_fast && !is_known;
            summary.mismatched += 1;
            summary.known += u64::from(is_known);
            let list =
                if is_known { &mut summary.known_mismatches } else { &mut summary.mismatches };
            list.push(Mismatch { block, index, hash, differences: differences.clone() });
        }
        let gas = subject.substate.output.gas_used;
        Ok(Step { row: EqualityRow { block, index, hash, gas, matched, differences }, stop })
    }

    fn findings(summary: &EqualitySummary) -> u64 {
        summary.mismatched - summary.known + summary.engine_faults
    }

    fn engine_faults(summary: &EqualitySummary) -> u64 {
        summary.engine_faults
    }

    fn is_finding(row: &EqualityRow) -> bool {
        !row.matched
    }
}

impl Merge for EqualitySummary {
    fn merge(&mut self, later: Self) {
        self.matched += later.matched;
        self.mismatched += later.mismatched;
        self.known += later.known;
        self.engine_faults += later.engine_faults;
        for (list, more) in [
            (&mut self.mismatches, later.mismatches),
            (&mut self.known_mismatches, later.known_mismatches),
        ] {
            list.extend(more);
            list.truncate(LISTED_MISMATCHES);
        }
    }
}

/// Bounds a mismatch. What is cut leaves its hash, so that a baseline still tells it from another.
fn abridge(mut differences: Vec<Difference>) -> Vec<Difference> {
    if differences.len() > LISTED_DIFFERENCES {
        let rest = differences.split_off(LISTED_DIFFERENCES);
        let digest = |side: fn(&Difference) -> &String| {
            keccak256(rest.iter().map(|d| format!("{}={};", d.field, side(d))).collect::<String>())
        };
        let field = format_args!("{} more fields (hashed)", rest.len());
        differences.push(Difference::new(field, digest(|d| &d.recorded), digest(|d| &d.replayed)));
    }
    for value in differences.iter_mut().flat_map(|d| [&mut d.recorded, &mut d.replayed]) {
        if let Some((end, _)) = value.char_indices().nth(LISTED_CHARACTERS) {
            *value = format!("{}… (hash {})", &value[..end], keccak256(&*value));
        }
    }
    differences
}
