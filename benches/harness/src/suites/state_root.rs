use crate::{
    bench::{Bench, Chain},
    figure::{Figure, Target, Unit, figure_table},
    measurements::Measurements,
    process::Run,
    reports::Record,
};
use comfy_table::Table;
use eyre::Result;
use substate_sample::Sample;
use thousands::Separable;

/// Ten times the accounts make each path in the trie about one node longer, so some growth is due.
const FLAT: Target = Target::AtMost(1.5);

pub(super) fn run(bench: &Bench) -> Result<Table> {
    let small = bench.short_sample();
    let large = small.with_accounts(10 * small.accounts());
    let small_chain = bench.chain(small)?;
    let large_chain = bench.chain(large)?;

    let [low, high, growth] = Measurements::gather(bench.long_rounds(), || {
        let low = seconds_per_block(bench, &small_chain)?;
        let high = seconds_per_block(bench, &large_chain)?;
        Ok([low, high, high / low])
    })?;
    let name = |sample: Sample| {
        format!("Per block: {} accounts", sample.accounts().separate_with_commas())
    };
    Ok(figure_table([
        Figure::new(name(small), Unit::Milliseconds, low),
        Figure::new(name(large), Unit::Milliseconds, high),
        Figure::new("Growth", Unit::Ratio, growth).with_target(FLAT),
    ]))
}

fn seconds_per_block(bench: &Bench, chain: &Chain) -> Result<f64> {
    let archive = bench.scratch()?;
    let record: Record = bench.record(chain, archive.path()).report()?;
    Ok(record.state_root_seconds / record.blocks as f64)
}
