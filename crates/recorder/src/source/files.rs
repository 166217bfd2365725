use crate::{InputError, RecordError};
use std::path::{Path, PathBuf};
use substate_files::open;
use walkdir::WalkDir;

const CHAIN_ENDINGS: [&str; 5] = [".rlp", ".blocks", ".bin", ".era1", ".ere"];

/// The input files among some paths, by what they hold.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Files {
    /// Blocks with their pre-state or witness, in JSON.
    Bundles(Vec<PathBuf>),
    /// Consecutive blocks, as `geth export`, era1 or ere files.
    Chain(Vec<PathBuf>),
}

impl Files {
    /// A file is told by its content. In a folder only the usual endings count, and chain files
    /// win, because the JSON beside them is a genesis or a description.
    pub fn find(paths: &[PathBuf]) -> Result<Self, RecordError> {
        let mut bundles = Vec::new();
        let mut chain = Vec::new();
        for path in paths {
            let in_file = RecordError::in_file::<InputError>(path);
            if !path.is_dir() {
                if is_text(path).map_err(in_file)? { &mut bundles } else { &mut chain }
                    .push(path.clone());
                continue;
            }
            let chain_files = files_in(path, &CHAIN_ENDINGS).map_err(&in_file)?;
            let json_files = files_in(path, &[".json"]).map_err(&in_file)?;
            match (chain_files.is_empty(), json_files.is_empty()) {
                (false, _) => chain.extend(chain_files),
                (true, false) => bundles.extend(json_files),
                (true, true) => {
                    let problem =
                        "the folder has no .json, .rlp, .blocks, .bin, .era1 or .ere file";
                    return Err(in_file(InputError::Invalid(problem.into())));
                }
            }
        }
        match (bundles.first(), chain.first()) {
            (Some(bundle), Some(chain)) => Err(RecordError::Usage(format!(
                "{} is a block bundle and {} is a chain file; record one kind at a time",
                bundle.display(),
                chain.display()
            ))),
            (Some(_), None) => Ok(Self::Bundles(bundles)),
            (None, _) => Ok(Self::Chain(chain)),
        }
    }
}

/// The files under a folder that have one of the endings, packed or not, with numbers in order.
pub(crate) fn files_in(folder: &Path, endings: &[&str]) -> Result<Vec<PathBuf>, InputError> {
    let name = |entry: &walkdir::DirEntry| entry.file_name().to_string_lossy().to_lowercase();
    let entries = WalkDir::new(folder)
        .follow_links(true)
        .sort_by(move |a, b| natord::compare(&name(a), &name(b)))
        .into_iter()
        .filter_entry(|entry| entry.depth() == 0 || !name(entry).starts_with('.'));
    let mut files = Vec::new();
    for entry in entries {
        let entry = entry.map_err(std::io::Error::from)?;
        let name = name(&entry);
        let unpacked = name.trim_end_matches(".gz").trim_end_matches(".zst");
        if entry.file_type().is_file() && endings.iter().any(|ending| unpacked.ends_with(ending)) {
            files.push(entry.into_path());
        }
    }
    Ok(files)
}

/// JSON begins with a brace, white space or a byte order mark; no block and no era file does.
fn is_text(path: &Path) -> Result<bool, InputError> {
    match open(path)?.fill_buf()?.first() {
        Some(first) => Ok(b"{ \t\r\n\xef\xfe\xff".contains(first)),
        None => Err(InputError::Invalid("the file is empty".into())),
    }
}
