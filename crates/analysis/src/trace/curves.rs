//! What geth's libraries say of a point or a field element that is not valid.

use super::precompiles::Check;
use ark_bls12_381 as bls;
use ark_bn254 as bn254;
use ark_ec::short_weierstrass::{Affine, SWCurveConfig};
use ark_ff::{BigInteger, PrimeField, Zero};

type Decoded<T> = Result<T, &'static str>;

/// From exactly as many big-endian bytes as the field's modulus takes.
fn element<F: PrimeField>(bytes: &[u8]) -> Decoded<F> {
    if *bytes < *F::MODULUS.to_bytes_be() {
        Ok(F::from_be_bytes_mod_order(bytes))
    } else {
        Err("invalid fp.Element encoding")
    }
}

/// `None` if it is not on the curve. Zeros stand for the point at infinity.
fn point<C: SWCurveConfig>(x: C::BaseField, y: C::BaseField) -> Option<Affine<C>> {
    if x.is_zero() && y.is_zero() {
        return Some(Affine::identity());
    }
    let point = Affine::new_unchecked(x, y);
    point.is_on_curve().then_some(point)
}

fn in_subgroup<C: SWCurveConfig>(point: Affine<C>, message: &'static str) -> Check {
    if point.is_in_correct_subgroup_assuming_on_curve() { Ok(()) } else { Err(message) }
}

const OFF_BN254: &str = "point is not on curve";

pub(super) fn bn254_g1(bytes: &[u8]) -> Check {
    let x = element(&bytes[..32])?;
    let y = element(&bytes[32..])?;
    point::<bn254::g1::Config>(x, y).map(drop).ok_or(OFF_BN254)
}

pub(super) fn bn254_g2(bytes: &[u8]) -> Check {
    // The imaginary part comes first (EIP-197).
    let coordinate = |bytes: &[u8]| -> Decoded<_> {
        Ok(bn254::Fq2::new(element(&bytes[32..])?, element(&bytes[..32])?))
    };
    let x = coordinate(&bytes[..64])?;
    let y = coordinate(&bytes[64..])?;
    let point = point::<bn254::g2::Config>(x, y).ok_or(OFF_BN254)?;
    in_subgroup(point, "point is not in correct subgroup")
}

const OFF_BLS: &str = "invalid point: not on curve";

/// From the first 64 bytes, of which 16 are padding (EIP-2537).
pub(super) fn bls_element(bytes: &[u8]) -> Decoded<bls::Fq> {
    if bytes[..16] != [0; 16] {
        return Err("invalid field element top bytes");
    }
    element(&bytes[16..64])
}

pub(super) fn bls_g1(bytes: &[u8]) -> Decoded<bls::G1Affine> {
    point(bls_element(bytes)?, bls_element(&bytes[64..])?).ok_or(OFF_BLS)
}

pub(super) fn bls_g2(bytes: &[u8]) -> Decoded<bls::G2Affine> {
    let coordinate = |bytes: &[u8]| -> Decoded<_> {
        Ok(bls::Fq2::new(bls_element(bytes)?, bls_element(&bytes[64..])?))
    };
    point(coordinate(bytes)?, coordinate(&bytes[128..])?).ok_or(OFF_BLS)
}

pub(super) fn in_g1(point: bls::G1Affine) -> Check {
    in_subgroup(point, "g1 point is not on correct subgroup")
}

pub(super) fn in_g2(point: bls::G2Affine) -> Check {
    in_subgroup(point, "g2 point is not on correct subgroup")
}

pub(super) fn kzg_scalar(bytes: &[u8]) -> Check {
    let decoded = element::<bls::Fr>(bytes).map(drop);
    decoded.or(Err("scalar is not canonical when interpreted as a big integer in big-endian"))
}

/// A compressed point: three bits of flags, and then its `x`.
pub(super) fn kzg_point(bytes: &[u8]) -> Check {
    let mut x = bytes.to_vec();
    x[0] &= 0b1_1111;
    match bytes[0] >> 5 {
        0b000 | 0b010 => Err("short buffer"),
        0b110 if x.iter().all(|byte| *byte == 0) => Ok(()),
        0b110 => Err("invalid infinity point encoding"),
        0b100 | 0b101 => {
            // A point is in the subgroup if its mirror image is, so the sign does not matter.
            let point = bls::G1Affine::get_point_from_x_unchecked(element(&x)?, false)
                .ok_or("invalid compressed coordinate: square root doesn't exist")?;
            in_subgroup(point, "invalid point: subgroup check failed")
        }
        _ => Err("invalid point encoding"),
    }
}
