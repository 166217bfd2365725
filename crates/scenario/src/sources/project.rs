//! Where a source's imports lead when forge cannot be asked, as in a Hardhat project.

use super::read;
use std::{
    fs,
    path::{Path, PathBuf},
};

const MARKERS: [&str; 3] = ["foundry.toml", "remappings.txt", "package.json"];

pub(super) struct Project {
    /// The folder that solc runs in.
    pub(super) root: PathBuf,
    /// solc's name for the source.
    pub(super) unit: String,
    /// Of two with one prefix, the later holds.
    pub(super) remappings: Vec<String>,
}

fn folders_in(folder: &Path) -> impl Iterator<Item = (String, PathBuf)> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries
        .map(|entry| (entry.file_name().to_string_lossy().into_owned(), entry.path()))
        .filter(|(name, path)| path.is_dir() && !name.starts_with('.'))
}

impl Project {
    /// `source` is a canonical path.
    pub(super) fn around(source: &Path) -> Result<Self, String> {
        let folder = source.parent().unwrap_or(source);
        let marked =
            folder.ancestors().find(|own| MARKERS.iter().any(|marker| own.join(marker).is_file()));
        let root = marked.unwrap_or(folder);
        // An import cannot climb above a relative name, so one is used only inside a project.
        let name = |path: &Path| {
            marked
                .and_then(|root| path.strip_prefix(root).ok())
                .unwrap_or(path)
                .display()
                .to_string()
        };

        let outermost_first = Vec::from_iter(root.ancestors()).into_iter().rev();
        let packages = outermost_first.flat_map(|own| folders_in(&own.join("node_modules")));
        let libraries = folders_in(&root.join("lib")).map(|(own, path)| {
            (own, Some(path.join("src")).filter(|src| src.is_dir()).unwrap_or(path))
        });
        let mut remappings = Vec::from_iter(
            packages.chain(libraries).map(|(own, path)| format!("{own}/={}/", name(&path))),
        );
        remappings.sort_by(|a, b| a.split('=').next().cmp(&b.split('=').next()));

        let optional = |file| {
            Some(root.join(file))
                .filter(|path| path.is_file())
                .map_or(Ok(String::new()), |path| read(&path))
        };
        remappings.extend(
            optional("remappings.txt")?
                .lines()
                .map(str::trim)
                .filter(|line| line.contains('='))
                .map(String::from),
        );
        let settings: serde_json::Value = toml::from_str(&optional("foundry.toml")?)
            .map_err(|error| format!("foundry.toml: {}", error.message()))?;
        remappings.extend(
            super::items(&settings["profile"]["default"]["remappings"])
                .filter_map(|line| line.as_str().map(String::from)),
        );
        Ok(Self { unit: name(source), root: root.to_owned(), remappings })
    }
}
