use crate::{
    bench::{Bench, unless_missing},
    figure::{Figure, Target, Unit, figure_table},
    measurements::Measurements,
    workload::Workload,
};
use comfy_table::Table;
use eyre::{Result, ensure};

pub(super) fn run(bench: &Bench) -> Result<Table> {
    let mut figures = Vec::new();
    for workload in unless_missing(Workload::mainnet_parts(bench))?.unwrap_or_default() {
        let [rates @ .., cold, warm] = compare(bench, &workload)?;
        figures.extend(rates.into_iter().chain([
            cold.with_target(Target::AtLeast(0.9)),
            warm.with_target(Target::AtLeast(1.3)),
        ]));
    }
    for (workload, bound) in [(Workload::generated(bench)?, 1.6), (Workload::proofs(bench)?, 1.5)] {
        let [rates @ .., cold, warm] = compare(bench, &workload)?;
        figures.extend(rates.into_iter().chain([cold.with_target(Target::AtLeast(bound)), warm]));
    }
    Ok(figure_table(figures))
}

fn compare(bench: &Bench, workload: &Workload) -> Result<[Figure; 5]> {
    let name = &workload.name;
    let [bare, cold, warm, cold_ratio, warm_ratio] =
        Measurements::gather(bench.options.rounds, || {
            let bare = workload.baseline(bench)?;
            let ours = workload.replay(bench, 1)?;
            ensure!(
                (bare.transactions, bare.gas) == (ours.transactions, ours.gas),
                "{name}: the baseline and the replayer did different work"
            );
            // Both ratios are to the baseline at its best.
            let bare = bare.warm();
            let cold = ours.cold();
            let warm = ours.warm();
            Ok([bare, cold, warm, cold / bare, warm / bare])
        })?;
    Ok([
        Figure::new(format!("{name}: bare revm"), Unit::TransactionsPerSecond, bare),
        Figure::new(format!("{name}: cold"), Unit::TransactionsPerSecond, cold),
        Figure::new(format!("{name}: warm"), Unit::TransactionsPerSecond, warm),
        Figure::new(format!("{name}: cold / bare revm"), Unit::Ratio, cold_ratio),
        Figure::new(format!("{name}: warm / bare revm"), Unit::Ratio, warm_ratio),
    ])
}
