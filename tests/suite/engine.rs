//! The fast engine against the reference.

use crate::support::Scratch;
use alloy_primitives::{Address, Bytes, U256, uint};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus as Rng, seq::IndexedRandom};
use serde_json::json;
use std::collections::{BTreeMap, BTreeSet};
use substate_evm::{Effects, Engine, Execution, Executor, revm::bytecode::opcode::*};
use substate_evm::{
    EmptyState, Overlay,
    revm::precompile::{Crypto, DefaultCrypto, crypto},
};
use substate_model::{BlockEnv, Fork, Message};

const CONTRACT: Address = Address::repeat_byte(0xc0);
const SENDER: Address = Address::repeat_byte(0x5e);
const BN254_ORDER: U256 =
    uint!(21888242871839275222246405745257275088548364400416034343698204186575808495617_U256);
const PURE: &[u8] = &[
    ADD,
    SUB,
    MUL,
    DIV,
    LT,
    GT,
    SLT,
    EQ,
    ISZERO,
    AND,
    OR,
    XOR,
    NOT,
    SHL,
    SHR,
    POP,
    PUSH0,
    MLOAD,
    MSTORE,
    GAS,
    MSIZE,
    SGT,
    CALLER,
    CALLVALUE,
    CALLDATALOAD,
    CALLDATASIZE,
];

fn world_with(code: Bytes) -> Overlay<EmptyState> {
    let mut world = Overlay::new(EmptyState);
    world.set_code(CONTRACT, code);
    world.set_balance(SENDER, U256::MAX);
    world
}

/// Requires the same output and the same fault from both, and returns them.
#[track_caller]
fn agree(world: &Overlay<EmptyState>, data: Bytes, gas: u64, fork: Fork) -> Effects {
    let env = BlockEnv { chain_id: 1, gas_limit: u64::MAX, ..Default::default() }.under(fork);
    let value = U256::from(data.len());
    let message = Message {
        from: SENDER,
        to: Some(CONTRACT),
        value,
        data,
        gas_limit: gas,
        ..Default::default()
    };
    let [reference, fast] = [Engine::REFERENCE, Engine::REFERENCE.fast()].map(|engine| {
        Executor::with_engine(engine, |executor| {
            executor.transact(Execution::new(&env, &message), &mut world.clone())
        })
        .unwrap()
    });
    assert_eq!(
        (&fast.output, &fast.halt),
        (&reference.output, &reference.halt),
        "{fork}, {gas} gas, data {}: {:?}",
        message.data,
        world
    );
    reference
}

/// The least gas with which a call is valid.
fn intrinsic_gas(data: &[u8], fork: Fork) -> u64 {
    let price = match fork {
        _ if fork < Fork::Istanbul => 68,
        _ if fork < Fork::Prague => 16,
        _ if fork < Fork::Amsterdam => 40,
        _ => 64,
    };
    21_000 + price * data.len() as u64
}

fn word(rng: &mut Rng) -> U256 {
    match rng.random_range(0..5) {
        0 => U256::from_limbs(rng.random()),
        1 => (U256::ONE << rng.random_range(0..=256usize))
            .wrapping_sub(U256::from(rng.random_range(0..2u8))),
        2 => U256::from(rng.random_range(250..260u16)),
        _ => U256::from(rng.random_range(0..100u8)),
    }
}

