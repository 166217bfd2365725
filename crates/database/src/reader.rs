//! Opening a database without changing it, and only if it is whole.

use crate::{
    Damage, DatabaseError, Schema, database_in, journal,
    ledger::Ledger,
    listing::{self, Generation},
    salvage,
};
use parking_lot::Mutex;
use rocksdb::{DB, LiveFile};
use std::{
    collections::BTreeSet,
    fs,
    ops::Deref,
    path::Path,
    sync::atomic::{AtomicU64, Ordering},
    thread,
    time::{Duration, Instant, SystemTime},
};

/// A writer can change the files between any two steps of opening them.
const ATTEMPTS: usize = 100;
const PAUSE: Duration = Duration::from_millis(10);
/// The least that RocksDB takes. With a limit, it reads few files as it opens.
const FEW_OPEN_FILES: i32 = 20;
/// A glance misses a file that is damaged in place, so all are looked at this often.
const GLANCE_LASTS: Duration = Duration::from_millis(100);
/// The step of FAT's clock.
const COARSEST_FILE_TIME: Duration = Duration::from_secs(2);

/// Read access to a database that a writer in another process may have open.
#[derive(Debug)]
pub struct Reader {
    /// A secondary instance, which can take in later writes. A read-only one cannot.
    database: DB,
    generation: Generation,
    /// The most that its logs and manifests have held. A writer only adds to them.
    journal_bytes: AtomicU64,
    /// What those held when it last began to catch up.
    bytes_taken_in: AtomicU64,
    caught_up: Mutex<Option<(Glance, Instant)>>,
    ledger: Option<Ledger>,
    has_lost_tail: bool,
}

/// Changes with every commit, and with every file that is added or deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Glance {
    folder_changed: SystemTime,
    journal_bytes: u64,
}

impl Reader {
    /// Opens the database in `folder`, which must have all that it had synced.
    pub fn open(folder: &Path, schema: &Schema) -> Result<Self, DatabaseError> {
        if salvage::ready_in(folder).exists() {
            return Err(Damage::UnfinishedRepair.into());
        }
        let path = database_in(folder);
        for _ in 0..ATTEMPTS {
            let generation = Generation::of(&path);
            let manifest_bytes = generation.manifest_bytes();
            let ledger = Ledger::read(folder);
            let opened = open_whole(&path, schema, ledger);
            let is_settled = Generation::of(&path) == generation;
            match opened {
                Ok(database) if is_settled => {
                    let found = database.latest_sequence_number();
                    let has_lost_tail = ledger.is_some_and(|ledger| found < ledger.written);
                    let journal_bytes = generation.journal_bytes().into();
                    return Ok(Self {
                        database,
                        generation,
                        journal_bytes,
                        bytes_taken_in: AtomicU64::new(0),
                        caught_up: Mutex::default(),
                        ledger,
                        has_lost_tail,
                    });
                }
                Err(error) if is_settled && generation.manifest_bytes() == manifest_bytes => {
                    return Err(error);
                }
                _ => thread::sleep(PAUSE),
            }
        }
        Err(DatabaseError::Restless(folder.to_owned()))
    }

    /// Takes in what has been committed since. `false` if only a new `Reader` can do that.
    #[must_use]
    pub fn catch_up(&self) -> bool {
        let glance = self.glance();
        let is_current = || Generation::of(self.database.path()) == self.generation;
        let has_caught_up =
            is_current() && self.read_journals() && self.has_its_files() && is_current();
        *self.caught_up.lock() = glance.filter(|_| has_caught_up).map(|it| (it, Instant::now()));
        has_caught_up
    }

    /// Whether nothing has been committed, added or deleted since it lately caught up. This is far
    /// quicker than catching up, which looks at every file.
    pub fn is_current(&self) -> bool {
        let caught_up = *self.caught_up.lock();
        caught_up
            .is_some_and(|(then, at)| at.elapsed() < GLANCE_LASTS && self.glance() == Some(then))
    }

    /// `None` while the folder's time could stay the same through another change.
    fn glance(&self) -> Option<Glance> {
        let folder_changed = fs::metadata(self.database.path()).ok()?.modified().ok()?;
        (folder_changed.elapsed().ok()? > COARSEST_FILE_TIME)
            .then(|| Glance { folder_changed, journal_bytes: self.generation.journal_bytes() })
    }

