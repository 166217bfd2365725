//! What-if runs against the same runs on geth's EVM.

use crate::support::{Scratch, repository};
use serde_json::Value;
use substate_model::Fork;

/// Requires the same status and gas in every conclusive row. Returns how many changed their gas.
#[track_caller]
fn assert_agree(scratch: &Scratch, args: &[&str], is_compared: impl Fn(&Value) -> bool) -> usize {
    let (report, rows) = scratch.rows(&[&["fork", "--no-diagnosis"], args].concat());
    let answers = scratch.peer(&["run"]);
    assert_eq!([rows.len(), answers.len()], [14_707; 2]);
    let conclusive = rows
        .iter()
        .zip(&answers)
        .filter(|(row, _)| row["outcome"] != "inconclusive" && is_compared(row));
    let (agreeing, others): (Vec<_>, Vec<_>) =
        conclusive.partition(|(row, geth)| match geth["invalid"] {
            Value::Null => {
                row["gas_after"] == geth["gas"]
                    && geth["succeeded"] == (row["status_after"] == "success")
            }
            _ => row["outcome"] == "no_longer_valid",
        });
    assert!(
        others.is_empty(),
        "{args:?}: {} differ, such as {}",
        others.len(),
        serde_json::json!(others[..others.len().min(3)])
    );
    assert!(agreeing.len() > 1000, "{report}");
    agreeing.iter().filter(|(row, _)| row["gas_after"] != row["gas_before"]).count()
}

#[test]
#[cfg_attr(not(all(peer, shared_data)), ignore = "needs ../shared and geth: make tools")]
fn mainnet_under_the_next_fork_and_under_osaka() {
    let scratch = Scratch::with_mainnet();
    scratch.write_cases(Fork::next, &[]);
    assert!(assert_agree(&scratch, &["--to", "next"], |_| true) > 1000);
    scratch.write_cases(|_| Fork::Osaka, &[]);
    assert!(assert_agree(&scratch, &["--to", "osaka"], |_| true) > 1000);
}

#[test]
#[cfg_attr(not(all(peer, shared_data)), ignore = "needs ../shared and geth: make tools")]
fn schedules_that_restate_an_eip() {
    let scratch = Scratch::with_mainnet();
    let agree = |eip: &str, to: &str, last_block: u64| {
        let schedule = repository(&format!("config/schedules/eip-{eip}.toml"));
        assert_agree(&scratch, &["--to", to, "--schedule", &schedule], |row| {
            row["block"].as_u64().unwrap() <= last_block
        })
    };
    // Up to Istanbul: geth's EIP-1884 also adds SELFBALANCE, which later contracts use.
    scratch.write_cases(|_| Fork::Petersburg, &[1884]);
    assert!(agree("1884", "petersburg", 9_068_999) > 500);
    // geth has the next two only as part of a fork, which changes no other price for these blocks.
    scratch.write_cases(|_| Fork::London, &[]);
    assert!(agree("3529", "berlin", 12_964_999) > 100);
    scratch.write_cases(|_| Fork::Prague, &[]);
    assert!(agree("7623", "cancun", 22_431_083) > 10);
    scratch.write_cases(|_| Fork::Osaka, &[]);
    assert!(agree("7825-and-7883", "prague", 23_935_693) > 3);
}
