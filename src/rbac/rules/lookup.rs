//! Finds the rules of a set that cover an access, without reading the others.
//!
//! `covers` has one condition for each list of a rule. Here each is the few items of which the list must have one. The
//! search starts from the condition that the fewest rules meet, and looks each of those up under the other conditions.

use super::{Test, covers};
use crate::model::{Access, Item, Rule, RuleIndex, RuleSet};

type Rules<'a> = Box<dyn Iterator<Item = &'a Rule> + 'a>;

impl RuleSet {
    pub fn covers(&self, access: &Access, test: Test) -> bool {
        self.covering(access, test).next().is_some()
    }

    /// Each rule that covers the access, once for each time that the set has it.
    pub fn covering<'a>(&'a self, access: &'a Access, test: Test) -> Rules<'a> {
        let Some(index) = self.index() else {
            return Box::new(self.iter().filter(move |rule| covers(rule, access, test)));
        };
        let mut conditions = vec![vec![
            Item::Verb(access.verb.clone()),
            Item::Verb("*".into()),
        ]];
        if access.url.is_empty() {
            conditions.extend([groups(access), resources(access), names(access, test)]);
        } else {
            conditions.push(urls(access));
        }
        self.meeting(index, &conditions)
    }

    /// At least the rules that have a part of the access, in which each `*` stands for anything.
    pub fn near(&self, access: &Access) -> Rules<'_> {
        let mut conditions = Vec::new();
        if access.group != "*" {
            conditions.push(groups(access));
        }
        if access.resource != "*" {
            conditions.push(resources(access));
        }
        match self.index() {
            Some(index) if access.url.is_empty() && !conditions.is_empty() => {
                self.meeting(index, &conditions)
            }
            _ => Box::new(self.iter()),
        }
    }

    fn meeting<'a>(&'a self, index: &'a RuleIndex, conditions: &[Vec<Item>]) -> Rules<'a> {
        let listing = |items: &Vec<Item>| -> Vec<&'a Vec<usize>> {
            items.iter().filter_map(|item| index.get(item)).collect()
        };
        let mut others: Vec<_> = conditions.iter().map(listing).collect();
        others.sort_by_key(|lists| lists.iter().map(|places| places.len()).sum::<usize>());
        let rarest = others.remove(0);
        // A rule may list both an item and a wildcard.
        let once_each = (0..rarest.len()).flat_map(move |list| {
            let earlier = rarest[..list].to_vec();
            rarest[list]
                .iter()
                .filter(move |place| !is_in(&earlier, place))
        });
        let met = once_each.filter(move |place| others.iter().all(|lists| is_in(lists, place)));
        Box::new(met.map(|place| &self[*place]))
    }
}

fn is_in(lists: &[&Vec<usize>], place: &usize) -> bool {
    lists
        .iter()
        .any(|places| places.binary_search(place).is_ok())
}

fn groups(access: &Access) -> Vec<Item> {
    vec![Item::Group(access.group.clone()), Item::Group("*".into())]
}

fn resources(access: &Access) -> Vec<Item> {
    let mut items = vec![Item::Resource(access.path()), Item::Resource("*".into())];
    if !access.subresource.is_empty() {
        items.push(Item::Resource(format!("*/{}", access.subresource).into()));
    }
    items
}

fn names(access: &Access, test: Test) -> Vec<Item> {
    let mut items = vec![Item::AnyName];
    if test == Test::Authorizer || !access.name.is_empty() {
        items.push(Item::Name(access.name.clone()));
    }
    items
}

fn urls(access: &Access) -> Vec<Item> {
    let url = &access.url;
    let ends = (0..=url.len()).filter(|end| url.is_char_boundary(*end));
    let prefixes = ends.map(|end| Item::UrlPrefix(url[..end].into()));
    prefixes.chain([Item::Url(url.clone())]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Text;
    use crate::rbac::rules::{accesses, overlap};

    fn random_rule(random: &mut fastrand::Rng) -> Rule {
        let mut draw = |words: &[&str], least: usize| -> Vec<Text> {
            (0..random.usize(least..=2))
                .map(|_| Text::from(*random.choice(words).unwrap()))
                .collect()
        };
        Rule {
            verbs: draw(&["get", "list", "use", "*"], 1),
            api_groups: draw(&["", "apps", "batch", "*"], 0),
            resources: draw(&["pods", "jobs", "pods/log", "pods/*", "*/log", "*"], 0),
            resource_names: draw(&["", "a", "b", "*"], 0),
            urls: draw(&["/a", "/a/é", "/a*", "/a/**", "/*/b", "*"], 0),
        }
    }

    #[test]
    fn the_index_finds_what_reading_every_rule_finds() {
        let mut random = fastrand::Rng::with_seed(1);
        let set = RuleSet::from(Vec::from_iter((0..60).map(|_| random_rule(&mut random))));
        assert!(set.index().is_some());
        let held: Vec<_> = set.iter().map(accesses).collect();
        for access in (0..150).flat_map(|_| accesses(&random_rule(&mut random))) {
            for test in [Test::Authorizer, Test::Escalation] {
                let mut found = Vec::from_iter(set.covering(&access, test));
                let mut read =
                    Vec::from_iter(set.iter().filter(|rule| covers(rule, &access, test)));
                found.sort();
                read.sort();
                assert_eq!(found, read, "{access:?} {test:?}");
            }
            let near = Vec::from_iter(set.near(&access));
            for (rule, held) in set.iter().zip(&held) {
                let has_part = held.iter().any(|held| overlap(held, &access));
                assert!(!has_part || near.contains(&rule), "{access:?} {rule:?}");
            }
        }
    }

    #[test]
    fn rules_for_other_resources_are_not_read() {
        let rule = |number| Rule {
            verbs: vec!["get".into()],
            api_groups: vec!["".into()],
            resources: vec![format!("r{number}").into()],
            ..Rule::default()
        };
        let set = RuleSet::from(Vec::from_iter((0..3000).map(rule)));
        assert_eq!(set.near(&Access::new("*", "", "r7")).count(), 1);
    }
}
