//! Powers to an odd modulus, in Montgomery's form. GMP is as quick, but its licence is not ours.
#![expect(
    unsafe_code,
    reason = "AWS-LC is twice as quick as Rust's libraries, and has no safe binding for this"
)]

use alloy_primitives::U256;
use aws_lc_sys::{
    BN_CTX_end, BN_CTX_free, BN_CTX_get, BN_CTX_new, BN_CTX_start, BN_bin2bn, BN_bn2bin_padded,
    BN_mod_exp, ERR_clear_error,
};
use crypto_bigint::{
    Odd,
    modular::{FixedMontyForm, FixedMontyParams},
};

/// With a shorter exponent, a word takes longer to bring into that form than to raise.
const LEAST_EXPONENT_BITS: usize = 16;

/// All numbers are big-endian. `None` if the general code is as quick, or if the library fails.
pub(super) fn power(base: &[u8], exponent: &[u8], modulus: &[u8]) -> Option<Vec<u8>> {
    if modulus.last()? % 2 == 0 {
        return None;
    }
    if modulus.len() > U256::BYTES {
        return long_power(base, exponent, modulus);
    }
    let [base, exponent, modulus] = [base, exponent, modulus].map(U256::try_from_be_slice);
    let power = word_power(base?, exponent?, modulus?)?;
    Some(power.to_be_bytes_trimmed_vec())
}

fn word_power(base: U256, exponent: U256, modulus: U256) -> Option<U256> {
    // The general code finds an inverse in a well-known field without raising anything.
    let is_inversion = exponent == modulus.wrapping_sub(U256::from(2));
    if is_inversion || modulus == U256::ONE || exponent.bit_len() < LEAST_EXPONENT_BITS {
        return None;
    }
    let wide = |word: U256| crypto_bigint::U256::from_words(word.into_limbs());
    let form = FixedMontyParams::new_vartime(Odd::new(wide(modulus)).into_option()?);
    let power = FixedMontyForm::new(&wide(base), &form).pow_vartime(&wide(exponent));
    Some(U256::from_limbs(power.retrieve().to_words()))
}

fn long_power(base: &[u8], exponent: &[u8], modulus: &[u8]) -> Option<Vec<u8>> {
    let mut output = vec![0; modulus.len()];
    // SAFETY: the context owns every number, and is freed after their last use. Each pointer is
    // checked before it is used, and each buffer goes with its own length.
    unsafe {
        let context = BN_CTX_new();
        if context.is_null() {
            return None;
        }
        BN_CTX_start(context);
        let numbers = [&[], base, exponent, modulus].map(|bytes| match BN_CTX_get(context) {
            number if number.is_null() => number,
            number => BN_bin2bn(bytes.as_ptr(), bytes.len(), number),
        });
        let [power, base, exponent, modulus] = numbers;
        let is_done = numbers.iter().all(|number| !number.is_null())
            && BN_mod_exp(power, base, exponent, modulus, context) == 1
            && BN_bn2bin_padded(output.as_mut_ptr(), output.len(), power) == 1;
        BN_CTX_end(context);
        BN_CTX_free(context);
        ERR_clear_error();
        is_done.then_some(output)
    }
}
