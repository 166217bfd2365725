//! The job store's folder: claiming it, upgrading it, and following it when it is replaced.

use super::{Changes, NEXT_ID_KEY, Part, StoreError};
use rocksdb::{ColumnFamilyDescriptor, DB, DBCompressionType, IteratorMode, Options};
use serde_json::Value;
use std::{
    fs::{self, TryLockError},
    path::{Path, PathBuf},
};
use substate_database::{
    Damage, DatabaseError, Format, Marker, Occupant, Reader, Replacement, Schema, Writer,
};
use substate_model::BlockRanges;

pub(super) const FORMAT: Format = Format { kind: "substate jobs", version: 2 };

/// Whether a folder is a job store, sound or not.
pub fn is_job_store(folder: &Path) -> bool {
    FORMAT.is_in(folder)
}

pub(super) fn schema() -> Schema {
    let table_options = |_: &[&str]| {
        let mut options = Options::default();
        options.set_compression_type(DBCompressionType::None);
        // Starting up replays the log, which is as long as this.
        options.set_write_buffer_size(4 << 20);
        vec![ColumnFamilyDescriptor::new("default", options)]
    };
    Schema { tables: vec!["default"], later_tables: Vec::new(), tune: |_| {}, table_options }
}

/// The lock on a folder that is a job store, or may become one.
pub(super) struct Claim {
    marker: Marker,
    version: u32,
}

impl Claim {
    fn new(folder: &Path) -> Result<Self, StoreError> {
        let path = folder.to_owned();
        let version = match FORMAT.inspect(folder).map_err(StoreError::in_folder(folder))? {
            Occupant::Nothing => FORMAT.version,
            Occupant::Store(version) => version,
            Occupant::UnknownVersion(found) => {
                return Err(StoreError::UnknownVersion { path, found });
            }
            Occupant::Foreign => return Err(StoreError::Foreign(path)),
        };
        Ok(Self { marker: lock(folder)?, version })
    }

    /// Writes the `FORMAT` file again if that is what is damaged.
    pub(super) fn for_repair(folder: &Path) -> Result<Self, StoreError> {
        if !is_job_store(folder) {
            if !folder.join("rows").is_dir() || !substate_database::exists(folder) {
                return Err(StoreError::Foreign(folder.to_owned()));
            }
            if FORMAT.inspect(folder).is_ok_and(|found| found == Occupant::Foreign) {
                lock(folder)?.stamp().map_err(StoreError::in_folder(folder))?;
            }
        }
        Self::new(folder)
    }
}

fn lock(folder: &Path) -> Result<Marker, StoreError> {
    FORMAT.lock(folder).map_err(|error| match error {
        TryLockError::WouldBlock => StoreError::Locked(folder.to_owned()),
        TryLockError::Error(source) => StoreError::in_folder(folder)(source),
    })
}

/// A job store's database, open for writing and in the current format.
pub(super) struct Opened {
    pub(super) database: Writer,
    /// The folder's path, as RocksDB was given it.
    spelling: PathBuf,
    /// Declared last, so that the database is closed before another server may open it.
    _claim: Claim,
}

impl Opened {
    pub(super) fn at(folder: &Path) -> Result<Self, StoreError> {
        Self::behind(Claim::new(folder)?, folder)
    }

    fn behind(claim: Claim, folder: &Path) -> Result<Self, StoreError> {
        let name_damage = |error| match error {
            DatabaseError::Damaged(damage) => {
                StoreError::DamagedStore { path: folder.to_owned(), damage }
            }
            error => error.into(),
        };
        if claim.version == 1 {
            check_format_1(folder).map_err(name_damage)?;
        }
        let database = Writer::open(folder, &schema()).map_err(name_damage)?;
        if database.has_lost_tail() {
            tracing::warn!(
                "the job store {} has lost its last writes, as after a power cut; its jobs go on \
                 from earlier checkpoints",
                folder.display()
            );
        }
        fs::create_dir_all(folder.join("rows"))?;
        if claim.version < FORMAT.version {
            separate_ranges(&database)?;
            claim.marker.stamp().map_err(StoreError::in_folder(folder))?;
        }
        Ok(Self { database, spelling: folder.to_owned(), _claim: claim })
    }

