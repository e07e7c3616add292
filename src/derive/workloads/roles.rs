//! The rules that a role would have if a set of roles and bindings were in the cluster.

use std::sync::Arc;

use crate::derive::request;
use crate::facts::Facts;
use crate::model::{
    Access, Key, Object, Permission, RBAC_GROUP, Read, Reader, Requirement, Rule, Scope,
};
use crate::rbac::aggregation::{ClusterRoles, aggregated_rules};
use crate::rbac::given::{Given, Grant, Rbac};
use crate::rbac::stock;

/// The rules of a role, as far as they can be seen.
pub struct Seen {
    pub rules: Vec<Rule>,
    pub is_whole: bool,
}

impl Seen {
    fn whole(rules: Vec<Rule>) -> Self {
        Self {
            rules,
            is_whole: true,
        }
    }

    fn partial(rules: Vec<Rule>) -> Self {
        Self {
            rules,
            is_whole: false,
        }
    }
}

fn own_rules(role: &Object) -> Vec<Rule> {
    role.role()
        .map(|role| role.rules.clone())
        .unwrap_or_default()
}

/// The rules of the role of a grant in `set`.
pub fn rules_behind(grant: &Grant, set: &Rbac, facts: &Facts) -> Seen {
    if let Some(role) = &grant.role_object {
        return rules_of_role_in(role, set, facts);
    }
    let mut seen = match (
        facts.get(&grant.role, Reader::Anyone),
        stock::get(&grant.role),
    ) {
        (Read::Found(role), _) => Seen::whole(own_rules(&role)),
        (Read::Absent, _) => return Seen::whole(Vec::new()),
        (Read::Forbidden, Some(built_in)) => Seen {
            rules: if grant.rules.is_empty() {
                own_rules(built_in)
            } else {
                grant.rules.clone()
            },
            is_whole: !built_in.is_aggregated(),
        },
        (Read::Forbidden | Read::Failed(_) | Read::Pending, _) => return Seen::partial(Vec::new()),
    };
    seen.rules
        .extend(added_by_members(&grant.role, set.objects().values(), facts).rules);
    seen
}

/// The rules of a role in `set`. An aggregated one also gathers from the cluster.
pub fn rules_of_role_in(role: &Object, set: &Rbac, facts: &Facts) -> Seen {
    if !role.is_aggregated() {
        return Seen::whole(own_rules(role));
    }
    let gathered = |beneath: &ClusterRoles| aggregated_rules(role, &[beneath, set.cluster_roles()]);
    match facts.list(RBAC_GROUP, "ClusterRole", &Scope::Cluster, Reader::Anyone) {
        Read::Found(live) => Seen::whole(gathered(&ClusterRoles::new(live.iter()))),
        Read::Absent | Read::Forbidden | Read::Failed(_) | Read::Pending => {
            Seen::partial(gathered(stock::cluster_roles()))
        }
    }
}

/// The request without which `rules_behind` sees only a part.
pub fn read_behind(grant: &Grant) -> Option<Permission> {
    let role = &grant.role;
    let resource = format!("{}s", role.kind.to_lowercase());
    let access = match (&grant.role_object, stock::get(role)) {
        (Some(known), _) | (None, Some(known)) if !known.is_aggregated() => return None,
        (Some(_), _) => Access::new("list", RBAC_GROUP, &resource),
        (None, _) => Access::new("get", RBAC_GROUP, &resource).named(&role.name),
    };
    Some(request(access, &role.scope))
}

/// Whether the input gives the account the same role, and so also those of its rules that cannot be seen.
pub fn is_given_alike(grant: &Grant, given: &Given) -> bool {
    let selectors = |grant: &Grant| {
        let role = grant.role_object.as_ref();
        role.map(|role| role.body()["aggregationRule"].take())
    };
    let mut alike = given.grants_like(grant);
    alike.any(|own| selectors(own) == selectors(grant))
}

/// Whoever is bound to a built-in role holds all of it, and an access review can show that binding.
pub fn binding_to_built_in(grant: &Grant) -> Option<Requirement> {
    let is_built_in = grant.role_object.is_none() && stock::has(&grant.role);
    is_built_in.then(|| Requirement::BoundTo(grant.role.clone(), grant.binding.scope.clone()))
}

/// Stands for the rules that cannot be seen. `way_out` is added to the reason.
pub fn unseen_rules(grant: &Grant, way_out: &str) -> Requirement {
    let why = match grant.role_object {
        Some(_) => format!("{} {UNSEEN_MEMBERS}{way_out}", grant.role),
        None => format!("the rules of {} may not be read{way_out}", grant.role),
    };
    let unseen = Requirement::Unverifiable(why.into());
    match binding_to_built_in(grant) {
        Some(bound) => Requirement::Any {
            options: vec![unseen, bound],
            grant: 0,
        },
        None => unseen,
    }
}

pub const UNSEEN_MEMBERS: &str = "gathers rules from ClusterRoles that may not be listed";

/// What the ClusterRoles among `members` would add to an aggregated role of the cluster's, such as `view`.
pub fn added_by_members<'a>(
    role: &Key,
    members: impl Iterator<Item = &'a Arc<Object>>,
    facts: &Facts,
) -> Seen {
    let members: Vec<_> = members
        .filter(|member| member.kind == "ClusterRole" && !member.metadata.labels.is_empty())
        .cloned()
        .collect();
    if members.is_empty() || role.kind != "ClusterRole" {
        return Seen::whole(Vec::new());
    }
    let role = match stock::get(role) {
        Some(stock) => stock.clone(),
        None => match facts.for_hints().get(role, Reader::Anyone) {
            Read::Found(live) => live,
            Read::Absent => return Seen::whole(Vec::new()),
            Read::Forbidden | Read::Failed(_) | Read::Pending => return Seen::partial(Vec::new()),
        },
    };
    if !role.is_aggregated() {
        return Seen::whole(Vec::new());
    }
    // `admin` gathers through `edit`, and `edit` through `view`.
    let gatherers = stock::user_facing_roles();
    let all = ClusterRoles::new(gatherers.iter().chain(&members));
    Seen::whole(aggregated_rules(&role, &[&all]))
}
