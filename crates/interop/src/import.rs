//! Importing the peers' databases and exported files, block by block.

use crate::{
    InteropError, at,
    leveldb::{self, Borrowed, CODE_PREFIX, Damage, SUBSTATE_PREFIX},
    peer::{self, complete},
};
use alloy_primitives::{B256, Bytes, keccak256, map::B256Map};
use itertools::Itertools;
use quick_cache::sync::Cache;
use serde::Serialize;
use std::{
    fs, io,
    ops::ControlFlow,
    path::{Path, PathBuf},
};
use substate_archive::{ArchiveError, EncodedBlock, Writer};
use substate_evm::Code;
use substate_model::{BlockRanges, BlockRecord, Chain, TxPosition};
use substate_replayer::{ByCodeSize, ReplayError, map_in_order, thread_pool};

/// Aida stores changes outside transactions from this index on.
const FIRST_PSEUDO_INDEX: u32 = 99_999;
pub(crate) const LISTED_REFUSALS: usize = 10_000;
const MAX_FILE_BYTES: u64 = 256 << 20;
const CHECKED_CODE_BYTES: u64 = 64 << 20;

type Rows = Box<dyn Iterator<Item = (TxPosition, io::Result<Vec<u8>>)>>;

/// A database of record-replay or Aida, or a folder of record-replay's exported files.
#[expect(missing_debug_implementations, reason = "it holds a database")]
pub struct PeerSource {
    path: PathBuf,
    /// Those of one block come together.
    rows: Rows,
    /// A database with code, and what comes before a hash in its keys.
    code: Option<(Borrowed, &'static [u8])>,
    _substates: Option<Borrowed>,
    damage: Damage,
}

/// What an import has done.
#[derive(Clone, Debug, Default, Serialize)]
pub struct ImportSummary {
    /// Blocks stored.
    pub blocks: u64,
    /// Their transactions.
    pub transactions: u64,
    /// Blocks that the archive already had.
    pub skipped: u64,
    /// Transactions that do not replay as recorded, or cannot be read.
    pub mismatched: u64,
    /// The blocks that those are in. None of them is stored.
    pub refused_blocks: u64,
    /// The first 10,000 of those transactions.
    pub mismatches: Vec<Refusal>,
}

/// A transaction that is not taken, and why.
#[derive(Clone, Debug, Serialize)]
pub struct Refusal {
    /// Which one.
    #[serde(flatten)]
    pub position: TxPosition,
    /// What is wrong.
    pub problem: String,
}

impl PeerSource {
    /// Reads nothing but what it takes to tell the layout, and never changes the source.
    pub fn open(path: &Path, first_block: u64) -> Result<Self, InteropError> {
        let damage = Damage::default();
        let found = Self::find(path, first_block, &damage);
        (damage.check().and(found).map_err(at(path))?)
            .ok_or_else(|| InteropError::NoSubstates(path.to_owned()))
    }

