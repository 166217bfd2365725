//! Artifacts that name slots, calls, events and reverts.

use itertools::Itertools;
use std::path::{Path, PathBuf};
use substate_scenario::Sources;
use substate_symbols::{Artifact, Names};

#[derive(Debug, clap::Args)]
pub(crate) struct SolcArgs {
    /// The Solidity compiler, for a .sol file. By default, the one that forge picks in a Foundry
    /// project, or else solc on the PATH
    #[arg(long, env = "SUBSTATE_SOLC", value_name = "PROGRAM")]
    solc: Option<PathBuf>,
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
    pub(crate) solc: SolcArgs,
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
            let address =
                address.map(substate_jobs::parse_address).transpose().map_err(eyre::Report::msg)?;
            let address = address.or(subject.iter().copied().exactly_one().ok());
            let file = file.unwrap_or(text);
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