/// Mostly what traces take in, ending in a return of memory and the top of the stack.
fn program(rng: &mut Rng) -> Bytes {
    let mut code = vec![PUSH1, 0, PUSH1, 96, MSTORE];
    let mut labels = vec![rng.random_range(0..40u16)];
    let mut operands = Vec::new();
    for index in 0..rng.random_range(0..48) {
        match if index < 6 { 0 } else { rng.random_range(0..24) } {
            0..7 => {
                let word = word(rng);
                let length = word.byte_len().max(if rng.random_ratio(1, 4) {
                    rng.random_range(1..=32)
                } else {
                    1
                });
                code.extend(
                    [&[PUSH0 + length as u8], &word.to_be_bytes::<32>()[32 - length..]].concat(),
                );
            }
            7..10 => code.push(
                [DUP1, SWAP1].choose(rng).unwrap()
                    + (rng.random_range(0..16u8) >> rng.random_range(0..4)),
            ),
            10..17 => code.push(*PURE.choose(rng).unwrap()),
            17 => code.extend([PUSH1, 64, PUSH1, rng.random_range(0..3) * 33, KECCAK256]),
            18 if rng.random() => code.push(rng.random()),
            18 => {
                code.extend([*[DUPN, SWAPN, EXCHANGE, SLOTNUM].choose(rng).unwrap(), rng.random()]);
            }
            19 | 20 => {
                labels.push(code.len() as u16);
                code.push(JUMPDEST);
            }
            _ => {
                let before: [&[u8]; 5] = [
                    &[],
                    &[ISZERO],
                    &[DUP1],
                    &[DUP1, PUSH4, 0, 0, 0, rng.random_range(0..4), EQ],
                    &[DUP1, DUP1],
                ];
                let after: [&[u8]; 5] =
                    [&[JUMP], &[JUMPI], &[JUMPI], &[DUP1, POP, JUMP], &[DUP1, POP, JUMPI]];
                code.extend([before.choose(rng).unwrap(), &[PUSH2, 0, 0][..]].concat());
                operands.push(code.len() - 2);
                code.extend(*after.choose(rng).unwrap());
            }
        }
    }
    for operand in operands {
        code[operand..operand + 2].copy_from_slice(&labels.choose(rng).unwrap().to_be_bytes());
    }
    code.extend([PUSH1, 128, MSTORE, PUSH1, 160, MSTORE, PUSH1, 192, PUSH1, 0, RETURN]);
    if rng.random_ratio(1, 16) {
        code.truncate(rng.random_range(1..code.len()));
    }
    code.into()
}

#[test]
fn they_agree_on_a_million_random_programs() {
    let mut endings = BTreeMap::<String, u32>::new();
    for seed in 0..1_000_000 {
        let mut rng = Rng::seed_from_u64(seed);
        let world = world_with(program(&mut rng));
        let fork = *Fork::ALL.choose(&mut rng).unwrap();
        let data = Bytes::from_iter((1..=rng.random_range(0..80u8)).rev());
        let least_gas = intrinsic_gas(&data, fork);
        let gas = least_gas + (rng.random_range(0..16_000) >> rng.random_range(0..8));
        let Effects { output, halt, .. } = agree(&world, data.clone(), gas, fork);
        // With exactly enough gas, and with one too little.
        if halt.is_none() && seed % 4 == 0 && fork < Fork::Amsterdam {
            agree(&world, data, (output.gas_used - seed / 4 % 2).max(least_gas), fork);
        }
        *endings
            .entry(halt.map_or_else(|| output.status.to_string(), |reason| format!("{reason:?}")))
            .or_default() += 1;
    }
    for ending in [
        "success",
        "StackUnderflow",
        "StackOverflow",
        "InvalidJump",
        "OutOfGas(Basic)",
        "OutOfGas(Memory)",
        "NotActivated",
    ] {
        assert!(endings.get(ending) > Some(&500), "{ending}: {endings:?}");
    }
}

