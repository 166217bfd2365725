//! Files that a command writes. None may take the place of an input or of another, or lie in a store.

use atomic_write_file::AtomicWriteFile;
use eyre::WrapErr;
use std::{
    collections::BTreeSet,
    fs::{self, File, Metadata},
    io::{self, Seek, Write},
    os::{fd::AsFd, unix::fs::MetadataExt},
    path::{Path, PathBuf},
    sync::Mutex,
};

/// The device and inode of every file that the command has read.
static INPUTS: Mutex<Vec<(u64, u64)>> = Mutex::new(Vec::new());
/// The path of every file that it writes.
static OUTPUTS: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

/// Keeps outputs from replacing a file.
pub(crate) fn protect(input: &Path) {
    let file = fs::metadata(input).ok().filter(Metadata::is_file);
    INPUTS.lock().expect("no holder panics").extend(file.as_ref().map(identity));
}

/// Lets an output replace a file that was read, because it is the next version of that.
pub(crate) fn release(input: &Path) {
    let released = fs::metadata(input).ok().as_ref().map(identity);
    INPUTS.lock().expect("no holder panics").retain(|input| Some(*input) != released);
}

fn identity(file: &Metadata) -> (u64, u64) {
    (file.dev(), file.ino())
}

/// Bytes that reach their place only when they are whole. On Linux, a kill leaves nothing behind.
pub(crate) enum Output {
    File(AtomicWriteFile),
    /// A pipe, a device or an open descriptor takes the bytes, and is never replaced or cut.
    Stream {
        stream: File,
        waiting: File,
    },
}

impl Output {
    /// Creates the folders above it too.
    pub(crate) fn create(path: &Path) -> io::Result<Self> {
        if let Ok(existing) = fs::metadata(path) {
            if INPUTS.lock().expect("no holder panics").contains(&identity(&existing)) {
                return Err(io::Error::other("it is an input of this command; name another file"));
            }
            if let Some(stream) = stream_behind(path, &existing)? {
                return Ok(Self::Stream { stream, waiting: tempfile::tempfile()? });
            }
        }
        let path = outside_archives(path)?;
        if substate_shards::is_published_file(&path) {
            return Err(io::Error::other("it belongs to published shards; name another file"));
        }
        if !OUTPUTS.lock().expect("no holder panics").insert(path.clone()) {
            return Err(io::Error::other("two outputs have this name; give each its own"));
        }
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        AtomicWriteFile::open(path).map(Self::File)
    }

    pub(crate) fn commit(self) -> io::Result<()> {
        match self {
            Self::File(file) => file.commit(),
            Self::Stream { mut stream, mut waiting } => {
                waiting.rewind()?;
                io::copy(&mut waiting, &mut stream).map(drop)
            }
        }
    }

    fn file(&mut self) -> &mut File {
        match self {
            Self::File(file) => file,
            Self::Stream { waiting, .. } => waiting,
        }
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file().flush()
    }
}

fn stream_behind(path: &Path, existing: &Metadata) -> io::Result<Option<File>> {
    // Opened anew, these would have a position of their own, and overwrite what is printed.
    for own in [io::stdout().as_fd(), io::stderr().as_fd()] {
        let own = File::from(own.try_clone_to_owned()?);
        if identity(&own.metadata()?) == identity(existing) {
            return Ok(Some(own));
        }
    }
    let is_descriptor = path.starts_with("/dev/fd") || path.starts_with("/proc");
    (is_descriptor || !existing.is_file())
        .then(|| File::options().append(true).open(path))
        .transpose()
}

/// The path with its links resolved, unless that is inside an archive or a job store.
pub(crate) fn outside_archives(path: &Path) -> io::Result<PathBuf> {
    let path = std::path::absolute(path)?;
    let resolved = path.ancestors().find_map(|base| {
        let rest = path.strip_prefix(base).ok()?;
        Some(base.canonicalize().ok()?.components().chain(rest.components()).collect())
    });
    let resolved: PathBuf = resolved.unwrap_or(path);
    let is_ours = |folder: &&Path| {
        substate_archive::is_archive(folder) || substate_server::is_job_store(folder)
    };
    match resolved.ancestors().skip(1).find(is_ours) {
        Some(folder) => Err(io::Error::other(format!(
            "it is inside {}, which holds an archive or jobs; name another place",
            folder.display()
        ))),
        None => Ok(resolved),
    }
}

/// Refuses a folder for a command's output that is inside an archive or a job store.
pub(crate) fn check_folder(folder: &Path) -> eyre::Result<()> {
    outside_archives(folder).map(drop).wrap_err_with(|| folder.display().to_string())
}
