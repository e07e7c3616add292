//! Which names may be slips for each other. An input can have thousands, so most pairs are ruled out cheaply.

use std::collections::BTreeMap;

use crate::model::{Key, Text};

/// A hint is chosen from this many names on each side of the wanted one.
const NEIGHBOURS: usize = 50;

pub type ByName<'a> = BTreeMap<&'a Text, Vec<&'a Key>>;

pub fn is_one_edit_apart(a: &str, b: &str) -> bool {
    let is_same = |(a, b): &(char, char)| a == b;
    let same_start = a.chars().zip(b.chars()).take_while(is_same).count();
    let from_the_end = a.chars().rev().zip(b.chars().rev());
    let same_end = from_the_end.take_while(is_same).count();
    // An edit touches at most two letters.
    a.chars().nth(same_start + same_end + 2).is_none() && strsim::osa_distance(a, b) == 1
}

/// The objects whose names stand near this one in the alphabet, sorted by name.
pub fn near<'a>(objects: &ByName<'a>, name: &Text) -> impl Iterator<Item = &'a Key> {
    let before = objects.range::<Text, _>(..name).rev().take(NEIGHBOURS);
    let first = before.last().map_or(name, |(first, _)| first);
    let near = objects.range::<Text, _>(first..).take(2 * NEIGHBOURS);
    near.flat_map(|(_, keys)| keys).copied()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_pair_that_is_one_edit_apart_is_ruled_out() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut word = || -> String {
            let letters = 0..random.usize(..7);
            letters
                .filter_map(|_| random.choice(['a', 'b', 'é']))
                .collect()
        };
        for _ in 0..20_000 {
            let (a, b) = (word(), word());
            let expected = strsim::osa_distance(&a, &b) == 1;
            assert_eq!(is_one_edit_apart(&a, &b), expected, "{a} {b}");
        }
    }

    #[test]
    fn of_many_names_only_the_neighbours_are_near() {
        let keys = Vec::from_iter((0..500).map(|number| Key::namespace(&format!("{number:03}"))));
        let by_name = ByName::from_iter(keys.iter().map(|key| (&key.name, vec![key])));
        let near = |name: &str| Vec::from_iter(near(&by_name, &name.into()).cloned());
        assert_eq!(near("200"), keys[150..250]);
        assert_eq!(near(""), keys[..100]);
        assert_eq!(near("z"), keys[450..]);
    }
}
