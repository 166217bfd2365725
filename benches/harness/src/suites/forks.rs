use crate::{
    bench::Bench,
    figure::{Unit, table},
    measurements::Measurements,
    process::Run,
    reports::{ForkInfo, Info},
    workload::Workload,
};
use comfy_table::Table;
use eyre::Result;
use thousands::Separable;

pub(super) fn run(bench: &Bench) -> Result<Table> {
    let mainnet = Workload::mainnet(bench)?;
    let info: Info = bench.substate("info", &bench.mainnet_archive()?).report()?;

    let mut table = table(["Fork", "Transactions", "Cold", "Warm", "Size of each"]);
    for ForkInfo { fork, first_block, last_block, transactions, bytes } in info.forks {
        if transactions == 0 {
            continue;
        }
        let workload = mainnet.part(fork, format!("{first_block}-{last_block}"));
        let [cold, warm] = Measurements::gather(bench.options.rounds, || {
            workload.replay(bench, 1).map(|replay| [replay.cold(), replay.warm()])
        })?;
        table.add_row([
            workload.name,
            transactions.separate_with_commas(),
            Unit::TransactionsPerSecond.show(cold.median()),
            Unit::TransactionsPerSecond.show(warm.median()),
            Unit::Bytes.show(bytes as f64 / transactions as f64),
        ]);
    }
    Ok(table)
}
