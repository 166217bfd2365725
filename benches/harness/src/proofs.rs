//! A workload of precompiles, in the numbers that verifying proofs takes.

use alloy_primitives::{Address, U256, keccak256, uint};
use std::path::Path;
use substate_evm::revm::bytecode::opcode::*;
use substate_model::Status;
use substate_tests::Stage;

const TRANSACTIONS: u64 = 120;
/// Inversions, multiplications and pairs: Groth16 with four public inputs, and PLONK.
const VERIFIERS: [[usize; 3]; 2] = [[0, 4, 4], [3, 18, 2]];
/// The order of BN254's groups, and its second generator, from EIP-197.
const ORDER: U256 =
    uint!(21888242871839275222246405745257275088548364400416034343698204186575808495617_U256);
const G2: [U256; 4] = uint!([
    11559732032986387107991004021392285783925812861821192530917403151452391805634_U256,
    10857046999023057135944570762232829481370756359578518086990519993285655852781_U256,
    4082367875863433681332203403145435568316851327593401208105741076214120093531_U256,
    8495653923123431417604973247489272438418190587263600148770280649306958101930_U256,
]);

pub(crate) fn record(archive: &Path) {
    let mut stage = Stage::new(archive);
    let verifiers: [Address; 2] = VERIFIERS.map(|counts| stage.install(&verifier(counts)));
    for number in 0..TRANSACTIONS {
        let output = stage.send(
            Stage::USER,
            Some(verifiers[number as usize % 2]),
            keccak256(number.to_be_bytes()).into(),
            0,
        );
        assert_eq!(output.status, Status::Success);
    }
}

fn verifier([inversions, multiplications, pairs]: [usize; 3]) -> Vec<u8> {
    let push = |word: U256| [&[PUSH32][..], &word.to_be_bytes::<32>()].concat();
    let number = |value: usize| push(U256::from(value));
    let store =
        |position: usize, value: Vec<u8>| [value, number(position * 32), vec![MSTORE]].concat();
    let load = |position: usize| [number(position * 32), vec![MLOAD]].concat();
    // It answers into words 0 and 1. A failure burns the gas, and so fails the transaction.
    let call = |precompile, first: usize, words: usize| {
        [
            number(64),
            number(0),
            number(words * 32),
            number(first * 32),
            number(precompile),
            vec![GAS, STATICCALL, POP],
        ]
        .concat()
    };
    let scalar = || [number(96), number(0), vec![KECCAK256]].concat();

    let mut code = store(2, vec![PUSH0, CALLDATALOAD]);
    for _ in 0..inversions {
        let arguments = [
            number(32),
            number(32),
            number(32),
            scalar(),
            push(ORDER - U256::from(2)),
            push(ORDER),
        ];
        code.extend(
            (4..)
                .zip(arguments)
                .flat_map(|(position, value)| store(position, value))
                .chain(call(5, 4, 6)),
        );
    }
    code.extend([store(0, number(1)), store(1, number(2))].concat());
    for _ in 0..multiplications {
        code.extend(
            [
                store(2, scalar()),
                call(7, 0, 3),
                store(4, load(0)),
                store(5, load(1)),
                store(6, number(1)),
                store(7, number(2)),
                call(6, 4, 4),
            ]
            .concat(),
        );
    }
    let points = (0..pairs).flat_map(|_| [load(0), load(1)].into_iter().chain(G2.map(push)));
    code.extend(
        (4..).zip(points).flat_map(|(position, value)| store(position, value)).chain(call(
            8,
            4,
            pairs * 6,
        )),
    );
    code.extend([number(32), number(0), vec![RETURN]].concat());
    code
}
