use crate::{Findings, JobError, Progress, Report, Run};
use alloy_primitives::B256;
use serde::{Deserialize, Serialize};
use std::{path::PathBuf, time::Instant};
use substate_archive::Writer;
use substate_model::{BlockRanges, Chain};
use substate_recorder::{Files, Network, RecordError, RecordSummary, Recorder, read_genesis};

/// Where blocks come from. Only the command line and the server's configuration can make one.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Source {
    /// Block bundles, `geth export` files or era1 files; or folders of them.
    pub paths: Vec<PathBuf>,
    /// The chain's geth genesis file.
    pub genesis: Option<PathBuf>,
    /// The network of the bundles, where there is no genesis file. The default is mainnet.
    pub chain: Option<Network>,
}

/// Records blocks. It is safe to run twice: what the archive has is skipped.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RecordSpec {
    /// The name of a configured source.
    pub source: String,
    /// Only these blocks of bundles.
    pub blocks: Option<BlockRanges>,
    /// For chain files: record nothing unless they lead to this block, and stop there.
    pub head: Option<B256>,
}

impl RecordSpec {
    pub(crate) fn run(&self, run: &mut Run<'_>) -> Result<Report, JobError> {
        let start = Instant::now();
        let source = (run.workspace.sources.get(&self.source))
            .ok_or_else(|| JobError::invalid("source", "no source has this name"))?;
        let genesis = source.genesis.as_deref().map(read_genesis).transpose()?;
        let summary = match (Files::find(&source.paths)?, genesis) {
            (Files::Bundles(_), _) if self.head.is_some() => {
                return Err(JobError::invalid(
                    "head",
                    "--head pins chain files, and these are bundles",
                ));
            }
            (Files::Bundles(files), genesis) => {
                let chain = genesis
                    .map_or_else(|| source.chain.unwrap_or_default().chain(), |file| file.chain);
                record(run, chain, |recorder| {
                    recorder.record_bundles(&files, self.blocks.as_ref())
                })?
            }
            (Files::Chain(_), Some(_)) if self.blocks.is_some() => {
                let problem = "an import from genesis needs every block; --head HASH ends it early";
                return Err(JobError::invalid("blocks", problem));
            }
            (Files::Chain(files), Some(genesis)) => {
                record(run, genesis.chain.clone(), |recorder| {
                    recorder.import_chain(&genesis, &files, self.head)
                })?
            }
            (Files::Chain(files), None) => {
                let name = files.first().map(|file| file.display().to_string()).unwrap_or_default();
                let problem =
                    format!("{name} is not a block bundle; a chain file needs --genesis FILE");
                return Err(JobError::invalid("source", problem));
            }
        };
        if summary.head.is_none() {
            return Err(JobError::invalid("blocks", "the source has none of the blocks asked for"));
        }
        let held = substate_archive::Archive::open(&run.workspace.path)?.ranges()?;
        let missing =
            self.blocks.as_ref().map(|wanted| wanted.closed().without(&held)).unwrap_or_default();
        Ok(Report::new(Findings::Record(summary), true, start.elapsed().as_secs_f64(), &missing))
    }
}

/// Holds the archive's lock for the time of `work` only.
fn record(
    run: &mut Run<'_>,
    chain: Chain,
    work: impl FnOnce(&mut Recorder<'_>) -> Result<(), RecordError>,
) -> Result<RecordSummary, JobError> {
    let mut writer = Writer::open(&run.workspace.path, chain)?;
    let mut observe = |summary: &RecordSummary| {
        run.monitor.progress(Progress {
            fraction: summary.fraction,
            blocks: summary.blocks,
            transactions: summary.transactions,
            gas: summary.gas,
            findings: 0,
            height: summary.head_number,
            tip: summary.tip,
        });
    };
    let mut recorder = Recorder::new(&mut writer, run.workspace.workers, run.cancel, &mut observe);
    let ending = work(&mut recorder);
    let summary = recorder.summary;
    let flushed = writer.flush();
    ending?;
    flushed?;
    Ok(summary)
}
