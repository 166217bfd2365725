//! What gas has cost: `eth_gasPrice` and `eth_feeHistory`.

use super::{
    endpoint::{Endpoint, unrecorded},
    fault::{Fault, INVALID_PARAMS, fault, unavailable},
};
use alloy_consensus::Header;
use alloy_eips::{
    BlockId,
    eip1559::{BaseFeeParams, INITIAL_BASE_FEE},
};
use alloy_primitives::{U64, U128};
use serde::Serialize;
use substate_model::{BlockRecord, ChainRules, Fork};

/// As in geth.
const MAX_BLOCKS: u64 = 1024;
const MAX_PERCENTILES: usize = 100;

/// In wei for each unit of gas.
pub(super) struct GasPrice {
    pub(super) total: U128,
    /// The part above the base fee.
    pub(super) tip: U128,
}

/// A list has an item for each block. Those of fees have one more, for the block that follows.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct FeeHistory {
    oldest_block: U64,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    reward: Vec<Vec<U128>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    base_fee_per_gas: Vec<U64>,
    gas_used_ratio: Vec<f64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    base_fee_per_blob_gas: Vec<U128>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    blob_gas_used_ratio: Vec<f64>,
}

impl Endpoint<'_> {
    /// What the transaction at the stop paid, or else the median price in the latest block.
    pub(super) fn gas_price(&self) -> Result<GasPrice, Fault> {
        let block = self.history()?.block(self.head()?)?;
        let base_fee = block.env.base_fee.unwrap_or(0);
        let mut prices =
            Vec::from_iter(block.transactions.iter().map(|tx| tx.message.gas_price(base_fee)));
        let total = match &self.stop {
            Some(stop) => prices[stop.index as usize],
            None if prices.is_empty() => U128::from(base_fee),
            None => *prices.select_nth_unstable(block.transactions.len() / 2).1,
        };
        Ok(GasPrice { total, tip: total.saturating_sub(U128::from(base_fee)) })
    }

    /// Up to `count` blocks that end with `newest`. It goes no further back than a gap.
    pub(super) fn fee_history(
        &self,
        count: u64,
        newest: BlockId,
        percentiles: &[f64],
    ) -> Result<FeeHistory, Fault> {
        let is_ascending = percentiles.is_sorted_by(|one, next| one < next);
        let are_shares = percentiles.iter().all(|share| (0.0..=100.0).contains(share));
        if !is_ascending || !are_shares || percentiles.len() > MAX_PERCENTILES {
            return Err(fault(
                INVALID_PARAMS,
                "give at most 100 percentiles, rising from 0 to 100",
            ));
        }
        if count == 0 {
            return Ok(FeeHistory::default());
        }
        let last = self.require(newest)?;
        let history = self.history()?;
        let mut ranges = history.held().as_slice().iter();
        let held = ranges.find(|range| range.numbers().contains(&last));
        let earliest = held.ok_or_else(|| unrecorded(last))?.first;
        let first = (last + 1).saturating_sub(count.min(MAX_BLOCKS)).max(earliest);

        let rules = self.chain()?.rules;
        let mut fees = FeeHistory { oldest_block: U64::from(first), ..FeeHistory::default() };
        for number in first..=last {
            let lack =
                || unavailable(format_args!("block {number} is recorded without its header"));
            let header = self.archive.header(number)?.ok_or_else(lack)?.header;
            let block = history.block(number)?;
            fees.add(&block, &header, &rules, number == last);
            if !percentiles.is_empty() {
                fees.reward.push(tips(&block, header.gas_used, percentiles));
            }
        }
        Ok(fees)
    }
}

impl FeeHistory {
    fn add(&mut self, block: &BlockRecord, header: &Header, rules: &ChainRules, is_last: bool) {
        let blobs = rules.blob_params(block.env.fork, header.timestamp);
        let most_blob_gas = blobs.map_or(0, |blobs| blobs.max_blob_gas_per_block());
        let blob_gas = header.blob_gas_used.unwrap_or(0);
        self.gas_used_ratio.push(header.gas_used as f64 / header.gas_limit.max(1) as f64);
        self.blob_gas_used_ratio.push(blob_gas as f64 / most_blob_gas.max(1) as f64);
        self.base_fee_per_gas.push(U64::from(header.base_fee_per_gas.unwrap_or(0)));
        self.base_fee_per_blob_gas.push(block.env.blob_base_fee.unwrap_or_default());
        if is_last {
            let is_london_next =
                rules.fork_at(header.number + 1, header.timestamp, false) >= Fork::London;
            let next = header.next_block_base_fee(BaseFeeParams::ethereum());
            let next = next.or(is_london_next.then_some(INITIAL_BASE_FEE));
            let next_for_blobs = blobs.and_then(|blobs| header.next_block_blob_fee(blobs));
            self.base_fee_per_gas.push(U64::from(next.unwrap_or(0)));
            self.base_fee_per_blob_gas.push(U128::from(next_for_blobs.unwrap_or(0)));
        }
    }
}

/// For each percentile of the block's gas, the tip that was paid for it, counted from the cheapest.
fn tips(block: &BlockRecord, block_gas: u64, percentiles: &[f64]) -> Vec<U128> {
    let base_fee = block.env.base_fee.unwrap_or(0);
    let paid = block.transactions.iter().map(|tx| {
        (tx.message.gas_price(base_fee).saturating_sub(U128::from(base_fee)), tx.output.gas_used)
    });
    let mut paid = Vec::from_iter(paid);
    paid.sort_unstable();
    let mut gas_so_far = 0u64;
    let cumulative = Vec::from_iter(paid.into_iter().map(|(tip, gas)| {
        gas_so_far = gas_so_far.saturating_add(gas);
        (tip, gas_so_far)
    }));
    let tip_at = |percentile: &f64| {
        let gas = (block_gas as f64 * percentile / 100.0) as u64;
        let payer = cumulative.iter().find(|(_, gas_so_far)| *gas_so_far >= gas);
        payer.or(cumulative.last()).map_or_default(|(tip, _)| *tip)
    };
    percentiles.iter().map(tip_at).collect()
}
