//! Does a rule cover an access; and rules to accesses and back.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::{Access, Rule, Text};

/// The server has two tests, and they differ on one odd rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Test {
    /// Whether a request goes through. One without a name matches the name `""`.
    Authorizer,
    /// Whether the identity may grant it. Only a rule without names covers an access without one.
    Escalation,
}

/// A `*` in the access is literal, so only a `*` in the rule covers it.
pub fn covers(rule: &Rule, access: &Access, test: Test) -> bool {
    let name_may_match = test == Test::Authorizer || !access.name.is_empty();
    covers_some_name(rule, access)
        && (!access.url.is_empty()
            || rule.resource_names.is_empty()
            || name_may_match && rule.resource_names.contains(&access.name))
}

/// As `covers`, whatever the names are.
pub fn covers_some_name(rule: &Rule, access: &Access) -> bool {
    let lists =
        |list: &[Text], wanted: &Text| list.iter().any(|item| item == "*" || item == wanted);
    let url_matches = |url: &Text| {
        *url == access.url
            || url.ends_with('*') && access.url.starts_with(url.trim_end_matches('*'))
    };
    let resource_matches = |resource: &Text| match resource.split_once('/') {
        Some((base, sub)) => {
            !sub.is_empty() && sub == access.subresource && (base == "*" || base == access.resource)
        }
        None => resource == "*" || *resource == access.resource && access.subresource.is_empty(),
    };
    lists(&rule.verbs, &access.verb)
        && if access.url.is_empty() {
            lists(&rule.api_groups, &access.group) && rule.resources.iter().any(resource_matches)
        } else {
            rule.urls.iter().any(url_matches)
        }
}

pub fn count_covering(rules: &[Rule], access: &Access, test: Test) -> usize {
    rules
        .iter()
        .filter(|rule| covers(rule, access, test))
        .count()
}

pub fn any_covers(rules: &[Rule], access: &Access, test: Test) -> bool {
    rules.iter().any(|rule| covers(rule, access, test))
}

/// How many accesses `accesses` would give.
pub fn size(rules: &[Rule]) -> usize {
    let of_rule = |rule: &Rule| {
        let resources = rule.api_groups.len().saturating_mul(rule.resources.len());
        let targets = resources
            .saturating_mul(rule.resource_names.len().max(1))
            .saturating_add(rule.urls.len());
        targets.saturating_mul(rule.verbs.len())
    };
    rules.iter().map(of_rule).fold(0, usize::saturating_add)
}

/// Splits a rule into single accesses. Holding each, through whichever rules, is holding the rule.
pub fn accesses(rule: &Rule) -> Vec<Access> {
    let no_name = [Text::default()];
    let names: &[Text] = if rule.resource_names.is_empty() {
        &no_name
    } else {
        &rule.resource_names
    };
    let mut accesses = Vec::new();
    for verb in &rule.verbs {
        for group in &rule.api_groups {
            for resource in &rule.resources {
                accesses.extend(
                    names
                        .iter()
                        .map(|name| Access::new(verb, group, resource).named(name)),
                );
            }
        }
        accesses.extend(rule.urls.iter().map(|url| Access {
            verb: verb.clone(),
            url: url.clone(),
            ..Access::default()
        }));
    }
    accesses
}

fn collect<K: Ord, V: Ord>(
    pairs: impl IntoIterator<Item = (K, V)>,
) -> impl Iterator<Item = (K, Vec<V>)> {
    let mut groups: BTreeMap<K, BTreeSet<V>> = BTreeMap::new();
    pairs
        .into_iter()
        .for_each(|(key, value)| _ = groups.entry(key).or_default().insert(value));
    groups
        .into_iter()
        .map(|(key, values)| (key, values.into_iter().collect()))
}

