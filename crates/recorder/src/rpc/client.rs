//! JSON-RPC in batches, over several connections, with retries.

use super::{
    NodeError, NodeLimits, NodeUrl,
    endpoint::{Endpoint, Exchange},
    response::{self, Outcome, Said},
};
use crate::RecordError;
use backon::{BackoffBuilder, ExponentialBuilder};
use rayon::ThreadPool;
use serde::de::DeserializeOwned;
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
    .with_max_delay(Duration::from_secs(10))
    .without_max_times()
    .with_jitter();
/// An error that comes back more often than this is the node's answer, and another means may do.
const STRIKES: u8 = 3;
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

pub(super) struct Client {
    endpoint: Arc<Endpoint>,
    /// One thread for each connection. Callers only wait, so they can be interrupted at any time.
    connections: ThreadPool,
    /// Shrinks once the node refuses a batch and takes its parts.
    batch_size: AtomicUsize,
    /// How many results the node has given.
    answered: AtomicUsize,
    retries: usize,
    cancel: Arc<AtomicBool>,
}

/// The calls of one [`Client::call_all`], on their way to being answered.
struct Pending<'a> {
    calls: &'a [Call],
    results: Vec<Option<Result<Box<RawValue>, NodeError>>>,
    /// How often each call has met an error that may pass.
    strikes: Vec<u8>,
    batch_size: usize,
}

impl Client {
    pub(super) fn new(
        url: &NodeUrl,
        limits: NodeLimits,
        cancel: Arc<AtomicBool>,
    ) -> Result<Self, RecordError> {
        Ok(Self {
            endpoint: Endpoint::new(url, limits.connections)?.into(),
            connections: thread_pool("connection", limits.connections)?,
            batch_size: BATCH_SIZE.into(),
            answered: 0.into(),
            retries: limits.retries,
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

    /// The answers in the order of the calls.
    ///
    /// An attempt counts against the retries only if the node answered nobody meanwhile: under a
    /// rate limit, a caller may lose to the others many times in a row.
    pub(super) fn call_all(&self, calls: &[Call]) -> Result<Vec<Answer>, NodeError> {
        let mut pending = Pending {
            calls,
            results: calls.iter().map(|_| None).collect(),
            strikes: vec![0; calls.len()],
            batch_size: BATCH_SIZE,
        };
        let mut open: Vec<_> = (0..calls.len()).collect();
        let mut backoff = BACKOFF.build();
        let mut attempts = 0;
        let mut answered = None;
        while !open.is_empty() {
            pending.batch_size = pending.batch_size.min(self.batch_size.load(Relaxed));
            let batches = open.chunks(pending.batch_size);
            let sent: Vec<_> = batches.map(|ids| (ids, self.send(calls, ids))).collect();
            let mut retry = None;
            for (ids, exchange) in sent {
                retry = self.settle(self.wait(&exchange)?, ids, &mut pending)?.or(retry);
            }
            let before = open.len();
            open.retain(|id| pending.results[*id].is_none());
            let Some(cause) = retry else { continue };

            let now_answered = Some(self.answered.load(Relaxed));
            let is_silent = std::mem::replace(&mut answered, now_answered) == now_answered;
            attempts = if is_silent { attempts + 1 } else { 1 };
            if open.len() < before {
                backoff = BACKOFF.build();
            } else if attempts > self.retries {
                return Err(NodeError::Unreachable { attempts, cause });
            }
            tracing::debug!("asking the node again: {cause}");
            self.pause(backoff.next().unwrap_or_default())?;
        }
        let answer = |((method, _), result): (&Call, _)| Answer {
            method,
            result,
            endpoint: self.endpoint.clone(),
        };
        Ok(calls.iter().zip(pending.results.into_iter().flatten()).map(answer).collect())
    }

    fn send(&self, calls: &[Call], ids: &[usize]) -> Receiver<Exchange> {
        let request = |id: &usize| {
            let (method, params) = &calls[*id];
            json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params })
        };
        let body = match ids {
            [only] => request(only),
            _ => ids.iter().map(request).collect(),
        };
        let ((sender, receiver), endpoint) = (mpsc::channel(), self.endpoint.clone());
        self.connections.spawn_fifo(move || drop(sender.send(endpoint.post(&body.to_string()))));
        receiver
    }

    /// Takes in what became of a request. Returns why some of its calls must wait and go again.
    fn settle(
        &self,
        exchange: Exchange,
        ids: &[usize],
        pending: &mut Pending<'_>,
    ) -> Result<Option<String>, NodeError> {
        let outcome = match exchange {
            Exchange::Answered { status, body } => response::read(status, &body, ids),
            // Before any answer, a wrong URL is far likelier than a node that is restarting.
            Exchange::NoConnection(cause) if self.answered.load(Relaxed) == 0 => {
                return Err(NodeError::NoConnection(self.endpoint.safe(&cause)));
            }
            Exchange::NoConnection(cause) | Exchange::Transient(cause) => Outcome::Retry(cause),
            Exchange::TooLarge => Outcome::Refused(NodeError::TooLarge),
        };
        match (outcome, ids) {
            (Outcome::Answered(answers), _) => return Ok(self.accept(answers, ids, pending)),
            (Outcome::Retry(cause), _) => return Ok(Some(self.endpoint.safe(&cause))),
            (Outcome::Refused(error), [only]) => pending.results[*only] = Some(Err(error)),
            (Outcome::Refused(_), _) => pending.batch_size = pending.batch_size.min(ids.len() / 2),
        }
        Ok(None)
    }

    fn accept(
        &self,
        answers: Vec<(usize, Said)>,
        ids: &[usize],
        pending: &mut Pending<'_>,
    ) -> Option<String> {
        let mut cause = "the answer leaves out some calls".to_owned();
        for (id, said) in answers {
            pending.results[id] = match said {
                Said::Result(result) => {
                    self.answered.fetch_add(1, Relaxed);
                    // Only now is it clear that size was the trouble with any refused batch.
                    self.batch_size.fetch_min(pending.batch_size, Relaxed);
                    Some(Ok(result))
                }
                Said::Error(error)
                    if error.is_rate_limit()
                        || error.may_pass() && pending.strikes[id] < STRIKES =>
                {
                    pending.strikes[id] += u8::from(!error.is_rate_limit());
                    cause = self.endpoint.safe(&error.message);
                    None
                }
                Said::Error(error) => {
                    Some(Err(error.into_error(pending.calls[id].0, &self.endpoint)))
                }
            };
        }
        ids.iter().any(|id| pending.results[*id].is_none()).then_some(cause)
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
