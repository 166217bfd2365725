//! Compilers' output, kept from one run to the next.
//!
//! An entry is named by a hash of the whole request, and lists the hash of each file that the
//! compiler has read itself. Times of modification play no part in whether a source is the same.

use super::{Request, entries};
use alloy_primitives::{B256, keccak256};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::{
    borrow::Cow,
    collections::BTreeMap,
    env, fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

/// Changes with what an entry holds.
const FORMAT: u32 = 1;
/// Above this, the entries that were written first are removed.
const MAX_BYTES: u64 = 256 << 20;

#[derive(Debug)]
pub(super) struct Cache {
    folder: PathBuf,
}

/// In a file, it follows its own hash.
#[derive(Serialize, Deserialize)]
struct Entry<'a> {
    /// Each place where an import may be, with the hash of the file there, if there is one.
    imports: BTreeMap<PathBuf, Option<B256>>,
    output: Cow<'a, Value>,
}

fn hash_of(file: &Path) -> Option<B256> {
    fs::read(file).ok().map(keccak256)
}

impl Cache {
    pub(super) fn of_user() -> Option<Self> {
        let named =
            env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|own| own.is_absolute());
        let caches = named.or_else(|| Some(env::home_dir()?.join(".cache")))?;
        Some(Self { folder: caches.join("substate/compiled") })
    }

    fn path(&self, request: &Request) -> PathBuf {
        self.folder.join(format!("{:x}", keccak256(format!("{FORMAT} {}", request.identity()))))
    }

    pub(super) fn get(&self, request: &Request) -> Option<Value> {
        let bytes = fs::read(self.path(request)).ok()?;
        let (checksum, json) = bytes.split_first_chunk::<32>()?;
        if keccak256(json) != checksum {
            return None;
        }
        let entry: Entry<'_> = serde_json::from_slice(json).ok()?;
        let is_current = entry.imports.iter().all(|(file, hash)| hash_of(file) == *hash);
        is_current.then(|| entry.output.into_owned())
    }

    pub(super) fn put(&self, request: &Request, output: &Value) -> io::Result<()> {
        let entry = Entry { imports: imports(request, output)?, output: Cow::Borrowed(output) };
        let json = serde_json::to_vec(&entry)?;
        fs::create_dir_all(&self.folder)?;
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(keccak256(&json).as_slice())?;
        file.write_all(&json)?;
        file.persist(self.path(request))?;
        self.trim()
    }

    fn trim(&self) -> io::Result<()> {
        let files = fs::read_dir(&self.folder)?.flatten();
        let files = files.filter_map(|file| Some((file.path(), file.metadata().ok()?)));
        let mut kept_bytes = 0;
        for (path, metadata) in files.sorted_by_key(|(_, own)| own.modified().ok()).rev() {
            kept_bytes += metadata.len();
            if kept_bytes > MAX_BYTES {
                fs::remove_file(path)?;
            }
        }
        Ok(())
    }
}

/// The files behind the sources that the input lacks. Each must still be as solc has read it.
fn imports(request: &Request, output: &Value) -> io::Result<BTreeMap<PathBuf, Option<B256>>> {
    let mut contracts = entries(&output["contracts"][&request.unit]);
    let metadata = contracts.find_map(|(_, contract)| contract["metadata"].as_str());
    let metadata: Value = metadata.map(serde_json::from_str).transpose()?.unwrap_or_default();
    let mut imports = BTreeMap::new();
    for (unit, _) in entries(&output["sources"]) {
        if request.input["sources"].get(unit).is_some() {
            continue;
        }
        let folders = [&request.folder].into_iter().chain(&request.include_paths);
        let files = folders.map(|folder| folder.join(unit));
        let hashes = BTreeMap::from_iter(files.map(|file| (file.clone(), hash_of(&file))));
        let compiled = B256::deserialize(&metadata["sources"][unit]["keccak256"])?;
        if hashes.values().flatten().all_equal_value().ok() != Some(&compiled) {
            return Err(io::Error::other(format!("{unit} is not as it was compiled")));
        }
        imports.extend(hashes);
    }
    Ok(imports)
}
