//! The fast engine against the reference.

use crate::support::Scratch;
use alloy_primitives::{Address, Bytes, U256};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus as Rng, seq::IndexedRandom};
use serde_json::json;
use std::collections::BTreeMap;
use substate_evm::{Effects, Engine, Execution, Executor, revm::bytecode::opcode::*};
use substate_evm::{EmptyState, Overlay};
use substate_model::{BlockEnv, Fork, Message};

const CONTRACT: Address = Address::repeat_byte(0xc0);
const PURE: &[u8] = &[
    ADD, SUB, MUL, DIV, LT, GT, SLT, EQ, ISZERO, AND, OR, XOR, NOT, SHL, SHR, POP, PUSH0, MLOAD,
    MSTORE, GAS, MSIZE,
];

/// Requires the same output from both, and returns it.
#[track_caller]
fn agree(to: Address, code: Bytes, data: Bytes, gas: u64, fork: Fork) -> Effects {
    let mut world = Overlay::new(EmptyState);
    world.set_code(CONTRACT, code.clone());
    let env = BlockEnv { chain_id: 1, gas_limit: u64::MAX, ..Default::default() }.under(fork);
    let message = Message { to: Some(to), data, gas_limit: gas, ..Default::default() };
    let [reference, fast] = [Engine::REFERENCE, Engine::REFERENCE.fast()].map(|engine| {
        Executor::with_engine(engine, |executor| {
            executor.transact(Execution::new(&env, &message), &mut world.clone())
        })
        .unwrap()
    });
    assert_eq!(fast.output, reference.output, "{fork}, {gas} gas: {code} {}", message.data);
    reference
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

/// Mostly what the loop handles and fuses, ending in a return of memory and the top of the stack.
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
        let code = program(&mut rng);
        let fork = *Fork::ALL.choose(&mut rng).unwrap();
        let Effects { output, halt, .. } = agree(
            CONTRACT,
            code.clone(),
            Bytes::new(),
            21_000 + (rng.random_range(0..16_000) >> rng.random_range(0..8)),
            fork,
        );
        // With exactly enough gas, and with one too little.
        if halt.is_none() && seed % 4 == 0 && fork < Fork::Amsterdam {
            agree(CONTRACT, code, Bytes::new(), (output.gas_used - seed / 4 % 2).max(21_000), fork);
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

#[test]
fn they_agree_on_the_precompiles_that_have_shortcuts() {
    let mut rng = Rng::seed_from_u64(1);
    let call = |number, words: &[U256], rng: &mut Rng| {
        let data = words.iter().flat_map(U256::to_be_bytes::<32>).collect();
        agree(
            Address::with_last_byte(number),
            Bytes::new(),
            data,
            rng.random_range(36_000..80_000),
            *Fork::ALL.choose(rng).unwrap(),
        )
        .output
        .return_data
    };
    let mut point = [U256::ONE, U256::from(2)];
    for _ in 0..3000 {
        let (length, [a, b, c]) = (U256::from(32), [(); 3].map(|()| word(&mut rng)));
        call(5, &[length, length, length, a, b, c], &mut rng);
        call(7, &[a, b, c], &mut rng);
        let product = call(7, &[point[0], point[1], a], &mut rng);
        if product.iter().any(|byte| *byte != 0) {
            point = [&product[..32], &product[32..]].map(U256::from_be_slice);
        }
    }
    assert_ne!(point[0], U256::ONE);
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
