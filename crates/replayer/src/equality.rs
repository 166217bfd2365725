//! Replay itself: run a substate alone, and compare all that it does with the record.

use crate::{Analysis, Intake, Merge, Step, Subject, TraceComparison};
use alloy_primitives::{B256, keccak256};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use substate_evm::{Engine, ExecutionError, Executor, StateError};
use substate_model::{Difference, StateKey, differences, schema};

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
    /// Where it began to, if another EVM replayed it.
    #[serde(default)]
    pub traces: Option<TraceComparison>,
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
    /// Transactions that another EVM could not be given. They have neither matched nor mismatched.
    #[serde(default)]
    pub skipped: u64,
    /// The same, by reason.
    #[serde(default)]
    pub skips: BTreeMap<String, u64>,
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
    /// Why another EVM could not be given it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub skipped: Option<String>,
    /// Where another EVM began to disagree.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub traces: Option<TraceComparison>,
}

impl EqualityRow {
    const fn of_match(subject: Subject<'_>) -> Self {
        Self {
            block: subject.env.number,
            index: subject.index,
            hash: subject.substate.hash,
            gas: subject.substate.output.gas_used,
            matched: true,
            differences: Vec::new(),
            skipped: None,
            traces: None,
        }
    }
}

impl Equality {
    /// Adds a replay to `summary`. With no differences, it has matched.
    #[inline]
    pub fn count(
        &self,
        subject: Subject<'_>,
        differences: Vec<Difference>,
        traces: Option<TraceComparison>,
        summary: &mut EqualitySummary,
    ) -> Step<EqualityRow> {
        let row = EqualityRow::of_match(subject);
        if differences.is_empty() {
            summary.matched += 1;
            return row.into();
        }
        let EqualityRow { block, index, hash, .. } = row;
        let differences = abridge(differences);
        let is_known = differences.iter().all(|found| self.known.contains(&(hash, found.clone())));
        summary.mismatched += 1;
        summary.known += u64::from(is_known);
        let list = if is_known { &mut summary.known_mismatches } else { &mut summary.mismatches };
        list.push(Mismatch {
            block,
            index,
            hash,
            differences: differences.clone(),
            traces: traces.clone(),
        });
        Step {
            row: EqualityRow { matched: false, differences, traces, ..row },
            stop: self.fail_fast && !is_known,
        }
    }
}

impl EqualitySummary {
    /// Adds a transaction that was not replayed, and returns its row.
    pub fn skip(&mut self, subject: Subject<'_>, reason: &str) -> EqualityRow {
        self.skipped += 1;
        *self.skips.entry(reason.to_owned()).or_default() += 1;
        EqualityRow {
            matched: false,
            skipped: Some(reason.to_owned()),
            ..EqualityRow::of_match(subject)
        }
    }
}

impl Analysis for Equality {
    type Summary = EqualitySummary;
    type Row = EqualityRow;

    fn engine(&self) -> Engine {
        self.engine
    }

    fn intake(&self) -> Intake {
        Intake::Alone
    }

    fn analyze(
        &self,
        subject: Subject<'_>,
        executor: &mut Executor,
        summary: &mut EqualitySummary,
    ) -> Result<Step<EqualityRow>, StateError> {
        let is_quick_match = matches(subject, executor);
        let differences = if is_quick_match { Vec::new() } else { explain(subject, executor)? };
        summary.engine_faults += u64::from(!is_quick_match && differences.is_empty());
        Ok(self.count(subject, differences, None, summary))
    }

    fn findings(summary: &EqualitySummary) -> u64 {
        summary.mismatched - summary.known + summary.engine_faults
    }

    fn engine_faults(summary: &EqualitySummary) -> u64 {
        summary.engine_faults
    }

    fn is_finding(row: &EqualityRow) -> bool {
        !row.differences.is_empty()
    }
}

impl Merge for EqualitySummary {
    fn merge(&mut self, later: Self) {
        self.matched += later.matched;
        self.mismatched += later.mismatched;
        self.known += later.known;
        self.engine_faults += later.engine_faults;
        self.skipped += later.skipped;
        Merge::merge(&mut self.skips, later.skips);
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
