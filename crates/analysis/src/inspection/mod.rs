//! One transaction as a person reads it: its calls, events, payments and changes, by name.

mod movements;
mod timeline;
mod tokens;

pub use movements::{Asset, Movement};
pub use tokens::Token;

use alloy_primitives::{Address, B256, Bytes, U256};
use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;
use substate_evm::{Executor, State, StateError};
use substate_model::{AccountWrite, ChainRules, schema};
use substate_replayer::{History, StateAt, Subject};
use substate_symbols::{CallLine, Change, Symbols, Watch};
use timeline::Timeline;

/// What a transaction did.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Inspection {
    /// The first 2,000 calls, in the order in which they began.
    pub calls: Vec<InspectedCall>,
    /// How many more calls there were.
    pub unlisted_calls: u64,
    /// The events that were not reverted, in order.
    pub events: Vec<InspectedEvent>,
    /// Payments in ether, and those in tokens that events tell of. Fees are not among them.
    pub movements: Vec<Movement>,
    /// The moved tokens whose symbol and decimals are known.
    pub tokens: Vec<Token>,
    /// The accounts that it changed.
    pub accounts: Vec<ChangedAccount>,
}

/// A call or a creation.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct InspectedCall {
    /// The call by name.
    #[serde(flatten)]
    pub line: CallLine,
    /// Such as `DELEGATECALL`.
    pub opcode: String,
    /// The contract whose code runs.
    #[schemars(with = "schema::AddressText")]
    pub to: Address,
    /// The gas that it was given.
    pub gas_limit: u64,
    /// The gas that its caller had used when it began.
    pub gas_before: u64,
    /// The call data. An inner call's data is cut after 16 KiB.
    #[schemars(with = "schema::HexData")]
    pub input: Bytes,
    /// What it returned, cut likewise.
    #[schemars(with = "schema::HexData")]
    pub output: Bytes,
    /// Whether either was cut.
    pub is_cut: bool,
}

/// An event, and its place among the calls.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct InspectedEvent {
    /// The event by name, or else its topics and the start of its data.
    pub text: String,
    /// How many calls had begun before it.
    pub calls_before: usize,
    /// How many calls were under way.
    pub depth: usize,
    /// The topics of the log.
    #[schemars(with = "Vec<schema::HashText>")]
    pub topics: Vec<B256>,
    /// The data of the log, whole.
    #[schemars(with = "schema::HexData")]
    pub data: Bytes,
}

/// An account that a transaction changed.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ChangedAccount {
    /// The account.
    #[schemars(with = "schema::AddressText")]
    pub address: Address,
    /// The nonce before the transaction; absent if the account did not exist.
    pub nonce_before: Option<u64>,
    /// The nonce after the transaction; absent if the account was deleted.
    pub nonce_after: Option<u64>,
    /// The changes to the account's balance, code and variables.
    pub changes: Vec<Change>,
}

impl Inspection {
    /// Runs a transaction again. `history` is asked only for the symbols and decimals of tokens.
    pub fn of(
        subject: Subject<'_>,
        symbols: &Symbols,
        history: &History,
        rules: &ChainRules,
        executor: &mut Executor,
    ) -> Result<Self, StateError> {
        let watch = Watch::default();
        let mut timeline = Timeline::new(&watch);
        let state = &mut subject.state();
        let output = executor.observe(subject.execution(), state, &mut timeline)?.output;
        timeline.place_logs(output.logs.len());

        let (lines, unlisted_calls) = symbols.call_lines(&watch);
        let frames = watch.frames();
        let calls = lines.into_iter().zip(frames.iter()).zip(&timeline.gas_before);
        let calls = calls.map(|((line, frame), &gas_before)| InspectedCall {
            line,
            opcode: crate::opcode_name(frame.call.opcode),
            to: frame.call.code_address,
            gas_limit: frame.call.gas_limit,
            gas_before,
            input: frame.data.clone(),
            output: frame.exit.as_ref().map_or_default(|exit| exit.output.clone()),
            is_cut: frame.is_cut,
        });
        let events = output.logs.iter().zip(&timeline.logs).map(|(log, place)| InspectedEvent {
            text: symbols.describe_event(log),
            calls_before: place.calls_before,
            depth: place.depth,
            topics: log.topics().to_vec(),
            data: log.data.data.clone(),
        });
        let movements = movements::in_order(&timeline.payments, &output.logs, subject.env.chain_id);
        let fungible = movements.iter().filter_map(|movement| match movement.asset {
            Asset::Erc20 { token } => Some(token),
            _ => None,
        });
        let before = &mut StateAt::before(subject, history);
        let tokens = tokens::describe(fungible.unique(), subject, before, rules, executor)?;
        let changed = |write| ChangedAccount::of(write, symbols, &watch, state);
        Ok(Self {
            calls: calls.collect(),
            unlisted_calls,
            events: events.collect(),
            movements,
            tokens,
            accounts: output.writes.iter().map(changed).try_collect()?,
        })
    }
}

impl ChangedAccount {
    fn of(
        write: &AccountWrite,
        symbols: &Symbols,
        watch: &Watch,
        before: &mut dyn State,
    ) -> Result<Self, StateError> {
        Ok(Self {
            address: write.address,
            nonce_before: before.account(write.address)?.map(|account| account.nonce),
            nonce_after: write.account.map(|account| account.nonce),
            changes: symbols.changes(watch, std::slice::from_ref(write), before),
        })
    }
}

/// The low twenty bytes of a word.
fn address_in(word: U256) -> Address {
    Address::from_word(word.into())
}
