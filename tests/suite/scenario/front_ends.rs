//! Real pages in Chromium.

use super::failures;
use crate::support::{Scratch, nodes::tool, repository};
use serde_json::json;
use std::{
    fs,
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    sync::mpsc,
    thread,
};

#[test]
#[cfg_attr(not(chromedriver), ignore = "needs Chromium: make tools")]
fn the_example_folder_passes_and_a_page_can_fail_it() {
    let scratch = Scratch::new();
    let report = scratch.equipped_report(&["scenario", &repository("examples/scenarios")], 0);
    assert_eq!(report["passed"], 3);
    let text = fs::read_to_string(repository("examples/scenarios/front-end.yaml")).unwrap();
    let folder = repository("examples/scenarios");
    let text = text
        .replace("contracts/", &format!("{folder}/contracts/"))
        .replace("dapp/", &format!("{folder}/dapp/"));
    for (old, new, failure) in [
        ("Connect wallet", "Conect wallet", "the nearest is `Connect wallet`"),
        ("select: Gold", "select: Golden", "no option `Golden`; the nearest is `Gold`"),
        ("text: Thank you", "no_text: Thank you", "the page | no \"Thank you\""),
        ("reverts: Panic(0x11)", "", "the call | success | a failure: Panic(0x11)"),
    ] {
        let failed = failures(
            &scratch.scenario(format!("browser: {{timeout: 2}}\n{}", text.replace(old, new)), 1),
        );
        assert!(failed[0].contains(failure), "{failed:?}");
    }
}

#[test]
#[cfg_attr(
    not(all(chromedriver, libraries)),
    ignore = "needs Chromium, ethers and viem: make tools"
)]
fn pages_on_ethers_and_on_viem_work_as_they_are() {
    for library in ["ethers", "viem"] {
        let scratch = Scratch::with_shop();
        fs::copy(
            tool("libraries").join(format!("{library}.js")),
            scratch.path(&format!("{library}.js")),
        )
        .unwrap();
        fs::copy(
            repository(&format!("tests/suite/scenario/dapps/{library}.html")),
            scratch.path("index.html"),
        )
        .unwrap();
        scratch.scenario("
browser: {rpc: ['http://node.invalid:8545'], timeout: 30}
accounts: {alice: 10 ether, bob: 10 ether}
contracts:
  shop: {artifact: Shop.json, args: [1 day]}
set:
  shop.products[Gold].stock: 3
steps:
  - {open: 'index.html?shop={shop}', expect: {text: Ready}}
  - click: Buy
    expect: {text: 'Bought 2; points: 2', balances: {alice: 7 ether}, events: ['Bought(alice, Gold, 2, _)']}
  - expect: {text: 'Heard of {alice}'}
  - click: '#buy'
    from: bob
    expect: {text: 'Refused: SoldOut', reverts: SoldOut(1)}
  - click: xpath://button[2]
    expect: {text: 'Signed by {bob} and {bob}'}", 0);
    }
}

/// Serves one page on loopback, and tells of each connection.
pub(crate) fn site(page: String) -> (String, mpsc::Receiver<()>) {
    let (listener, (sender, visits)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let origin = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten().take_while(|_| sender.send(()).is_ok()) {
            let answer = format!("HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n{page}");
            thread::spawn(move || {
                BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
                stream.write_all(answer.as_bytes())
            });
        }
    });
    (origin, visits)
}

#[test]
#[cfg_attr(not(chromedriver), ignore = "needs Chromium: make tools")]
fn a_servers_browser_reaches_only_the_listed_origins() {
    let (scratch, (other, visits)) = (Scratch::new(), site("Other".into()));
    let (listed, _own_visits) = site(format!(
        r#"<a href="{other}" target="_blank">Leave</a> <img src="{other}"> <iframe src="{other}"></iframe> <script>
        const socket = new Promise((done) => (new WebSocket("{}").onclose = done));
        const worker = new Worker(URL.createObjectURL(new Blob(['fetch("{other}").finally(() => postMessage(0))'])));
        Promise.allSettled([fetch("{other}"), socket, new Promise((done) => (worker.onmessage = done))])
          .then(async () => document.body.append("On chain " + await ethereum.request({{ method: "net_version" }})));
        </script>"#,
        other.replace("http", "ws")
    ));
    let steps = |url: &str| json!({ "browser": { "timeout": 30 }, "steps": [{ "open": url, "expect": { "text": "On chain 31337" } }, { "click": "Leave" }] });
    let request = |url: &str| json!({ "type": "scenario", "scenario": steps(url) });
    assert_eq!(scratch.serve("").ask("POST /v1/jobs", Some(&request(&listed))).0, 400);

    scratch.write("substate.toml", format!("browser.origins = ['{listed}']"));
    let server = substate_tests::Service::start(
        &mut scratch.equipped(&["serve", "--config", "substate.toml"]),
        &scratch.path(""),
    )
    .unwrap();
    for refused in [
        &other,
        "substate.toml",
        &format!("file://{}", scratch.path("substate.toml").display()),
        &format!("{listed}@{}", &other[7..]),
    ] {
        let (status, problem) = server.ask("POST /v1/jobs", Some(&request(refused)));
        assert!(
            status == 400 && problem["message"].as_str().unwrap().contains("browser.origins"),
            "{refused}: {problem}"
        );
    }
    let job = server.finished(server.submit(&request(&listed)));
    assert_eq!(job["verdict"], "pass", "{job}");
    assert!(visits.try_recv().is_err());

    // The command line has no such limit, so the same page does get there.
    scratch.scenario(steps(&listed), 0);
    assert!(visits.try_recv().is_ok());
}

#[test]
#[cfg_attr(not(chromedriver), ignore = "needs Chromium: make tools")]
fn a_late_failure_or_text_in_a_shadow_tree_is_not_missed() {
    let scratch = Scratch::with_shop();
    scratch.write("index.html", r#"<input type="date" name="Day" oninput="host.shadowRoot.innerHTML = `<p>On ${this.value}</p>`">
        <div id="host"><template shadowrootmode="open"></template></div>
        <button onclick="setTimeout(() => ethereum.request({ method: 'eth_sendTransaction', params: [{ to: location.hash.slice(1) }] }).then(() => this.append(' done')), 2500)">Slow</button>"#);
    for (steps, failure) in [
        ("{type: 2030-01-31, in: Day, expect: {no_text: On 2030-01-31}}", "the page | no"),
        ("click: Slow, expect: {text: done}", "the call | success"),
    ] {
        let text = format!(
            "contracts: {{shop: {{artifact: Shop.json, args: [0]}}}}\nsteps: [open: 'index.html#{{shop}}', {steps}]"
        );
        let failed = failures(&scratch.scenario(text, 1));
        assert!(failed[0].starts_with(failure), "{failed:?}");
    }
}
