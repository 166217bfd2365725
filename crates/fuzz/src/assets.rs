//! The tokens around some contracts, known by how they behave, and what the strangers own of them.

use crate::{Recording, surroundings::Surroundings};
use alloy_primitives::{Address, U256, uint};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use substate_evm::{Call, Exit, Instruction, Observer, State, StateError, revm::bytecode::opcode};
use substate_sequence::{AGENT, Loss, Node, Runner, STRANGER, Step, token, word_of};

const MAX_TOKENS: usize = 7;
/// Ether comes first.
const MAX_ASSETS: usize = MAX_TOKENS + 1;
/// Less ether than this does not pay for its gas.
const ETHER_DUST: U256 = uint!(100_000_000_000_000_U256);
/// A millionth of a token or of its supply, whichever is less, is dust.
const DUST_PARTS: u64 = 1_000_000;
/// Rounding moves a few of the smallest units in any protocol.
const LEAST_DUST: u64 = 100;
const TRIAL_BALANCE: U256 = uint!(0x1234_5678_9abc_def0_1234_U256);

/// A slot of some contract.
pub(crate) type Location = (Address, U256);

#[derive(Debug)]
pub(crate) struct Token {
    pub(crate) address: Address,
    /// Where the balances of the stranger and of its contract are.
    pub(crate) balance_slots: [Location; 2],
    pub(crate) supply: U256,
    pub(crate) supply_slot: Option<Location>,
    pub(crate) decimals: u8,
    /// The most that a contract under test, or a neighbour, holds of it.
    pub(crate) largest_reserve: U256,
    /// Whether it stands for something else: it is a share of a vault or a pool, or is minted by the contracts.
    pub(crate) is_receipt: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Assets {
    pub(crate) tokens: Vec<Token>,
}

/// What the strangers have of ether, and in the slots of each token.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Purse(pub(crate) [U256; MAX_ASSETS]);

/// The assets of which a purse has more than another, and less, with a bit for each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Flow {
    pub(crate) gained: u8,
    pub(crate) paid: u8,
}

impl Flow {
    pub(crate) const fn is_pure_gain(self) -> bool {
        self.gained != 0 && self.paid == 0
    }
}

impl Purse {
    pub(crate) fn since(&self, earlier: &Self) -> Flow {
        let mut flow = Flow::default();
        for (asset, (now, then)) in self.0.iter().zip(&earlier.0).enumerate() {
            flow.gained |= u8::from(now > then) << asset;
            flow.paid |= u8::from(now < then) << asset;
        }
        flow
    }

    /// By how much each asset that differs does so.
    pub(crate) fn differences(self, other: Self) -> impl Iterator<Item = U256> {
        self.0.into_iter().zip(other.0).map(|(a, b)| a.abs_diff(b)).filter(|gap| !gap.is_zero())
    }
}

impl Assets {
    pub(crate) fn around(
        recording: &Recording<'_>,
        surroundings: &Surroundings,
        runner: &mut Runner<'_>,
    ) -> Result<Self, StateError> {
        let start = Node::start();
        let contracts = recording.boundary.iter().chain(&surroundings.neighbours).copied();
        let mut tokens = Vec::new();
        for address in contracts.clone() {
            if tokens.len() < MAX_TOKENS
                && let Some(mut token) = Token::recognise(address, runner)?
            {
                let names_boundary = |(contract, named): &(Address, Address)| {
                    *contract == address && *named != address && recording.boundary.contains(named)
                };
                token.is_receipt |= recording.managed.contains(&address)
                    || surroundings.mentions.iter().any(names_boundary);
                tokens.push(token);
            }
        }
        for (position, holder) in (0..tokens.len()).cartesian_product(contracts) {
            let reserve = runner.balance_of(&start, tokens[position].address, holder)?;
            let reserve = reserve.unwrap_or_default();
            tokens[position].largest_reserve = reserve.max(tokens[position].largest_reserve);
            // Tokens are sent to other tokens by mistake, but only a pool names what it holds.
            let held = tokens[position].address;
            let is_pool = holder != held
                && !reserve.is_zero()
                && surroundings.mentions.contains(&(holder, held));
            tokens
                .iter_mut()
                .filter(|it| it.address == holder)
                .for_each(|it| it.is_receipt |= is_pool);
        }
        Ok(Self { tokens })
    }

    /// Whether it is a token that stands for nothing else.
    pub(crate) fn is_plain_token(&self, address: Address) -> bool {
        self.tokens.iter().any(|token| token.address == address && !token.is_receipt)
    }

