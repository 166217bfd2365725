//! JSON-RPC in batches, over several connections, with retries.

use super::{
    NodeError, NodeUrl,
    endpoint::{Endpoint, Exchange},
};
use crate::RecordError;
use backon::{BackoffBuilder, ExponentialBuilder};
use rayon::ThreadPool;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json, value::RawValue};
use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
        mpsc::{self, Receiver, RecvTimeoutError},
    },
    time::{Duration, Instant},
};
use substate_replayer::thread_pool;

/// The largest batch that the usual hosted endpoints take.
const BATCH_SIZE: usize = 50;
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(50))
    .with_max_times(8)
    .with_jitter();
/// The longest `Retry-After` that is obeyed in full.
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
const CANCEL_POLL: Duration = Duration::from_millis(50);

/// A method and its parameters.
pub(super) type Call = (&'static str, Value);

/// The node's answer to one call.
pub(super) struct Answer {
    method: &'static str,
    result: Result<Box<RawValue>, NodeError>,
    endpoint: Arc<Endpoint>,
}

impl Answer {
    pub(super) fn parse<T: DeserializeOwned>(self) -> Result<T, NodeError> {
        let Self { method, result, endpoint } = self;
        (serde_json::from_str(result?.get()))
            .map_err(|error| NodeError::Malformed { method, problem: endpoint.safe(&error) })
    }
}

pub(super) struct Client<'a> {
    endpoint: Arc<Endpoint>,
    /// One thread for each connection. Callers only wait, so they can be interrupted at any time.
    connections: ThreadPool,
    /// Shrinks whenever the node refuses a batch as a whole.
    batch_size: AtomicUsize,
    cancel: &'a AtomicBool,
}

#[derive(Deserialize)]
struct Response {
    #[serde(default)]
    id: Value,
    result: Option<Box<RawValue>>,
    error: Option<ErrorObject>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ErrorObject {
    code: i64,
    message: String,
}

impl ErrorObject {
    fn is_rate_limit(&self) -> bool {
        let text = self.message.to_lowercase();
        matches!(self.code, 429 | -32005)
            || text.contains("rate limit")
            || text.contains("too many requests")
    }

    fn is_about_batch(&self) -> bool {
        let text = self.message.to_lowercase();
        text.contains("batch") || text.contains("response too large")
    }
}

/// What became of one HTTP request.
enum Settled {
    /// Those of its calls that have no answer yet are to be sent again, after this pause at least.
    Retry(String, Option<Duration>),
    SplitBatch,
    Done,
}

impl<'a> Client<'a> {
    pub(super) fn new(
        url: &NodeUrl,
        connections: usize,
        cancel: &'a AtomicBool,
    ) -> Result<Self, RecordError> {
        Ok(Self {
            endpoint: Endpoint::new(url, connections)?.into(),
            connections: thread_pool("connection", connections)?,
            batch_size: BATCH_SIZE.into(),
            cancel,
        })
    }

    pub(super) fn call<T: DeserializeOwned>(
        &self,
        method: &'static str,
        params: Value,
    ) -> Result<T, NodeError> {
        self.call_all(&[(method, params)])?.pop().expect("each call has an answer").parse()
    }

    /// Calls one method with each of the parameters.
    pub(super) fn call_each<T: DeserializeOwned>(
        &self,
        method: &'static str,
        params: impl IntoIterator<Item = Value>,
    ) -> Result<Vec<T>, NodeError> {
        let calls: Vec<_> = params.into_iter().map(|params| (method, params)).collect();
        self.call_all(&calls)?.into_iter().map(Answer::parse).collect()
    }

    /// The answers in the order of the calls. It gives up once nine attempts in a row add none.
    pub(super) fn call_all(&self, calls: &[Call]) -> Result<Vec<Answer>, NodeError> {
        let mut results: Vec<_> = calls.iter().map(|_| None).collect();
        let mut open: Vec<_> = (0..calls.len()).collect();
        let (mut backoff, mut attempts) = (BACKOFF.build(), 0);
        while !open.is_empty() {
            let batches = open.chunks(self.batch_size.load(Relaxed));
            let sent: Vec<_> = batches.map(|ids| (ids, self.send(calls, ids))).collect();
            let mut retry = None;
            for (ids, exchange) in sent {
                match self.settle(self.wait(&exchange)?, calls, ids, &mut results) {
                    Settled::Retry(cause, pause) => retry = retry.max(Some((pause, cause))),
                    Settled::SplitBatch => drop(self.batch_size.fetch_min(ids.len() / 2, Relaxed)),
                    Settled::Done => {}
                }
            }
            let before = open.len();
            open.retain(|id| results[*id].is_none());
            if open.len() < before {
                (backoff, attempts) = (BACKOFF.build(), 0);
            }
            if let Some((asked, cause)) = retry {
                attempts += 1;
                tracing::debug!("asking the node again: {cause}");
                let usual = backoff.next().ok_or(NodeError::Unreachable { attempts, cause })?;
                self.pause(usual.max(asked.unwrap_or_default().min(LONGEST_PAUSE)))?;
            }
        }
        let answer = |((method, _), result): (&Call, _)| Answer {
            method,
            result,
            endpoint: self.endpoint.clone(),
        };
        Ok(calls.iter().zip(results.into_iter().flatten()).map(answer).collect())
    }

