//! An AppProject: whom Argo CD acts as, and what it refuses to sync whatever RBAC allows.

use anyhow::{Context, Result, ensure};
use regex::Regex;
use serde::Deserialize;
use serde::de::Error;

use crate::model::lenient::{self, or_default};
use crate::model::{Code, Finding, Key, Object, Scope, Text};

const IN_CLUSTER: (&str, &str) = ("in-cluster", "https://kubernetes.default.svc");

/// An Application's `spec.destination`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Destination {
    #[serde(deserialize_with = "lenient::text")]
    pub server: Text,
    #[serde(deserialize_with = "lenient::text")]
    pub name: Text,
    #[serde(deserialize_with = "lenient::text")]
    pub namespace: Text,
}

impl Destination {
    /// Only Argo CD knows the URL of a cluster that it is given by name.
    fn url(&self) -> Option<&str> {
        if !self.server.is_empty() {
            Some(&self.server)
        } else if self.name == IN_CLUSTER.0 {
            Some(IN_CLUSTER.1)
        } else {
            None
        }
    }

    /// The URL or name of the cluster, unless it is the one that Argo CD runs in.
    pub fn remote_cluster(&self) -> Option<&str> {
        let cluster = self.url().unwrap_or(&self.name);
        (!cluster.is_empty() && cluster != IN_CLUSTER.1).then_some(cluster)
    }
}

/// A glob, in which `*` takes slashes too.
#[derive(Debug, Default)]
struct Pattern {
    text: Text,
    /// None for a pattern that is left out.
    regex: Option<Regex>,
}

impl Pattern {
    fn new(text: &str) -> Result<Self> {
        let (mut expression, mut braces, mut is_in_class) = (String::new(), 0, false);
        for character in text.strip_prefix('!').unwrap_or(text).chars() {
            match character {
                '\\' => anyhow::bail!("a backslash in the pattern {text} is not modelled"),
                '!' if is_in_class && expression.ends_with('[') => expression.push('^'),
                '-' if is_in_class => expression.push('-'),
                '[' | ']' => {
                    is_in_class = character == '[';
                    expression.push(character);
                }
                '*' if !is_in_class => expression.push_str(".*"),
                '?' if !is_in_class => expression.push('.'),
                '{' if !is_in_class => {
                    braces += 1;
                    expression.push('(');
                }
                ',' if braces > 0 => expression.push('|'),
                '}' if braces > 0 => {
                    braces -= 1;
                    expression.push(')');
                }
                other => expression.push_str(&regex::escape(other.encode_utf8(&mut [0; 4]))),
            }
        }
        let regex = Regex::new(&format!("^(?:{expression})$")).ok();
        let regex = regex.with_context(|| format!("{text} is no valid pattern"))?;
        Ok(Self {
            text: text.into(),
            regex: Some(regex),
        })
    }

    fn is_negated(&self) -> bool {
        self.text.starts_with('!')
    }

    /// Only among the destinations does `!` negate.
    fn matches(&self, name: &str) -> bool {
        !self.is_negated() && self.permits(name)
    }

    fn permits(&self, name: &str) -> bool {
        let is_match = self
            .regex
            .as_ref()
            .map_or(name.is_empty(), |regex| regex.is_match(name));
        is_match != self.is_negated()
    }
}

