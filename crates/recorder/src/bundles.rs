//! Recording block bundles. Each stands alone, so they execute side by side.

use crate::{
    BlockFault, RecordError, Recorder,
    block::{Executed, Prepared, execute},
    recorder::{Checked, lacks_header},
    source::{Bundle, BundleState, WitnessJson},
    world::{KnownCode, Listing, Prestate},
};
use alloy_primitives::{B256, map::AddressMap};
use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};
use substate_archive::Archive;
use substate_model::{BlockRanges, ChainRules, Verification, describe};
use substate_replayer::{map_in_order, thread_pool};

enum Outcome {
    Checked(Box<Checked>),
    Held(u64, B256),
    HeldWithoutHeader(Box<Prepared>),
    NotSelected,
}

impl Recorder<'_> {
    /// Records the bundles in `files`, or those of them whose block is among `blocks`.
    pub fn record_bundles(
        &mut self,
        files: &[PathBuf],
        blocks: Option<&BlockRanges>,
    ) -> Result<(), RecordError> {
        let archive = self.writer.archive().clone();
        let rules = self.writer.chain().rules.clone();
        let pool = thread_pool("bundle", self.workers.get())?;
        let known_code = KnownCode::new();
        let process = |path: &PathBuf| process(path, &archive, &rules, blocks, &known_code);
        map_in_order(&pool, 2, files.iter(), process, |outcomes| {
            for (done, (path, outcome)) in (1..).zip(files.iter().zip(outcomes)) {
                self.check_cancel()?;
                self.summary.fraction = Some(f64::from(done) / files.len() as f64);
                match outcome.map_err(RecordError::in_file(path))? {
                    Outcome::Checked(block) => {
                        let record = block.record();
                        // The same block may have come earlier in this very run.
                        match is_held(
                            &archive,
                            record.env.number,
                            record.hash,
                            record.verification,
                        )? {
                            true => self.skip(record.env.number, record.hash),
                            false => self.store(&block).map_err(RecordError::in_file(path))?,
                        }
                    }
                    Outcome::Held(number, hash) => self.skip(number, hash),
                    Outcome::HeldWithoutHeader(block) => {
                        self.add_header(&block.header_record())?;
                        self.skip(block.env.number, block.header.hash());
                    }
                    Outcome::NotSelected => {}
                }
            }
            Ok(())
        })
    }
}

/// Whether the archive has this very block, proved at least as far as `level`.
fn is_held(
    archive: &Archive,
    number: u64,
    hash: B256,
    level: Verification,
) -> Result<bool, RecordError> {
    Ok(archive
        .summary(number)?
        .is_some_and(|held| held.hash == hash && held.own_verification() >= level))
}

fn process(
    path: &Path,
    archive: &Archive,
    rules: &ChainRules,
    blocks: Option<&BlockRanges>,
    known_code: &KnownCode,
) -> Result<Outcome, RecordError> {
    let Bundle { block, ommers, state, mut block_hashes } = Bundle::read(path)?;
    let number = block.header.number;
    let hash = block.header.hash_slow();
    let level = match state {
        BundleState::Flat(_) | BundleState::Traces(_) => Verification::GasAndBloom,
        BundleState::Witness(_) => Verification::StateRoot,
    };
    if blocks.is_some_and(|blocks| !blocks.contains(number)) {
        return Ok(Outcome::NotSelected);
    }
    let is_held = is_held(archive, number, hash, level)?;
    if is_held && !lacks_header(archive, number)? {
        return Ok(Outcome::Held(number, hash));
    }
    let block = block.prepare(rules, ommers, &[]).map_err(BlockFault::in_block(number))?;
    if is_held {
        return Ok(Outcome::HeldWithoutHeader(block.into()));
    }

    block_hashes.extend(number.checked_sub(1).map(|parent| (parent, block.header.parent_hash)));
    let executed = match state {
        BundleState::Flat(listings) => {
            let mut world = Prestate::into_world(&block.env, listings, block_hashes, known_code);
            execute(rules, &block, &mut world).and_then(|executed| executed.check(&block.header))
        }
        BundleState::Traces(traces) => {
            execute_on_traces(rules, &block, traces, block_hashes, known_code)
        }
        BundleState::Witness(witness) => execute_on_witness(rules, &block, witness, block_hashes),
    };
    let executed = executed.map_err(BlockFault::in_block(number))?;
    Ok(Outcome::Checked(Checked::new(&block, executed)?.into()))
}

/// geth's tracer leaves out the code that a transaction itself delegates to (EIP-7702).
fn execute_on_traces(
    rules: &ChainRules,
    block: &Prepared,
    traces: Vec<AddressMap<Listing>>,
    block_hashes: BTreeMap<u64, B256>,
    known_code: &KnownCode,
) -> Result<Executed, BlockFault> {
    let lacking = block.transactions.iter().enumerate().find_map(|(index, (_, message))| {
        let mut delegates = message.authorizations.iter().map(|entry| entry.address);
        let is_listed =
            |delegate| traces[..=index].iter().any(|trace| trace.contains_key(&delegate));
        delegates.find(|delegate| !delegate.is_zero() && !is_listed(*delegate))
    });
    let mut world = Prestate::of_traces(&block.env, traces, block_hashes, known_code);
    let executed =
        execute(rules, block, &mut world).and_then(|executed| executed.check(&block.header));
    executed.map_err(|fault| match lacking {
        Some(address) => BlockFault::Rule(format!(
            "the traces lack the delegate {address:#x}, so add it to them or give a witness; without it, {}",
            describe(&fault)
        )),
        None => fault,
    })
}

/// Some witnesses lack an account whose state cannot matter, such as the recipient of nothing.
fn execute_on_witness(
    rules: &ChainRules,
    block: &Prepared,
    witness: WitnessJson,
    mut listed_hashes: BTreeMap<u64, B256>,
) -> Result<Executed, BlockFault> {
    let mut world = witness.into_world(&block.header)?;
    // Hashes that the witness proves take the place of those that are merely listed.
    listed_hashes.append(&mut world.source.block_hashes);
    (world.source.block_hashes, world.assumed_absent) = (listed_hashes, Some(Vec::new()));

    let executed =
        execute(rules, block, &mut world).and_then(|executed| executed.check(&block.header));
    let assumed = world.assumed_absent.unwrap_or_default();
    let mut executed = executed.map_err(|fault| match assumed.first() {
        Some(address) => BlockFault::Rule(format!(
            "the witness lacks account {address:#x}; without it, {}",
            describe(&fault)
        )),
        None => fault,
    })?;
    executed.record.assumed_absent = assumed;
    Ok(executed)
}
