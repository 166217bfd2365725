use super::{endless, metric, progressing};
use crate::support::{
    IMPORT, Scratch, export,
    nodes::{send, wait_for},
    read_chain,
};
use alloy_primitives::Address;
use serde_json::json;

#[test]
fn it_sees_what_the_command_line_records() {
    let scratch = Scratch::with_chain_files(2000);
    scratch.write("start.rlp", export(&read_chain(&scratch.path("chain.rlp"))[..10]));
    let server = scratch.serve("[sources.start]\ngenesis = 'genesis.json'\npaths = ['start.rlp']");
    let job = server.finished(server.submit(&json!({ "type": "record", "source": "start" })));
    assert_eq!(job["result"]["blocks"], 10);

    let running = server.submit(&endless());
    let recorded = scratch.json(IMPORT);
    assert_eq!(
        server.get(&format!("/v1/blocks/{}", recorded["head_number"]))["hash"],
        recorded["head"]
    );
    assert_eq!(
        server.finished(server.submit(&json!({ "type": "replay" })))["result"]["matched"],
        2000
    );
    assert_eq!(progressing(&server, running)["status"], "processing");

    let _writer = scratch.writer();
    let locked = server.finished(server.submit(&json!({ "type": "record", "source": "start" })));
    assert_eq!(locked["error"]["code"], "archive_locked");
}

#[test]
#[cfg_attr(not(anvil), ignore = "needs anvil: make tools")]
fn it_follows_a_node_while_it_runs_jobs() {
    let scratch = Scratch::new();
    let anvil = scratch.anvil(&["--hardfork", "prague"]);
    let mine = || send(&anvil, json!({ "to": Address::repeat_byte(7), "value": "0x1" }));
    (0..3).for_each(|_| drop(mine()));
    let url = format!("{}/?key=SECRET-KEY", anvil.url);
    let settings = format!("follow = 'node'\n[sources.node]\nrpc = '{url}'\nfork = 'prague'");
    let server = scratch.serve(&settings);
    let reach = |server: &_, height: f64| {
        wait_for("the tip", || {
            (metric(server, "substate_recorder_height") == Some(height)).then_some(())
        });
    };
    reach(&server, 3.0);

    // The follower gives way to a job that fills in earlier blocks, and then goes on.
    let earlier = server.submit(&json!({ "type": "record", "source": "node", "blocks": "1-2" }));
    assert_eq!(server.finished(earlier)["result"]["blocks"], 2);
    mine();
    reach(&server, 4.0);
    assert_eq!(metric(&server, "substate_recorder_lag_blocks"), Some(0.0));
    assert_eq!(
        server.finished(server.submit(&json!({ "type": "replay" })))["result"]["matched"],
        4
    );

    drop(server);
    mine();
    let server = scratch.serve(&settings);
    reach(&server, 5.0);
    assert_eq!(
        server.get("/v1/jobs?status=enqueued,processing")["total"],
        1,
        "one follower, and not two"
    );
    for path in ["/metrics", "/v1/jobs", "/v1/jobs/1", "/v1/server"] {
        assert!(!server.text(path).contains("SECRET"));
    }
}