    fn send(&self, calls: &[Call], ids: &[usize]) -> Receiver<Exchange> {
        let request = |id: &usize| json!({ "jsonrpc": "2.0", "id": id, "method": calls[*id].0, "params": calls[*id].1 });
        let body = match ids {
            [only] => request(only),
            _ => ids.iter().map(request).collect(),
        };
        let ((sender, receiver), endpoint) = (mpsc::channel(), self.endpoint.clone());
        self.connections.spawn_fifo(move || drop(sender.send(endpoint.post(&body.to_string()))));
        receiver
    }

    fn settle(
        &self,
        exchange: Exchange,
        calls: &[Call],
        ids: &[usize],
        results: &mut [Option<Result<Box<RawValue>, NodeError>>],
    ) -> Settled {
        let is_batch = ids.len() > 1;
        let mut fail = |error| {
            if !is_batch {
                results[ids[0]] = Some(Err(error));
            }
            if is_batch { Settled::SplitBatch } else { Settled::Done }
        };
        let (status, body) = match exchange {
            Exchange::Answered { status, body } => (status, body),
            Exchange::Transient { cause, pause } => return Settled::Retry(cause, pause),
            Exchange::TooLarge => return fail(NodeError::TooLarge),
        };
        let is_list = body.trim_start().starts_with('[');
        let parsed = if is_list {
            serde_json::from_str(&body)
        } else {
            serde_json::from_str(&body).map(|one| vec![one])
        };
        let responses: Vec<Response> = match parsed {
            Ok(responses)
                if status.is_success()
                    || responses.iter().any(|r: &Response| r.error.is_some()) =>
            {
                responses
            }
            _ if !status.is_success() => return fail(NodeError::Refused(status.as_u16())),
            _ => return Settled::Retry("the answer is not JSON-RPC".into(), None),
        };

        let mut cause = "the answer leaves out some calls".to_owned();
        for Response { id, result, error } in responses {
            let id =
                if is_batch { ids.iter().copied().find(|own| id == *own) } else { Some(ids[0]) };
            match (id, error) {
                (_, Some(error)) if is_batch && error.is_about_batch() => {
                    return Settled::SplitBatch;
                }
                (_, Some(error)) if error.is_rate_limit() => {
                    cause = self.endpoint.safe(&error.message)
                }
                (None, _) => return Settled::SplitBatch,
                (Some(id), Some(ErrorObject { code, message })) => {
                    results[id] = Some(Err(NodeError::from_answer(
                        calls[id].0,
                        code,
                        self.endpoint.safe(&message),
                    )));
                }
                (Some(id), None) => results[id] = Some(Ok(result.unwrap_or_default())),
            }
        }
        if ids.iter().all(|id| results[*id].is_some()) {
            Settled::Done
        } else {
            Settled::Retry(cause, None)
        }
    }

    fn wait(&self, exchange: &Receiver<Exchange>) -> Result<Exchange, NodeError> {
        while !self.cancel.load(Relaxed) {
            match exchange.recv_timeout(CANCEL_POLL) {
                Err(RecvTimeoutError::Timeout) => {}
                received => return Ok(received.expect("every request sends what became of it")),
            }
        }
        Err(NodeError::Interrupted)
    }

    pub(super) fn pause(&self, duration: Duration) -> Result<(), NodeError> {
        let start = Instant::now();
        while !self.cancel.load(Relaxed) {
            match duration.checked_sub(start.elapsed()) {
                Some(left) => std::thread::sleep(left.min(CANCEL_POLL)),
                None => return Ok(()),
            }
        }
        Err(NodeError::Interrupted)
    }
}
