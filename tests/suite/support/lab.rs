//! A chain made for one case, and recording it.

use super::tx::{CHAIN_ID, SENDER, Tx};
use crate::support::{
    IMPORT, Scratch, export,
    nodes::{MEANS, assert_as_imported, record_from, without_methods},
};
use alloy_eips::{eip2935, eip4788, eip4895::Withdrawal, eip7002, eip7251, eip8282};
use alloy_primitives::{Address, B256, Bytes, U256, bytes};
use serde_json::{Value, json};
use substate_model::{BlockRecord, Fork, Substate};
use substate_recorder::{Block, BlockTemplate, ChainBuilder};
use substate_tests::{GethHistory, Proxy};

pub(crate) const MINER: Address = Address::repeat_byte(0xee);
pub(crate) const ETHER: u128 = 1_000_000_000_000_000_000;
pub(crate) const BLOCK_SECONDS: u64 = 12;
/// Ethash's minimum, where twelve-second blocks keep it.
pub(crate) const DIFFICULTY: u64 = 131_072;

/// `STOP`, which returns no requests.
static NO_REQUESTS: Bytes = bytes!("00");

/// The settings of a geth genesis file that start each fork.
const FORK_SETTINGS: [(Fork, &[&str]); 14] = [
    (Fork::Homestead, &["homesteadBlock"]),
    (Fork::TangerineWhistle, &["eip150Block"]),
    (Fork::SpuriousDragon, &["eip155Block", "eip158Block"]),
    (Fork::Byzantium, &["byzantiumBlock"]),
    (Fork::Petersburg, &["constantinopleBlock", "petersburgBlock"]),
    (Fork::Istanbul, &["istanbulBlock"]),
    (Fork::Berlin, &["berlinBlock"]),
    (Fork::London, &["londonBlock"]),
    (Fork::Paris, &["terminalTotalDifficulty"]),
    (Fork::Shanghai, &["shanghaiTime"]),
    (Fork::Cancun, &["cancunTime"]),
    (Fork::Prague, &["pragueTime"]),
    (Fork::Osaka, &["osakaTime"]),
    (Fork::Amsterdam, &["amsterdamTime"]),
];

#[derive(Clone, Copy)]
pub(crate) enum Source {
    /// The chain's export file.
    File,
    /// geth, by every means. All must agree with the file.
    Geth,
}

pub(crate) struct Lab {
    pub(crate) genesis: Value,
    templates: Vec<BlockTemplate>,
    nonce: u64,
    pub(crate) scratch: Scratch,
}

impl Lab {
    /// A chain that is at `fork` from its genesis, where the sender has one ether.
    pub(crate) fn at(fork: Fork) -> Self {
        let mut genesis = json!({
            "config": {
                "chainId": CHAIN_ID,
                "ethash": {},
                "terminalTotalDifficulty": u64::MAX,
                "blobSchedule": {
                    "cancun": { "target": 3, "max": 6, "baseFeeUpdateFraction": 3_338_477 },
                    "prague": { "target": 6, "max": 9, "baseFeeUpdateFraction": 5_007_716 },
                },
            },
            "difficulty": U256::from(if fork < Fork::Paris { DIFFICULTY } else { 0 }),
            "gasLimit": U256::from(30_000_000),
        });
        for (_, settings) in FORK_SETTINGS.iter().filter(|(first, _)| *first <= fork) {
            settings.iter().for_each(|setting| genesis["config"][setting] = json!(0));
        }
        let mut lab = Self { genesis, templates: Vec::new(), nonce: 0, scratch: Scratch::new() };
        for (address, code) in [
            (eip4788::BEACON_ROOTS_ADDRESS, &eip4788::BEACON_ROOTS_CODE),
            (eip2935::HISTORY_STORAGE_ADDRESS, &eip2935::HISTORY_STORAGE_CODE),
            (
                eip7002::WITHDRAWAL_REQUEST_PREDEPLOY_ADDRESS,
                &eip7002::WITHDRAWAL_REQUEST_PREDEPLOY_CODE,
            ),
            (
                eip7251::CONSOLIDATION_REQUEST_PREDEPLOY_ADDRESS,
                &eip7251::CONSOLIDATION_REQUEST_PREDEPLOY_CODE,
            ),
            (eip8282::BUILDER_DEPOSIT_CONTRACT_ADDRESS, &NO_REQUESTS),
            (eip8282::BUILDER_EXIT_CONTRACT_ADDRESS, &NO_REQUESTS),
        ] {
            lab.account(address)["code"] = json!(code);
        }
        lab.fund(SENDER.address(), ETHER);
        lab
    }

