use crate::{Findings, JobError, JobSpec, Report, Run, Workspace, analysis::run_once, spec::Work};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::num::NonZeroU64;
use substate_analysis::deadcode::{DeadCode, Drawing, with_graph};
use substate_evm::Executor;
use substate_model::{BlockRanges, Selection, TxRef};

const MAX_RANGES: u64 = 100_000;
const USUAL_RANGES: u64 = 50;

/// Classes every executed instruction by what needs it, and sums the wasted gas.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct DeadCodeSpec {
    /// Which transactions.
    #[serde(flatten)]
    pub selection: Selection,
    /// How many blocks each range of the report covers; by default, a power of ten.
    pub range_blocks: Option<NonZeroU64>,
}

impl DeadCodeSpec {
    pub(crate) fn analysis(&self, held: &BlockRanges) -> Result<DeadCode, JobError> {
        Ok(DeadCode {
            contracts: self.selection.address.clone(),
            range_blocks: self.range_blocks(held)?,
        })
    }

    fn range_blocks(&self, held: &BlockRanges) -> Result<NonZeroU64, JobError> {
        let blocks = self
            .selection
            .blocks
            .as_ref()
            .map_or_else(|| held.clone(), |blocks| blocks.intersection(held));
        let span = blocks
            .as_slice()
            .first()
            .zip(blocks.last())
            .map_or(0, |(first, last)| last - first.first);
        match self.range_blocks {
            Some(size) if span / size >= MAX_RANGES => Err(JobError::invalid(
                "range_blocks",
                format!("a report has at most {MAX_RANGES} ranges; make them longer"),
            )),
            Some(size) => Ok(size),
            None => {
                let digits = (span / USUAL_RANGES).checked_ilog10().map_or(0, |log| log + 1);
                Ok(NonZeroU64::new(10u64.pow(digits)).expect("a power of ten is not zero"))
            }
        }
    }
}

impl Work for DeadCodeSpec {
    fn selection(&self) -> Option<&Selection> {
        Some(&self.selection)
    }

    fn run(&self, run: &mut Run<'_>) -> Result<Report, JobError> {
        let analysis = self.analysis(&run.held()?)?;
        let shared = Some(JobSpec::Deadcode(self.clone()));
        run_once(&analysis, &self.selection, shared, run, Findings::Deadcode, |summary| {
            summary.findings(&analysis)
        })
    }
}

impl Workspace {
    /// A transaction's value graph, ready to be written out.
    pub fn draw(&self, tx: TxRef) -> Result<Drawing, JobError> {
        self.with_transaction(tx, |subject| {
            let drawn = Executor::with_local(|executor| {
                with_graph(subject, executor, |graph| Drawing::of(graph.map(|(graph, _)| graph)))
            });
            drawn
                .map_err(|source| subject.failure(source))?
                .map_err(|error| JobError::invalid("tx", error.to_string()))
        })
    }
}
