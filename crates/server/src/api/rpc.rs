//! geth's tracing methods over JSON-RPC 2.0, so that scripts can use the archive in place of a node.

use super::{
    Api, Shared,
    body::Body,
    extract::Nothing,
    spool::{self, JSON, Spool},
};
use crate::error::{Code, Problem};
use alloy_eips::BlockNumberOrTag;
use alloy_primitives::{Address, B256, U64};
use axum::{
    extract::State,
    http::{HeaderValue, Method, StatusCode},
    response::{IntoResponse, Response},
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};
use std::{
    collections::BTreeSet,
    io::{self, Write},
};
use substate_analysis::trace::{HeldTrace, MAX_TRACE_BYTES, TraceOptions};
use substate_jobs::{JobError, Workspace, studies::trace::trace_subject};
use substate_model::{BlockRange, TxRef, describe};
use substate_replayer::{ReplayError, Subject};

/// As in geth.
const MAX_BATCH: usize = 1000;
/// The rest of a batch is refused once its answers come to this.
const MAX_BATCH_BYTES: u64 = MAX_TRACE_BYTES;
const MAX_BLOCK_BYTES: u64 = 1 << 30;
/// Names the accounts that the traces take to be absent. geth's answers have no place for that.
const ASSUMED_HEADER: &str = "substate-assumed-absent";
const LISTED_ASSUMPTIONS: usize = 20;

const PARSE_ERROR: i32 = -32700;
const INVALID_REQUEST: i32 = -32600;
const UNKNOWN_METHOD: i32 = -32601;
const INVALID_PARAMS: i32 = -32602;
const SERVER_ERROR: i32 = -32000;
const TOO_LARGE: i32 = -32003;

pub(super) fn add_routes(api: &mut Api) {
    let summary = "JSON-RPC: debug_traceTransaction, debug_traceBlockByNumber, debug_traceBlockByHash, eth_blockNumber and eth_chainId";
    api.route(Method::POST, "/rpc", call_rpc, summary)
        .body::<Value>()
        .answers::<Value>(200)
        .answers_nothing(204);
}

#[derive(Deserialize)]
struct Request {
    method: String,
    params: Option<Vec<Value>>,
}

#[derive(Serialize)]
struct Fault {
    code: i32,
    message: String,
}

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
struct Endpoint<'a> {
    workspace: &'a Workspace,
    assumed_absent: BTreeSet<Address>,
}

/// The JSON of a result.
type Answer = Result<Spool, Fault>;

fn fault(code: i32, message: impl ToString) -> Fault {
    Fault { code, message: message.to_string() }
}

impl<E: Into<JobError>> From<E> for Fault {
    fn from(error: E) -> Self {
        match error.into() {
            JobError::Replay(ReplayError::UnknownTransaction(_)) => {
                fault(SERVER_ERROR, "transaction not found")
            }
            error => fault(SERVER_ERROR, describe(&error)),
        }
    }
}

async fn call_rpc(State(app): Shared, _: Nothing, body: Body) -> Result<Response, Problem> {
    if body.bytes.is_empty() {
        return Err(Code::MalformedBody.because("send a JSON-RPC request"));
    }
    app.reading(move |queue| {
        let mut replies = spool::new();
        let mut endpoint =
            Endpoint { workspace: &queue.workspace, assumed_absent: BTreeSet::new() };
        match serde_json::from_slice(&body.bytes) {
            Err(error) => write_reply(&mut replies, &Value::Null, Err(fault(PARSE_ERROR, error)))?,
            Ok(Value::Array(batch)) => answer_batch(&mut endpoint, &batch, &mut replies)?,
            Ok(request) if is_notification(&request) => {}
            Ok(request) => {
                write_reply(&mut replies, &request["id"], endpoint.reply(&request))?;
            }
        }
        // A large body must keep its turn until the request that was parsed from it is gone.
        drop(body);
        replies.flush()?;
        if replies.get_ref().bytes == 0 {
            return Ok(StatusCode::NO_CONTENT.into_response());
        }
        let mut response = spool::respond(replies, JSON)?;
        if let Some(list) = endpoint.assumptions() {
            response.headers_mut().insert(ASSUMED_HEADER, list);
        }
        Ok(response)
    })
    .await
}

fn answer_batch(
    endpoint: &mut Endpoint<'_>,
    batch: &[Value],
    replies: &mut Spool,
) -> io::Result<()> {
    if !(1..=MAX_BATCH).contains(&batch.len()) {
        let problem = format_args!("a batch has from 1 to {MAX_BATCH} requests");
        return write_reply(replies, &Value::Null, Err(fault(INVALID_REQUEST, problem)));
    }
    let requests = Vec::from_iter(batch.iter().filter(|request| !is_notification(request)));
    for (position, request) in requests.iter().enumerate() {
        replies.write_all(if position == 0 { b"[" } else { b"," })?;
        let answer = match replies.get_ref().bytes {
            ..=MAX_BATCH_BYTES => endpoint.reply(request),
            _ => Err(fault(TOO_LARGE, "response too large")),
        };
        write_reply(replies, &request["id"], answer)?;
    }
    if requests.is_empty() { Ok(()) } else { replies.write_all(b"]") }
}

/// Nothing here would act on one.
fn is_notification(request: &Value) -> bool {
    request.get("id").is_none() && Request::deserialize(request).is_ok()
}

fn write_reply(replies: &mut Spool, id: &Value, answer: Answer) -> io::Result<()> {
    write!(replies, r#"{{"jsonrpc":"2.0","id":{id},"#)?;
    match answer {
        Ok(result) => {
            replies.write_all(br#""result":"#)?;
            io::copy(&mut spool::finish(result)?, replies)?;
        }
        Err(fault) => {
            replies.write_all(br#""error":"#)?;
            spool::write_json(replies, &fault)?;
        }
    }
    replies.write_all(b"}")
}

impl Endpoint<'_> {
    fn reply(&mut self, request: &Value) -> Answer {
        let Request { method, params } =
            Request::deserialize(request).map_err(|error| fault(INVALID_REQUEST, error))?;
        self.answer(&method, &params.unwrap_or_default())
    }

    fn answer(&mut self, method: &str, params: &[Value]) -> Answer {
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
        let held = archive.ranges()?;
        // Zero is no hash: it marks a block from another tool.
        for range in held.as_slice().iter().rev().filter(|_| !hash.is_zero()) {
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
        Err(fault(SERVER_ERROR, format_args!("block {hash} not found")))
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

    fn assumptions(&self) -> Option<HeaderValue> {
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
