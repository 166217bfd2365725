//! The small vulnerable protocols in `tests/protocols`, each with a repaired twin.

use crate::{Stage, compile_together};
use alloy_primitives::Address;
use std::{
    fs,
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

/// One version of a protocol, compiled. Like all else here, it panics if it cannot be made.
#[derive(Clone, Debug)]
pub struct Protocol {
    /// The name of its files.
    pub name: String,
    /// Whether the fuzzer was developed without it.
    pub is_held_out: bool,
    /// A scenario of its ordinary use.
    pub setup: PathBuf,
    /// The same scenario, going on to an attack that is written by hand.
    pub attack: PathBuf,
}

impl Protocol {
    /// Compiles them all into a folder. `node_modules` has OpenZeppelin's contracts.
    pub fn all(folder: &Path, is_repaired: bool, solc: &Path, node_modules: &Path) -> Vec<Self> {
        let read = |name: &str| {
            fs::read_to_string(Path::new(FOLDER).join(name)).expect("it is in the repository")
        };
        let write = |name: &str, text: String| {
            fs::write(folder.join(name), text).expect("the folder can be written");
            folder.join(name)
        };
        let mut sources = vec![("common.sol".to_owned(), read("common.sol"))];
        let mut all = Vec::new();
        for (half, is_held_out) in [("tuning", false), ("held-out", true)] {
            let files =
                fs::read_dir(Path::new(FOLDER).join(half)).expect("it is in the repository");
            let files = files.flatten().filter_map(|file| file.file_name().into_string().ok());
            let mut names =
                Vec::from_iter(files.filter_map(|it| it.strip_suffix(".sol").map(String::from)));
            names.sort();
            for name in names {
                let unit = format!("{half}/{name}.sol");
                sources.push((unit.clone(), version_of(&read(&unit), is_repaired)));
                // One run of solc for all of them takes a tenth of the time.
                let scenario = read(&format!("{half}/{name}.yaml"))
                    .replace("source: ../", "artifact: all.json:")
                    .replace("source: ", "artifact: all.json:");
                let ordinary = scenario.lines().take_while(|line| *line != ATTACK);
                let ordinary =
                    Vec::from_iter(ordinary.filter(|line| !line.starts_with("  helper:")));
                let setup = write(&format!("{name}.yaml"), ordinary.join("\n"));
                let attack = write(&format!("{name}-attack.yaml"), scenario);
                all.push(Self { name, is_held_out, setup, attack });
            }
        }
        write("all.json", compile_together(solc, &sources, node_modules).to_string());
        all
    }
}

/// Records what a scenario with artifacts does as a history. Returns the address of its contract `target`.
pub fn record_scenario(file: &Path, archive: &Path) -> Address {
    let host = Host {
        sources: Some(&Sources::new(None)),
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
