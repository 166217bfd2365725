use super::*;
use crate::compression::{compress, decompress};
use alloy_eips::eip2930::AccessListItem;
use alloy_primitives::{B256, Bytes, Log};
use proptest::{
    collection::{btree_map, vec},
    option,
    prelude::*,
    sample::{Index, select},
    test_runner::RngSeed,
};
use substate_model::*;

// Few distinct addresses and words, so that references and near misses are common.
fn address() -> impl Strategy<Value = Address> {
    (0..5u8).prop_map(Address::repeat_byte)
}

fn word() -> impl Strategy<Value = U256> {
    prop_oneof![
        (0..3u64).prop_map(U256::from),
        (0..3u64).prop_map(|below| U256::MAX - U256::from(below)),
        (any::<[u8; 32]>(), 0..256usize).prop_map(|(bytes, n)| U256::from_be_bytes(bytes) >> n),
    ]
}

fn hash() -> impl Strategy<Value = B256> {
    word().prop_map(B256::from)
}

fn bytes() -> impl Strategy<Value = Bytes> {
    vec(any::<u8>(), 0..40).prop_map(Bytes::from)
}

fn fee() -> impl Strategy<Value = U128> {
    word().prop_map(|word| word.wrapping_to())
}

fn account() -> impl Strategy<Value = (Option<Account>, Vec<Slot>)> {
    let account = (select(&[0, 1, u64::MAX][..]), word(), hash())
        .prop_map(|(nonce, balance, code_hash)| Account { nonce, balance, code_hash });
    let storage = btree_map(word(), word(), 0..4)
        .prop_map(|slots| slots.into_iter().map(|(key, value)| Slot { key, value }).collect());
    (option::of(account), storage)
}

prop_compose! {
    fn effect()(
        reads in btree_map(address(), (account(), any::<bool>()), 0..5),
        hashes in btree_map(any::<u64>(), hash(), 0..2),
        writes in btree_map(address(), account(), 0..4),
    ) -> SystemEffect {
        let accounts = reads.into_iter().map(|(address, ((account, storage), has_storage))| {
            AccountRead { address, account, has_storage, storage }
        });
        let hashes = hashes.into_iter().map(|(number, hash)| AncestorHash { number, hash });
        let writes = (writes.into_iter())
            .map(|(address, (account, storage))| AccountWrite { address, account, storage });
        let input = Input { accounts: accounts.collect(), block_hashes: hashes.collect() };
        SystemEffect { input, writes: writes.collect() }
    }
}

prop_compose! {
    fn message()(
        (tx_type, chain_id, nonce, gas_limit) in any::<(u8, Option<u64>, u64, u64)>(),
        (from, to, value, data) in (address(), option::of(address()), word(), bytes()),
        (max_fee_per_gas, max_priority_fee_per_gas) in (fee(), option::of(fee())),
        access_list in vec((address(), vec(hash(), 0..3)), 0..2),
        (blob_hashes, max_fee_per_blob_gas) in (vec(hash(), 0..2), fee()),
        authorizations in vec((word(), address(), option::of(address()), word()), 0..2),
    ) -> Message {
        let access_list = (access_list.into_iter())
            .map(|(address, storage_keys)| AccessListItem { address, storage_keys })
            .collect();
        let authorizations = (authorizations.into_iter())
            .map(|(chain_id, address, authority, r)| {
                Authorization { chain_id, address, nonce, authority, y_parity: tx_type, r, s: !r }
            })
            .collect();
        Message {
            tx_type, chain_id, from, to, nonce, value, data, gas_limit, max_fee_per_gas,
            max_priority_fee_per_gas, access_list, blob_hashes, max_fee_per_blob_gas, authorizations,
        }
    }
}

prop_compose! {
    fn substate()(
        (hash, message, effect) in (hash(), message(), effect()),
        status in select(&[Status::Success, Status::Revert, Status::Halt][..]),
        (gas_used, return_data) in (any::<u64>(), bytes()),
        logs in vec((address(), vec(hash(), 0..5), bytes()), 0..3),
    ) -> Substate {
        let logs = logs.into_iter().map(|(at, topics, data)| Log::new_unchecked(at, topics, data));
        let output =
            Output { status, gas_used, return_data, logs: logs.collect(), writes: effect.writes };
        Substate { hash, message, input: effect.input, output }
    }
}

