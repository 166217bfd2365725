use crate::{
    bench::{Bench, Chain},
    figure::{Figure, Target, Unit, figure_table},
    measurements::Measurements,
    process::Run,
};
use comfy_table::Table;
use eyre::Result;
use std::process::Command;

pub(super) fn run(bench: &Bench) -> Result<Table> {
    // Finds out that geth is missing before a chain is generated for it.
    geth(bench).arg("version").run()?;
    let chain = bench.chain(bench.long_sample())?;

    let [theirs, ours, speed] = Measurements::gather(bench.long_rounds(), || {
        let theirs = geth_import_seconds(bench, &chain)?;
        let ours = bench.record(&chain, bench.scratch()?.path()).seconds()?;
        Ok([theirs, ours, theirs / ours])
    })?;
    Ok(figure_table([
        Figure::new("geth import", Unit::Seconds, theirs),
        Figure::new("substate record", Unit::Seconds, ours),
        Figure::new("Speed against geth", Unit::Ratio, speed).with_target(Target::AtLeast(1.5)),
    ]))
}

/// Leaves out loading the genesis state and the final compaction, both in geth's favour.
fn geth_import_seconds(bench: &Bench, chain: &Chain) -> Result<f64> {
    let data = bench.scratch()?;
    geth(bench).args(["init", "--datadir"]).args([data.path(), &chain.genesis]).run()?;
    geth(bench)
        .args(["import", "--nocompaction", "--datadir"])
        .args([data.path(), &chain.blocks])
        .seconds()
}

fn geth(bench: &Bench) -> Command {
    let mut geth = Command::new(bench.geth());
    geth.args(["--nodiscover", "--maxpeers", "0", "--nat", "none"]);
    geth
}
