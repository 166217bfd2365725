use crate::{JobError, Workspace, source::ChainNode};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::{
    io::{self, BufRead},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};
use substate_archive::{Archive, ArchiveError};
use substate_model::{BlockRange, BlockRanges, Selection};
use substate_replayer::{History, Plan};

/// Whoever runs a job: a progress bar, or a server that keeps rows and checkpoints.
pub trait Monitor {
    /// Called every few milliseconds.
    fn progress(&mut self, progress: Progress);

    /// Whether it has any use for rows.
    fn wants_rows(&self) -> bool {
        false
    }

    /// One transaction's row, as a line of JSON with its newline. Rows come in block order.
    fn row(&mut self, _line: &mut dyn BufRead, _is_finding: bool) -> io::Result<()> {
        Ok(())
    }

    /// Whether a checkpoint is due. One is also made when the job is interrupted.
    fn wants_checkpoint(&mut self) -> bool {
        false
    }

    /// Bytes from which the job can go on, accounting for exactly the rows so far.
    fn checkpoint(&mut self, _bytes: Vec<u8>) -> io::Result<()> {
        Ok(())
    }

    /// Whether an interrupted job will go on later, so that work on other machines is worth keeping.
    fn will_resume(&self) -> bool {
        false
    }
}

/// How far a job has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Progress {
    /// From 0 to 1; absent where the end is not known.
    pub fraction: Option<f64>,
    /// Blocks done.
    pub blocks: u64,
    /// Transactions done.
    pub transactions: u64,
    /// The gas of the transactions done.
    pub gas: u64,
    /// New mismatches, or faults.
    pub findings: u64,
    /// The findings that are faults of the fast engine.
    #[serde(default)]
    pub engine_faults: u64,
    /// Transactions that the change under study breaks, or gives other effects at their own gas limit.
    #[serde(default)]
    pub affected: u64,
    /// The block that a recording has reached.
    pub height: Option<u64>,
    /// The height of the node that it records from.
    pub tip: Option<u64>,
    /// Whether the recording waits for the node's new blocks.
    #[serde(default)]
    pub is_following: bool,
    /// Calls that the node has answered.
    #[serde(default)]
    pub node_calls: u64,
    /// Times that the node was asked again after a failure or a rate limit.
    #[serde(default)]
    pub node_retries: u64,
    /// The Unix time at which the node begins a fork that this version lacks.
    #[serde(default)]
    pub unknown_fork_at: Option<u64>,
}

/// The blocks that a job works on, fixed when it is submitted.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Scope {
    /// What the archive held then, as far as it still does.
    pub held: Vec<BlockRange>,
    /// How many writes had removed blocks by then.
    pub removals: u64,
    /// Tells the archive from one that takes its place.
    #[serde(default)]
    pub identity: Option<u64>,
    /// What it held then, and has lost since.
    #[serde(default)]
    pub lost: Vec<BlockRange>,
}

impl Scope {
    /// What the archive holds now.
    pub fn of(archive: &Archive) -> Result<Self, ArchiveError> {
        Ok(Self {
            held: archive.ranges()?.as_slice().to_vec(),
            removals: archive.removals(0)?.len() as u64,
            identity: archive.identity(),
            lost: Vec::new(),
        })
    }

    /// Every block, for checking a job whose blocks may not be recorded yet.
    pub fn everything() -> Self {
        Self { held: vec![BlockRange::ALL], ..Self::default() }
    }

    /// Whether `block` or an earlier one has been replaced or deleted since, or the whole archive.
    pub fn is_reorganised(&self, archive: &Archive, block: u64) -> Result<bool, ArchiveError> {
        let removals = archive.removals(0)?;
        // A copy that is restored has the same identity, and has forgotten what came later.
        let Some(since) = removals.get(self.removals as usize..) else { return Ok(true) };
        let gone = self.ranges().without(&archive.ranges()?);
        Ok(self.identity.is_some_and(|identity| archive.identity() != Some(identity))
            || since.iter().any(|lowest| *lowest <= block)
            || gone.as_slice().first().is_some_and(|range| range.first <= block))
    }

    /// The same heights, as far as the archive holds them now.
    pub fn renewed(&self, archive: &Archive) -> Result<Self, ArchiveError> {
        let now = Self::of(archive)?;
        let wanted: BlockRanges = self.held.iter().chain(&self.lost).copied().collect();
        Ok(Self {
            held: wanted.intersection(&now.ranges()).as_slice().to_vec(),
            lost: wanted.without(&now.ranges()).as_slice().to_vec(),
            ..now
        })
    }

    /// The same blocks as a set.
    pub fn ranges(&self) -> BlockRanges {
        self.held.iter().copied().collect()
    }
}

/// One attempt at a job.
#[expect(missing_debug_implementations, reason = "it holds a monitor")]
pub struct Run<'a> {
    /// What it runs on.
    pub workspace: &'a Workspace,
    /// `None` takes what the archive holds when the work starts.
    pub scope: Option<&'a Scope>,
    /// The last checkpoint of an earlier attempt by the same version of the program.
    pub resume: Option<&'a [u8]>,
    /// Set from any thread to interrupt it.
    pub cancel: &'a Arc<AtomicBool>,
    /// Who is told how it is going.
    pub monitor: &'a mut dyn Monitor,
}

impl Run<'_> {
    pub(crate) fn is_canceled(&self) -> bool {
        self.cancel.load(Ordering::Relaxed)
    }

    /// The blocks that the job works on.
    pub(crate) fn held(&self) -> Result<BlockRanges, JobError> {
        self.scope
            .map_or_else(|| Ok(self.workspace.archive()?.ranges()?), |scope| Ok(scope.ranges()))
    }

    pub(crate) fn plan(&self, selection: &Selection) -> Result<Plan, JobError> {
        Ok(Plan::new(self.workspace.replayer()?, selection, &self.held()?, self.cancel)?)
    }

    /// The blocks that the job works on, with the node that `source` names.
    pub(crate) fn history(&self, source: Option<&str>) -> Result<History, JobError> {
        ChainNode::history(self.workspace, self.held()?, source.map(|name| (name, self.cancel)))
    }

    pub(crate) fn resumed<T: DeserializeOwned>(&self) -> Result<Option<T>, JobError> {
        let decode = |bytes| bincode::serde::decode_from_slice(bytes, bincode::config::standard());
        let decoded = self.resume.map(decode).transpose().map_err(|_| JobError::StaleCheckpoint)?;
        Ok(decoded.map(|(state, _)| state))
    }

    pub(crate) fn save(&mut self, state: &impl Serialize) -> Result<(), JobError> {
        let bytes = bincode::serde::encode_to_vec(state, bincode::config::standard());
        Ok(self.monitor.checkpoint(bytes.map_err(io::Error::other)?)?)
    }
}
