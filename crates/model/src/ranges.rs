use crate::ambiguity;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::SerializeDisplay;
use std::{fmt, ops::RangeInclusive, str::FromStr};

/// Consecutive blocks, both ends included.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub struct BlockRange {
    /// The lowest block.
    pub first: u64,
    /// The highest block; `u64::MAX` if the range is open.
    pub last: u64,
}

/// The first few ranges of a list, for people.
pub fn abridge(ranges: &[BlockRange]) -> String {
    let (shown, rest) = ranges.split_at(ranges.len().min(8));
    let shown = shown.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
    if rest.is_empty() { shown } else { format!("{shown} and {} more", rest.len()) }
}

impl BlockRange {
    /// Every block.
    pub const ALL: Self = Self::starting_at(0);

    /// One block.
    pub const fn single(number: u64) -> Self {
        Self { first: number, last: number }
    }

    /// `first` and every block after it.
    pub const fn starting_at(first: u64) -> Self {
        Self { first, last: u64::MAX }
    }

    /// Whether it has no upper end.
    pub const fn is_open(&self) -> bool {
        self.last == u64::MAX
    }

    /// The numbers in it.
    pub const fn numbers(self) -> RangeInclusive<u64> {
        self.first..=self.last
    }
}

impl fmt::Display for BlockRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.last {
            u64::MAX => write!(f, "{}-", self.first),
            last if last == self.first => write!(f, "{last}"),
            last => write!(f, "{}-{last}", self.first),
        }
    }
}

/// A set of blocks, written `19426587`, `15M-16M`, `1_000-2_000`, `15M-`, or a comma list of those.
#[derive(Clone, Debug, Default, PartialEq, Eq, SerializeDisplay, Deserialize)]
#[serde(try_from = "Written")]
pub struct BlockRanges(Vec<BlockRange>);

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a block number, or a range such as \"15M-16M\"")]
enum Written {
    Number(u64),
    Text(String),
}

impl TryFrom<Written> for BlockRanges {
    type Error = RangeError;

    fn try_from(written: Written) -> Result<Self, RangeError> {
        match written {
            Written::Number(number) => number.to_string().parse(),
            Written::Text(text) => text.parse(),
        }
    }
}

impl BlockRanges {
    /// The ranges: ascending, with a gap between any two.
    pub fn as_slice(&self) -> &[BlockRange] {
        &self.0
    }

    /// Whether it holds no block.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The number of blocks, saturating.
    pub fn count(&self) -> u64 {
        let lengths = self.0.iter().map(|range| (range.last - range.first).saturating_add(1));
        lengths.fold(0, u64::saturating_add)
    }

    /// The highest block.
    pub fn last(&self) -> Option<u64> {
        self.0.last().map(|range| range.last)
    }

    /// Whether `number` is in the set.
    pub fn contains(&self, number: u64) -> bool {
        let next = self.0.partition_point(|range| range.last < number);
        self.0.get(next).is_some_and(|range| range.first <= number)
    }

    /// Every number in the set, ascending.
    pub fn numbers(&self) -> impl Iterator<Item = u64> + '_ {
        self.0.iter().copied().flat_map(BlockRange::numbers)
    }

    /// The ranges that have an upper end: those blocks are demanded, not merely allowed.
    pub fn closed(&self) -> Self {
        self.0.iter().copied().filter(|range| !range.is_open()).collect()
    }

    /// The blocks that are in both sets.
    pub fn intersection(&self, other: &Self) -> Self {
        let overlaps = self.0.iter().flat_map(|ours| {
            let start = other.0.partition_point(|theirs| theirs.last < ours.first);
            (other.0[start..].iter()).take_while(|theirs| theirs.first <= ours.last).map(|theirs| {
                BlockRange { first: ours.first.max(theirs.first), last: ours.last.min(theirs.last) }
            })
        });
        overlaps.collect()
    }

    /// The blocks that are in this set and not in `other`.
    pub fn without(&self, other: &Self) -> Self {
        let mut holes = Vec::new();
        let mut next = Some(0);
        for range in &other.0 {
            if let Some(first) = next.filter(|first| *first < range.first) {
                holes.push(BlockRange { first, last: range.first - 1 });
            }
            next = range.last.checked_add(1);
        }
        holes.extend(next.map(BlockRange::starting_at));
        self.intersection(&Self(holes))
    }
}

impl From<BlockRange> for BlockRanges {
    fn from(range: BlockRange) -> Self {
        Self(vec![range])
    }
}

impl FromIterator<BlockRange> for BlockRanges {
    fn from_iter<I: IntoIterator<Item = BlockRange>>(ranges: I) -> Self {
        let mut ranges: Vec<_> = ranges.into_iter().collect();
        ranges.sort_unstable();
        ranges.dedup_by(|next, kept| {
            let joins = next.first <= kept.last.saturating_add(1);
            if joins {
                kept.last = kept.last.max(next.last);
            }
            joins
        });
        Self(ranges)
    }
}

impl fmt::Display for BlockRanges {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut previous = String::new();
        for range in &self.0 {
            let text = range.to_string();
            // The space keeps `100, 200` from being read as 100,200.
            let separator = match &*previous {
                "" => "",
                _ if ambiguity::could_group_digits(&previous, &text) => ", ",
                _ => ",",
            };
            write!(f, "{separator}{text}")?;
            previous = text;
        }
        Ok(())
    }
}

impl FromStr for BlockRanges {
    type Err = RangeError;

    fn from_str(text: &str) -> Result<Self, RangeError> {
        ambiguity::check(text)?;
        let ranges: Vec<_> = text.split(',').map(parse_range).collect::<Result<_, _>>()?;
        // Merged into an open range, a closed one would no longer demand its blocks.
        if let Some(open) = ranges.iter().filter(|range| range.is_open()).min()
            && let Some(closed) = ranges.iter().find(|r| !r.is_open() && r.last + 1 >= open.first)
        {
            return Err(RangeError::TouchesOpenRange(*closed, *open));
        }
        Ok(ranges.into_iter().collect())
    }
}

