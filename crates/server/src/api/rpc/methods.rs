//! The methods of `/rpc`.

use super::{Answer, Fault, INVALID_PARAMS, SERVER_ERROR, TOO_LARGE, UNKNOWN_METHOD, fault};
use crate::api::spool;
use alloy_eips::BlockNumberOrTag;
use alloy_primitives::{Address, B256, U64};
use axum::http::HeaderValue;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};
use std::{collections::BTreeSet, io::Write};
use substate_analysis::trace::{HeldTrace, TraceOptions};
use substate_jobs::{JobError, Workspace, studies::trace::trace_subject};
use substate_model::{BlockRange, TxRef};
use substate_replayer::Subject;

const MAX_BLOCK_BYTES: u64 = 1 << 30;
const LISTED_ASSUMPTIONS: usize = 20;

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

/// Answers the calls of one HTTP request.
pub(super) struct Endpoint<'a> {
    workspace: &'a Workspace,
    assumed_absent: BTreeSet<Address>,
}

impl<'a> Endpoint<'a> {
    pub(super) fn new(workspace: &'a Workspace) -> Self {
        Self { workspace, assumed_absent: BTreeSet::new() }
    }

    pub(super) fn answer(&mut self, method: &str, params: &[Value]) -> Answer {
        let archive = self.workspace.archive()?;
        match method {
            "debug_traceTransaction" => {
                let hash = argument(params, 0)?;
                let trace = self.workspace.trace(TxRef::Hash(hash), &trace_options(params)?)?;
                self.assumed_absent.extend(&trace.assumed_absent);
                result(&trace)
            }
            "debug_traceBlockByNumber" => {
                let number = self.number_of(argument(params, 0)?)?;
                self.trace_block(number, &trace_options(params)?)
            }
            "debug_traceBlockByHash" => {
                let hash = argument(params, 0)?;
                let options = trace_options(params)?;
                self.trace_block(self.find_block(hash)?, &options)
            }
            "eth_blockNumber" => result(&U64::from(archive.ranges()?.last().unwrap_or(0))),
            "eth_chainId" => {
                result(&json!(archive.chain()?.map(|chain| U64::from(chain.rules.chain_id))))
            }
            _ => Err(fault(
                UNKNOWN_METHOD,
                format_args!("the method {method} does not exist/is not available"),
            )),
        }
    }

    fn number_of(&self, block: BlockNumberOrTag) -> Result<u64, Fault> {
        match block {
            BlockNumberOrTag::Number(number) => Ok(number),
            BlockNumberOrTag::Earliest => Ok(0),
            BlockNumberOrTag::Latest => Ok(self.workspace.archive()?.ranges()?.last().unwrap_or(0)),
            tag => Err(fault(INVALID_PARAMS, format_args!("an archive has no {tag} block"))),
        }
    }

    /// Blocks have no index by hash. Callers mostly want a recent one, so the search starts there.
    fn find_block(&self, hash: B256) -> Result<u64, Fault> {
        const WINDOW_BLOCKS: u64 = 1024;
        let archive = self.workspace.archive()?;
        let not_found = fault(SERVER_ERROR, format_args!("block {hash} not found"));
        // Zero is no hash: it marks a block from another tool.
        if hash.is_zero() {
            return Err(not_found);
        }
        for range in archive.ranges()?.as_slice().iter().rev() {
            for last in range.numbers().rev().step_by(WINDOW_BLOCKS as usize) {
                let first = last.saturating_sub(WINDOW_BLOCKS - 1).max(range.first);
                for summary in archive.all_summaries(BlockRange { first, last }) {
                    let summary = summary?;
                    if summary.hash == hash {
                        return Ok(summary.number);
                    }
                }
            }
        }
        Err(not_found)
    }

    fn trace_block(&mut self, number: u64, options: &TraceOptions) -> Answer {
        if number == 0 {
            return Err(fault(SERVER_ERROR, "genesis is not traceable"));
        }
        let history = self.workspace.history()?;
        if !history.held().contains(number) {
            return Err(fault(SERVER_ERROR, format_args!("block #{number} not found")));
        }
        let block = history.archive().block(number)?;
        let mut json = spool::new();
        json.write_all(b"[")?;
        for (index, substate) in (0..).zip(&block.transactions) {
            let subject = Subject::of(&block, index, history.code());
            let outcome = match trace_subject(subject, &history, options) {
                Ok(trace) => {
                    self.assumed_absent.extend(&trace.assumed_absent);
                    TraceOutcome::Result(trace)
                }
                Err(JobError::Invalid { problem, .. }) => TraceOutcome::Error(problem),
                Err(error) => return Err(error.into()),
            };
            json.write_all(if index == 0 { b"" } else { b"," })?;
            spool::write_json(&mut json, &TransactionTrace { tx_hash: substate.hash, outcome })?;
            if json.get_ref().bytes > MAX_BLOCK_BYTES {
                return Err(fault(
                    TOO_LARGE,
                    "the block's traces come to over 1 GiB; ask for them one by one",
                ));
            }
        }
        json.write_all(b"]")?;
        Ok(json)
    }

    /// The accounts that the traces so far take to be absent, as a header's value.
    pub(super) fn assumptions(&self) -> Option<HeaderValue> {
        let listed = self.assumed_absent.iter().take(LISTED_ASSUMPTIONS);
        let mut items = Vec::from_iter(listed.map(|address| format!("{address:#x}")));
        if self.assumed_absent.len() > LISTED_ASSUMPTIONS {
            items.push(format!("and {} more", self.assumed_absent.len() - LISTED_ASSUMPTIONS));
        }
        if items.is_empty() { None } else { items.join(", ").parse().ok() }
    }
}

fn trace_options(params: &[Value]) -> Result<TraceOptions, Fault> {
    let options = argument::<Option<Map<String, Value>>>(params, 1)?;
    TraceOptions::read(&options.into()).map_err(|error| fault(SERVER_ERROR, error))
}

fn argument<T: DeserializeOwned>(params: &[Value], index: usize) -> Result<T, Fault> {
    let value = params.get(index).unwrap_or(&Value::Null);
    T::deserialize(value)
        .map_err(|error| fault(INVALID_PARAMS, format_args!("invalid argument {index}: {error}")))
}

fn result(value: &impl Serialize) -> Answer {
    let mut json = spool::new();
    spool::write_json(&mut json, value)?;
    Ok(json)
}
