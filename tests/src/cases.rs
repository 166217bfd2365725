use alloy_primitives::map::B256Set;
use serde_json::{Map, json};
use substate_archive::Archive;
use substate_model::Fork;

/// Every transaction as a line for `tests/peer`, to be run under the fork that its own is moved to.
pub fn peer_cases(archive: &Archive, moved: impl Fn(Fork) -> Fork, eips: &[u32]) -> String {
    let mut given = B256Set::default();
    let mut lines = String::new();
    for number in archive.ranges().expect("it can be read").numbers() {
        let block = archive.block(number).expect("it can be read");
        for (index, tx) in block.transactions.iter().enumerate() {
            let new = tx.contracts().filter(|(_, hash)| given.insert(*hash));
            let code: Map<_, _> = new
                .filter_map(|(_, hash)| Some((hash.to_string(), json!(archive.code(hash).ok()?))))
                .collect();
            let env = &block.env;
            let fork = moved(block.env.fork);
            lines += &json!({ "index": index, "fork": fork, "eips": eips, "code": code, "env": env, "message": tx.message, "input": tx.input }).to_string();
            lines.push('\n');
        }
    }
    lines
}
