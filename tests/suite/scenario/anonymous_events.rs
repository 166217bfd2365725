//! Events whose logs have no topic to name them.

use super::failures;
use crate::support::Scratch;
use serde_json::json;

const NOTES: &str = "contract Notes {
    event Note(address indexed who, uint256 amount) anonymous;
    event Bare(string text) anonymous;
    event Full(bytes4 indexed a, bool indexed b, int8 indexed c, string indexed d) anonymous;
    event Left(uint8 indexed a, uint8 indexed b) anonymous;
    event Right(uint256 indexed a, uint256 indexed b) anonymous;
    event Named(uint256 amount);
    function go() external {
        emit Note(msg.sender, 7); emit Bare('hi'); emit Full(0x01020304, true, -2, 'x');
        emit Named(7); emit Right(1, 256); emit Left(1, 2);
        assembly { mstore(0, 8) log1(0, 32, not(0)) }
    }
}";

#[test]
#[cfg_attr(not(solc), ignore = "needs solc: make tools")]
fn anonymous_events_are_expected_and_shown_by_name() {
    let scratch = Scratch::new();
    scratch.write("Notes.sol", NOTES);
    let expecting = |events: &[&str], status| {
        let scenario = json!({
            "accounts": { "alice": 0 },
            "contracts": { "notes": { "source": "Notes.sol" } },
            "steps": [{ "call": "notes.go()", "expect": { "events": events } }],
        });
        scratch.scenario(scenario, status)
    };
    let all = ["notes.Note(alice, 7)", "Bare(hi)", "Full(0x01020304, true, -2, x)", "Left(1, 2)"];
    let shown = expecting(&all, 0)["steps"][0]["events"].take();
    assert_eq!(shown[0], "notes.Note(alice, 7)");
    assert_eq!(shown[3], "notes.Named(7)");
    assert_eq!(shown[4], "notes.Right(1, 256)");
    // The first fits two events, and the second has a topic that is no address.
    assert!([5, 6].iter().all(|index| shown[index].as_str().unwrap().starts_with("notes [0x")));

    for wrong in [&["Note(alice, 8)"][..], &["Note(_, 8)"], &["Named(7)", "Note"]] {
        assert_eq!(failures(&expecting(wrong, 1)).len(), 1, "{wrong:?}");
    }
}
