//! The ways of getting a block's state from a node. The node only supplies state: we execute the
//! block ourselves, and check the result.

use super::{
    Node, NodeError, access_list::AccessLists, hints::Hints, parent::RemoteParent, proof::prove,
    roster::Roster,
};
use crate::{
    BlockFault, RecordError,
    block::{Executed, Prepared, Rehearsal, execute},
    recorder::Checked,
    source::WitnessJson,
    world::{FlatWorld, Listing},
};
use alloy_consensus::Header;
use alloy_primitives::{Bytes, U64, keccak256, map::AddressMap};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::sync::Arc;
use substate_evm::Code;
use substate_model::{BlockRecord, Chain, Fork, HeaderRecord, StateKey, Verification, describe};

fn unknown_means(_: &str) -> String {
    "the means are witness, block-trace, tx-trace and reads".into()
}

/// A way of getting state from a node, the cheapest first.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    serde_with::DeserializeFromStr,
    strum::Display,
    strum::EnumString,
    strum::VariantArray,
    JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
#[strum(parse_err_ty = String, parse_err_fn = unknown_means)]
pub enum Means {
    /// `debug_executionWitness`, which also lets the state root be checked.
    Witness,
    /// `prestateTracer` on the whole block.
    BlockTrace,
    /// `prestateTracer` on each transaction.
    TxTrace,
    /// Plain `eth_` reads at the parent block.
    Reads,
}

/// Turns block numbers into checked records. It is shared by the threads that do so.
pub(super) struct Fetcher<'a> {
    node: &'a Node,
    chain: Chain,
    verify_state: bool,
    roster: Roster,
    hints: Arc<Hints>,
    access_lists: AccessLists,
}

impl<'a> Fetcher<'a> {
    pub(super) fn new(
        node: &'a Node,
        chain: Chain,
        only: Option<Means>,
        verify_state: bool,
    ) -> Self {
        Self {
            node,
            chain,
            verify_state,
            roster: Roster::new(only),
            hints: Arc::default(),
            access_lists: AccessLists::default(),
        }
    }

    /// The record of a block, and the means that gave it. Block 0 needs none.
    pub(super) fn fetch(&self, number: u64) -> Result<(Checked, Option<Means>), RecordError> {
        self.try_each_means(number).map_err(|error| match error {
            RecordError::Block { number, source } if self.chain.rules.has_unsigned_senders => {
                RecordError::Block { number, source: BlockFault::Anvil(source.into()) }
            }
            error => at_block(number)(error),
        })
    }

    /// A block's header and signatures, without executing it.
    pub(super) fn fetch_header(&self, number: u64) -> Result<HeaderRecord, RecordError> {
        let header = match number {
            0 => self.genesis_header().map(HeaderRecord::of_empty_block),
            _ => self.node.block(&self.chain.rules, number).map(|block| block.header_record()),
        };
        header.map_err(at_block(number))
    }

    fn genesis_header(&self) -> Result<Header, RecordError> {
        let header: Header = self.node.headers([0])?.remove(0);
        (BlockFault::compare("hash", self.chain.genesis_hash, header.hash_slow()))
            .map_err(BlockFault::in_block(0))?;
        Ok(header)
    }

    fn try_each_means(&self, number: u64) -> Result<(Checked, Option<Means>), RecordError> {
        if number == 0 {
            return Ok((Checked::genesis(&self.chain, &self.genesis_header()?)?, None));
        }
        let mut block = self.node.block(&self.chain.rules, number)?;
        let recorded = self.record(&block);
        if self.chain.rules.waivers.code_size && matches!(recorded, Err(RecordError::Block { .. }))
        {
            block.env.waivers.code_size = true;
            return self.record(&block).or(recorded);
        }
        recorded
    }

    fn record(&self, block: &Prepared) -> Result<(Checked, Option<Means>), RecordError> {
        let mut chosen = self.roster.next().into_iter().peekable();
        loop {
            let means = chosen.next().expect("the last means is never given up");
            let error = match self.execute(block, means) {
                Ok(executed) => {
                    self.roster.succeeded(means);
                    return Ok((Checked::new(block, executed)?, Some(means)));
                }
                Err(error) if chosen.peek().is_none() || !may_try_another(means, &error) => {
                    return Err(error);
                }
                Err(error) => error,
            };
            match &error {
                RecordError::Node(NodeError::MissingMethod { method, .. })
                    if method.starts_with("debug_") =>
                {
                    self.roster.give_up(means);
                }
                RecordError::Node(NodeError::Refused(_)) => self.roster.give_up(means),
                RecordError::Node(error) => {
                    self.roster.failed(means);
                    tracing::debug!("block {}: no {means}: {error}", block.env.number);
                }
                _ => tracing::warn!("the node's {means} will not do: {}", describe(&error)),
            }
        }
    }

