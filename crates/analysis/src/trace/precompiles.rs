//! Precompiles: which there are, and why one fails, in geth's words.
//!
//! geth charges for an input before it looks at it, and revm often does the reverse. So the checks
//! here follow geth's order, on an input that revm has already refused.

use super::{curves, fault::OUT_OF_GAS};
use alloy_eips::eip4844::kzg_to_versioned_hash;
use alloy_primitives::{Address, U256};
use substate_evm::{
    Call,
    revm::precompile::{
        Precompiles, bls12_381_const as bls,
        bls12_381_utils::msm_required_gas,
        modexp::osaka_gas_calc,
        utilities::{right_pad, right_pad_with_offset},
    },
    spec_id,
};
use substate_model::{Fork, Precompile};

const WRONG_LENGTH: &str = "invalid input length";
const BLAKE2_INPUT_BYTES: usize = 213;
const BN254_PAIR_BYTES: usize = 192;
const POINT_EVALUATION_BYTES: usize = 192;

/// `Err` has geth's message.
pub(super) type Check = Result<(), &'static str>;

pub(crate) fn is_precompile(address: Address, fork: Fork) -> bool {
    Precompiles::new(spec_id(fork).into()).contains(&address)
}

/// Why a precompile has refused its input.
pub(super) fn error(call: &Call, input: &[u8], fork: Fork) -> Option<String> {
    let precompile = Precompile::at(call.code_address)?;
    if call.gas_limit < price(precompile, input, fork) {
        return Some(OUT_OF_GAS.into());
    }
    if precompile == Precompile::PointEvaluation {
        return Some(point_evaluation_error(input));
    }
    check(precompile, input).err().map(String::from)
}

/// The price, where revm may refuse an input without having charged it.
fn price(precompile: Precompile, input: &[u8], fork: Fork) -> u64 {
    let length = input.len();
    match precompile {
        Precompile::Modexp if fork >= Fork::Osaka => modexp_price(input),
        // Before its sizes had a limit, it failed only for sizes that no gas can pay for.
        Precompile::Modexp => u64::MAX,
        Precompile::Bls12G1msm => {
            let pairs = length / bls::G1_MSM_INPUT_LENGTH;
            msm_required_gas(pairs, &bls::DISCOUNT_TABLE_G1_MSM, bls::G1_MSM_BASE_GAS_FEE)
        }
        Precompile::Bls12G2msm => {
            let pairs = length / bls::G2_MSM_INPUT_LENGTH;
            msm_required_gas(pairs, &bls::DISCOUNT_TABLE_G2_MSM, bls::G2_MSM_BASE_GAS_FEE)
        }
        Precompile::Bls12Pairing => {
            let pairs = (length / bls::PAIRING_INPUT_LENGTH) as u64;
            bls::PAIRING_OFFSET_BASE + pairs * bls::PAIRING_MULTIPLIER_BASE
        }
        _ => 0,
    }
}

fn modexp_price(input: &[u8]) -> u64 {
    let word_at = |offset| U256::from_be_bytes(*right_pad_with_offset::<32>(input, offset));
    let [base_bytes, exponent_bytes, modulus_bytes] =
        [0, 32, 64].map(|offset| word_at(offset).saturating_to::<u64>());
    let exponent_at = usize::try_from(base_bytes).unwrap_or(usize::MAX).saturating_add(96);
    let exponent_head = word_at(exponent_at) >> (8 * (32 - exponent_bytes.min(32)));
    osaka_gas_calc(base_bytes, exponent_bytes, modulus_bytes, &exponent_head)
}

fn check(precompile: Precompile, input: &[u8]) -> Check {
    match precompile {
        Precompile::Modexp => {
            Err("one or more of base/exponent/modulus length exceeded 1024 bytes")
        }
        Precompile::Ecadd => right_pad::<128>(input).chunks(64).try_for_each(curves::bn254_g1),
        Precompile::Ecmul => curves::bn254_g1(&*right_pad::<64>(input)),
        Precompile::Ecpairing if !input.len().is_multiple_of(BN254_PAIR_BYTES) => {
            Err("bad elliptic curve pairing size")
        }
        Precompile::Ecpairing => input.chunks(BN254_PAIR_BYTES).try_for_each(|pair| {
            curves::bn254_g1(&pair[..64])?;
            curves::bn254_g2(&pair[64..])
        }),
        Precompile::Blake2f if input.len() != BLAKE2_INPUT_BYTES => Err(WRONG_LENGTH),
        Precompile::Blake2f => Err("invalid final flag"),
        Precompile::Bls12G1add => exactly(2, bls::PADDED_G1_LENGTH, input)?
            .try_for_each(|point| curves::bls_g1(point).map(drop)),
        Precompile::Bls12G2add => exactly(2, bls::PADDED_G2_LENGTH, input)?
            .try_for_each(|point| curves::bls_g2(point).map(drop)),
        Precompile::Bls12G1msm => some(bls::G1_MSM_INPUT_LENGTH, input)?
            .try_for_each(|pair| curves::in_g1(curves::bls_g1(pair)?)),
        Precompile::Bls12G2msm => some(bls::G2_MSM_INPUT_LENGTH, input)?
            .try_for_each(|pair| curves::in_g2(curves::bls_g2(pair)?)),
        Precompile::Bls12Pairing => some(bls::PAIRING_INPUT_LENGTH, input)?.try_for_each(|pair| {
            let first = curves::bls_g1(pair)?;
            let second = curves::bls_g2(&pair[bls::PADDED_G1_LENGTH..])?;
            curves::in_g1(first).and_then(|()| curves::in_g2(second))
        }),
        Precompile::Bls12MapG1 => exactly(1, bls::PADDED_FP_LENGTH, input)?
            .try_for_each(|element| curves::bls_element(element).map(drop)),
        Precompile::Bls12MapG2 => exactly(2, bls::PADDED_FP_LENGTH, input)?
            .try_for_each(|element| curves::bls_element(element).map(drop)),
        _ => Ok(()),
    }
}

type Items<'a> = Result<std::slice::Chunks<'a, u8>, &'static str>;

fn exactly(count: usize, item_bytes: usize, input: &[u8]) -> Items<'_> {
    if input.len() == count * item_bytes { Ok(input.chunks(item_bytes)) } else { Err(WRONG_LENGTH) }
}

/// One item or more.
fn some(item_bytes: usize, input: &[u8]) -> Items<'_> {
    exactly((input.len() / item_bytes).max(1), item_bytes, input)
}

fn point_evaluation_error(input: &[u8]) -> String {
    if input.len() != POINT_EVALUATION_BYTES {
        return WRONG_LENGTH.into();
    }
    let (versioned_hash, rest) = input.split_at(32);
    let (scalars, points) = rest.split_at(64);
    if kzg_to_versioned_hash(&points[..48]) != *versioned_hash {
        return "mismatched versioned hash".into();
    }
    let decoded = (scalars.chunks(32).try_for_each(curves::kzg_scalar))
        .and_then(|()| points.chunks(48).try_for_each(curves::kzg_point));
    format!("error verifying kzg proof: {}", decoded.err().unwrap_or("can't verify opening proof"))
}
