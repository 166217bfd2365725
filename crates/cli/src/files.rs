//! Files that users name. Every error starts with the file's path.

use crate::output::{self, Output};
use eyre::WrapErr;
use serde::de::DeserializeOwned;
use std::{
    io::Write,
    path::{Path, PathBuf},
};
use substate_files::{parse_toml, read_text};
use substate_jobs::{Document, JobError, Json};
use substate_model::{TxListEntry, TxTable, parse_tx_list};
use substate_rows::ParquetTable;

pub(crate) fn read<T>(path: &Path, parse: impl FnOnce(&str) -> eyre::Result<T>) -> eyre::Result<T> {
    output::protect(path);
    let parsed = read_text(path).map_err(eyre::Report::from).and_then(|text| parse(&text));
    parsed.wrap_err_with(|| path.display().to_string())
}

pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> eyre::Result<T> {
    read(path, |text| Ok(serde_json::from_str(text)?))
}

pub(crate) fn read_toml<T: DeserializeOwned>(path: &Path) -> eyre::Result<T> {
    read(path, |text| parse_toml(text).map_err(eyre::Report::msg))
}

/// Reads a list or a table of transactions, as text or as Parquet.
pub(crate) fn read_tx_list(path: &Path) -> eyre::Result<Vec<TxListEntry>> {
    let in_file = || path.display().to_string();
    let Some(rows) = ParquetTable::open(path).wrap_err_with(in_file)? else {
        return read(path, |text| Ok(parse_tx_list(text)?));
    };
    output::protect(path);
    transactions_in(rows).wrap_err_with(in_file)
}

fn transactions_in(rows: ParquetTable) -> eyre::Result<Vec<TxListEntry>> {
    let mut table = TxTable::new(rows.names())?;
    for cells in rows {
        table.add_row(cells?)?;
    }
    Ok(table.finish()?)
}

/// Creates the folders above it too.
pub(crate) fn write(path: &Path, content: impl AsRef<[u8]>) -> eyre::Result<()> {
    let written = Output::create(path)
        .and_then(|mut file| file.write_all(content.as_ref()).and_then(|()| file.commit()));
    written.wrap_err_with(|| path.display().to_string())
}

/// A few digits that tell one content from another, for a file's name.
pub(crate) fn fingerprint(content: &str) -> String {
    alloy_primitives::hex::encode(&alloy_primitives::keccak256(content)[..4])
}

/// The files that the fields of a request were read from.
pub(crate) struct Documents(Vec<(String, PathBuf)>);

impl Documents {
    /// Puts each file's text in the place of its path.
    pub(crate) fn read_into(request: &mut Json) -> eyre::Result<Self> {
        let mut paths = Vec::new();
        for (name, field) in request {
            if let Some(path) = Document::path_in(field).map(Path::to_owned) {
                *field = read(&path, |text| Ok(text.into()))?;
                paths.push((name.clone(), path));
            }
        }
        Ok(Self(paths))
    }

    /// Puts the path of the file that a field came from before a complaint about that field.
    pub(crate) fn blame<T>(&self, result: Result<T, impl Into<eyre::Report>>) -> eyre::Result<T> {
        result.map_err(Into::into).map_err(|error| {
            let Some(JobError::Invalid { field, .. }) = error.downcast_ref() else { return error };
            match self.0.iter().find(|(name, _)| name == field) {
                Some((_, path)) => error.wrap_err(path.display().to_string()),
                None => error,
            }
        })
    }
}