pub(crate) fn parse_range(text: &str) -> Result<BlockRange, RangeError> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let first = parse_number(first)?;
    let last = if last.trim().is_empty() { u64::MAX } else { parse_number(last)? };
    if last < first {
        return Err(RangeError::Backwards(text.trim().to_owned()));
    }
    Ok(BlockRange { first, last })
}

/// Reads `1234`, `1_234`, `0x4d2`, `15M` or `1.5k`.
pub fn parse_number(text: &str) -> Result<u64, RangeError> {
    let text = text.trim();
    let plain = text.replace('_', "").to_ascii_lowercase();
    if plain.len() == 3 && plain.starts_with('0') && plain.bytes().all(|b| b.is_ascii_digit()) {
        return Err(RangeError::GroupedDigits(text.to_owned()));
    }
    let scaled = |digits: &str, zeros: usize| {
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        let fits = !whole.is_empty() && fraction.len() <= zeros;
        fits.then(|| format!("{whole}{fraction:0<zeros$}").parse().ok())?
    };
    let number = match (plain.strip_prefix("0x"), plain.strip_suffix(['k', 'm'])) {
        (Some(hex), _) => u64::from_str_radix(hex, 16).ok(),
        (_, Some(digits)) => scaled(digits, if plain.ends_with('k') { 3 } else { 6 }),
        _ => plain.parse().ok(),
    };
    number.filter(|n| *n < u64::MAX).ok_or_else(|| RangeError::NotANumber(text.to_owned()))
}

/// Text that is no set of blocks.
#[derive(Debug, thiserror::Error)]
pub enum RangeError {
    /// An end of a range is malformed or too large.
    #[error("`{0}` is not a block number; write 19426587, 15M-16M, 1_000-2_000 or 15M-")]
    NotANumber(String),
    /// Commas seem to group thousands.
    #[error("`{0}` looks like a group of thousands; commas separate ranges, so write 1_000")]
    GroupedDigits(String),
    /// It has two readings.
    #[error("`{text}` can mean `{}` or `{}`; write the one that you mean", .readings[0], .readings[1])]
    Ambiguous {
        /// The part that is unclear.
        text: String,
        /// Each in a form that has no other.
        readings: [String; 2],
    },
    /// The last block comes before the first.
    #[error("the range `{0}` ends before it starts")]
    Backwards(String),
    /// It is unclear whether gaps are allowed where two ranges meet.
    #[error("{0} allows no gap but touches {1}, which does; give one of them")]
    TouchesOpenRange(BlockRange, BlockRange),
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

    #[test]
    fn parses_what_users_write() {
        for (text, expected) in [
            ("19426587", "19426587"),
            ("15M-16m", "15000000-16000000"),
            ("1_000 - 2_000, 0x10", "16,1000-2000"),
            ("15.5M-", "15500000-"),
            ("1k,3-5,6,4", "3-6,1000"),
            ("100, 200", "100, 200"),
            ("1-100,200-300", "1-100, 200-300"),
            ("0-1M", "0-1000000"),
            ("500-1M", "500-1000000"),
            ("1000,200", "200,1000"),
        ] {
            assert_eq!(text.parse::<BlockRanges>().unwrap().to_string(), expected);
        }
    }

    #[test]
    fn names_what_is_wrong() {
        for (text, expected) in [
            ("", "not a block number"),
            ("-5", "not a block number"),
            ("1.5", "not a block number"),
            ("1.2345k", "not a block number"),
            ("99999999999999999M", "not a block number"),
            ("5-4", "ends before it starts"),
            ("1,000-2,000", "`1_000-2_000`"),
            ("1, 000", "group of thousands"),
            ("19,426,587-", "can mean `19, 426, 587-` or `19_426_587-`"),
            ("19,426,587-19,426,590", "or `19_426_587-19_426_590`"),
            ("5-100,200-300,1,500", "can mean"),
            ("100,200", "can mean `100, 200` or `100_200`"),
            ("1,5-2M", "can mean `1, 5-2M` or `1.5M-2M`"),
            ("15-16M", "can mean `15-16000000` or `15M-16M`"),
            ("7, 1 - 2k", "or `1k- 2k`"),
            ("15,5M-", "can mean `15, 5M-` or `15.5M-`"),
            ("1-9,5-", "give one of them"),
        ] {
            let error = text.parse::<BlockRanges>().unwrap_err().to_string();
            assert!(error.contains(expected), "{text}: {error}");
        }
    }

    fn ranges() -> impl Strategy<Value = Vec<BlockRange>> {
        vec((0..60u64, 0..8u64).prop_map(|(first, n)| BlockRange { first, last: first + n }), 0..6)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn what_is_printed_reads_back(numbers in vec(0..1500u64, 1..8)) {
            let set = BlockRanges::from_iter(numbers.into_iter().map(BlockRange::single));
            prop_assert_eq!(set.to_string().parse::<BlockRanges>().unwrap(), set);
        }

        #[test]
        fn set_operations_agree_with_membership(a in ranges(), b in ranges()) {
            let has = |ranges: &[BlockRange], n| ranges.iter().any(|r| r.numbers().contains(&n));
            let x = BlockRanges::from_iter(a.clone());
            let y = BlockRanges::from_iter(b.clone());
            for n in 0..70 {
                prop_assert_eq!(x.intersection(&y).contains(n), has(&a, n) && has(&b, n));
                prop_assert_eq!(x.without(&y).contains(n), has(&a, n) && !has(&b, n));
            }
        }
    }
}
