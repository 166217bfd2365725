use crate::{
    Analysis, CodeCache, Intake, Merge, Plan, ReplayError, Step, Subject, chunks::in_chunks,
    code_ahead::load_ahead, map_in_order, plan::check_cancel, thread_pool,
};
use rayon::ThreadPool;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::{
    collections::BTreeMap,
    io,
    num::NonZeroUsize,
    ops::ControlFlow,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
};
use substate_archive::{Archive, BlockSummary};
use substate_evm::Executor;
use substate_model::{Selection, Verification};

/// A chunk is a millisecond or two of work: small enough to share out evenly.
const CHUNK_WEIGHT: u64 = 10_000_000;
const CHUNKS_AHEAD: usize = 8;

/// An archive with the workers and the code cache that runs on it share.
#[derive(Debug)]
pub struct Replayer {
    archive: Archive,
    code: Arc<CodeCache>,
    pool: ThreadPool,
    has_spare_core: bool,
}

/// What a run has covered, whatever its analysis.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Coverage {
    /// Blocks with a selected transaction.
    pub blocks: u64,
    /// Transactions run.
    pub transactions: u64,
    /// The gas that they used on chain.
    pub gas: u64,
    /// The transactions by how much their recording proved. A result proves no more.
    pub verification: BTreeMap<Verification, u64>,
}

/// All that a run has found before `next_block`. It can go on from here.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Checkpoint<Summary> {
    /// The first block that is not accounted for.
    pub next_block: u64,
    /// The part of the plan's weight that is done.
    pub weight: u64,
    /// Whether the analysis has asked to stop.
    pub stopped: bool,
    /// What has been run.
    pub coverage: Coverage,
    /// What the analysis has made of it.
    pub summary: Summary,
}

impl Replayer {
    /// Starts the workers.
    pub fn new(archive: Archive, workers: NonZeroUsize) -> Result<Self, ReplayError> {
        let pool = thread_pool("replay", workers.get())?;
        let code = Arc::new(CodeCache::new(archive.clone()));
        let has_spare_core = thread::available_parallelism().is_ok_and(|cores| cores > workers);
        Ok(Self { archive, code, pool, has_spare_core })
    }

    /// The archive that it reads.
    pub const fn archive(&self) -> &Archive {
        &self.archive
    }

    /// Its workers.
    pub const fn pool(&self) -> &ThreadPool {
        &self.pool
    }

    /// The code that its runs have loaded.
    pub fn code(&self) -> &CodeCache {
        &self.code
    }

    pub(crate) fn shared_code(&self) -> Arc<CodeCache> {
        Arc::clone(&self.code)
    }

    /// Runs an analysis over a selection, from start to end, and drops the rows.
    pub fn analyze<A: Analysis>(
        &self,
        analysis: &A,
        selection: &Selection,
    ) -> Result<A::Summary, ReplayError> {
        let cancel = AtomicBool::new(false);
        let plan = Plan::new(self, selection, &self.archive.ranges()?, &cancel)?;
        self.summarize(analysis, &plan, &cancel, |_| {})
    }

    /// Runs an analysis over a plan, and drops the rows. `observe` is told what has been run so far.
    pub fn summarize<A: Analysis>(
        &self,
        analysis: &A,
        plan: &Plan,
        cancel: &AtomicBool,
        mut observe: impl FnMut(&Coverage),
    ) -> Result<A::Summary, ReplayError> {
        let mut result = Checkpoint::default();
        let drop_row = |(): &mut (), _| Ok(());
        self.run(analysis, plan, &mut result, cancel, drop_row, |so_far, ()| {
            observe(&so_far.coverage);
            Ok::<_, ReplayError>(())
        })?;
        Ok(result.summary)
    }

    /// Runs the rest of a plan, advancing `checkpoint`, which stays valid if the run ends early.
    ///
    /// A worker hands each row to `keep`, which gathers what it wants of a chunk's rows. After each
    /// chunk, in block order, `observe` gets the checkpoint and what was gathered.
    pub fn run<A: Analysis, Kept: Default + Send, E: From<ReplayError>>(
        &self,
        analysis: &A,
        plan: &Plan,
        checkpoint: &mut Checkpoint<A::Summary>,
        cancel: &AtomicBool,
        keep: impl Fn(&mut Kept, A::Row) -> io::Result<()> + Sync,
        mut observe: impl FnMut(&Checkpoint<A::Summary>, Kept) -> Result<(), E>,
    ) -> Result<(), E> {
        let chunks = in_chunks(plan.blocks(checkpoint.next_block), CHUNK_WEIGHT, Plan::weight);
        let fold = |chunk: Result<Vec<_>, _>| self.fold(analysis, plan, &chunk?, cancel, &keep);
        let ahead = if analysis.has_large_rows() { 1 } else { CHUNKS_AHEAD };
        let first = checkpoint.next_block;
        let gather = |results: &mut dyn Iterator<Item = Result<_, ReplayError>>| {
            while !checkpoint.stopped
                && let Some(result) = results.next()
            {
                let (part, rows) = result?;
                checkpoint.merge(part);
                observe(checkpoint, rows)?;
            }
            match checkpoint.coverage.transactions {
                0 => Err(ReplayError::NothingSelected.into()),
                _ => Ok(()),
            }
        };
        self.loading_ahead(plan, first, || map_in_order(&self.pool, ahead, chunks, fold, gather))
    }

