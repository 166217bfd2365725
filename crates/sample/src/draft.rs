use crate::{
    accounts::{Account, Key},
    genesis::CHAIN_ID,
};
use alloy_consensus::{
    EthereumTypedTransaction, SignableTransaction, TxEip1559, TxEip2930, TxEip4844, TxEip7702,
    TxLegacy, constants::GWEI_TO_WEI, transaction::Recovered,
};
use alloy_eips::{
    eip2930::{AccessList, AccessListItem},
    eip7702::Authorization,
};
use alloy_primitives::{Address, B256, Bytes, TxKind, U256};
use alloy_sol_types::SolCall;
use substate_recorder::Transaction;

/// The base fee starts at one gwei and only falls, because blocks stay under their gas target.
const BASE_FEE_CAP: u128 = GWEI_TO_WEI as u128;
const BLOB_FEE_CAP: u128 = GWEI_TO_WEI as u128;

/// A transaction with its nonce, complete but for the signature, which is the costly part.
pub(crate) struct Draft {
    transaction: EthereumTypedTransaction<TxEip4844>,
    sender: Address,
    key: Key,
}

/// What a transaction does, whatever its type.
pub(crate) struct Intent {
    to: TxKind,
    value: U256,
    input: Bytes,
    gas_limit: u64,
}

/// A transaction's type, with what only that type carries.
pub(crate) enum Envelope {
    Legacy,
    AccessList,
    DynamicFee,
    Blobs(Vec<B256>),
    /// The sender delegates its own account to this code.
    SetCode(Address),
}

impl Draft {
    pub(crate) fn new(sender: &mut Account, intent: Intent, envelope: Envelope, tip: u128) -> Self {
        let Intent { to, value, input, gas_limit } = intent;
        let nonce = sender.take_nonce();
        let fee_cap = BASE_FEE_CAP + tip;
        let callee = || to.into_to().expect("blob and set-code transactions are calls");

        // The five types share these fields by name only.
        macro_rules! typed {
            ($type:ident { $($fields:tt)* }) => {
                $type { chain_id: CHAIN_ID.into(), nonce, gas_limit, value, input, $($fields)* }.into()
            };
        }
        let transaction = match envelope {
            Envelope::Legacy => typed!(TxLegacy { to, gas_price: fee_cap }),
            Envelope::AccessList => {
                typed!(TxEip2930 { to, gas_price: fee_cap, access_list: access_list(to) })
            }
            Envelope::DynamicFee => typed!(TxEip1559 {
                to,
                max_fee_per_gas: fee_cap,
                max_priority_fee_per_gas: tip,
                access_list: AccessList::default(),
            }),
            Envelope::Blobs(blob_versioned_hashes) => typed!(TxEip4844 {
                to: callee(),
                max_fee_per_gas: fee_cap,
                max_priority_fee_per_gas: tip,
                access_list: AccessList::default(),
                max_fee_per_blob_gas: BLOB_FEE_CAP,
                blob_versioned_hashes,
            }),
            Envelope::SetCode(address) => {
                // An authorization is checked after the transaction has used up its own nonce.
                let chain_id = U256::from(CHAIN_ID);
                let authorization = Authorization { chain_id, address, nonce: sender.take_nonce() };
                let signature = sender.key.sign(authorization.signature_hash());
                typed!(TxEip7702 {
                    to: callee(),
                    max_fee_per_gas: fee_cap,
                    max_priority_fee_per_gas: tip,
                    access_list: AccessList::default(),
                    authorization_list: vec![authorization.into_signed(signature)],
                })
            }
        };
        Self { transaction, sender: sender.address, key: sender.key }
    }

    pub(crate) fn sign(self) -> Recovered<Transaction> {
        let signature = self.key.sign(self.transaction.signature_hash());
        Recovered::new_unchecked(self.transaction.into_envelope(signature), self.sender)
    }
}

impl Intent {
    pub(crate) fn transfer(to: Address, value: U256) -> Self {
        // Above 21,000, since the recipient may have delegated to code.
        Self { to: to.into(), value, input: Bytes::new(), gas_limit: 30_000 }
    }

    pub(crate) fn call(to: Address, call: &impl SolCall) -> Self {
        let input = call.abi_encode().into();
        Self { to: to.into(), value: U256::ZERO, input, gas_limit: 200_000 }
    }

    pub(crate) fn create(init_code: Bytes) -> Self {
        Self { to: TxKind::Create, value: U256::ZERO, input: init_code, gas_limit: 1_000_000 }
    }

    pub(crate) fn with_more_gas(self, gas: u64) -> Self {
        Self { gas_limit: self.gas_limit + gas, ..self }
    }

    pub(crate) fn with_value(self, value: U256) -> Self {
        Self { value, ..self }
    }
}

fn access_list(to: TxKind) -> AccessList {
    let first_slot = |address| AccessListItem { address, storage_keys: vec![B256::ZERO] };
    AccessList(to.into_to().map(first_slot).into_iter().collect())
}
