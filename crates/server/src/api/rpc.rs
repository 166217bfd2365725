//! geth's tracing methods over JSON-RPC 2.0, so that scripts can use the archive in place of a node.

use super::{
    Api, Shared,
    extract::{Body, Nothing},
};
use crate::error::{Code, Problem};
use alloy_eips::BlockNumberOrTag;
use alloy_primitives::{B256, U64};
use axum::{
    Json,
    extract::State,
    http::{Method, StatusCode},
    response::{IntoResponse, Response},
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{
    Value, json,
    value::{RawValue, to_raw_value},
};
use substate_analysis::trace::{MAX_STRUCT_LOG_BYTES, Trace, TraceOptions};
use substate_jobs::{JobError, Workspace, trace_within};
use substate_model::{TxRef, describe};
use substate_replayer::{ReplayError, Subject};

/// As in geth.
const MAX_BATCH: usize = 1000;
/// The rest of a batch is refused once its answers come to this.
const MAX_BATCH_BYTES: usize = 256 << 20;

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
struct Reply {
    jsonrpc: &'static str,
    id: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Fault>,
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
    result: Trace,
}

type Answer = Result<Box<RawValue>, Fault>;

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

impl Reply {
    fn new(id: Value, answer: Answer) -> Self {
        let (result, error) =
            answer.map_or_else(|fault| (None, Some(fault)), |result| (Some(result), None));
        Self { jsonrpc: "2.0", id, result, error }
    }
}

async fn call_rpc(State(app): Shared, _: Nothing, Body(body): Body) -> Result<Response, Problem> {
    if body.is_empty() {
        return Err(Code::MalformedBody.because("send a JSON-RPC request"));
    }
    app.reading(move |queue| {
        let refuse = |fault| Some(Json(Reply::new(Value::Null, Err(fault))).into_response());
        let response = match serde_json::from_slice(&body) {
            Err(error) => refuse(fault(PARSE_ERROR, error)),
            Ok(Value::Array(batch)) if !(1..=MAX_BATCH).contains(&batch.len()) => refuse(fault(
                INVALID_REQUEST,
                format_args!("a batch has from 1 to {MAX_BATCH} requests"),
            )),
            Ok(Value::Array(batch)) => {
                let mut bytes = 0;
                let replies: Vec<_> = batch
                    .iter()
                    .filter_map(|request| reply(&queue.workspace, request, &mut bytes))
                    .collect();
                (!replies.is_empty()).then(|| Json(replies).into_response())
            }
            Ok(request) => {
                reply(&queue.workspace, &request, &mut 0).map(|reply| Json(reply).into_response())
            }
        };
        Ok(response.unwrap_or_else(|| StatusCode::NO_CONTENT.into_response()))
    })
    .await
}

/// `None` for a notification, which nothing here would act on.
fn reply(workspace: &Workspace, request: &Value, bytes: &mut usize) -> Option<Reply> {
    let answer = match Request::deserialize(request) {
        Err(error) => Err(fault(INVALID_REQUEST, error)),
        Ok(_) if request.get("id").is_none() => return None,
        Ok(_) if *bytes > MAX_BATCH_BYTES => Err(fault(TOO_LARGE, "response too large")),
        Ok(Request { method, params }) => answer(workspace, &method, &params.unwrap_or_default()),
    };
    *bytes += answer.as_ref().map_or(0, |result| result.get().len());
    Some(Reply::new(request.get("id").cloned().unwrap_or_default(), answer))
}

fn answer(workspace: &Workspace, method: &str, params: &[Value]) -> Answer {
    let archive = workspace.archive()?;
    let options = || argument::<Option<TraceOptions>>(params, 1).map(Option::unwrap_or_default);
    match method {
        "debug_traceTransaction" => {
            let (hash, options) = (argument(params, 0)?, options()?);
            result(&workspace.trace(TxRef::Hash(hash), &options)?)
        }
        "debug_traceBlockByNumber" => {
            result(&trace_block(workspace, argument(params, 0)?, &options()?)?)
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

fn argument<T: DeserializeOwned>(params: &[Value], index: usize) -> Result<T, Fault> {
    let value = params.get(index).unwrap_or(&Value::Null);
    T::deserialize(value)
        .map_err(|error| fault(INVALID_PARAMS, format_args!("invalid argument {index}: {error}")))
}

fn result(value: &impl Serialize) -> Answer {
    to_raw_value(value).map_err(|error| fault(SERVER_ERROR, error))
}

fn trace_block(
    workspace: &Workspace,
    block: BlockNumberOrTag,
    options: &TraceOptions,
) -> Result<Vec<TransactionTrace>, Fault> {
    let (replayer, held) = (workspace.replayer()?, workspace.archive()?.ranges()?);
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
    let (block, mut room_bytes) = (replayer.archive().block(number)?, MAX_STRUCT_LOG_BYTES);
    let traces = (0..).zip(&block.transactions).map(|(index, substate)| {
        let result =
            trace_within(Subject::of(&block, index, replayer.code()), options, &mut room_bytes)?;
        Ok(TransactionTrace { tx_hash: substate.hash, result })
    });
    traces.collect()
}
