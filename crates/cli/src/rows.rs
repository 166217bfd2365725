//! A job's rows, written to a file that appears only when it is whole.

use crate::progress::Bar;
use eyre::WrapErr;
use std::{
    fs,
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
};
use substate_interop::{RowEncoder, RowFormat};
use substate_jobs::{Monitor, Progress};
use tempfile::NamedTempFile;

#[derive(Debug, Default, clap::Args)]
#[command(next_help_heading = "Output")]
pub(crate) struct RowsArgs {
    /// Also write a row for each transaction: .csv, .parquet, or else JSON Lines
    #[arg(long, value_name = "FILE")]
    pub(crate) rows: Option<PathBuf>,
}

struct Output {
    encoder: RowEncoder,
    file: BufWriter<NamedTempFile>,
    ready: Vec<u8>,
}

/// A progress bar, and the file for the rows if they are asked for.
pub(crate) struct Sink<'a> {
    pub(crate) bar: Bar,
    file: Option<(&'a Path, Output)>,
}

impl<'a> Sink<'a> {
    pub(crate) fn new(bar: Bar, RowsArgs { rows }: &'a RowsArgs) -> eyre::Result<Self> {
        let file = rows.as_deref().map(|path| {
            Output::create(path)
                .map(|output| (path, output))
                .wrap_err_with(|| path.display().to_string())
        });
        Ok(Self { bar, file: file.transpose()? })
    }

    pub(crate) fn finish(self) -> eyre::Result<()> {
        self.file.map_or(Ok(()), |(path, output)| {
            output.persist(path).wrap_err_with(|| path.display().to_string())
        })
    }
}

/// A pipe or a device takes the bytes, and must not be replaced.
fn is_special(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok_and(|old| !old.is_file())
}

impl Output {
    fn create(path: &Path) -> io::Result<Self> {
        let folder = if is_special(path) {
            std::env::temp_dir()
        } else {
            path.parent().unwrap_or(path).to_owned()
        };
        fs::create_dir_all(&folder)?;
        // Made as any other file is, and not for its owner alone.
        let file = tempfile::Builder::new().make_in(folder, |name| fs::File::create_new(name))?;
        Ok(Self {
            encoder: RowEncoder::new(RowFormat::of(path)),
            file: BufWriter::new(file),
            ready: Vec::new(),
        })
    }

    fn push(&mut self, line: &[u8]) -> io::Result<()> {
        self.encoder.push(line, &mut self.ready)?;
        self.file.write_all(self.ready.drain(..).as_slice())
    }

    fn persist(mut self, path: &Path) -> io::Result<()> {
        self.encoder.finish(&mut self.ready)?;
        self.file.write_all(&self.ready)?;
        let file = self.file.into_inner()?;
        if is_special(path) {
            return io::copy(&mut file.reopen()?, &mut fs::File::create(path)?).map(drop);
        }
        Ok(file.persist(path).map(drop)?)
    }
}

impl Monitor for Sink<'_> {
    fn progress(&mut self, progress: Progress) {
        self.bar.progress(progress);
    }

    fn wants_row(&mut self, _: bool) -> bool {
        self.file.is_some()
    }

    fn row(&mut self, line: &[u8]) -> io::Result<()> {
        self.file.as_mut().map_or(Ok(()), |(_, output)| output.push(line))
    }
}
