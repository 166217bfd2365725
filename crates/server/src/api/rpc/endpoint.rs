//! The chain as one request sees it: its head, and its state at each block.

use super::{
    fault::{Fault, INVALID_PARAMS, SERVER_ERROR, fault, unavailable},
    gateway::Gateway,
};
use alloy_consensus::Header;
use alloy_eips::{BlockId, BlockNumberOrTag};
use alloy_primitives::{B256, U64};
use serde::Deserialize;
use serde_json::{Value, json};
use std::{
    cell::{Cell, OnceCell, RefCell},
    collections::BTreeSet,
    sync::Arc,
    time::Duration,
};
use substate_archive::Archive;
use substate_jobs::{JobError, Workspace};
use substate_model::{BlockEnv, BlockRecord, Chain, StateKey};
use substate_recorder::{block_env, stored_world};
use substate_replayer::{EndOfBlock, History, OnUnknown, StateAt};

/// Answers the calls of one HTTP request.
pub(super) struct Endpoint<'a> {
    pub(super) workspace: &'a Workspace,
    pub(super) archive: &'a Archive,
    gateway: &'a Gateway,
    /// A trace of a transaction mostly needs none.
    history: OnceCell<Arc<History>>,
    /// Where history stops, under `/rpc/TX`.
    pub(super) stop: Option<Stop>,
    /// Whether a value that is not known is taken for zero.
    pub(super) guesses_zero: bool,
    /// Whether the client is forge, cast or anvil.
    pub(super) is_for_foundry: bool,
    /// How long the answer is to be held back.
    pub(super) delay: Cell<Duration>,
    /// The values that the answers so far have guessed.
    pub(super) assumed: RefCell<BTreeSet<StateKey>>,
}

/// The moment just before a transaction.
pub(super) struct Stop {
    pub(super) block: Arc<BlockRecord>,
    pub(super) index: u32,
}

impl Stop {
    /// Whether the state of a block is that at the stop. A client that is to run a transaction asks
    /// for the state of its block's parent.
    pub(super) fn stands_for(&self, number: u64) -> bool {
        (self.block.env.number.saturating_sub(1)..=self.block.env.number).contains(&number)
    }
}

impl<'a> Endpoint<'a> {
    pub(super) fn new(workspace: &'a Workspace, gateway: &'a Gateway) -> Result<Self, JobError> {
        Ok(Self {
            workspace,
            archive: workspace.archive()?,
            gateway,
            history: OnceCell::new(),
            stop: None,
            guesses_zero: false,
            is_for_foundry: false,
            delay: Cell::default(),
            assumed: RefCell::default(),
        })
    }

    pub(super) fn history(&self) -> Result<&History, JobError> {
        if let Some(history) = self.history.get() {
            return Ok(history);
        }
        let history = self.gateway.history(self.workspace)?;
        Ok(self.history.get_or_init(|| history))
    }

    pub(super) fn chain(&self) -> Result<Chain, Fault> {
        self.archive.chain()?.ok_or_else(|| fault(SERVER_ERROR, "the archive is empty"))
    }

    /// Whether there is a node, or else a whole chain with its world state.
    pub(super) fn knows_all_state(&self) -> Result<bool, JobError> {
        let is_whole = matches!(self.history()?.held().as_slice(), [only] if only.first == 0);
        Ok(self.gateway.fallback.is_some() || is_whole && stored_world(self.archive)?.is_some())
    }

    /// The number of the latest block.
    pub(super) fn head(&self) -> Result<u64, Fault> {
        Ok(match &self.stop {
            Some(stop) => stop.block.env.number,
            None => self.history()?.held().last().unwrap_or(0),
        })
    }

    /// The node's answer; `None` if there is no node.
    pub(super) fn ask_node(
        &self,
        method: &'static str,
        params: Value,
    ) -> Result<Option<Value>, Fault> {
        self.gateway.fallback.as_ref().map(|node| node.ask(method, params)).transpose()
    }

    /// The number of a block; `None` if there is no such block up to the head.
    pub(super) fn resolve(&self, block: BlockId) -> Result<Option<u64>, Fault> {
        let head = self.head()?;
        let number = match block {
            BlockId::Number(BlockNumberOrTag::Number(number)) => Some(number),
            BlockId::Number(BlockNumberOrTag::Earliest) => Some(0),
            BlockId::Number(BlockNumberOrTag::Latest | BlockNumberOrTag::Pending) => Some(head),
            BlockId::Number(tag) => {
                return Err(fault(INVALID_PARAMS, format_args!("an archive has no {tag} block")));
            }
            BlockId::Hash(hash) => self.number_of(hash.block_hash)?,
        };
        Ok(number.filter(|number| *number <= head))
    }

