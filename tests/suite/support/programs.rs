//! A seeded chain of contracts that call, create, log, revert and run out of gas in every way.

use super::{
    lab::{ETHER, Lab},
    tx::{Key, SENDER, Tx},
};
use alloy_primitives::{Address, U256, hex};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus as Rng, seq::IndexedRandom};
use substate_evm::revm::bytecode::opcode::*;
use substate_model::Fork;

const CONTRACTS: u8 = 120;
const BLOCKS: usize = 40;
const TRANSACTIONS_PER_BLOCK: usize = 10;
const AUTHORITY: Key = Key(7);

fn contract(index: u8) -> Address {
    Address::left_padding_from(&[0xc0, index])
}

struct Program<'a> {
    rng: &'a mut Rng,
    code: Vec<u8>,
}

impl Program<'_> {
    fn push(&mut self, word: U256) -> &mut Self {
        let length = word.byte_len().max(1);
        self.code.push(PUSH0 + length as u8);
        self.code.extend(&word.to_be_bytes::<32>()[32 - length..]);
        self
    }

    fn push_one_of(&mut self, numbers: &[u64]) -> &mut Self {
        let number = *numbers.choose(self.rng).unwrap();
        self.push(U256::from(number))
    }

    fn one_of(&mut self, opcodes: &[u8]) -> &mut Self {
        self.code.push(*opcodes.choose(self.rng).unwrap());
        self
    }

    /// An offset or a length: nearly always small, and now and then beyond each of the limits.
    fn push_size(&mut self) -> &mut Self {
        match self.rng.random_range(0..120) {
            0 => self.push(U256::MAX),
            1 => self.push_one_of(&[1 << 40, u64::MAX - 40, u64::MAX]),
            2 => self.push_one_of(&[25_000, 50_000, 70_000, 140_000]),
            _ => self.push_one_of(&[0, 0, 1, 32, 36, 64]),
        }
    }

    fn push_account(&mut self) -> &mut Self {
        let account = match self.rng.random_range(0..12) {
            0 => Address::with_last_byte(*[2, 3, 4, 4, 6, 9, 0x11].choose(self.rng).unwrap()),
            1 => Address::repeat_byte(self.rng.random()),
            2 => AUTHORITY.address(),
            3 => return self.one_of(&[ADDRESS]),
            _ => contract(self.rng.random_range(0..CONTRACTS)),
        };
        self.push(account.into_word().into())
    }

    fn call(&mut self) {
        let opcode =
            *[CALL, CALL, CALL, CALLCODE, DELEGATECALL, STATICCALL].choose(self.rng).unwrap();
        self.push_size().push_size().push_size().push_size();
        if matches!(opcode, CALL | CALLCODE) {
            self.push_one_of(&[0, 0, 1, 5, 1 << 60]);
        }
        self.push_account();
        match self.rng.random_range(0..12) {
            0 => _ = self.one_of(&[GAS]),
            1..4 => {
                let gas = self.rng.random_range(0..1_u64 << 16) >> self.rng.random_range(0..8);
                self.push(U256::from(gas));
            }
            _ => _ = self.push_one_of(&[0, 50, 2400, 2700, 5000, 12_000, 40_000, 150_000, 400_000]),
        }
        self.one_of(&[opcode]).one_of(&[POP]);
    }

    fn create(&mut self) {
        let init_codes = [
            "600160005560206000f3",
            "60ef60005360016000f3",
            "600054503360005533ff",
            "60006000a060206000fd",
            "600160025560006000fd",
            "6161016000f3",
            "620100016000f3",
            "30ff",
            "fe",
            "",
        ];
        let init_code = hex::decode(init_codes.choose(self.rng).unwrap()).unwrap();
        let mut word = [0; 32];
        word[..init_code.len()].copy_from_slice(&init_code);
        self.push(U256::from_be_bytes(word)).push(U256::ZERO).one_of(&[MSTORE]);
        self.push_one_of(&[0, 1]);
        match self.rng.random_ratio(1, 8) {
            true => self.push_size(),
            false => self.push(U256::from(init_code.len())),
        };
        self.push(U256::ZERO).push_one_of(&[0, 0, 1, 1 << 60]).one_of(&[CREATE, CREATE2]);
    }

    fn statement(&mut self) {
        match self.rng.random_range(0..43) {
            0..10 => self.call(),
            10..13 => self.create(),
            13..21 => _ = self.push_one_of(&[0, 0, 1, 2]).push_one_of(&[0, 1, 2]).one_of(&[SSTORE]),
            21..23 => _ = self.push_one_of(&[0, 1, 2]).one_of(&[SLOAD, SLOAD, SLOAD, TLOAD]),
            23..27 => _ = self.push_one_of(&[7]).push_size().push_size().one_of(&[LOG0, LOG1]),
            27 | 28 => _ = self.push_account().one_of(&[BALANCE, EXTCODESIZE, EXTCODEHASH]),
            29..32 => {
                self.push_size().push_size().push_size();
                self.one_of(&[
                    MSTORE,
                    KECCAK256,
                    CALLDATACOPY,
                    CODECOPY,
                    RETURNDATACOPY,
                    MCOPY,
                    TSTORE,
                ]);
            }
            32 | 33 => {
                self.one_of(&[SLOTNUM, DIFFICULTY, GAS, CLZ, SELFBALANCE])
                    .push_one_of(&[3])
                    .one_of(&[SSTORE]);
            }
            34 | 35 => {
                let depth = self.rng.random_range(0..16);
                self.one_of(&[PC]).code.extend([DUP1, PC].repeat(depth));
                self.one_of(&[DUPN, SWAPN, EXCHANGE]).one_of(&[0x80, 0x81, 0x8e, 0x9d, 0x2f, 0x5b]);
                self.push_one_of(&[4]).one_of(&[SSTORE]);
            }
            36 => self.code.push(self.rng.random()),
            37 => {
                _ = self.push_size().push_size().push_size().push_account().one_of(&[EXTCODECOPY]);
            }
            38 => _ = self.push_account().one_of(&[EXTCODESIZE]).one_of(&[ISZERO, GAS]),
            // No block that it names is in reach, as a state test could not give its hash.
            39 => _ = self.push_one_of(&[1000, u64::MAX]).one_of(&[BLOCKHASH]),
            _ => _ = self.push_size().push_size().one_of(&[MSTORE]),
        }
    }

    fn ending(&mut self) {
        match self.rng.random_range(0..12) {
            0..3 => _ = self.push_size().push_size().one_of(&[RETURN]),
            3 | 4 => _ = self.push_size().push_size().one_of(&[REVERT]),
            5 => _ = self.push_account().one_of(&[SELFDESTRUCT]),
            6 => _ = self.push_size().one_of(&[JUMP, INVALID, SWAP16]),
            _ => {}
        }
    }
}

