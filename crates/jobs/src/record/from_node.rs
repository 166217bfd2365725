//! Working out which of a node's blocks a recording is for.

use super::{RecordSpec, record};
use crate::{JobError, Run, Source};
use substate_archive::{Archive, ArchiveError};
use substate_model::{BlockRange, BlockRanges, Chain, TxListEntry, TxRef};
use substate_recorder::{
    ExpectedChain, LogSearch, Node, NodeError, NodeRequest, RecordError, RecordSummary,
};

const UNSEEN_CALLS: &str = "A node's logs do not reveal a call that emits none: one that fails, one that only reads, \
    a plain payment, or one that runs this code for a proxy, whose logs are the proxy's. \
    For those, give --tx-list or record the whole range.";

impl RecordSpec {
    pub(super) fn record_from_node(
        &self,
        run: &mut Run<'_>,
        source: &Source,
        named: Option<Chain>,
    ) -> Result<(RecordSummary, BlockRanges), JobError> {
        let node = source.connect(run.cancel)?;
        let (stored, last_held) = match Archive::open(&run.workspace.path) {
            Ok(archive) => (archive.chain()?, archive.ranges()?.last()),
            Err(ArchiveError::NotFound(_)) => (None, None),
            Err(error) => return Err(error.into()),
        };
        let expected =
            named.map(ExpectedChain::Exactly).or(source.fork.map(ExpectedChain::AlwaysAt));
        let chain = node
            .chain(expected.unwrap_or(ExpectedChain::Known(stored)))
            .map_err(RecordError::from)?;

        let mut ranges = self.ranges(&node, &chain, last_held)?;
        let mut log_search = None;
        if !self.address.is_empty() {
            let searched = node.existing(&ranges).map_err(RecordError::from)?;
            ranges = node.blocks_with_logs(&self.address, &searched).map_err(RecordError::from)?;
            log_search = Some(LogSearch {
                blocks_searched: searched.count(),
                blocks_found: ranges.count(),
                note: UNSEEN_CALLS.into(),
            });
        }
        let with_tx = self.blocks_with_transactions(&node).map_err(RecordError::from)?;
        let blocks = BlockRanges::from_iter(
            with_tx.into_iter().map(BlockRange::single).chain(ranges.as_slice().iter().copied()),
        );
        if blocks.is_empty() && log_search.is_some() {
            let problem =
                format!("the node has no log of that address in those blocks. {UNSEEN_CALLS}");
            return Err(JobError::invalid("address", problem));
        }

        let Self { follow, verify_state, .. } = *self;
        let is_endless = follow && blocks.as_slice().iter().any(BlockRange::is_open);
        let request = NodeRequest { blocks, follow, verify_state, means: source.means };
        let recorded = record(run, chain, |recorder| {
            recorder.summary.log_search = log_search;
            match recorder.record_from_node(&node, &request) {
                Err(RecordError::Interrupted) if is_endless && source.cancel_ends_following => {
                    Ok(())
                }
                ending => ending,
            }
        })?;
        if !self.tx_list.is_empty() {
            self.check_positions(&Archive::open(&run.workspace.path)?)?;
        }
        Ok(recorded)
    }

    /// Only a block itself shows whether it has a transaction that is listed by its place.
    fn check_positions(&self, archive: &Archive) -> Result<(), JobError> {
        for entry in &self.tx_list {
            if let TxListEntry::Transaction(TxRef::Position(position)) = entry
                && let Some(block) = archive.summary(position.block)?
                && u64::from(position.index) >= block.transactions
            {
                let problem = format!(
                    "there is no transaction {position}: its block has {}",
                    block.transactions
                );
                return Err(JobError::invalid("tx_list", problem));
            }
        }
        Ok(())
    }

    /// The blocks that are asked for by number or by time, or that are to be followed.
    fn ranges(
        &self,
        node: &Node,
        chain: &Chain,
        last_held: Option<u64>,
    ) -> Result<BlockRanges, JobError> {
        let own_first = chain.rules.forked_at.map_or(0, |last| last + 1);
        if let Some(span) = self.span()? {
            // Genesis has no transactions.
            let latest = node.latest_blocks(span, own_first.max(1)).map_err(RecordError::from)?;
            tracing::info!("that time has blocks {latest}");
            return Ok(if self.follow {
                BlockRange::starting_at(latest.first.max(own_first))
            } else {
                latest
            }
            .into());
        }
        Ok(match (&self.blocks, last_held) {
            (Some(blocks), _) => blocks.clone(),
            (None, _) if !self.follow => BlockRanges::default(),
            (None, Some(last)) => BlockRange::starting_at(last).into(),
            (None, None) => {
                BlockRange::starting_at(node.tip().map_err(RecordError::from)?.max(own_first))
                    .into()
            }
        })
    }

    fn blocks_with_transactions(&self, node: &Node) -> Result<Vec<u64>, NodeError> {
        let mut hashes = self.tx.clone();
        let mut numbers = Vec::new();
        for entry in &self.tx_list {
            match *entry {
                TxListEntry::Transaction(TxRef::Hash(hash)) => hashes.push(hash),
                TxListEntry::Transaction(TxRef::Position(position)) => numbers.push(position.block),
                TxListEntry::Block(number) => numbers.push(number),
            }
        }
        numbers.extend(node.blocks_of(&hashes)?);
        Ok(numbers)
    }
}
