use crate::{
    bench::Bench,
    figure::{Figure, Target, Unit, figure_table},
    process::Run,
};
use comfy_table::Table;
use eyre::Result;
use substate_sample::Sample;
use thousands::Separable;

const LIMIT: Target = Target::AtMost(1e9);

/// Caches of fixed size are fuller after the longer chain, which is not growth with the range.
const FLAT: Target = Target::AtMost(1.5);

pub(super) fn run(bench: &Bench) -> Result<Table> {
    let (short, long) = (bench.short_sample(), bench.long_sample());
    let peaks = record_and_replay(bench, short)?.into_iter().zip(record_and_replay(bench, long)?);
    let figures = ["Record", "Replay"].into_iter().zip(peaks).flat_map(|(name, (low, high))| {
        let peak = |sample: Sample, bytes| {
            let transactions = sample.transactions().separate_with_commas();
            Figure::new(format!("{name}: {transactions} transactions"), Unit::Megabytes, bytes)
        };
        [
            peak(short, low),
            peak(long, high).with_target(LIMIT),
            Figure::new(format!("{name}: growth"), Unit::Ratio, high / low).with_target(FLAT),
        ]
    });
    Ok(figure_table(figures))
}

fn record_and_replay(bench: &Bench, sample: Sample) -> Result<[f64; 2]> {
    let (chain, archive) = (bench.chain(sample)?, bench.scratch()?);
    Ok([
        bench.record(&chain, archive.path()).peak_bytes()?,
        bench.substate("replay", archive.path()).peak_bytes()?,
    ])
}
