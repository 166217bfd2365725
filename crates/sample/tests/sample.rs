//! Reads generated chains back from their files, and executes them again to see what they do.

use alloy_consensus::transaction::SignerRecoverable;
use alloy_primitives::Address;
use alloy_rlp::Decodable;
use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    ops::ControlFlow,
    sync::LazyLock,
};
use substate_model::{BlockRecord, Fork, Status, Substate, SystemKind, TxKind};
use substate_recorder::{Block, BlockTemplate, ChainBuilder};
use substate_sample::{BATCHER, CHECKOUT, POOL, PROXY, Sample, SampleError, TOKEN, WALLET};
use tempfile::tempdir;

const TRANSACTIONS: usize = 4_000;

static CHAIN: LazyLock<Vec<BlockRecord>> =
    LazyLock::new(|| generate(Sample::new(TRANSACTIONS as u64)));

/// Senders come from the signatures, and the rebuilt chain must reach the reported head.
fn generate(sample: Sample) -> Vec<BlockRecord> {
    let folder = tempdir().unwrap();
    let files = sample.write(folder.path(), |_| ControlFlow::Continue(())).unwrap();
    let genesis = serde_json::from_slice(&fs::read(files.genesis).unwrap()).unwrap();
    let mut builder = ChainBuilder::new(&genesis).unwrap();

    let mut rlp = &fs::read(files.chain).unwrap()[..];
    let mut records = Vec::new();
    while !rlp.is_empty() {
        let Block { header, body } = Block::decode(&mut rlp).unwrap();
        let transactions = body.transactions.into_iter().map(|tx| tx.try_into_recovered().unwrap());
        let template = BlockTemplate {
            timestamp: header.timestamp,
            beneficiary: header.beneficiary,
            transactions: transactions.collect(),
            withdrawals: body.withdrawals.unwrap_or_default().into_inner(),
            ommers: body.ommers,
        };
        records.push(builder.build(template).unwrap().record);
    }
    assert_eq!((builder.head().hash(), records.len() as u64), (files.head, files.blocks));
    records
}

fn transactions() -> impl Iterator<Item = (Fork, &'static Substate)> {
    CHAIN.iter().flat_map(|block| block.transactions.iter().map(|tx| (block.env.fork, tx)))
}

fn calls_to(contract: Address) -> impl Iterator<Item = (Fork, &'static Substate)> {
    transactions().filter(move |(_, tx)| tx.message.to == Some(contract))
}

#[test]
fn the_files_do_not_depend_on_the_number_of_threads() {
    let [one, four] = [1, 4].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let folder = tempdir().unwrap();
        let write = || Sample::new(500).write(folder.path(), |_| ControlFlow::Continue(()));
        let files = pool.install(write).unwrap();
        [files.genesis, files.chain].map(|path| fs::read(path).unwrap())
    });
    assert!(one == four);
}

#[test]
fn any_length_is_exact_and_mostly_in_amsterdam() {
    for length in [0, 1, 9, 100, 777] {
        let chain = generate(Sample::new(length));
        assert_eq!(chain.iter().map(|block| block.transactions.len() as u64).sum::<u64>(), length);
        assert_eq!(chain[chain.len() / 2].env.fork, Fork::Amsterdam, "{length} transactions");
    }
}

#[test]
fn every_fork_has_transactions_and_every_type_starts_with_its_fork() {
    let forks: BTreeSet<_> = transactions().map(|(fork, _)| fork).collect();
    let wanted =
        Fork::ALL.iter().filter(|fork| (Fork::Petersburg..=Fork::Amsterdam).contains(fork));
    assert_eq!(forks, wanted.copied().collect());

    let mut first_seen = BTreeMap::new();
    for (fork, tx) in transactions() {
        first_seen.entry(tx.message.tx_type).or_insert(fork);
    }
    assert_eq!(
        Vec::from_iter(first_seen.into_values()),
        [Fork::Petersburg, Fork::Berlin, Fork::London, Fork::Cancun, Fork::Prague]
    );
}

#[test]
fn the_contracts_are_deployed_at_their_published_addresses() {
    let created = CHAIN[0].transactions[..6].iter().map(|tx| tx.contracts().next().unwrap().0);
    assert_eq!(Vec::from_iter(created), [TOKEN, POOL, PROXY, WALLET, CHECKOUT, BATCHER]);
}

#[test]
fn the_wallet_fits_the_stipend_only_before_istanbul() {
    let mut forks = BTreeSet::new();
    for (fork, tx) in calls_to(CHECKOUT) {
        let paid = fork == Fork::Petersburg;
        assert_eq!(tx.output.status, if paid { Status::Success } else { Status::Revert });
        assert_eq!(tx.output.write(WALLET).is_some(), paid);
        forks.insert(fork);
    }
    assert!(forks.contains(&Fork::Petersburg) && forks.contains(&Fork::Istanbul));
}

#[test]
fn only_overdrafts_and_late_wallet_payments_fail() {
    let mut overdrafts = 0;
    for (_, tx) in transactions().filter(|(_, tx)| tx.message.to != Some(CHECKOUT)) {
        let is_overdraft = tx.message.data.len() == 68
            && tx.message.data.starts_with(&[0xa9, 0x05, 0x9c, 0xbb])
            && tx.message.data.ends_with(&[0xff; 32]);
        let status = if is_overdraft { Status::Revert } else { Status::Success };
        assert_eq!(tx.output.status, status, "{:?}", tx.message);
        overdrafts += usize::from(is_overdraft);
    }
    assert!(overdrafts > 0);
}

#[test]
fn most_transactions_are_calls_and_nearly_all_accounts_send() {
    let count = |kind| transactions().filter(|(_, tx)| tx.kind() == kind).count();
    assert!(count(TxKind::Call) > TRANSACTIONS * 7 / 10);
    assert!(count(TxKind::Create) > 6 && count(TxKind::Transfer) > 0);
    assert!(calls_to(POOL).count() > 0 && calls_to(PROXY).count() > 0);

    let senders: BTreeSet<_> = transactions().map(|(_, tx)| tx.message.from).collect();
    assert!(senders.len() > Sample::new(TRANSACTIONS as u64).accounts() * 9 / 10);
}

#[test]
fn delegated_accounts_run_their_batches() {
    let batches = transactions().filter(|(_, tx)| tx.message.tx_type == 4);
    assert_eq!(BTreeSet::from_iter(batches.map(|(_, tx)| tx.output.logs.len())), [2].into());
}

#[test]
fn system_contracts_and_withdrawals_change_the_state() {
    let steps = &CHAIN.last().unwrap().system;
    for kind in [SystemKind::BeaconRoot, SystemKind::ParentHash, SystemKind::Withdrawals] {
        let step = steps.iter().find(|step| step.kind == kind).unwrap();
        assert!(!step.effect.as_ref().unwrap().writes.is_empty(), "{kind}");
    }
}

#[test]
fn accounts_stop_growing_with_the_length_unless_raised() {
    assert_eq!(Sample::new(1_000_000).accounts(), 120_000);
    assert_eq!(Sample::new(u64::MAX).accounts(), 120_000);
    assert_eq!(Sample::new(1).with_accounts(1_200_000).accounts(), 1_200_000);
}

#[test]
fn an_interrupted_run_leaves_no_file() {
    let folder = tempdir().unwrap();
    let stop_early =
        |done| if done < 100 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) };
    let result = Sample::new(500).write(folder.path(), stop_early);
    assert!(matches!(result, Err(SampleError::Interrupted)));
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}
