//! Which ways of each branch have been taken, and how close a step has come to the others.

use crate::mutation::Role;
use alloy_primitives::{U256, map::HashMap};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use substate_sequence::{Branch, BranchKind, Place};

const MAX_HINTS: usize = 8;

/// A branch, and who reaches it. What only its owner can do, a stranger has yet to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Site {
    place: Place,
    compared_at: u32,
    audience: u8,
    kind: BranchKind,
}

/// A way not yet taken, with the comparison that stood in the way.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Hint {
    site: Site,
    way: bool,
    distance: u16,
    pub(crate) operands: [U256; 2],
}

/// What a step did that none before it has.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Novelty {
    pub(crate) taken: Vec<(Site, bool)>,
    pub(crate) hints: Vec<Hint>,
    /// The slots that it read.
    pub(crate) loads: Vec<U256>,
}

impl Novelty {
    pub(crate) const fn has_new_way(&self) -> bool {
        !self.taken.is_empty()
    }

    /// How far an invariant is from its bound, if the step has brought it closer than ever.
    pub(crate) fn gap_to_bound(&self) -> Option<U256> {
        let hint = self.hints.iter().rfind(|hint| hint.site.kind == BranchKind::Bound)?;
        Some(hint.operands[0].abs_diff(hint.operands[1]))
    }
}

/// For each way of each site, the least distance so far. Zero is taken.
#[serde_with::serde_as]
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Coverage(#[serde_as(as = "serde_with::Seq<(_, _)>")] HashMap<Site, [u16; 2]>);

/// Small gaps count one by one, so that each step of a counter is progress. A large one has to be
/// halved, but for the gap to an invariant's bound, where a hundredth counts.
fn distance([a, b]: [U256; 2], kind: BranchKind) -> u16 {
    let gap = a.abs_diff(b);
    match gap.bit_len() {
        ..=6 => 1 + gap.to::<u16>(),
        bits if kind == BranchKind::Bound => {
            64 * (bits as u16 - 7) + 1 + (gap >> (bits - 7)).to::<u16>()
        }
        bits => 64 + bits as u16,
    }
}

impl Coverage {
    /// `role` is `Recorded` if any step so far took a privilege.
    pub(crate) fn add(&mut self, branches: &[Branch], role: Role) -> Option<Novelty> {
        let mut novelty = Novelty::default();
        for &Branch { place, is_taken, kind, is_reentered, compared_at, operands } in branches {
            let site = Site {
                place,
                compared_at,
                audience: role as u8 | u8::from(is_reentered) << 2,
                kind,
            };
            let best = self.0.entry(site).or_insert([u16::MAX; 2]);
            if std::mem::take(&mut best[usize::from(is_taken)]) != 0 {
                novelty.taken.push((site, is_taken));
            }
            let other = &mut best[usize::from(!is_taken)];
            // A bare flag gives no hint of what would change it.
            let is_telling = match kind {
                BranchKind::Jump => compared_at != 0 || operands[0] > U256::ONE,
                BranchKind::Bound => true,
                BranchKind::Effect => false,
            };
            if *other != 0
                && is_telling
                && let distance = distance(operands, kind)
                && distance < *other
            {
                *other = distance;
                novelty.hints.retain(|hint| hint.site != site);
                novelty.hints.push(Hint { site, way: !is_taken, distance, operands });
            }
        }
        // The last branches are the deepest.
        novelty.hints.drain(..novelty.hints.len().saturating_sub(MAX_HINTS));
        (novelty.has_new_way() || !novelty.hints.is_empty()).then_some(novelty)
    }

    /// Takes in what another lane found, and leaves in `novelty` what is new here too.
    pub(crate) fn merge(&mut self, novelty: &mut Novelty) {
        let mut improves = |site, way: bool, distance: u16| {
            let best = &mut self.0.entry(site).or_insert([u16::MAX; 2])[usize::from(way)];
            distance < std::mem::replace(best, distance.min(*best))
        };
        novelty.taken.retain(|&(site, way)| improves(site, way, 0));
        novelty.hints.retain(|hint| improves(hint.site, hint.way, hint.distance));
    }

    /// Drops the hints that others have bettered. `false` if nothing of worth is left.
    pub(crate) fn refresh(&self, novelty: &mut Novelty) -> bool {
        novelty.hints.retain(|hint| self.is_best(hint));
        novelty.has_new_way() || !novelty.hints.is_empty()
    }

    pub(crate) fn is_best(&self, hint: &Hint) -> bool {
        self.0.get(&hint.site).is_none_or(|best| best[usize::from(hint.way)] >= hint.distance)
    }

    /// The ways of jumps that anyone has taken.
    pub(crate) fn edges(&self) -> BTreeSet<(Place, bool)> {
        let ways = self.0.iter().filter(|(site, _)| site.kind == BranchKind::Jump).flat_map(
            |(site, best)| [false, true].map(|way| (site.place, way, best[usize::from(way)])),
        );
        ways.filter(|(.., distance)| *distance == 0).map(|(place, way, _)| (place, way)).collect()
    }
}
