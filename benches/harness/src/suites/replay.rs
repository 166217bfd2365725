use crate::{
    bench::{Bench, unless_missing},
    figure::{Unit, table},
    reports::Replay,
    workload::Workload,
};
use comfy_table::Table;
use eyre::{Result, ensure};

/// The least ratios to bare evm2 that a workload is to reach.
#[derive(Clone, Copy, Default)]
struct Targets {
    warm: Option<f64>,
    cold: Option<f64>,
}

/// The best transactions per second of each side. A neighbour on the machine only ever slows a pass.
#[derive(Default)]
struct Best {
    evm2: f64,
    revm: f64,
    warm: f64,
    cold: f64,
    /// With a second core, on which code is loaded ahead of the one worker.
    assisted: f64,
}

pub(super) fn run(bench: &Bench) -> Result<Table> {
    let mut workloads = Vec::new();
    if let Some([post_merge, all, tuning, held_out]) =
        unless_missing(Workload::mainnet_parts(bench))?
    {
        let targets = Targets { warm: Some(1.3), cold: Some(0.75) };
        workloads.extend([post_merge, tuning, held_out].map(|workload| (workload, targets)));
        workloads.push((all, Targets::default()));
    }
    workloads.push((Workload::proofs(bench)?, Targets { warm: Some(1.1), cold: None }));
    workloads.push((Workload::generated(bench)?, Targets { warm: None, cold: Some(1.5) }));

    let mut table = table([
        "Workload",
        "Bare evm2",
        "Bare revm",
        "Warm",
        "Cold",
        "Warm / evm2",
        "Cold / evm2",
        "Cold with a spare core / evm2",
    ]);
    for (workload, targets) in workloads {
        let Best { evm2, revm, warm, cold, assisted } = compare(bench, &workload)?;
        let mut cells = vec![workload.name];
        cells.extend([evm2, revm, warm, cold].map(|rate| Unit::TransactionsPerSecond.show(rate)));
        cells.extend([judged(warm / evm2, targets.warm), judged(cold / evm2, targets.cold)]);
        cells.push(Unit::Ratio.show(assisted / evm2));
        table.add_row(cells);
    }
    Ok(table)
}

fn compare(bench: &Bench, workload: &Workload) -> Result<Best> {
    let work = |run: &Replay| (run.transactions, run.gas);
    let mut best = Best::default();
    for _ in 0..bench.options.rounds {
        let revm = workload.baseline(bench, "revm")?;
        let evm2 = workload.baseline(bench, "evm2")?;
        let ours = workload.replay_on_one_core(bench)?;
        ensure!(
            work(&evm2) == work(&ours) && work(&revm) == work(&ours),
            "{}: a baseline and the replayer did different work",
            workload.name
        );
        best.evm2 = best.evm2.max(evm2.best_warm());
        best.revm = best.revm.max(revm.best_warm());
        best.warm = best.warm.max(ours.best_warm());
        best.cold = best.cold.max(ours.cold());
        best.assisted = best.assisted.max(workload.replay(bench, 1)?.cold());
    }
    Ok(best)
}

fn judged(ratio: f64, target: Option<f64>) -> String {
    let shown = Unit::Ratio.show(ratio);
    match target {
        Some(least) if ratio < least => format!("{shown}, short of {}", Unit::Ratio.show(least)),
        _ => shown,
    }
}
