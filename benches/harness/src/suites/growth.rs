use crate::{
    bench::Bench,
    figure::{Figure, Target, Unit, figure_table},
    process::Run,
};
use comfy_table::Table;
use eyre::Result;
use std::time::Instant;
use substate_sample::Sample;

const COMMANDS: [&[&str]; 5] =
    [&["record"], &["replay"], &["fork", "--to", "osaka"], &["deadcode"], &["profile"]];
const LIMIT: Target = Target::AtMost(1e9);
/// Caches of fixed size are fuller after the longer chain, which is not growth with the range.
const FLAT: Target = Target::AtMost(1.5);
const LINEAR: Target = Target::AtMost(12.0);

pub(super) fn run(bench: &Bench) -> Result<Table> {
    let costs =
        measure(bench, bench.short_sample())?.into_iter().zip(measure(bench, bench.long_sample())?);
    let figures =
        COMMANDS.iter().zip(costs).flat_map(|(command, ([short_time, low], [long_time, high]))| {
            let figure = |what: &str, unit, value: f64| {
                Figure::new(format!("`{}`: {what}", command[0]), unit, value)
            };
            [
                figure("time", Unit::Seconds, long_time),
                figure("time / that for a tenth", Unit::Ratio, long_time / short_time)
                    .with_target(LINEAR),
                figure("peak memory", Unit::Megabytes, high).with_target(LIMIT),
                figure("memory / that for a tenth", Unit::Ratio, high / low).with_target(FLAT),
            ]
        });
    Ok(figure_table(figures))
}

/// The seconds and the peak bytes of each command.
fn measure(bench: &Bench, sample: Sample) -> Result<Vec<[f64; 2]>> {
    let chain = bench.chain(sample)?;
    let archive = bench.scratch()?;
    let costs = COMMANDS.iter().map(|words| {
        let mut command = match words[0] {
            "record" => bench.record(&chain, archive.path()),
            name => bench.substate(name, archive.path()),
        };
        let start = Instant::now();
        let bytes = command.args(&words[1..]).peak_bytes()?;
        Ok([start.elapsed().as_secs_f64(), bytes])
    });
    costs.collect()
}
