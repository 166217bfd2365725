//! The rows of each table. docs/tables.md says what each column means, and a test holds it to these.

use super::field::{Amount, Cells, Field, Row, Shown, row};
use alloy_primitives::{Address, B256, Bytes, Selector, U128};
use substate_model::{Fork, Status, SystemKind, TxKind, Verification};
use substate_rows::Kind;

row! {
    /// `block` is the name in every job's rows, and `block_number` is cryo's.
    BlockKey {
        block: u64,
        block_number: u64,
    }
}

row! {
    TxKey {
        block: u64,
        index: u64,
        block_number: u64,
        transaction_index: u64,
    }
}

row! {
    StepKey {
        block: u64,
        block_number: u64,
        step: u64,
        kind: Shown<SystemKind>,
    }
}

row! {
    Block<'a> {
        block_hash: Option<B256>,
        parent_hash: Option<B256>,
        timestamp: u64,
        author: Address,
        fork: Shown<Fork>,
        gas_limit: u64,
        gas_used: u64,
        base_fee_per_gas: Option<u64>,
        blob_base_fee: Option<U128>,
        transaction_count: u64,
        state_root: Option<B256>,
        extra_data: Option<&'a Bytes>,
        verification: Shown<Verification>,
        chain_id: u64,
    }
}

row! {
    Transaction<'a> {
        transaction_hash: B256,
        timestamp: u64,
        fork: Shown<Fork>,
        kind: Shown<TxKind>,
        transaction_type: u64,
        from_address: Address,
        to_address: Option<Address>,
        nonce: u64,
        value: Amount,
        input: &'a Bytes,
        n_input_bytes: u64,
        gas_limit: u64,
        gas_used: u64,
        gas_price: U128,
        max_fee_per_gas: Option<U128>,
        max_priority_fee_per_gas: Option<U128>,
        fee: Amount,
        status: Shown<Status>,
        success: bool,
        output: &'a Bytes,
        chain_id: u64,
    }
}

row! {
    Account {
        address: Address,
        is_written: bool,
        is_account_changed: bool,
        is_storage_changed: bool,
        nonce_before: Option<u64>,
        nonce_after: Option<u64>,
        balance_before: Option<Amount>,
        balance_after: Option<Amount>,
        code_hash_before: Option<B256>,
        code_hash_after: Option<B256>,
    }
}

row! {
    Slot {
        address: Address,
        slot: B256,
        from_value: B256,
        to_value: B256,
        is_written: bool,
    }
}

row! {
    Log<'a> {
        transaction_hash: B256,
        log_index: u64,
        address: Address,
        topic0: Option<B256>,
        topic1: Option<B256>,
        topic2: Option<B256>,
        topic3: Option<B256>,
        data: &'a Bytes,
        n_data_bytes: u64,
        value: Option<Amount>,
    }
}

row! {
    Call<'a> {
        transaction_hash: B256,
        call_index: u64,
        trace_address: &'a str,
        depth: u64,
        typ: &'a str,
        from_address: Address,
        to_address: Option<Address>,
        value: Option<Amount>,
        gas: u64,
        gas_used: u64,
        selector: Option<Selector>,
        input: &'a Bytes,
        output: Option<&'a Bytes>,
        error: Option<&'a str>,
        is_undone: bool,
    }
}

row! {
    Opcode<'a> {
        opcode: &'a str,
        count: u64,
        gas: u64,
    }
}

row! {
    CodeChunk {
        address: Address,
        code_hash: B256,
        chunk: u64,
    }
}

row! {
    SystemStep {
        is_before_transactions: bool,
        is_known: bool,
    }
}
