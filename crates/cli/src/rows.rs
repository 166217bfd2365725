//! A job's rows, written to a file that appears only when it is whole.

use crate::progress::Bar;
use eyre::WrapErr;
use std::{
    fs,
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
};
use substate_jobs::{CsvRows, Monitor, Progress};
use tempfile::NamedTempFile;

#[derive(Debug, Default, clap::Args)]
#[command(next_help_heading = "Output")]
pub(crate) struct RowsArgs {
    /// Also write a row for each transaction: CSV if FILE ends in .csv, otherwise JSON Lines
    #[arg(long, value_name = "FILE")]
    pub(crate) rows: Option<PathBuf>,
}

enum Output {
    JsonLines(BufWriter<NamedTempFile>),
    Csv(Box<csv::Writer<NamedTempFile>>, CsvRows),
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

impl Output {
    fn create(path: &Path) -> io::Result<Self> {
        let folder = path.parent().unwrap_or(path);
        fs::create_dir_all(folder)?;
        // Made as any other file is, and not for its owner alone.
        let file = tempfile::Builder::new().make_in(folder, |name| fs::File::create_new(name))?;
        Ok(if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("csv")) {
            Self::Csv(csv::Writer::from_writer(file).into(), CsvRows::default())
        } else {
            Self::JsonLines(BufWriter::new(file))
        })
    }

    fn persist(self, path: &Path) -> io::Result<()> {
        let file = match self {
            Self::JsonLines(writer) => writer.into_inner()?,
            Self::Csv(writer, _) => writer.into_inner().map_err(csv::IntoInnerError::into_error)?,
        };
        // A pipe or a device takes the bytes, and must not be replaced.
        if fs::symlink_metadata(path).is_ok_and(|old| !old.is_file()) {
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
        match &mut self.file {
            Some((_, Output::JsonLines(writer))) => writer.write_all(line),
            Some((_, Output::Csv(writer, rows))) => rows.write(line, writer),
            None => Ok(()),
        }
    }
}
