//! Does a rule cover an access; and rules to accesses and back.

mod lookup;

use std::collections::{BTreeMap, BTreeSet};

use crate::model::{Access, Catalog, Rule, Text};

/// The server has two tests, and they differ on one odd rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Test {
    /// Whether a request goes through. One without a name matches the name `""`.
    Authorizer,
    /// Whether the identity may grant it. Only a rule without names covers an access without one.
    Escalation,
}

/// Whether the rule allows the access. A `*` in the access is literal, so only a `*` in the rule covers it.
///
/// A rule is the product of its lists, and an access is one element of such a product. So the rule covers the access
/// exactly if each list covers its part.
pub fn covers(rule: &Rule, access: &Access, test: Test) -> bool {
    covers_some_name(rule, access) && covers_name(rule, access, test)
}

/// As `covers`, whatever the names are.
pub fn covers_some_name(rule: &Rule, access: &Access) -> bool {
    let covers_target = if access.url.is_empty() {
        lists(&rule.api_groups, &access.group) && covers_resource(rule, access)
    } else {
        covers_url(rule, access)
    };
    covers_target && lists(&rule.verbs, &access.verb)
}

pub(super) fn lists(list: &[Text], wanted: &str) -> bool {
    list.iter().any(|item| item == "*" || item == wanted)
}

/// `*` covers subresources too, and `*/scale` that subresource of anything. `pods/*` is no wildcard.
fn covers_resource(rule: &Rule, access: &Access) -> bool {
    rule.resources
        .iter()
        .any(|path| match path.split_once('/') {
            Some((resource, subresource)) => {
                !subresource.is_empty()
                    && subresource == access.subresource
                    && (resource == "*" || resource == access.resource)
            }
            None => path == "*" || *path == access.resource && access.subresource.is_empty(),
        })
}

fn covers_url(rule: &Rule, access: &Access) -> bool {
    let is_prefix =
        |url: &Text| url.ends_with('*') && access.url.starts_with(url.trim_end_matches('*'));
    rule.urls
        .iter()
        .any(|url| *url == access.url || is_prefix(url))
}

fn covers_name(rule: &Rule, access: &Access, test: Test) -> bool {
    if !access.url.is_empty() || rule.resource_names.is_empty() {
        return true;
    }
    let may_match = test == Test::Authorizer || !access.name.is_empty();
    may_match && rule.resource_names.contains(&access.name)
}

/// Whether some request falls under both, where each `*` stands for anything and no name for any name.
pub fn overlap(first: &Access, second: &Access) -> bool {
    let meet = |a: &Text, b: &Text| a == b || a == "*" || b == "*";
    let is_everything = |access: &Access| access.resource == "*" && access.subresource.is_empty();
    let urls_meet = |a: &Text, b: &Text| {
        a == b
            || a.strip_suffix('*')
                .is_some_and(|prefix| b.starts_with(prefix))
    };
    if !meet(&first.verb, &second.verb) || first.url.is_empty() != second.url.is_empty() {
        return false;
    }
    if !first.url.is_empty() {
        return urls_meet(&first.url, &second.url) || urls_meet(&second.url, &first.url);
    }
    meet(&first.group, &second.group)
        && meet(&first.resource, &second.resource)
        && (first.subresource == second.subresource
            || is_everything(first)
            || is_everything(second))
        && (first.name == second.name || first.name.is_empty() || second.name.is_empty())
}

/// For one question. A `RuleSet` answers many.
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
    let rule = |((is_url, group, resource_names, verbs), targets)| {
        if is_url {
            Rule {
                urls: targets,
                verbs,
                ..Rule::default()
            }
        } else {
            Rule {
                api_groups: vec![group],
                resources: targets,
                resource_names,
                verbs,
                urls: Vec::new(),
            }
        }
    };
    let mut rules: Vec<Rule> = targets.map(rule).collect();
    rules.sort();
    rules
}

/// Whether only a ClusterRoleBinding can grant the access.
pub fn needs_cluster_binding(catalog: &Catalog, access: &Access) -> bool {
    // These are asked in a namespace although the resource has none.
    let is_asked_in_a_namespace = match access.resource.as_str() {
        "namespaces" => !["list", "watch"].contains(&access.verb.as_str()),
        "clusterroles" => ["bind", "*"].contains(&access.verb.as_str()),
        "podsecuritypolicies" | "securitycontextconstraints" => true,
        _ => access.verb == "use",
    };
    let is_cluster_scoped = catalog
        .resource(&access.group, &access.resource)
        .is_some_and(|api| !api.namespaced);
    !access.url.is_empty() || is_cluster_scoped && !is_asked_in_a_namespace
}

/// Why the server would reject a rule.
pub fn invalidity(rule: &Rule, namespaced: bool) -> Option<&'static str> {
    let names_resources = !(rule.api_groups.is_empty()
        && rule.resources.is_empty()
        && rule.resource_names.is_empty());
    if rule.verbs.is_empty() {
        Some("a rule has no verbs")
    } else if rule.urls.is_empty() && rule.api_groups.is_empty() {
        Some("a rule has no apiGroups; the core group is \"\"")
    } else if rule.urls.is_empty() && rule.resources.is_empty() {
        Some("a rule has no resources")
    } else if !rule.urls.is_empty() && namespaced {
        Some("a Role cannot grant nonResourceURLs")
    } else if !rule.urls.is_empty() && names_resources {
        Some("a rule has both resources and nonResourceURLs")
    } else {
        None
    }
}

#[cfg(test)]
mod tests;
