use super::*;
use alloy_trie::HashBuilder;
use proptest::{collection::vec, option, prelude::*, test_runner::RngSeed};
use std::collections::BTreeMap;

/// Keys that differ in a few nibbles at either end, which gives extensions and inline nodes.
fn key() -> impl Strategy<Value = B256> {
    (0..3u8, 0..2u8, 0..3u8, 0..3u8).prop_map(|(a, b, c, d)| {
        let mut key = B256::ZERO;
        (key[0], key[1], key[31]) = (a << 4, b, c << 4 | d);
        key
    })
}

fn expected_root(leaves: &BTreeMap<B256, Vec<u8>>) -> B256 {
    let mut builder = HashBuilder::default();
    leaves.iter().for_each(|(key, value)| builder.add_leaf(Nibbles::unpack(key), value));
    builder.root()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn agrees_with_alloy_across_saves_and_reloads(
        rounds in vec((vec((key(), option::weighted(0.6, vec(1..9u8, 1..40))), 0..20), 0..3u8), 1..12),
    ) {
        let mut trie = Trie::default();
        let mut expected = BTreeMap::new();
        let mut stored = BTreeMap::<Nibbles, Vec<u8>>::new();
        let mut usage = Usage::default();
        let everything_removed = (0..=255).map(|n: u8| {
            let mut key = B256::ZERO;
            (key[0], key[1], key[31]) = ((n % 3) << 4, n / 3 % 2, (n / 6 % 3) << 4 | (n / 18 % 3));
            (key, None)
        });
        for (changes, ending) in rounds.into_iter().chain([(everything_removed.collect(), 1)]) {
            let changes = BTreeMap::from_iter(changes);
            let load = |path: &Nibbles, hash| {
                assert_eq!(keccak256(&stored[path]), hash);
                Ok(stored[path].clone().into())
            };
            let mut nodes = Nodes { load, usage: &mut usage };
            trie.update(changes.clone(), &mut nodes).unwrap();
            for (key, value) in changes {
                prop_assert_eq!(trie.get(key, &mut nodes).unwrap(), value.as_deref());
                match value {
                    Some(value) => expected.insert(key, value),
                    None => expected.remove(&key),
                };
            }
            prop_assert_eq!(trie.root(), expected_root(&expected));

            if ending > 0 {
                trie.save(|path, node| drop(match node {
                    Some(node) => stored.insert(*path, node.to_vec()),
                    None => stored.remove(path),
                }));
            }
            if ending > 1 {
                trie = Trie::new(trie.root());
            }
        }
        prop_assert!(stored.is_empty(), "rows were left behind: {stored:?}");
    }
}
