//! Keys of the two indexes. They hold only part of a hash or an address, so they lead to candidate
//! blocks, and the block itself has the last word.

use crate::store::Table;
use alloy_primitives::{Address, B256};
use std::collections::BTreeSet;
use substate_model::BlockRecord;

const HASH_BYTES: usize = 6;
const ADDRESS_BYTES: usize = 8;

pub(crate) fn transaction_prefix(hash: B256) -> Vec<u8> {
    hash[..HASH_BYTES].to_vec()
}

/// The end of the address, since vanity addresses share their beginnings.
pub(crate) fn contract_prefix(address: Address) -> Vec<u8> {
    address[Address::len_bytes() - ADDRESS_BYTES..].to_vec()
}

pub(crate) fn contract_key(address: Address, number: u64) -> Vec<u8> {
    [&contract_prefix(address)[..], &number.to_be_bytes()].concat()
}

/// The block that a key of an index, of the summaries or of the headers points to.
pub(crate) fn block_of(table: Table, key: &[u8]) -> u64 {
    let prefix_length = match table {
        Table::Transactions => HASH_BYTES,
        Table::Contracts => ADDRESS_BYTES,
        _ => 0,
    };
    key.iter().skip(prefix_length).fold(0, |number, byte| number << 8 | u64::from(*byte))
}

/// Every index row of a block.
pub(crate) fn keys(block: &BlockRecord) -> impl Iterator<Item = (Table, Vec<u8>)> + '_ {
    let number = block.env.number;
    // No order is needed among the blocks of one hash, so the number drops its leading zeros.
    let transactions = block.transactions.iter().map(move |substate| {
        let digits = &number.to_be_bytes()[number.leading_zeros() as usize / 8..];
        (Table::Transactions, [&substate.hash[..HASH_BYTES], digits].concat())
    });
    let contracts: BTreeSet<_> = block
        .transactions
        .iter()
        .flat_map(|tx| tx.contracts())
        .map(|(address, _)| address)
        .collect();
    transactions
        .chain(contracts.into_iter().map(move |at| (Table::Contracts, contract_key(at, number))))
}
