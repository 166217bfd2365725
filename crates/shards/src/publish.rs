use crate::{
    Manifest, Shard, ShardError, Store, Transfer, checksum, contracts::ContractsWriter, manifest,
    shard::ShardWriter,
};
use alloy_primitives::map::{B256Map, B256Set};
use std::{
    ops::ControlFlow,
    time::{Duration, Instant},
};
use substate_archive::{Archive, ArchiveError, encode_header};
use substate_model::{BlockRange, BlockRanges, Chain, hashes_agree};

/// A shard is held in memory, and sent in one request.
const MAX_SHARD_BYTES: usize = 256 << 20;
/// The manifest grows with the shards, so it is not rewritten after each.
const MANIFEST_INTERVAL: Duration = Duration::from_secs(10);

/// A shard ends with the block that reaches either of these.
#[derive(Clone, Copy)]
struct Limit {
    gas: u64,
    bytes: usize,
}

impl Limit {
    const NONE: Self = Self { gas: u64::MAX, bytes: usize::MAX };
}

/// Adds those of the `wanted` blocks that are not yet published, in shards of about `shard_gas`.
///
/// It writes shards again that are missing or damaged. It reads those that have changed since the
/// manifest did, and with `reads_all` every one. Only then does it replace a manifest that is lost.
///
/// `observe` gets what has been done, and which share of the work that is, after each block.
pub fn publish(
    archive: &Archive,
    store: &Store,
    wanted: &BlockRanges,
    shard_gas: u64,
    reads_all: bool,
    mut observe: impl FnMut(&Transfer, f64) -> ControlFlow<()>,
) -> Result<Transfer, ShardError> {
    let held = archive.ranges()?;
    let lacking = wanted.closed().without(&held);
    let selected = wanted.intersection(&held);
    if !lacking.is_empty() {
        return Err(ShardError::Unrecorded(lacking));
    }
    let chain = archive.chain()?.filter(|_| !selected.is_empty());
    let chain = chain.ok_or(ShardError::NothingSelected)?;
    let _lock = store.lock()?;
    let mut manifest = match Manifest::find(store)? {
        Some(manifest) => continue_manifest(manifest, archive, chain, store)?,
        None => start_manifest(chain, store, reads_all)?,
    };
    let damaged = damaged_shards(store, &manifest, reads_all)?;
    let new = selected.without(&manifest.ranges());
    let limit = Limit { gas: shard_gas, bytes: MAX_SHARD_BYTES };

    let mut moved = Transfer::default();
    let mut saved_at = Instant::now();
    let total = new.count();
    let mut observe = |moved: &Transfer| observe(moved, moved.blocks as f64 / total.max(1) as f64);
    let renewed =
        renew(archive, store, &selected, &damaged, &mut manifest, &mut moved, &mut observe);
    let ending = renewed.and_then(|()| {
        new.as_slice().iter().try_for_each(|range| {
            let mut rest = *range;
            while rest.first <= rest.last {
                let shard = write_shard(archive, store, rest, limit, &mut moved, &mut observe)?;
                manifest.shards.push(shard);
                moved.shards += 1;
                moved.bytes += shard.bytes;
                if saved_at.elapsed() >= MANIFEST_INTERVAL {
                    manifest.save(store)?;
                    saved_at = Instant::now();
                }
                rest.first = shard.blocks.last + 1;
            }
            Ok(())
        })
    });
    // Even after a failure, so that the next attempt does not send the same shards again.
    let saved = if moved.shards > 0 { manifest.save(store) } else { Ok(()) };
    ending.and(saved).map(|()| moved)
}

/// What is wrong with the file of each shard that has a fault, by its checksum.
fn damaged_shards(
    store: &Store,
    manifest: &Manifest,
    reads_all: bool,
) -> Result<B256Map<&'static str>, ShardError> {
    let mut damaged = B256Map::default();
    if manifest.shards.is_empty() {
        return Ok(damaged);
    }
    let files = store.list("shards")?;
    let vouched_at = store.list("")?.get(manifest::NAME).map(|file| file.last_modified);
    for shard in &manifest.shards {
        let problem = match files.get(&shard.name()) {
            None => "its file is missing",
            Some(file) if file.size != shard.bytes => "its file has another size",
            Some(file) if !reads_all && Some(file.last_modified) <= vouched_at => continue,
            Some(_)
                if store
                    .get(&shard.name())?
                    .is_some_and(|bytes| checksum(&bytes) == shard.sha256) =>
            {
                continue;
            }
            Some(_) => "its checksum does not match",
        };
        damaged.insert(shard.sha256, problem);
    }
    Ok(damaged)
}

