//! Reading and writing single values.

use super::{
    Place, Preimages,
    layout::{MAX_DEPTH, Shape},
};
use crate::{
    Book, Comparison, SymbolError, amount,
    value::{meets, parse_single, show},
};
use alloy_dyn_abi::{DynSolType, DynSolValue};
use alloy_primitives::{Address, B256, U256, hex, keccak256};
use std::collections::BTreeMap;
use substate_evm::{State, StateError};
use substate_model::Slot;

/// The longest string, and the most values that shortening an array may clear.
const MAX_BYTES: usize = 1 << 20;
const MAX_CLEARED: usize = 100_000;
/// How much of a string a list of changes shows.
const SHOWN_BYTES: usize = 1024;

/// A single value or a string in a contract's storage.
#[derive(Clone, Debug)]
pub struct Variable<'a> {
    /// Whose storage it is in.
    pub address: Address,
    pub(crate) place: Place<'a>,
}

/// The bits of a slot that hold one number.
#[derive(Clone, Copy, Debug)]
pub struct Field {
    /// Whose storage it is in.
    pub address: Address,
    /// The slot's key.
    pub slot: U256,
    /// How many bits of the slot are below it.
    pub offset_bits: usize,
    /// How many bits it has.
    pub bits: usize,
    /// Whether its top bit is a sign.
    pub is_signed: bool,
}

/// A contract's storage, with writes laid over it.
struct Slots<'a> {
    state: &'a mut dyn State,
    address: Address,
    earlier: &'a [Slot],
    written: BTreeMap<U256, U256>,
    cleared: usize,
    /// How much of a string is read.
    most_bytes: usize,
}

impl Variable<'_> {
    fn slots<'s>(&self, state: &'s mut dyn State) -> Slots<'s> {
        Slots {
            state,
            address: self.address,
            earlier: &[],
            written: BTreeMap::new(),
            cleared: 0,
            most_bytes: MAX_BYTES,
        }
    }

    /// As it would be written.
    pub fn path(&self) -> &str {
        &self.place.path
    }

    /// `None` for a string.
    pub(crate) fn field(&self) -> Option<Field> {
        let place = &self.place;
        matches!(place.kind.shape, Shape::Value(..) | Shape::Opaque).then(|| Field {
            address: self.address,
            slot: place.slot,
            offset_bits: 8 * place.offset,
            bits: 8 * place.size(),
            is_signed: matches!(place.kind.shape, Shape::Value(DynSolType::Int(_), _)),
        })
    }

    /// Its value as it would be written, and whether that is as `expected`.
    pub fn check(
        &self,
        expected: &str,
        book: &Book,
        state: &mut dyn State,
    ) -> Result<(String, bool), SymbolError> {
        let mut slots = self.slots(state);
        if let Some(problem) = slots.past_the_end(&self.place)? {
            return Ok((format!("nothing, as {problem}"), false));
        }
        let found = slots.read(&self.place)?;
        let is_met = match (&self.place.kind.shape, &found) {
            (Shape::Value(kind, members), Ok(found)) => {
                meets(found, expected, kind, members, book)?
            }
            (Shape::Bytes(kind), Ok(found)) => meets(found, expected, kind, &[], book)?,
            (Shape::Opaque, Err(bytes)) => {
                Comparison::parse(expected).admits(U256::from_be_slice(bytes))?
            }
            _ => false,
        };
        Ok((self.place.show(found, book), is_met))
    }

    /// Its value once some slots, in ascending order, are `written`.
    pub(crate) fn show(
        &self,
        book: &Book,
        state: &mut dyn State,
        written: &[Slot],
    ) -> Result<String, SymbolError> {
        let mut slots = Slots { earlier: written, most_bytes: SHOWN_BYTES, ..self.slots(state) };
        let text = self.place.show(slots.read(&self.place)?, book);
        let head = slots.get(self.place.slot)?;
        let length = match self.place.kind.capacity {
            Some(capacity) => bounded_length(head, capacity),
            None => long_length(head),
        };
        let length = length.filter(|length| {
            *length > SHOWN_BYTES && matches!(self.place.kind.shape, Shape::Bytes(_))
        });
        Ok(length.map_or_else(|| text.clone(), |length| format!("{text}... ({length} bytes)")))
    }

    /// The slots that give it a value. What a string or an array loses is cleared, as Solidity does.
    pub fn assign(
        &self,
        text: &str,
        book: &Book,
        state: &mut dyn State,
    ) -> Result<Vec<Slot>, SymbolError> {
        let mut slots = self.slots(state);
        let place = &self.place;
        if let Some(problem) = slots.past_the_end(place)? {
            return Err(format!("{problem}; set that first").into());
        }
        let bits = match &place.kind.shape {
            Shape::Bytes(kind) => {
                slots.write_bytes(
                    place,
                    &parse_single(text, kind, &[], book)?.abi_encode_packed(),
                )?;
                None
            }
            Shape::Value(kind, members) => {
                let value = parse_single(text, kind, members, book)?;
                // Vyper gives every value a whole word, padded as in a call.
                let is_word = place.size() == 32;
                let bytes = if is_word { value.abi_encode() } else { value.abi_encode_packed() };
                Some(U256::from_be_slice(&bytes))
            }
            _ => Some(amount(&text.into())?),
        };
        if let Some(bits) = bits {
            if matches!(&place.kind.shape, Shape::Value(_, members) if !members.is_empty() && bits >= U256::from(members.len()))
            {
                return Err(format!("{} has no member {text}", place.kind.label).into());
            }
            if bits > place.mask() >> (8 * place.offset) {
                return Err(format!("{text} does not fit into {} bytes", place.kind.bytes).into());
            }
            if let Some(array) = &place.array {
                if let Some(capacity) = array.kind.capacity.filter(|own| bits > U256::from(*own)) {
                    return Err(format!("{} holds at most {capacity} elements", array.path).into());
                }
                slots.shorten(array, bits, 0)?;
            }
            slots.write_bits(place, bits)?;
        }
        Ok(slots.written.into_iter().map(|(key, value)| Slot { key, value }).collect())
    }
}

