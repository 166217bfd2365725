use crate::block::{BareEvm, Block, Prestate, Transaction};
use alloy_primitives::{
    B256, Bytes,
    map::{AddressMap, B256Map, HashMap},
};
use eyre::Result;
use std::{path::Path, vec};
use substate_archive::Archive;
use substate_model::{BlockRanges, BlockRecord, Fork, Input};

/// A million transactions in hash maps take gigabytes, so they are loaded and timed in batches.
const BATCH_TRANSACTIONS: usize = 50_000;

/// Turns recorded blocks into an EVM's input.
pub struct Loader<E: BareEvm> {
    archive: Archive,
    numbers: vec::IntoIter<u64>,
    code: B256Map<Contract<E>>,
}

struct Contract<E: BareEvm> {
    bytes: Bytes,
    analysed: E::Code,
}

impl<E: BareEvm> Loader<E> {
    pub fn open(path: &Path, blocks: &BlockRanges) -> Result<Self> {
        let archive = Archive::open(path)?;
        let numbers: Vec<_> = archive.ranges()?.intersection(blocks).numbers().collect();
        Ok(Self { archive, numbers: numbers.into_iter(), code: B256Map::default() })
    }

    pub fn next_batch(&mut self) -> Result<Option<Vec<Block<E>>>> {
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

    fn block(&mut self, number: u64) -> Result<Block<E>> {
        let record = self.archive.block(number)?;
        let transactions = record.transactions.iter().map(|substate| {
            Ok(Transaction {
                message: E::message(&substate.message),
                prestate: self.prestate(&record, &substate.input)?,
                recorded_gas: substate.output.gas_used,
            })
        });
        Ok(Block { transactions: transactions.collect::<Result<_>>()?, env: record.env })
    }

    fn prestate(&mut self, record: &BlockRecord, input: &Input) -> Result<Prestate<E>> {
        let mut accounts = AddressMap::default();
        let mut storage = HashMap::default();
        for read in &input.accounts {
            let Some(account) = read.account else { continue };
            let code = match account.code() {
                Some(hash) if !record.unknown_code.contains(&hash) => {
                    self.code(hash, record.env.fork)?
                }
                _ => E::Code::default(),
            };
            accounts.insert(read.address, E::account(account, code));
            storage.extend(read.storage.iter().map(|slot| ((read.address, slot.key), slot.value)));
        }
        let block_hashes =
            input.block_hashes.iter().map(|known| (known.number, known.hash)).collect();
        Ok(Prestate { accounts, storage, block_hashes })
    }

    fn code(&mut self, hash: B256, fork: Fork) -> Result<E::Code> {
        if !self.code.contains_key(&hash) {
            let bytes = self.archive.code(hash)?;
            self.code.insert(hash, Contract { analysed: E::code(bytes.clone()), bytes });
        }
        let contract = &self.code[&hash];
        // revm follows a delegation under every fork, so one may be marked as such only from Prague.
        match E::delegation(contract.bytes.clone()) {
            Some(delegation) if fork >= Fork::Prague => Ok(delegation),
            _ => Ok(contract.analysed.clone()),
        }
    }
}