    /// The position in a purse of a token, or else of ether.
    pub(crate) fn position_of(&self, token: Option<Address>) -> Option<usize> {
        let Some(token) = token else { return Some(0) };
        self.tokens.iter().position(|own| own.address == token).map(|position| position + 1)
    }

    /// A bit for each asset that is a receipt.
    pub(crate) fn receipts(&self) -> u8 {
        self.tokens.iter().positions(|token| token.is_receipt).map(|position| 2 << position).sum()
    }

    /// The least amount of the asset at a position that is worth a finding.
    pub(crate) fn dust(&self, asset: usize) -> U256 {
        let Some(token) = asset.checked_sub(1).map(|it| &self.tokens[it]) else {
            return ETHER_DUST;
        };
        (token.unit().min(token.supply) / U256::from(DUST_PARTS)).max(U256::from(LEAST_DUST))
    }

    pub(crate) fn is_dust(&self, loss: &Loss) -> bool {
        loss.amount
            < self.position_of(loss.token).map_or(U256::from(LEAST_DUST), |it| self.dust(it))
    }

    pub(crate) fn purse(&self, node: &Node, runner: &mut Runner<'_>) -> Result<Purse, StateError> {
        let mut purse = Purse::default();
        purse.0[0] = node.strangers_wealth();
        if self.tokens.is_empty() {
            return Ok(purse);
        }
        let mut state = runner.state_after(node);
        for (holding, token) in purse.0[1..].iter_mut().zip(&self.tokens) {
            for (address, key) in token.balance_slots {
                *holding = holding.saturating_add(state.slot(address, key)?);
            }
        }
        Ok(purse)
    }
}

impl Token {
    /// A contract is a token if a slot of each account decides what `balanceOf` says of it.
    fn recognise(address: Address, runner: &mut Runner<'_>) -> Result<Option<Self>, StateError> {
        let start = Node::start();
        let mut balance_slots = Vec::new();
        for holder in [STRANGER, AGENT] {
            let question = Step::call(STRANGER, address, token::BALANCE_OF, &[word_of(holder)]);
            balance_slots.extend(deciding_slot(&question, &balance_slots, runner)?);
        }
        let Ok(balance_slots) = balance_slots.try_into() else { return Ok(None) };
        let question = Step::call(STRANGER, address, token::TOTAL_SUPPLY, &[]);
        let underlying = runner.view(&start, address, token::ASSET, &[])?;
        Ok(Some(Self {
            address,
            balance_slots,
            supply: runner.ask(&start, &question)?.unwrap_or_default(),
            supply_slot: deciding_slot(&question, &[], runner)?,
            decimals: runner.decimals(&start, address)?,
            largest_reserve: U256::ZERO,
            is_receipt: underlying.and_then(substate_sequence::as_address).is_some(),
        }))
    }

    /// One whole token.
    pub(crate) fn unit(&self) -> U256 {
        U256::from(10).pow(U256::from(self.decimals))
    }
}

/// The last slot that a call reads, and that raises its answer when it is raised itself.
fn deciding_slot(
    question: &Step,
    taken: &[Location],
    runner: &mut Runner<'_>,
) -> Result<Option<Location>, StateError> {
    let start = Node::start();
    let Some(usual) = runner.ask(&start, question)? else { return Ok(None) };
    let mut loads = Loads::default();
    runner.run(&start, question, &mut loads)?;
    for (address, key) in
        loads.slots.into_iter().rev().unique().filter(|it| !taken.contains(it)).take(8)
    {
        let raised = runner.ground.slot(address, key)?.saturating_add(TRIAL_BALANCE);
        if runner.ask(&start.with_slot(address, key, raised), question)? > Some(usual) {
            return Ok(Some((address, key)));
        }
    }
    Ok(None)
}

#[derive(Default)]
struct Loads {
    frames: Vec<Address>,
    slots: Vec<Location>,
}

impl Observer for Loads {
    fn enter(&mut self, call: &Call) {
        self.frames.push(call.address);
    }

    fn instruction(&mut self, instruction: &mut Instruction<'_, '_>) {
        if instruction.opcode() == opcode::SLOAD {
            self.slots.extend(self.frames.last().map(|address| (*address, instruction.peek(0))));
        }
        instruction.execute();
    }

    fn exit(&mut self, _: &Exit) {
        self.frames.pop();
    }
}
