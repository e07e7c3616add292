//! The default roles and bindings. Most runs need one or two, so each is parsed when it is first asked for.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, OnceLock};

use serde::Deserialize;

use crate::model::{Detail, Key, Object, RBAC_GROUP, Scope};
use crate::rbac::aggregation::{ClusterRoles, aggregated_rules};

struct Entry {
    line: &'static str,
    object: OnceLock<Arc<Object>>,
}

static TABLE: LazyLock<BTreeMap<Key, Entry>> = LazyLock::new(|| {
    let entry = |line| {
        let object = OnceLock::new();
        (key_in(line), Entry { line, object })
    };
    include_str!("rbac.jsonl").lines().map(entry).collect()
});

/// As they are written, before any has gathered its rules.
static CLUSTER_ROLES: LazyLock<ClusterRoles> = LazyLock::new(|| {
    let entries = TABLE.iter().filter(|(key, _)| key.kind == "ClusterRole");
    let roles: Vec<Arc<Object>> = entries.map(|(_, entry)| entry.parse().into()).collect();
    ClusterRoles::new(&roles)
});

fn key_in(line: &str) -> Key {
    #[derive(Deserialize)]
    struct Head<'a> {
        kind: &'a str,
        metadata: Names<'a>,
    }
    #[derive(Deserialize)]
    struct Names<'a> {
        name: &'a str,
        #[serde(default)]
        namespace: &'a str,
    }
    let Head { kind, metadata } = serde_json::from_str(line).expect("a valid table");
    let scope = Scope::from_field(metadata.namespace);
    Key::new(RBAC_GROUP, kind, &scope, metadata.name)
}

impl Entry {
    fn parse(&self) -> Object {
        let body = serde_json::from_str(self.line).expect("a valid table");
        Object::new(&body).expect("a valid table")
    }

    fn object(&self) -> &Arc<Object> {
        self.object.get_or_init(|| {
            let mut object = self.parse();
            if object.is_aggregated() {
                let rules = aggregated_rules(&object, &[&CLUSTER_ROLES]);
                if let Detail::Role(role) = &mut object.detail {
                    role.rules = rules;
                }
            }
            Arc::new(object)
        })
    }
}

pub fn has(key: &Key) -> bool {
    TABLE.contains_key(key)
}

/// An aggregated role comes with the rules that it gathers.
pub fn get(key: &Key) -> Option<&'static Arc<Object>> {
    TABLE.get(key).map(Entry::object)
}

pub fn matching(
    is_wanted: impl Fn(&Key) -> bool,
) -> impl Iterator<Item = (&'static Key, &'static Arc<Object>)> {
    let entries = TABLE.iter().filter(move |(key, _)| is_wanted(key));
    entries.map(|(key, entry)| (key, entry.object()))
}

pub fn cluster_roles() -> &'static ClusterRoles {
    &CLUSTER_ROLES
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rbac::binding::rbac_key;

    #[test]
    fn each_line_is_found_under_the_key_of_its_object() {
        assert_eq!(TABLE.len(), include_str!("rbac.jsonl").lines().count());
        for (key, object) in matching(|_| true) {
            assert_eq!(*key, rbac_key(object, ""));
        }
    }
}
