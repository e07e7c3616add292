//! What a stock Kubernetes comes with: its APIs, roles and bindings. Tests compare both tables with a real server.

mod objects;

use std::sync::{Arc, LazyLock};

use self::objects::matching;
pub use self::objects::{cluster_roles, get, has};
use super::binding::role_given;
use crate::model::{Api, Catalog, Identity, Key, Objects, Query, Rule, Scope};

/// The major and minor version that the tables are of.
pub const VERSION: (u8, u8) = (1, 34);

pub static CATALOG: LazyLock<Catalog> = LazyLock::new(|| {
    let api = |line: &str| Arc::new(serde_json::from_str::<Api>(line).expect("a valid table"));
    let mut catalog = Catalog::default();
    catalog.extend(include_str!("stock/apis.jsonl").lines().map(api));
    catalog
});

/// The rules that the default bindings give to the identity in `scope`.
pub fn rules_of(identity: &Identity, scope: &Scope) -> Vec<Rule> {
    let in_scope = matching(|key| key.kind.ends_with("Binding") && key.scope.contains(scope));
    let roles = in_scope
        .filter_map(|(key, object)| get(&role_given(object, &key.scope, identity)?)?.role());
    roles.flat_map(|role| role.rules.clone()).collect()
}

/// The default roles or bindings that a read asks for.
pub fn find(query: &Query) -> Objects {
    let asked = matching(|key| {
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

/// The only default roles that are aggregated.
pub fn user_facing_roles() -> Objects {
    let roles =
        matching(|key| key.kind == "ClusterRole" && USER_FACING.contains(&key.name.as_str()));
    roles.map(|(_, role)| role.clone()).collect()
}

pub fn certain(role: &Key) -> Option<Certain> {
    let mut rules = get(role)?.role()?.rules.clone();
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_user_facing_roles_are_aggregated() {
        let aggregated = matching(|_| true)
            .map(|(_, object)| object)
            .filter(|object| object.is_aggregated());
        let names = Vec::from_iter(aggregated.map(|role| role.metadata.name.as_str()));
        assert_eq!(names, USER_FACING);
    }
}
