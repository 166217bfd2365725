//! Making steps, and changing them.

use crate::{
    Campaign,
    interface::{Entrance, Kind},
    values::{Values, is_affordable},
};
use alloy_dyn_abi::{DynSolType, DynSolValue};
use alloy_primitives::{Address, Bytes, U256};
use rand::{
    RngExt,
    seq::{IndexedRandom, IteratorRandom},
};
use substate_sequence::{AGENT, BLOCK_SECONDS, InnerCall, Reaction, STRANGER, Step, word_of};

const HOUR: u32 = 3600;
pub(crate) const DAY: u32 = 24 * HOUR;
pub(crate) const YEAR: u32 = 365 * DAY;
const MAX_WAIT_SECONDS: u32 = 10 * YEAR;
pub(crate) const MAX_INNER_CALLS: usize = 4;

/// Whom a step comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumCount, strum::VariantArray)]
pub(crate) enum Role {
    Recorded,
    Stranger,
    Agent,
}

impl Role {
    pub(crate) fn of(sender: Address) -> Self {
        match sender {
            STRANGER => Self::Stranger,
            AGENT => Self::Agent,
            _ => Self::Recorded,
        }
    }
}

pub(crate) struct Mutator<'a, 'v> {
    pub(crate) values: Values<'v>,
    pub(crate) campaign: &'a Campaign<'a>,
}

pub(crate) fn takes_bytes(kind: &DynSolType) -> bool {
    match kind {
        DynSolType::Bytes => true,
        DynSolType::Tuple(parts) => parts.iter().any(takes_bytes),
        DynSolType::Array(item) | DynSolType::FixedArray(item, _) => takes_bytes(item),
        _ => false,
    }
}

