use crate::{
    SampleError, accounts::Accounts, draft::Draft, genesis::genesis, schedule,
    staged_file::StagedFile, traffic::Traffic,
};
use alloy_consensus::Header;
use alloy_primitives::{Address, B256};
use rayon::prelude::*;
use std::{
    ops::ControlFlow,
    path::{Path, PathBuf},
};
use substate_recorder::{BlockTemplate, ChainBuilder};

const MIN_ACCOUNTS: usize = 16;
const MAX_ACCOUNTS: u64 = 120_000;
const TRANSACTIONS_PER_ACCOUNT: u64 = 8;

/// A short chain gets small blocks, so that it still has about this many.
const SHORT_CHAIN_BLOCKS: u64 = 64;
const FULL_BLOCK_TRANSACTIONS: u64 = 300;

/// The one block that names an ommer, in the proof-of-work part of the chain.
const BLOCK_WITH_OMMER: u64 = 4;

/// A description of a sample chain. Equal descriptions give identical files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sample {
    transactions: u64,
    accounts: usize,
}

/// The files of a sample chain.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SampleFiles {
    /// The genesis file, in geth's format.
    pub genesis: PathBuf,
    /// The blocks after genesis, as `geth export` writes them.
    pub chain: PathBuf,
    /// The hash of the last block.
    pub head: B256,
    /// The number of blocks after genesis.
    pub blocks: u64,
}

impl Sample {
    /// A chain of exactly `transactions` transactions, from one account for every eight of them,
    /// up to 120,000 accounts.
    pub fn new(transactions: u64) -> Self {
        let accounts = (transactions / TRANSACTIONS_PER_ACCOUNT).min(MAX_ACCOUNTS);
        Self { transactions, accounts: 0 }.with_accounts(accounts as usize)
    }

    /// Sets the number of accounts (at least 16), and with it the size of the state: all of them
    /// are funded at genesis.
    pub fn with_accounts(self, accounts: usize) -> Self {
        Self { accounts: accounts.max(MIN_ACCOUNTS), ..self }
    }

    /// The number of accounts that are funded at genesis.
    pub const fn accounts(&self) -> usize {
        self.accounts
    }

    /// The number of transactions.
    pub const fn transactions(&self) -> u64 {
        self.transactions
    }

    /// Writes `genesis.json` and `chain.rlp` into `folder`, creating it if need be.
    ///
    /// After each block, `on_block` gets the number of transactions so far and may stop the work.
    /// Neither file appears before both are complete.
    pub fn write(
        &self,
        folder: &Path,
        mut on_block: impl FnMut(u64) -> ControlFlow<()>,
    ) -> Result<SampleFiles, SampleError> {
        let mut genesis_file = StagedFile::create(folder, "genesis.json")?;
        let mut chain_file = StagedFile::create(folder, "chain.rlp")?;

        let accounts = Accounts::derive(self.accounts);
        let mut builder = {
            let genesis = genesis(accounts.addresses());
            genesis_file.append(|file| Ok(serde_json::to_writer_pretty(file, &genesis)?))?;
            ChainBuilder::new(&genesis)?
        };

        let block_size = (self.transactions / SHORT_CHAIN_BLOCKS).clamp(1, FULL_BLOCK_TRANSACTIONS);
        let mut traffic = Traffic::new(accounts, block_size as usize);
        let mut written = 0;
        while written < self.transactions || builder.head().number < schedule::MIN_BLOCKS {
            let template = next_block(builder.head(), &mut traffic, self.transactions - written);
            written += template.transactions.len() as u64;
            let block = builder.build(template)?.block;
            chain_file.append(|file| file.write_all(&alloy_rlp::encode(&block)))?;
            if on_block(written).is_break() {
                return Err(SampleError::Interrupted);
            }
        }

        Ok(SampleFiles {
            genesis: genesis_file.finish()?,
            chain: chain_file.finish()?,
            head: builder.head().hash(),
            blocks: builder.head().number,
        })
    }
}

fn next_block(parent: &Header, traffic: &mut Traffic, max_transactions: u64) -> BlockTemplate {
    let number = parent.number + 1;
    let drafts = traffic.transactions(number, max_transactions);
    // The parent under another miner's name is a valid sibling of it.
    let ommer = || Header { beneficiary: Address::repeat_byte(0x0e), ..parent.clone() };
    BlockTemplate {
        timestamp: schedule::timestamp(number),
        beneficiary: Address::repeat_byte(0xb0 + (number % 4) as u8),
        transactions: drafts.into_par_iter().map(Draft::sign).collect(),
        withdrawals: traffic.withdrawals(number),
        ommers: (number == BLOCK_WITH_OMMER).then(ommer).into_iter().collect(),
    }
}
