//! Quicker ways to the answers of two precompiles, for the inputs that proofs give them.

use alloy_primitives::{Address, Bytes, U256};
use ark_bn254::{Fq, Fr, G1Affine, G1Projective};
use ark_ec::{AffineRepr, CurveGroup};
use ark_ff::{BigInt, PrimeField};
use revm::precompile::{bn254::mul, modexp};
use substate_model::{Fork, Precompile};

/// The gas and the output. `None` leaves the call to revm, and so every failure.
pub(crate) fn run(
    address: Address,
    input: &[u8],
    gas_limit: u64,
    fork: Fork,
) -> Option<(u64, Bytes)> {
    let (words, []) = input.as_chunks::<32>() else { return None };
    let affordable = |gas: u64| (gas <= gas_limit).then_some(gas);
    match (Precompile::at(address)?, words) {
        _ if fork < Fork::Byzantium => None,
        (Precompile::Ecmul, [x, y, scalar]) => {
            let gas = if fork < Fork::Istanbul {
                mul::BYZANTIUM_MUL_GAS_COST
            } else {
                mul::ISTANBUL_MUL_GAS_COST
            };
            Some((affordable(gas)?, multiply([x, y], scalar)?))
        }
        (Precompile::Modexp, [lengths @ .., base, exponent, modulus])
            if lengths == [U256::from(32).to_be_bytes::<32>(); 3] =>
        {
            let [base, exponent, modulus] =
                [base, exponent, modulus].map(|word| U256::from_be_bytes(*word));
            let gas = match fork {
                _ if fork >= Fork::Osaka => modexp::osaka_gas_calc(32, 32, 32, &exponent),
                _ if fork >= Fork::Berlin => modexp::berlin_gas_calc(32, 32, 32, &exponent),
                _ => modexp::byzantium_gas_calc(32, 32, 32, &exponent),
            };
            Some((affordable(gas)?, power(base, exponent, modulus)?.to_be_bytes_vec().into()))
        }
        _ => None,
    }
}

/// arkworks uses the curve's endomorphism only for projective points, and revm gives it affine ones.
fn multiply(point: [&[u8; 32]; 2], scalar: &[u8; 32]) -> Option<Bytes> {
    let [x, y] = point.map(|word| Fq::from_bigint(BigInt(U256::from_be_bytes(*word).into_limbs())));
    let point = Some(G1Affine::new_unchecked(x?, y?)).filter(G1Affine::is_on_curve)?;
    let (x, y) =
        (G1Projective::from(point) * Fr::from_be_bytes_mod_order(scalar)).into_affine().xy()?;
    Some(
        [x, y]
            .into_iter()
            .flat_map(|part| U256::from_limbs(part.into_bigint().0).to_be_bytes::<32>())
            .collect(),
    )
}

/// At a fixed width, which Montgomery's form allows only for an odd modulus.
fn power(base: U256, exponent: U256, modulus: U256) -> Option<U256> {
    use crypto_bigint::{
        Odd,
        modular::{FixedMontyForm, FixedMontyParams},
    };
    let wide = |word: U256| crypto_bigint::U256::from_words(word.into_limbs());
    let modulus =
        Odd::new(wide(Some(modulus).filter(|modulus| *modulus > U256::ONE)?)).into_option()?;
    let result = FixedMontyForm::new(&wide(base), &FixedMontyParams::new_vartime(modulus))
        .pow_vartime(&wide(exponent));
    Some(U256::from_limbs(result.retrieve().to_words()))
}
