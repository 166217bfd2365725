use crate::{ShardError, Store};
use alloy_primitives::B256;
use object_store::UpdateVersion;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use substate_model::{BlockRange, BlockRanges, BlockRecord, Chain};

pub(crate) const NAME: &str = "manifest.json";
/// The layout of the shards, and that of the blocks in them.
const FORMAT: &str = "substate shards 2, archive 2";
/// Its shards have no headers, and are valid under the later format as they are.
const FIRST_FORMAT: &str = "substate shards 1, archive 1";

/// What is published at one place.
#[derive(Debug, Serialize, Deserialize)]
pub struct Manifest {
    format: String,
    /// The chain that the blocks are of.
    pub chain: Chain,
    /// Ascending, with no block in two of them.
    pub shards: Vec<Shard>,
    /// Of `chain` and `shards`. Format 1 has none.
    sha256: Option<B256>,
    #[serde(skip)]
    stored_as: Option<UpdateVersion>,
}

/// Consecutive blocks, with all the code that they name.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Shard {
    /// Its blocks, every one of which it has.
    pub blocks: BlockRange,
    /// The hash of the last of them.
    pub head: B256,
    /// The checksum of its file, and so its name.
    pub sha256: B256,
    /// The size of that file.
    pub bytes: u64,
    /// How many transactions it has.
    pub transactions: u64,
    /// The gas that they used.
    pub gas: u64,
    /// How many of its blocks have their header.
    #[serde(default)]
    pub headers: u64,
    /// The checksum of the list of the contracts that it reaches. Format 1 has none.
    #[serde(default)]
    pub contracts: Option<B256>,
}

/// What was published or pulled. What was there already does not count.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Transfer {
    /// Shards written or read.
    pub shards: u64,
    /// Their size.
    pub bytes: u64,
    /// Blocks added.
    pub blocks: u64,
    /// Their transactions.
    pub transactions: u64,
    /// The gas that those used.
    pub gas: u64,
    /// Blocks that were there already, and gained their header.
    pub headers_added: u64,
    /// Shards that were missing or damaged, and have been written again.
    pub shards_restored: u64,
}

impl Transfer {
    pub(crate) fn add_block(&mut self, block: &BlockRecord) {
        self.blocks += 1;
        self.transactions += block.transactions.len() as u64;
        self.gas = self.gas.saturating_add(block.gas_used());
    }
}

/// SHA-256, so that `sha256sum` can check a shard against its name.
pub fn checksum(bytes: &[u8]) -> B256 {
    B256::from_slice(&Sha256::digest(bytes))
}

/// It covers keys that a later version adds too, and no spacing.
fn content_checksum(manifest: &[u8]) -> Option<B256> {
    let manifest: serde_json::Value = serde_json::from_slice(manifest).ok()?;
    Some(checksum(format!("{}{}", manifest["chain"], manifest["shards"]).as_bytes()))
}

impl Shard {
    pub(crate) fn name(&self) -> String {
        format!("shards/{:x}.shard", self.sha256)
    }
}

/// Whether a path is the manifest of a folder of shards, or lies among its shards.
pub fn is_published_file(path: &std::path::Path) -> bool {
    path.ancestors().skip(1).any(|folder| {
        let manifest = folder.join(NAME);
        let shards = folder.join("shards");
        let is_listed = path.starts_with(&shards) || path.starts_with(folder.join("contracts"));
        (path == manifest || is_listed) && manifest.is_file() && shards.is_dir()
    })
}

impl Manifest {
    pub(crate) fn new(chain: Chain) -> Self {
        Self { format: FORMAT.into(), chain, shards: Vec::new(), sha256: None, stored_as: None }
    }

    /// Reads the one that must be there.
    pub fn load(store: &Store) -> Result<Self, ShardError> {
        Self::find(store)?.ok_or_else(|| ShardError::NothingPublished(store.address().into()))
    }

    pub(crate) fn find(store: &Store) -> Result<Option<Self>, ShardError> {
        let Some((bytes, version)) = store.get_versioned(NAME)? else { return Ok(None) };
        let invalid = |problem| ShardError::Manifest { place: store.place(NAME), problem };
        let manifest: Self =
            serde_json::from_slice(&bytes).map_err(|error| invalid(error.to_string()))?;
        if ![FORMAT, FIRST_FORMAT].contains(&&*manifest.format) {
            return Err(invalid(format!("it has `{}`, not `{FORMAT}`", manifest.format)));
        }
        if manifest.sha256.is_some_and(|stored| Some(stored) != content_checksum(&bytes)) {
            return Err(invalid("its checksum does not match".into()));
        }
        let mut lowest = 0;
        for Shard { blocks, .. } in &manifest.shards {
            if blocks.first < lowest || blocks.last < blocks.first || blocks.is_open() {
                return Err(invalid(format!("the shard of blocks {blocks} is out of order")));
            }
            lowest = blocks.last + 1;
        }
        Ok(Some(Self { stored_as: Some(version), ..manifest }))
    }

    pub(crate) fn save(&mut self, store: &Store) -> Result<(), ShardError> {
        self.format = FORMAT.into();
        self.shards.sort_by_key(|shard| shard.blocks);
        let encode = |manifest: &Self| serde_json::to_vec(manifest).expect("it is plain data");
        self.sha256 = content_checksum(&encode(self));
        let bytes = encode(self);
        self.stored_as = Some(store.replace(NAME, bytes, self.stored_as.clone())?);
        Ok(())
    }

    /// The blocks that its shards have.
    pub fn ranges(&self) -> BlockRanges {
        self.shards.iter().map(|shard| shard.blocks).collect()
    }
}
