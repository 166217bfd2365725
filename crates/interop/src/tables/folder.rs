//! An export's folder: a subfolder of files for each table, and a manifest of the ranges that are whole.

use super::part::TABLES;
use crate::{InteropError, at};
use alloy_primitives::{B256, keccak256};
use atomic_write_file::AtomicWriteFile;
use serde::{Deserialize, Serialize};
use std::{
    collections::BTreeSet,
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};
use substate_archive::{Archive, ArchiveError};
use substate_model::{BlockRange, BlockRanges, Selection, TxPosition};
use substate_replayer::Plan;

const MANIFEST: &str = "export.json";
/// It changes with the columns, since one table's files must all have the same.
const VERSION: u32 = 1;
/// Readers of a table's folder pass over a name that starts with a dot, or has another ending.
const PARTIAL_ENDING: &str = "partial";

#[derive(Serialize, Deserialize)]
struct Manifest {
    version: u32,
    /// The hash of the chain's first block.
    genesis_hash: B256,
    chain_id: u64,
    /// A hash of all conditions of the selection, but for the blocks that may be added later.
    selection: B256,
    parts: Vec<Finished>,
}

/// A range whose files are whole.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Finished {
    pub(super) name: String,
    /// The blocks whose selected transactions it has.
    pub(super) blocks: BlockRanges,
    /// The hash of the last, which a reorganisation would change.
    pub(super) hash: B256,
    pub(super) transactions: u64,
    /// Those whose calls are too large for the table.
    pub(super) without_calls: Vec<TxPosition>,
}

/// The folder, which no other export may use meanwhile.
pub(super) struct Folder<'a> {
    path: &'a Path,
    manifest: Manifest,
    _lock: File,
}

impl<'a> Folder<'a> {
    /// Takes a new or empty folder, or that of an earlier export of the same selection.
    pub(super) fn open(
        path: &'a Path,
        archive: &Archive,
        plan: &Plan,
    ) -> Result<Self, InteropError> {
        if path.is_file() {
            return Err(InteropError::Occupied(path.to_owned()));
        }
        let lock = fs::create_dir_all(path).and_then(|()| File::open(path)).map_err(at(path))?;
        lock.try_lock()
            .map_err(|_| at(path)(io::Error::other("another export is writing there")))?;
        let (genesis_hash, chain_id) = archive.chain()?.map_or_default(|chain| chain.identity());
        let new = Manifest {
            version: VERSION,
            genesis_hash,
            chain_id,
            selection: fingerprint(plan),
            parts: Vec::new(),
        };
        let manifest = match read_manifest(path)? {
            Some(earlier) => earlier
                .fitting(&new)
                .map_err(|reason| InteropError::Unextendable { path: path.to_owned(), reason })?,
            None if fs::read_dir(path).map_err(at(path))?.next().is_none() => new,
            None => return Err(InteropError::Occupied(path.to_owned())),
        };
        let mut folder = Self { path, manifest, _lock: lock };
        folder.forget_spoilt(archive)?;
        folder.save().and_then(|()| folder.tidy()).map_err(at(path))?;
        Ok(folder)
    }

    pub(super) fn parts(&self) -> &[Finished] {
        &self.manifest.parts
    }

    /// Gives the files of a range their names, and then lists it as whole.
    pub(super) fn add(&mut self, part: Finished) -> io::Result<()> {
        for table in TABLES {
            fs::rename(
                partial_file(self.path, table, &part.name),
                whole_file(self.path, table, &part.name),
            )?;
        }
        self.manifest.parts.push(part);
        self.save()
    }

    /// Removes the files of every range that is not listed as whole.
    pub(super) fn tidy(&self) -> io::Result<()> {
        for table in TABLES {
            let whole = BTreeSet::from_iter(
                self.parts().iter().map(|part| whole_file(self.path, table, &part.name)),
            );
            let folder = table_folder(self.path, table);
            fs::create_dir_all(&folder)?;
            for entry in fs::read_dir(folder)? {
                let file = entry?.path();
                if is_ours(&file) && !whole.contains(&file) {
                    fs::remove_file(file)?;
                }
            }
        }
        Ok(())
    }

    /// A range is written again if a file of it is gone, or if the archive now has other blocks there.
    fn forget_spoilt(&mut self, archive: &Archive) -> Result<(), ArchiveError> {
        for part in std::mem::take(&mut self.manifest.parts) {
            let now = archive.summary(part.blocks.last().unwrap_or(0))?;
            if now.is_none_or(|block| block.hash == part.hash)
                && TABLES.iter().all(|table| whole_file(self.path, table, &part.name).is_file())
            {
                self.manifest.parts.push(part);
            }
        }
        Ok(())
    }

    fn save(&self) -> io::Result<()> {
        let mut file = AtomicWriteFile::open(self.path.join(MANIFEST))?;
        file.write_all(&serde_json::to_vec_pretty(&self.manifest)?)?;
        file.commit()
    }
}

impl Manifest {
    fn fitting(self, new: &Self) -> Result<Self, &'static str> {
        if self.version != new.version {
            Err("has the tables of another version")
        } else if (self.genesis_hash, self.chain_id) != (new.genesis_hash, new.chain_id) {
            Err("has the tables of another chain")
        } else if self.selection != new.selection && !self.parts.is_empty() {
            Err(
                "has the tables of another selection, and only blocks can be added, unless to a sample",
            )
        } else {
            Ok(Self { selection: new.selection, ..self })
        }
    }
}

fn read_manifest(folder: &Path) -> Result<Option<Manifest>, InteropError> {
    let path = folder.join(MANIFEST);
    match fs::read(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        text => text.and_then(|text| Ok(serde_json::from_slice(&text)?)).map_err(at(&path)),
    }
}

fn fingerprint(plan: &Plan) -> B256 {
    let mut selection = Selection { blocks: None, allow_gaps: false, ..plan.selection().clone() };
    selection.address.sort_unstable();
    selection.kind.sort_unstable_by_key(ToString::to_string);
    // A sample of other blocks has other transactions of the same blocks.
    if selection.sample.is_some() {
        selection.blocks = Some(plan.ranges().clone());
    }
    keccak256(serde_json::to_vec(&selection).expect("a selection has only text keys"))
}

pub(super) fn name_of(BlockRange { first, last }: BlockRange) -> String {
    format!("{first:08}_to_{last:08}")
}

/// A table's folder is named as a file is, so that a reader takes it for one.
fn table_folder(export: &Path, table: &str) -> PathBuf {
    export.join(format!("{table}.parquet"))
}

fn whole_file(export: &Path, table: &str, name: &str) -> PathBuf {
    table_folder(export, table).join(format!("{name}.parquet"))
}

pub(super) fn partial_file(export: &Path, table: &str, name: &str) -> PathBuf {
    table_folder(export, table).join(format!(".{name}.{PARTIAL_ENDING}"))
}

/// Whether a file has the name of a range, whole or not.
fn is_ours(file: &Path) -> bool {
    let stem = file.file_stem().unwrap_or_default().to_string_lossy();
    let numbers = stem.trim_start_matches('.').split_once("_to_");
    numbers.is_some_and(|(first, last)| first.parse::<u64>().is_ok() && last.parse::<u64>().is_ok())
        && file.extension().is_some_and(|ending| ending == "parquet" || ending == PARTIAL_ENDING)
}