/// A value, or else bytes that are no value of its type.
type Reading = Result<DynSolValue, Vec<u8>>;

impl Place<'_> {
    /// The bits of its slot that it takes.
    pub(crate) fn mask(&self) -> U256 {
        U256::MAX >> (256 - 8 * self.size()) << (8 * self.offset)
    }

    fn size(&self) -> usize {
        self.kind.bytes.saturating_to::<usize>().min(32)
    }

    /// What can be read here: the length for an array, and nothing for a mapping.
    pub(crate) fn readable(self) -> Option<Self> {
        match self.kind.shape {
            Shape::Array { .. } => Some(self.length()),
            Shape::Mapping { .. } => None,
            _ => Some(self),
        }
    }

    fn show(&self, reading: Reading, book: &Book) -> String {
        match (reading, &self.kind.shape) {
            (Ok(value), Shape::Value(_, members)) => show(&value, members, book),
            (Ok(value), _) => show(&value, &[], book),
            (Err(bytes), Shape::Opaque) => format!("{:#x}", U256::from_be_slice(&bytes)),
            (Err(bytes), _) => hex::encode_prefixed(bytes),
        }
    }
}

/// The length of a string that is too long for its head, and not too long for us.
fn long_length(head: U256) -> Option<usize> {
    Some((head >> 1_usize).saturating_to())
        .filter(|length| head.bit(0) && (32..=MAX_BYTES).contains(length))
}

/// The length of a string of Vyper, unless it is more than the string or we can hold.
fn bounded_length(head: U256, capacity: usize) -> Option<usize> {
    let length = head.saturating_to::<usize>();
    (length <= capacity.min(MAX_BYTES)).then_some(length)
}

fn data_of(head: U256) -> U256 {
    keccak256(head.to_be_bytes::<32>()).into()
}