prop_compose! {
    fn block()(
        (chain_id, number, base_fee) in any::<(u64, u64, Option<u64>)>(),
        (fork, coinbase, difficulty) in (select(Fork::ALL), address(), word()),
        (prev_randao, blob_base_fee) in (option::of(hash()), option::of(fee())),
        transactions in vec(substate(), 0..6),
        effects in vec(option::of(effect()), 0..3),
        (unknown_code, assumed_absent) in (vec(hash(), 0..2), vec(address(), 0..2)),
    ) -> BlockRecord {
        let env = BlockEnv {
            chain_id, fork, number, coinbase, difficulty, prev_randao, base_fee, blob_base_fee,
            timestamp: !number, gas_limit: number / 3, excess_blob_gas: base_fee.map(|fee| !fee),
            slot_number: base_fee.map(|fee| fee / 5),
            waivers: substate_model::Waivers {
                gas_limits: number & 1 != 0, contract_senders: number & 2 != 0,
                code_size: number & 4 != 0, storage_collisions: number & 8 != 0,
                pure_ecrecover: number & 16 != 0,
            },
        };
        let system = effects.into_iter().map(|effect| SystemStep { kind: SystemKind::Rewards, effect });
        BlockRecord {
            env, transactions, unknown_code, assumed_absent, system: system.collect(),
            hash: B256::repeat_byte(1), parent_hash: B256::repeat_byte(2),
            verification: Verification::StateRoot,
        }
    }
}

/// Rewrites a block's control stream, behind the compression that would hide the change.
fn with_control(bytes: &[u8], change: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
    let mut parts = Cursor(bytes);
    let control_length = parts.index().unwrap();
    let names_length = parts.varint().unwrap();
    let mut control = decompress(parts.take(control_length).unwrap(), &[]).unwrap();
    change(&mut control);
    let mut frame = Vec::new();
    let mut out = Vec::new();
    compress(&control, &[], 1, &mut frame);
    put_varint(&mut out, frame.len() as u64);
    put_varint(&mut out, names_length);
    [&out, &frame, parts.0].concat()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn any_record_comes_back(block in block()) {
        prop_assert_eq!(decode_block(&encode::encode_block(&block)), Ok(block));
    }

    #[test]
    fn a_cut_control_stream_is_an_error(block in block(), at in any::<Index>()) {
        let cut = with_control(&encode::encode_block(&block), |c| c.truncate(at.index(c.len())));
        prop_assert_eq!(decode_block(&cut), Err(DecodeError::Truncated));
    }

    #[test]
    fn whatever_altered_bytes_decode_to_is_stable(block in block(), at in any::<Index>(), byte: u8) {
        let altered = with_control(&encode::encode_block(&block), |c| *at.get_mut(c) = byte);
        if let Ok(record) = decode_block(&altered) {
            prop_assert_eq!(decode_block(&encode::encode_block(&record)), Ok(record));
        }
    }
}

#[test]
fn bombs_are_refused() {
    let empty = encode::encode_block(&BlockRecord::default());
    let huge_frame = with_control(&empty, |control| control.resize(129 << 20, 0));
    assert_eq!(decode_block(&huge_frame), Err(DecodeError::TooLarge));

    let huge_count = with_control(&empty, |control| {
        control.truncate(control.len() - 4);
        put_varint(control, 1 << 40);
    });
    assert_eq!(decode_block(&huge_count), Err(DecodeError::TooLarge));
}

#[test]
fn reads_out_of_order_are_refused() {
    let slot = Slot { key: U256::ONE, value: U256::ONE };
    let read = |storage| AccountRead { storage, ..AccountRead::default() };
    for accounts in [vec![read(vec![]); 2], vec![read(vec![slot; 2])]] {
        let substate =
            Substate { input: Input { accounts, ..Input::default() }, ..Substate::default() };
        let block = BlockRecord { transactions: vec![substate], ..BlockRecord::default() };
        let decoded = decode_block(&encode::encode_block(&block));
        assert_eq!(decoded, Err(DecodeError::Invalid("order of reads")));
    }
}

proptest! {
    #[test]
    fn any_header_comes_back(
        signed in vec((word(), word(), any::<bool>()), 0..20),
        (number, has_ommers) in (any::<u64>(), any::<bool>()),
    ) {
        let header = alloy_consensus::Header { number, ..Default::default() };
        let record = substate_model::HeaderRecord {
            state_roots: match has_ommers && number % 2 == 0 {
                true => signed.iter().map(|(r, ..)| (*r).into()).collect(),
                false => Vec::new(),
            },
            signatures: signed.into_iter().map(|(r, s, v)| alloy_primitives::Signature::new(r, s, v)).collect(),
            ommers: has_ommers.then(|| vec![header.clone(); number as usize % 3]),
            withdrawals: vec![Default::default(); number as usize % 5],
            header,
        };
        let bytes = super::encode_header(&record);
        prop_assert_eq!(super::decode_header(&bytes), Ok(record));
        prop_assert!(super::decode_header(&bytes[..number as usize % bytes.len()]).is_err());
    }
}
