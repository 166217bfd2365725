use crate::support::{Scratch, contents};
use serde_json::json;
use substate_tests::Service;

const JSON: (&str, &str) = ("Content-Type", "application/json");
const VERIFY: &str = r#"{"type":"verify"}"#;

#[test]
fn it_starts_with_nothing() {
    let scratch = Scratch::new();
    let server = Service::start(&mut scratch.command(&["serve"]), &scratch.path("")).unwrap();
    assert_eq!(server.get("/health")["status"], "available");
    assert_eq!(server.get("/v1/archive")["blocks"], 0);
    scratch.refuses(&["serve", "--listen", "127.0.0.1:0"], &["in use by another server"]);
}

#[test]
fn it_refuses_other_addresses_without_a_token_and_folders_that_are_not_its_own() {
    let scratch = Scratch::new();
    for address in ["0.0.0.0:0", "[::]:0"] {
        scratch.refuses(
            &["serve", "--listen", address],
            &["not a loopback address", "SUBSTATE_TOKEN"],
        );
        scratch.refuses(&["serve", "--listen", address, "--token", " "], &["token", "not empty"]);
    }
    assert!(!scratch.path("substate-data").exists());

    std::fs::create_dir(scratch.path("mine")).unwrap();
    scratch.write("mine/notes.txt", "keep");
    let before = contents(&scratch.path("mine"));
    for flag in ["--archive", "--jobs"] {
        scratch.refuses(
            &["serve", "--listen", "127.0.0.1:0", flag, "mine"],
            &["mine", "empty folder"],
        );
    }
    assert_eq!(contents(&scratch.path("mine")), before);
}

#[test]
fn a_page_of_another_origin_cannot_drive_it() {
    let scratch = Scratch::new();
    let server = scratch.serve("");
    let status = |request, headers: &[_], body| server.send(request, headers, body).status();
    for foreign in [
        ("Origin", "https://site.example"),
        ("Origin", "null"),
        ("Origin", "http://127.0.0.1:1"),
        ("Host", "site.example"),
        ("Host", "localhost.site.example"),
        ("Sec-Fetch-Site", "cross-site"),
    ] {
        assert_eq!(status("POST /v1/jobs", &[JSON, foreign], VERIFY), 403, "{foreign:?}");
        assert_eq!(status("GET /v1/archive", &[foreign], ""), 403, "{foreign:?}");
    }
    for media_type in
        ["text/plain", "application/x-www-form-urlencoded", "text/plain; application/json"]
    {
        assert_eq!(status("POST /v1/jobs", &[("Content-Type", media_type)], VERIFY), 415);
    }
    assert_eq!(server.get("/v1/jobs")["total"], 0);
    assert_eq!(status("POST /v1/jobs", &[JSON, ("Origin", &server.0.url)], VERIFY), 202);
    assert_eq!(status("GET /v1/archive", &[("Host", "[::1]:80")], ""), 200);
}