impl Slots<'_> {
    fn get(&mut self, key: U256) -> Result<U256, StateError> {
        let earlier = self.earlier.binary_search_by_key(&key, |slot| slot.key).ok();
        let new = self.written.get(&key).copied().or(earlier.map(|at| self.earlier[at].value));
        new.map_or_else(|| self.state.slot(self.address, key), Ok)
    }

    /// For a length that is about to be replaced: where it is not known, nothing is cleared.
    fn get_or_zero(&mut self, key: U256) -> Result<U256, StateError> {
        match self.get(key) {
            Err(StateError::Unknown(_)) => Ok(U256::ZERO),
            found => found,
        }
    }

    fn past_the_end(&mut self, place: &Place<'_>) -> Result<Option<String>, StateError> {
        for (length, index) in &place.indexes {
            let found = self.get(length.slot)?;
            if *index >= found {
                return Ok(Some(format!("{} is {found}", length.path)));
            }
        }
        Ok(None)
    }

    fn read(&mut self, place: &Place<'_>) -> Result<Reading, SymbolError> {
        let word = self.get(place.slot)?;
        let bytes = ((word & place.mask()) >> (8 * place.offset)).to_be_bytes::<32>();
        let bytes = bytes[32 - place.size()..].to_vec();
        Ok(match &place.kind.shape {
            Shape::Bytes(kind) => match (self.read_bytes(place, word)?, kind) {
                (None, _) => Err(bytes),
                (Some(text), DynSolType::String) => {
                    String::from_utf8(text).map(Into::into).map_err(|error| error.into_bytes())
                }
                (Some(bytes), _) => Ok(bytes.into()),
            },
            Shape::Value(DynSolType::Bool, _) if U256::from_be_slice(&bytes) > U256::ONE => {
                Err(bytes)
            }
            Shape::Value(kind, _) => {
                let mut word = match kind {
                    DynSolType::FixedBytes(_) => B256::right_padding_from(&bytes),
                    _ => B256::left_padding_from(&bytes),
                };
                if matches!(kind, DynSolType::Int(_)) && bytes[0] >= 0x80 {
                    word[..32 - bytes.len()].fill(0xff);
                }
                kind.abi_decode(word.as_slice()).map_err(|_| bytes)
            }
            _ => Err(bytes),
        })
    }

    /// Up to 31 bytes share the head with twice their length. More follow its hash, and make it odd.
    fn read_bytes(&mut self, place: &Place<'_>, word: U256) -> Result<Option<Vec<u8>>, StateError> {
        let (length, start) = match place.kind.capacity {
            Some(capacity) => (bounded_length(word, capacity), place.slot.wrapping_add(U256::ONE)),
            None if word.bit(0) => (long_length(word), data_of(place.slot)),
            None => {
                let length = usize::from(word.byte(0) / 2);
                return Ok(word.to_be_bytes::<32>()[..31].get(..length).map(Vec::from));
            }
        };
        let Some(length) = length else { return Ok(None) };
        let length = length.min(self.most_bytes);
        let mut bytes = Vec::with_capacity(length + 31);
        for index in 0..length.div_ceil(32) {
            bytes.extend(self.get(start.wrapping_add(U256::from(index)))?.to_be_bytes::<32>());
        }
        bytes.truncate(length);
        Ok(Some(bytes))
    }

    fn write_bytes(&mut self, place: &Place<'_>, bytes: &[u8]) -> Result<(), SymbolError> {
        let head = place.slot;
        let word = |chunk: &[u8]| U256::from_be_bytes(B256::right_padding_from(chunk).0);
        if let Some(capacity) = place.kind.capacity {
            if bytes.len() > capacity {
                return Err(format!("{} holds at most {capacity} bytes", place.path).into());
            }
            // Vyper leaves what lies past the new length as it is.
            let words = [U256::from(bytes.len())].into_iter().chain(bytes.chunks(32).map(word));
            let slots = (0_usize..).map(|index| head.wrapping_add(U256::from(index)));
            self.written.extend(slots.zip(words));
            return Ok(());
        }
        let old = self.get_or_zero(head)?;
        let start = data_of(head);
        let old_length = if old.bit(0) { (old >> 1_usize).saturating_to() } else { 0_usize };
        if bytes.len().max(old_length) > MAX_BYTES {
            return Err("a string or bytes can have at most 1 MiB".to_owned().into());
        }
        let data = (0_usize..).map(|index| start.wrapping_add(U256::from(index)));
        self.count_cleared(old_length / 32)?;
        self.written
            .extend(data.clone().take(old_length.div_ceil(32)).map(|key| (key, U256::ZERO)));
        let twice = U256::from(2 * bytes.len());
        if bytes.len() < 32 {
            self.written.insert(head, word(bytes) | twice);
        } else {
            self.written.insert(head, twice + U256::ONE);
            self.written.extend(data.zip(bytes.chunks(32).map(word)));
        }
        Ok(())
    }

    fn write_bits(&mut self, place: &Place<'_>, bits: U256) -> Result<(), StateError> {
        let others =
            if place.size() == 32 { U256::ZERO } else { self.get(place.slot)? & !place.mask() };
        self.written.insert(place.slot, others | bits << (8 * place.offset));
        Ok(())
    }

    fn count_cleared(&mut self, values: usize) -> Result<(), String> {
        self.cleared += values;
        if self.cleared > MAX_CLEARED {
            Err("that would clear over 100,000 values".into())
        } else {
            Ok(())
        }
    }

    /// Clears the elements from `index` on.
    fn shorten(
        &mut self,
        array: &Place<'_>,
        mut index: U256,
        depth: usize,
    ) -> Result<(), SymbolError> {
        let length = match array.kind.shape {
            Shape::Array { length: Some(length), .. } => length,
            _ => self.get_or_zero(array.slot)?,
        };
        let length =
            array.kind.capacity.map_or(length, |capacity| length.min(U256::from(capacity)));
        while index < length {
            self.clear(&array.at(index, &mut Preimages::default())?, depth + 1)?;
            index += U256::ONE;
        }
        Ok(())
    }

    fn clear(&mut self, place: &Place<'_>, depth: usize) -> Result<(), SymbolError> {
        self.count_cleared(if depth > MAX_DEPTH { MAX_CLEARED } else { 1 })?;
        match &place.kind.shape {
            Shape::Mapping { .. } => Ok(()),
            Shape::Bytes(_) => self.write_bytes(place, &[]),
            Shape::Struct(members) => {
                members.iter().try_for_each(|member| self.clear(&place.member(member), depth + 1))
            }
            Shape::Array { length, .. } => {
                self.shorten(place, U256::ZERO, depth)?;
                self.written.extend(length.is_none().then_some((place.slot, U256::ZERO)));
                Ok(())
            }
            Shape::Value(..) | Shape::Opaque => Ok(self.write_bits(place, U256::ZERO)?),
        }
    }
}
