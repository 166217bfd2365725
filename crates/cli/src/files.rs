//! Files that users name. Every error starts with the file's path.

use crate::output::{self, Output};
use eyre::WrapErr;
use serde::de::DeserializeOwned;
use std::{
    io::Write,
    path::{Path, PathBuf},
};
use substate_jobs::{JobError, parse_document, parse_toml};
use substate_recorder::read_text;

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

/// TOML or JSON.
pub(crate) fn read_document<T: DeserializeOwned>(path: &Path) -> eyre::Result<T> {
    read(path, |text| parse_document(text).map_err(eyre::Report::msg))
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

/// Puts the path of the file that a job's field came from before a complaint about that field.
pub(crate) fn blame<T, const N: usize>(
    result: eyre::Result<T>,
    files: [(&str, Option<PathBuf>); N],
) -> eyre::Result<T> {
    result.map_err(|error| {
        let is_blamed = |name: &str| matches!(error.downcast_ref(), Some(JobError::Invalid { field, .. }) if field == name);
        match files.into_iter().find_map(|(name, path)| path.filter(|_| is_blamed(name))) {
            Some(path) => error.wrap_err(path.display().to_string()),
            None => error,
        }
    })
}

/// Writes the form that the file's name asks for.
pub(crate) fn write_picture(
    path: &Path,
    dot: impl FnOnce() -> String,
    svg: impl FnOnce() -> String,
) -> eyre::Result<()> {
    match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("dot" | "gv") => write(path, dot()),
        Some("svg") => write(path, svg()),
        _ => eyre::bail!("{}: a graph's file name ends in .dot or .svg", path.display()),
    }
}
