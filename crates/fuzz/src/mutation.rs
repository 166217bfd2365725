//! Making steps, and changing them.

use crate::{
    Recording,
    interface::{Entrance, Kind},
    values::{Values, is_affordable},
};
use alloy_primitives::{Address, Bytes, U256};
use rand::{
    RngExt,
    seq::{IndexedRandom, IteratorRandom},
};
use substate_sequence::{AGENT, Context, Function, Reaction, STRANGER, Step};

/// Ten years.
const MAX_WAIT_SECONDS: u32 = 315_360_000;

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

pub(crate) struct Mutator<'a> {
    pub(crate) values: Values<'a>,
    pub(crate) recording: &'a Recording,
    pub(crate) entrances: &'a [Entrance],
    /// The most promising first.
    pub(crate) contexts: &'a [Context],
}

pub(crate) fn find_entrance(entrances: &[Entrance], function: Function) -> Option<&Entrance> {
    entrances
        .binary_search_by_key(&function, |entrance| entrance.function)
        .ok()
        .map(|found| &entrances[found])
}

impl Mutator<'_> {
    fn one_in(&mut self, chances: u32) -> bool {
        self.values.rng.random_ratio(1, chances)
    }

    pub(crate) fn sender(&mut self, role: Role) -> Address {
        match role {
            Role::Recorded => {
                self.values.dictionary.senders.choose(self.values.rng).copied().unwrap_or(STRANGER)
            }
            Role::Stranger => STRANGER,
            Role::Agent => AGENT,
        }
    }

    /// A recorded call, perhaps changed, or one made from nothing.
    pub(crate) fn call(&mut self, entrance: &Entrance, from: Address) -> Step {
        let example = entrance
            .examples
            .choose(self.values.rng)
            .filter(|_| entrance.arguments.is_none() || self.one_in(2));
        let mut step = match example {
            Some(example) => Step { from, ..self.recording.calls[*example].step.clone() },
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
            (Some(selector), Some(arguments)) => {
                [&selector[..], &self.values.of_type(arguments).abi_encode_params()].concat().into()
            }
            _ if self.one_in(4) => self.values.bytes().into(),
            _ => Bytes::new(),
        }
    }

    fn reaction(&mut self, step: &Step) -> Reaction {
        match self.values.rng.random_range(0..7) {
            0 => Reaction::Accept,
            1 => Reaction::Refuse,
            2 => Reaction::SpendGas,
            3 | 4 => Reaction::Reenter { to: step.to, data: step.data.clone() },
            _ => match self
                .entrances
                .iter()
                .filter(|entrance| entrance.kind != Kind::View)
                .choose(self.values.rng)
            {
                Some(entrance) => {
                    Reaction::Reenter { to: entrance.function.contract, data: self.data(entrance) }
                }
                None => Reaction::Accept,
            },
        }
    }

    fn change_conditions(&mut self, step: &mut Step) {
        if self.contexts.is_empty() || self.one_in(2) {
            (step.wait_seconds, step.context) = (self.values.rng.random_range(0..120), None);
        } else {
            let [a, b] = [(); 2].map(|()| self.values.rng.random_range(0..self.contexts.len()));
            step.context = Some(self.contexts[a.min(b)]);
        }
    }

    fn change_data(&mut self, step: &mut Step) {
        let kind = find_entrance(self.entrances, step.function())
            .and_then(|entrance| entrance.arguments.as_ref());
        // Types from bytecode can be wrong, so some changes pay them no heed.
        if let Some(kind) = kind.filter(|_| step.data.len() >= 4 && !self.one_in(8))
            && let Ok(mut value) = kind.abi_decode_params(&step.data[4..])
        {
            self.values.change(&mut value, kind);
            step.data = [&step.data[..4], &value.abi_encode_params()].concat().into();
        } else if let Some((index, word)) = { step.words().enumerate().choose(self.values.rng) } {
            let new = if self.one_in(4) {
                self.values.address().into_word().into()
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
                && let Ok(seconds @ ..MAX_WAIT_SECONDS) = u32::try_from(gap) =>
            {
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
