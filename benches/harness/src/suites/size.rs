use crate::{
    bench::{Bench, unless_missing},
    figure::{Figure, Target, Unit, figure_table},
    process::Run,
    reports::Info,
};
use comfy_table::Table;
use eyre::Result;
use std::path::Path;
use walkdir::WalkDir;

pub(super) fn run(bench: &Bench) -> Result<Table> {
    let mut figures = Vec::new();
    if let Some(archive) = unless_missing(bench.mainnet_archive())? {
        let [total, each] = measure(bench, "Mainnet", &archive)?;
        figures.extend([total.with_target(Target::AtMost(12e6)), each]);

        // A recording of its own, since the other suites share the first.
        let folder = bench.scratch()?;
        bench.substate("record", folder.path()).arg(&bench.options.mainnet).run()?;
        bench.substate("compact", folder.path()).run()?;
        let [total, each] = measure(bench, "Mainnet, compacted", folder.path())?;
        figures.extend([total.with_target(Target::AtMost(9.9e6)), each]);
    }
    figures.extend(measure(bench, "Generated", &bench.generated_archive()?)?);
    Ok(figure_table(figures))
}

/// Counts every file in the folder, whatever the archive says of itself.
fn measure(bench: &Bench, name: &str, archive: &Path) -> Result<[Figure; 2]> {
    let mut bytes = 0.0;
    for entry in WalkDir::new(archive).min_depth(1) {
        bytes += entry?.metadata()?.len() as f64;
    }
    let Info { transactions, .. } = bench.substate("info", archive).report()?;
    Ok([
        Figure::new(format!("{name}: archive"), Unit::Megabytes, bytes),
        Figure::new(format!("{name}: per transaction"), Unit::Bytes, bytes / transactions as f64),
    ])
}
