use alloy_primitives::{Address, B256, Bytes, U256, keccak256};
use std::path::Path;
use substate_archive::Writer;
use substate_evm::{Capture, EmptyState, Execution, Executor, Overlay, State};
use substate_model::{
    Activation, BlockEnv, BlockRecord, Chain, ChainRules, Fork, Message, Output, Substate,
};
use substate_recorder::record_own_block;

/// The newest fork that allows a transaction any gas.
const FORK: Fork = Fork::Prague;
const GAS_LIMIT: u64 = 30_000_000;

/// A made-up history, recorded as it is played: one transaction in each block, with no signatures.
#[derive(Debug)]
pub struct Stage {
    writer: Writer,
    world: Overlay<EmptyState>,
    blocks: u64,
    waited_seconds: u64,
}

impl Stage {
    /// Deploys every contract.
    pub const OWNER: Address = Address::repeat_byte(0x0a);
    /// Someone else.
    pub const USER: Address = Address::repeat_byte(0x0b);

    /// Starts an archive. Like all else here, it panics if it cannot.
    pub fn new(archive: &Path) -> Self {
        let rules = ChainRules {
            chain_id: 1,
            forks: vec![(FORK, Activation::Block(0))],
            ..Default::default()
        };
        let writer = Writer::open(archive, Chain { name: None, genesis_hash: B256::ZERO, rules })
            .expect("the archive opens");
        let mut stage = Self { writer, world: Overlay::default(), blocks: 0, waited_seconds: 0 };
        stage.fund(Self::OWNER);
        stage.fund(Self::USER);
        stage
    }

    /// The address of the new contract.
    pub fn deploy(&mut self, init_code: Bytes, wei: u128) -> Address {
        let address = Self::OWNER.create(self.nonce(Self::OWNER));
        assert!(
            self.send(Self::OWNER, None, init_code, wei).write(address).is_some(),
            "the creation fails"
        );
        address
    }

    /// The same for code that needs no constructor.
    pub fn install(&mut self, code: &[u8]) -> Address {
        let [high, low] = (code.len() as u16).to_be_bytes();
        // It copies what follows these ten bytes, and returns that.
        self.deploy(
            [&[0x61, high, low, 0x80, 0x60, 10, 0x5f, 0x39, 0x5f, 0xf3], code].concat().into(),
            0,
        )
    }

    /// Gives an account all the ether that it could need.
    pub fn fund(&mut self, account: Address) {
        self.world.set_balance(account, U256::from(u128::MAX));
    }

    /// Lets more time pass before the next block.
    pub const fn wait(&mut self, seconds: u64) {
        self.waited_seconds += seconds;
    }

    fn nonce(&mut self, sender: Address) -> u64 {
        self.world.account(sender).expect("it is in memory").unwrap_or_default().nonce
    }

    /// What a transaction with 30 million gas does.
    pub fn send(&mut self, from: Address, to: Option<Address>, data: Bytes, wei: u128) -> Output {
        self.blocks += 1;
        let [hash, parent_hash] =
            [self.blocks, self.blocks - 1].map(|number| keccak256(number.to_be_bytes()));
        let timestamp = 1_700_000_000 + 12 * self.blocks + self.waited_seconds;
        let env = BlockEnv {
            chain_id: 1,
            number: self.blocks,
            timestamp,
            gas_limit: GAS_LIMIT,
            prev_randao: Some(hash),
            ..Default::default()
        }
        .under(FORK);
        let message = Message {
            from,
            to,
            data,
            value: U256::from(wei),
            nonce: self.nonce(from),
            gas_limit: GAS_LIMIT,
            ..Default::default()
        };
        let mut state = Capture::new(&mut self.world);
        let effects = Executor::with_local(|executor| {
            executor.transact(Execution::new(&env, &message), &mut state)
        })
        .expect("it is valid");
        let substate =
            Substate { hash, message, input: state.take_input(), output: effects.output.clone() };
        self.world.apply(&effects);
        let block = BlockRecord {
            env,
            hash,
            parent_hash,
            transactions: vec![substate],
            ..Default::default()
        };
        record_own_block(&mut self.writer, &block, &mut self.world).expect("it is stored");
        effects.output
    }
}
