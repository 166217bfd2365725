//! Chains of the cases that random programs hardly ever reach.

use super::{
    lab::{ETHER, Lab},
    precompile_inputs::precompile_inputs,
    tx::{Key, SENDER, Tx, call, create},
};
use alloy_primitives::{Address, Bytes, U256, hex};
use rand::{SeedableRng, rngs::Xoshiro256PlusPlus as Rng, seq::IndexedRandom};
use serde_json::json;
use substate_model::Fork;

const TRANSACTIONS_PER_BLOCK: usize = 20;
/// These pass on the rest of their data, with the gas and to the account that its first two words
/// give. They then revert, so that each transaction finds the same state.
const CALLER: Address = Address::repeat_byte(0xa0);
const STATIC_CALLER: Address = Address::repeat_byte(0xa1);
/// An account with ether and no code.
const FUNDED: Address = Address::with_last_byte(0xfd);

/// Each has seven pushes and then one instruction, whose price has several parts.
const PRICED_PROGRAMS: [&str; 14] = [
    "600060006000600060006002600155", // SSTORE
    "600060006000600060006000600154", // SLOAD
    "60006000600060006000600060fd31", // BALANCE
    "60006000600060406000600060fd3c", // EXTCODECOPY
    "6020600060006000600160fd6000f1", // CALL with ether
    "6020600060006000600060fd6009f1", // CALL
    "6000600060006000600160fd6000f2", // CALLCODE with ether
    "600060006000600060006004601ef4", // DELEGATECALL of a precompile
    "60006000600060006000600060fdff", // SELFDESTRUCT
    "600060006000600060206000600af0", // CREATE
    "600060006000600060206000606ff5", // CREATE2 with too much ether
    "6000600060006000600060206000a1", // LOG1
    "600060006000600060006040600020", // KECCAK256
    "60006000600060006001600060003e", // RETURNDATACOPY
];
const PUSHES_GAS: u64 = 21;
/// Where a check of gas passes or fails, in one fork or another.
const THRESHOLDS: [u64; 17] = [
    1, 40, 100, 200, 700, 800, 2100, 2300, 2600, 3000, 5000, 7600, 9700, 11_600, 12_000, 32_000,
    32_010,
];

fn forward(caller: Address, callee: Address, gas: u64, input: &[u8]) -> Tx {
    let data = [&U256::from(gas).to_be_bytes::<32>(), &callee.into_word()[..], input].concat();
    Tx { data: data.into(), ..call(caller) }
}

/// What Solidity's `Error(string)` and `Panic(uint256)` may look like, well formed or not.
fn revert_data() -> Vec<Bytes> {
    let error =
        |offset: u64, length: u64, text: &str| format!("08c379a0{offset:064x}{length:064x}{text}");
    let panic = |code: u64| format!("4e487b71{code:064x}");
    let all = [
        error(32, 2, &format!("{:0<64}", "6e6f")),
        error(32, 3, "3c263e"),
        error(32, 6, "41e282f0ff42"),
        error(32, 0, ""),
        error(32, 9, "6e6f"),
        error(0, 0, ""),
        error(33, 0, "026e6f"),
        error(u64::MAX, 1, "00"),
        error(32, u64::MAX, "00"),
        panic(0x11),
        panic(0x101),
        panic(0x32) + "00",
        "4e487b7100".into(),
        "08c379".into(),
    ];
    all.iter().map(|text| text.parse().unwrap()).collect()
}

impl Lab {
    fn with_callers(fork: Fork) -> Self {
        let mut lab = Self::at(fork);
        lab.fund(SENDER.address(), 1000 * ETHER).fund(FUNDED, 1);
        lab.fund(Address::with_last_byte(4), 1);
        let arguments = "36600060003760006000604036036040";
        lab.code(CALLER, &format!("{arguments}6000602035600035f160006000fd"));
        lab.code(STATIC_CALLER, &format!("{arguments}602035600035fa60006000fd"));
        lab
    }

    fn blocks_of(&mut self, transactions: &[Tx]) {
        for block in transactions.chunks(TRANSACTIONS_PER_BLOCK) {
            self.block(block.iter().cloned());
        }
    }

