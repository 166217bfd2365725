//! A truthful node behind a bad connection, or behind a gateway with limits.

use super::Served;
use crate::support::{
    Scratch,
    nodes::{MEANS, record_from, set_error, wait_for},
    signal,
};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::json;
use std::{
    net::TcpListener,
    process::Stdio,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    thread::sleep,
    time::{Duration, Instant},
};
use substate_tests::Reply;

#[test]
#[cfg_attr(not(geth), ignore = "needs geth")]
fn dropped_delayed_and_garbled_answers_change_nothing() {
    let served = Served::archive_node();
    let rng = Mutex::new(ChaCha8Rng::seed_from_u64(3));
    let requests = Arc::new(AtomicUsize::new(0));
    let count = requests.clone();
    let proxy = served.proxy(move |request| {
        count.fetch_add(1, SeqCst);
        let (mishap, delay_ms) = {
            let mut rng = rng.lock().unwrap();
            (rng.random_range(0..40), rng.random_range(0..10))
        };
        sleep(Duration::from_millis(delay_ms));
        let failure =
            |code, message| request.rewrite(|_, response| set_error(response, code, message));
        match (mishap, request.forward()) {
            (0, _) => Reply::Drop,
            (1, _) => Reply::CutShort,
            (2, _) => Reply::Status(502, "Bad Gateway".into()),
            (3, _) => Reply::Status(200, "<html>Back soon</html>".into()),
            (4, _) => Reply::Status(200, r#"{"status":"starting"}"#.into()),
            (5, _) => failure(-32005, "limit exceeded"),
            (6, _) => failure(-32002, "request timed out"),
            (7..12, Reply::Json(serde_json::Value::Array(answers))) => {
                Reply::Json(answers.into_iter().skip(1).rev().collect())
            }
            (_, whole) => whole,
        }
    });
    for means in MEANS {
        let flags = format!("--blocks 1-32 --means {means}");
        assert_eq!(served.records_faithfully(&proxy.url(), &flags)["blocks"], 32);
    }
    assert!(requests.load(SeqCst) > 400, "every mishap should have had its turn");
}

#[test]
#[cfg_attr(not(geth), ignore = "needs geth")]
fn requests_are_concurrent_and_batched_within_the_limits() {
    const BATCH_LIMIT: usize = 7;
    let served = Served::archive_node();
    let counts = Arc::new([const { AtomicUsize::new(0) }; 4]);
    let shared = counts.clone();
    let proxy = served.proxy(move |request| {
        let [under_way, most_under_way, largest_batch, refused] = &*shared;
        let size = request.calls().len();
        if request.asks_for("debug_") {
            return Reply::Status(403, String::new());
        } else if size > BATCH_LIMIT {
            refused.fetch_add(1, SeqCst);
            let error = json!({ "code": -32600, "message": "batch too large" });
            return Reply::Json(json!({ "id": null, "error": error }));
        }
        largest_batch.fetch_max(size, SeqCst);
        most_under_way.fetch_max(under_way.fetch_add(1, SeqCst) + 1, SeqCst);
        sleep(Duration::from_millis(5));
        let reply = request.forward();
        under_way.fetch_sub(1, SeqCst);
        reply
    });
    served.records_faithfully(&proxy.url(), "--blocks 20-60 --connections 3");

    let [_, most_under_way, largest_batch, refused] = counts.each_ref().map(|n| n.load(SeqCst));
    assert_eq!(most_under_way, 3);
    assert!(largest_batch > BATCH_LIMIT / 2, "a refused method says nothing about batches");
    assert!((1..40).contains(&refused), "the limit is learnt once, not {refused} times");
}

#[test]
#[cfg_attr(not(geth), ignore = "needs geth")]
fn retry_after_holds_back_every_connection() {
    const CONNECTIONS: usize = 4;
    let served = Served::archive_node();
    let limited_at = Arc::new(Mutex::new(None));
    let too_early = Arc::new(AtomicUsize::new(0));
    let limited = limited_at.clone();
    let early = too_early.clone();
    let proxy = served.proxy(move |request| {
        let mut limited = limited.lock().unwrap();
        match *limited {
            None if request.asks_for("eth_getBalance") => {
                *limited = Some(Instant::now());
                return Reply::RetryAfter(2);
            }
            Some(at) if at.elapsed() < Duration::from_secs(2) => {
                early.fetch_add(1, SeqCst);
                return Reply::RetryAfter(1);
            }
            _ => drop(limited),
        }
        request.forward()
    });
    let flags = format!("--blocks 20-40 --means reads --connections {CONNECTIONS}");
    served.records_faithfully(&proxy.url(), &flags);
    assert!(limited_at.lock().unwrap().is_some());
    assert!(too_early.load(SeqCst) < CONNECTIONS, "only requests already sent may arrive early");
}

#[test]
#[cfg_attr(not(geth), ignore = "needs geth")]
fn retries_are_bounded_and_what_was_recorded_stands() {
    let served = Served::archive_node();
    let attempts = Arc::new(AtomicUsize::new(0));
    let count = attempts.clone();
    let proxy = served.proxy(move |request| {
        if request.calls()[0]["params"][0] != "0x5" {
            return request.forward();
        }
        count.fetch_add(1, SeqCst);
        Reply::Status(503, String::new())
    });
    let client = served.client();
    let url = proxy.url();
    let failure = ["block 5: ", "in 4 attempts", "HTTP status 503"];
    client.refuses(&record_from(&url, "--blocks 5 --retries 3"), &failure);
    assert_eq!(attempts.load(SeqCst), 4);
    client.refuses(&record_from(&url, "--blocks 1-9 --retries 3"), &failure);
    assert_eq!(client.archive().ranges().unwrap().to_string(), "1-4");
    let rerun = client.json(&record_from(&served.geth.url, "--blocks 1-9"));
    assert_eq!([&rerun["blocks"], &rerun["skipped"]], [5, 4]);
}

#[test]
fn ctrl_c_ends_the_wait_for_a_silent_node() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    silent.set_nonblocking(true).unwrap();
    let client = Scratch::new();
    let url = format!("http://{}", silent.local_addr().unwrap());
    let mut command = client.command(&["record", "--rpc", &url, "--blocks", "1"]);
    let child = command.stderr(Stdio::piped()).spawn().unwrap();
    let _connection = wait_for("a connection", || silent.accept().ok());
    signal(&child, "INT");
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("interrupted"));
}