/// Writes those shards again that are damaged, or whose blocks have gained their headers.
fn renew(
    archive: &Archive,
    store: &Store,
    selected: &BlockRanges,
    damaged: &B256Map<&str>,
    manifest: &mut Manifest,
    moved: &mut Transfer,
    observe: &mut impl FnMut(&Transfer) -> ControlFlow<()>,
) -> Result<(), ShardError> {
    let held = archive.ranges()?;
    for old in &mut manifest.shards {
        let blocks = BlockRanges::from(old.blocks);
        if let Some(problem) = damaged.get(&old.sha256) {
            if !blocks.without(&held).is_empty() {
                let problem = format!("{problem}; publish from an archive that has those blocks");
                let place = store.place(&old.name());
                return Err(ShardError::Corrupt { blocks: old.blocks, place, problem });
            }
            moved.shards_restored += 1;
        } else if old.headers == blocks.count()
            || !blocks.without(selected).is_empty()
            || !archive.without_header(&blocks)?.is_empty()
        {
            continue;
        }
        let mut observe = |_: &Transfer| observe(moved);
        let shard = write_shard(
            archive,
            store,
            old.blocks,
            Limit::NONE,
            &mut Transfer::default(),
            &mut observe,
        )?;
        moved.shards += 1;
        moved.bytes += shard.bytes;
        moved.headers_added += shard.headers.saturating_sub(old.headers);
        *old = shard;
    }
    Ok(())
}

/// It is saved before the first shard, so that shards without a manifest tell of a loss.
fn start_manifest(
    chain: Chain,
    store: &Store,
    may_start_over: bool,
) -> Result<Manifest, ShardError> {
    if !may_start_over && !store.list("shards")?.is_empty() {
        return Err(ShardError::ManifestLost(store.place(manifest::NAME)));
    }
    let mut manifest = Manifest::new(chain);
    manifest.save(store)?;
    Ok(manifest)
}

/// The manifest to add to must be of the same chain and branch as the archive.
fn continue_manifest(
    mut manifest: Manifest,
    archive: &Archive,
    chain: Chain,
    store: &Store,
) -> Result<Manifest, ShardError> {
    let place = store.address().to_owned();
    if manifest.chain.identity() != chain.identity() {
        let published = manifest.chain.to_string();
        let held = chain.to_string();
        return Err(ShardError::OtherChain { place, published, held });
    }
    for shard in &manifest.shards {
        let number = shard.blocks.last;
        let head = match (archive.summary(number)?, archive.summary(number + 1)?) {
            (Some(own), _) => own.hash,
            (None, Some(child)) => archive.block(child.number)?.parent_hash,
            (None, None) => continue,
        };
        if !hashes_agree(head, shard.head) {
            return Err(ShardError::OtherBranch { place, number });
        }
    }
    // Either schedule may have gained forks that the other lacks.
    if !manifest.chain.is_extension_of(&chain) {
        manifest.chain = chain;
    }
    Ok(manifest)
}

/// Stores one shard from the start of `range`.
fn write_shard(
    archive: &Archive,
    store: &Store,
    range: BlockRange,
    limit: Limit,
    moved: &mut Transfer,
    observe: &mut impl FnMut(&Transfer) -> ControlFlow<()>,
) -> Result<Shard, ShardError> {
    let mut contracts = ContractsWriter::default();
    let mut writer = ShardWriter::new()?;
    let mut named = B256Set::default();
    let mut own = Transfer::default();
    let mut last = range.first;
    let mut headers = 0;
    let head = loop {
        let block = archive.encoded_block(last)?;
        let record = block.record();
        for hash in record.code_hashes().filter(|hash| named.insert(*hash)) {
            writer.add_code(&archive.code(hash)?)?;
        }
        // The block's source did not have this code, but a what-if run uses it if the archive does.
        for hash in &record.unknown_code {
            match archive.code(*hash) {
                Ok(code) if named.insert(*hash) => writer.add_code(&code)?,
                Ok(_) | Err(ArchiveError::Missing(_)) => {}
                Err(error) => return Err(error.into()),
            }
        }
        writer.add_block(block.bytes())?;
        if let Some(header) = archive.header(last)? {
            writer.add_header(&encode_header(&header))?;
            headers += 1;
        }
        contracts.add_block(record);
        own.add_block(record);
        moved.add_block(record);
        if observe(moved).is_break() {
            return Err(ShardError::Interrupted);
        }
        if last == range.last || own.gas >= limit.gas || writer.size() >= limit.bytes {
            break record.hash;
        }
        last += 1;
    };
    let bytes = writer.finish()?;
    let shard = Shard {
        blocks: BlockRange { first: range.first, last },
        head,
        sha256: checksum(&bytes),
        bytes: bytes.len() as u64,
        transactions: own.transactions,
        gas: own.gas,
        headers,
        contracts: Some(contracts.put(store)?),
    };
    store.put(&shard.name(), bytes)?;
    Ok(shard)
}
