//! Files that users name. Every error starts with the file's path.

use eyre::WrapErr;
use serde::de::DeserializeOwned;
use std::{fs, path::Path};
use substate_recorder::read_text;

pub(crate) fn read<T>(path: &Path, parse: impl FnOnce(&str) -> eyre::Result<T>) -> eyre::Result<T> {
    let parsed = read_text(path).map_err(eyre::Report::from).and_then(|text| parse(&text));
    parsed.wrap_err_with(|| path.display().to_string())
}

pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> eyre::Result<T> {
    read(path, |text| Ok(serde_json::from_str(text)?))
}

pub(crate) fn read_toml<T: DeserializeOwned>(path: &Path) -> eyre::Result<T> {
    // The library's own report quotes the line, which may hold a token or a node's key.
    read(path, |text| {
        toml::from_str(text).map_err(|error| {
            let before = &text[..error.span().map_or(0, |span| span.start)];
            eyre::eyre!("line {}: {}", before.split('\n').count(), error.message())
        })
    })
}

/// Creates the folders above it too.
pub(crate) fn write(path: &Path, content: impl AsRef<[u8]>) -> eyre::Result<()> {
    let folders = path.parent().map_or(Ok(()), fs::create_dir_all);
    folders.and_then(|()| fs::write(path, content)).wrap_err_with(|| path.display().to_string())
}