#[test]
fn a_token_guards_everything_but_the_page_and_flags_override_the_rest() {
    let scratch = Scratch::new();
    scratch.write(
        "substate.toml",
        "\u{feff}token = 'from-file'\r\nworkers = 3\r\narchive = 'elsewhere'\r\n",
    );
    for (environment, flags, expected) in [
        (None, &[][..], "from-file"),
        (Some("from-environment"), &[], "from-environment"),
        (Some("from-environment"), &["--token", "from-flag"], "from-flag"),
    ] {
        let mut command = scratch.command(&["serve", "--config", "substate.toml"]);
        command.args(flags).envs(environment.map(|token| ("SUBSTATE_TOKEN", token)));
        let server = Service::start(&mut command, &scratch.path("")).unwrap();
        let with = |token: &str| {
            let headers =
                [("Authorization", &*format!("Bearer {token}")), ("Host", "team.example")];
            server.send("GET /v1/server", &headers, "")
        };
        for token in ["from-file", "from-environment", "from-flag", ""] {
            assert_eq!(with(token).status(), if token == expected { 200 } else { 401 });
        }
        assert!(with(expected).body().contains(r#""workers":3"#));
        let open = ["/", "/web/main.js", "/health", "/openapi.json", "/metrics", "/v1/jobs"];
        assert_eq!(
            open.map(|path| server.send(&format!("GET {path}"), &[], "").status()),
            [200, 200, 200, 200, 401, 401]
        );
    }
    assert!(scratch.path("elsewhere/FORMAT").exists());
}

#[test]
fn a_faulty_setting_is_named_and_no_secret_is_repeated() {
    let scratch = Scratch::new();
    for (settings, phrases) in [
        ("\n[limits]\nqeue = 1", ["substate.toml: line 3", "qeue"]),
        ("token = SECRET", ["substate.toml: line 1", "quoted"]),
        ("follow = 'node'", ["follow", "no source has this name"]),
        ("[checks.daily]\nevery = '1d'\nreplay.sample = 0", ["checks.daily", "sample"]),
        ("[checks.daily]\nevery = '1d'\nbaseline = 'gone.json'", ["gone.json", "No such file"]),
    ] {
        scratch.write("substate.toml", settings);
        assert!(
            !scratch.refuses(&["serve", "--config", "substate.toml"], &phrases).contains("SECRET")
        );
    }
}

#[test]
#[cfg_attr(not(temporal), ignore = "needs Temporal: make tools")]
fn every_line_of_the_example_settings_is_valid() {
    let scratch = Scratch::new().with_cluster();
    let example = include_str!("../../../config/substate.toml");
    scratch.write("accepted.json", r#"{"mismatches":[]}"#);
    ["ca.pem", "client.pem", "client.key"]
        .into_iter()
        .for_each(|name| scratch.write(name, "-----BEGIN "));
    // Settings are commented out without a space, and prose with one. It must follow no node.
    let lines =
        example.lines().filter(|line| !line.starts_with("# ") && !line.starts_with("#follow"));
    let all: Vec<_> = lines.map(|line| line.trim_start_matches('#')).collect();
    let server = scratch.serve(&all.join("\n"));
    let about =
        server.send("GET /v1/server", &[("Authorization", "Bearer a-long-random-string")], "");
    assert!(about.body().contains(r#""sources":["export","node"]"#), "{about:?}");
}

#[test]
fn a_match_that_took_a_second_run_is_printed_counted_and_fails() {
    let scratch = Scratch::with_sample(100);
    // Only the second, full comparison sees that a write of the old value changes nothing.
    let number = scratch.records().last().unwrap().env.number;
    scratch.alter(number, |block| {
        let tx = &mut block.transactions[0];
        let sender = tx.message.from;
        let slot = substate_model::Slot { key: Default::default(), value: Default::default() };
        let read = tx.input.accounts.iter_mut().find(|read| read.address == sender);
        read.unwrap().storage.push(slot);
        let write = tx.output.writes.iter_mut().find(|write| write.address == sender);
        write.unwrap().storage.push(slot);
    });
    assert!(scratch.text(&["replay"], 1).contains("The fast engine is at fault"));
    let server = scratch.serve("");
    let job = server.finished(server.submit(&json!({ "type": "replay" })));
    assert_eq!(json!([job["verdict"], job["result"]["engine_faults"]]), json!(["fail", 1]));
    assert_eq!(super::metric(&server, "substate_engine_faults_total"), Some(1.0));
    assert_eq!(super::metric(&server, "substate_mismatches_total"), Some(0.0));
}

#[test]
fn a_range_with_two_readings_is_refused_with_both() {
    let scratch = Scratch::with_sample(100);
    let server = scratch.serve("");
    for kind in ["replay", "fork", "deadcode"] {
        let request = json!({ "type": kind, "blocks": "19,426,587-" });
        let (status, problem) = server.ask("POST /v1/jobs", Some(&request));
        assert_eq!((status, &problem["field"]), (400, &json!("blocks")));
        let message = problem["message"].as_str().unwrap();
        assert!(message.contains("19_426_587-") && message.contains("19, 426, 587-"), "{message}");
    }
}
