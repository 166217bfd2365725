//! Keeping up with a node's tip.

use super::{NodeError, Session};
use crate::{RecordError, Recorder};
use std::time::{Duration, Instant};
use substate_archive::ArchiveError;
use substate_model::{BlockRange, BlockRanges, describe, hashes_agree};

const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// A node announces a fork once it is restarted with a release that has it.
const FORK_CHECK_INTERVAL: Duration = Duration::from_secs(60);
/// Mainnet finalises after 64 blocks. A deeper parting is likelier a wrong node than a real one.
const DEEPEST_REORGANISATION: usize = 256;
/// A reorganisation in mid-fetch looks like a faulty block, so a fault must recur to be believed.
const FAULTS_TOLERATED: u32 = 4;

impl Recorder<'_> {
    /// Returns once the last block of a closed range is recorded, and otherwise only on an error.
    pub(super) fn follow(&mut self, session: &Session<'_>) -> Result<(), RecordError> {
        let mut pending = session.request.blocks.clone();
        let mut faults = 0;
        let mut next_fork_check = Instant::now();
        self.summary.node.is_followed = true;
        while !pending.is_empty() {
            if Instant::now() >= next_fork_check {
                self.check_announced_forks(session.node)?;
                next_fork_check = Instant::now() + FORK_CHECK_INTERVAL;
            }
            match self.catch_up(session, &mut pending) {
                Ok(true) => {
                    faults = 0;
                    continue;
                }
                Ok(false) => faults = 0,
                // A follower outlives restarts of its node; its lag shows that it is waiting.
                Err(RecordError::Node(error) | RecordError::Fetch { source: error, .. })
                    if matches!(error, NodeError::Unreachable { .. }) =>
                {
                    tracing::warn!("{error}");
                }
                Err(error) if faults < FAULTS_TOLERATED && may_pass(&error) => {
                    tracing::debug!("trying again: {}", describe(&error));
                    faults += 1;
                }
                Err(error) => return Err(error),
            }
            // The next commit, which would sync too, may be far off.
            self.writer.sync()?;
            session.node.client.pause(POLL_INTERVAL)?;
        }
        Ok(())
    }

    /// Returns whether there was anything new.
    fn catch_up(
        &mut self,
        session: &Session<'_>,
        pending: &mut BlockRanges,
    ) -> Result<bool, RecordError> {
        let tip = session.node.tip()?;
        self.summary.tip = Some(tip);
        session.node.client.count_into(&mut self.summary.node);
        self.report();
        if let Some(first_stale) = self.first_stale(session, tip)? {
            // Heights that the new branch has yet to reach are owed, whatever range was asked for.
            let owed = self.reorganise(session, first_stale, tip)?;
            *pending = pending.as_slice().iter().chain(owed.as_slice()).copied().collect();
        }
        let new = pending.intersection(&BlockRange { first: 0, last: tip }.into());
        let skipped = self.summary.skipped;
        let result = self.record_range(session, &new);
        // Blocks stored before an error are done too, and must not be counted as skipped next time.
        let reached =
            if result.is_ok() { new.clone() } else { new.intersection(&self.stored_up_to_head()?) };
        *pending = pending.without(&reached);
        if result.is_err() {
            self.summary.skipped = skipped;
        }
        result.map(|()| !new.is_empty())
    }

    fn stored_up_to_head(&self) -> Result<BlockRanges, RecordError> {
        let head = self.summary.head_number.map(|last| BlockRange { first: 0, last }.into());
        Ok(self.writer.archive().ranges()?.intersection(&head.unwrap_or_default()))
    }

    /// The lowest block of the archive that is no longer on the node's chain.
    ///
    /// Blocks above the tip prove nothing by themselves: the node may only be lagging.
    fn first_stale(&self, session: &Session<'_>, tip: u64) -> Result<Option<u64>, RecordError> {
        let archive = self.writer.archive();
        let held = archive.ranges()?.intersection(&BlockRange { first: 0, last: tip }.into());
        let mut first_stale = None;
        for number in held.as_slice().iter().rev().flat_map(|range| range.numbers().rev()) {
            if hashes_agree(
                session.node.block_hashes([number])?[0],
                archive.held_summary(number)?.hash,
            ) {
                break;
            }
            if archive.ranges()?.intersection(&BlockRange::starting_at(number).into()).count()
                > DEEPEST_REORGANISATION as u64
            {
                return Err(NodeError::DeepReorganisation(DEEPEST_REORGANISATION).into());
            }
            first_stale = Some(number);
        }
        Ok(first_stale)
    }

    /// Swaps the stale blocks for the node's own in one write, so no reader sees a mix or a hole.
    /// Returns those above the tip, which have no replacement yet.
    fn reorganise(
        &mut self,
        session: &Session<'_>,
        first_stale: u64,
        tip: u64,
    ) -> Result<BlockRanges, RecordError> {
        let stale = self
            .writer
            .archive()
            .ranges()?
            .intersection(&BlockRange::starting_at(first_stale).into());
        let fresh = Self::fetch_all(session, stale.numbers().filter(|number| *number <= tip))?;
        let mut write = self.writer.begin()?;
        stale.numbers().try_for_each(|number| write.remove_block(number))?;
        fresh.iter().try_for_each(|(block, _)| block.put(&mut write))?;
        write.commit()?;

        tracing::info!("the chain reorganised: blocks {stale} are replaced");
        self.summary.replaced += stale.count();
        (self.summary.head, self.summary.head_number) = (None, None);
        for (block, means) in fresh {
            self.count(&block);
            self.count_means(means);
        }
        Ok(stale.without(&BlockRange { first: 0, last: tip }.into()))
    }
}

const fn may_pass(error: &RecordError) -> bool {
    match error {
        RecordError::Node(error) | RecordError::Fetch { source: error, .. } => matches!(
            error,
            NodeError::Lacks(_) | NodeError::Failed { .. } | NodeError::Malformed { .. }
        ),
        RecordError::Block { .. } | RecordError::Archive(ArchiveError::Conflict { .. }) => true,
        _ => false,
    }
}
