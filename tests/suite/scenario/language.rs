//! What scenario files can say, how they fail, and how mistakes are reported.

use super::{changes, failures};
use crate::support::{Scratch, repository};
use serde_json::{Value, json};
use std::fs;

const START: &str =
    "accounts:\n  alice: 10 ether\ncontracts:\n  shop: {artifact: Shop.json, args: [1 day]}\n";

#[test]
fn the_examples_pass_and_list_their_changes_by_name() {
    let paths =
        ["buy.yaml", "withdraw.toml"].map(|name| repository(&format!("examples/scenarios/{name}")));
    let report = Scratch::new().json(&["scenario", &paths[0], &paths[1]]);
    assert_eq!(
        json!([report["verdict"], report["passed"], report["failed"]]),
        json!(["pass", 2, 0])
    );
    let step = &report["scenarios"][0]["steps"][0];
    let mut listed = changes(&step["changes"]);
    listed.sort();
    assert_eq!(
        listed,
        [
            "alice: 10000000000000000000 -> 7000000000000000000",
            "shop.balances[alice]: 0 -> 2",
            "shop.orders.length: 0 -> 1",
            "shop.orders[0].buyer: 0x0000000000000000000000000000000000000000 -> alice",
            "shop.orders[0].quantity: 0 -> 2",
            "shop.orders[0].tier: Standard -> Gold",
            "shop.products[Gold].stock: 3 -> 1",
            "shop: 0 -> 3000000000000000000",
        ]
    );
    assert_eq!(step["calls"][0]["call"], "shop.buy(Gold, 2)");
    assert_eq!(step["events"], json!(["shop.Bought(alice, Gold, 2, 3000000000000000000)"]));
    assert_eq!(report["scenarios"][0]["steps"][3]["calls"][0]["result"], "SoldOut(1)");
}

