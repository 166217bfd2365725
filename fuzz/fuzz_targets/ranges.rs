//! Any text gives a set of blocks or an error. A set prints as it parses, and obeys set algebra.

#![no_main]

use substate_model::{BlockRanges, TxRef, parse_tx_list};

libfuzzer_sys::fuzz_target!(|text: &str| {
    // Positions of transactions share the grammar of block numbers, and must not panic either.
    let _ = (text.parse::<TxRef>(), parse_tx_list(text));

    let sets: Vec<BlockRanges> = text.split(';').take(2).flat_map(str::parse).collect();
    for set in &sets {
        assert_eq!(&set.to_string().parse::<BlockRanges>().unwrap(), set);
        assert!(set.as_slice().windows(2).all(|pair| pair[0].last + 1 < pair[1].first));
    }
    if let [a, b] = &sets[..] {
        let both = a.intersection(b);
        let only_a = a.without(b);
        let ends = sets.iter().flat_map(BlockRanges::as_slice).flat_map(|r| [r.first, r.last]);
        for number in ends.flat_map(|end| [end.wrapping_sub(1), end, end.wrapping_add(1)]) {
            assert_eq!(both.contains(number), a.contains(number) && b.contains(number));
            assert_eq!(only_a.contains(number), a.contains(number) && !b.contains(number));
        }
    }
});
