use crate::SampleError;
use atomic_write_file::AtomicWriteFile;
use std::{
    fs,
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
};

/// A file that gets its name only when it is complete, and is removed if dropped before.
pub(crate) struct StagedFile {
    path: PathBuf,
    writer: BufWriter<AtomicWriteFile>,
}

impl StagedFile {
    pub(crate) fn create(folder: &Path, name: &str) -> Result<Self, SampleError> {
        let path = folder.join(name);
        fs::create_dir_all(folder).map_err(cannot_write(folder))?;
        let file = AtomicWriteFile::open(&path);
        Ok(Self { writer: BufWriter::new(file.map_err(cannot_write(&path))?), path })
    }

    pub(crate) fn append(
        &mut self,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<(), SampleError> {
        write(&mut self.writer).map_err(cannot_write(&self.path))
    }

    pub(crate) fn finish(self) -> Result<PathBuf, SampleError> {
        let file = self.writer.into_inner().map_err(cannot_write(&self.path))?;
        file.commit().map_err(cannot_write(&self.path))?;
        Ok(self.path)
    }
}

fn cannot_write<E: Into<io::Error>>(path: &Path) -> impl FnOnce(E) -> SampleError {
    move |error| SampleError::Write { path: path.to_owned(), source: error.into() }
}
