//! Artifacts that name slots, calls, events and reverts, and how such names are printed.

use crate::format::{number, table};
use std::path::{Path, PathBuf};
use substate_scenario::Sources;
use substate_symbols::{Artifact, CallLine, Change, Explanation, Names};

#[derive(Debug, clap::Args)]
pub(crate) struct SolcArgs {
    /// The Solidity compiler, for a .sol file
    #[arg(long, env = "SUBSTATE_SOLC", value_name = "PROGRAM", default_value = "solc")]
    solc: PathBuf,
}

impl SolcArgs {
    pub(crate) fn sources(&self) -> Sources {
        Sources::new(self.solc.clone())
    }

    pub(crate) fn load(&self, reference: &str) -> eyre::Result<Artifact> {
        self.sources()
            .load(Path::new(""), reference, &Default::default())
            .map_err(eyre::Report::msg)
    }
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Names")]
pub(crate) struct NamesArgs {
    /// An artifact, ABI, storage layout or .sol file, by which to name slots, calls, events and
    /// reverts. Without an address, only its ABI is used, for every contract. Repeat it for more
    #[arg(long, visible_aliases = ["abi", "layout"], value_name = "[ADDRESS=]FILE")]
    names: Vec<String>,
    #[command(flatten)]
    solc: SolcArgs,
}

impl NamesArgs {
    /// `subject` is the one contract that the command is about, if it has one.
    pub(crate) fn resolve(
        &self,
        subject: &[alloy_primitives::Address],
    ) -> eyre::Result<Option<Names>> {
        let mut names = Names::default();
        for text in &self.names {
            let (address, file) =
                text.split_once('=').filter(|(start, _)| start.starts_with("0x")).unzip();
            let address = address
                .map(crate::selection::parse_address)
                .transpose()
                .map_err(eyre::Report::msg)?;
            let (address, file) = (
                address.or(subject.first().copied().filter(|_| subject.len() == 1)),
                file.unwrap_or(text),
            );
            let artifact = self.solc.load(file)?;
            if address.is_none() && artifact.has_layout() {
                tracing::warn!(
                    "slots stay raw unless the contract is given, as in --names ADDRESS={file}"
                );
            }
            names.add(address, artifact).map_err(|problem| eyre::eyre!("{file}: {problem}"))?;
        }
        Ok((!self.names.is_empty()).then_some(names))
    }
}

fn call(line: &CallLine) -> String {
    let mut text = match line.depth {
        0 => format!("{} calls {}", line.from, line.call),
        depth => format!(
            "{}{}{}",
            "  ".repeat(depth),
            if line.is_delegated {
                "delegates to "
            } else if line.call.starts_with("new ") {
                ""
            } else {
                "calls "
            },
            line.call
        ),
    };
    text.extend((line.value != "0").then(|| format!(" with {} wei", line.value)));
    text.extend(
        (!line.result.is_empty())
            .then(|| format!("{} {}", if line.succeeded { " ->" } else { " fails:" }, line.result)),
    );
    format!("{text} {}", crate::format::gas(line.gas_used, line.state_gas))
}

/// A row for each, with one value where it has not changed.
pub(crate) fn changes(changes: &[Change]) -> String {
    let row = |change: &Change| match &change.after {
        same if *same == change.before => [change.title(), same.clone()],
        after => [change.title(), format!("{} -> {after}", change.before)],
    };
    table(changes.iter().map(row), 2)
}

pub(crate) fn explanation(explanation: &Explanation) -> String {
    let mut lines = Vec::from_iter(explanation.calls.iter().map(call));
    lines.extend(
        (explanation.unlisted_calls > 0)
            .then(|| format!("and {} more calls", number(explanation.unlisted_calls))),
    );
    lines.extend(explanation.events.iter().map(|event| format!("emits {event}")));
    lines.extend((!explanation.changes.is_empty()).then(|| changes(&explanation.changes)));
    lines.join("\n")
}
