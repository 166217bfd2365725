//! A key inside the node's URL goes to the node, and nowhere else.

use super::Served;
use crate::support::{
    Scratch, contents,
    nodes::{record_from, set_error},
};
use serde_json::json;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use substate_tests::{Reply, Request};

const KEY: &str = "5ecretKey0123456789";

/// Runs with every log at its fullest, and returns all that was printed.
#[track_caller]
fn keeps_the_key(client: &Scratch, args: &[&str], status: i32) -> String {
    let mut command = client.command(&[&["--json"], args].concat());
    let output = command.envs([("SUBSTATE_LOG", "trace"), ("RUST_LOG", "trace")]).output().unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!(output.status.code(), Some(status), "{printed}");
    assert!(!printed.contains(KEY), "{printed}");
    for (path, bytes) in contents(&client.path("")) {
        assert!(!String::from_utf8_lossy(&bytes).contains(KEY), "{}", path.display());
    }
    printed
}

#[test]
#[cfg_attr(not(geth), ignore = "needs geth")]
fn a_key_reaches_no_log_error_or_file_even_if_the_node_repeats_it() {
    let served = Served::archive_node();
    let has_limited = AtomicBool::new(false);
    let gateway = served.proxy(move |request| {
        // The header is the base64 of `user:` and the key.
        let password = request.headers.get("authorization").map(String::as_str);
        if !request.target.contains(KEY)
            && password != Some("Basic dXNlcjo1ZWNyZXRLZXkwMTIzNDU2Nzg5")
        {
            return Reply::Status(401, String::new());
        }
        request.rewrite(|_, response| {
            if !has_limited.swap(true, SeqCst) {
                set_error(response, 429, &format!("rate limit for {KEY}"));
            }
        })
    });
    let url = gateway.url();
    let with_password = url.replace("//", &format!("//user:{KEY}@"));
    let logs = [format!("{url}/v3/{KEY}"), format!("{url}/?key={KEY}&a=b"), with_password]
        .map(|url| keeps_the_key(&served.client(), &record_from(&url, "--blocks 1-3"), 0));
    assert!(logs[0].contains("rate limit for [hidden]"), "{}", logs[0]);
    served.client().refuses(&record_from(&url, "--blocks 1"), &["HTTP status 401", "its key"]);

    type Echo = fn(&Request<'_>) -> Reply;
    let echoes: [(Echo, &str); 4] = [
        (|r| r.rewrite(|_, answer| set_error(answer, 7, &r.target)), "error 7: /v3/[hidden]"),
        (|r| r.rewrite(|_, answer| answer["result"] = json!(r.target)), "not as specified"),
        (|r| Reply::Status(404, r.target.clone()), "HTTP status 404"),
        (|r| Reply::Status(308, r.target.clone()), "HTTP status 308"),
    ];
    for (echo, phrase) in echoes {
        let proxy = served.proxy(echo);
        let url = format!("{}/v3/{KEY}", proxy.url());
        let printed = keeps_the_key(&served.client(), &record_from(&url, "--blocks 1"), 2);
        assert!(printed.contains(phrase), "{printed}");
    }
}

#[test]
#[cfg_attr(not(geth), ignore = "needs geth")]
fn a_header_goes_to_the_node_and_nowhere_else() {
    let served = Served::archive_node();
    let gateway = served.proxy(|request| match request.headers.get("authorization") {
        Some(given) if *given == format!("Bearer {KEY}") => request.forward(),
        Some(given) => request.rewrite(|_, answer| set_error(answer, 7, given)),
        None => Reply::Status(401, String::new()),
    });
    let url = gateway.url();
    let client = served.client();
    let with = |header: &str, status| {
        let args =
            [&record_from(&url, "--blocks 1-3 --retries 0")[..], &["--header", header]].concat();
        keeps_the_key(&client, &args, status)
    };
    let right = format!("Authorization: Bearer {KEY}");
    with(&right, 0);
    assert!(with(&format!("Authorization: Token {KEY}"), 2).contains("Token [hidden]"));
    assert!(with(&format!("Bearer {KEY}"), 2).contains("'Name: value'"));
    keeps_the_key(&client, &["fork", "--rpc", &url, "--header", &right], 0);

    let succeeds = |args: &[&str]| {
        let mut command = client.command(args);
        command.env("ETH_RPC_URL", &url).env("ETH_RPC_HEADERS", format!("X-Other: 1,{right}"));
        command.output().unwrap().status.success()
    };
    assert!(succeeds(&["record", "--blocks", "4"]));
    assert!(!succeeds(&["record", "--blocks", "5", "--rpc", &url]));
}

#[test]
fn a_url_that_cannot_be_used_is_not_repeated() {
    // The listener is gone at once, which leaves a port of our own that refuses connections.
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    for (flag, scheme, phrase) in [
        ("--rpc", "http://", "cannot connect to the node"),
        ("--rpc", "ws://", "must be like http://"),
        ("--rpc", "", "must be like http://"),
        ("--", "http://", "--rpc URL"),
    ] {
        let url = format!("{scheme}{closed}/{KEY}");
        let client = Scratch::new();
        let args = ["record", "--blocks", "1", flag, &url];
        let printed = keeps_the_key(&client, &args, 2);
        assert!(printed.contains(phrase), "{printed}");
    }
}
