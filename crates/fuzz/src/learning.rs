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
const STATES: usize = Ending::COUNT * Role::COUNT;
const ACTIONS: usize = Kind::COUNT * Role::COUNT;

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

#[derive(Clone, Copy, Debug)]
pub(crate) struct Lesson {
    pub(crate) from: Situation,
    pub(crate) action: (Kind, Role),
    pub(crate) to: Situation,
    /// New coverage, and a finding.
    pub(crate) rewards: [bool; 2],
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
struct Cell {
    visits: u32,
    /// One for each reward.
    values: [f32; 2],
}

/// The worth of each kind of call in each situation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct QTable([[Cell; ACTIONS]; STATES]);

impl Situation {
    const fn index(self) -> usize {
        self.0 as usize * Role::COUNT + self.1 as usize
    }
}

const fn column((kind, role): (Kind, Role)) -> usize {
    kind as usize * Role::COUNT + role as usize
}

impl QTable {
    pub(crate) fn learn(&mut self, Lesson { from, action, to, rewards }: Lesson) {
        let future = [0, 1].map(|reward| {
            self.0[to.index()].iter().map(|cell| cell.values[reward]).fold(0.0, f32::max)
        });
        let cell = &mut self.0[from.index()][column(action)];
        cell.visits = cell.visits.saturating_add(1).min(MEMORY);
        for (reward, value) in cell.values.iter_mut().enumerate() {
            // Rewards are rare, so the future is scaled down with them, or it would drown them.
            let target = f32::from(rewards[reward]) + DISCOUNT * (1.0 - DISCOUNT) * future[reward];
            *value += (target - *value) / cell.visits as f32;
        }
    }

    /// Picks one of the two rewards, and then an action in proportion to its worth for that one.
    pub(crate) fn choose(
        &self,
        situation: Situation,
        actions: &[(Kind, Role)],
        rng: &mut Rng,
    ) -> Option<(Kind, Role)> {
        let reward = usize::from(rng.random_ratio(1, 4));
        let worth = |action: &(Kind, Role)| {
            self.0[situation.index()][column(*action)].values[reward].max(0.0)
        };
        let mut rest = actions.iter().map(worth).sum::<f32>() * rng.random::<f32>();
        let chosen = actions.iter().find(|action| {
            rest -= worth(action);
            rest < 0.0
        });
        chosen.copied().filter(|_| rng.random::<f32>() >= CURIOSITY)
    }
}
