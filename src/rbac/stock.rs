//! What a stock Kubernetes comes with: its APIs, roles and bindings. Tests compare both tables with a real server.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use super::aggregation::{ClusterRoles, aggregated_rules};
use super::binding::{rbac_key, role_given};
use crate::model::{Api, Catalog, Detail, Identity, Key, Object, Objects, Query, Rule, Scope};

/// The major and minor version that the tables are of.
pub const VERSION: (u8, u8) = (1, 34);

pub static CATALOG: LazyLock<Catalog> = LazyLock::new(|| {
    let api = |line: &str| Arc::new(serde_json::from_str::<Api>(line).expect("a valid table"));
    let mut catalog = Catalog::default();
    catalog.extend(include_str!("stock/apis.jsonl").lines().map(api));
    catalog
});

pub static RBAC: LazyLock<BTreeMap<Key, Arc<Object>>> = LazyLock::new(|| {
    let parse = |line: &str| Object::new(&serde_json::from_str(line)?).map(Arc::new);
    let objects: Vec<Arc<Object>> = include_str!("stock/rbac.jsonl")
        .lines()
        .map(parse)
        .collect::<anyhow::Result<_>>()
        .expect("a valid table");
    let cluster_roles = ClusterRoles::new(&objects);
    let filled = |object: &Arc<Object>| {
        let mut filled = Object::clone(object);
        if let Detail::Role(role) = &mut filled.detail
            && role.aggregates.is_some()
        {
            role.rules = aggregated_rules(object, &[&cluster_roles]);
        }
        (rbac_key(object, ""), Arc::new(filled))
    };
    objects.iter().map(filled).collect()
});

/// The rules that the default bindings give to the identity in `scope`.
pub fn rules_of(identity: &Identity, scope: &Scope) -> Vec<Rule> {
    let in_scope = RBAC.iter().filter(|(key, _)| key.scope.contains(scope));
    let roles = in_scope
        .filter_map(|(key, object)| RBAC.get(&role_given(object, &key.scope, identity)?)?.role());
    roles.flat_map(|role| role.rules.clone()).collect()
}

/// The default roles or bindings that a read asks for.
pub fn find(query: &Query) -> Objects {
    let asked = RBAC.iter().filter(|(key, _)| {
        key.kind == query.kind
            && query.scope.contains(&key.scope)
            && (query.name.is_empty() || query.name == key.name)
    });
    asked.map(|(_, object)| object.clone()).collect()
}

/// What holds for a built-in role on every supported version.
pub enum Certain {
    Exactly(Vec<Rule>),
    /// Other roles and newer versions add to these.
    AtLeast(Vec<Rule>),
}

/// From the widest; each holds all of the next.
const USER_FACING: [&str; 3] = ["admin", "edit", "view"];

const UNCHANGING: [&str; 5] = [
    "cluster-admin",
    "extension-apiserver-authentication-reader",
    "system:auth-delegator",
    "system:discovery",
    "system:public-info-viewer",
];

/// Joined the user-facing roles after the oldest supported version.
const LATE_GROUPS: [&str; 2] = ["coordination.k8s.io", "resource.k8s.io"];

pub fn certain(role: &Key) -> Option<Certain> {
    let mut rules = RBAC.get(role)?.role()?.rules.clone();
    if UNCHANGING.contains(&role.name.as_str()) {
        return Some(Certain::Exactly(rules));
    }
    rules.retain(|rule| {
        !rule
            .api_groups
            .iter()
            .any(|group| LATE_GROUPS.contains(&group.as_str()))
    });
    USER_FACING
        .contains(&role.name.as_str())
        .then_some(Certain::AtLeast(rules))
}

/// Whether whoever is bound to `wider` holds every rule of `role`, whatever those are.
pub fn includes(wider: &Key, role: &Key) -> bool {
    let rank = |key: &Key| {
        USER_FACING
            .iter()
            .position(|name| key.kind == "ClusterRole" && key.name == *name)
    };
    wider == role
        || rank(wider)
            .zip(rank(role))
            .is_some_and(|(wider, role)| wider <= role)
}

pub fn is_built_in_group(group: &str) -> bool {
    !CATALOG.group(group).is_empty()
}