impl<'a> Mutator<'a, '_> {
    fn one_in(&mut self, chances: u32) -> bool {
        self.values.rng.random_ratio(1, chances)
    }

    pub(crate) fn sender(&mut self, role: Role) -> Address {
        let senders = &self.campaign.senders;
        match role {
            Role::Stranger if senders.has_strangers => STRANGER,
            Role::Agent if senders.has_strangers => AGENT,
            _ => senders.users.choose(self.values.rng).copied().unwrap_or(STRANGER),
        }
    }

    /// Mostly one that may change something. Now and then it is a neighbour's.
    pub(crate) fn entrance(&mut self) -> &'a Entrance {
        let interface = &self.campaign.interface;
        if self.one_in(6)
            && let Some(other) = interface.others.choose(self.values.rng)
        {
            return other;
        }
        // A view changes nothing, so it is chosen only if it comes up twice.
        let [first, second] =
            [(); 2].map(|()| &interface.own[self.values.rng.random_range(0..interface.own.len())]);
        if first.kind == Kind::View { second } else { first }
    }

    /// A recorded call, perhaps changed, or one made from nothing.
    pub(crate) fn call(&mut self, entrance: &Entrance, from: Address) -> Step {
        let example = entrance
            .examples
            .choose(self.values.rng)
            .filter(|_| entrance.arguments.is_none() || self.one_in(2));
        let mut step = match example {
            Some(example) => {
                let recorded = &self.campaign.recording.calls[*example].step;
                if self.one_in(2) {
                    crate::moves::by(recorded, from)
                } else {
                    Step { from, ..recorded.clone() }
                }
            }
            None => {
                let pays =
                    matches!(entrance.kind, Kind::Payable | Kind::Fallback) && !self.one_in(4);
                let value = if pays { self.values.amount() } else { U256::ZERO };
                Step {
                    from,
                    to: entrance.function.contract,
                    value,
                    data: self.data(entrance),
                    ..Step::default()
                }
            }
        };
        if example.is_some() && self.one_in(2) {
            self.change_data(&mut step);
        }
        if self.one_in(if from == AGENT { 3 } else { 8 }) {
            step.reaction = self.reaction(&step);
        }
        if self.one_in(8) {
            self.change_conditions(&mut step);
        }
        step
    }

    fn data(&mut self, Entrance { function, arguments, .. }: &Entrance) -> Bytes {
        match (function.selector, arguments) {
            (Some(selector), Some(kind)) => {
                let mut arguments = self.values.of_type(kind);
                if takes_bytes(kind) && self.one_in(3) {
                    self.values.simplify(&mut arguments, kind);
                }
                self.pass_call_on(&mut arguments, kind);
                [&selector[..], &arguments.abi_encode_params()].concat().into()
            }
            _ if self.one_in(4) => self.values.bytes().into(),
            _ => Bytes::new(),
        }
    }

    /// Half of the time, makes an encoded call of some `bytes` among the arguments.
    pub(crate) fn pass_call_on(&mut self, arguments: &mut DynSolValue, kind: &DynSolType) -> bool {
        if !takes_bytes(kind) || self.one_in(2) {
            return false;
        }
        let theft =
            self.values.dictionary.thefts.choose(self.values.rng).filter(|_| self.one_in(2));
        let call = theft.cloned().unwrap_or_else(|| self.inner_call());
        self.values.plant(arguments, &call);
        true
    }

    pub(crate) fn inner_call(&mut self) -> InnerCall {
        let entrance = self.entrance();
        let pays = matches!(entrance.kind, Kind::Payable | Kind::Fallback) && self.one_in(2);
        let value = if pays { self.values.amount() } else { U256::ZERO };
        InnerCall { to: entrance.function.contract, value, data: self.data(entrance) }
    }

    fn reaction(&mut self, step: &Step) -> Reaction {
        let mut calls = step.reaction.calls();
        let mut answer = step.reaction.returns();
        match self.values.rng.random_range(0..12) {
            0 => return Reaction::Accept,
            1 => return Reaction::Refuse,
            2 => return Reaction::SpendGas,
            3 | 4 => calls = vec![InnerCall { value: U256::ZERO, ..step.clone().into() }],
            5 | 6 => calls = vec![self.inner_call()],
            7 => answer = self.answer(),
            8 | 9 if !calls.is_empty() => {
                self.change_inner_call(&mut calls, |it, step| it.change_data(step));
            }
            _ => {
                calls.truncate(MAX_INNER_CALLS - 1);
                calls.push(self.inner_call());
            }
        }
        Reaction::of(calls, answer)
    }

    /// As many words as a price feed or a token may return.
    fn answer(&mut self) -> Bytes {
        let count = [1, 1, 2, 3, 5][self.values.rng.random_range(0..5)];
        let words = (0..count).map(|_| match self.one_in(4) {
            true => word_of(self.values.address()),
            false => self.values.word(),
        });
        words.flat_map(|word| word.to_be_bytes::<32>()).collect()
    }

    fn change_inner_call(
        &mut self,
        calls: &mut [InnerCall],
        change: impl FnOnce(&mut Self, &mut Step),
    ) {
        let call = &mut calls[self.values.rng.random_range(0..calls.len())];
        let mut step = call.clone().into();
        change(self, &mut step);
        *call = step.into();
    }

    fn change_conditions(&mut self, step: &mut Step) {
        let contexts = &self.campaign.contexts;
        if !contexts.is_empty() && self.one_in(2) {
            let [a, b] = [(); 2].map(|()| self.values.rng.random_range(0..contexts.len()));
            step.context = Some(contexts[a.min(b)]);
            return;
        }
        let periods = [HOUR, DAY, 7 * DAY, 30 * DAY, YEAR];
        let period = if self.one_in(3) {
            periods[self.values.rng.random_range(0..periods.len())]
        } else {
            0
        };
        step.wait_seconds = period + self.values.rng.random_range(0..120);
        step.context = None;
    }

    fn change_data(&mut self, step: &mut Step) {
        let kind = self
            .campaign
            .interface
            .find(step.function())
            .and_then(|entrance| entrance.arguments.as_ref());
        // Types from bytecode can be wrong, so some changes pay them no heed.
        if let Some(kind) = kind.filter(|_| step.data.len() >= 4 && !self.one_in(8))
            && let Ok(mut value) = kind.abi_decode_params(&step.data[4..])
        {
            if !self.pass_call_on(&mut value, kind) {
                self.values.change(&mut value, kind);
            }
            step.data = [&step.data[..4], &value.abi_encode_params()].concat().into();
        } else if let Some((index, word)) = { step.words().enumerate().choose(self.values.rng) } {
            let new = if self.one_in(4) {
                word_of(self.values.address())
            } else {
                self.values.near(word)
            };
            step.set_word(index, new);
        } else {
            step.data = [&step.data[..], &self.values.word().to_be_bytes::<32>()].concat().into();
        }
    }

    pub(crate) fn change(&mut self, step: &mut Step) {
        match self.values.rng.random_range(0..12) {
            0 | 1 => {
                let role = *<Role as strum::VariantArray>::VARIANTS
                    .choose(self.values.rng)
                    .unwrap_or(&Role::Stranger);
                step.from = self.sender(role);
            }
            2 => step.value = if self.one_in(3) { U256::ZERO } else { self.values.amount() },
            3 | 4 => step.reaction = self.reaction(step),
            5 => self.change_conditions(step),
            _ => self.change_data(step),
        }
    }

    /// Tries to make two compared values meet. `false` if the step has no input that looks related.
    pub(crate) fn solve(&mut self, step: &mut Step, [a, b]: [U256; 2]) -> bool {
        let mut calls = step.reaction.calls();
        let mut answer = step.reaction.returns();
        let has_own_answer = answer != Reaction::Accept.returns();
        if !calls.is_empty() && self.one_in(2) {
            self.change_inner_call(&mut calls, |it, inner| _ = it.solve(inner, [a, b]));
        } else if has_own_answer && self.one_in(2) {
            let mut words =
                Step { data: [&[0; 4], &answer[..]].concat().into(), ..Step::default() };
            self.solve(&mut words, [a, b]);
            answer = words.data.slice(4..);
        } else {
            return self.solve_by_input(step, [a, b]);
        }
        step.reaction = Reaction::of(calls, answer);
        true
    }

    fn solve_by_input(&mut self, step: &mut Step, [a, b]: [U256; 2]) -> bool {
        let rng = &mut *self.values.rng;
        let (found, wanted) =
            if step.words().chain([step.value]).any(|word| word == a) != rng.random_ratio(1, 8) {
                (a, b)
            } else {
                (b, a)
            };
        let wanted = wanted.wrapping_add(
            *[U256::ZERO, U256::ZERO, U256::ONE, U256::MAX].choose(rng).unwrap_or(&U256::ZERO),
        );
        let inputs = || step.words().chain([step.value]).enumerate();
        let same = inputs()
            .filter(|(_, word)| *word == found)
            .choose(rng)
            .filter(|_| !rng.random_ratio(1, 4));
        let gap = wanted.wrapping_sub(found);
        let (index, new) = match same {
            Some((index, _)) => (index, wanted),

            None if rng.random_ratio(1, 8)
                && let Ok(gap @ ..MAX_WAIT_SECONDS) = u32::try_from(gap) =>
            {
                // The gap may be one of blocks.
                let seconds =
                    if rng.random() { gap } else { gap.saturating_mul(BLOCK_SECONDS as u32) };
                step.wait_seconds = step.wait_seconds.saturating_add(seconds).min(MAX_WAIT_SECONDS);
                return true;
            }
            // The value may be an input, moved by a sum, a mask or a factor.
            None => {
                let Some((index, word)) = inputs().take(step.words().len().max(1)).choose(rng)
                else {
                    return false;
                };
                let factor = U256::from(rng.random_range(2..=16u8));
                let scaled = if wanted >= found {
                    word.wrapping_add(gap / factor)
                } else {
                    word.wrapping_sub(gap.wrapping_neg() / factor)
                };
                (
                    index,
                    *[
                        word.wrapping_add(gap),
                        word.wrapping_add(gap),
                        word.wrapping_sub(gap),
                        word ^ wanted ^ found,
                        scaled,
                    ]
                    .choose(rng)
                    .unwrap_or(&word),
                )
            }
        };
        if index < step.words().len() {
            step.set_word(index, new);
        } else if is_affordable(new) {
            step.value = new;
        }
        true
    }
}
