use super::{
    MAX_ROWS, Unpacked, context,
    similarity::{SimilarityIndex, features},
};
use crate::compression::compress;
use alloy_primitives::{B256, Bytes};

const LEVEL: i32 = 12;
const MAX_BASES: usize = 3;
/// How many of the index's suggestions are compared in full.
const CANDIDATES: usize = 12;
/// Below this many newly shared features, a base saves less than naming it costs.
const MIN_SHARED_FEATURES: usize = 8;
/// A base that takes this many rows to read must share twice as much as one that takes none.
const ROW_DISCOUNT: usize = 40;

/// Makes rows for the code table.
#[derive(Debug, Default)]
pub(crate) struct CodePacker {
    index: SimilarityIndex,
}

struct Candidate {
    hash: B256,
    unpacked: Unpacked,
    features: Vec<u32>,
}

impl CodePacker {
    /// The row for new code. `stored` gives code that the archive has or is about to have.
    pub(crate) fn pack(
        &mut self,
        hash: B256,
        code: Bytes,
        stored: impl Fn(B256) -> Option<Unpacked>,
    ) -> (Vec<u8>, Unpacked) {
        let own_features = features(&code);
        let candidates = self.index.candidates(&own_features).take(CANDIDATES).filter_map(|hash| {
            let unpacked = stored(hash)?;
            Some(Candidate { hash, features: features(&unpacked.code), unpacked })
        });
        let chosen = choose_bases(own_features.clone(), candidates.collect());

        let mut row = vec![chosen.len() as u8];
        row.extend(chosen.iter().flat_map(|base| base.hash));
        let bases: Vec<_> = chosen.into_iter().map(|base| base.unpacked).collect();
        compress(&code, &context(&bases), LEVEL, &mut row);

        let rows = 1 + bases.iter().map(|base| base.rows).sum::<u8>();
        if rows < MAX_ROWS {
            self.index.insert(hash, &own_features);
        }
        (row, Unpacked { code, rows })
    }
}

/// Greedily covers the features of a contract. The best base comes last, nearest to the code.
fn choose_bases(mut uncovered: Vec<u32>, mut candidates: Vec<Candidate>) -> Vec<Candidate> {
    let mut chosen = Vec::new();
    let mut rows_left = MAX_ROWS - 1;
    while chosen.len() < MAX_BASES {
        candidates.retain(|candidate| candidate.unpacked.rows <= rows_left);
        let scored = candidates.iter().enumerate().filter_map(|(position, candidate)| {
            let shared = uncovered.iter().filter(|f| candidate.has(**f)).count();
            // A base that is itself built on many is slow to read, and uses up the budget.
            let score = shared * 1000 / (ROW_DISCOUNT + usize::from(candidate.unpacked.rows));
            (shared >= MIN_SHARED_FEATURES).then_some((score, position))
        });
        let Some((_, best)) = scored.max() else { break };
        let base = candidates.swap_remove(best);
        uncovered.retain(|feature| !base.has(*feature));
        rows_left -= base.unpacked.rows;
        chosen.insert(0, base);
    }
    chosen
}

impl Candidate {
    fn has(&self, feature: u32) -> bool {
        self.features.binary_search(&feature).is_ok()
    }
}
