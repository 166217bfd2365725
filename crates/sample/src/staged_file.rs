use crate::SampleError;
use std::{
    fs,
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
};
use tempfile::NamedTempFile;

/// A file that gets its name only when it is complete, and is removed if dropped before.
pub(crate) struct StagedFile {
    path: PathBuf,
    writer: BufWriter<NamedTempFile>,
}

impl StagedFile {
    pub(crate) fn create(folder: &Path, name: &str) -> Result<Self, SampleError> {
        let path = folder.join(name);
        fs::create_dir_all(folder).map_err(cannot_write(folder))?;
        // `make_in` keeps the usual permissions, where a temporary file would be private.
        let file = tempfile::Builder::new().make_in(folder, |path| fs::File::create_new(path));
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
        file.persist(&self.path).map_err(cannot_write(&self.path))?;
        Ok(self.path)
    }
}

fn cannot_write<E: Into<io::Error>>(path: &Path) -> impl FnOnce(E) -> SampleError {
    move |error| SampleError::Write { path: path.to_owned(), source: error.into() }
}
