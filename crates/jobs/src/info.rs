use crate::{JobError, Versions, Workspace};
use schemars::JsonSchema;
use serde::Serialize;
use std::collections::BTreeMap;
use substate_archive::Sizes;
use substate_model::{BlockRange, Chain, Fork, Verification};

/// What an archive holds.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Info {
    /// Absent while the archive is empty.
    pub chain: Option<Chain>,
    /// The version of its format.
    pub format: u32,
    /// Blocks held, empty ones included.
    pub blocks: u64,
    /// The transactions that the archive holds.
    pub transactions: u64,
    /// The gas that those used.
    pub gas: u64,
    /// The blocks that the archive holds, as ranges.
    pub ranges: Vec<BlockRange>,
    /// The same, by fork.
    pub forks: Vec<ForkInfo>,
    /// Blocks by how much their recording proved.
    pub verification: BTreeMap<Verification, u64>,
    /// Blocks that are stored without their header, which `verify --head` needs.
    pub blocks_without_header: u64,
    /// The archive's size on disk.
    pub bytes: Sizes,
    /// The program that is reading it.
    pub versions: Versions,
}

/// The blocks of one fork in an archive.
#[derive(Clone, Copy, Debug, Default, Serialize, JsonSchema)]
pub struct ForkInfo {
    /// The fork of these blocks.
    pub fork: Fork,
    /// The lowest.
    pub first_block: u64,
    /// The highest.
    pub last_block: u64,
    /// How many they are.
    pub blocks: u64,
    /// The transactions in these blocks.
    pub transactions: u64,
    /// The gas that those used.
    pub gas: u64,
    /// The encoded size of these blocks, without code.
    pub bytes: u64,
}

impl Info {
    /// Reads running totals, so the time does not grow with the archive.
    pub fn of(workspace: &Workspace) -> Result<Self, JobError> {
        let archive = workspace.archive()?;
        let ranges = archive.ranges()?;
        let totals = archive.totals()?;
        let mut verification = BTreeMap::new();
        let mut forks = Vec::new();
        let mut below = ranges.clone();
        for levels in totals.chunk_by(|a, b| a.fork == b.fork).rev() {
            let fork = levels[0].fork;
            let first_block = archive.first_block_from(fork)?.map_or(0, |block| block.number);
            let mut info = ForkInfo {
                fork,
                first_block,
                last_block: below.last().unwrap_or(0),
                ..Default::default()
            };
            for level in levels {
                *verification.entry(level.verification).or_default() += level.blocks;
                info.blocks += level.blocks;
                info.transactions += level.transactions;
                info.gas = info.gas.saturating_add(level.gas);
                info.bytes += level.bytes;
            }
            below = below.without(&BlockRange::starting_at(first_block).into());
            forks.insert(0, info);
        }
        Ok(Self {
            chain: archive.chain()?,
            format: archive.format()?,
            blocks: ranges.count(),
            transactions: forks.iter().map(|fork| fork.transactions).sum(),
            gas: forks.iter().fold(0, |gas, fork| gas.saturating_add(fork.gas)),
            ranges: ranges.as_slice().to_vec(),
            forks,
            verification,
            blocks_without_header: totals
                .iter()
                .map(|sums| sums.blocks.saturating_sub(sums.headers))
                .sum(),
            bytes: archive.sizes(),
            versions: workspace.versions(),
        })
    }
}
