//! JSON-RPC in batches, over several connections, with retries.

use super::{
    NodeError, NodeHeader, NodeLimits, NodeUrl,
    batch_size::{BatchSize, LARGEST_BATCH},
    endpoint::{Endpoint, Exchange},
    refusal::Reason,
    response::{self, Outcome, Said},
};
use crate::{NodeStatus, RecordError};
use backon::{BackoffBuilder, ExponentialBuilder};
use parking_lot::Mutex;
use rayon::ThreadPool;
use serde::de::DeserializeOwned;
use serde_json::{Value, json, value::RawValue};
use std::{
    collections::BTreeSet,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
        mpsc::{self, Receiver, RecvTimeoutError},
    },
    time::{Duration, Instant},
};
use substate_replayer::thread_pool;

const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(50))
    .with_max_delay(Duration::from_secs(10))
    .without_max_times()
    .with_jitter();
/// An error or a `null` that comes back more often than this is the node's answer, unless the
/// call is one without which nothing is recorded.
const STRIKES: usize = 3;
/// Besu answers these with `null` once it has pruned the state.
const STATE_READS: [&str; 5] = [
    "eth_getBalance",
    "eth_getTransactionCount",
    "eth_getCode",
    "eth_getStorageAt",
    "eth_getProof",
];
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
    pub(super) fn text(&self) -> Result<&str, NodeError> {
        self.result.as_deref().map(RawValue::get).map_err(NodeError::clone)
    }

    pub(super) fn parse<T: DeserializeOwned>(&self) -> Result<T, NodeError> {
        let &Self { method, ref endpoint, .. } = self;
        (serde_json::from_str(self.text()?))
            .map_err(|error| NodeError::Malformed { method, problem: endpoint.safe(&error) })
    }
}

pub(super) struct Client {
    endpoint: Arc<Endpoint>,
    /// One thread for each connection. Callers only wait, so they can be interrupted at any time.
    connections: ThreadPool,
    batch_size: BatchSize,
    /// How many results the node has given.
    answered: AtomicUsize,
    /// How often calls were sent again.
    repeated: AtomicUsize,
    /// The methods that it has given a result of.
    working: Mutex<BTreeSet<&'static str>>,
    /// Present if requests must take turns.
    turn: OnceLock<Arc<Mutex<()>>>,
    retries: usize,
    cancel: Arc<AtomicBool>,
}

/// The calls of one [`Client::call_all`], on their way to being answered.
struct Pending<'a> {
    calls: &'a [Call],
    results: Vec<Option<Result<Box<RawValue>, NodeError>>>,
    /// How often each call has met an error that may pass.
    strikes: Vec<usize>,
    /// Below the size of any batch that was refused.
    batch_size: usize,
}

impl Client {
    pub(super) fn new(
        url: &NodeUrl,
        headers: &[NodeHeader],
        limits: NodeLimits,
        cancel: Arc<AtomicBool>,
    ) -> Result<Self, RecordError> {
        Ok(Self {
            endpoint: Endpoint::new(url, headers, limits.connections)?.into(),
            connections: thread_pool("connection", limits.connections)?,
            batch_size: BatchSize::new(),
            answered: 0.into(),
            repeated: 0.into(),
            working: Mutex::default(),
            turn: OnceLock::new(),
            retries: limits.retries,
            cancel,
        })
    }

    pub(super) fn send_one_call_at_a_time(&self) {
        self.turn.get_or_init(Arc::default);
        self.batch_size.limit_to(1);
    }

    pub(super) fn call<T: DeserializeOwned>(
        &self,
        method: &'static str,
        params: Value,
    ) -> Result<T, NodeError> {
        self.ask(method, params)?.parse()
    }

    pub(super) fn ask(&self, method: &'static str, params: Value) -> Result<Answer, NodeError> {
        Ok(self.call_all(&[(method, params)])?.pop().expect("each call has an answer"))
    }

    pub(super) fn count_into(&self, status: &mut NodeStatus) {
        status.calls = self.answered.load(Relaxed) as u64;
        status.retries = self.repeated.load(Relaxed) as u64;
    }