/// Sections that keep the stack whole, each of which ends in a branch or a call of another that the
/// data decides. It starts on up to 1,020 values, and returns a digest of the top 80.
fn branching_program(rng: &mut Rng) -> Bytes {
    const SECTIONS: u8 = 8;
    const OTHERS: [u8; 10] = [SDIV, EXP, MULMOD, ADDMOD, SIGNEXTEND, BYTE, SAR, TLOAD, SLOAD, PC];
    let depth = if rng.random_ratio(1, 8) { rng.random_range(800..1020) } else { 100 };
    let mut code = Vec::from_iter((0..depth).flat_map(|value| [PUSH1, value as u8]));
    let mut labels = Vec::new();
    let mut operands = Vec::new();
    for section in 0..SECTIONS {
        labels.push(code.len() as u16);
        code.push(JUMPDEST);
        for _ in 0..rng.random_range(0..40) {
            let deep = rng.random_range(0..16u8);
            match rng.random_range(0..8) {
                0..3 => code.push(SWAP1 + deep),
                3 => code.extend([POP, PUSH1, deep, CALLDATALOAD, SWAP1 + deep]),
                4 => code.extend([PUSH1, 3, PUSH1, deep, LOG2, DUP1 + deep, CALLVALUE]),
                // The stack sinks by many values, and rises again.
                5 => code.extend(
                    [[ADD, DUP1 + deep].map(|opcode| vec![opcode; deep.into()])].concat().concat(),
                ),
                _ => {
                    let opcode = *[PURE, &OTHERS].choose(rng).unwrap().choose(rng).unwrap();
                    let info = OpCode::new(opcode).unwrap().info();
                    if !matches!(opcode, MLOAD | MSTORE) {
                        code.extend(vec![DUP1 + deep; info.inputs().into()]);
                        code.push(opcode);
                        code.extend([SWAP1 + deep, POP].repeat(info.outputs().into()));
                    }
                }
            }
        }
        // A byte of the data, whose order changes as the gas goes down.
        code.extend([GAS, PUSH1, 7, AND, CALLDATALOAD, PUSH1, section, BYTE]);
        let tests: [&[u8]; 5] = [
            &[PUSH1, 128, LT],
            &[PUSH1, 128, GT, ISZERO],
            &[PUSH1, 1, AND, ISZERO, ISZERO],
            &[PUSH1, 1, AND, PUSH1, 1, EQ],
            &[PUSH1, 128, LT, SWAP2, POP, DUP2],
        ];
        code.extend(*tests.choose(rng).unwrap());
        code.extend([PUSH2, 0, 0]);
        operands.push(code.len() - 2);
        if rng.random_ratio(1, 3) {
            // The target is this label or the next section, as when a function returns.
            let next = (code.len() + 10) as u16;
            let [high, low] = next.to_be_bytes();
            code.extend([PUSH2, high, low, XOR, MUL, PUSH2, high, low, XOR, JUMP]);
        } else {
            code.push(JUMPI);
        }
    }
    for operand in operands {
        code[operand..operand + 2].copy_from_slice(&labels.choose(rng).unwrap().to_be_bytes());
    }
    code.push(JUMPDEST);
    code.extend([PUSH1, 3, MUL, ADD].repeat(80));
    code.extend([PUSH1, 0, MSTORE, PUSH1, 32, PUSH1, 0, RETURN]);
    code.into()
}

/// A trace is made by one run, and the later ones must leave it wherever they go another way.
#[test]
fn they_agree_when_the_same_code_takes_other_paths_under_other_forks() {
    let mut results = BTreeSet::new();
    for seed in 0..1500 {
        let mut rng = Rng::seed_from_u64(seed);
        let world = world_with(branching_program(&mut rng));
        for _ in 0..12 {
            let data = Bytes::from_iter((0..40).map(|_| rng.random::<u8>()));
            let fork = *Fork::ALL[Fork::ALL.len() - 5..].choose(&mut rng).unwrap();
            let gas = rng.random_range(30_000..400_000);
            results.insert(agree(&world, data, gas, fork).output.return_data);
        }
    }
    assert!(results.len() > 5000, "only {} runs came to an end of their own", results.len());
}

/// The libraries that an executor gives to revm.
fn installed_crypto() -> &'static dyn Crypto {
    agree(&world_with(Bytes::new()), Bytes::new(), 21_000, Fork::Osaka);
    assert_ne!(format!("{:?}", crypto()), format!("{DefaultCrypto:?}"));
    crypto()
}

