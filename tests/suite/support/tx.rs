//! Transactions in few words.

use alloy_consensus::{
    EthereumTypedTransaction, SignableTransaction, TxEip4844, TxEip7702, TxLegacy,
    crypto::secp256k1::{recover_signer, sign_message},
    transaction::Recovered,
};
use alloy_eips::{eip4844::kzg_to_versioned_hash, eip7702::Authorization};
use alloy_primitives::{Address, B256, Bytes, Signature, U256};
use substate_recorder::Transaction;

pub(crate) const CHAIN_ID: u64 = 1337;
/// What every transaction pays for a unit of gas, whatever its type.
pub(crate) const GAS_PRICE: u128 = 10_000_000_000;

/// A secret key, all of whose bytes are this one.
#[derive(Clone, Copy)]
pub(crate) struct Key(pub(crate) u8);

/// Sends every transaction.
pub(crate) const SENDER: Key = Key(1);

impl Key {
    fn sign(self, hash: B256) -> Signature {
        sign_message(B256::repeat_byte(self.0), hash).unwrap()
    }

    pub(crate) fn address(self) -> Address {
        recover_signer(&self.sign(B256::ZERO), B256::ZERO).unwrap()
    }
}

#[derive(Clone, Default)]
pub(crate) struct Tx {
    /// `None` creates a contract.
    pub(crate) to: Option<Address>,
    pub(crate) value: u64,
    pub(crate) data: Bytes,
    pub(crate) gas: u64,
    pub(crate) has_blob: bool,
    /// The authority, its nonce, and the account that it delegates to.
    pub(crate) delegation: Option<(Key, u64, Address)>,
}

pub(crate) fn call(to: Address) -> Tx {
    Tx { to: Some(to), gas: 1_000_000, ..Tx::default() }
}

pub(crate) fn create(init_code: &str) -> Tx {
    Tx { data: init_code.parse().unwrap(), gas: 1_000_000, ..Tx::default() }
}

impl Tx {
    pub(crate) fn sign(self, nonce: u64) -> Recovered<Transaction> {
        let Self { to, value, data: input, gas: gas_limit, has_blob, delegation } = self;
        let value = U256::from(value);
        macro_rules! typed {
            ($type:ident { $($fields:tt)* }) => {
                $type { nonce, gas_limit, value, input, $($fields)*, ..Default::default() }.into()
            };
        }
        let unsigned: EthereumTypedTransaction<TxEip4844> = match delegation {
            Some((key, nonce, address)) => {
                let entry = Authorization { chain_id: U256::ZERO, address, nonce };
                let signature = key.sign(entry.signature_hash());
                typed!(TxEip7702 {
                    chain_id: CHAIN_ID,
                    to: to.unwrap(),
                    max_fee_per_gas: GAS_PRICE,
                    max_priority_fee_per_gas: GAS_PRICE,
                    authorization_list: vec![entry.into_signed(signature)]
                })
            }
            None if has_blob => typed!(TxEip4844 {
                chain_id: CHAIN_ID,
                to: to.unwrap(),
                max_fee_per_gas: GAS_PRICE,
                max_priority_fee_per_gas: GAS_PRICE,
                max_fee_per_blob_gas: GAS_PRICE,
                blob_versioned_hashes: vec![kzg_to_versioned_hash(&[0; 48])]
            }),
            None => typed!(TxLegacy { to: to.into(), gas_price: GAS_PRICE }),
        };
        let signature = SENDER.sign(unsigned.signature_hash());
        Recovered::new_unchecked(unsigned.into_envelope(signature), SENDER.address())
    }
}