    /// Calls one method with each of the parameters.
    pub(super) fn call_each<T: DeserializeOwned>(
        &self,
        method: &'static str,
        params: impl IntoIterator<Item = Value>,
    ) -> Result<Vec<T>, NodeError> {
        let calls: Vec<_> = params.into_iter().map(|params| (method, params)).collect();
        self.call_all(&calls)?.iter().map(Answer::parse).collect()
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
            batch_size: LARGEST_BATCH,
        };
        let mut open: Vec<_> = (0..calls.len()).collect();
        let mut backoff = BACKOFF.build();
        let mut attempts = 0;
        let mut answered = None;
        while !open.is_empty() {
            let size = pending.batch_size.min(self.batch_size.get()).min(open.len());
            let batches = open.chunks(size);
            let sent: Vec<_> = batches.map(|ids| (ids, self.send(calls, ids))).collect();
            let mut retry = None;
            for (ids, exchange) in sent {
                retry = self.settle(self.wait(&exchange)?, ids, &mut pending)?.or(retry);
            }
            let before = open.len();
            open.retain(|id| pending.results[*id].is_none());
            let Some(cause) = retry else { continue };

            self.repeated.fetch_add(1, Relaxed);
            let now_answered = Some(self.answered.load(Relaxed));
            let is_silent = std::mem::replace(&mut answered, now_answered) == now_answered;
            let has_shrunk = self.batch_size.get() < size;
            attempts = if is_silent && !has_shrunk { attempts + 1 } else { 1 };
            if open.len() < before {
                backoff = BACKOFF.build();
            } else if attempts > self.retries && !has_shrunk {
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
        let (sender, receiver) = mpsc::channel();
        let endpoint = self.endpoint.clone();
        let turn = self.turn.get().cloned();
        self.connections.spawn_fifo(move || {
            let _turn = turn.as_deref().map(Mutex::lock);
            drop(sender.send(endpoint.post(&body.to_string())));
        });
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
            Exchange::RateLimited => Outcome::RateLimited("HTTP status 429".into()),
            Exchange::TooLarge => Outcome::Refused(NodeError::TooLarge),
        };
        match (outcome, ids) {
            (Outcome::Answered(answers), _) => return Ok(self.accept(answers, ids, pending)),
            (Outcome::Retry(cause), _) => return Ok(Some(self.endpoint.safe(&cause))),
            (Outcome::RateLimited(cause), _) => {
                self.batch_size.after_rate_limit(ids.len());
                return Ok(Some(self.endpoint.safe(&cause)));
            }
            (Outcome::Refused(error @ NodeError::Refused(_)), [only])
                if self.has_worked(pending.calls[*only].0) && self.strike(*only, pending) =>
            {
                return Ok(Some(error.to_string()));
            }
            (Outcome::Refused(error), [only]) => pending.results[*only] = Some(Err(error)),
            (Outcome::Refused(_), _) => pending.batch_size = pending.batch_size.min(ids.len() / 2),
        }
        Ok(None)
    }

    fn has_worked(&self, method: &str) -> bool {
        self.working.lock().contains(method)
    }

    /// Counts a failure of a call, and returns whether to send it again.
    fn strike(&self, id: usize, pending: &mut Pending<'_>) -> bool {
        let (method, params) = &pending.calls[id];
        let is_whole_block = *method == "eth_getBlockByNumber" && params[1] == true;
        let is_value = STATE_READS.contains(method) && *method != "eth_getProof";
        let is_vital = (is_whole_block || is_value) && self.has_worked(method);
        pending.strikes[id] += 1;
        pending.strikes[id] <= if is_vital { self.retries } else { STRIKES.min(self.retries) }
    }

    fn accept(
        &self,
        answers: Vec<(usize, Said)>,
        ids: &[usize],
        pending: &mut Pending<'_>,
    ) -> Option<String> {
        let mut cause = "the answer leaves out some calls".to_owned();
        for (id, said) in answers {
            let method = pending.calls[id].0;
            pending.results[id] = match said {
                // Only an access list is often `null` at a node that has the block.
                Said::Result(result)
                    if result.get() == "null" && method != "eth_getBlockAccessList" =>
                {
                    if self.strike(id, pending) {
                        cause = format!("{method} gave null");
                        None
                    } else if STATE_READS.contains(&method) {
                        Some(Err(NodeError::Pruned { message: "null".into() }))
                    } else {
                        Some(Ok(result))
                    }
                }
                Said::Result(result) => {
                    self.answered.fetch_add(1, Relaxed);
                    self.working.lock().insert(method);
                    // Only now is it clear that size was the trouble with any refused batch.
                    self.batch_size.after_refusal_above(pending.batch_size);
                    Some(Ok(result))
                }
                Said::Error(error) => match error.reason(method) {
                    Reason::RateLimit => {
                        self.batch_size.after_rate_limit(ids.len());
                        cause = self.endpoint.safe(&error.message);
                        None
                    }
                    reason
                        if reason.may_pass(method, self.has_worked(method))
                            && self.strike(id, pending) =>
                    {
                        cause = self.endpoint.safe(&error.message);
                        None
                    }
                    _ => Some(Err(error.into_error(method, &self.endpoint))),
                },
            };
        }
        if ids.iter().any(|id| pending.results[*id].is_none()) {
            return Some(cause);
        }
        self.batch_size.after_answer(ids.len());
        None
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
