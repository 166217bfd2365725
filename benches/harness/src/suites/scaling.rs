//! Two separate processes share nothing but the machine, so they show what two cores can give.

use crate::{
    bench::{Bench, unless_missing},
    figure::{Figure, Target, Unit, figure_table},
    measurements::Measurements,
    workload::Workload,
};
use comfy_table::Table;
use eyre::Result;
use std::thread;

pub(super) fn run(bench: &Bench) -> Result<Table> {
    let mainnet = unless_missing(Workload::mainnet(bench))?;
    let mut figures = Vec::new();
    for workload in mainnet.into_iter().chain([Workload::generated(bench)?]) {
        let [processes, workers, share] = Measurements::gather(bench.options.rounds, || {
            let processes = two_processes(bench, &workload)?;
            let workers = workload.replay(bench, 2)?.warm();
            Ok([processes, workers, workers / processes])
        })?;
        let name = &workload.name;
        figures.extend([
            Figure::new(format!("{name}: two processes"), Unit::TransactionsPerSecond, processes),
            Figure::new(format!("{name}: two workers"), Unit::TransactionsPerSecond, workers),
            Figure::new(format!("{name}: workers / processes"), Unit::Percent, share)
                .with_target(Target::AtLeast(0.9)),
        ]);
    }
    Ok(figure_table(figures))
}

/// The summed rates of two one-worker processes that run at the same time.
fn two_processes(bench: &Bench, workload: &Workload) -> Result<f64> {
    let rate = || workload.replay(bench, 1).map(|replay| replay.warm());
    thread::scope(|scope| {
        let other = scope.spawn(rate);
        Ok(rate()? + other.join().expect("waiting for a process does not panic")?)
    })
}
