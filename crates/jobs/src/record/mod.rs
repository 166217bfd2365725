mod from_node;
mod report;

use crate::{
    Job, JobError, Presentation, Progress, Report, Run, Source, Workspace,
    duration::parse_duration, parse_address,
};
use alloy_primitives::{Address, B256};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::{
    path::PathBuf,
    time::{Duration, Instant},
};
use substate_archive::Writer;
use substate_model::{BlockRanges, Chain, TxListEntry, TxRef, schema};
use substate_recorder::{
    Files, GenesisFile, Network, RecordError, RecordSummary, Recorder, read_genesis,
};

/// Records blocks. It is safe to run twice: what the archive has is skipped.
#[derive(Clone, Debug, Default, PartialEq, Eq, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RecordSpec {
    /// The name of a configured source.
    #[arg(skip)]
    pub source: String,
    /// The blocks to take from a node, or from among bundles, both ends included: 19426587,
    /// 15M-16M, 15M-, or a comma list of those.
    #[arg(long, value_name = "RANGE")]
    pub blocks: Option<BlockRanges>,
    /// From a node: the blocks of this much time up to its latest one, such as 7days or 90min.
    #[arg(long, value_name = "TIME")]
    #[schemars(example = &"7days")]
    pub last: Option<String>,
    /// From a node: the blocks that hold these transactions.
    #[arg(long, value_name = "HASH", value_delimiter = ',')]
    #[serde(
        default,
        deserialize_with = "substate_model::list",
        skip_serializing_if = "Vec::is_empty"
    )]
    #[schemars(with = "schema::List<schema::HashText>")]
    pub tx: Vec<B256>,
    /// From a node: the blocks that hold the transactions in the text of a list.
    #[arg(skip)]
    #[serde(
        default,
        deserialize_with = "substate_model::deserialize_tx_list",
        skip_serializing_if = "Vec::is_empty"
    )]
    #[schemars(with = "schema::List<TxRef>")]
    pub tx_list: Vec<TxListEntry>,
    /// From a node: of the blocks asked for, only those in which one of these contracts emits a log.
    #[arg(long, value_name = "ADDRESS", value_delimiter = ',', value_parser = parse_address)]
    #[serde(
        default,
        deserialize_with = "substate_model::list",
        skip_serializing_if = "Vec::is_empty"
    )]
    #[schemars(with = "schema::List<schema::AddressText>")]
    pub address: Vec<Address>,
    /// From a node: keep up with its tip until stopped. It starts at the archive's last block,
    /// unless blocks are given.
    #[arg(long)]
    #[serde(default)]
    pub follow: bool,
    /// From a node: prove the state that it gives, with witnesses or `eth_getProof`.
    #[arg(long)]
    #[serde(default)]
    pub verify_state: bool,
    /// From chain files: record nothing unless they lead to this block, and stop there.
    #[arg(long, value_name = "HASH")]
    #[schemars(with = "Option<schema::HashText>")]
    pub head: Option<B256>,
}

impl Job for RecordSpec {
    const TYPE: &'static str = "record";
    const WRITES: bool = true;
    const PRESENTATION: Presentation = Presentation {
        main_fields: &["source", "blocks", "last", "follow"],
        main_columns: &[],
        is_test: false,
    };

    type Findings = RecordSummary;

    fn is_endless(&self) -> bool {
        self.follow && self.blocks.as_ref().is_none_or(|blocks| blocks.closed() != *blocks)
    }

    fn check(&self, workspace: &Workspace, _: &BlockRanges) -> Result<(), JobError> {
        self.span().and(self.source(workspace)).map(drop)
    }

    fn run(&self, run: &mut Run<'_>) -> Result<Report<RecordSummary>, JobError> {
        self.record(run)
    }
}

impl RecordSpec {
    fn span(&self) -> Result<Option<Duration>, JobError> {
        self.last
            .as_deref()
            .map(parse_duration)
            .transpose()
            .map_err(|problem| JobError::invalid("last", problem))
    }

