//! From a slot to the variables that are kept in it.

use super::{
    Layout, Place, Preimages,
    layout::{MAX_DEPTH, Member, Shape},
    preimages::Origin,
};
use crate::Book;
use alloy_primitives::U256;

impl Layout {
    /// The single values, strings, and heads of mappings and arrays in a slot. Every hash on the
    /// way there is checked against its input, so nothing is guessed.
    pub(crate) fn places_in(
        &self,
        slot: U256,
        book: &Book,
        preimages: &Preimages,
    ) -> Vec<Place<'_>> {
        let origins: Vec<_> = preimages.origins(slot, self.language).collect();
        let mut found = Vec::new();
        // The outermost slot comes first, and what is in each leads to the next.
        for depth in (0..=origins.len()).rev() {
            let target = depth.checked_sub(1).map_or(slot, |inner| origins[inner].parent);
            let mut search = Search { target, found: Vec::new() };
            if let Some(origin) = origins.get(depth) {
                found.iter().for_each(|parent| search.behind(parent, origin, book, preimages));
            }
            search.members(&self.root(), &self.variables, 0);
            found = search.found;
        }
        found
    }
}

struct Search<'a> {
    target: U256,
    found: Vec<Place<'a>>,
}

impl<'a> Search<'a> {
    fn behind(
        &mut self,
        parent: &Place<'a>,
        origin: &Origin<'_>,
        book: &Book,
        preimages: &Preimages,
    ) {
        let Origin { hash, key, .. } = *origin;
        match parent.kind.shape {
            Shape::Mapping { key: kind, value } => {
                let key = match parent.hashes_key_first(kind) {
                    true => U256::try_from_be_slice(key).and_then(|own| preimages.input(own)),
                    false => Some(key),
                };
                if let Some(key) = key.and_then(|key| parent.decode_key(kind, key, book)) {
                    self.inside(parent.part(format!("[{key}]"), hash, 0, value), 0);
                }
            }
            Shape::Array { element, length: None } if key.is_empty() => {
                self.elements(parent, hash, element, U256::MAX, 0);
            }
            Shape::Bytes(_) if key.is_empty() => self.found.push(parent.clone()),
            _ => {}
        }
    }

    fn inside(&mut self, place: Place<'a>, depth: usize) {
        let is_in_reach = self.target.wrapping_sub(place.slot) < place.kind.slots();
        if !is_in_reach || depth > MAX_DEPTH {
            return;
        }
        match &place.kind.shape {
            Shape::Struct(members) => self.members(&place, members, depth + 1),
            &Shape::Array { element, length: Some(length) } => {
                self.elements(&place, place.slot, element, length, depth + 1);
            }
            &Shape::Array { element, length: None }
                if let Some(capacity) = place.kind.capacity
                    && self.target != place.slot =>
            {
                let start = place.slot.wrapping_add(U256::ONE);
                self.elements(&place, start, element, U256::from(capacity), depth + 1);
            }
            _ => self.found.push(place),
        }
    }

    fn members(&mut self, owner: &Place<'a>, members: &[Member], depth: usize) {
        let distance = self.target.wrapping_sub(owner.slot);
        for member in members {
            if distance.wrapping_sub(member.slot) < owner.layout.types[member.kind].slots() {
                self.inside(owner.member(member), depth);
            }
        }
    }

    fn elements(
        &mut self,
        array: &Place<'a>,
        start: U256,
        element: usize,
        length: U256,
        depth: usize,
    ) {
        let (together, slots) = array.packing(element);
        let first = (self.target.wrapping_sub(start) / slots).saturating_mul(together);
        let indexes = (0..together.to::<u8>()).map(|next| first.saturating_add(U256::from(next)));
        for index in indexes.filter(|index| *index < length) {
            self.inside(array.element(start, element, index), depth);
        }
    }
}
