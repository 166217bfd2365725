//! Making new blocks, for sample chains and tests, with the routine that verifies them.

use crate::{
    Block, BlockFault, GenesisFile, RecordError, SealedHeader, Transaction,
    block::{Lineage, Prepared, block_env, dao_mark, execute, message},
    chain::initial_state,
    world::{MerkleWorld, Witness, World},
};
use alloy_consensus::{BlockBody, Header, Transaction as _, proofs, transaction::Recovered};
use alloy_eips::{eip4895::Withdrawal, merge::SLOT_DURATION_SECS};
use alloy_genesis::Genesis;
use alloy_primitives::{Address, keccak256};
use alloy_trie::EMPTY_ROOT_HASH;
use substate_model::{BlockRecord, ChainRules, Fork};

/// How far back `BLOCKHASH` reaches.
const BLOCK_HASH_WINDOW: u64 = 256;

/// Grows a chain whose whole state is in memory. Proof-of-work blocks are not sealed.
#[derive(Debug)]
pub struct ChainBuilder {
    rules: ChainRules,
    lineage: Lineage,
    world: MerkleWorld<Witness>,
}

/// What the maker of a block is free to choose.
#[derive(Clone, Debug, Default)]
pub struct BlockTemplate {
    /// It must be later than the parent's.
    pub timestamp: u64,
    /// Who receives fees and rewards.
    pub beneficiary: Address,
    /// All must be valid, in this order.
    pub transactions: Vec<Recovered<Transaction>>,
    /// Left out before Shanghai.
    pub withdrawals: Vec<Withdrawal>,
    /// Taken as they are.
    pub ommers: Vec<Header>,
}

/// A new block, and what executing it showed.
#[derive(Clone, Debug)]
pub struct BuiltBlock {
    /// The block.
    pub block: Block,
    /// Its substates.
    pub record: BlockRecord,
}

impl ChainBuilder {
    /// Starts at block 0.
    pub fn new(genesis: &Genesis) -> Result<Self, RecordError> {
        let GenesisFile { chain, header, alloc } = GenesisFile::new(genesis.clone())?;
        let (writes, code) = initial_state(&alloc);
        let mut world = MerkleWorld::new(Witness::default(), EMPTY_ROOT_HASH);
        world.apply(&writes, code)?;
        world.state_root()?;
        Ok(Self { rules: chain.rules, lineage: Lineage::starting_at(header), world })
    }

    /// The newest block.
    pub fn head(&self) -> &SealedHeader {
        &self.lineage.head().header
    }

    /// Adds a block. After an error, the builder is of no further use.
    pub fn build(&mut self, template: BlockTemplate) -> Result<BuiltBlock, RecordError> {
        let BlockTemplate { timestamp, beneficiary, transactions, withdrawals, ommers } = template;
        let (fork, inherited) = self.lineage.next(&self.rules, timestamp);
        let number = self.head().number + 1;
        let parent_hash = self.head().hash();
        let messages =
            transactions.iter().map(|tx| (*tx.hash(), message(tx, tx.signer()))).collect();
        let body = BlockBody {
            transactions: transactions.into_iter().map(Recovered::into_inner).collect(),
            ommers,
            withdrawals: (fork >= Fork::Shanghai).then(|| withdrawals.into()),
        };
        let blob_gas =
            body.transactions.iter().filter_map(|tx: &Transaction| tx.blob_gas_used()).sum();
        // There is no beacon chain, so anything that varies will do for its values.
        let beacon_value = keccak256(parent_hash);
        let mut header = Header {
            parent_hash,
            number,
            timestamp,
            beneficiary,
            ommers_hash: body.calculate_ommers_root(),
            transactions_root: proofs::calculate_transaction_root(&body.transactions),
            withdrawals_root: body.calculate_withdrawals_root(),
            difficulty: inherited.difficulty,
            gas_limit: inherited.gas_limit,
            base_fee_per_gas: inherited.base_fee,
            excess_blob_gas: inherited.excess_blob_gas,
            blob_gas_used: (fork >= Fork::Cancun).then_some(blob_gas),
            extra_data: dao_mark(&self.rules, number).unwrap_or_default().into(),
            mix_hash: beacon_value,
            parent_beacon_block_root: (fork >= Fork::Cancun).then(|| keccak256(beacon_value)),
            slot_number: (fork >= Fork::Amsterdam).then_some(timestamp / SLOT_DURATION_SECS),
            ..Header::default()
        };

        let hashes = &mut self.world.source.block_hashes;
        hashes.insert(number - 1, parent_hash);
        hashes.remove(&number.wrapping_sub(BLOCK_HASH_WINDOW + 1));
        let prepared = Prepared {
            env: block_env(&self.rules, &header),
            header: SealedHeader::new(header.clone()),
            transactions: messages,
            signatures: body.transactions.iter().map(|tx| *tx.signature()).collect(),
            ommers: Some(body.ommers.clone()),
            withdrawals: body.withdrawals.clone().unwrap_or_default().into_inner(),
        };
        let executed = execute(&self.rules, &prepared, &mut self.world)
            .map_err(BlockFault::in_block(number))?;
        header.gas_used = executed.gas_used;
        header.logs_bloom = executed.bloom;
        header.requests_hash = executed.requests_hash;
        header.block_access_list_hash = executed.access_list_hash;
        (header.receipts_root, header.state_root) =
            executed.receipts_root.zip(executed.state_root).expect("the whole state is here");

        let header = SealedHeader::new(header);
        self.lineage.push(self.lineage.child(&header, &body.ommers));
        let record = BlockRecord { hash: header.hash(), ..executed.record };
        Ok(BuiltBlock { block: Block::new(header.into_inner(), body), record })
    }
}
