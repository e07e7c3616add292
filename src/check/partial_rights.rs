//! What can be told of an identity's rights where a need is no one permission: some name, some part, or a whole role.

use std::rc::Rc;

use super::answer::Answer;
use super::rights::{NOT_VISIBLE, Rights, given};
use super::timeline::View;
use crate::model::{Access, Key, Permission, RBAC_GROUP, Read, Reader, Rule, Scope, Who};
use crate::rbac::binding::{self, binding_kind, role_given};
use crate::rbac::rules::{self, Test, any_covers, covers_some_name};
use crate::rbac::stock;

impl Rights<'_> {
    /// False only if the rules show that it is held for no name at all.
    pub fn may_hold_for_some_name(&self, who: &Who, permission: &Permission) -> bool {
        match self.facts.rules(who, &permission.scope) {
            Read::Found(live) => live
                .rules
                .near(permission)
                .any(|rule| covers_some_name(rule, permission)),
            Read::Absent | Read::Forbidden | Read::Failed(_) | Read::Pending => true,
        }
    }

    /// Whether RBAC gives the user some part of the permission, beyond what the default bindings give.
    pub fn holds_part_of(&self, who: &Who, permission: &Permission, moment: usize) -> Answer {
        let by_default = stock::rules_of(&self.facts.identity_of(who), &permission.scope);
        let has_part = |rule: &Rule| {
            let is_part = |held: &Access| {
                rules::overlap(held, permission) && !any_covers(&by_default, held, Test::Authorizer)
            };
            rules::accesses(rule).iter().any(is_part)
        };
        let live = match self.facts.rules(who, &permission.scope) {
            Read::Forbidden => None,
            Read::Found(live) => Some(live),
            unanswered => return given(unanswered, who, |_| Answer::Pending),
        };
        if let Some(live) = live
            .as_ref()
            .filter(|_| self.timeline.epoch(who, moment).is_none())
        {
            return Answer::from_bool(live.rules.near(permission).any(has_part));
        }
        let epoch = self.timeline.history.epoch(moment);
        let views: Vec<Rc<View>> = permission
            .scope
            .and_above()
            .map(|scope| self.timeline.view(who, epoch, scope))
            .collect();
        let was_seen = |rule: &Rule| {
            views
                .iter()
                .any(|view| view.before.near(permission).any(|seen| seen == rule))
        };
        let unseen = live
            .iter()
            .flat_map(|live| live.rules.near(permission))
            .filter(|rule| !was_seen(rule));
        if views.iter().any(|view| view.missing.is_pending) {
            Answer::Pending
        } else if views
            .iter()
            .flat_map(|view| view.after.near(permission))
            .chain(unseen)
            .any(has_part)
        {
            Answer::Yes
        } else if live.is_none() && views.iter().any(|view| view.missing.is_partial) {
            Answer::unverified(NOT_VISIBLE)
        } else {
            Answer::REFUSED
        }
    }

    /// A namespace admin may not read the role `admin`, but holds all of it and of `edit` and `view`.
    pub fn is_bound_to(&self, who: &Who, role: &Key, scope: &Scope) -> Answer {
        let identity = self.facts.identity_of(who);
        let (mut own_roles, mut is_pending) = (Vec::new(), false);
        for scope in scope.and_above() {
            match self
                .facts
                .list(RBAC_GROUP, binding_kind(scope), scope, Reader::Identity)
            {
                Read::Found(bindings) => {
                    own_roles.extend(
                        bindings
                            .iter()
                            .filter_map(|binding| role_given(binding, scope, &identity)),
                    );
                }
                Read::Pending => is_pending = true,
                // The reasons below may still tell.
                Read::Absent | Read::Forbidden | Read::Failed(_) => {}
            }
        }
        // A review's reason names one binding. `admin` has the first of these, and `edit` and `view` the second.
        let probes = [
            Access::new("create", RBAC_GROUP, "rolebindings"),
            Access::new("list", "", "replicationcontrollers"),
        ];
        for probe in probes {
            match self.facts.reason(who, &probe.within(scope)) {
                Read::Found(reason) => {
                    own_roles.extend(binding::grantor(&reason).map(|(_, role)| role))
                }
                Read::Pending => is_pending = true,
                // This is only one of several ways to meet a requirement, and the others say what is unknown.
                Read::Absent | Read::Forbidden | Read::Failed(_) => {}
            }
        }
        if own_roles.iter().any(|own| stock::includes(own, role)) {
            Answer::Yes
        } else if is_pending {
            Answer::Pending
        } else {
            Answer::REFUSED
        }
    }
}
