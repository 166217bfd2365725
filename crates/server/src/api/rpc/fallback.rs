//! The node that is asked for what the archive cannot vouch for, and the cache of its answers.

use super::fault::{Fault, SERVER_ERROR, fault};
use crate::queue::Queue;
use alloy_primitives::{Address, B256, U256, map::B256Map};
use parking_lot::Mutex;
use quick_cache::{Weighter, sync::Cache};
use serde_json::Value;
use std::sync::Arc;
use substate_evm::{Code, State, StateError};
use substate_jobs::{ChainNode, JobError};
use substate_model::{Account, StateKey, describe};
use substate_replayer::{ArchiveNode, EndOfBlock};

const CACHE_BYTES: u64 = 256 << 20;
/// About what an entry takes besides its code or its text.
const ENTRY_BYTES: u64 = 256;

/// A configured node. It is connected when it is first needed, so that a server starts without it.
pub(super) struct Fallback {
    queue: Arc<Queue>,
    source: String,
    node: Mutex<Option<Arc<ChainNode>>>,
    answers: Cache<Question, Known, BySize>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Question {
    /// A value after the block with this hash.
    State(B256, StateKey),
    /// A method and its parameters.
    Call(&'static str, String),
}

#[derive(Clone)]
enum Known {
    /// With the account's code, which a node gives only by address.
    Account {
        account: Option<Account>,
        has_storage: bool,
        code: Code,
    },
    Word(U256),
    Json(Arc<str>),
}

#[derive(Clone)]
struct BySize;

impl Weighter<Question, Known> for BySize {
    fn weight(&self, question: &Question, known: &Known) -> u64 {
        let bytes = match (question, known) {
            (Question::Call(_, params), Known::Json(text)) => params.len() + text.len(),
            (_, Known::Account { code, .. }) => code.bytes().len(),
            _ => 0,
        };
        ENTRY_BYTES + bytes as u64
    }
}

impl Fallback {
    pub(super) fn new(queue: Arc<Queue>, source: String) -> Self {
        let answers = Cache::with_weighter(1024, CACHE_BYTES, BySize);
        Self { queue, source, node: Mutex::default(), answers }
    }

    fn node(&self) -> Result<Arc<ChainNode>, JobError> {
        let mut node = self.node.lock();
        if let Some(connected) = &*node {
            return Ok(Arc::clone(connected));
        }
        let connected = ChainNode::connect(&self.queue.workspace, &self.source, &Arc::default())?;
        Ok(Arc::clone(node.insert(connected.into())))
    }

    /// The node's answer to a call. It is kept unless it is null, or about a pending transaction.
    pub(super) fn ask(&self, method: &'static str, params: Value) -> Result<Value, Fault> {
        let question = Question::Call(method, params.to_string());
        if let Some(Known::Json(text)) = self.answers.get(&question) {
            return Ok(serde_json::from_str(&text).expect("it was written as JSON"));
        }
        let answer = self.node()?.node.call(method, params);
        let answer = answer.map_err(|error| fault(SERVER_ERROR, describe(&error)))?;
        if !answer.is_null() && !answer.get("blockHash").is_some_and(Value::is_null) {
            self.answers.insert(question, Known::Json(answer.to_string().into()));
        }
        Ok(answer)
    }

    /// After a reorganisation, a block's number may name another block.
    pub(super) fn forget(&self) {
        self.answers.clear();
        self.node.lock().take();
    }
}

/// The [`ArchiveNode`] of a history.
pub(super) struct SharedFallback(pub(super) Arc<Fallback>);

impl ArchiveNode for SharedFallback {
    fn state_after(&self, block: EndOfBlock) -> Box<dyn State + '_> {
        Box::new(CachedState { fallback: &self.0, block, code: B256Map::default() })
    }
}

struct CachedState<'a> {
    fallback: &'a Fallback,
    block: EndOfBlock,
    /// That of the accounts which have been read.
    code: B256Map<Code>,
}

impl CachedState<'_> {
    fn get(
        &self,
        key: StateKey,
        fetch: impl FnOnce(&mut dyn State) -> Result<Known, StateError>,
    ) -> Result<Known, StateError> {
        self.fallback.answers.get_or_insert_with(&Question::State(self.block.hash, key), || {
            let node = self.fallback.node().map_err(StateError::failed)?;
            fetch(node.state_after(self.block).as_mut())
        })
    }

    fn whole_account(&mut self, address: Address) -> Result<(Option<Account>, bool), StateError> {
        let known = self.get(StateKey::Account(address), |node| {
            let account = node.account(address)?;
            let code = account.and_then(|account| account.code()).map(|hash| node.code(hash));
            let code = code.transpose()?.unwrap_or_default();
            Ok(Known::Account { account, has_storage: node.has_storage(address)?, code })
        })?;
        let Known::Account { account, has_storage, code } = known else {
            unreachable!("an account's key has an account")
        };
        self.code.insert(account.unwrap_or_default().code_hash, code);
        Ok((account, has_storage))
    }

    fn word(
        &self,
        key: StateKey,
        fetch: impl FnOnce(&mut dyn State) -> Result<U256, StateError>,
    ) -> Result<U256, StateError> {
        match self.get(key, |node| fetch(node).map(Known::Word))? {
            Known::Word(word) => Ok(word),
            _ => unreachable!("the key of a slot or of a block's hash has a word"),
        }
    }
}

impl State for CachedState<'_> {
    fn account(&mut self, address: Address) -> Result<Option<Account>, StateError> {
        self.whole_account(address).map(|(account, _)| account)
    }

    fn has_storage(&mut self, address: Address) -> Result<bool, StateError> {
        self.whole_account(address).map(|(_, has_storage)| has_storage)
    }

    fn slot(&mut self, address: Address, key: U256) -> Result<U256, StateError> {
        self.word(StateKey::Slot(address, key), |node| node.slot(address, key))
    }

    fn code(&mut self, hash: B256) -> Result<Code, StateError> {
        self.code.get(&hash).cloned().ok_or_else(|| StateError::unknown(StateKey::Code(hash)))
    }

    fn block_hash(&mut self, number: u64) -> Result<B256, StateError> {
        let fetch = |node: &mut dyn State| node.block_hash(number).map(Into::into);
        self.word(StateKey::BlockHash(number), fetch).map(Into::into)
    }
}
