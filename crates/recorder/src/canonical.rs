//! Proving that an archive holds the blocks that a trusted hash stands for.
//!
//! The hash commits to a header, that header to its body, its receipts and its parent, and so on
//! down. Nothing is executed, and nothing that the archive says is believed.

use crate::{
    BlockFault, Network, RecordError,
    block::{Prepared, Receipts, access_list_hash, block_env, rebuild},
    error::require,
};
use alloy_primitives::{B256, map::B256Set};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use substate_archive::{Archive, ArchiveError, Item};
use substate_model::{
    BlockEnv, BlockRange, BlockRanges, BlockRecord, Chain, Fork, HeaderRecord, Waivers, describe,
    schema,
};
use substate_replayer::{CodeCache, CodeSource};

/// Recovering the senders of this many full blocks takes a core about half a second.
const BLOCKS_PER_STEP: u64 = 32;

/// What the trusted heads have proven, and what they have not.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct HeadReport {
    /// The block hashes that were trusted.
    #[schemars(with = "Vec<schema::HashText>")]
    pub heads: Vec<B256>,
    /// Blocks that lead up to one of them, with exactly the recorded transactions and block values.
    pub proven_ranges: Vec<BlockRange>,
    /// The proven blocks whose receipts root proves each transaction's success, gas and logs.
    pub receipts_proven: u64,
    /// The proven blocks whose access list proves each value written, and which state was read.
    pub writes_proven: u64,
    /// Blocks of the archive about which nothing is proven.
    pub unproven_ranges: Vec<BlockRange>,
    /// The unproven blocks that are stored without a header.
    pub ranges_without_header: Vec<BlockRange>,
    /// What is not proven even of the proven blocks, in words.
    pub unproven: Vec<String>,
}

/// A walk down the chain from each trusted block, in steps short enough to cancel and resume.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HeadProof {
    chain: Chain,
    has_built_in_rules: bool,
    /// A network that the archive claims to be of, and is not. It is the first fault reported.
    false_name: Option<String>,
    held: Vec<BlockRange>,
    /// The highest comes last.
    walks: Vec<Walk>,
    /// The number of blocks in `walks`.
    blocks_left: u64,
    report: HeadReport,
}

/// Blocks that have headers and are yet to be checked, and the hash that the last must have.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Walk {
    blocks: BlockRange,
    hash: B256,
}

impl Walk {
    const fn block_count(&self) -> u64 {
        self.blocks.last - self.blocks.first + 1
    }
}

/// One block's place in the chain, and how its record compares with its header.
struct Inspection {
    hash: B256,
    parent_hash: B256,
    contents: Result<Contents, BlockFault>,
}

/// What a header proves about a record, beyond its transactions and block values.
#[derive(Clone, Copy, Default)]
struct Contents {
    has_receipts: bool,
    has_writes: bool,
}

impl HeadProof {
    /// Finds the blocks that `heads` name. Each must be held, with its header.
    pub fn new(archive: &Archive, heads: &[B256]) -> Result<Self, RecordError> {
        let held = archive.ranges()?;
        let without_header = archive.without_header(&held)?;
        let with_header = held.without(&without_header);
        let mut walks = Vec::<Walk>::new();
        let trusted: B256Set = heads.iter().copied().collect();
        for number in archive.blocks_where(&held, |block| trusted.contains(&block.hash))?.numbers()
        {
            if !with_header.contains(number) {
                return Err(RecordError::NoHeader(number));
            }
            let ranges = with_header.as_slice();
            let range = ranges[ranges.partition_point(|range| range.last < number)];
            // A walk stops above the next head, which takes over.
            let above_last_head = walks.last().map_or(0, |lower| lower.blocks.last + 1);
            let blocks = BlockRange { first: range.first.max(above_last_head), last: number };
            walks.push(Walk { blocks, hash: archive.held_summary(number)?.hash });
        }
        let found: B256Set = walks.iter().map(|walk| walk.hash).collect();
        if let Some(head) = heads.iter().find(|head| !found.contains(*head)) {
            return Err(RecordError::HeadNotHeld(*head));
        }

        let stored = archive.chain()?.ok_or(ArchiveError::Missing(Item::Row("default")))?;
        let public = Network::public_chain(stored.genesis_hash, stored.rules.chain_id);
        let true_name = public.as_ref().and_then(|public| public.name.clone());
        Ok(Self {
            has_built_in_rules: public.as_ref().is_some_and(|own| own.is_extension_of(&stored)),
            false_name: stored.name.clone().filter(|_| stored.name != true_name),
            chain: public.unwrap_or(stored),
            held: held.as_slice().to_vec(),
            blocks_left: walks.iter().map(Walk::block_count).sum(),
            walks,
            report: HeadReport {
                heads: heads.to_vec(),
                ranges_without_header: without_header.as_slice().to_vec(),
                ..HeadReport::default()
            },
        })
    }

