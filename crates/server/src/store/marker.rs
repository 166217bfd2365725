//! The job store's `FORMAT` file, which is also its lock.

use super::StoreError;
use std::{
    fs::{self, File, TryLockError},
    io::Read,
    os::unix::fs::FileExt,
    path::Path,
};

const NAME: &str = "FORMAT";
pub(super) const FORMAT: &str = "substate jobs 2";
const FIRST_FORMAT: &str = "substate jobs 1";

/// Whether a folder is a job store, sound or not.
pub fn is_job_store(folder: &Path) -> bool {
    let marker = Some(folder.join(NAME)).filter(|path| path.is_file());
    marker.and_then(|path| read(&File::open(path).ok()?).ok()).is_some_and(|text| is_known(&text))
}

fn is_known(format: &str) -> bool {
    [FORMAT, FIRST_FORMAT].contains(&format)
}

fn read(marker: &File) -> std::io::Result<String> {
    let mut bytes = Vec::new();
    marker.take(64).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).trim().to_owned())
}

/// The lock on a job store's folder.
pub(super) struct Marker {
    file: File,
    pub(super) is_outdated: bool,
}

impl Marker {
    /// Locks the folder, after making sure that it is ours or empty.
    pub(super) fn claim(folder: &Path) -> Result<Self, StoreError> {
        let unusable = StoreError::in_folder(folder);
        fs::create_dir_all(folder).map_err(&unusable)?;
        let entries = fs::read_dir(folder).map_err(&unusable)?;
        let is_bare = entries.flatten().all(|entry| entry.file_name() == "lost+found");
        if !is_bare && !folder.join(NAME).exists() {
            return Err(StoreError::Foreign(folder.to_owned()));
        }
        let mut marker = Self::lock(folder)?;
        match &*read(&marker.file).map_err(&unusable)? {
            "" => marker.stamp().map_err(&unusable)?,
            FORMAT => {}
            FIRST_FORMAT => marker.is_outdated = true,
            _ => return Err(StoreError::Foreign(folder.to_owned())),
        }
        Ok(marker)
    }

    fn lock(folder: &Path) -> Result<Self, StoreError> {
        let unusable = StoreError::in_folder(folder);
        let mut options = File::options();
        let file =
            options.read(true).write(true).create(true).truncate(false).open(folder.join(NAME));
        let file = file.map_err(&unusable)?;
        file.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => StoreError::Locked(folder.to_owned()),
            TryLockError::Error(source) => unusable(source),
        })?;
        Ok(Self { file, is_outdated: false })
    }

    /// Like [`Marker::claim`], but it writes the file again if that is what is damaged.
    pub(super) fn claim_for_repair(folder: &Path) -> Result<Self, StoreError> {
        if !is_job_store(folder) {
            if !folder.join("rows").is_dir() || !substate_database::exists(folder) {
                return Err(StoreError::Foreign(folder.to_owned()));
            }
            Self::lock(folder)?.stamp().map_err(StoreError::in_folder(folder))?;
        }
        Self::claim(folder)
    }

    /// Writes the current version in place.
    pub(super) fn stamp(&self) -> std::io::Result<()> {
        self.file.write_all_at(format!("{FORMAT}\n").as_bytes(), 0)?;
        self.file.sync_all()
    }
}