/// Few rules that grant exactly these accesses.
pub fn fold<'a>(accesses: impl IntoIterator<Item = &'a Access>) -> Vec<Rule> {
    let names = collect(accesses.into_iter().map(|access| {
        let is_url = !access.url.is_empty();
        let target = if is_url {
            access.url.clone()
        } else {
            access.path()
        };
        (
            (is_url, access.group.clone(), target, access.verb.clone()),
            access.name.clone(),
        )
    }));
    let verbs = collect(names.map(|((is_url, group, target, verb), names)| {
        let names = if names.contains(&Text::default()) {
            Vec::new()
        } else {
            names
        };
        ((is_url, group, target, names), verb)
    }));
    let targets =
        collect(verbs.map(|((is_url, group, target, names), verbs)| {
            ((is_url, group, names, verbs), target)
        }));
    let rule = |((is_url, group, resource_names, verbs), targets)| match is_url {
        true => Rule {
            urls: targets,
            verbs,
            ..Rule::default()
        },
        false => Rule {
            api_groups: vec![group],
            resources: targets,
            resource_names,
            verbs,
            urls: Vec::new(),
        },
    };
    let mut rules: Vec<Rule> = targets.map(rule).collect();
    rules.sort();
    rules
}

/// Why the server would reject a rule.
pub fn invalidity(rule: &Rule, namespaced: bool) -> Option<&'static str> {
    let names_resources = !(rule.api_groups.is_empty()
        && rule.resources.is_empty()
        && rule.resource_names.is_empty());
    match rule.urls.is_empty() {
        _ if rule.verbs.is_empty() => Some("a rule has no verbs"),
        true if rule.api_groups.is_empty() => {
            Some("a rule has no apiGroups; the core group is \"\"")
        }
        true if rule.resources.is_empty() => Some("a rule has no resources"),
        false if namespaced => Some("a Role cannot grant nonResourceURLs"),
        false if names_resources => Some("a rule has both resources and nonResourceURLs"),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rule(resource: &str, names: &[&str]) -> Rule {
        let resource_names = names.iter().copied().map(Text::from).collect();
        Rule {
            api_groups: vec!["".into()],
            resources: vec![resource.into()],
            verbs: vec!["get".into()],
            resource_names,
            urls: vec![],
        }
    }

    fn holds(rule: &Rule, resource: &str, name: &str) -> bool {
        covers(
            rule,
            &Access::new("get", "", resource).named(name),
            Test::Escalation,
        )
    }

    #[test]
    fn a_wildcard_resource_covers_that_subresource_of_any() {
        assert!(holds(&rule("*/scale", &[]), "deployments/scale", ""));
        assert!(!holds(&rule("deployments/scale", &[]), "*/scale", ""));
    }

    #[test]
    fn a_wildcard_subresource_is_literal() {
        assert!(holds(&rule("pods/*", &[]), "pods/*", ""));
        assert!(!holds(&rule("pods/*", &[]), "pods/log", ""));
    }

    #[test]
    fn a_name_covers_only_itself() {
        assert!(holds(&rule("pods", &["a"]), "pods", "a"));
        assert!(!holds(&rule("pods", &["a"]), "pods", ""));
        assert!(!holds(&rule("pods", &["*"]), "pods", "a"));
    }

    #[test]
    fn the_empty_name_allows_a_request_but_grants_nothing() {
        assert!(covers(
            &rule("pods", &[""]),
            &Access::new("get", "", "pods"),
            Test::Authorizer
        ));
        assert!(!holds(&rule("pods", &[""]), "pods", ""));
    }

    #[test]
    fn folding_grants_no_more_and_no_less() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut all = Vec::new();
        for verb in ["get", "list"] {
            for resource in ["pods", "pods/log", "secrets"] {
                all.extend(["a", "b"].map(|name| Access::new(verb, "", resource).named(name)));
            }
        }
        for _ in 0..200 {
            let chosen: BTreeSet<Access> = all.iter().filter(|_| random.bool()).cloned().collect();
            assert_eq!(
                fold(&chosen)
                    .iter()
                    .flat_map(accesses)
                    .collect::<BTreeSet<_>>(),
                chosen
            );
        }
    }
}