    /// Writes its jobs into `folder`, which has taken the place of its own.
    pub(super) fn copy_to(&self, folder: &Path) -> Result<Self, StoreError> {
        // Making the folders above it could get in the way of whoever is restoring them.
        if let Some(parent) = folder.parent().filter(|parent| !parent.as_os_str().is_empty()) {
            fs::metadata(parent).map_err(StoreError::in_folder(folder))?;
        }
        let claim = Claim::new(folder)?;
        let replacement = Replacement::begin(folder)?;
        let copy = Writer::open(replacement.path(), &schema())?;
        for row in self.database.iterator(IteratorMode::Start) {
            let (key, value) = row?;
            copy.put(key, value)?;
        }
        drop(copy);
        let aside = replacement.commit()?;
        // RocksDB refuses a path that the process has open, so this one is spelled another way.
        let opened = Self::behind(claim, &self.spelling.join("."))?;
        tracing::warn!("{} was replaced; its jobs are kept, but not their rows", folder.display());
        if aside.exists() {
            tracing::warn!("the jobs that had taken their place are in {}", aside.display());
        }
        Ok(opened)
    }
}

/// Format 1 has no ledger, so the files of rows are the only witnesses of jobs that it has lost.
fn check_format_1(folder: &Path) -> Result<(), DatabaseError> {
    if substate_database::exists(folder) {
        let reader = Reader::open(folder, &schema())?;
        if !rows_of_lost_jobs(folder, &reader).is_empty() {
            return Err(Damage::Shortfall.into());
        }
    }
    Ok(())
}

/// The files of rows whose jobs the database has never heard of. It remembers deleted ones.
pub(super) fn rows_of_lost_jobs(folder: &Path, database: &DB) -> Vec<PathBuf> {
    let stored = database.get(NEXT_ID_KEY).ok().flatten();
    let next_id = stored.and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or(1);
    let is_lost = |path: &PathBuf| {
        let id = path.file_prefix().and_then(|id| id.to_str()?.parse::<u64>().ok());
        id.is_some_and(|id| id >= next_id && matches!(database.get(Part::Entry.of(id)), Ok(None)))
    };
    let files = fs::read_dir(folder.join("rows")).into_iter().flatten().flatten();
    files.map(|file| file.path()).filter(is_lost).collect()
}

/// Format 1 wrote two blocks as `100,200`, which is refused now as it could be one number.
fn separate_ranges(database: &Writer) -> Result<(), StoreError> {
    let mut changes = Changes::default();
    for row in database.iterator(IteratorMode::Start) {
        let (key, json) = row?;
        if Part::Request.id_in(&key).is_some()
            && let mut request = serde_json::from_slice::<Value>(&json)?
            && let Some(Value::String(blocks)) = request.get_mut("blocks")
            && blocks.parse::<BlockRanges>().is_err()
        {
            *blocks = blocks.replace(',', ", ");
            changes.put(key, &request);
        }
    }
    database.commit(changes.0)?;
    Ok(database.sync()?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::Store;
    use serde_json::json;

    #[test]
    fn two_blocks_of_a_format_1_request_stay_two_blocks() {
        let folder = tempfile::tempdir().unwrap();
        let mut changes = Changes::default();
        changes.put(Part::Request.of(1), &json!({ "type": "replay", "blocks": "100,200" }));
        Store::open(folder.path()).unwrap().write(changes).unwrap();
        fs::write(folder.path().join("FORMAT"), "substate jobs 1\n").unwrap();

        let store = Store::open(folder.path()).unwrap();
        let request: Value = store.get(Part::Request.of(1)).unwrap().unwrap();
        let blocks: BlockRanges = request["blocks"].as_str().unwrap().parse().unwrap();
        assert_eq!(Vec::from_iter(blocks.numbers()), [100, 200]);
        assert_eq!(FORMAT.inspect(folder.path()).unwrap(), Occupant::Store(2));
    }
}
