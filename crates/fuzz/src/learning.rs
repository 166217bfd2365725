//! Q-learning of which kind of call to make next, over states that all contracts share.

use crate::{Rng, interface::Kind, mutation::Role};
use rand::RngExt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::EnumCount;

const DISCOUNT: f32 = 0.8;
/// Old experience never outweighs new by more than this.
const MEMORY: u32 = 2000;
/// The share of choices that is left to chance.
const CURIOSITY: f32 = 0.25;

/// How the next call of a sequence is chosen.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
#[strum(parse_err_ty = String, parse_err_fn = unknown_exploration)]
pub enum Exploration {
    /// Any function, by anyone.
    #[default]
    Random,
    /// Each function in turn, from the newest state.
    DepthFirst,
    /// By what has paid off in like states.
    Learned,
}

fn unknown_exploration(_: &str) -> String {
    "the choices are random, depth-first and learned".into()
}

/// How the step before ended.
#[derive(Clone, Copy, Debug, strum::EnumCount)]
pub(crate) enum Ending {
    Unknown,
    Failed,
    ChangedNothing,
    Wrote,
    TookEther,
    PaidEther,
}

/// That ending, and who made the step.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Situation(pub(crate) Ending, pub(crate) Role);

/// What a stranger does to prepare a theft.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumCount, strum::VariantArray)]
pub(crate) enum Opening {
    /// Makes the calls that a user has made.
    Imitate,
    /// Pays in, as with a deposit.
    Pay,
    /// Gives one asset for another.
    Trade,
    /// Takes out, as with a withdrawal or a loan.
    Take,
    /// Makes a known call that moves nothing.
    Poke,
    /// Makes any call.
    Improvise,
    /// Sends tokens to a contract that has not asked for them.
    Donate,
    /// Has its contract called back, and makes calls from there.
    CallBack,
    /// Goes ahead of a user's payment.
    FrontRun,
    /// Moves the price in another contract's pool, and deals with the contracts before or after.
    Sandwich,
}

/// Where a stranger stands with a protocol. Every stranger has tokens and approvals from the start.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Position {
    /// Whether it has less of some asset than it began with.
    pub(crate) has_paid_in: bool,
    /// Whether it has more of one, such as shares or a loan.
    pub(crate) holds_more: bool,
    /// Whether the protocol can call it back.
    pub(crate) is_called_back: bool,
    /// Whether it has acted within a callback.
    pub(crate) was_in_callback: bool,
}

/// One choice, by its positions in a table, and what came of it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Lesson {
    pub(crate) from: usize,
    pub(crate) action: usize,
    pub(crate) to: usize,
    /// New coverage, and a finding.
    pub(crate) rewards: [bool; 2],
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
struct Cell {
    visits: u32,
    /// One for each reward.
    values: [f32; 2],
}

/// The worth of each action in each state.
#[serde_with::serde_as(schemars = false)]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct QTable<const STATES: usize, const ACTIONS: usize>(
    #[serde_as(as = "[[_; ACTIONS]; STATES]")]
    #[schemars(with = "Vec<Vec<Cell>>")]
    [[Cell; ACTIONS]; STATES],
);

/// Which kind of call to make after each kind of ending, and as whom.
pub(crate) type CallTable = QTable<{ Ending::COUNT * Role::COUNT }, { Kind::COUNT * Role::COUNT }>;
/// Which opening to make from each position.
pub(crate) type HeistTable = QTable<16, { Opening::COUNT }>;

impl Situation {
    pub(crate) const fn index(self) -> usize {
        self.0 as usize * Role::COUNT + self.1 as usize
    }
}

impl Position {
    pub(crate) fn index(self) -> usize {
        let facts = [self.has_paid_in, self.holds_more, self.is_called_back, self.was_in_callback];
        facts.into_iter().fold(0, |index, fact| 2 * index + usize::from(fact))
    }
}

pub(crate) const fn call_index((kind, role): (Kind, Role)) -> usize {
    kind as usize * Role::COUNT + role as usize
}

impl<const STATES: usize, const ACTIONS: usize> Default for QTable<STATES, ACTIONS> {
    fn default() -> Self {
        Self([[Cell::default(); ACTIONS]; STATES])
    }
}

impl<const STATES: usize, const ACTIONS: usize> QTable<STATES, ACTIONS> {
    pub(crate) fn learn(&mut self, Lesson { from, action, to, rewards }: Lesson) {
        let future = [0, 1]
            .map(|reward| self.0[to].iter().map(|cell| cell.values[reward]).fold(0.0, f32::max));
        let cell = &mut self.0[from][action];
        cell.visits = cell.visits.saturating_add(1).min(MEMORY);
        for (reward, value) in cell.values.iter_mut().enumerate() {
            // Rewards are rare, so the future is scaled down with them, or it would drown them.
            let target = f32::from(rewards[reward]) + DISCOUNT * (1.0 - DISCOUNT) * future[reward];
            *value += (target - *value) / cell.visits as f32;
        }
    }

    /// Picks one of the two rewards, and then an action in proportion to its worth for that one.
    pub(crate) fn choose<Action: Copy>(
        &self,
        state: usize,
        actions: &[Action],
        index_of: impl Fn(Action) -> usize,
        rng: &mut Rng,
    ) -> Option<Action> {
        let reward = usize::from(rng.random_ratio(1, 4));
        let worth = |action: &Action| self.0[state][index_of(*action)].values[reward].max(0.0);
        let mut rest = actions.iter().map(worth).sum::<f32>() * rng.random::<f32>();
        let chosen = actions.iter().find(|action| {
            rest -= worth(action);
            rest < 0.0
        });
        chosen.copied().filter(|_| rng.random::<f32>() >= CURIOSITY)
    }
}
