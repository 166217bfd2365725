//! A call as JSON-RPC describes it.

use super::CallError;
use alloy_eips::{eip2930::AccessListItem, eip7702::SignedAuthorization};
use alloy_primitives::{Address, B256, Bytes, U64, U128, U256};
use serde::Deserialize;
use substate_evm::authorization_of;
use substate_model::{BlockEnv, Message};

/// The first argument of `eth_call`. As in geth, a nonce and unknown fields are ignored.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CallRequest {
    from: Option<Address>,
    to: Option<Address>,
    gas: Option<U64>,
    gas_price: Option<U128>,
    max_fee_per_gas: Option<U128>,
    max_priority_fee_per_gas: Option<U128>,
    value: Option<U256>,
    data: Option<Bytes>,
    /// The newer name of `data`, which it goes before.
    input: Option<Bytes>,
    access_list: Option<Vec<AccessListItem>>,
    chain_id: Option<U64>,
    max_fee_per_blob_gas: Option<U128>,
    blob_versioned_hashes: Option<Vec<B256>>,
    authorization_list: Option<Vec<SignedAuthorization>>,
}

impl CallRequest {
    /// A call that pays nothing.
    pub(crate) fn view(from: Address, to: Address, data: Bytes, gas: u64) -> Self {
        let gas = Some(U64::from(gas));
        Self { from: Some(from), to: Some(to), data: Some(data), gas, ..Self::default() }
    }

    pub(super) fn gas(&self) -> Option<u64> {
        self.gas.map(|gas| gas.to())
    }

    /// The message, with the first type that can express it. Its nonce is left to the caller.
    pub(super) fn into_message(self, env: &BlockEnv, gas_limit: u64) -> Result<Message, CallError> {
        let refuse = |problem: String| Err(CallError::Invalid(problem));
        let has_fee_caps = self.max_fee_per_gas.or(self.max_priority_fee_per_gas).is_some();
        if has_fee_caps && self.gas_price.is_some() {
            return refuse(
                "both gasPrice and (maxFeePerGas or maxPriorityFeePerGas) specified".into(),
            );
        }
        if has_fee_caps && env.base_fee.is_none() {
            return refuse(
                "maxFeePerGas and maxPriorityFeePerGas are not valid before London is active"
                    .into(),
            );
        }
        if let Some(id) = self.chain_id.filter(|id| *id != env.chain_id) {
            return refuse(format!(
                "chainId does not match node's (have={id}, want={})",
                env.chain_id
            ));
        }
        let blob_hashes = self.blob_versioned_hashes.unwrap_or_default();
        let authorizations =
            Vec::from_iter(self.authorization_list.iter().flatten().map(authorization_of));
        let access_list = self.access_list.unwrap_or_default();
        let tx_type = if !authorizations.is_empty() {
            4
        } else if !blob_hashes.is_empty() {
            3
        } else if has_fee_caps {
            2
        } else {
            u8::from(!access_list.is_empty())
        };
        if self.to.is_none() && tx_type > 2 {
            return refuse(
                "a transaction with blobs or authorizations cannot create a contract".into(),
            );
        }
        let tip = self.max_priority_fee_per_gas.or(self.gas_price).unwrap_or_default();
        Ok(Message {
            tx_type,
            chain_id: Some(env.chain_id),
            from: self.from.unwrap_or_default(),
            to: self.to,
            nonce: 0,
            value: self.value.unwrap_or_default(),
            data: self.input.or(self.data).unwrap_or_default(),
            gas_limit,
            max_fee_per_gas: self.max_fee_per_gas.or(self.gas_price).unwrap_or_default(),
            max_priority_fee_per_gas: (tx_type >= 2).then_some(tip),
            access_list,
            blob_hashes,
            max_fee_per_blob_gas: self.max_fee_per_blob_gas.unwrap_or_default(),
            authorizations,
        })
    }
}
