use alloy_consensus::crypto::secp256k1::sign_message;
use alloy_primitives::{Address, B256, Signature, keccak256};
use rand::{Rng, RngExt};
use rayon::prelude::*;
use secp256k1::SecretKey;
use std::ops::{Index, IndexMut};

/// The externally owned accounts that send the chain's transactions.
pub(crate) struct Accounts(Vec<Account>);

/// An account, with what must be known of it to write transactions that succeed.
pub(crate) struct Account {
    pub(crate) key: Key,
    pub(crate) address: Address,
    nonce: u64,
    /// A lower bound on its whole tokens at `TOKEN`: a purchase yields more than it asks for.
    pub(crate) tokens: u64,
    /// Its whole tokens at `PROXY`.
    pub(crate) proxied_tokens: u64,
    pub(crate) has_approved_pool: bool,
}

/// A secret key that anyone can derive, and that must never guard anything of value.
#[derive(Clone, Copy)]
pub(crate) struct Key(SecretKey);

impl Accounts {
    /// The account that deploys the contracts.
    pub(crate) const DEPLOYER: usize = 0;

    pub(crate) fn derive(count: usize) -> Self {
        Self((0..count).into_par_iter().map(Account::derive).collect())
    }

    pub(crate) fn addresses(&self) -> impl Iterator<Item = Address> {
        self.0.iter().map(|account| account.address)
    }

    /// Draws an account. As on a real chain, a few are far busier than the rest.
    pub(crate) fn pick(&self, rng: &mut impl Rng) -> usize {
        let count = self.0.len();
        let candidates = if rng.random_ratio(1, 5) { count.div_ceil(100) } else { count };
        rng.random_range(0..candidates)
    }
}

impl Index<usize> for Accounts {
    type Output = Account;

    fn index(&self, index: usize) -> &Account {
        &self.0[index]
    }
}

impl IndexMut<usize> for Accounts {
    fn index_mut(&mut self, index: usize) -> &mut Account {
        &mut self.0[index]
    }
}

impl Account {
    fn derive(index: usize) -> Self {
        let secret = keccak256(format!("substate sample account {index}"));
        let key =
            SecretKey::from_secret_bytes(secret.0).expect("a hash is below the curve's order");
        let [_format, public @ ..] = key.public_key().serialize_uncompressed();
        Self {
            key: Key(key),
            address: Address::from_raw_public_key(&public),
            nonce: 0,
            tokens: 0,
            proxied_tokens: 0,
            has_approved_pool: false,
        }
    }

    pub(crate) fn take_nonce(&mut self) -> u64 {
        self.nonce += 1;
        self.nonce - 1
    }
}

impl Key {
    pub(crate) fn sign(self, hash: B256) -> Signature {
        sign_message(self.0.to_secret_bytes().into(), hash).expect("the key is valid")
    }
}
