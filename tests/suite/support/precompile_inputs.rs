//! Seeded inputs for precompiles, most of them with a fault or two.

use alloy_eips::eip4844::kzg_to_versioned_hash;
use alloy_primitives::hex;
use rand::{RngExt, rngs::Xoshiro256PlusPlus as Rng, seq::IndexedRandom};
use substate_model::Precompile;

const INPUTS_EACH: usize = 30;
const BN254_MODULUS: &str = "30644e72e131a029b85045b68181585d97816a916871ca8d3c208c16d87cfd47";
const BLS_MODULUS: &str = "1a0111ea397fe69a4b1ba7b6434bacd764774b84f38512bf6730d2a0f6b0f6241eabfffeb153ffffb9feffffffffaaab";
/// The real and the imaginary part of `y` for a point that is on the curve of G2 and not in G2.
/// Its `x` is 1 on BN254, and 2 on BLS12-381.
const BN254_STRAY_Y: [&str; 2] = [
    "2869111d5381f072f8e2728fdb825a51aadd70e52c9830e9ab4b871c0531f1bb",
    "0d1271953ed9ea0836846e70a1934187998c7f790cb4d7511b7f8da82de048a4",
];
const BLS_STRAY_Y: [&str; 2] = [
    "18c6b864ae17dc9da64203ffefb966306425a7bc6aeb7c75247438372716284a4173830420cd476ba1a365b95bfcec38",
    "172e93db764a8400a7d5071b6b6f5de0da2f0f4a063119abca014006b7c40a2cfe291a1924e65db0d6d0fcfbf3bf3d5c",
];

/// One of the choices, with each of its numbers as `bytes` big-endian bytes.
fn one_of<const N: usize>(rng: &mut Rng, bytes: usize, choices: &[[&str; N]]) -> Vec<u8> {
    let numbers = choices.choose(rng).unwrap().iter();
    numbers.flat_map(|number| hex::decode(format!("{number:0>0$}", 2 * bytes)).unwrap()).collect()
}

fn scalar(rng: &mut Rng) -> Vec<u8> {
    one_of(rng, 32, &[["0"], ["0"], ["7"], ["7"], [&"ff".repeat(32)]])
}

fn bn254_g1(rng: &mut Rng) -> Vec<u8> {
    one_of(rng, 32, &[["0", "0"], ["1", "2"], ["1", "2"], ["1", "3"], ["1", BN254_MODULUS]])
}

fn bn254_g2(rng: &mut Rng) -> Vec<u8> {
    let [real, imaginary] = BN254_STRAY_Y;
    let too_large = ["1", "1", BN254_MODULUS, "1"];
    one_of(rng, 32, &[["0"; 4], ["1"; 4], ["0", "1", imaginary, real], too_large])
}

fn bls_element(rng: &mut Rng) -> Vec<u8> {
    one_of(rng, 64, &[["1"], [BLS_MODULUS], [&"01".repeat(49)]])
}

fn bls_g1(rng: &mut Rng) -> Vec<u8> {
    match rng.random_range(0..3) {
        0 => [bls_element(rng), bls_element(rng)].concat(),
        _ => one_of(rng, 64, &[["0", "0"], ["0", "2"]]),
    }
}

fn bls_g2(rng: &mut Rng) -> Vec<u8> {
    let [real, imaginary] = BLS_STRAY_Y;
    match rng.random_range(0..3) {
        0 => [bls_g1(rng), bls_g1(rng)].concat(),
        _ => one_of(rng, 64, &[["0"; 4], ["2", "0", real, imaginary]]),
    }
}

/// A compressed point: flags in the top three bits, and then `x`.
fn kzg_point(rng: &mut Rng) -> Vec<u8> {
    if rng.random() {
        return hex::decode(format!("{:0<96}", "c")).unwrap();
    }
    let mut point = one_of(rng, 48, &[["0"], ["1"], [BLS_MODULUS]]);
    point[0] |= [0, 1, 2, 4, 4, 5, 5, 6, 7].choose(rng).unwrap() << 5;
    point
}

fn input(precompile: Precompile, rng: &mut Rng) -> Vec<u8> {
    use Precompile::*;
    let mut item = || match precompile {
        Modexp => {
            let sizes = [["1"], ["1"], ["1"], ["20"], ["401"], ["401"], ["10000000000000000"]];
            [one_of(rng, 32, &sizes), one_of(rng, 32, &sizes), one_of(rng, 32, &sizes), scalar(rng)]
                .concat()
        }
        Ecadd => [bn254_g1(rng), bn254_g1(rng)].concat(),
        Ecmul => [bn254_g1(rng), scalar(rng)].concat(),
        Ecpairing => [bn254_g1(rng), bn254_g2(rng)].concat(),
        Blake2f => [one_of(rng, 4, &[["1"], ["2000"]]), one_of(rng, 209, &[["1"], ["2"]])].concat(),
        PointEvaluation => {
            let commitment = kzg_point(rng);
            let mut hash = kzg_to_versioned_hash(&commitment).to_vec();
            hash[0] ^= u8::from(rng.random_ratio(1, 10));
            [hash, scalar(rng), scalar(rng), commitment, kzg_point(rng)].concat()
        }
        Bls12G1add => [bls_g1(rng), bls_g1(rng)].concat(),
        Bls12G2add => [bls_g2(rng), bls_g2(rng)].concat(),
        Bls12G1msm => [bls_g1(rng), scalar(rng)].concat(),
        Bls12G2msm => [bls_g2(rng), scalar(rng)].concat(),
        Bls12Pairing => [bls_g1(rng), bls_g2(rng)].concat(),
        Bls12MapG1 => bls_element(rng),
        _ => [bls_element(rng), bls_element(rng)].concat(),
    };
    let first = item();
    let second = item();
    let takes_several = matches!(precompile, Ecpairing | Bls12G1msm | Bls12G2msm | Bls12Pairing);
    match rng.random_range(0..12) {
        0 => Vec::new(),
        1 => first[1..].to_vec(),
        2 => [first, vec![0]].concat(),
        3..8 if takes_several => [first, second].concat(),
        _ => first,
    }
}

/// Inputs for each precompile that can refuse one.
pub(crate) fn precompile_inputs(rng: &mut Rng) -> Vec<(Precompile, Vec<u8>)> {
    let mut inputs = Vec::new();
    for number in Precompile::Modexp as u8..=Precompile::Bls12MapG2 as u8 {
        let precompile = Precompile::at(alloy_primitives::Address::with_last_byte(number)).unwrap();
        let count = INPUTS_EACH * if precompile == Precompile::PointEvaluation { 4 } else { 1 };
        inputs.extend((0..count).map(|_| (precompile, input(precompile, rng))));
    }
    inputs
}
