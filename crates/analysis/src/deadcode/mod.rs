//! What gas is wasted: each executed instruction, classed by what needs it.

mod builder;
mod drawing;
mod graph;
mod report;
mod sites;

pub use drawing::{Drawing, TooLargeToDraw};
pub use graph::{Class, Executed, Graph};
pub use report::{
    AddressWaste, Bounds, Classes, ContractWaste, DeadCodeFindings, DeadCodeSummary, OpcodeWaste,
    RangeWaste, SiteWaste, Waste,
};

use crate::{OpcodeSet, OtherGas};
use alloy_primitives::{Address, B256};
use builder::Builder;
use schemars::JsonSchema;
use serde::{Serialize, Serializer};
use std::{cell::Cell, collections::BTreeSet, num::NonZeroU64};
use substate_evm::{Executor, StateError};
use substate_replayer::{Analysis, Intake, Step, Subject};

/// A builder that has grown past this many nodes is not kept for the next transaction.
const KEPT_NODES: usize = 1 << 20;

/// The classification as an [`Analysis`].
#[derive(Clone, Debug)]
pub struct DeadCode {
    /// The contracts whose instructions are listed one by one; with none, all.
    pub contracts: Vec<Address>,
    /// How many blocks each point of the plots covers.
    pub range_blocks: NonZeroU64,
}

/// The instructions and the gas of one transaction, by class.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct DeadCodeRow {
    /// Number of the block that holds the transaction.
    pub block: u64,
    /// Position of the transaction in its block.
    pub index: u32,
    /// Hash of the transaction.
    #[schemars(with = "substate_model::schema::HashText")]
    pub hash: B256,
    /// The gas that it used on chain.
    pub gas: u64,
    /// All zero if its graph would be over the limit.
    #[serde(flatten)]
    pub waste: Waste,
    /// The transaction's gas outside instructions.
    pub other_gas: OtherGas,
    /// The opcodes of its wasted instructions.
    pub wasted_opcodes: OpcodeSet,
    /// The code that has those instructions, each as `ADDRESS:CODE_HASH`.
    #[schemars(with = "Vec<String>")]
    #[serde(serialize_with = "code_names")]
    pub wasteful_code: BTreeSet<(Address, B256)>,
}

fn code_names<S: Serializer>(
    code: &BTreeSet<(Address, B256)>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(code.iter().map(|(address, hash)| format!("{address:#x}:{hash}")))
}

/// Runs a transaction and hands over its graph; `None` if that would be over the limit of size.
pub fn with_graph<T>(
    subject: Subject<'_>,
    executor: &mut Executor,
    read: impl FnOnce(Option<(&Graph, OtherGas)>) -> T,
) -> Result<T, StateError> {
    thread_local!(static BUILDER: Cell<Option<Box<Builder>>> = const { Cell::new(None) });
    let mut builder = BUILDER.take().unwrap_or_default();
    builder.clear();
    let effects = subject.observe(executor, &mut *builder)?;
    let graph = (!builder.is_too_large).then(|| {
        builder.finish(subject.substate);
        (&builder.graph, builder.ledger.close(&effects))
    });
    let result = read(graph);
    BUILDER.set(Some(builder).filter(|builder| builder.graph.nodes.capacity() <= KEPT_NODES));
    Ok(result)
}

impl Analysis for DeadCode {
    type Summary = DeadCodeSummary;
    type Row = DeadCodeRow;

    fn intake(&self) -> Intake {
        Intake::Alone
    }

    fn analyze(
        &self,
        subject: Subject<'_>,
        executor: &mut Executor,
        summary: &mut DeadCodeSummary,
    ) -> Result<Step<DeadCodeRow>, StateError> {
        let block = subject.env.number;
        let substate = subject.substate;
        let mut row = DeadCodeRow {
            block,
            index: subject.index,
            hash: substate.hash,
            gas: substate.output.gas_used,
            ..DeadCodeRow::default()
        };
        with_graph(subject, executor, |graph| {
            summary.add(block / self.range_blocks, &self.contracts, graph, &mut row);
        })?;
        Ok(row.into())
    }
}
