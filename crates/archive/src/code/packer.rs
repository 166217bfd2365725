use super::{
    BASED, COMPACTED, MAX_ROWS, Unpacked, WITH_DICTIONARY, jumps,
    similarity::{Features, SimilarityIndex},
    window::Context,
};
use crate::compression::Search;
use alloy_primitives::{B256, Bytes};
use zstd::zstd_safe::Strategy;

/// For recording.
const QUICK: Search = Search {
    strategy: Strategy::ZSTD_greedy,
    hash_log: 15,
    chain_log: 15,
    search_log: 3,
    min_match: 4,
};
/// For compacting against a base alone.
const THOROUGH: Search = Search {
    strategy: Strategy::ZSTD_lazy2,
    hash_log: 15,
    chain_log: 16,
    search_log: 5,
    min_match: 4,
};
/// For compacting against the dictionary too.
const FAR_REACHING: Search = Search {
    strategy: Strategy::ZSTD_lazy2,
    hash_log: 17,
    chain_log: 20,
    search_log: 5,
    min_match: 5,
};

/// A shorter row gains too little from the dictionary, which zstd indexes anew for each row.
const DICTIONARY_FROM_BYTES: usize = 600;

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
        let features = Features::of(code);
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
        self.pack(0, None, QUICK)
    }

    /// A row that is small. `dictionary` is the archive's, if it has one.
    pub(crate) fn compacted_row(&self, dictionary: Option<&Bytes>) -> Vec<u8> {
        let plain = self.pack(COMPACTED, None, THOROUGH);
        if dictionary.is_none() || plain.len() < DICTIONARY_FROM_BYTES {
            return plain;
        }
        let row = self.pack(COMPACTED | WITH_DICTIONARY, dictionary, FAR_REACHING);
        if row.len() < plain.len() { row } else { plain }
    }

    fn pack(&self, flags: u8, dictionary: Option<&Bytes>, search: Search) -> Vec<u8> {
        let (mut row, base) = match &self.base {
            Some((hash, base)) => ([&[flags | BASED], &hash[..]].concat(), &base.form[..]),
            None => (vec![flags], &[][..]),
        };
        Context { dictionary, base }.pack(&self.unpacked.form, search, &mut row);
        row
    }
}
