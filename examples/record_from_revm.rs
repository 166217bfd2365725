//! Records substates from a plain revm loop, through the capture hook.
//!
//! ```sh
//! cargo run -p substate-examples --example record_from_revm -- my-archive
//! substate show 1:2 --archive my-archive
//! ```

use alloy_primitives::{Address, B256, U256, bytes, keccak256};
use revm::{
    Context, DatabaseCommit, ExecuteEvm, MainBuilder, MainContext,
    context::{CfgEnv, TxEnv},
    database::InMemoryDB,
    state::{AccountInfo, Bytecode},
};
use std::path::Path;
use substate_archive::Writer;
use substate_evm::{
    Capture, DatabaseState, Effects, StateDatabase, block_env, message_of, spec_id,
};
use substate_model::{Activation, BlockEnv, BlockRecord, Chain, ChainRules, Fork, Substate};
use substate_recorder::record_own_block;

const FORK: Fork = Fork::Berlin;
const COUNTER: Address = Address::repeat_byte(0xc0);

fn main() -> eyre::Result<()> {
    let path = std::env::args().nth(1).ok_or_else(|| eyre::eyre!("give the archive's folder"))?;
    record(path.as_ref())
}

fn record(archive: &Path) -> eyre::Result<()> {
    // Any revm database will do. This one has a contract that adds one to its slot 0.
    let mut database = InMemoryDB::default();
    let code = Bytecode::new_legacy(bytes!("600160005401600055"));
    database.insert_account_info(COUNTER, AccountInfo::from_bytecode(code));

    let env = BlockEnv {
        chain_id: 1,
        fork: FORK,
        number: 1,
        gas_limit: 1_000_000,
        difficulty: U256::ONE,
        ..Default::default()
    };
    let mut evm = Context::mainnet()
        .with_cfg(CfgEnv::new_with_spec(spec_id(FORK)))
        .with_block(block_env(&env))
        .with_db(StateDatabase { state: Capture::new(DatabaseState::new(database)), fork: FORK })
        .build_mainnet();

    let mut block = BlockRecord { env, hash: B256::repeat_byte(1), ..Default::default() };
    for nonce in 0..3 {
        let tx = TxEnv::builder().call(COUNTER).nonce(nonce).gas_limit(100_000).build_fill();
        let message = message_of(&tx);
        // `transact` empties revm's own cache, so the hook sees every read of every transaction.
        let done = evm.transact(tx)?;

        let hook = &mut evm.ctx.journaled_state.database.state;
        let output = Effects::new(done.result, &done.state, FORK).output;
        let hash = keccak256(nonce.to_be_bytes());
        block.transactions.push(Substate { hash, message, input: hook.take_input(), output });
        hook.state.database.commit(done.state);
    }

    let rules =
        ChainRules { chain_id: 1, forks: vec![(FORK, Activation::Block(0))], ..Default::default() };
    let mut writer = Writer::open(archive, Chain { name: None, genesis_hash: B256::ZERO, rules })?;
    record_own_block(&mut writer, &block, &mut evm.ctx.journaled_state.database.state)?;
    Ok(writer.flush()?)
}

#[test]
fn each_substate_starts_from_what_the_one_before_left() {
    let folder = tempfile::tempdir().unwrap();
    record(folder.path()).unwrap();
    let block = substate_archive::Archive::open(folder.path()).unwrap().block(1).unwrap();
    let counts = block
        .transactions
        .iter()
        .map(|tx| tx.input.get(COUNTER).unwrap().slot(U256::ZERO).unwrap());
    assert_eq!(counts.collect::<Vec<_>>(), [0, 1, 2].map(U256::from));
}