    /// The same for a block that must exist.
    pub(super) fn require(&self, block: BlockId) -> Result<u64, Fault> {
        self.resolve(block)?.ok_or_else(|| match block {
            BlockId::Hash(hash) => {
                fault(SERVER_ERROR, format_args!("block {} not found", hash.block_hash))
            }
            BlockId::Number(number) => {
                let number = number.as_number().unwrap_or_default();
                fault(SERVER_ERROR, format_args!("block #{number} not found"))
            }
        })
    }

    fn number_of(&self, hash: B256) -> Result<Option<u64>, Fault> {
        if let Some(number) = self.gateway.number_of(self.archive, hash)? {
            return Ok(Some(number));
        }
        // The parent of a range's first block is not held, and has a state all the same.
        let history = self.history()?;
        let stop = self.stop.iter().map(|stop| stop.block.env.number);
        for child in stop.chain(
            history.held().as_slice().iter().rev().map(|range| range.first).take(NEAR_RANGES),
        ) {
            if child > 0 && history.block_hash(child - 1)? == Some(hash) {
                return Ok(Some(child - 1));
            }
        }
        let Some(block) = self.ask_node("eth_getBlockByHash", json!([hash, false]))? else {
            return Ok(None);
        };
        let Ok(number) = U64::deserialize(&block["number"]) else { return Ok(None) };
        // The node may know blocks of other branches too.
        let is_ours =
            !history.held().contains(number.to()) && self.node_header(number.to())?.0 == hash;
        Ok(is_ours.then(|| number.to()))
    }

    /// The hash and the header of a block that is not held.
    fn node_header(&self, number: u64) -> Result<(B256, Header), Fault> {
        let block = self.ask_node("eth_getBlockByNumber", json!([U64::from(number), false]))?;
        let block = block.ok_or_else(|| unrecorded(number))?;
        let parsed = B256::deserialize(&block["hash"])
            .and_then(|hash| Ok((hash, Header::deserialize(&block)?)));
        parsed
            .map_err(|_| fault(SERVER_ERROR, format_args!("the node does not have block {number}")))
    }

    /// The values of the block in which a call on the state of block `number` runs.
    pub(super) fn env_of(&self, number: u64) -> Result<BlockEnv, Fault> {
        let history = self.history()?;
        match &self.stop {
            Some(stop) if stop.stands_for(number) => Ok(stop.block.env.clone()),
            _ if history.held().contains(number) => Ok(history.block(number)?.env.clone()),
            _ => Ok(block_env(&self.chain()?.rules, &self.node_header(number)?.1)),
        }
    }

    /// Does work on the state that a block left.
    pub(super) fn after<T>(
        &self,
        number: u64,
        work: impl FnOnce(&mut StateAt<'_>) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        match &self.stop {
            Some(stop) if stop.stands_for(number) => self.before(&stop.block, stop.index, work),
            _ => self.on(StateAt::after(self.history()?, self.end_of(number)?), work),
        }
    }

    /// Does work on the state just before a transaction.
    pub(super) fn before<T>(
        &self,
        block: &BlockRecord,
        index: u32,
        work: impl FnOnce(&mut StateAt<'_>) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        self.on(StateAt::new(self.history()?, block, index), work)
    }

    fn on<T>(
        &self,
        mut state: StateAt<'_>,
        work: impl FnOnce(&mut StateAt<'_>) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        state.world = stored_world(self.archive).map_err(JobError::from)?;
        if self.guesses_zero {
            state.on_unknown = OnUnknown::guess_zero();
        }
        let result = work(&mut state);
        self.assumed.borrow_mut().extend(state.guesses());
        result
    }

    fn end_of(&self, number: u64) -> Result<EndOfBlock, Fault> {
        let history = self.history()?;
        if history.held().contains(number) {
            let block = self.archive.held_summary(number)?;
            return Ok(EndOfBlock { number, hash: block.hash, fork: block.fork });
        }
        if history.held().contains(number + 1) {
            let child = history.block(number + 1)?;
            return Ok(EndOfBlock { number, hash: child.parent_hash, fork: child.env.fork });
        }
        let (hash, header) = self.node_header(number)?;
        Ok(EndOfBlock { number, hash, fork: block_env(&self.chain()?.rules, &header).fork })
    }
}

/// Finding a parent by its hash decodes a block for each range, so only the latest ones are tried.
const NEAR_RANGES: usize = 256;

pub(super) fn unrecorded(number: u64) -> Fault {
    unavailable(format_args!("block {number} is not recorded"))
}
