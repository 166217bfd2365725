//! The libraries behind revm's precompiles, where there are quicker ones than its own.
//!
//! evm2 has bindings to them: mcl for BN254, AWS-LC for P-256, and the latest libsecp256k1.

mod modexp;

use evm2::{Crypto as _, precompiles::DefaultCrypto};
use revm::precompile::{Crypto, PrecompileHalt, install_crypto};

const LIBRARIES: DefaultCrypto = DefaultCrypto::new();

/// Gives the libraries to revm, for the whole process, unless revm has been given or used others.
pub(crate) fn install() {
    install_crypto(Quickest);
}

#[derive(Debug)]
struct Quickest;

impl Crypto for Quickest {
    fn bn254_g1_add(&self, first: &[u8], second: &[u8]) -> Result<[u8; 64], PrecompileHalt> {
        LIBRARIES.bn254_g1_add(first, second).map_err(invalid_point)
    }

    fn bn254_g1_mul(&self, point: &[u8], scalar: &[u8]) -> Result<[u8; 64], PrecompileHalt> {
        LIBRARIES.bn254_g1_mul(point, scalar).map_err(invalid_point)
    }

    fn bn254_pairing_check(&self, pairs: &[(&[u8], &[u8])]) -> Result<bool, PrecompileHalt> {
        LIBRARIES.bn254_pairing_check(pairs).map_err(invalid_point)
    }

    fn secp256k1_ecrecover(
        &self,
        signature: &[u8; 64],
        recovery_id: u8,
        hash: &[u8; 32],
    ) -> Result<[u8; 32], PrecompileHalt> {
        let signer = LIBRARIES.secp256k1_ecrecover(signature, recovery_id, hash);
        signer.or(Err(PrecompileHalt::Secp256k1RecoverFailed))
    }

    fn secp256r1_verify_signature(
        &self,
        hash: &[u8; 32],
        signature: &[u8; 64],
        key: &[u8; 64],
    ) -> bool {
        LIBRARIES.secp256r1_verify_signature(hash, signature, key)
    }

    fn modexp(
        &self,
        base: &[u8],
        exponent: &[u8],
        modulus: &[u8],
    ) -> Result<Vec<u8>, PrecompileHalt> {
        match modexp::power(base, exponent, modulus) {
            Some(power) => Ok(power),
            None => LIBRARIES
                .modexp(base, exponent, modulus)
                .map_err(|halt| PrecompileHalt::other(halt.to_string())),
        }
    }
}

fn invalid_point(halt: evm2::PrecompileHalt) -> PrecompileHalt {
    match halt {
        evm2::PrecompileHalt::Bn254FieldPointNotAMember => {
            PrecompileHalt::Bn254FieldPointNotAMember
        }
        _ => PrecompileHalt::Bn254AffineGFailedToCreate,
    }
}