impl<'de> Deserialize<'de> for Pattern {
    fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Self::new(&lenient::text(from)?).map_err(D::Error::custom)
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct AccountEntry {
    server: Pattern,
    namespace: Pattern,
    default_service_account: Text,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct DestinationEntry {
    server: Pattern,
    name: Pattern,
    namespace: Pattern,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct KindEntry {
    group: Pattern,
    kind: Pattern,
    name: Pattern,
}

/// An AppProject's `spec`. Its other fields are about repositories, people and times of day.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Project {
    #[serde(skip)]
    name: Text,
    #[serde(deserialize_with = "or_default")]
    destination_service_accounts: Vec<AccountEntry>,
    #[serde(deserialize_with = "or_default")]
    destinations: Vec<DestinationEntry>,
    #[serde(deserialize_with = "or_default")]
    cluster_resource_whitelist: Vec<KindEntry>,
    #[serde(deserialize_with = "or_default")]
    cluster_resource_blacklist: Vec<KindEntry>,
    /// None permits every kind.
    namespace_resource_whitelist: Option<Vec<KindEntry>>,
    #[serde(deserialize_with = "or_default")]
    namespace_resource_blacklist: Vec<KindEntry>,
}

impl Project {
    pub fn new(object: &Object) -> Result<Self> {
        let spec: Option<Self> = lenient::typed(&object.body()["spec"]).context("spec")?;
        Ok(Self {
            name: object.metadata.name.clone(),
            ..spec.unwrap_or_default()
        })
    }

    /// The ServiceAccount of the first entry that matches, or why none can be named. `own_namespace` is the
    /// Application's.
    pub fn account(
        &self,
        destination: &Destination,
        own_namespace: &str,
    ) -> Result<Result<Key, String>> {
        let project = &self.name;
        for entry in &self.destination_service_accounts {
            if !entry.namespace.matches(&destination.namespace) {
                continue;
            }
            match destination.url() {
                Some(url) if !entry.server.matches(url) => continue,
                None if entry.server.text != "*" => {
                    return Ok(Err(format!(
                        "AppProject {project} chooses the account by the cluster's URL, which the destination does not give"
                    )));
                }
                Some(_) | None => {}
            }
            let account = &entry.default_service_account;
            ensure!(
                !account.trim().is_empty()
                    && !account.contains(['!', '*', '[', ']', '{', '}', '\\', '/']),
                "AppProject {project} has the invalid defaultServiceAccount \"{account}\", which fails every sync"
            );
            let beside = if destination.namespace.is_empty() {
                own_namespace
            } else {
                &destination.namespace
            };
            let (namespace, name) = account.split_once(':').unwrap_or((beside, account));
            return Ok(if namespace.is_empty() {
                Err(format!(
                    "the ServiceAccount {name} is in the Application's own namespace, which it does not give"
                ))
            } else {
                Ok(Key::service_account(&Scope::of(namespace), name))
            });
        }
        Ok(Err(format!(
            "no destinationServiceAccounts entry of AppProject {project} matches its destination, so a sync fails or runs as the controller"
        )))
    }

    /// A denial is certain. What is only not permitted is a warning, since a global project may add to those lists.
    pub fn objection(&self, key: &Key, destination: &Destination) -> Option<Finding> {
        let is_listed = |list: &[KindEntry]| {
            list.iter().any(|entry| {
                let has_name = !key.scope.is_cluster()
                    || entry.name.text.is_empty()
                    || entry.name.matches(&key.name);
                entry.group.matches(&key.group) && entry.kind.matches(&key.kind) && has_name
            })
        };
        let (lists, whitelist, blacklist) = match key.scope {
            Scope::Cluster => (
                "clusterResource",
                Some(&self.cluster_resource_whitelist),
                &self.cluster_resource_blacklist,
            ),
            Scope::Namespace(_) => (
                "namespaceResource",
                self.namespace_resource_whitelist.as_ref(),
                &self.namespace_resource_blacklist,
            ),
        };
        let (project, kind) = (&self.name, &key.kind);
        if is_listed(blacklist) {
            let message =
                format!("the {lists}Blacklist of AppProject {project} denies this {kind}");
            return Some(Finding::error(Code::ProjectForbids, message));
        }
        let message = if whitelist.is_some_and(|list| !is_listed(list)) {
            format!("the {lists}Whitelist of AppProject {project} does not have this {kind}")
        } else {
            let namespace = key
                .scope
                .namespace()
                .filter(|name| !self.permits(name, destination))?;
            format!("the destinations of AppProject {project} do not permit namespace {namespace}")
        };
        let hint = "the sync fails unless a global project permits it";
        Some(Finding::warning(Code::ProjectForbids, message).with_hint(hint))
    }

    fn permits(&self, namespace: &str, destination: &Destination) -> bool {
        // The Application gives the cluster's URL or its name, and an entry may use the other.
        let may_be_for_the_cluster = |entry: &&DestinationEntry| {
            !entry.name.text.is_empty()
                || destination
                    .url()
                    .is_none_or(|url| entry.server.permits(url))
        };
        let mut entries = self.destinations.iter().filter(may_be_for_the_cluster);
        let denies = |entry: &DestinationEntry| {
            entry.namespace.is_negated() && !entry.namespace.permits(namespace)
        };
        !entries.clone().any(denies) && entries.any(|entry| entry.namespace.permits(namespace))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_is_a_glob() {
        for (pattern, name, is_match) in [
            ("https://*", "https://a.example/b", true),
            ("team-?", "team-a", true),
            ("team-?", "team-ab", false),
            ("{dev,prod}-[a-c]", "prod-b", true),
            ("{dev,prod}-[!a-c]", "prod-b", false),
            ("a.b", "axb", false),
            ("*", "", true),
            ("!a", "b", false),
        ] {
            assert_eq!(
                Pattern::new(pattern).unwrap().matches(name),
                is_match,
                "{pattern}"
            );
        }
        assert!(Pattern::new("team-[a").is_err());
    }
}