    /// How many blocks are yet to be checked.
    pub const fn blocks_left(&self) -> u64 {
        self.blocks_left
    }

    /// Checks a few blocks on the current rayon pool, and returns their faults. `None` at the end.
    pub fn step(&mut self, archive: &Archive) -> Option<Vec<String>> {
        if let Some(name) = self.false_name.take() {
            return Some(vec![format!("the archive's chain is named {name:?}, but is another")]);
        }
        let walk = self.walks.pop()?;
        self.blocks_left -= walk.block_count();
        let Walk { blocks, hash: mut expected } = walk;
        let lowest = blocks.last.saturating_sub(BLOCKS_PER_STEP - 1).max(blocks.first);
        let code = CodeCache::new(archive.clone());
        let inspections: Vec<_> = (lowest..=blocks.last)
            .into_par_iter()
            .map(|number| (number, inspect(archive, &self.chain, number, &code)))
            .collect();

        let mut faults = Vec::new();
        for (number, inspection) in inspections.into_iter().rev() {
            // Without this header, nothing links the blocks below to the head.
            let inspection = match inspection {
                Ok(inspection) if inspection.hash == expected => inspection,
                Ok(Inspection { hash, .. }) => {
                    faults.push(format!(
                        "block {number} has hash {hash}, and the head's chain has {expected} there"
                    ));
                    return Some(faults);
                }
                Err(error) => {
                    faults.push(format!("block {number} cannot be proven: {}", describe(&error)));
                    return Some(faults);
                }
            };
            match inspection.contents {
                Ok(contents) => self.add_proven(number, contents),
                Err(fault) => faults.push(format!(
                    "block {number} is not as its header has it: {}",
                    describe(&fault)
                )),
            }
            expected = inspection.parent_hash;
        }

        if blocks.first < lowest {
            let blocks = BlockRange { first: blocks.first, last: lowest - 1 };
            let rest = Walk { blocks, hash: expected };
            self.blocks_left += rest.block_count();
            self.walks.push(rest);
        } else if let Some(next) = self.walks.last()
            && next.blocks.last + 1 == lowest
            && next.hash != expected
        {
            faults.push(format!("block {lowest} is not the child of {}", next.hash));
        }
        Some(faults)
    }

    fn add_proven(&mut self, number: u64, contents: Contents) {
        let report = &mut self.report;
        match report.proven_ranges.last_mut() {
            Some(range) if range.first == number + 1 => range.first = number,
            _ => report.proven_ranges.push(BlockRange::single(number)),
        }
        report.receipts_proven += u64::from(contents.has_receipts);
        report.writes_proven += u64::from(contents.has_writes);
    }

