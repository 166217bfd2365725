use crate::{console::Console, names::SolcArgs};
use itertools::Itertools;
use substate_jobs::Verdict;
use substate_report::{Cell, Table, print};
use substate_symbols::Interface;

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  substate variables examples/scenarios/contracts/Shop.json
  substate variables src/Market.sol:Pool")]
pub(crate) struct Args {
    /// A source, an artifact, a storage layout or a compiler's whole output, as FILE or FILE:Name
    contract: String,
    #[command(flatten)]
    solc: SolcArgs,
}

impl Args {
    pub(super) fn run(self, console: &Console) -> eyre::Result<Verdict> {
        let interface = self.solc.load(&self.contract)?.interface();
        if let Some(problem) =
            interface.unusable.iter().find(|own| own.starts_with("storageLayout"))
        {
            eyre::bail!("{}: {problem}", self.contract);
        }
        eyre::ensure!(
            interface.variables.is_some(),
            "{} has no storage layout. In foundry.toml, set extra_output = [\"storageLayout\"]; \
             in Hardhat, add \"storageLayout\" to the compiler's outputSelection; for Vyper, give \
             the output of -f combined_json or -f layout",
            self.contract
        );
        console.print(&interface, || describe(&interface)).map(|()| Verdict::Pass)
    }
}

fn describe(Interface { variables, constructor, functions, unusable, .. }: &Interface) -> String {
    let rows = variables.iter().flatten().map(|variable| {
        let mut kind = variable.kind.clone();
        if !variable.members.is_empty() {
            kind += &format!(": {}", variable.members.join(", "));
        }
        [&variable.path, &kind, &variable.slot].map(Cell::code)
    });
    let mut variables = print(&[Table::new("Variables", ["path", "type", "slot"], rows).into()]);
    if variables.is_empty() {
        variables = "It has no variables.".into();
    }
    let functions = [format!("constructor({})", constructor.join(", "))]
        .into_iter()
        .chain(functions.iter().cloned())
        .join("\n");
    let mut text = format!("{variables}\n\nFunctions\n{functions}");
    if !unusable.is_empty() {
        text += &format!("\n\nLeft out\n{}", unusable.join("\n"));
    }
    text
}
