use crate::{DecodeError, Item};
use alloy_primitives::B256;

/// The column families.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    serde::Serialize,
    serde::Deserialize,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Table {
    /// The chain, the ranges held and running totals.
    #[strum(serialize = "default")]
    Meta,
    Blocks,
    Summaries,
    Code,
    Transactions,
    Contracts,
    /// The world state of an import from genesis, in the recorder's own layout.
    State,
    /// Each block's header and signatures. Format 1 lacks this table.
    Headers,
}

impl Table {
    /// No table has keys this long.
    pub(super) const ABOVE_ALL_KEYS: [u8; 128] = [u8::MAX; 128];

    pub(crate) fn name(self) -> &'static str {
        self.into()
    }

    /// The version of the format that added it.
    pub(crate) const fn first_format(self) -> u32 {
        if matches!(self, Self::Headers) { 2 } else { 1 }
    }

    /// What a row is, for errors.
    pub(crate) fn item(self, key: &[u8]) -> Item {
        let named = match self {
            Self::Blocks | Self::Summaries => {
                key.try_into().ok().map(u64::from_be_bytes).map(Item::Block)
            }
            Self::Headers => key.try_into().ok().map(u64::from_be_bytes).map(Item::Header),
            Self::Code => B256::try_from(key).ok().map(Item::Code),
            _ => None,
        };
        named.unwrap_or_else(|| self.any_row())
    }

    pub(crate) fn any_row(self) -> Item {
        Item::Row(self.name())
    }

    /// Index rows are all key, and whatever they point to is checked when it is read.
    const fn is_sealed(self) -> bool {
        !matches!(self, Self::Transactions | Self::Contracts)
    }

    /// Checks a stored value against its trailing checksum, and returns it without.
    pub(super) fn unseal<'a>(self, key: &[u8], sealed: &'a [u8]) -> Result<&'a [u8], DecodeError> {
        if !self.is_sealed() {
            return Ok(sealed);
        }
        match sealed.split_last_chunk() {
            Some((value, stored)) if *stored == checksum(key, value) => Ok(value),
            _ => Err(DecodeError::Checksum),
        }
    }
}

/// Covers the key too, so that an intact value under the wrong key is caught.
fn checksum(key: &[u8], value: &[u8]) -> [u8; 4] {
    let mut crc = crc32fast::Hasher::new();
    crc.update(key);
    crc.update(value);
    crc.finalize().to_le_bytes()
}

#[derive(Debug)]
pub(crate) enum Change {
    Put(Vec<u8>, Vec<u8>),
    Delete(Vec<u8>),
    /// Deletes every row.
    Clear,
}

/// Changes to be applied together, in order.
#[derive(Debug, Default)]
pub(crate) struct Batch(Vec<(Table, Change)>);

impl Batch {
    pub(crate) fn put(&mut self, table: Table, key: impl Into<Vec<u8>>, value: &[u8]) {
        let key = key.into();
        let sealed = match table.is_sealed() {
            true => [value, &checksum(&key, value)].concat(),
            false => value.to_vec(),
        };
        self.0.push((table, Change::Put(key, sealed)));
    }

    pub(crate) fn delete(&mut self, table: Table, key: impl Into<Vec<u8>>) {
        self.0.push((table, Change::Delete(key.into())));
    }

    pub(crate) fn clear(&mut self, table: Table) {
        self.0.push((table, Change::Clear));
    }

    /// RocksDB inserts keys faster in order. Changes to one key keep theirs.
    pub(super) fn sort(&mut self) {
        for between_clears in self.0.split_mut(|(_, change)| matches!(change, Change::Clear)) {
            between_clears.sort_by(|(table, change), (other_table, other)| {
                (*table as u8, change.key()).cmp(&(*other_table as u8, other.key()))
            });
        }
    }
}

impl Change {
    fn key(&self) -> &[u8] {
        match self {
            Self::Put(key, _) | Self::Delete(key) => key,
            Self::Clear => &[],
        }
    }
}

impl IntoIterator for Batch {
    type Item = (Table, Change);
    type IntoIter = std::vec::IntoIter<Self::Item>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}