    fn find(path: &Path, first_block: u64, damage: &Damage) -> io::Result<Option<Self>> {
        let (rows, code, substates): (Rows, _, _) = if leveldb::is_database(path) {
            let mut database = Borrowed::open(path, damage)?;
            let rows = database
                .rows(&leveldb::substate_key(TxPosition { block: first_block, index: 0 }))?
                .map_while(|(key, value)| {
                    let ([block, index], []) = key.strip_prefix(SUBSTATE_PREFIX)?.as_chunks()
                    else {
                        return None;
                    };
                    Some((
                        TxPosition {
                            block: u64::from_be_bytes(*block),
                            index: u64::from_be_bytes(*index).try_into().unwrap_or(u32::MAX),
                        },
                        Ok(value),
                    ))
                });
            (Box::new(rows), Some((database, CODE_PREFIX)), None)
        } else if leveldb::is_database(&path.join("substate")) {
            let mut database = Borrowed::open(&path.join("substate"), damage)?;
            let rows = database.rows(&[])?.filter_map(|(key, value)| {
                Some((position_in(str::from_utf8(&key).ok()?)?, Ok(value)))
            });
            (
                Box::new(rows),
                Some((Borrowed::open(&path.join("code"), damage)?, &[][..])),
                Some(database),
            )
        } else {
            let paths = if path.is_file() {
                vec![path.to_owned()]
            } else {
                fs::read_dir(path)?.map_ok(|entry| entry.path()).try_collect()?
            };
            let named = paths.into_iter().filter_map(|file| {
                Some((position_in(file.file_name()?.to_str()?.strip_prefix("substate_")?)?, file))
            });
            // `unhashed` sorts last, and is the one with code.
            let files = named
                .sorted_by(|(a, one), (b, other)| a.cmp(b).then(other.cmp(one)))
                .dedup_by(|(a, _), (b, _)| a == b);
            (Box::new(files.map(|(position, file)| (position, read_file(&file)))), None, None)
        };
        let mut rows = rows.peekable();
        Ok(rows.peek().is_some().then(|| Self {
            path: path.to_owned(),
            rows: Box::new(rows),
            code,
            _substates: substates,
            damage: damage.clone(),
        }))
    }
}

fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    if path.metadata()?.len() > MAX_FILE_BYTES {
        Err(io::Error::other("its file is over 256 MiB"))
    } else {
        fs::read(path)
    }
}

/// From `BLOCK_INDEX`, with anything after another underscore.
fn position_in(name: &str) -> Option<TxPosition> {
    let (block, index) = name.split(['_', '.']).next_tuple()?;
    Some(TxPosition { block: block.parse().ok()?, index: index.parse().ok()? })
}

/// One block as it was read, with the code that it names.
struct Raw {
    substates: Vec<(TxPosition, Result<peer::Substate, String>)>,
    /// The code that an earlier block has named too.
    checked_code: B256Map<Code>,
    unchecked_code: B256Map<Vec<u8>>,
}

/// Recent code that has the hash which it is filed under. Busy contracts are in nearly every block.
type CheckedCode = Cache<B256, Code, ByCodeSize>;

/// One block whose transactions all replay as the source has them.
struct Converted {
    block: Result<EncodedBlock, ArchiveError>,
    code: B256Map<Code>,
}

