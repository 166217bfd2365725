//! `eth_getLogs`.

use super::{
    Answer,
    endpoint::{Endpoint, unrecorded},
    fault::{Fault, INVALID_PARAMS, SERVER_ERROR, TOO_LARGE, fault},
    list::List,
    shapes::placed,
};
use alloy_eips::BlockNumberOrTag;
use alloy_primitives::{Address, B256, Bloom, BloomInput, Log, U64};
use serde::Deserialize;
use serde_json::json;
use serde_with::{DefaultOnNull, OneOrMany, serde_as};
use substate_model::{BlockRange, BlockRanges};

const MAX_BLOCKS: u64 = 100_000;
/// As in geth.
const MAX_ALTERNATIVES: usize = 1000;
const MAX_TOPICS: usize = 4;

#[serde_as]
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Filter {
    block_hash: Option<B256>,
    from_block: Option<BlockNumberOrTag>,
    to_block: Option<BlockNumberOrTag>,
    /// Any of these, or any at all if there are none.
    #[serde_as(as = "DefaultOnNull<OneOrMany<_>>")]
    address: Vec<Address>,
    /// The same for each position. A null among them stands for any topic.
    #[serde_as(as = "DefaultOnNull<Vec<OneOrMany<_>>>")]
    topics: Vec<Vec<Option<B256>>>,
}

impl Filter {
    /// The alternatives at each position that has any.
    fn wanted_topics(&self) -> impl Iterator<Item = (usize, &[Option<B256>])> {
        let positions = self.topics.iter().map(Vec::as_slice).enumerate();
        positions.filter(|(_, topics)| !topics.is_empty() && !topics.contains(&None))
    }

    fn admits(&self, log: &Log) -> bool {
        (self.address.is_empty() || self.address.contains(&log.address))
            && self.topics.len() <= log.topics().len()
            && self.wanted_topics().all(|(at, topics)| topics.contains(&Some(log.topics()[at])))
    }

    /// For the addresses and for each position: the blooms of which a block must have one.
    fn blooms(&self) -> Vec<Vec<Bloom>> {
        let bloom = |bytes: &[u8]| Bloom::from(BloomInput::Raw(bytes));
        let mut all = vec![Vec::from_iter(self.address.iter().map(|address| bloom(&address[..])))];
        for (_, topics) in self.wanted_topics() {
            all.push(topics.iter().flatten().map(|topic| bloom(&topic[..])).collect());
        }
        all.retain(|alternatives| !alternatives.is_empty());
        all
    }
}

impl Endpoint<'_> {
    pub(super) fn logs(&self, filter: &Filter) -> Answer {
        let most_alternatives =
            filter.topics.iter().map(Vec::len).fold(filter.address.len(), usize::max);
        if filter.topics.len() > MAX_TOPICS || most_alternatives > MAX_ALTERNATIVES {
            return Err(fault(
                INVALID_PARAMS,
                "a filter has at most 4 topics, and 1,000 alternatives for each",
            ));
        }
        let range = self.range_of(filter)?;
        let held = self.history()?.held().intersection(&range.into());
        let own = self.archive.blocks_where(&held, |block| !block.hash.is_zero())?;
        if let Some(gap) = BlockRanges::from(range).without(&own).as_slice().first() {
            let BlockRange { first, last } = range;
            let params = json!([{
                "fromBlock": U64::from(first), "toBlock": U64::from(last),
                "address": filter.address, "topics": filter.topics,
            }]);
            let logs = self.ask_node("eth_getLogs", params)?;
            return super::result(&logs.ok_or_else(|| unrecorded(gap.first))?);
        }

        let blooms = filter.blooms();
        let mut logs = List::new("the logs come to over 1 GiB; ask for fewer blocks")?;
        for number in range.numbers() {
            if let Some(stored) = self.archive.header(number)?
                && !blooms
                    .iter()
                    .all(|any| any.iter().any(|it| stored.header.logs_bloom.contains(it)))
            {
                continue;
            }
            let block = self.archive.block(number)?;
            for log in placed(&block).flat_map(|placed| placed.logs(|log| filter.admits(log))) {
                logs.push(&log)?;
            }
        }
        logs.finish()
    }

    fn range_of(&self, filter: &Filter) -> Result<BlockRange, Fault> {
        if let Some(hash) = filter.block_hash {
            if filter.from_block.or(filter.to_block).is_some() {
                return Err(fault(
                    INVALID_PARAMS,
                    "can't specify fromBlock/toBlock with blockHash",
                ));
            }
            let number = self.resolve(hash.into())?;
            return number
                .map(BlockRange::single)
                .ok_or_else(|| fault(SERVER_ERROR, "unknown block"));
        }
        let resolve = |block: Option<BlockNumberOrTag>| {
            let beyond = || fault(INVALID_PARAMS, "block range extends beyond current head block");
            self.resolve(block.unwrap_or_default().into())?.ok_or_else(beyond)
        };
        let first = resolve(filter.from_block)?;
        let last = resolve(filter.to_block)?;
        if first > last {
            return Err(fault(INVALID_PARAMS, "invalid block range params"));
        }
        if last - first >= MAX_BLOCKS {
            return Err(fault(TOO_LARGE, "exceed maximum block range 100000"));
        }
        Ok(BlockRange { first, last })
    }
}
