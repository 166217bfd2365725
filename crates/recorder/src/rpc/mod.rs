//! Recording from a node over JSON-RPC.

mod access_list;
mod announcement;
mod batch_size;
mod client;
mod endpoint;
mod error;
mod follow;
mod hints;
mod identity;
mod means;
mod node;
mod parent;
mod proof;
mod refusal;
mod response;
mod roster;
mod search;

pub use endpoint::{NodeHeader, NodeUrl};
pub use error::NodeError;
pub use identity::ExpectedChain;
pub use means::Means;
pub use node::{Node, NodeLimits};

use crate::{RecordError, Recorder, recorder::Checked};
use means::Fetcher;
use rayon::ThreadPool;
use substate_model::{BlockRange, BlockRanges, Verification};
use substate_replayer::{map_in_order, thread_pool};

/// What to record from a node, and how.
#[derive(Clone, Debug)]
pub struct NodeRequest {
    /// An open range ends at the node's tip, unless `follow` is set.
    pub blocks: BlockRanges,
    /// Wait for blocks that the node does not have yet, and replace those that it reorganises away.
    pub follow: bool,
    /// Prove the state that the node gives against the parent's state root.
    pub verify_state: bool,
    /// Use only this means, and not the cheapest that works.
    pub means: Option<Means>,
}

/// One recording from one node.
struct Session<'a> {
    node: &'a Node,
    request: &'a NodeRequest,
    fetcher: Fetcher<'a>,
    /// Its threads mostly wait for the node, so there is one for each connection.
    pool: ThreadPool,
}

impl Recorder<'_> {
    /// Records blocks from a node whose chain is the writer's.
    pub fn record_from_node(
        &mut self,
        node: &Node,
        request: &NodeRequest,
    ) -> Result<(), RecordError> {
        if let Some(last) = self.writer.chain().rules.forked_at
            && request.blocks.numbers().next().is_some_and(|first| first <= last)
        {
            return Err(NodeError::BeforeFork(last).into());
        }
        let fetcher =
            Fetcher::new(node, self.writer.chain().clone(), request.means, request.verify_state);
        let session =
            Session { node, request, fetcher, pool: thread_pool("fetch", node.connections)? };
        if request.follow {
            return self.follow(&session);
        }
        let tip = node.tip_for(&request.blocks)?;
        self.summary.tip = Some(tip);
        self.record_range(
            &session,
            &request.blocks.intersection(&BlockRange { first: 0, last: tip }.into()),
        )
    }

    /// Records those of the blocks that the archive lacks, or has with too little proof.
    fn record_range(
        &mut self,
        session: &Session<'_>,
        blocks: &BlockRanges,
    ) -> Result<(), RecordError> {
        let held = self.held_of(session, blocks)?;
        // The blocks of a range are linked by their hashes, so its last one speaks for all.
        let ends = held.as_slice().iter().map(|range| range.last);
        for (number, offered) in ends.clone().zip(session.node.block_hashes(ends)?) {
            self.require_held(number, offered)?;
            self.reach(number, offered);
        }
        self.add_headers(session, &held)?;
        held.as_slice().iter().for_each(|range| self.skip_range(*range));

        let wanted = blocks.without(&held);
        map_in_order(
            &session.pool,
            2,
            wanted.numbers(),
            |number| session.fetcher.fetch(number),
            |fetched| {
                for (done, block) in (1u64..).zip(fetched) {
                    let (block, means) = block?;
                    self.summary.fraction =
                        (!session.request.follow).then(|| done as f64 / wanted.count() as f64);
                    session.node.client.count_into(&mut self.summary.node);
                    self.store(&block)?;
                    self.count_means(means);
                }
                Ok(())
            },
        )
    }

    fn held_of(
        &self,
        session: &Session<'_>,
        blocks: &BlockRanges,
    ) -> Result<BlockRanges, RecordError> {
        let archive = self.writer.archive();
        if !session.request.verify_state {
            return Ok(archive.ranges()?.intersection(blocks));
        }
        Ok(archive
            .blocks_where(blocks, |block| block.own_verification() >= Verification::StateProofs)?)
    }

    /// The node needs no state for this, so one that has pruned it will do.
    fn add_headers(
        &mut self,
        session: &Session<'_>,
        held: &BlockRanges,
    ) -> Result<(), RecordError> {
        let lacking = self.writer.archive().awaiting_header(held)?;
        let fetch = |number| session.fetcher.fetch_header(number);
        map_in_order(&session.pool, 2, lacking.numbers(), fetch, |headers| {
            for header in headers {
                self.add_header(&header?)?;
                self.report();
            }
            Ok(())
        })
    }

    fn fetch_all(
        session: &Session<'_>,
        numbers: impl Iterator<Item = u64>,
    ) -> Result<Vec<(Checked, Option<Means>)>, RecordError> {
        map_in_order(
            &session.pool,
            2,
            numbers,
            |number| session.fetcher.fetch(number),
            |fetched| fetched.collect(),
        )
    }

    fn count_means(&mut self, means: Option<Means>) {
        if let Some(means) = means {
            *self.summary.means.entry(means).or_default() += 1;
        }
    }
}
