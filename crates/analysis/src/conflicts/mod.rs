//! How parallel blocks are: the dependencies that follow from what their transactions read and wrote.

mod drawing;
mod graph;
mod report;

pub use graph::{Conflict, Graph, KeyName};
pub use report::{AccessLists, ConflictFindings, ConflictSummary, ContendedKey, SpeedUp};

use alloy_eip7928::compute_block_access_list_hash;
use alloy_primitives::{B256, map::HashMap};
use alloy_rlp::Encodable;
use itertools::Itertools;
use report::{KeySums, ratio};
use schemars::JsonSchema;
use serde::Serialize;
use std::cmp::Reverse;
use substate_archive::Archive;
use substate_evm::{Executor, StateError};
use substate_model::{Fork, StateKey, TxPosition, schema};
use substate_replayer::{Analysis, First, Greatest, Intake, Merge, Step, Subject, access_list};

/// The numbers of cores that every report has.
const USUAL_CORES: [u32; 4] = [2, 4, 8, 16];
const KEYS_OF_A_BLOCK: usize = 5;

/// The dependencies as an [`Analysis`], with a row for each block. It runs no transaction.
#[derive(Debug)]
pub struct Conflicts {
    /// The number of cores that the rows are for.
    pub cores: u32,
    /// Where the headers are.
    pub archive: Archive,
    /// The block to draw.
    pub only_block: Option<u64>,
}

/// The dependencies within one block. Fee payments to the coinbase cause none.
#[derive(Debug, Serialize, JsonSchema)]
pub struct ConflictRow {
    /// The block's number.
    pub block: u64,
    /// How many transactions it has.
    pub transactions: u64,
    /// The gas that they used.
    pub gas: u64,
    /// How many wait for no earlier one.
    pub independent: u64,
    /// Their share of all.
    pub independent_share: f64,
    /// The gas of the heaviest chain of waiting transactions.
    pub critical_path_gas: u64,
    /// The gas of the critical path if fee payments counted as conflicts.
    pub critical_path_gas_with_fees: u64,
    /// The gas over that of the critical path: the speed-up with no limit on cores.
    pub speed_up: f64,
    /// The number of cores that was asked for.
    pub cores: u32,
    /// The speed-up on those.
    pub speed_up_on_cores: f64,
    /// The size of the block's access list (EIP-7928), as RLP.
    pub access_list_bytes: u64,
    /// Whether the list lacks a system step, because the archive does.
    pub is_access_list_partial: bool,
    /// The list's hash, from Amsterdam on, unless it is partial.
    #[schemars(with = "Option<schema::HashText>")]
    pub access_list_hash: Option<B256>,
    /// Whether that is the hash in the block's header; null if either is missing.
    pub access_list_matches: Option<bool>,
    /// The positions of the critical path's transactions.
    pub critical_path: Vec<u32>,
    /// The five keys with the most conflicts.
    pub keys: Vec<ContendedKey>,
    /// The graph: for each transaction, the positions of those that it waits for.
    pub dependencies: Vec<Vec<u32>>,
    /// Every conflict, in the order of the waiting transactions.
    pub contended: Vec<Conflict>,
}

impl Analysis for Conflicts {
    type Summary = ConflictSummary;
    type Row = ConflictRow;

    fn intake(&self) -> Intake {
        Intake::Together
    }

