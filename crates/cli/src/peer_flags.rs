//! record-replay's ways to say things, for the scripts that its users have.

use substate_model::{BlockRange, BlockRanges, TxKind};

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "As in record-replay")]
pub(crate) struct PeerArgs {
    /// Blocks, where 1-2M is 1,000,001 to 2,000,000. Gaps are allowed
    #[arg(long, value_name = "SEGMENT", conflicts_with = "blocks", value_parser = parse_segment)]
    pub(crate) block_segment: Option<BlockRanges>,
    /// Leave out plain transfers
    #[arg(long, conflicts_with = "kind")]
    skip_transfer_txs: bool,
    /// Leave out calls to contracts
    #[arg(long, conflicts_with = "kind")]
    skip_call_txs: bool,
    /// Leave out creations
    #[arg(long, conflicts_with = "kind")]
    skip_create_txs: bool,
}

impl PeerArgs {
    /// The kinds that are left; none if none is skipped.
    pub(crate) fn kinds(&self) -> eyre::Result<Vec<TxKind>> {
        let skips = [
            (TxKind::Transfer, self.skip_transfer_txs),
            (TxKind::Call, self.skip_call_txs),
            (TxKind::Create, self.skip_create_txs),
        ];
        let left: Vec<_> =
            skips.into_iter().filter(|(_, is_skipped)| !is_skipped).map(|(kind, _)| kind).collect();
        eyre::ensure!(!left.is_empty(), "every kind of transaction is skipped");
        Ok(if left.len() == skips.len() { Vec::new() } else { left })
    }
}

fn number(text: &str) -> Option<u64> {
    text.starts_with(|first: char| first.is_ascii_digit())
        .then(|| text.replace('_', "").parse().ok())?
}

pub(crate) fn parse_segment(text: &str) -> Result<BlockRanges, &'static str> {
    let segment = |text: &str| {
        let (text, scale) = [("k", 1000), ("M", 1_000_000)]
            .iter()
            .find_map(|(suffix, scale)| Some((text.strip_suffix(suffix)?, *scale)))
            .unwrap_or((text, 1));
        let (first, last) = text.split_once(['-', '~']).or((scale == 1).then_some((text, text)))?;
        let first = number(first)?.checked_mul(scale)?.checked_add((scale > 1).into())?;
        let last = number(last)?.checked_mul(scale)?;
        (first <= last).then_some(BlockRange { first, last })
    };
    text.split(',')
        .map(|part| segment(part.trim()))
        .collect::<Option<_>>()
        .ok_or("a segment is like 1001, 1_001-2_000, 1-2k or 0-1M")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn segments_mean_what_they_do_in_record_replay() {
        for (text, first, last) in [
            ("1_001", 1001, 1001),
            ("1001~2000", 1001, 2000),
            ("1-2k", 1001, 2000),
            ("0-1M", 1, 1_000_000),
        ] {
            assert_eq!(parse_segment(text), Ok(BlockRange { first, last }.into()), "{text}");
        }
        for text in ["1k", "1M-2M", "1-", "-1", "2-1", "1-1k"] {
            assert!(parse_segment(text).is_err(), "{text}");
        }
    }
}
