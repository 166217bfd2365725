//! A node that has only the plain `eth_` reads, and answers them from mainnet bundles.

use alloy_primitives::{Address, B256, Bytes, U64, U256};
use eyre::Result;
use serde::Deserialize;
use serde_json::{Value, json};
use std::{collections::HashMap, fs, path::Path};
use substate_files::{parse_json, read_text};
use substate_model::MAINNET_MERGE_BLOCK;
use substate_tests::{Reply, Request};

#[derive(Default)]
pub(crate) struct MainnetNode {
    blocks: HashMap<u64, Value>,
    ancestors: HashMap<u64, B256>,
    /// By the hash of the block that they follow.
    states: HashMap<B256, HashMap<Address, Account>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Bundle {
    block: Value,
    prestate: HashMap<Address, Account>,
    #[serde(default)]
    block_hashes: HashMap<u64, B256>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Account {
    balance: U256,
    nonce: U64,
    code: Bytes,
    storage: HashMap<U256, U256>,
}

impl MainnetNode {
    /// With the bundles from the Merge on, whose files are named by their blocks.
    pub(crate) fn load(folder: &Path) -> Result<Self> {
        let mut node = Self::default();
        for entry in fs::read_dir(folder)? {
            let path = entry?.path();
            let number = path.file_prefix().and_then(|name| name.to_str()?.parse().ok());
            if let Some(number @ MAINNET_MERGE_BLOCK..) = number {
                let Bundle { block, prestate, block_hashes } = parse_json(&read_text(&path)?)?;
                node.states.insert(B256::deserialize(&block["parentHash"])?, prestate);
                node.ancestors.extend(block_hashes);
                node.blocks.insert(number, block);
            }
        }
        Ok(node)
    }

    pub(crate) fn numbers(&self) -> impl Iterator<Item = u64> {
        self.blocks.keys().copied()
    }

    pub(crate) fn reply(&self, request: &Request<'_>) -> Reply {
        let respond = |call: &Value| match self.answer(call["method"].as_str(), &call["params"]) {
            Some(result) => json!({ "id": call["id"], "result": result }),
            None => {
                json!({ "id": call["id"], "error": { "code": -32601, "message": "Method not found" } })
            }
        };
        Reply::Json(match request.calls() {
            [only] => respond(only),
            batch => batch.iter().map(respond).collect(),
        })
    }

    /// What a bundle does not list is zero.
    fn answer(&self, method: Option<&str>, params: &Value) -> Option<Value> {
        let absent = Account::default();
        let account = || {
            let block = B256::deserialize(&params.as_array()?.last()?["blockHash"]).ok()?;
            let address = Address::deserialize(&params[0]).ok()?;
            Some(self.states.get(&block)?.get(&address).unwrap_or(&absent))
        };
        Some(match method? {
            "eth_chainId" => json!("0x1"),
            "eth_blockNumber" => json!(U64::from(self.numbers().max()?)),
            "eth_getBlockByNumber" => self.block(U64::deserialize(&params[0]).ok()?.to()),
            "eth_getBalance" => json!(account()?.balance),
            "eth_getTransactionCount" => json!(account()?.nonce),
            "eth_getCode" => json!(account()?.code),
            "eth_getStorageAt" => {
                let key = U256::deserialize(&params[1]).ok()?;
                json!(B256::from(account()?.storage.get(&key).copied().unwrap_or_default()))
            }
            _ => return None,
        })
    }

    fn block(&self, number: u64) -> Value {
        match self.blocks.get(&number) {
            Some(block) => block.clone(),
            None if number == 0 => {
                json!({ "hash": substate_recorder::Network::Mainnet.chain().genesis_hash })
            }
            None => json!({ "hash": self.ancestors.get(&number).copied().unwrap_or_default() }),
        }
    }
}
