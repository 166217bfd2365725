use super::{
    BASED, COMPACTED, MAX_ROWS, Unpacked, WITH_DICTIONARY, jumps,
    similarity::{SimilarityIndex, features},
};
use crate::compression::compress;
use alloy_primitives::B256;

const RECORDING_LEVEL: i32 = 9;
/// zstd indexes the dictionary anew for each row, so higher levels take many times as long.
const COMPACTING_LEVEL: i32 = 10;

/// Chooses bases for the rows of the code table.
#[derive(Debug, Default)]
pub(crate) struct CodePacker {
    index: SimilarityIndex,
}

/// A contract and its base: all that making its row takes, on any thread.
#[derive(Debug)]
pub(crate) struct Draft {
    pub(crate) unpacked: Unpacked,
    base: Option<(B256, Unpacked)>,
}

impl CodePacker {
    /// `stored` gives code that the archive has or is about to have.
    pub(crate) fn draft(
        &mut self,
        hash: B256,
        code: &[u8],
        stored: impl FnOnce(B256) -> Option<Unpacked>,
    ) -> Draft {
        let features = features(code);
        let base = (self.index.most_similar(&features))
            .and_then(|hash| Some((hash, stored(hash)?)))
            .filter(|(_, base)| base.rows < MAX_ROWS);
        let unpacked = Unpacked::new(jumps::detach(code), base.as_ref().map(|(_, base)| base));
        if unpacked.rows < MAX_ROWS {
            self.index.insert(hash, unpacked.rows, features);
        }
        Draft { unpacked, base }
    }
}

impl Draft {
    /// A row that is quick to make.
    pub(crate) fn row(&self) -> Vec<u8> {
        self.pack(0, &[], RECORDING_LEVEL)
    }

    /// A row that is small. The dictionary is empty if the archive has none.
    pub(crate) fn compacted_row(&self, dictionary: &[u8]) -> Vec<u8> {
        let flags = if dictionary.is_empty() { COMPACTED } else { COMPACTED | WITH_DICTIONARY };
        self.pack(flags, dictionary, COMPACTING_LEVEL)
    }

    fn pack(&self, flags: u8, dictionary: &[u8], level: i32) -> Vec<u8> {
        let (mut row, base) = match &self.base {
            Some((hash, base)) => ([&[flags | BASED], &hash[..]].concat(), &base.form[..]),
            None => (vec![flags], &[][..]),
        };
        compress(&self.unpacked.form, &[dictionary, base].concat(), level, &mut row);
        row
    }
}
