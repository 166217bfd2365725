//! geth's tracing methods over JSON-RPC 2.0, so that scripts can use the archive in place of a node.

use super::{
    Api, Shared,
    body::Body,
    extract::Nothing,
    spool::{self, JSON, Spool},
};
use crate::error::{Code, Problem};
use alloy_eips::BlockNumberOrTag;
use alloy_primitives::{B256, U64};
use axum::{
    extract::State,
    http::{Method, StatusCode},
    response::{IntoResponse, Response},
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use std::io::{self, Write};
use substate_analysis::trace::{HeldTrace, MAX_TRACE_BYTES, TraceOptions, check_options};
use substate_jobs::{JobError, Workspace, studies::trace::trace_subject};
use substate_model::{TxRef, describe};
use substate_replayer::{ReplayError, Subject};

/// As in geth.
const MAX_BATCH: usize = 1000;
/// The rest of a batch is refused once its answers come to this.
const MAX_BATCH_BYTES: u64 = MAX_TRACE_BYTES;
const MAX_BLOCK_BYTES: u64 = 1 << 30;

const PARSE_ERROR: i32 = -32700;
const INVALID_REQUEST: i32 = -32600;
const UNKNOWN_METHOD: i32 = -32601;
const INVALID_PARAMS: i32 = -32602;
const SERVER_ERROR: i32 = -32000;
const TOO_LARGE: i32 = -32003;

pub(super) fn add_routes(api: &mut Api) {
    let summary = "JSON-RPC: debug_traceTransaction, debug_traceBlockByNumber, eth_blockNumber and eth_chainId";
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
        match serde_json::from_slice(&body.bytes) {
            Err(error) => write_reply(&mut replies, &Value::Null, Err(fault(PARSE_ERROR, error)))?,
            Ok(Value::Array(batch)) => answer_batch(&queue.workspace, &batch, &mut replies)?,
            Ok(request) if is_notification(&request) => {}
            Ok(request) => {
                write_reply(&mut replies, &request["id"], reply(&queue.workspace, &request))?;
            }
        }
        // A large body must keep its turn until the request that was parsed from it is gone.
        drop(body);
        replies.flush()?;
        match replies.get_ref().bytes {
            0 => Ok(StatusCode::NO_CONTENT.into_response()),
            _ => spool::respond(replies, JSON),
        }
    })
    .await
}

fn answer_batch(workspace: &Workspace, batch: &[Value], replies: &mut Spool) -> io::Result<()> {
    if !(1..=MAX_BATCH).contains(&batch.len()) {
        let problem = format_args!("a batch has from 1 to {MAX_BATCH} requests");
        return write_reply(replies, &Value::Null, Err(fault(INVALID_REQUEST, problem)));
    }
    let requests = Vec::from_iter(batch.iter().filter(|request| !is_notification(request)));
    for (position, request) in requests.iter().enumerate() {
        replies.write_all(if position == 0 { b"[" } else { b"," })?;
        let answer = match replies.get_ref().bytes {
            ..=MAX_BATCH_BYTES => reply(workspace, request),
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

fn reply(workspace: &Workspace, request: &Value) -> Answer {
    let Request { method, params } =
        Request::deserialize(request).map_err(|error| fault(INVALID_REQUEST, error))?;
    answer(workspace, &method, &params.unwrap_or_default())
}

fn answer(workspace: &Workspace, method: &str, params: &[Value]) -> Answer {
    let archive = workspace.archive()?;
    let options = || argument::<Option<TraceOptions>>(params, 1).map(Option::unwrap_or_default);
    match method {
        "debug_traceTransaction" => {
            let hash = argument(params, 0)?;
            let options = options()?;
            result(&workspace.trace(TxRef::Hash(hash), &options)?)
        }
        "debug_traceBlockByNumber" => trace_block(workspace, argument(params, 0)?, &options()?),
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

fn trace_block(workspace: &Workspace, block: BlockNumberOrTag, options: &TraceOptions) -> Answer {
    let replayer = workspace.replayer()?;
    let held = workspace.archive()?.ranges()?;
    let number = match block {
        BlockNumberOrTag::Number(0) | BlockNumberOrTag::Earliest => {
            return Err(fault(SERVER_ERROR, "genesis is not traceable"));
        }
        BlockNumberOrTag::Number(number) => number,
        BlockNumberOrTag::Latest => held.last().unwrap_or(0),
        tag => return Err(fault(INVALID_PARAMS, format_args!("an archive has no {tag} block"))),
    };
    if !held.contains(number) {
        return Err(fault(SERVER_ERROR, format_args!("block #{number} not found")));
    }
    check_options(options).map_err(|error| fault(SERVER_ERROR, error))?;
    let block = replayer.archive().block(number)?;
    let mut json = spool::new();
    json.write_all(b"[")?;
    for (index, substate) in (0..).zip(&block.transactions) {
        let outcome = match trace_subject(Subject::of(&block, index, replayer.code()), options) {
            Ok(trace) => TraceOutcome::Result(trace),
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
