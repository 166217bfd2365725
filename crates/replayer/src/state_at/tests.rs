use super::*;
use crate::{ArchiveNode, Replayer};
use std::num::NonZeroUsize;
use substate_archive::{EncodedBlock, Writer};
use substate_model::{
    AccountWrite, BlockEnv, Chain, Input, Slot, SystemKind, SystemStep, TxPosition,
};

const CONTRACT: Address = Address::repeat_byte(0xc0);
const CODE: [u8; 1] = [0];
const KEY: U256 = U256::ONE;
const START: TxPosition = TxPosition { block: 5, index: 1 };
const NODES_VALUE: u64 = 99;

/// What happens to the contract in one block, besides the transaction at [`START`].
#[derive(Clone, Copy, Debug)]
enum Event {
    /// Its balance and its slot are read as this.
    Reads(u64),
    /// Both change from the one value to the other.
    Changes(u64, u64),
    Deletes,
    /// The recording has no proof for it, and takes it for absent.
    AssumesAbsent,
    /// Rewards are paid, and the source cannot say to whom.
    UnknownRewards,
    FromPeer,
    Gap,
}

use Event::*;

fn contract(value: u64) -> Option<Account> {
    let code_hash = alloy_primitives::keccak256(CODE);
    Some(Account { nonce: 1, balance: U256::from(value), code_hash })
}

fn transaction(before: Option<u64>, after: Option<Option<u64>>) -> Substate {
    let slots = |value: Option<u64>| {
        Vec::from_iter(value.map(|value| Slot { key: KEY, value: U256::from(value) }))
    };
    let read = AccountRead {
        address: CONTRACT,
        account: before.and_then(contract),
        has_storage: false,
        storage: slots(before),
    };
    let input = Input { accounts: vec![read], block_hashes: Vec::new() };
    let mut substate = Substate { input, ..Substate::default() };
    substate.output.writes = Vec::from_iter(after.map(|after| AccountWrite {
        address: CONTRACT,
        account: after.and_then(contract),
        storage: slots(after),
    }));
    substate
}

/// Blocks 1 to 9. Each has an event's transaction, if any, and then one that reads nothing.
fn history(events: &[(u64, Event)]) -> History {
    let chain = Chain { name: None, genesis_hash: B256::ZERO, rules: Default::default() };
    let mut writer = Writer::in_memory(chain);
    let mut write = writer.begin().unwrap();
    for number in 1..=9 {
        let mut block = BlockRecord {
            env: BlockEnv { number, ..BlockEnv::default() },
            hash: B256::with_last_byte(number as u8),
            parent_hash: B256::with_last_byte(number as u8 - 1),
            transactions: vec![Substate::default(); 2],
            ..BlockRecord::default()
        };
        match events.iter().find(|(own, _)| *own == number).map(|(_, event)| *event) {
            None => {}
            Some(Gap) => continue,
            Some(Reads(value)) => block.transactions[0] = transaction(Some(value), None),
            Some(Changes(old, new)) => {
                block.transactions[0] = transaction(Some(old), Some(Some(new)));
            }
            Some(Deletes) => block.transactions[0] = transaction(Some(1), Some(None)),
            Some(AssumesAbsent) => {
                block.transactions.fill(transaction(None, None));
                block.assumed_absent.push(CONTRACT);
            }
            Some(UnknownRewards) => {
                block.system.push(SystemStep { kind: SystemKind::Rewards, effect: None });
            }
            Some(FromPeer) => {
                block.transactions[0] = transaction(Some(1), None);
                block.hash = B256::ZERO;
            }
        }
        write.put_block(&EncodedBlock::new(&block).unwrap(), |_| Some(CODE.into())).unwrap();
    }
    write.commit().unwrap();
    let replayer = Replayer::new(writer.archive().clone(), NonZeroUsize::MIN).unwrap();
    History::new(&replayer, writer.archive().ranges().unwrap())
}

/// The contract's balance and slot at [`START`], where they are known.
fn values(history: &History) -> [Option<u64>; 2] {
    let block = history.block(START.block).unwrap();
    let mut state = StateAt::new(history, &block, START.index);
    let balance = state.account(CONTRACT).map(|account| account.unwrap_or_default().balance);
    [balance, state.slot(CONTRACT, KEY)].map(|value| match value {
        Err(StateError::Unknown(_)) => None,
        value => Some(value.unwrap().to()),
    })
}

#[test]
fn a_value_is_certain_only_over_an_unbroken_run_of_blocks() {
    let cases: [(&[(u64, Event)], _); _] = [
        (&[], [None, None]),
        (&[(2, Reads(7))], [Some(7); 2]),
        (&[(2, Changes(6, 7))], [Some(7); 2]),
        (&[(2, Reads(6)), (5, Changes(6, 7))], [Some(7); 2]),
        (&[(8, Changes(7, 8))], [Some(7); 2]),
        (&[(2, Deletes)], [Some(0); 2]),
        (&[(2, Reads(6)), (3, Gap)], [None, None]),
        (&[(7, Gap), (8, Reads(8))], [None, None]),
        (&[(2, Reads(6)), (3, Gap), (8, Reads(7))], [Some(7); 2]),
        // A reward changes balances, and no slot.
        (&[(2, Reads(7)), (3, UnknownRewards)], [None, Some(7)]),
        (&[(2, Reads(6)), (3, FromPeer)], [None, None]),
        (&[(5, AssumesAbsent)], [None, None]),
        (&[(2, Reads(7)), (4, AssumesAbsent)], [Some(7); 2]),
    ];
    for (events, expected) in cases {
        let mut history = history(events);
        assert_eq!(values(&history), expected, "{events:?}");
        history.index = Some(Default::default());
        assert_eq!(values(&history), expected, "{events:?}, with an index");
    }
}

struct FakeNode;

impl ArchiveNode for FakeNode {
    fn state_after(&self, _: EndOfBlock) -> Box<dyn State + '_> {
        let mut state = Overlay::new(EmptyState);
        state.remember(&transaction(Some(NODES_VALUE), None).input);
        Box::new(state)
    }
}

#[test]
fn a_node_answers_only_what_the_archive_does_not() {
    for (events, expected) in [
        (&[][..], NODES_VALUE),
        (&[(5, AssumesAbsent)], NODES_VALUE),
        (&[(5, Changes(NODES_VALUE, 7))], 7),
    ] {
        let mut history = history(events);
        history.node = Some(Box::new(FakeNode));
        assert_eq!(values(&history), [Some(expected); 2], "{events:?}");
    }
}

#[test]
fn every_guess_is_listed_and_nothing_else() {
    let history = history(&[(2, Reads(7))]);
    let block = history.block(START.block).unwrap();
    let mut state = StateAt::new(&history, &block, START.index).with(OnUnknown::guess_zero());
    assert_eq!(state.slot(CONTRACT, KEY).unwrap(), U256::from(7));
    assert_eq!(state.block_hash(4).unwrap(), B256::with_last_byte(4));
    assert_eq!(state.slot(CONTRACT, U256::MAX).unwrap(), U256::ZERO);
    assert_eq!(state.account(Address::ZERO).unwrap(), None);
    let expected = [StateKey::Account(Address::ZERO), StateKey::Slot(CONTRACT, U256::MAX)];
    assert_eq!(state.guesses(), &expected.into());
}
