//! Whether a live grant outlives the changes, where the live RBAC cannot all be read.

use std::sync::Arc;

use hashbrown::HashSet;

use super::history::{Epoch, History};
use super::timeline::{Missing, Timeline};
use crate::model::{Change, Key, Object, Permission, Read, Rule, Scope, Who};
use crate::rbac::binding::role_given;
use crate::rbac::grant::ROLE_PREFIX;
use crate::rbac::rules::{Test, any_covers};
use crate::rbac::stock;

#[derive(Debug, PartialEq, Eq)]
pub enum Survival {
    Kept,
    Lost,
    Unsure,
    Pending,
}

/// Every rule that the changes could take from the user; none if that is not fully known.
pub fn rules_at_risk(timeline: &Timeline<'_>, who: &Who, epoch: Epoch) -> Option<HashSet<Rule>> {
    let history = &timeline.history;
    let identity = history.facts.identity_of(who);
    let (mut missing, mut rules) = (Missing::default(), HashSet::new());
    for &key in history
        .objects
        .keys()
        .filter(|key| history.change(key, epoch).is_some())
    {
        let Some(was) = missing.take(history.live(key)) else {
            continue;
        };
        let role = if was.role().is_some() {
            Some(key.clone())
        } else {
            role_given(&was, &key.scope, &identity)
        };
        if let Some(role) = role {
            rules.extend(timeline.live_rules(&role, &mut missing));
        }
    }
    let is_known = !missing.is_partial && !missing.is_pending && history.pending.release.is_none();
    is_known.then_some(rules)
}

/// Whether the binding and the role that grant a permission now still do at the epoch.
pub fn of_grant(
    history: &History<'_>,
    who: &Who,
    epoch: Epoch,
    (binding, role): &(Key, Key),
    permission: &Permission,
) -> Survival {
    let identity = history.facts.identity_of(who);
    let binds =
        |object: &Object| role_given(object, &binding.scope, &identity).as_ref() == Some(role);
    let of_binding = of_object(history, binding, epoch, binds);
    let of_role = of_object(history, role, epoch, |object| grants(object, permission));
    match (of_binding, of_role) {
        (Survival::Lost, _) | (_, Survival::Lost) => Survival::Lost,
        (Survival::Kept, Survival::Kept) if may_lose_a_member(history, role, epoch, permission) => {
            Survival::Unsure
        }
        (Survival::Kept, other) | (other, _) => other,
    }
}

fn grants(role: &Object, permission: &Permission) -> bool {
    role.role()
        .is_some_and(|role| any_covers(&role.rules, permission, Test::Authorizer))
}

fn of_object(
    history: &History<'_>,
    key: &Key,
    epoch: Epoch,
    still_serves: impl Fn(&Object) -> bool,
) -> Survival {
    let may_be_retired = history.pending.release.is_some() && !stock::has(key);
    if history.change(key, epoch).is_none() && !may_be_retired {
        return Survival::Kept;
    }
    match history.at(key, epoch) {
        Read::Found(object) if still_serves(&object) => Survival::Kept,
        Read::Found(object) if object.is_aggregated() => Survival::Unsure,
        Read::Found(_) | Read::Absent => Survival::Lost,
        Read::Forbidden | Read::Failed(_) => Survival::Unsure,
        Read::Pending => Survival::Pending,
    }
}

/// Whether `role` may be an aggregated one that has the permission from a ClusterRole which loses it.
fn may_lose_a_member(
    history: &History<'_>,
    role: &Key,
    epoch: Epoch,
    permission: &Permission,
) -> bool {
    // The roles of a fix never aggregate.
    if role.kind != "ClusterRole" || role.name.starts_with(ROLE_PREFIX) {
        return false;
    }
    let changed = history.changed("ClusterRole", &Scope::Cluster, epoch);
    if !changed
        .iter()
        .any(|change| change.key != *role && may_stop_giving(history, change, permission))
    {
        return false;
    }
    match history.live(role) {
        Read::Found(live) => live.is_aggregated(),
        Read::Absent | Read::Forbidden | Read::Failed(_) | Read::Pending => {
            stock::get(role).is_none_or(|built_in| built_in.is_aggregated())
        }
    }
}

/// Whether a ClusterRole may give the permission to an aggregated role now, and no longer after its change.
fn may_stop_giving(history: &History<'_>, change: &Change, permission: &Permission) -> bool {
    let new = change.becomes.as_ref();
    match history.live(&change.key) {
        Read::Found(was) => {
            let still_gives = |new: &Arc<Object>| {
                grants(new, permission) && new.metadata.labels == was.metadata.labels
            };
            grants(&was, permission)
                && !was.metadata.labels.is_empty()
                && !new.is_some_and(still_gives)
        }
        Read::Absent => false,
        Read::Forbidden | Read::Failed(_) | Read::Pending => new.is_some_and(|new| {
            !grants(new, permission)
                && new
                    .metadata
                    .labels
                    .keys()
                    .any(|key| key.contains("aggregate"))
        }),
    }
}