    fn account(&mut self, address: Address) -> &mut Value {
        let account = &mut self.genesis["alloc"][address.to_string()];
        if account.is_null() {
            account["balance"] = json!("0x0");
        }
        account
    }

    /// With no wei, the account exists and is empty.
    pub(crate) fn fund(&mut self, address: Address, wei: u128) -> &mut Self {
        self.account(address)["balance"] = json!(U256::from(wei));
        self
    }

    pub(crate) fn code(&mut self, address: Address, hex: &str) -> &mut Self {
        self.account(address)["code"] = json!(format!("0x{hex}"));
        self
    }

    pub(crate) fn slot(&mut self, address: Address, key: u8, value: u8) -> &mut Self {
        self.account(address)["storage"][B256::with_last_byte(key).to_string()] =
            json!(B256::with_last_byte(value));
        self
    }

    pub(crate) fn block(&mut self, transactions: impl IntoIterator<Item = Tx>) -> &mut Self {
        let signed = transactions.into_iter().zip(self.nonce..).map(|(tx, nonce)| tx.sign(nonce));
        let template = BlockTemplate {
            timestamp: (self.templates.len() as u64 + 1) * BLOCK_SECONDS,
            beneficiary: MINER,
            transactions: signed.collect(),
            ..BlockTemplate::default()
        };
        self.nonce += template.transactions.len() as u64;
        self.templates.push(template);
        self
    }

    /// Adds a withdrawal to the latest block.
    pub(crate) fn withdraw(&mut self, address: Address, gwei: u64) -> &mut Self {
        let withdrawal = Withdrawal { address, amount: gwei, ..Withdrawal::default() };
        self.templates.last_mut().unwrap().withdrawals.push(withdrawal);
        self
    }

    /// Writes `genesis.json` and `chain.rlp`, and returns the blocks after genesis.
    pub(crate) fn write(&self) -> Vec<Block> {
        let genesis = serde_json::from_value(self.genesis.clone()).unwrap();
        let mut builder = ChainBuilder::new(&genesis).unwrap();
        let build = |template| builder.build(template).unwrap().block;
        let blocks: Vec<_> = self.templates.iter().cloned().map(build).collect();
        self.scratch.write("genesis.json", self.genesis.to_string());
        self.scratch.write("chain.rlp", export(&blocks));
        blocks
    }

    /// The records of the blocks that have transactions, all of which have replayed alone.
    #[track_caller]
    pub(crate) fn record(&self, source: Source) -> Vec<BlockRecord> {
        self.write();
        self.scratch.json(IMPORT);
        assert_eq!(self.scratch.json(&["replay"])["matched"], self.nonce);
        let mut records = self.scratch.records();
        records.retain(|record| !record.transactions.is_empty());
        if let Source::Geth = source {
            self.compare_with_geth(&records);
        }
        records
    }

    /// The same, as substates.
    #[track_caller]
    pub(crate) fn substates<const N: usize>(&self, source: Source) -> [Substate; N] {
        let substates = self.record(source).into_iter().flat_map(|record| record.transactions);
        Vec::from_iter(substates).try_into().unwrap()
    }

    #[track_caller]
    fn compare_with_geth(&self, imported: &[BlockRecord]) {
        let geth = self.scratch.geth(GethHistory::Archive);
        let numbers: Vec<_> = imported.iter().map(|record| record.env.number.to_string()).collect();
        let plain = Proxy::start(&geth.url, |request| without_methods(request, &["eth_getProof"]));
        let plain = plain.unwrap();
        // Without proofs, only gas can tell an empty account from none, and only in the early forks.
        let without_proofs =
            (imported[0].env.fork < Fork::SpuriousDragon).then(|| (plain.url(), "reads"));

        // geth makes no witness before Byzantium.
        let offered = &MEANS[usize::from(imported[0].env.fork < Fork::Byzantium)..];

        for (url, means) in offered.iter().map(|m| (geth.url.clone(), *m)).chain(without_proofs) {
            let client = self.scratch.with_same_genesis();
            let flags = format!("--means {means} --blocks {}", numbers.join(","));
            client.json(&record_from(&url, &flags));
            assert_as_imported(&client, imported);
        }
    }
}