#[test]
fn every_kind_of_expectation_can_fail() {
    let scratch = Scratch::with_shop();
    let buy = "call: 'shop.buy(Standard, 2)', value: 1 ether";
    for (step, failure) in [
        ("call: 'shop.buy(Standard, 2)'".into(), r#"the call | success | a failure: Error("Wrong price")"#),
        ("call: 'shop.buy(Standard, 2)', expect: {reverts: Wrong}".into(), "the call | Wrong | a failure"),
        ("call: 'shop.buy(Gold, 11)', expect: {reverts: SoldOut(9)}".into(), "SoldOut(9) | a failure: SoldOut(10)"),
        ("call: alice, value: 11 ether, from: deployer, expect: {balances: {alice: '< 21 ether'}}".into(), "balance of alice"),
        ("call: shop, value: 11 ether, expect: {reverts: true}".into(), "OutOfFunds"),
        (format!("{buy}, expect: {{reverts: Too low (sorry)}}"), "Too low (sorry) | success"),
        ("call: shop.owner, expect: {returns: alice}".into(), "the result | alice | deployer"),
        (format!("{buy}, expect: {{reverts: true}}"), "the call | a revert | success"),
        (format!("{buy}, expect: {{events: []}}"), "events | none | shop.Bought("),
        (format!("{buy}, expect: {{events: ['Bought(_, Gold, _, _)']}}"), "event | Bought(_, Gold"),
        (format!("{buy}, expect: {{events: [alice.Bought]}}"), "event | alice.Bought"),
        (format!("{buy}, expect: {{events: [Bought, Bought]}}"), "event | Bought | none"),
        (format!("{buy}, expect: {{gas: <= 20_000}}"), "gas | <= 20_000"),
        (format!("{buy}, gas: 20000"), "OutOfGas"),
        (format!("{buy}, expect: {{variables: {{'shop.balances[alice]': '!= 2'}}}}"), "shop.balances[alice] | != 2 | 2"),
        (format!("{buy}, expect: {{variables: {{'shop.orders[1].quantity': 0}}}}"), "nothing, as shop.orders.length is 1"),
        ("expect: {variables: {'shop.products': {Gold: {title: gold}}}}".into(), r#"shop.products[Gold].title | gold | "Gold""#),
    ] {
        let outcome = scratch.scenario(format!("{START}steps:\n  - {{{step}}}\n  - wait: 1"), 1);
        assert!(matches!(&failures(&outcome)[..], [only] if only.contains(failure)), "{step}: {:?}", failures(&outcome));
        assert_eq!(json!([outcome["steps"][0]["line"], outcome["skipped"]]), json!([6, 1]));
    }
}

#[test]
fn the_files_own_expectations_are_about_all_its_steps() {
    let steps = "steps: [{call: 'shop.buy(Standard, 2)', value: 1 ether}, wait: 1]\nexpect: {events: [], gas: < 100}";
    assert_eq!(failures(&Scratch::with_shop().scenario(format!("{START}{steps}"), 1)).len(), 2);
}

#[test]
fn calls_take_signatures_tables_and_raw_data_and_see_the_block() {
    let steps = "
  # TIMESTAMP + NUMBER + CHAINID
  clock: {code: 0x42430146015f5260205ff3}
block: {timestamp: '2030-01-01T00:00:00Z', number: 100, chain_id: 5}
steps:
  - {call: 'shop.priceOf(uint8,uint32)', args: [1, 4], expect: {returns: 6 ether}}
  - {call: shop.priceOf, args: {quantity: 1, tier: Standard}, expect: {returns: 0.5 ether}}
  - {call: 'clock.now() returns (uint256)', expect: {returns: 1893456105}}
  - wait: 2 minutes
  - {call: clock, data: 0x00, expect: {returns: 0x0000000000000000000000000000000000000000000000000000000070dbd96b}}
  - {block: {fork: london}, balances: {alice: 1}}
  - {call: clock, expect: {reverts: NotActivated}}
expect:
  balances: {alice: 1 wei}";
    Scratch::with_shop().scenario(format!("{START}{steps}"), 0);
}

#[test]
fn a_mistake_has_its_line_and_the_nearest_name() {
    let scratch = Scratch::with_shop();
    for (rest, line, problem) in [
        (
            "set:\n  shop.owner: alice\n  shop.balance[alice]: 1\nsteps: [wait: 1]",
            7,
            "no variable `balance`; the nearest is `balances`",
        ),
        ("set:\n  shop.balances[alcie]: 1\nsteps: [wait: 1]", 6, "the nearest is `alice`"),
        ("set:\n  shop.products[Gld].stock: 1\nsteps: [wait: 1]", 6, "the nearest is `Gold`"),
        ("set:\n  shop.products[Gold].prize: 1\nsteps: [wait: 1]", 6, "the nearest is `price`"),
        ("set:\n  shop.saleEnds: 1e20\nsteps: [wait: 1]", 6, "is not a uint64"),
        ("set:\n  shop.orders[0].quantity: 1\nsteps: [wait: 1]", 6, "shop.orders.length is 0"),
        ("set:\n  shop.balances: 1\nsteps: [wait: 1]", 6, "name a key"),
        ("steps:\n  - wait: 1\n  - cal: shop.buy", 7, "no key `cal`; the nearest is `call`"),
        ("steps:\n  - wait: 1\n  - call: shop.withdrew()", 7, "the nearest is `withdraw`"),
        ("steps:\n  - call: shop.buy(Gold)", 6, "a value for each of (uint8, uint32)"),
        ("steps:\n  - call: shop.buy(Gold, 1)\n    value: 1,5 ether", 7, "is not a uint256"),
        (
            "steps:\n  - call: shop.owner\n    expect:\n      events:\n        - Bougth",
            9,
            "the nearest is `Bought`",
        ),
        (
            "steps:\n  - call: shop.owner\n    expect:\n      reverts: SoldOff(1)",
            8,
            "the nearest is `SoldOut`",
        ),
        (
            "steps:\n  - call: shop.owner\n    expect:\n      revert: true",
            8,
            "the nearest is `reverts`",
        ),
        ("steps:\n  - call: shop.owner\n    wait: 1", 6, "a step does one thing"),
        ("steps:\n  - click: #buy", 6, "needs quotes"),
        (
            "steps:\n  - call: shop.owner\n    expect:\n      reverts: #1",
            8,
            "`reverts` has no value",
        ),
        ("steps:\n  - call: shop.owner\n    expect: []", 7, "expected a table here"),
        ("steps:\n  - click: Buy", 6, "`open` a page first"),
        ("steps:\n  - call: alice.owner()", 6, "alice has no code"),
        ("steps:\n  - call: shop\n    gas: 100_000_001", 7, "at most 100,000,000 gas"),
        ("  other: {artifact: Shoop.json}\nsteps: [wait: 1]", 5, "Shoop.json"),
        (
            "  other: {artifact: Shop.json}\nsteps: [wait: 1]",
            5,
            "its constructor: expected a value for each of (uint64)",
        ),
        ("steps: [wait: 1]\nsteps: []", 6, "duplicate"),
    ] {
        let message = scratch.scenario(format!("{START}{rest}"), 2);
        let message = message.as_str().unwrap();
        assert!(
            message.starts_with("test.yaml: ")
                && message.contains(&format!("line {line}"))
                && message.contains(problem),
            "{rest}\n{message}"
        );
    }
    let toml = fs::read_to_string(repository("examples/scenarios/withdraw.toml")).unwrap();
    scratch.write(
        "test.toml",
        toml.replace("contracts/", "").replace("from = \"olivia\"", "from = \"olivier\""),
    );
    scratch
        .refuses(&["scenario", "test.toml"], &["test.toml: line 23: ", "the nearest is `olivia`"]);
    assert!(scratch.scenario(START, 2).as_str().unwrap().contains("tests nothing"));
}

#[test]
fn a_file_reads_the_same_however_it_is_saved() {
    let scratch = Scratch::with_shop();
    let text = fs::read_to_string(repository("examples/scenarios/buy.yaml"))
        .unwrap()
        .replace("contracts/", "");
    let expected = scratch.scenario(&text, 0)["steps"].take();
    let utf16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [
        format!("\u{feff}{}", text.replace('\n', " \r\n")).into_bytes(),
        text.replace("ether", "Ether").into_bytes(),
        utf16,
    ] {
        scratch.write("TEST.YML", bytes);
        let steps = scratch.json(&["scenario", "TEST.YML"])["scenarios"][0]["steps"].take();
        assert_eq!(steps.to_string().to_lowercase(), expected.to_string().to_lowercase());
    }
}

#[test]
fn junit_has_a_case_for_each_scenario_and_for_a_run_that_cannot_be_done() {
    let scratch = Scratch::with_shop();
    scratch.write("a.yaml", format!("name: <fine>\n{START}steps: [call: shop.owner]"));
    scratch.write("b.yaml", format!("{START}steps: [call: shop.withdraw]"));
    let cases = |status| {
        scratch.run(&["scenario", ".", "--junit", "out.xml"], status);
        let xml = fs::read_to_string(scratch.path("out.xml")).unwrap();
        let document = roxmltree::Document::parse(&xml).unwrap();
        let cases = document.descendants().filter(|node| node.has_tag_name("testcase"));
        Value::from_iter(cases.map(|case| {
            json!([
                case.attribute("name"),
                case.first_element_child().map(|end| end.tag_name().name())
            ])
        }))
    };
    assert_eq!(cases(1), json!([["<fine>", null], ["./b.yaml", "failure"]]));
    scratch.write("c.yaml", "stepz: []");
    assert_eq!(cases(2), json!([["<fine>", null], ["./b.yaml", "failure"], ["./c.yaml", "error"]]));
    scratch.run(&["scenario", "none.yaml", "--junit", "out.xml"], 2);
    assert!(fs::read_to_string(scratch.path("out.xml")).unwrap().contains("errors=\"1\""));
}

#[test]
fn the_schema_in_the_repository_is_the_programs() {
    let kept = fs::read_to_string(repository("config/scenario.schema.json")).unwrap();
    assert!(
        Scratch::new().text(&["scenario", "--schema"], 0) == kept,
        "run `substate scenario --schema` again"
    );
}

#[test]
fn a_job_takes_scenarios_inline_and_reads_no_files() {
    let scratch = Scratch::with_shop();
    let server = scratch.serve("");
    let artifact = fs::read_to_string(scratch.path("Shop.json")).unwrap();
    let artifact: Value = serde_json::from_str(&artifact).unwrap();
    let text = fs::read_to_string(repository("examples/scenarios/buy.yaml")).unwrap();
    let toml = "[accounts]\nalice = 5\n[[steps]]\nexpect.balances.alice = 6";
    let object = json!({ "contracts": { "shop": { "artifact": artifact, "args": [0] } }, "steps": [{ "call": "shop.owner", "expect": { "returns": "deployer" } }] });
    let all = json!([text.replace("contracts/Shop.json", &artifact.to_string()), toml, object]);
    let result =
        server.finished(server.submit(&json!({ "type": "scenario", "scenario": all })))["result"]
            .take();
    assert_eq!(json!([result["verdict"], result["passed"]]), json!(["fail", 2]));
    assert_eq!(
        result["scenarios"][0]["steps"],
        scratch.scenario(text.replace("contracts/", ""), 0)["steps"]
    );

    let job =
        server
            .finished(server.submit(
                &json!({ "type": "scenario", "scenario": text.replace("contracts/", "") }),
            ));
    assert!(
        job["error"]["message"].as_str().unwrap().contains("line 7: the server reads no files"),
        "{job}"
    );
    for (request, field) in [
        (json!({ "scenario": "stepz: []" }), "scenario"),
        (json!({ "scenario": toml, "files": ["test.yaml"] }), "files"),
    ] {
        let mut request = request;
        request["type"] = "scenario".into();
        let (status, problem) = server.ask("POST /v1/jobs", Some(&request));
        assert_eq!((status, &problem["field"]), (400, &json!(field)));
    }
}

#[test]
fn a_result_can_be_saved_used_and_compared() {
    let scratch = Scratch::with_shop();
    let scenario = |comparison: &str| {
        let text = format!(
            "accounts: {{ alice: 10 ether }}
contracts:
  shop: {{ artifact: Shop.json, args: [7 days] }}
steps:
  - {{ call: shop.owner(), save: boss }}
  - {{ call: shop.balances(alice), save: before }}
  - {{ call: 'shop.priceOf(Gold, 2)', save: price }}
  - {{ call: 'shop.buy(Gold, 2)', value: $price }}
  - {{ call: shop.withdraw(), from: $boss }}
  - call: shop.balances(alice)
    save: after
    expect: {{ returns: '> $before' }}
  - expect:
      holds: ['shop.owner() == $boss && $boss == deployer', '{comparison}']"
        );
        scratch.write("test.yaml", text);
    };
    scenario("shop.balances[alice] == $after && $after - $before > 0");
    scratch.run(&["scenario", "test.yaml"], 0);
    scenario("shop.balances(alice) == $before");
    let text = scratch.text(&["scenario", "test.yaml"], 1);
    assert!(text.contains("false: `shop.balances(alice)` is "), "{text}");
    scenario("shop.balanses(alice) == $before");
    scratch.refuses(&["scenario", "test.yaml"], &["line 14", "the nearest is `balances`"]);
}