    fn execute(&self, block: &Prepared, means: Means) -> Result<Executed, RecordError> {
        let tracer = json!({ "tracer": "prestateTracer", "timeout": "240s" });
        let client = &self.node.client;
        let traces = match means {
            Means::Witness => return self.execute_on_witness(block),
            _ if block.transactions.is_empty() => Vec::new(),
            Means::BlockTrace => {
                #[derive(Deserialize)]
                struct Traced {
                    result: AddressMap<Listing>,
                }
                let traces: Vec<Traced> =
                    client.call("debug_traceBlockByHash", json!([block.header.hash(), tracer]))?;
                traces.into_iter().map(|trace| trace.result).collect()
            }
            Means::TxTrace => {
                let params = block.transactions.iter().map(|(hash, _)| json!([hash, tracer]));
                let traces = client.call_each("debug_traceTransaction", params)?;
                // A transaction is traced in whichever block holds it now.
                let current = self.node.block_hashes([block.env.number])?[0];
                (BlockFault::compare("hash", block.header.hash(), current))
                    .map_err(BlockFault::in_block(block.env.number))?;
                traces
            }
            Means::Reads => Vec::new(),
        };
        let mut parent = RemoteParent::new(
            block.env.clone(),
            block.header.parent_hash,
            self.chain.name.is_some(),
            self.hints.clone(),
        );
        traces.into_iter().enumerate().for_each(|(index, trace)| parent.add_trace(index, trace));
        self.execute_on_values(block, parent)
    }

    fn execute_on_values(
        &self,
        block: &Prepared,
        mut parent: RemoteParent,
    ) -> Result<Executed, RecordError> {
        let rules = &self.chain.rules;
        let number = block.env.number;
        parent.senders = block.transactions.iter().map(|(_, message)| message.from).collect();
        parent.expect(block.named_accounts(rules).map(StateKey::Account));
        match self.access_lists.keys_of(self.node, block)? {
            Some(accessed) => {
                parent.expect(accessed);
                parent.prove_existence_at_once();
            }
            None => parent.expect(block.listed_keys()),
        }
        let mut rehearsal = Rehearsal::new(rules, block);
        let mut executed = loop {
            parent.fetch(self.node)?;
            let pass = parent.lend(|world| execute(rules, block, world));
            if !parent.has_guessed() {
                break pass;
            }
            while parent.has_guessed() {
                parent.fetch(self.node)?;
                let pass = parent.lend(|world| rehearsal.pass(world));
                pass.map_err(BlockFault::from).map_err(BlockFault::in_block(number))?;
            }
        };
        if self.verify_state {
            // The proofs also settle what plain values cannot: existence, and EIP-7610's storage.
            executed = execute(
                rules,
                block,
                &mut FlatWorld::new(prove(self.node, &parent, number)?, None),
            );
        }
        let mut executed = executed
            .and_then(|executed| executed.check(&block.header))
            .map_err(BlockFault::in_block(number))?;
        if block.env.fork < Fork::Byzantium {
            self.node.check_receipts(&executed.record)?;
        }
        if self.verify_state {
            executed.record.verification = Verification::StateProofs;
        }
        Ok(executed)
    }

    fn execute_on_witness(&self, block: &Prepared) -> Result<Executed, RecordError> {
        let number = block.env.number;
        let witness: WitnessJson =
            self.node.client.call("debug_executionWitness", json!([U64::from(number)]))?;
        let mut executed = (witness.into_world(&block.header).map_err(BlockFault::from))
            .and_then(|mut world| {
                execute(&self.chain.rules, block, &mut world)?.check(&block.header)
            })
            .map_err(BlockFault::in_block(number))?;
        self.add_idle_code(&mut executed)?;
        Ok(executed)
    }

    /// A witness leaves out code that never runs. The node may still have it.
    fn add_idle_code(&self, Executed { record, code, .. }: &mut Executed) -> Result<(), NodeError> {
        let owner = |record: &BlockRecord, hash| {
            let mut reads = record.transitions().flat_map(|(input, _)| &input.accounts);
            reads
                .find(|read| read.account.is_some_and(|account| account.code_hash == hash))
                .map(|read| read.address)
        };
        let owners = record.unknown_code.iter().filter_map(|hash| owner(record, *hash));
        let params = owners.map(|address| json!([address, { "blockHash": record.parent_hash }]));
        match self.node.client.call_each::<Bytes>("eth_getCode", params) {
            Ok(found) => {
                code.extend(found.into_iter().map(|bytes| (keccak256(&bytes), Code::new(bytes))));
            }
            Err(error) if error.is_declined() => {}
            Err(error) => return Err(error),
        }
        record.unknown_code.retain(|hash| !code.contains_key(hash));
        Ok(())
    }
}

fn at_block(number: u64) -> impl Fn(RecordError) -> RecordError {
    move |error| match error {
        RecordError::Node(source) => RecordError::Fetch { number, source },
        error => error,
    }
}

/// A witness cannot lie, only fall short. If a whole one gives another result than the header,
/// the block is wrong or we are, and weaker checks must not be allowed to hide that.
fn may_try_another(means: Means, error: &RecordError) -> bool {
    match error {
        // A gateway may give up on a costly call every time, and still serve cheaper ones.
        RecordError::Node(error) => !matches!(error, NodeError::Interrupted),
        RecordError::Block { source, .. } if means == Means::Witness => source.is_lack_of_state(),
        error => matches!(error, RecordError::Block { .. }),
    }
}
