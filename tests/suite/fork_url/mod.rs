//! The archive as a node: `/rpc` and `/rpc/TX`.

mod foundry;
mod gaps;
mod geth;

use serde_json::{Value, json};
use substate_tests::{Service, post};

fn rpc_url(server: &Service) -> String {
    format!("{}/rpc", server.0.url)
}

fn request(method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params })
}

/// The whole answer to a call, with its result or its error.
fn ask(url: &str, method: &str, params: Value) -> Value {
    post(url, &request(method, params)).unwrap()
}

#[track_caller]
fn result(url: &str, method: &str, params: Value) -> Value {
    let mut answer = ask(url, method, params);
    assert!(answer["error"].is_null(), "{method}: {answer}");
    answer["result"].take()
}

#[track_caller]
fn error(url: &str, method: &str, params: Value) -> String {
    let answer = ask(url, method, params);
    answer["error"]["message"].as_str().unwrap_or_else(|| panic!("{method}: {answer}")).into()
}

/// Requires the same result or error from two nodes for each request. Returns how many were errors.
#[track_caller]
fn assert_same_answers(ours: &str, theirs: &str, requests: &[Value]) -> usize {
    assert!(!requests.is_empty());
    let mut errors = 0;
    for batch in requests.chunks(100) {
        let urls = [ours, theirs];
        let [ours, mut theirs] = urls.map(|url| post(url, &json!(batch)).unwrap());
        for (position, request) in batch.iter().enumerate() {
            // geth refuses the rest of a batch after 25 MB of answers.
            if theirs[position]["error"]["message"] == "response too large" {
                theirs[position] = post(urls[1], request).unwrap();
            }
            assert_eq!(ours[position], theirs[position], "{request}");
            assert!(ours[position].is_object());
            errors += usize::from(ours[position]["error"].is_object());
        }
    }
    errors
}

fn quantity(number: u64) -> String {
    format!("{number:#x}")
}
