//! The rules that a role would have if a set of roles and bindings were in the cluster.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::facts::Facts;
use crate::model::{Key, Object, RBAC_GROUP, Read, Reader, Rule, Scope};
use crate::rbac::binding::aggregated_rules;
use crate::rbac::given::{Grant, Rbac};
use crate::rbac::stock;

/// The rules of the role of a grant in `set`. None if they are not known.
pub fn rules_behind(grant: &Grant, set: &Rbac, facts: &Facts) -> Option<Vec<Rule>> {
    let Some(role) = &grant.role_object else {
        let mut rules = match facts.get(&grant.role, Reader::Anyone) {
            Read::Found(role) => role.role()?.rules.clone(),
            Read::Absent => Vec::new(),
            Read::Forbidden if !grant.rules.is_empty() => grant.rules.clone(),
            Read::Forbidden => stock::RBAC.get(&grant.role)?.role()?.rules.clone(),
            Read::Failed(_) | Read::Pending => return None,
        };
        rules.extend(added_by_members(&grant.role, set.objects().values(), facts));
        return Some(rules);
    };
    rules_of_role_in(role, set, facts)
}

/// The rules of a role in `set`. An aggregated one also gathers from the cluster. None if they are not known.
pub fn rules_of_role_in(role: &Object, set: &Rbac, facts: &Facts) -> Option<Vec<Rule>> {
    if role.role()?.aggregates.is_none() {
        return Some(role.role()?.rules.clone());
    }
    let own = set.objects().values();
    match facts.list(RBAC_GROUP, "ClusterRole", &Scope::Cluster, Reader::Anyone) {
        Read::Found(live) => Some(gathered(role, live.iter().chain(own))),
        // With no member in sight, they are all among the roles that may not be read.
        Read::Absent | Read::Forbidden => {
            Some(gathered(role, stock::RBAC.values().chain(own))).filter(|rules| !rules.is_empty())
        }
        Read::Failed(_) | Read::Pending => None,
    }
}

/// What the ClusterRoles among `members` would add to an aggregated role of the cluster's, such as `view`.
pub fn added_by_members<'a>(
    role: &Key,
    members: impl Iterator<Item = &'a Arc<Object>>,
    facts: &Facts,
) -> Vec<Rule> {
    let members: Vec<_> = members
        .filter(|member| member.kind == "ClusterRole")
        .cloned()
        .collect();
    if members.is_empty() || role.kind != "ClusterRole" {
        return Vec::new();
    }
    let role = match stock::RBAC.get(role) {
        Some(stock) => stock.clone(),
        None => match facts.for_hints().get(role, Reader::Anyone) {
            Read::Found(live) => live,
            Read::Absent | Read::Forbidden | Read::Failed(_) | Read::Pending => return Vec::new(),
        },
    };
    // `admin` gathers through `edit`, and `edit` through `view`.
    let gatherers = stock::RBAC
        .values()
        .filter(|stock| stock.role().is_some_and(|role| role.aggregates.is_some()));
    gathered(&role, gatherers.chain(&members))
}

/// Of two ClusterRoles with one name, the later stands.
fn gathered<'a>(role: &Object, objects: impl Iterator<Item = &'a Arc<Object>>) -> Vec<Rule> {
    let cluster_roles = objects.filter(|object| object.kind == "ClusterRole");
    let by_name: BTreeMap<_, _> = cluster_roles
        .map(|object| (&object.metadata.name, object.clone()))
        .collect();
    aggregated_rules(role, &Vec::from_iter(by_name.into_values()))
}
