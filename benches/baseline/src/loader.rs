use crate::{
    block::{Block, Transaction},
    database::Prestate,
    environment::{block_env, cfg_env, tx_env},
};
use eyre::Result;
use revm::{
    primitives::{B256, B256Map},
    state::{AccountInfo, Bytecode},
};
use std::{path::Path, vec};
use substate_archive::Archive;
use substate_model::{Account, BlockRanges, BlockRecord, Fork, Input};

/// A million transactions in hash maps take gigabytes, so they are loaded and timed in batches.
const BATCH_TRANSACTIONS: usize = 50_000;

/// Turns recorded blocks into revm's input.
pub struct Loader {
    archive: Archive,
    numbers: vec::IntoIter<u64>,
    code: B256Map<Bytecode>,
}

impl Loader {
    pub fn open(path: &Path, blocks: &BlockRanges) -> Result<Self> {
        let archive = Archive::open(path)?;
        let numbers: Vec<_> = archive.ranges()?.intersection(blocks).numbers().collect();
        Ok(Self { archive, numbers: numbers.into_iter(), code: B256Map::default() })
    }

    pub fn next_batch(&mut self) -> Result<Option<Vec<Block>>> {
        let mut batch = Vec::new();
        let mut transactions = 0;
        while transactions < BATCH_TRANSACTIONS
            && let Some(number) = self.numbers.next()
        {
            let block = self.block(number)?;
            transactions += block.transactions.len();
            batch.push(block);
        }
        Ok((!batch.is_empty()).then_some(batch))
    }

    fn block(&mut self, number: u64) -> Result<Block> {
        let record = self.archive.block(number)?;
        let transactions = record.transactions.iter().map(|substate| {
            Ok(Transaction {
                env: tx_env(&substate.message),
                prestate: self.prestate(&record, &substate.input)?,
                recorded_gas: substate.output.gas_used,
            })
        });
        Ok(Block {
            cfg: cfg_env(&record.env),
            env: block_env(&record.env),
            transactions: transactions.collect::<Result<_>>()?,
        })
    }

    fn prestate(&mut self, record: &BlockRecord, input: &Input) -> Result<Prestate> {
        let mut prestate = Prestate::default();
        for read in &input.accounts {
            let Some(account @ Account { nonce, balance, code_hash }) = read.account else {
                continue;
            };
            let code = match account.code() {
                Some(hash) if !record.unknown_code.contains(&hash) => {
                    self.code(hash, record.env.fork)?
                }
                _ => Bytecode::default(),
            };
            prestate
                .accounts
                .insert(read.address, AccountInfo::new(balance, nonce, code_hash, code));
            prestate
                .storage
                .extend(read.storage.iter().map(|slot| ((read.address, slot.key), slot.value)));
        }
        prestate
            .block_hashes
            .extend(input.block_hashes.iter().map(|known| (known.number, known.hash)));
        Ok(prestate)
    }

    fn code(&mut self, hash: B256, fork: Fork) -> Result<Bytecode> {
        if !self.code.contains_key(&hash) {
            self.code.insert(hash, Bytecode::new_legacy(self.archive.code(hash)?));
        }
        let code = &self.code[&hash];
        // revm follows a delegation under every fork, so one may be marked as such only from Prague.
        let delegation = Bytecode::new_eip7702_raw(code.original_bytes()).ok();
        Ok(delegation.filter(|_| fork >= Fork::Prague).unwrap_or_else(|| code.clone()))
    }
}
