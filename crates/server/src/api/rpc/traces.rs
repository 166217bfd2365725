//! The methods that trace recorded transactions: geth's `debug_trace`, and Parity's `trace_`.

use super::{
    Answer,
    endpoint::Endpoint,
    fault::{Fault, SERVER_ERROR, fault, unavailable},
    list::List,
    result,
};
use alloy_eips::BlockId;
use alloy_primitives::B256;
use serde::Serialize;
use serde_json::json;
use std::sync::Arc;
use substate_analysis::trace::{HeldTrace, Trace, TraceOptions};
use substate_jobs::{JobError, studies::trace::trace_subject};
use substate_model::{BlockRecord, Fork, StateKey, TxRef};
use substate_recorder::mining_rewards;
use substate_replayer::Subject;

const TOO_MANY: &str = "the block's traces come to over 1 GiB; ask for them one by one";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct TransactionTrace {
    tx_hash: B256,
    /// As in geth, a transaction that cannot be traced does not fail the others.
    #[serde(flatten)]
    outcome: TraceOutcome,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum TraceOutcome {
    Result(HeldTrace),
    Error(String),
}

impl Endpoint<'_> {
    pub(super) fn trace_transaction(&self, hash: B256, options: &TraceOptions) -> Answer {
        let tx = TxRef::Hash(hash);
        if !options.needs_whole_block() {
            let trace =
                |subject: Subject<'_>| trace_subject(subject, &mut subject.state(), options);
            return result(&self.workspace.with_transaction_alone(tx, trace)?);
        }
        let position =
            self.locate(tx)?.ok_or_else(|| fault(SERVER_ERROR, "transaction not found"))?;
        let block = self.history()?.block(position.block)?;
        result(&self.trace_in(&block, position.index, options)??)
    }

    pub(super) fn trace_block(&self, block: BlockId, options: &TraceOptions) -> Answer {
        let block = self.traceable(block)?;
        let mut traces = List::new(TOO_MANY)?;
        for (index, substate) in (0..).zip(&block.transactions) {
            let outcome = match self.trace_in(&block, index, options)? {
                Ok(trace) => TraceOutcome::Result(trace),
                Err(JobError::Invalid { problem, .. }) => TraceOutcome::Error(problem),
                Err(error) => return Err(error.into()),
            };
            traces.push(&TransactionTrace { tx_hash: substate.hash, outcome })?;
        }
        traces.finish()
    }

    /// `trace_block`: the calls of all transactions in one list, and then the miners' rewards.
    pub(super) fn calls_of_block(&self, block: BlockId) -> Answer {
        let block = self.traceable(block)?;
        let options = parity_options();
        let mut calls = List::new(TOO_MANY)?;
        for index in 0..block.transactions.len() as u32 {
            if let Trace::FlatCalls(own) = &self.trace_in(&block, index, &options)??.trace {
                own.iter().try_for_each(|call| calls.push(call))?;
            }
        }
        if block.env.fork < Fork::Paris {
            let number = block.env.number;
            let ommers = self.archive.header(number)?.and_then(|header| header.ommers);
            let lack =
                || unavailable(format_args!("block {number} is recorded without its ommers"));
            let rewards = mining_rewards(&block.env, &ommers.ok_or_else(lack)?);
            for (position, (author, value)) in rewards.into_iter().enumerate() {
                let kind = if position == 0 { "block" } else { "uncle" };
                calls.push(&json!({
                    "action": { "author": author, "rewardType": kind, "value": value },
                    "blockHash": block.hash,
                    "blockNumber": number,
                    "result": null,
                    "subtraces": 0,
                    "traceAddress": [],
                    "type": "reward",
                }))?;
            }
        }
        calls.finish()
    }

    pub(super) fn traceable(&self, block: BlockId) -> Result<Arc<BlockRecord>, Fault> {
        let history = self.history()?;
        match self.require(block)? {
            0 => Err(fault(SERVER_ERROR, "genesis is not traceable")),
            number if history.held().contains(number) => Ok(history.block(number)?),
            number => Err(fault(SERVER_ERROR, format_args!("block #{number} not found"))),
        }
    }

    /// The inner error is the tracer's.
    fn trace_in(
        &self,
        block: &BlockRecord,
        index: u32,
        options: &TraceOptions,
    ) -> Result<Result<HeldTrace, JobError>, Fault> {
        let subject = Subject::of(block, index, self.history()?.code());
        let traced =
            self.before(block, index, |state| Ok(trace_subject(subject, state, options)))?;
        Ok(traced.inspect(|trace| self.note_assumptions(trace)))
    }

    pub(super) fn note_assumptions(&self, trace: &HeldTrace) {
        let accounts = trace.assumed_absent.iter().copied().map(StateKey::Account);
        self.assumed.borrow_mut().extend(accounts);
    }
}

pub(super) fn parity_options() -> TraceOptions {
    let options =
        json!({ "tracer": "flatCallTracer", "tracerConfig": { "convertParityErrors": true } });
    TraceOptions::read(&options).expect("these are a tracer's own settings")
}
