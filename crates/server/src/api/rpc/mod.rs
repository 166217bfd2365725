//! A node's JSON-RPC, so that Foundry, cryo and scripts can use the archive in place of one.

mod blocks;
mod endpoint;
mod fallback;
mod fault;
mod fees;
mod foundry;
mod gateway;
mod list;
mod logs;
mod methods;
mod shapes;
mod state;
mod traces;

pub(super) use gateway::Gateway;

use super::{
    Api, App, Shared,
    body::Body,
    extract::{Query, Segment},
    spool::{self, JSON, Spool},
};
use crate::error::{Code, Problem};
use axum::{
    extract::State,
    http::{HeaderMap, HeaderValue, Method, StatusCode, header::USER_AGENT},
    response::{IntoResponse, Response},
};
use endpoint::{Endpoint, Stop};
use fault::{Fault, INVALID_REQUEST, PARSE_ERROR, TIMED_OUT, TOO_LARGE, fault};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::{
    io::{self, Write},
    sync::Arc,
    time::{Duration, Instant},
};
use substate_analysis::trace::MAX_TRACE_BYTES;
use substate_jobs::JobError;
use substate_model::{StateKey, TxRef};
use substate_replayer::ReplayError;

/// As in geth.
const MAX_BATCH: usize = 1000;
/// The rest of a batch is refused once its answers come to this, or have taken this long.
const MAX_BATCH_BYTES: u64 = MAX_TRACE_BYTES;
const MAX_BATCH_TIME: Duration = Duration::from_secs(60);
/// Names the accounts that the answers take to be absent, and the slots that they take for zero.
/// geth's answers have no place for that.
const ASSUMED_HEADER: &str = "substate-assumed-absent";
const LISTED_ASSUMPTIONS: usize = 20;

pub(super) fn add_routes(api: &mut Api) {
    api.route(Method::POST, "/rpc", call_rpc, "A node's JSON-RPC: blocks, state, calls and traces")
        .query::<Options>()
        .body::<Value>()
        .answers::<Value>(200)
        .answers_nothing(204);
    api.route(Method::POST, "/rpc/{tx}", call_rpc_before, "The same, just before a transaction")
        .segment::<TxRef>("tx")
        .query::<Options>()
        .body::<Value>()
        .answers::<Value>(200)
        .answers_nothing(204);
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Options {
    /// What becomes of a value that neither the archive nor a node can give.
    #[serde(default)]
    unknown: Unknown,
}

#[derive(Default, Deserialize, Serialize, JsonSchema, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Unknown {
    /// An error that names it.
    #[default]
    Error,
    /// It is taken for zero, and listed in the header `substate-assumed-absent`.
    Zero,
}

#[derive(Deserialize)]
struct Request {
    method: String,
    params: Option<Vec<Value>>,
}

/// The JSON of a result.
type Answer = Result<Spool, Fault>;

fn result(value: &impl Serialize) -> Answer {
    let mut json = spool::new();
    spool::write_json(&mut json, value)?;
    Ok(json)
}

async fn call_rpc(
    State(app): Shared,
    query: Query,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Problem> {
    serve(&app, None, query.parse()?, &headers, body).await
}

async fn call_rpc_before(
    State(app): Shared,
    Segment(tx): Segment<TxRef>,
    query: Query,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Problem> {
    serve(&app, Some(tx), query.parse()?, &headers, body).await
}

async fn serve(
    app: &Arc<App>,
    before: Option<TxRef>,
    options: Options,
    headers: &HeaderMap,
    body: Body,
) -> Result<Response, Problem> {
    if body.bytes.is_empty() {
        return Err(Code::MalformedBody.because("send a JSON-RPC request"));
    }
    let client = headers.get(USER_AGENT).map_or_default(HeaderValue::as_bytes);
    let is_for_foundry = client.starts_with(foundry::USER_AGENT.as_bytes());
    let gateway = Arc::clone(&app.gateway);
    let answering = app.reading(move |queue| {
        let mut endpoint = Endpoint::new(&queue.workspace, &gateway)?;
        endpoint.guesses_zero = options.unknown == Unknown::Zero;
        endpoint.is_for_foundry = is_for_foundry;
        endpoint.stop = before.map(|tx| stop_before(&endpoint, tx)).transpose()?;
        let mut replies = spool::new();
        match serde_json::from_slice(&body.bytes) {
            Err(error) => write_reply(&mut replies, &Value::Null, Err(fault(PARSE_ERROR, error)))?,
            Ok(Value::Array(batch)) => answer_batch(&endpoint, &batch, &mut replies)?,
            Ok(request) if is_notification(&request) => {}
            Ok(request) => {
                write_reply(&mut replies, &request["id"], reply(&endpoint, &request))?;
            }
        }
        // A large body must keep its turn until the request that was parsed from it is gone.
        drop(body);
        replies.flush()?;
        if replies.get_ref().bytes == 0 {
            return Ok((StatusCode::NO_CONTENT.into_response(), Duration::ZERO));
        }
        let mut response = spool::respond(replies, JSON)?;
        if let Some(list) = assumptions(&endpoint) {
            response.headers_mut().insert(ASSUMED_HEADER, list);
        }
        Ok((response, endpoint.delay.get()))
    });
    let (response, delay) = answering.await?;
    if !delay.is_zero() {
        tokio::time::sleep(delay).await;
    }
    Ok(response)
}

fn stop_before(endpoint: &Endpoint<'_>, tx: TxRef) -> Result<Stop, JobError> {
    let position = endpoint.locate(tx)?.ok_or(ReplayError::UnknownTransaction(tx))?;
    Ok(Stop { block: endpoint.history()?.block(position.block)?, index: position.index })
}

/// What the answers have guessed, as a header's value.
fn assumptions(endpoint: &Endpoint<'_>) -> Option<HeaderValue> {
    let assumed = endpoint.assumed.borrow();
    let name = |key: &StateKey| match key {
        StateKey::Account(address) => format!("{address:#x}"),
        other => other.to_string(),
    };
    let mut items = Vec::from_iter(assumed.iter().take(LISTED_ASSUMPTIONS).map(name));
    if assumed.len() > LISTED_ASSUMPTIONS {
        items.push(format!("and {} more", assumed.len() - LISTED_ASSUMPTIONS));
    }
    if items.is_empty() { None } else { items.join(", ").parse().ok() }
}

fn answer_batch(endpoint: &Endpoint<'_>, batch: &[Value], replies: &mut Spool) -> io::Result<()> {
    if !(1..=MAX_BATCH).contains(&batch.len()) {
        let problem = format_args!("a batch has from 1 to {MAX_BATCH} requests");
        return write_reply(replies, &Value::Null, Err(fault(INVALID_REQUEST, problem)));
    }
    let requests = Vec::from_iter(batch.iter().filter(|request| !is_notification(request)));
    let start = Instant::now();
    for (position, request) in requests.iter().enumerate() {
        replies.write_all(if position == 0 { b"[" } else { b"," })?;
        let answer = match replies.get_ref().bytes {
            _ if start.elapsed() > MAX_BATCH_TIME => Err(fault(TIMED_OUT, "request timed out")),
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

fn reply(endpoint: &Endpoint<'_>, request: &Value) -> Answer {
    let Request { method, params } =
        Request::deserialize(request).map_err(|error| fault(INVALID_REQUEST, error))?;
    let answer = endpoint.answer(&method, &params.unwrap_or_default());
    endpoint.hold_back(&method, answer.is_err());
    answer
}
