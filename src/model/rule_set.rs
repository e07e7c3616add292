//! Rules that are asked about many times, with an index of what they list.

use std::ops::Deref;
use std::sync::OnceLock;

use hashbrown::HashMap;

use super::{Rule, Text};

/// Rules with no more items than this are read as quickly as an index, and there may be thousands of such sets.
const FEW_ITEMS: usize = 256;

/// What a rule can be looked up by.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Item {
    Verb(Text),
    Group(Text),
    Resource(Text),
    Name(Text),
    /// It has no `resourceNames`.
    AnyName,
    Url(Text),
    /// A URL that ends in `*`, without it.
    UrlPrefix(Text),
}

/// For each item, the places of the rules that list it, ascending.
pub type RuleIndex = HashMap<Item, Vec<usize>>;

#[derive(Clone, Debug, Default)]
pub struct RuleSet {
    rules: Vec<Rule>,
    index: OnceLock<Option<RuleIndex>>,
}

impl RuleSet {
    /// None for a small set.
    pub fn index(&self) -> Option<&RuleIndex> {
        let build = || {
            self.rules.iter().flat_map(items).nth(FEW_ITEMS)?;
            let mut index = RuleIndex::new();
            for (place, rule) in self.rules.iter().enumerate() {
                for item in items(rule) {
                    let places = index.entry(item).or_default();
                    if places.last() != Some(&place) {
                        places.push(place);
                    }
                }
            }
            Some(index)
        };
        self.index.get_or_init(build).as_ref()
    }
}

fn items(rule: &Rule) -> impl Iterator<Item = Item> {
    let url = |url: &Text| {
        if url.ends_with('*') {
            Item::UrlPrefix(url.trim_end_matches('*').into())
        } else {
            Item::Url(url.clone())
        }
    };
    let verbs = rule.verbs.iter().cloned().map(Item::Verb);
    verbs
        .chain(rule.api_groups.iter().cloned().map(Item::Group))
        .chain(rule.resources.iter().cloned().map(Item::Resource))
        .chain(rule.resource_names.iter().cloned().map(Item::Name))
        .chain(rule.resource_names.is_empty().then_some(Item::AnyName))
        .chain(rule.urls.iter().map(url))
}

impl Deref for RuleSet {
    type Target = [Rule];

    fn deref(&self) -> &[Rule] {
        &self.rules
    }
}

impl From<Vec<Rule>> for RuleSet {
    fn from(mut rules: Vec<Rule>) -> Self {
        rules.shrink_to_fit();
        Self {
            rules,
            index: OnceLock::new(),
        }
    }
}

impl Extend<Rule> for RuleSet {
    fn extend<I: IntoIterator<Item = Rule>>(&mut self, rules: I) {
        self.rules.extend(rules);
        self.index.take();
    }
}