    /// Does the work of a run. If that starts cold, and leaves a core idle, code is loaded beside it.
    fn loading_ahead<T>(&self, plan: &Plan, first: u64, work: impl FnOnce() -> T) -> T {
        if !self.has_spare_core || self.code.usage().0 > 0 {
            return work();
        }
        let is_over = AtomicBool::new(false);
        thread::scope(|scope| {
            // The workers meet any damage themselves, and report it.
            scope.spawn(|| load_ahead(&self.archive, &self.code, plan, first, &is_over).ok());
            let result = work();
            is_over.store(true, Ordering::Relaxed);
            result
        })
    }

    fn fold<A: Analysis, Kept: Default>(
        &self,
        analysis: &A,
        plan: &Plan,
        chunk: &[BlockSummary],
        cancel: &AtomicBool,
        keep: &impl Fn(&mut Kept, A::Row) -> io::Result<()>,
    ) -> Result<(Checkpoint<A::Summary>, Kept), ReplayError> {
        let mut part = Checkpoint::default();
        let mut rows = Kept::default();
        Executor::with_engine(analysis.engine(), |executor| {
            for summary in chunk {
                check_cancel(cancel)?;
                part.next_block = summary.number.saturating_add(1);
                part.weight = part.weight.saturating_add(Plan::weight(summary));
                if summary.transactions == 0 {
                    continue;
                }
                let mut transactions = 0;
                let mut gas = 0u64;
                self.each_group(plan, summary.number, analysis.intake(), |subjects| {
                    check_cancel(cancel)?;
                    let mut take = |Step { row, stop }| {
                        part.stopped = stop;
                        keep(&mut rows, row).map_err(ReplayError::Rows)
                    };
                    let failure = |source| subjects[0].failure(source);
                    let mut covered = subjects;
                    if analysis.intake() == Intake::Together {
                        let steps =
                            analysis.analyze_together(subjects, executor, &mut part.summary);
                        let steps = steps.map_err(failure)?;
                        if steps.last().is_some_and(|step| step.stop) {
                            covered = &subjects[..steps.len()];
                        }
                        steps.into_iter().try_for_each(take)?;
                    } else {
                        take(
                            analysis
                                .analyze(subjects[0], executor, &mut part.summary)
                                .map_err(failure)?,
                        )?;
                    }
                    for subject in covered {
                        transactions += 1;
                        gas = gas.saturating_add(subject.substate.output.gas_used);
                    }
                    Ok(if part.stopped {
                        ControlFlow::Break(())
                    } else {
                        ControlFlow::Continue(())
                    })
                })?;
                part.coverage.add_block(summary.verification, transactions, gas);
                if part.stopped {
                    break;
                }
            }
            Ok((part, rows))
        })
    }

    /// Gives `visit` the selected transactions of a block, one at a time unless they go together.
    fn each_group(
        &self,
        plan: &Plan,
        number: u64,
        intake: Intake,
        mut visit: impl FnMut(&[Subject<'_>]) -> Result<ControlFlow<()>, ReplayError>,
    ) -> Result<(), ReplayError> {
        if intake != Intake::Alone {
            let block = self.archive.block(number)?;
            let selected = plan.transactions(&block);
            let subjects =
                Vec::from_iter(selected.map(|(index, _)| Subject::of(&block, index, self.code())));
            let group_size = if intake == Intake::Together { usize::MAX } else { 1 };
            for group in subjects.chunks(group_size) {
                if visit(group)?.is_break() {
                    break;
                }
            }
            return Ok(());
        }
        let last_index = plan.last_index(number);
        let ending = self.archive.visit_transactions(number, |head, index, substate| {
            let subject = Subject::alone(head, index, substate, self.code());
            let step = match plan.selects(subject.position(), substate) {
                true => visit(&[subject]),
                false => Ok(ControlFlow::Continue(())),
            };
            match step {
                Ok(ControlFlow::Continue(())) if index < last_index => ControlFlow::Continue(()),
                ending => ControlFlow::Break(ending.map(drop)),
            }
        })?;
        ending.unwrap_or(Ok(()))
    }
}

/// For [`Replayer::run`]: keeps every row as it is.
pub fn keep_all<Row>(rows: &mut Vec<Row>, row: Row) -> io::Result<()> {
    rows.push(row);
    Ok(())
}

impl Coverage {
    fn add_block(&mut self, verification: Verification, transactions: u64, gas: u64) {
        if transactions > 0 {
            self.merge(Self {
                blocks: 1,
                transactions,
                gas,
                verification: [(verification, transactions)].into(),
            });
        }
    }
}

crate::merge_fields!(Coverage: blocks, transactions, gas, verification);

impl<Summary: Merge> Merge for Checkpoint<Summary> {
    fn merge(&mut self, later: Self) {
        self.next_block = later.next_block;
        self.weight = self.weight.saturating_add(later.weight);
        self.stopped |= later.stopped;
        self.coverage.merge(later.coverage);
        self.summary.merge(later.summary);
    }
}