fn program(rng: &mut Rng) -> Vec<u8> {
    let mut program = Program { rng, code: Vec::new() };
    for _ in 0..program.rng.random_range(1..7) {
        program.statement();
    }
    program.ending();
    program.code
}

fn transaction(rng: &mut Rng, fork: Fork) -> Tx {
    let mut tx = Tx {
        to: Some(contract(rng.random_range(0..CONTRACTS))),
        value: *[0, 0, 9].choose(rng).unwrap(),
        gas: *[75_000, 130_000, 300_000, 900_000].choose(rng).unwrap(),
        ..Tx::default()
    };
    match rng.random_range(0..16) {
        0 | 1 => (tx.to, tx.data) = (None, program(rng).into()),
        2 => tx.to = Some(Address::repeat_byte(rng.random_range(0x20..0xb0))),
        3 | 4 if fork >= Fork::Prague => {
            let delegate = contract(rng.random_range(0..CONTRACTS));
            tx.delegation = Some((AUTHORITY, rng.random_range(0..4), delegate));
        }
        // Above 2^24, the rest is a reservoir for state.
        5..8 if fork >= Fork::Amsterdam => tx.gas = (1 << 24) + rng.random_range(0..400_000),
        _ => {}
    }
    tx
}

impl Lab {
    /// Four hundred transactions to contracts that do a few random things each.
    pub(crate) fn with_random_programs(fork: Fork, seed: u64) -> Self {
        let mut rng = Rng::seed_from_u64(seed);
        let mut lab = Self::at(fork);
        lab.genesis["gasLimit"] = serde_json::json!(U256::from(200_000_000));
        lab.fund(SENDER.address(), 1000 * ETHER);
        // The identity precompile has an account, as it has on mainnet.
        lab.fund(Address::with_last_byte(4), 1);
        for index in 0..CONTRACTS {
            lab.code(contract(index), &hex::encode(program(&mut rng)));
            lab.fund(contract(index), 100).slot(contract(index), 1, 1);
        }
        for _ in 0..BLOCKS {
            lab.block([(); TRANSACTIONS_PER_BLOCK].map(|()| transaction(&mut rng, fork)));
        }
        lab
    }
}
