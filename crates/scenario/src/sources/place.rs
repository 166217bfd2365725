//! Where a source is, and which Foundry project it is compiled as a part of.

use super::forge::Forge;
use std::{
    fs, io,
    path::{Component, Path, PathBuf},
};

pub(super) struct Place {
    /// The folder of whoever names the source.
    origin: PathBuf,
    /// Absolute, with its links as they are: a project may link to its sources.
    pub(super) as_named: PathBuf,
    /// With its links followed.
    pub(super) real: PathBuf,
}

impl Place {
    /// `source` already has `folder` in front, unless it is absolute.
    pub(super) fn of(folder: &Path, source: &Path) -> io::Result<Self> {
        let origin = fs::canonicalize(Path::new(".").join(folder))?;
        let real = fs::canonicalize(source)?;
        let mut as_named =
            without_dots(&origin.join(source.strip_prefix(folder).unwrap_or(source)));
        // A step up from a linked folder leads elsewhere than its name suggests.
        if fs::canonicalize(&as_named).ok().as_ref() != Some(&real) {
            as_named.clone_from(&real);
        }
        Ok(Self { origin, as_named, real })
    }

    /// The projects to try. That of the origin comes first if the source is among its own or its
    /// libraries', which mostly have settings of their own that forge passes over.
    pub(super) fn roots(&self) -> Vec<&Path> {
        let mut roots =
            Vec::from_iter(self.as_named.ancestors().skip(1).filter(|own| is_root(own)));
        if let Some(home) = self.origin.ancestors().find(|own| is_root(own))
            && roots.first() != Some(&home)
            && let Ok(folders) = Forge::at(home).and_then(|forge| forge.source_folders())
            && folders.iter().any(|folder| self.as_named.starts_with(without_dots(folder)))
        {
            roots.retain(|root| *root != home);
            roots.insert(0, home);
        }
        roots
    }
}

fn is_root(folder: &Path) -> bool {
    let has = |name: &str| folder.join(name).exists();
    has("foundry.toml") || has("lib") && (has("remappings.txt") || has(".gitmodules"))
}

fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => _ = plain.pop(),
            part => plain.push(part),
        }
    }
    plain
}