    /// The source, if the other fields suit it.
    fn source<'a>(&self, workspace: &'a Workspace) -> Result<&'a Source, JobError> {
        let source = workspace.source(&self.source)?;
        let is_node = source.rpc.is_some();
        let has_tx = !self.tx.is_empty() || !self.tx_list.is_empty();
        let has_address = !self.address.is_empty();
        let has_range = self.blocks.is_some() || self.last.is_some();
        let is_url = |path: &PathBuf| path.to_string_lossy().contains("://");
        let faults = [
            // The error for a missing file would repeat the URL, and any key in it.
            (source.paths.iter().any(is_url), "source", "give a node's URL as --rpc URL"),
            (
                is_node != source.paths.is_empty(),
                "source",
                "give either files or a node (--rpc URL)",
            ),
            (!is_node && has_tx, "tx", "only a node can be asked for a transaction"),
            (!is_node && has_address, "address", "only a node can be searched for an address"),
            (!is_node && !source.header.is_empty(), "source", "only a node takes --header"),
            (
                has_address && !has_range,
                "address",
                "say where to search: --blocks RANGE or --last TIME",
            ),
            (
                has_address && self.follow,
                "address",
                "a node is followed whole, so give either --address or --follow",
            ),
            (!is_node && self.last.is_some(), "last", "only a node has latest blocks"),
            (
                self.last.is_some() && self.blocks.is_some(),
                "last",
                "give either --last or --blocks",
            ),
            (!is_node && self.follow, "follow", "only a node can be followed"),
            (!is_node && self.verify_state, "verify_state", "only a node can be asked for proofs"),
            (
                !is_node && source.fork.is_some(),
                "source",
                "files take their rules from --genesis, not --fork",
            ),
            (is_node && self.head.is_some(), "head", "only chain files can be pinned to a head"),
            (
                is_node && !has_tx && !self.follow && !has_range,
                "blocks",
                "say what to record from the node: --blocks RANGE, --last TIME, --tx HASH, --tx-list FILE or --follow",
            ),
        ];
        let fault = faults.into_iter().find(|(applies, ..)| *applies);
        fault.map_or(Ok(source), |(_, field, problem)| Err(JobError::invalid(field, problem)))
    }

    fn record(&self, run: &mut Run<'_>) -> Result<Report<RecordSummary>, JobError> {
        let start = Instant::now();
        let source = self.source(run.workspace)?;
        let genesis = source.genesis.as_deref().map(read_genesis).transpose()?;
        let named = genesis
            .as_ref()
            .map(|file| file.chain.clone())
            .or_else(|| source.chain.map(Network::chain));
        let (summary, held) = match &source.rpc {
            Some(_) => self.record_from_node(run, source, named)?,
            None => self.record_files(run, Files::find(&source.paths)?, genesis, named)?,
        };
        let missing = match &self.blocks {
            Some(wanted) if self.address.is_empty() => wanted.closed().without(&held),
            _ => BlockRanges::default(),
        };
        Ok(run.report::<Self>(summary, true, start.elapsed().as_secs_f64(), &missing))
    }

    fn record_files(
        &self,
        run: &mut Run<'_>,
        files: Files,
        genesis: Option<GenesisFile>,
        chain: Option<Chain>,
    ) -> Result<(RecordSummary, BlockRanges), JobError> {
        let chain = chain.unwrap_or_else(|| Network::Mainnet.chain());
        let (summary, held) = match (files, genesis) {
            (Files::Bundles(_), _) if self.head.is_some() => {
                return Err(JobError::invalid(
                    "head",
                    "only chain files can be pinned to a head, and these are bundles",
                ));
            }
            (Files::Bundles(files), _) => record(run, chain, |recorder| {
                recorder.record_bundles(&files, self.blocks.as_ref())
            })?,
            (Files::Chain(_), Some(_)) if self.blocks.is_some() => {
                let problem = "an import from genesis needs every block; --head HASH ends it early";
                return Err(JobError::invalid("blocks", problem));
            }
            (Files::Chain(files), Some(genesis)) => {
                record(run, chain, |recorder| recorder.import_chain(&genesis, &files, self.head))?
            }
            (Files::Chain(files), None) => {
                let name = files.first().map(|file| file.display().to_string()).unwrap_or_default();
                let problem =
                    format!("{name} is not a block bundle; a chain file needs --genesis FILE");
                return Err(JobError::invalid("source", problem));
            }
        };
        match summary.head {
            Some(_) => Ok((summary, held)),
            None => Err(JobError::invalid("blocks", "the files have none of the blocks asked for")),
        }
    }
}

/// Holds the archive's lock for the time of `work` only. Also returns what the archive then holds.
fn record(
    run: &mut Run<'_>,
    chain: Chain,
    work: impl FnOnce(&mut Recorder<'_>) -> Result<(), RecordError>,
) -> Result<(RecordSummary, BlockRanges), JobError> {
    let mut writer = Writer::open(&run.workspace.path, chain)?;
    let mut observe = |summary: &RecordSummary| {
        run.monitor.progress(Progress {
            fraction: summary.fraction,
            blocks: summary.blocks,
            transactions: summary.transactions,
            gas: summary.gas,
            height: summary.head_number,
            tip: summary.tip,
            is_following: summary.node.is_followed,
            node_calls: summary.node.calls,
            node_retries: summary.node.retries,
            unknown_fork_at: summary.node.unknown_fork_at,
            ..Progress::default()
        });
    };
    let mut recorder = Recorder::new(&mut writer, run.workspace.workers, run.cancel, &mut observe);
    let ending = work(&mut recorder).and_then(|()| {
        run.scope.map_or(Ok(()), |scope| recorder.count_earlier_attempts(&scope.ranges()))
    });
    let summary = recorder.summary;
    let flushed = writer.flush();
    ending?;
    flushed?;
    Ok((summary, writer.archive().ranges()?))
}
