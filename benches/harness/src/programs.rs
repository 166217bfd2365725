//! Archives of calls to given programs, for workloads that no chain at hand has.

use alloy_primitives::{Address, B256, Bytes, U256};
use eyre::Result;
use std::path::Path;
use substate_archive::Writer;
use substate_evm::{
    Capture, DatabaseState, Execution, Executor,
    revm::{
        database::InMemoryDB,
        state::{AccountInfo, Bytecode},
    },
};
use substate_model::{
    Activation, BlockEnv, BlockRecord, Chain, ChainRules, Fork, Message, Substate,
};
use substate_recorder::record_own_block;

/// The newest fork that allows a transaction any gas.
const FORK: Fork = Fork::Prague;

/// Each block calls each program once, with 32 bytes of data that no other call has.
pub(crate) fn record(
    archive: &Path,
    programs: &[Bytes],
    gas_limit: u64,
    blocks: u64,
) -> Result<()> {
    let (mut database, mut executor) = (InMemoryDB::default(), Executor::default());
    let addresses =
        Vec::from_iter((0..programs.len()).map(|number| Address::repeat_byte(0x10 + number as u8)));
    for (address, code) in addresses.iter().zip(programs) {
        database.insert_account_info(
            *address,
            AccountInfo::from_bytecode(Bytecode::new_legacy(code.clone())),
        );
    }
    let mut state = Capture::new(DatabaseState::new(database));
    let rules =
        ChainRules { chain_id: 1, forks: vec![(FORK, Activation::Block(0))], ..Default::default() };
    let mut writer = Writer::open(archive, Chain { name: None, genesis_hash: B256::ZERO, rules })?;
    for number in 1..=blocks {
        let env = BlockEnv {
            chain_id: 1,
            fork: FORK,
            number,
            gas_limit,
            prev_randao: Some(B256::ZERO),
            base_fee: Some(0),
            excess_blob_gas: Some(0),
            blob_base_fee: Some("1".parse()?),
            ..Default::default()
        };
        let [hash, parent_hash] = [number, number - 1].map(|number| U256::from(number).into());
        let mut block = BlockRecord { env, hash, parent_hash, ..Default::default() };
        for address in &addresses {
            let hash = alloy_primitives::keccak256([address.as_slice(), hash.as_slice()].concat());
            let message =
                Message { to: Some(*address), data: hash.into(), gas_limit, ..Default::default() };
            let output =
                executor.transact(Execution::new(&block.env, &message), &mut state)?.output;
            block.transactions.push(Substate { hash, message, input: state.take_input(), output });
        }
        record_own_block(&mut writer, &block, &mut state)?;
    }
    Ok(writer.flush()?)
}
