//! Finding the blocks to record: by time, by transaction and by contract.

use super::{Node, NodeError};
use alloy_primitives::{Address, B256, U64};
use serde::Deserialize;
use serde_json::json;
use std::{collections::BTreeSet, time::Duration};
use substate_model::{BlockRange, BlockRanges};

/// The most blocks that the usual hosted endpoints search for logs in one call.
const WIDEST_SEARCH: u64 = 10_000;
const TIP_RETRIES: usize = 3;
const TIP_PAUSE: Duration = Duration::from_millis(200);

/// A transaction or a log.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Mined {
    block_number: Option<U64>,
}

impl Node {
    /// The blocks from the last `span` of time before the node's latest, and none below `lowest`.
    pub fn latest_blocks(&self, span: Duration, lowest: u64) -> Result<BlockRange, NodeError> {
        let last = self.tip()?;
        let latest =
            self.time_of(last)?.ok_or_else(|| NodeError::Lacks(format!("block {last}")))?;
        let since = latest.saturating_sub(span.as_secs());
        // Each block is at least a second younger than its parent, except on anvil.
        let mut first = last.saturating_sub(span.as_secs()).max(lowest).min(last);
        if first > lowest && self.time_of(first - 1)? >= Some(since) {
            first = lowest;
        }
        let mut within = last;
        let mut is_cut_short = false;
        while first < within {
            let middle = first.midpoint(within);
            match self.time_of(middle)? {
                Some(time) if time >= since => within = middle,
                time => {
                    is_cut_short = time.is_none();
                    first = middle + 1;
                }
            }
        }
        if is_cut_short && self.time_of(first)? > Some(since) {
            return Err(NodeError::Expired(format!(
                "its first is block {first}, within that time"
            )));
        }
        Ok(BlockRange { first, last })
    }

    /// `None` if the block is too old for the node.
    fn time_of(&self, number: u64) -> Result<Option<u64>, NodeError> {
        #[derive(Deserialize)]
        struct Timed {
            timestamp: U64,
        }
        match self.headers::<Timed>([number]) {
            Err(NodeError::Expired(_) | NodeError::Lacks(_)) => Ok(None),
            headers => Ok(Some(headers?[0].timestamp.to())),
        }
    }

    /// The blocks that hold these transactions.
    pub fn blocks_of(&self, transactions: &[B256]) -> Result<Vec<u64>, NodeError> {
        let params = transactions.iter().map(|hash| json!([hash]));
        let found = self.client.call_each::<Option<Mined>>("eth_getTransactionByHash", params)?;
        let block = |(hash, mined): (&B256, Option<Mined>)| {
            let number = mined.and_then(|mined| mined.block_number);
            number
                .map(|number| number.to())
                .ok_or_else(|| NodeError::Lacks(format!("transaction {hash} in a block")))
        };
        transactions.iter().zip(found).map(block).collect()
    }

    /// These blocks, with an open range ended at its tip.
    pub fn existing(&self, blocks: &BlockRanges) -> Result<BlockRanges, NodeError> {
        let tip = self.tip_for(blocks)?;
        Ok(blocks.intersection(&BlockRange { first: 0, last: tip }.into()))
    }

    /// The node's tip, which must have reached all blocks that are named outright.
    pub(super) fn tip_for(&self, blocks: &BlockRanges) -> Result<u64, NodeError> {
        let last_start = blocks.as_slice().last().map(|range| range.first);
        let demanded = blocks.closed().last().max(last_start).unwrap_or(0);
        let mut tip = self.tip()?;
        // A load balancer may have picked a node that lags.
        for _ in 0..TIP_RETRIES {
            if tip < demanded {
                self.client.pause(TIP_PAUSE)?;
                tip = tip.max(self.tip()?);
            }
        }
        if tip < demanded {
            return Err(NodeError::Lacks(format!("block {demanded}: its latest is {tip}")));
        }
        Ok(tip)
    }

    /// The `blocks` in which one of the `contracts` has emitted a log. None may be above the tip.
    pub fn blocks_with_logs(
        &self,
        contracts: &[Address],
        blocks: &BlockRanges,
    ) -> Result<BlockRanges, NodeError> {
        let mut found = BTreeSet::new();
        let mut waiting = Vec::from_iter(blocks.as_slice().iter().rev().copied());
        let mut width = WIDEST_SEARCH;
        while !waiting.is_empty() {
            let windows = Vec::from_iter(
                (0..self.connections).map_while(|_| take_window(&mut waiting, width)),
            );
            let call = |&BlockRange { first, last }: &BlockRange| {
                let filter = json!({ "address": contracts, "fromBlock": U64::from(first), "toBlock": U64::from(last) });
                ("eth_getLogs", json!([filter]))
            };
            let answers = self.client.call_all(&Vec::from_iter(windows.iter().map(call)))?;
            // Limits on the number of logs bite only here and there, so the width may grow again.
            width = (width + width.div_ceil(4)).min(WIDEST_SEARCH);
            for (window, answer) in windows.into_iter().zip(answers).rev() {
                match answer.parse::<Vec<Mined>>() {
                    Ok(logs) => {
                        let numbers =
                            logs.iter().filter_map(|log| Some(log.block_number?.to::<u64>()));
                        found.extend(numbers.filter(|number| window.numbers().contains(number)));
                    }
                    Err(NodeError::Failed { .. } | NodeError::Refused(_) | NodeError::TooLarge)
                        if window.first < window.last =>
                    {
                        width = width.min((window.last - window.first).div_ceil(2));
                        waiting.push(window);
                    }
                    Err(error) => return Err(self.with_start_of_history(error)),
                }
            }
        }
        Ok(found.into_iter().map(BlockRange::single).collect())
    }
}

/// The first `width` blocks of the last range.
fn take_window(waiting: &mut Vec<BlockRange>, width: u64) -> Option<BlockRange> {
    let BlockRange { first, last } = waiting.pop()?;
    let end = last.min(first + (width - 1));
    if end < last {
        waiting.push(BlockRange { first: end + 1, last });
    }
    Some(BlockRange { first, last: end })
}