#[test]
fn powers_equal_those_of_revms_own_library() {
    let ours = installed_crypto();
    let mut rng = Rng::seed_from_u64(1);
    let number = |rng: &mut Rng| match rng.random_range(0..4) {
        0 => Vec::from_iter((0..rng.random_range(0..130)).map(|_| rng.random::<u8>())),
        1 => [vec![0; rng.random_range(0..40)], word(rng).to_be_bytes_trimmed_vec()].concat(),
        _ => word(rng).to_be_bytes_vec(),
    };
    let trimmed = |bytes: Vec<u8>| Vec::from_iter(bytes.into_iter().skip_while(|byte| *byte == 0));
    for round in 0..3000 {
        let [base, mut exponent, mut modulus] = [(); 3].map(|()| number(&mut rng));
        if round % 8 == 0 {
            exponent = (BN254_ORDER - U256::from(2)).to_be_bytes_vec();
            modulus = BN254_ORDER.to_be_bytes_vec();
        }
        let [power, expected] = [ours, &DefaultCrypto]
            .map(|library| library.modexp(&base, &exponent, &modulus).map(trimmed));
        assert_eq!(power, expected, "{base:?} ^ {exponent:?} mod {modulus:?}");
    }
}

#[test]
fn points_and_signers_equal_those_of_revms_own_libraries() {
    let libraries = [installed_crypto(), &DefaultCrypto];
    let mut rng = Rng::seed_from_u64(1);
    let generator = [U256::ONE, U256::from(2)].map(|word| word.to_be_bytes::<32>()).concat();
    let mut point = generator.clone();
    let mut signers = 0;
    for _ in 0..300 {
        let [a, b, c] = [(); 3].map(|()| word(&mut rng).to_be_bytes::<32>());
        let doubtful = [a, b].concat();
        for operand in [&doubtful, &generator, &point] {
            let [sum, expected] = libraries.map(|library| library.bn254_g1_add(&point, operand));
            assert_eq!(sum, expected);
            let [product, expected] = libraries.map(|library| library.bn254_g1_mul(operand, &c));
            assert_eq!(product, expected);
        }
        let signature = doubtful.try_into().unwrap();
        let parity = rng.random_range(0..2);
        let [signer, expected] =
            libraries.map(|library| library.secp256k1_ecrecover(&signature, parity, &c));
        assert_eq!(signer, expected);
        signers += u32::from(signer.is_ok());
        point = DefaultCrypto.bn254_g1_mul(&generator, &a).unwrap().into();
    }
    assert!((50..250).contains(&signers), "{signers}");
}

#[test]
#[cfg_attr(not(shared_data), ignore = "needs ../shared")]
fn each_replays_all_of_mainnet_by_itself() {
    let scratch = Scratch::with_mainnet();
    for (flags, engine) in [(&[][..], "fast"), (&["--engine", "reference"], "reference")] {
        let report = scratch.json(&[&["replay"], flags].concat());
        assert_eq!(
            json!([report["engine"], report["matched"], report["engine_faults"]]),
            json!([engine, 14_707, 0])
        );
    }
}

#[test]
fn an_observer_cannot_reach_past_the_memory_or_the_code() {
    struct Greedy(Vec<[usize; 3]>);
    impl substate_evm::Observer for Greedy {
        fn instruction(&mut self, instruction: &mut substate_evm::Instruction<'_, '_>) {
            instruction.execute();
            if instruction.stop().is_some() {
                assert!((0..100).all(|_| instruction.execute().is_none()));
                assert_eq!(instruction.opcode(), STOP);
                let tail = instruction.memory(U256::from(30), U256::MAX).len();
                let beyond = instruction.memory(U256::MAX, U256::ONE).len();
                self.0.push([tail, beyond, instruction.memory_mut(8..usize::MAX).len()]);
            }
        }
    }

    let code = Bytes::from([PUSH0, PUSH0, MSTORE]);
    let mut world = Overlay::new(EmptyState);
    world.set_code(CONTRACT, code);
    let env = BlockEnv { gas_limit: u64::MAX, ..Default::default() }.under(Fork::Osaka);
    let message = Message { to: Some(CONTRACT), gas_limit: 30_000, ..Default::default() };
    let mut greedy = Greedy(Vec::new());
    let execution = Execution::new(&env, &message);
    Executor::with_local(|executor| executor.observe(execution, &mut world.clone(), &mut greedy))
        .unwrap();
    assert_eq!(greedy.0, [[2, 0, 24]]);
}
