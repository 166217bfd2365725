use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

/// A folder that gets its name only when it is whole, and is removed if it is dropped before.
///
/// A process that is killed leaves it in plain sight, and the next attempt takes it over.
#[derive(Debug)]
pub struct StagedFolder {
    staging: PathBuf,
    target: PathBuf,
    _lock: File,
}

impl StagedFolder {
    /// Makes an empty folder beside `target`, and the folders above it.
    pub fn create(target: &Path) -> io::Result<Self> {
        let target: PathBuf = std::path::absolute(target)?.components().collect();
        let staging = target.with_added_extension("substate-partial");
        fs::create_dir_all(&staging)?;
        let lock = File::open(&staging)?;
        lock.try_lock().map_err(|_| io::Error::other("another process is making this folder"))?;
        let staged = Self { staging, target, _lock: lock };
        if staged.path().exists() {
            fs::remove_dir_all(staged.path())?;
        }
        fs::create_dir(staged.path())?;
        Ok(staged)
    }

    /// Where to put its files.
    pub fn path(&self) -> PathBuf {
        self.staging.join("content")
    }

    /// Gives it its name.
    pub fn commit(self) -> io::Result<()> {
        fs::rename(self.path(), &self.target)?;
        self.target.parent().map_or(Ok(()), |parent| File::open(parent)?.sync_all())
    }
}

impl Drop for StagedFolder {
    fn drop(&mut self) {
        // What cannot be removed now is taken over by the next attempt.
        let _ = fs::remove_dir_all(&self.staging);
    }
}