    /// Adds the transaction's whole block.
    fn analyze(
        &self,
        subject: Subject<'_>,
        _: &mut Executor,
        summary: &mut ConflictSummary,
    ) -> Result<Step<ConflictRow>, StateError> {
        let block = subject.block;
        let graph = Graph::of(block);
        let critical_path = graph.critical_path();
        let critical_path_gas = critical_path
            .iter()
            .map(|index| graph.gas[*index as usize])
            .fold(0, u64::saturating_add);
        let cores = USUAL_CORES.into_iter().chain([self.cores]).unique().collect_vec();
        let gas_by_cores = cores.iter().copied().zip(graph.gas_on(cores.iter().copied()));
        let list = self.measure_access_list(subject)?;
        let mut part = ConflictSummary {
            transactions: block.transactions.len() as u64,
            gas: block.gas_used(),
            independent: graph.independent(),
            dependencies: graph.dependencies.iter().map(|earlier| earlier.len() as u64).sum(),
            critical_path_gas,
            critical_path_gas_with_fees: graph.critical_gas_with_fees(),
            gas_by_cores: gas_by_cores.collect(),
            access_lists: list.sums(),
            picture: First(
                (self.only_block == Some(block.env.number)).then(|| graph.svg(block.env.number)),
            ),
            keys: Default::default(),
        };

        let keys = contended_keys(&graph, &critical_path, block.env.number);
        let heaviest = keys
            .iter()
            .k_smallest_by_key(KEYS_OF_A_BLOCK, |(key, sums)| (Reverse(sums.conflicts), **key));
        let row = ConflictRow {
            block: block.env.number,
            transactions: part.transactions,
            gas: part.gas,
            independent: part.independent,
            independent_share: ratio(part.independent, part.transactions),
            critical_path_gas,
            critical_path_gas_with_fees: part.critical_path_gas_with_fees,
            speed_up: ratio(part.gas, critical_path_gas),
            cores: self.cores,
            speed_up_on_cores: ratio(part.gas, part.gas_by_cores[&self.cores]),
            access_list_bytes: list.bytes,
            is_access_list_partial: list.is_partial,
            access_list_hash: list.hash,
            access_list_matches: list.matches,
            critical_path,
            keys: heaviest.map(|(key, sums)| ContendedKey::new(*key, sums)).collect(),
            dependencies: graph.dependencies,
            contended: graph.conflicts,
        };
        keys.into_iter().for_each(|(key, sums)| *part.keys.row(key) = sums);
        summary.merge(part);
        Ok(row.into())
    }

    fn analyze_together(
        &self,
        subjects: &[Subject<'_>],
        executor: &mut Executor,
        summary: &mut ConflictSummary,
    ) -> Result<Vec<Step<ConflictRow>>, StateError> {
        Ok(vec![self.analyze(subjects[0], executor, summary)?])
    }

    fn findings(summary: &ConflictSummary) -> u64 {
        summary.access_lists.mismatched
    }

    fn is_finding(row: &ConflictRow) -> bool {
        row.access_list_matches == Some(false)
    }
}

fn contended_keys(graph: &Graph, critical_path: &[u32], block: u64) -> HashMap<StateKey, KeySums> {
    let mut keys = HashMap::<StateKey, KeySums>::default();
    for &Conflict { reader, writer, key } in &graph.conflicts {
        let link =
            critical_path.binary_search(&writer).ok().and_then(|at| critical_path.get(at + 1));
        keys.entry(key).or_default().merge(KeySums {
            conflicts: 1,
            critical: u64::from(link == Some(&reader)),
            example: First(Some(TxPosition { block, index: reader })),
        });
    }
    keys
}

/// What is known of one block's access list.
struct Measured {
    bytes: u64,
    is_partial: bool,
    hash: Option<B256>,
    matches: Option<bool>,
}

impl Measured {
    fn sums(&self) -> AccessLists {
        AccessLists {
            count: 1,
            bytes: self.bytes,
            largest_bytes: Greatest(self.bytes),
            partial: self.is_partial.into(),
            matched: (self.matches == Some(true)).into(),
            mismatched: (self.matches == Some(false)).into(),
        }
    }
}

impl Conflicts {
    fn measure_access_list(
        &self,
        Subject { block, code, .. }: Subject<'_>,
    ) -> Result<Measured, StateError> {
        let list = access_list(block, code)?;
        let is_partial = block.is_from_peer() || block.steps().any(|step| step.is_err());
        let mut measured =
            Measured { bytes: list.length() as u64, is_partial, hash: None, matches: None };
        if block.env.fork >= Fork::Amsterdam && !is_partial {
            let hash = compute_block_access_list_hash(&list);
            let stored = self.archive.header(block.env.number).map_err(StateError::failed)?;
            measured.hash = Some(hash);
            measured.matches =
                stored.and_then(|it| it.header.block_access_list_hash).map(|stated| stated == hash);
        }
        Ok(measured)
    }
}