    /// Every commit adds to a journal, and measuring those takes far less time than reading them.
    fn read_journals(&self) -> bool {
        let journal_bytes = self.generation.journal_bytes();
        if self.bytes_taken_in.load(Ordering::Acquire) == journal_bytes {
            return true;
        }
        let is_read = self.database.try_catch_up_with_primary().is_ok();
        if is_read {
            self.bytes_taken_in.store(journal_bytes, Ordering::Release);
        }
        is_read
    }

    /// An open database goes on reading files that have been deleted, and what it has cached.
    fn has_its_files(&self) -> bool {
        let journal_bytes = self.generation.journal_bytes();
        let is_whole = |files: Vec<LiveFile>| first_flawed(self.database.path(), &files).is_none();
        self.journal_bytes.fetch_max(journal_bytes, Ordering::Relaxed) <= journal_bytes
            && self.database.live_files().is_ok_and(is_whole)
    }

    /// Tells this database from one that takes its place. Those of release 0.1.0 have none.
    pub fn identity(&self) -> Option<u64> {
        self.ledger.map(|ledger| ledger.identity)
    }

    /// Whether writes after the last sync are gone, as after a power cut.
    pub const fn has_lost_tail(&self) -> bool {
        self.has_lost_tail
    }
}

impl Deref for Reader {
    type Target = DB;

    fn deref(&self) -> &DB {
        &self.database
    }
}

fn open_whole(path: &Path, schema: &Schema, ledger: Option<Ledger>) -> Result<DB, DatabaseError> {
    // Opening it would create the folder.
    if !path.is_dir() {
        return Err(Damage::NoDatabase.into());
    }
    if let Some(journal) = journal::find_trap(path) {
        return Err(Damage::Record(journal).into());
    }
    let expected = expected_files(path, schema)?;
    // Its own folder is only ever used for a log, and ours goes elsewhere.
    let database = DB::open_cf_descriptors_as_secondary(
        &schema.options(path),
        path,
        path,
        schema.tables_of(path),
    )
    .map_err(DatabaseError::of_opening)?;

    // A secondary passes over files that it cannot open.
    let opened = BTreeSet::from_iter(database.live_files()?.into_iter().map(|file| file.name));
    let unopened = Vec::from_iter(expected.into_iter().filter(|file| !opened.contains(&file.name)));
    if let Some(file) = unopened.first() {
        return Err(first_flawed(path, &unopened).unwrap_or_else(|| unopenable(file)).into());
    }

    let committed = match ledger {
        Some(ledger) => ledger.synced,
        // Without a ledger, files that the manifest has forgotten are the only witnesses.
        None => {
            let mut strays = listing::files(path, "sst");
            strays.retain(|stray| !opened.iter().any(|name| stray.ends_with(&name[1..])));
            salvage::latest_sequence_in(&strays, schema)?
        }
    };
    if database.latest_sequence_number() < committed {
        return Err(Damage::Shortfall.into());
    }
    Ok(database)
}

/// The table files that the manifest names. It and the logs must be sound.
fn expected_files(path: &Path, schema: &Schema) -> Result<Vec<LiveFile>, DatabaseError> {
    let mut options = schema.options(path);
    options.set_max_open_files(FEW_OPEN_FILES);
    match DB::open_cf_descriptors_read_only(&options, path, schema.tables_of(path), false) {
        Ok(strict) => Ok(strict.live_files()?),
        Err(error) => {
            let lenient = salvage::open_leniently(path, schema);
            let files = lenient.and_then(|lenient| lenient.live_files().ok()).unwrap_or_default();
            Err(first_flawed(path, &files)
                .map_or_else(|| DatabaseError::of_opening(error), Into::into))
        }
    }
}

fn first_flawed(database: &Path, files: &[LiveFile]) -> Option<Damage> {
    files.iter().find_map(|file| Some(damage(file, flaw(database, file)?)))
}

/// One file that cannot be opened takes all that were written together with it.
fn unopenable(file: &LiveFile) -> Damage {
    damage(file, "cannot be read, or another that was written with it")
}

/// What is wrong with a table file, as far as its size tells.
pub(crate) fn flaw(database: &Path, file: &LiveFile) -> Option<&'static str> {
    match fs::metadata(database.join(file.name.trim_start_matches('/'))) {
        Err(_) => Some("is missing"),
        Ok(found) if found.len() < file.size as u64 => Some("has lost its end"),
        Ok(_) => None,
    }
}

fn damage(file: &LiveFile, problem: &'static str) -> Damage {
    Damage::File { name: file.name.clone(), table: file.column_family_name.clone(), problem }
}