    /// The report, once no step is left.
    pub fn finish(self) -> HeadReport {
        let Self { mut report, held, has_built_in_rules, .. } = self;
        let proven: BlockRanges = report.proven_ranges.into_iter().collect();
        report.proven_ranges = proven.as_slice().to_vec();
        report.unproven_ranges = BlockRanges::from_iter(held).without(&proven).as_slice().to_vec();

        let mut unproven = vec![
            "the values that transactions read, which no header has",
            "returned data, and whether a failure was a revert or a halt",
            "the level at which each was recorded, which is the recorder's own word",
        ];
        if report.writes_proven < proven.count() {
            unproven.push("the values written, in blocks without an access list to prove them");
        }
        if report.receipts_proven < proven.count() {
            unproven.push("each transaction's status, gas and logs, before Byzantium");
        }
        if !has_built_in_rules {
            unproven.push("the chain's fork schedule, which is taken from the archive");
        }
        report.unproven = unproven.into_iter().map(String::from).collect();
        report
    }
}

fn inspect(
    archive: &Archive,
    chain: &Chain,
    number: u64,
    code: &dyn CodeSource,
) -> Result<Inspection, ArchiveError> {
    let record = archive.block(number)?;
    let stored = archive.header(number)?.ok_or(ArchiveError::Missing(Item::Header(number)))?;
    Ok(Inspection {
        hash: stored.header.hash_slow(),
        parent_hash: stored.header.parent_hash,
        contents: compare(chain, &record, stored, code),
    })
}

fn compare(
    chain: &Chain,
    record: &BlockRecord,
    stored: HeaderRecord,
    code: &dyn CodeSource,
) -> Result<Contents, BlockFault> {
    let header = stored.header.clone();
    BlockFault::compare("its hash", record.hash, header.hash_slow())?;
    BlockFault::compare("its parent's hash", record.parent_hash, header.parent_hash)?;
    let env = block_env(&chain.rules, &header);
    let used = record.env.waivers.shared_with(chain.rules.waivers);
    let waivers = Waivers { pure_ecrecover: env.waivers.pure_ecrecover, ..used };
    require!(
        record.env == BlockEnv { waivers, ..env },
        "its fork, or a value such as its time or base fee, is another"
    );
    if header.number == 0 {
        BlockFault::compare("the chain's genesis", chain.genesis_hash, record.hash)?;
        require!(record.steps().next().is_none(), "a genesis block executes nothing");
        return Ok(Contents { has_receipts: true, has_writes: record.env.fork >= Fork::Amsterdam });
    }

    BlockFault::compare(
        "the number of signatures",
        stored.signatures.len(),
        record.transactions.len(),
    )?;
    let has_ommer_headers = stored.ommers.is_some();
    let state_roots = stored.state_roots.clone();
    let block = rebuild(record, stored)?;
    let signed = Prepared::new(&chain.rules, block, has_ommer_headers)?.transactions;
    let mut receipts = Receipts::default();
    for (index, (substate, (hash, message))) in record.transactions.iter().zip(signed).enumerate() {
        BlockFault::compare("a transaction's hash", substate.hash, hash)?;
        require!(
            substate.message == message,
            "transaction {index} ({hash}) is not what was signed"
        );
        receipts.push(substate, record.env.fork, state_roots.get(index).copied());
    }

    BlockFault::compare("logsBloom", header.logs_bloom, receipts.bloom)?;
    // From Amsterdam on, the header counts other gas than receipts do.
    if record.env.fork < Fork::Amsterdam {
        BlockFault::compare("gasUsed", header.gas_used, receipts.gas_used)?;
    }
    let receipts_root = receipts.root();
    if let Some(root) = receipts_root {
        BlockFault::compare("receiptsRoot", header.receipts_root, root)?;
    }
    let access_list = header.block_access_list_hash.zip(access_list_hash(record, code)?);
    if let Some((stated, computed)) = access_list {
        BlockFault::compare("blockAccessListHash", stated, computed)?;
    }
    Ok(Contents { has_receipts: receipts_root.is_some(), has_writes: access_list.is_some() })
}
