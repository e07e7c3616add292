//! RBAC taken apart into single permissions, and put together again.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde_json::{Value, json};

use crate::support::{Cluster, Identity, Request, documents, items, text};

/// One verb on one thing. Parts that it does not have are empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Permission {
    pub namespace: String,
    pub group: String,
    /// With its subresource; or a URL.
    pub resource: String,
    pub name: String,
    pub verb: String,
}

pub type Grant = BTreeSet<Permission>;

/// The permissions in a list of rules.
pub fn in_rules(rules: &Value, namespace: &str) -> Grant {
    let mut grant = Grant::new();
    for rule in items(rules) {
        let field = |name: &str| {
            items(&rule[name])
                .iter()
                .map(|item| text(item).to_owned())
                .collect::<Vec<_>>()
        };
        let or_blank = |list: Vec<String>| {
            if list.is_empty() {
                vec![String::new()]
            } else {
                list
            }
        };
        for group in or_blank(field("apiGroups")) {
            for resource in [field("resources"), field("nonResourceURLs")].concat() {
                for name in or_blank(field("resourceNames")) {
                    grant.extend(field("verbs").into_iter().map(|verb| Permission {
                        namespace: namespace.into(),
                        group: group.clone(),
                        resource: resource.clone(),
                        name: name.clone(),
                        verb,
                    }));
                }
            }
        }
    }
    grant
}

/// The permissions in the roles of a fix.
pub fn in_fix(yaml: &str) -> Grant {
    documents(yaml)
        .iter()
        .flat_map(|role| in_rules(&role["rules"], text(&role["metadata"]["namespace"])))
        .collect()
}

/// Grants exactly these permissions, and returns the paths of the objects that do so.
pub fn give(
    cluster: &Cluster,
    to: &Identity,
    grant: impl IntoIterator<Item = Permission>,
) -> Vec<String> {
    let mut rules = BTreeMap::<String, Vec<Value>>::new();
    for permission in grant {
        rules
            .entry(permission.namespace.clone())
            .or_default()
            .push(permission.rule());
    }
    let create = |(namespace, rules): (&String, &Vec<Value>)| {
        cluster.create_grant(
            &to.username,
            Some(namespace.as_str()).filter(|name| !name.is_empty()),
            &json!(rules),
        )
    };
    let paths = rules.iter().flat_map(create).collect();
    cluster.await_authorizer();
    paths
}

impl Permission {
    fn rule(&self) -> Value {
        let names: &[_] = if self.name.is_empty() {
            &[]
        } else {
            &[&self.name]
        };
        if self.resource.starts_with('/') {
            json!({"nonResourceURLs": [self.resource], "verbs": [self.verb]})
        } else {
            json!({"apiGroups": [self.group], "resources": [self.resource], "resourceNames": names, "verbs": [self.verb]})
        }
    }

    /// The same permission with `from` replaced in every name.
    pub fn renamed(&self, from: &str, to: &str) -> Self {
        let [namespace, group, name] =
            [&self.namespace, &self.group, &self.name].map(|part| part.replace(from, to));
        Self {
            namespace,
            group,
            name,
            ..self.clone()
        }
    }

    /// Whether the authorizer is asked for this permission on the way of `request`.
    pub fn serves(&self, request: &Request) -> bool {
        // An apply that creates is authorized as a create too, and logged as a patch alone.
        let creates = self.verb == "create" && request.verb == "patch" && request.status == 201;
        let resource = format!("{}/{}", request.resource, request.subresource);
        (self.verb == request.verb || creates)
            && self.group == request.group
            && self.resource == resource.trim_end_matches('/')
            && (self.namespace.is_empty() || self.namespace == request.namespace)
            && (self.name.is_empty() || self.name == request.name)
    }
}

impl fmt::Display for Permission {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let place = if self.namespace.is_empty() {
            "the cluster"
        } else {
            &self.namespace
        };
        write!(
            f,
            "{} {}.{} [{}] in {place}",
            self.verb, self.resource, self.group, self.name
        )
    }
}
