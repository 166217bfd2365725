//! A job's rows, written to a file that appears only when it is whole.

use crate::{output::Output, progress::Bar};
use eyre::WrapErr;
use std::{
    io::{self, BufRead, BufWriter, Write},
    path::{Path, PathBuf},
};
use substate_interop::{RowEncoder, RowFormat};
use substate_jobs::{Monitor, Progress};

#[derive(Debug, Default, clap::Args)]
#[command(next_help_heading = "Output")]
pub(crate) struct RowsArgs {
    /// Also write a row for each transaction: .csv, .parquet, or else JSON Lines
    #[arg(long, value_name = "FILE")]
    pub(crate) rows: Option<PathBuf>,
}

struct RowFile {
    encoder: RowEncoder,
    file: BufWriter<Output>,
    line: Vec<u8>,
    ready: Vec<u8>,
}

/// A progress bar, and the file for the rows if they are asked for.
pub(crate) struct Sink<'a> {
    pub(crate) bar: Bar,
    file: Option<(&'a Path, RowFile)>,
}

impl<'a> Sink<'a> {
    pub(crate) fn new(bar: Bar, RowsArgs { rows }: &'a RowsArgs) -> eyre::Result<Self> {
        let file = rows.as_deref().map(|path| {
            RowFile::create(path)
                .map(|output| (path, output))
                .wrap_err_with(|| path.display().to_string())
        });
        Ok(Self { bar, file: file.transpose()? })
    }

    pub(crate) fn finish(self) -> eyre::Result<()> {
        self.file.map_or(Ok(()), |(path, output)| {
            output.finish().wrap_err_with(|| path.display().to_string())
        })
    }
}

impl RowFile {
    fn create(path: &Path) -> io::Result<Self> {
        Ok(Self {
            encoder: RowEncoder::new(RowFormat::of(path)),
            file: BufWriter::new(Output::create(path)?),
            line: Vec::new(),
            ready: Vec::new(),
        })
    }

    fn push(&mut self, line: &mut dyn BufRead) -> io::Result<()> {
        self.line.clear();
        line.read_to_end(&mut self.line)?;
        self.encoder.push(&self.line, &mut self.ready)?;
        self.file.write_all(self.ready.drain(..).as_slice())
    }

    fn finish(mut self) -> io::Result<()> {
        self.encoder.finish(&mut self.ready)?;
        self.file.write_all(&self.ready)?;
        self.file.into_inner().map_err(io::IntoInnerError::into_error)?.commit()
    }
}

impl Monitor for Sink<'_> {
    fn progress(&mut self, progress: Progress) {
        self.bar.progress(progress);
    }

    fn wants_rows(&self) -> bool {
        self.file.is_some()
    }

    fn row(&mut self, line: &mut dyn BufRead, _: bool) -> io::Result<()> {
        self.file.as_mut().map_or(Ok(()), |(_, output)| output.push(line))
    }
}
