//! The values that history, the code and the state suggest for arguments.

use crate::{
    Recording,
    assets::Assets,
    constants::{Constants, text_in},
    surroundings::Surroundings,
};
use alloy_primitives::{Address, Selector, U256, fixed_bytes, uint};
use itertools::Itertools;
use substate_evm::StateError;
use substate_sequence::{AGENT, InnerCall, Node, Runner, Step, as_address, token, word_of};

const MAX_WORDS: usize = 4096;
const MAX_ADDRESSES: usize = 64;
/// `allowance(address,address)`
const ALLOWANCE: Selector = fixed_bytes!("dd62ed3e");
pub(crate) const ETHER: U256 = uint!(1_000_000_000_000_000_000_U256);

#[derive(Debug)]
pub(crate) struct Dictionary {
    pub(crate) words: Vec<U256>,
    pub(crate) addresses: Vec<Address>,
    pub(crate) amounts: Vec<U256>,
    pub(crate) texts: Vec<Vec<u8>>,
    /// What a contract under test could be made to call, to give its own or its users' tokens away.
    pub(crate) thefts: Vec<InnerCall>,
}

impl Dictionary {
    pub(crate) fn of(
        recording: &Recording<'_>,
        surroundings: &Surroundings,
        assets: &Assets,
        users: &[Address],
        runner: &mut Runner<'_>,
    ) -> Result<Self, StateError> {
        let boundary = &recording.boundary;
        let steps = || recording.calls.iter().rev().map(|call| &call.step);
        let mut stored = Vec::new();
        let mut amounts = Vec::new();
        for &contract in boundary {
            stored.extend(recording.slots_of(contract)?.into_values().take(MAX_WORDS / 4));
            amounts.push(runner.ground.account(contract)?.unwrap_or_default().balance);
        }
        amounts.extend(steps().map(|step| step.value).chain([ETHER]));
        let mut thefts = Vec::new();
        for token in &assets.tokens {
            amounts.push(token.unit());
            for &contract in boundary {
                amounts.extend(add_thefts(token.address, contract, users, &mut thefts, runner)?);
            }
        }
        let amounts = amounts.into_iter().filter(|amount| !amount.is_zero()).unique().collect_vec();

        let programs = surroundings.programs_of(boundary);
        let constants = programs.map(|program| Constants::of(program.code.bytes())).collect_vec();
        let words = (amounts.iter().chain(&stored).copied())
            .chain(constants.iter().flat_map(|own| own.words.iter().copied()))
            .chain(steps().flat_map(|step| step.words().take(32)));
        let words = words.unique().take(MAX_WORDS).collect_vec();
        let texts = constants.into_iter().flat_map(|own| own.texts);
        let texts = texts.chain(stored.iter().copied().filter_map(text_in)).unique().collect();

        let named = surroundings.mentions.iter().filter(|(by, _)| boundary.contains(by));
        let addresses = [Address::ZERO]
            .into_iter()
            .chain(boundary.iter().chain(&surroundings.neighbours).chain(users).copied())
            .chain(named.map(|(_, address)| *address))
            .chain(steps().flat_map(|step| step.words().take(8)).filter_map(as_address));
        let addresses = addresses.unique().take(MAX_ADDRESSES).collect();
        Ok(Self { words, addresses, amounts, texts, thefts })
    }
}

/// Returns what the contract and its users hold of the token.
fn add_thefts(
    token: Address,
    contract: Address,
    users: &[Address],
    thefts: &mut Vec<InnerCall>,
    runner: &mut Runner<'_>,
) -> Result<Vec<U256>, StateError> {
    let start = Node::start();
    let thief = word_of(AGENT);
    let mut add = |selector, arguments: &[U256]| {
        thefts.push(Step::call(contract, token, selector, arguments).into());
    };
    let reserve = runner.balance_of(&start, token, contract)?.unwrap_or_default();
    if !reserve.is_zero() {
        add(token::TRANSFER, &[thief, reserve]);
        add(token::APPROVE, &[thief, U256::MAX]);
    }
    let mut holdings = vec![reserve];
    for &user in users {
        let balance = runner.balance_of(&start, token, user)?.unwrap_or_default();
        let allowed = runner.view(&start, token, ALLOWANCE, &[user, contract].map(word_of))?;
        let exposed = balance.min(allowed.unwrap_or_default());
        if !exposed.is_zero() {
            add(token::TRANSFER_FROM, &[word_of(user), thief, exposed]);
        }
        holdings.push(balance);
    }
    Ok(holdings)
}
