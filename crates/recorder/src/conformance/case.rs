use super::{
    SecondOpinion,
    network::{Config, rules_of},
};
use crate::{
    BlockFault, GenesisFile, RecordError, block::Prepared, import::Importer, source::RawBlock,
};
use alloy_consensus::Header;
use alloy_genesis::GenesisAccount;
use alloy_primitives::{Address, B256, Bytes};
use serde::Deserialize;
use serde_json::{Map, Value};
use std::{collections::BTreeMap, error::Error};
use substate_archive::{Archive, Writer};
use substate_evm::{Engine, Executor};
use substate_model::{Chain, describe};
use substate_replayer::{CodeCache, Subject, check};

type Alloc = BTreeMap<Address, GenesisAccount>;

/// The fixtures' names for header fields, and JSON-RPC's.
const HEADER_NAMES: [(&str, &str); 5] = [
    ("uncleHash", "sha3Uncles"),
    ("coinbase", "miner"),
    ("transactionsTrie", "transactionsRoot"),
    ("receiptTrie", "receiptsRoot"),
    ("bloom", "logsBloom"),
];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Case {
    network: String,
    #[serde(default)]
    config: Config,
    genesis_block_header: Map<String, Value>,
    pre: Alloc,
    blocks: Vec<CaseBlock>,
    lastblockhash: B256,
    post_state: Option<Alloc>,
    post_state_hash: Option<B256>,
    seal_engine: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CaseBlock {
    /// Some invalid blocks are not even hex.
    rlp: String,
    /// Only a valid block has one.
    block_header: Option<Links>,
    #[serde(alias = "expectExceptionALL")]
    expect_exception: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Links {
    hash: B256,
    parent_hash: B256,
}

pub(super) enum Outcome {
    Passed { transactions: u64, rejected_blocks: u64 },
    Skipped(&'static str),
    Failed(String),
}

impl Case {
    pub(super) fn run(self, second_opinion: Option<SecondOpinion<'_>>) -> Outcome {
        match self.reason_to_skip() {
            Some(reason) => Outcome::Skipped(reason),
            None => self
                .check(second_opinion)
                .unwrap_or_else(|error| Outcome::Failed(describe(error.as_ref()))),
        }
    }

    fn reason_to_skip(&self) -> Option<&'static str> {
        let valid: Vec<_> = self.blocks.iter().flat_map(|block| &block.block_header).collect();
        let is_seal_fault = |block: &CaseBlock| {
            let expected = block.expect_exception.as_deref().unwrap_or_default();
            expected.contains("InvalidBlockNonce") || expected.contains("MixHash")
        };
        if valid.windows(2).any(|pair| pair[1].parent_hash != pair[0].hash) {
            Some("competing branches")
        } else if self.network == "Constantinople" {
            Some("Constantinople (EIP-1283)")
        } else if self.seal_engine.as_deref() == Some("Ethash")
            && self.blocks.iter().any(is_seal_fault)
        {
            Some("Ethash seal fault")
        } else {
            None
        }
    }

    fn check(
        mut self,
        second_opinion: Option<SecondOpinion<'_>>,
    ) -> Result<Outcome, Box<dyn Error>> {
        let rules = rules_of(&self.network, &self.config)?;
        for (theirs, ours) in HEADER_NAMES {
            let value = self.genesis_block_header.remove(theirs);
            self.genesis_block_header.extend(value.map(|value| (ours.to_owned(), value)));
        }
        let header: Header = serde_json::from_value(self.genesis_block_header.into())?;
        let chain = Chain { name: None, genesis_hash: header.hash_slow(), rules };
        let mut writer = Writer::in_memory(chain.clone());
        let mut importer =
            Importer::open(&mut writer, &GenesisFile { chain, header, alloc: self.pre })?;

        let mut rejected_blocks = 0;
        for (position, block) in (1..).zip(&self.blocks) {
            match (import(&mut importer, &mut writer, &block.rlp), block.block_header.is_some()) {
                (Ok(()), true) => {}
                (Ok(()), false) => {
                    return Err(format!(
                        "block {position} of the case is invalid, and was accepted"
                    )
                    .into());
                }
                (Err(error), false) if is_rejection(&error) => rejected_blocks += 1,
                (Err(error), _) => return Err(error.into()),
            }
        }

        let head = importer.head();
        BlockFault::compare("the last block's hash", self.lastblockhash, head.hash())?;
        let listed_root = self.post_state.as_ref().map(alloy_trie::root::state_root_ref_unhashed);
        let expected_root = listed_root.or(self.post_state_hash).ok_or("it has no final state")?;
        // The importer has compared the head's root with that of the state that it computed.
        BlockFault::compare("the final state's root", expected_root, head.state_root)?;
        replay_all(writer.archive(), second_opinion, rejected_blocks)
    }
}

fn import(importer: &mut Importer, writer: &mut Writer, hex: &str) -> Result<(), RecordError> {
    let rlp: Bytes =
        hex.parse().map_err(|_| crate::InputError::Invalid("`rlp` is not hex".into()))?;
    let block = RawBlock { offset: 0, rlp: rlp.into() }.block()?;
    let in_block = BlockFault::in_block(block.header.number);
    let block = Prepared::new(&writer.chain().rules, block, true).map_err(in_block)?;
    importer.import(writer, &block).map(drop)
}

/// Whether the block was refused for being invalid, and not for a fault of ours.
const fn is_rejection(error: &RecordError) -> bool {
    match error {
        RecordError::Block { source, .. } => {
            !matches!(source, BlockFault::Replay { .. } | BlockFault::State(_))
        }
        RecordError::Input(_) => true,
        _ => false,
    }
}

/// Replays each transaction with nothing but what the archive holds.
fn replay_all(
    archive: &Archive,
    second_opinion: Option<SecondOpinion<'_>>,
    rejected_blocks: u64,
) -> Result<Outcome, Box<dyn Error>> {
    let code = CodeCache::new(archive.clone());
    let mut transactions = 0;
    for number in archive.ranges()?.numbers() {
        let block = archive.block(number)?;
        for index in 0..block.transactions.len() as u32 {
            let subject = Subject::of(&block, index, &code);
            if let Some(difference) =
                Executor::with_local(|executor| check(subject, executor))?.pop()
            {
                let fault = BlockFault::Replay { index, difference: difference.into() };
                return Err(BlockFault::in_block(number)(fault).into());
            }
            let is_fast_match = Executor::with_engine(Engine::REFERENCE.fast(), |executor| {
                executor.matches_output(
                    subject.execution(),
                    &mut subject.state(),
                    &subject.substate.output,
                )
            });
            if !is_fast_match.unwrap_or(false) {
                return Err(format!(
                    "transaction {index} of block {number} replays otherwise on the fast engine"
                )
                .into());
            }
            match second_opinion.map_or(Ok(None), |replay| replay(subject)) {
                Ok(None) => transactions += 1,
                Ok(Some(reason)) => return Ok(Outcome::Skipped(reason)),
                Err(problem) => {
                    return Err(format!("transaction {index} of block {number}: {problem}").into());
                }
            }
        }
    }
    Ok(Outcome::Passed { transactions, rejected_blocks })
}