/// Imports the `wanted` blocks that the archive lacks. `go_on` is told of each, and can stop it.
pub fn import(
    source: PeerSource,
    writer: &mut Writer,
    wanted: &BlockRanges,
    workers: usize,
    mut go_on: impl FnMut(&ImportSummary) -> ControlFlow<()>,
) -> Result<ImportSummary, InteropError> {
    let PeerSource { path, rows, mut code, _substates, damage } = source;
    let archive = writer.archive().clone();
    let chain = writer.chain().clone();
    let mut summary = ImportSummary::default();
    // The keys of the oldest layout are text, and so out of order.
    let rows = rows.take_while(|(position, _)| {
        _substates.is_some() || wanted.last().is_some_and(|last| position.block <= last)
    });
    let held = archive.ranges()?;
    let groups = rows
        .filter(|(position, _)| {
            wanted.contains(position.block) && position.index < FIRST_PSEUDO_INDEX
        })
        .chunk_by(|(position, _)| position.block);
    let checked = CheckedCode::with_weighter(4096, CHECKED_CODE_BYTES, ByCodeSize);
    // `None` stands for a block that the archive has.
    let blocks = groups.into_iter().map(|(number, rows)| {
        let read = |(position, bytes): (_, io::Result<Vec<u8>>)| {
            (
                position,
                bytes
                    .map_err(|error| error.to_string())
                    .and_then(|bytes| peer::Substate::read(&bytes)),
            )
        };
        let substates = (!held.contains(number))
            .then(|| rows.map(read).sorted_by_key(|(position, _)| *position).collect_vec())?;
        let hashes = substates
            .iter()
            .flat_map(|(_, substate)| substate.iter().flat_map(peer::Substate::code_hashes))
            .filter_map(|hash| B256::try_from(hash).ok());
        let mut checked_code = B256Map::default();
        let mut unchecked_code = B256Map::default();
        for hash in hashes.unique() {
            if let Some(known) = checked.get(&hash) {
                checked_code.insert(hash, known);
                continue;
            }
            let own = code
                .as_mut()
                .and_then(|(database, prefix)| database.get(&[prefix, hash.as_slice()].concat()));
            if let Some(found) = own.or_else(|| archive.code(hash).ok().map(|code| code.to_vec())) {
                unchecked_code.insert(hash, found);
            }
        }
        Some(Raw { substates, checked_code, unchecked_code })
    });
    // By the time a block is whole, the row after it has been read, and so has any damage between.
    let blocks = blocks.take_while(|_| damage.check().is_ok());
    let pool = thread_pool("import", workers).map_err(ReplayError::from)?;
    let ending = map_in_order(
        &pool,
        4,
        blocks,
        |raw| raw.map(|raw| convert(raw, &chain, &checked)),
        |converted| {
            for block in converted {
                match block {
                    None => summary.skipped += 1,
                    Some(Ok(Converted { block, code })) => {
                        let block = block?;
                        let mut write = writer.begin()?;
                        write.put_block(&block, |hash| {
                            code.get(&hash).map(|code| Bytes::copy_from_slice(code.bytes()))
                        })?;
                        write.commit()?;
                        summary.blocks += 1;
                        summary.transactions += block.record().transactions.len() as u64;
                    }
                    Some(Err(refusals)) => {
                        summary.refused_blocks += 1;
                        summary.mismatched += refusals.len() as u64;
                        summary.mismatches.extend(refusals);
                        summary.mismatches.truncate(LISTED_REFUSALS);
                    }
                }
                if go_on(&summary).is_break() {
                    return Err(InteropError::from(ReplayError::Interrupted));
                }
            }
            Ok(())
        },
    );
    writer.flush()?;
    ending?;
    damage.check().map_err(at(&path))?;
    if summary.blocks + summary.skipped + summary.refused_blocks == 0 {
        Err(InteropError::NoSubstates(path))
    } else {
        Ok(summary)
    }
}

/// The block's own hash stays zero, which marks it as a peer's.
fn convert(raw: Raw, chain: &Chain, checked: &CheckedCode) -> Result<Converted, Vec<Refusal>> {
    let mut code = raw.checked_code;
    for (hash, bytes) in raw.unchecked_code {
        if keccak256(&bytes) == hash {
            let genuine = Code::new(bytes.into());
            checked.insert(hash, genuine.clone());
            code.insert(hash, genuine);
        }
    }
    let mut record = BlockRecord::default();
    let mut refusals = Vec::new();
    let mut next = 0;
    for (position, substate) in raw.substates {
        if position.index != next {
            refusals.push(Refusal {
                position: TxPosition { index: next, ..position },
                problem: "the source lacks it, and has later ones of its block".into(),
            });
        }
        next = position.index + 1;
        // A hash takes the signature, which the peers do not keep.
        let hash = keccak256(format!("imported {position}"));
        match substate.and_then(|substate| complete(&substate, hash, chain, &mut code)) {
            Ok((env, _))
                if env.number != position.block
                    || !record.transactions.is_empty() && env != record.env =>
            {
                refusals.push(Refusal {
                    position,
                    problem: "its block's values are not those of the block that it is filed under"
                        .into(),
                });
            }
            Ok((env, substate)) => {
                record.env = env;
                record.transactions.push(substate);
            }
            Err(problem) => refusals.push(Refusal { position, problem }),
        }
    }
    record.unknown_code =
        record.code_hashes().filter(|hash| !code.contains_key(hash)).unique().collect();
    if refusals.is_empty() {
        Ok(Converted { block: EncodedBlock::new(&record), code })
    } else {
        Err(refusals)
    }
}
