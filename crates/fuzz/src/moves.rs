//! The calls that strangers have been seen to make with success, by what each does to their purse.

use crate::{assets::Flow, interface::Entrance};
use alloy_primitives::{Address, U256};
use serde::{Deserialize, Serialize};
use substate_sequence::{Function, Step, as_address, is_strangers, word_of};

/// Calls that differ only in their amounts count as one.
const PER_KIND: usize = 3;
const MAX_MOVES: usize = 1024;

/// Where a call says how much.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Amount {
    Word(usize),
    Value,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Move {
    pub(crate) step: Step,
    pub(crate) flow: Flow,
    pub(crate) amount: Option<Amount>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Moves {
    /// Calls that succeed with no help from a callback.
    pub(crate) plain: Vec<Move>,
    /// Calls that call the stranger's contract back, each with the answer that has got furthest.
    pub(crate) calling_back: Vec<Move>,
}

impl Amount {
    pub(crate) fn of(self, step: &Step) -> U256 {
        match self {
            Self::Word(index) => step.words().nth(index).unwrap_or_default(),
            Self::Value => step.value,
        }
    }

    pub(crate) fn set(self, step: &mut Step, amount: U256) {
        match self {
            Self::Word(index) => step.set_word(index, amount),
            Self::Value => step.value = amount,
        }
    }
}

impl Move {
    /// `moved` has the amounts by which the purse has changed. An argument that is one of them is
    /// the amount; otherwise it is taken to be the largest.
    pub(crate) fn new(
        step: &Step,
        flow: Flow,
        moved: &[U256],
        entrance: Option<&Entrance>,
    ) -> Self {
        let words = entrance.map_or_default(Entrance::amount_words).into_iter().map(Amount::Word);
        let places = words.chain((!step.value.is_zero()).then_some(Amount::Value));
        let amount = places.rev().max_by_key(|place| {
            let amount = place.of(step);
            (moved.contains(&amount), amount.bit_len() <= 128, amount)
        });
        let step = Step { wait_seconds: 0, context: None, ..step.clone() };
        Self { step, flow, amount }
    }

    /// The same call by `actor`, who also takes the old sender's place among its arguments.
    pub(crate) fn by(&self, actor: Address) -> Step {
        by(&self.step, actor)
    }

    /// Which calls do about the same.
    fn kind(&self) -> (Function, Flow) {
        (self.step.function(), self.flow)
    }

    fn other_words(&self) -> impl Iterator<Item = U256> {
        let words = self.step.words().enumerate();
        words.filter(|(index, _)| self.amount != Some(Amount::Word(*index))).map(|(_, word)| word)
    }

    /// How many of its other arguments are limits, or name someone else. Those may not suit another time.
    fn baggage(&self) -> usize {
        let is_own = |word: &U256| word.is_zero() || *word == word_of(self.step.from);
        self.other_words().filter(|word| !is_own(word)).count()
    }
}

/// The same call by `actor`, who also takes the old sender's place among its arguments.
pub(crate) fn by(step: &Step, actor: Address) -> Step {
    let mut new = Step { from: actor, ..step.clone() };
    for (index, word) in step.words().enumerate() {
        match as_address(word) {
            Some(named) if named == step.from => new.set_word(index, word_of(actor)),
            // The stranger and its contract swap places.
            Some(named) if named == actor && is_strangers(step.from) => {
                new.set_word(index, word_of(step.from));
            }
            _ => {}
        }
    }
    new
}

impl Moves {
    /// Whether a call of this kind might be kept.
    pub(crate) fn wants(&self, function: Function, flow: Flow) -> bool {
        let alike = self.plain.iter().filter(|own| own.kind() == (function, flow));
        let (count, least_baggage) = alike
            .fold((0, usize::MAX), |(count, least), own| (count + 1, least.min(own.baggage())));
        count < PER_KIND && least_baggage > 0 || least_baggage > 1
    }

    /// Returns whether it is the first of its kind.
    pub(crate) fn add(&mut self, new: Move) -> bool {
        let has_room = self.plain.len() < MAX_MOVES;
        let mut alike =
            Vec::from_iter(self.plain.iter_mut().filter(|own| own.kind() == new.kind()));
        let is_first = alike.is_empty();
        if alike.iter().any(|own| own.other_words().eq(new.other_words())) {
            return false;
        }
        if alike.len() < PER_KIND && has_room {
            self.plain.push(new);
        } else if let Some(worst) = alike.iter_mut().max_by_key(|own| own.baggage())
            && worst.baggage() > new.baggage()
        {
            **worst = new;
        }
        is_first
    }

    /// The latest of each function is kept, as it has got furthest.
    pub(crate) fn add_calling_back(&mut self, new: Move) {
        let function = new.step.function();
        let alike = self.calling_back.iter().filter(|own| own.step.function() == function);
        if alike.count() >= PER_KIND {
            let oldest = self.calling_back.iter().position(|own| own.step.function() == function);
            self.calling_back.remove(oldest.expect("there are some"));
        }
        if self.calling_back.len() < MAX_MOVES {
            self.calling_back.push(new);
        }
    }
}
