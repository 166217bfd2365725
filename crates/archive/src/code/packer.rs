use super::{
    ALONE, BASED, MAX_ROWS, Unpacked,
    similarity::{SimilarityIndex, features},
};
use crate::compression::compress;
use alloy_primitives::{B256, Bytes};
use zstd::zstd_safe::MAGIC_DICTIONARY;

const LEVEL: i32 = 9;

/// Makes rows for the code table.
#[derive(Debug, Default)]
pub(crate) struct CodePacker {
    index: SimilarityIndex,
}

impl CodePacker {
    /// The row for new code. `stored` gives code that the archive has or is about to have.
    pub(crate) fn pack(
        &mut self,
        hash: B256,
        code: Bytes,
        stored: impl FnOnce(B256) -> Option<Unpacked>,
    ) -> (Vec<u8>, Unpacked) {
        let features = features(&code);
        let similar =
            self.index.most_similar(&features).and_then(|hash| Some((hash, stored(hash)?)));
        let (mut row, base) = match similar.filter(|(_, base)| base.rows < MAX_ROWS) {
            Some((hash, base)) => ([&[BASED], &hash[..]].concat(), Some(base)),
            None => (vec![ALONE], None),
        };
        compress(&code, base.as_ref().map_or(&[], |base| &base.code), LEVEL, &mut row);

        let unpacked = Unpacked::new(code, base.as_ref());
        // zstd would take code that starts with its magic number for a trained dictionary.
        if unpacked.rows < MAX_ROWS && !unpacked.code.starts_with(&MAGIC_DICTIONARY.to_le_bytes()) {
            self.index.insert(hash, unpacked.rows, features);
        }
        (row, unpacked)
    }
}