    /// Instructions that have just enough gas, or just too little, for each part of their price.
    pub(crate) fn with_gas_thresholds(fork: Fork, seed: u64) -> Self {
        let mut rng = Rng::seed_from_u64(seed);
        let mut lab = Self::with_callers(fork);
        let mut transactions = Vec::new();
        for (number, code) in (0..).zip(PRICED_PROGRAMS) {
            let program = Address::left_padding_from(&[0xb0, number]);
            lab.code(program, code).fund(program, 100).slot(program, 1, 1);
            for threshold in THRESHOLDS {
                let mut gases = [0, 1, 2].map(|more| PUSHES_GAS + threshold - 1 + more);
                gases.rotate_left(*[0, 1, 2].choose(&mut rng).unwrap());
                let second_caller = if fork >= Fork::Byzantium { STATIC_CALLER } else { CALLER };
                transactions.push(forward(CALLER, program, gases[0], &[]));
                transactions.push(forward(second_caller, program, gases[1], &[]));
            }
        }
        lab.blocks_of(&transactions);
        lab
    }

    /// Precompiles that get inputs with every kind of fault, and more or less gas than those take.
    pub(crate) fn with_precompile_faults(fork: Fork, seed: u64) -> Self {
        let mut rng = Rng::seed_from_u64(seed);
        let mut lab = Self::with_callers(fork);
        let mut transactions = Vec::new();
        for (precompile, input) in precompile_inputs(&mut rng) {
            let gas = *[100, 5000, 30_000, 700_000, 700_000, 700_000].choose(&mut rng).unwrap();
            transactions.push(forward(CALLER, precompile.address(), gas, &input));
        }
        lab.blocks_of(&transactions);
        lab
    }

    /// The limits of depth, stack and nonce, odd reasons for a revert, and odd creations.
    pub(crate) fn with_corner_cases(fork: Fork) -> Self {
        let mut lab = Self::with_callers(fork);
        let mut number = 0;
        let mut deploy = |lab: &mut Self, code: &str| {
            number += 1;
            let address = Address::left_padding_from(&[0xd0, number]);
            lab.code(address, code);
            address
        };
        // The contract sends all its data as init code, with no ether.
        let factory = "3660006000373660006000f0";
        let with_data = |to, data: &str| Tx { data: hex::decode(data).unwrap().into(), ..call(to) };
        let mut transactions = vec![create("6001600155600054506161016000f3")];

        let echo = deploy(&mut lab, "366000600037366000fd");
        transactions.extend(revert_data().into_iter().map(|data| Tx { data, ..call(echo) }));

        // In Amsterdam, the second lacks the gas for its delegation, and never gets to its recipient.
        if fork >= Fork::Prague {
            let delegated = call(Key(8).address());
            transactions.push(Tx { delegation: Some((Key(8), 0, echo)), ..delegated.clone() });
            transactions.push(Tx { delegation: Some((Key(9), 0, echo)), gas: 60_000, ..delegated });
        }

        // It calls itself with all but 100 gas, which reaches the depth limit before EIP-150.
        transactions.push(call(deploy(&mut lab, "600060006000600060003060645a03f1")));
        transactions.push(call(deploy(&mut lab, &"30".repeat(1025))));
        // The hashes of its own block, of the one before, and of block 2^64 + 5.
        transactions.push(call(deploy(&mut lab, "4340600143034068010000000000000005400000")));

        let exhausted = deploy(&mut lab, factory);
        lab.genesis["alloc"][exhausted.to_string()]["nonce"] = json!(U256::from(u64::MAX));
        transactions.push(with_data(exhausted, "00"));

        // Creations at an account with ether, and at one with code. The init code uses two slots.
        for ending in ["", "fe", "33ff", "6161016000f3"] {
            let creator = deploy(&mut lab, factory);
            lab.fund(creator.create(0), 5).code(creator.create(1), "00");
            let init_code = format!("600160015560005450{ending}");
            transactions.extend([with_data(creator, &init_code), with_data(creator, &init_code)]);
        }
        let undone = deploy(&mut lab, &format!("{factory}fe"));
        lab.fund(undone.create(0), 5);
        transactions.push(with_data(undone, "600160015560005450"));

        lab.blocks_of(&transactions);
        lab
    }
}
