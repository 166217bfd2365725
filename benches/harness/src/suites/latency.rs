use crate::{
    bench::{Bench, Missing, unless_missing},
    figure::{Figure, Target, Unit, figure_table},
    measurements::Measurements,
    process::Run,
};
use alloy_primitives::{Address, B256};
use comfy_table::Table;
use eyre::Result;
use std::path::Path;
use substate_archive::Archive;
use substate_model::{BlockEnv, Fork, Substate, TxKind};

/// A run takes milliseconds, so a round can afford several.
const RUNS_PER_ROUND: u32 = 5;

const KZG_PRECOMPILE: Address = Address::with_last_byte(0x0a);

pub(super) fn run(bench: &Bench) -> Result<Table> {
    let mut figures = Vec::new();
    if let Some(mainnet) = unless_missing(bench.mainnet_archive())? {
        figures.push(measure(bench, "Mainnet: a contract call", &mainnet, is_call)?);
        figures.push(measure(bench, "Mainnet: a KZG point evaluation", &mainnet, reaches_kzg)?);
    }
    figures.push(measure(
        bench,
        "Generated: a contract call",
        &bench.generated_archive()?,
        is_call,
    )?);
    Ok(figure_table(figures))
}

type Filter = fn(&BlockEnv, &Substate) -> bool;

fn is_call(_: &BlockEnv, substate: &Substate) -> bool {
    substate.kind() == TxKind::Call
}

fn reaches_kzg(env: &BlockEnv, substate: &Substate) -> bool {
    env.fork >= Fork::Cancun && substate.input.get(KZG_PRECOMPILE).is_some()
}

fn measure(bench: &Bench, name: &str, archive: &Path, filter: Filter) -> Result<Figure> {
    let hash =
        newest(archive, filter)?.ok_or_else(|| Missing(format!("a transaction for \"{name}\"")))?;
    let [seconds] = Measurements::gather(bench.options.rounds * RUNS_PER_ROUND, || {
        Ok([bench.substate("replay", archive).args(["--tx", &hash.to_string()]).seconds()?])
    })?;
    Ok(Figure::new(name, Unit::Milliseconds, seconds).with_target(Target::AtMost(0.030)))
}

/// The hash of the last transaction in the archive that passes `filter`.
fn newest(archive: &Path, filter: Filter) -> Result<Option<B256>> {
    let archive = Archive::open(archive)?;
    let numbers: Vec<_> = archive.ranges()?.numbers().collect();
    for number in numbers.into_iter().rev() {
        let block = archive.block(number)?;
        if let Some(found) = block.transactions.iter().rfind(|tx| filter(&block.env, tx)) {
            return Ok(Some(found.hash));
        }
    }
    Ok(None)
}
