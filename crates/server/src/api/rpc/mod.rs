//! geth's tracing methods over JSON-RPC 2.0, so that scripts can use the archive in place of a node.

mod methods;

use super::{
    Api, Shared,
    body::Body,
    extract::Nothing,
    spool::{self, JSON, Spool},
};
use crate::error::{Code, Problem};
use axum::{
    extract::State,
    http::{Method, StatusCode},
    response::{IntoResponse, Response},
};
use methods::Endpoint;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::io::{self, Write};
use substate_analysis::trace::MAX_TRACE_BYTES;
use substate_jobs::JobError;
use substate_model::describe;
use substate_replayer::ReplayError;

/// As in geth.
const MAX_BATCH: usize = 1000;
/// The rest of a batch is refused once its answers come to this.
const MAX_BATCH_BYTES: u64 = MAX_TRACE_BYTES;
/// Names the accounts that the traces take to be absent. geth's answers have no place for that.
const ASSUMED_HEADER: &str = "substate-assumed-absent";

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
        let mut endpoint = Endpoint::new(&queue.workspace);
        match serde_json::from_slice(&body.bytes) {
            Err(error) => write_reply(&mut replies, &Value::Null, Err(fault(PARSE_ERROR, error)))?,
            Ok(Value::Array(batch)) => answer_batch(&mut endpoint, &batch, &mut replies)?,
            Ok(request) if is_notification(&request) => {}
            Ok(request) => {
                write_reply(&mut replies, &request["id"], reply(&mut endpoint, &request))?;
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
            ..=MAX_BATCH_BYTES => reply(endpoint, request),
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

fn reply(endpoint: &mut Endpoint<'_>, request: &Value) -> Answer {
    let Request { method, params } =
        Request::deserialize(request).map_err(|error| fault(INVALID_REQUEST, error))?;
    endpoint.answer(&method, &params.unwrap_or_default())
}
