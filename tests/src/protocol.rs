//! The small vulnerable protocols in `tests/protocols`, each with a repaired twin.

use crate::Stage;
use alloy_primitives::Address;
use std::{
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};
use substate_model::Status;
use substate_scenario::{BrowserSettings, Document, Host, Sources};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/protocols");
/// In a protocol's scenario, what follows this line is the attack, and no ordinary use.
const ATTACK: &str = "# attack";

/// A source with its fault, or else repaired: lines that end in `// fault` give way to those that
/// start with `// fix:`.
pub fn version_of(source: &str, is_repaired: bool) -> String {
    let lines = source.lines().map(|line| match line.trim().strip_prefix("// fix:") {
        _ if !is_repaired => line,
        _ if line.ends_with("// fault") => "",
        fix => fix.unwrap_or(line),
    });
    Vec::from_iter(lines).join("\n")
}

/// One protocol. Like all else here, its methods panic if they cannot do their work.
#[derive(Clone, Debug)]
pub struct Protocol {
    /// The name of its files.
    pub name: String,
    folder: PathBuf,
}

impl Protocol {
    /// Those that the fuzzer was developed on.
    pub fn tuning() -> Vec<Self> {
        Self::all_in("tuning")
    }

    /// Those that it was only measured on.
    pub fn held_out() -> Vec<Self> {
        Self::all_in("held-out")
    }

    fn all_in(half: &str) -> Vec<Self> {
        let folder = Path::new(FOLDER).join(half);
        let files = fs::read_dir(&folder).expect("it is in the repository").flatten();
        let names =
            files.filter_map(|it| Some(it.file_name().to_str()?.strip_suffix(".sol")?.to_owned()));
        let mut all = Vec::from_iter(names.map(|name| Self { name, folder: folder.clone() }));
        all.sort_by(|one, other| one.name.cmp(&other.name));
        all
    }

    /// Puts one version into a folder, and returns the file of its ordinary use. Beside that is
    /// `attack.yaml`, which goes on to the attack. `openzeppelin` is the package's `node_modules`.
    pub fn write(&self, root: &Path, is_repaired: bool, openzeppelin: &Path) -> PathBuf {
        let read = |path: PathBuf| fs::read_to_string(path).expect("it is in the repository");
        let source = read(self.folder.join(&self.name).with_extension("sol"));
        let scenario = read(self.folder.join(&self.name).with_extension("yaml"));
        let ordinary = scenario.lines().take_while(|line| *line != ATTACK);
        let ordinary = Vec::from_iter(ordinary.filter(|line| !line.starts_with("  helper:")));
        fs::create_dir_all(root.join("src")).expect("the folder can be written");
        symlink(openzeppelin, root.join("node_modules")).expect("the folder is new");
        for (name, text) in [
            ("common.sol".into(), read(Path::new(FOLDER).join("common.sol"))),
            (format!("src/{}.sol", self.name), version_of(&source, is_repaired)),
            ("src/setup.yaml".into(), ordinary.join("\n")),
            ("src/attack.yaml".into(), scenario),
        ] {
            fs::write(root.join(name), text).expect("the folder can be written");
        }
        root.join("src/setup.yaml")
    }
}

/// Records what a scenario does as a history. Returns the address of its contract `target`.
pub fn record_scenario(file: &Path, solc: &Path, archive: &Path) -> Address {
    let host = Host {
        sources: Some(&Sources::new(Some(solc.into()))),
        history: None,
        browser: &BrowserSettings::default(),
        report_bytes: &Default::default(),
        cancel: &false.into(),
    };
    let setup = Document::read(file).and_then(|it| it.set_up(&host)).expect("the scenario passes");
    let mut stage = Stage::new(archive);
    setup.accounts.iter().for_each(|account| stage.fund(*account));
    let mut time = setup.transactions[0].env.timestamp;
    for tx in setup.transactions {
        stage.wait(tx.env.timestamp - std::mem::replace(&mut time, tx.env.timestamp));
        let message = tx.message;
        let output = stage.send(message.from, message.to, message.data, message.value.to());
        assert_eq!(output.status, Status::Success, "a step of {} fails", file.display());
    }
    setup.symbols.book.address("target").expect("it has a target")
}
