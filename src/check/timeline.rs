//! What the bindings of one scope give one identity, before and after some changes.
//!
//! The server answers only for the RBAC that is live. A need may arise later, when pending RBAC is in place and a
//! command has written and deleted some more. To correct the server's answer, the timeline builds a [`View`]:
//!
//! 1. List the live bindings of the scope. If that is refused, take the changed ones that can be read by name.
//! 2. Lay the changes over them. This gives the bindings before and after.
//! 3. Keep those that name the identity, and look up their roles, before and after.
//! 4. Gather an aggregated role's rules again, as the controller would.
//!
//! Two invariants make a view safe to use:
//!
//! - `after` holds only rules that the identity will surely have. What could not be read is left out.
//! - If `is_partial` and `is_pending` are false, `before` and `after` are all that RBAC gives in that scope.
//!
//! `before` has each rule once for each binding that gives it, as a rules review has, so the two can be counted
//! against each other.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

use hashbrown::HashMap;

use super::history::{Epoch, History, Versions};
use crate::model::{
    Identity, Key, Object, Permission, RBAC_GROUP, Read, Rule, RuleSet, Scope, Who,
};
use crate::rbac::aggregation::{ClusterRoles, aggregated_rules};
use crate::rbac::binding::{binding_kind, missing_roles, role_given};
use crate::rbac::rules::Test;
use crate::rbac::stock;

/// What was missing when something was put together.
#[derive(Clone, Copy, Default)]
pub struct Missing {
    /// Something may not or could not be read.
    pub is_partial: bool,
    pub is_pending: bool,
}

impl Missing {
    /// What was found, if anything. An absent object leaves nothing missing.
    pub fn take<T>(&mut self, read: Read<T>) -> Option<T> {
        match read {
            Read::Found(found) => return Some(found),
            Read::Absent => {}
            Read::Forbidden | Read::Failed(_) => self.is_partial = true,
            Read::Pending => self.is_pending = true,
        }
        None
    }
}

#[derive(Default)]
pub struct View {
    pub before: RuleSet,
    pub after: RuleSet,
    pub missing: Missing,
    /// Newly bound roles whose rules are not fully known.
    unread_roles: Vec<Key>,
    /// The rules of pending roles that a live binding, which may not be listed, could give to the identity.
    loose_rules: RuleSet,
}

impl View {
    /// Why a permission that is refused now might be granted afterwards.
    pub fn may_gain(&self, permission: &Permission) -> Option<String> {
        // Only custom resources get aggregated into the built-in roles.
        let may_hold =
            |role: &&Key| !(stock::has(role) && stock::is_built_in_group(&permission.group));
        if let Some(role) = self.unread_roles.iter().find(may_hold) {
            return Some(format!("{role} will be bound, and may not be read"));
        }
        let is_loose = self.loose_rules.covers(permission, Test::Authorizer);
        is_loose.then(|| "a pending role has it, but the live bindings may not be listed".into())
    }
}

/// The objects of one kind and scope.
struct Listing {
    before: Vec<Arc<Object>>,
    after: Vec<Arc<Object>>,
}

/// The ClusterRoles that aggregated ones gather from.
struct Members {
    before: ClusterRoles,
    after: ClusterRoles,
    missing: Missing,
}

pub struct Timeline<'a> {
    pub history: History<'a>,
    /// The places of the changes that can alter the checked identity's rights.
    relevant: OnceCell<Vec<usize>>,
    views: RefCell<HashMap<(Who, Epoch, Scope), Rc<View>>>,
    members: RefCell<HashMap<Epoch, Rc<Members>>>,
}

impl<'a> Timeline<'a> {
    pub fn new(history: History<'a>) -> Self {
        Self {
            history,
            relevant: OnceCell::new(),
            views: RefCell::default(),
            members: RefCell::default(),
        }
    }

    /// The earliest epoch that gives the user the same rights as this moment; none while the live RBAC stands.
    /// Many moments share one epoch, and so one view.
    pub fn epoch(&self, who: &Who, moment: usize) -> Option<Epoch> {
        let (start, now) = (self.history.epoch(0), self.history.epoch(moment));
        let last_change = if *who == Who::Own {
            let places = self.relevant.get_or_init(|| self.relevant_places());
            let past = &places[..places.partition_point(|place| *place < now.0)];
            past.last().copied()
        } else {
            // For a chart's accounts every change counts, since a new ClusterRole may be gathered into one of theirs.
            now.0.checked_sub(1)
        };
        match last_change {
            Some(last) => Some(Epoch((last + 1).max(start.0))),
            None if self.history.pending.is_empty() => None,
            None => Some(start),
        }
    }

    /// Most charts bind only their own accounts, and then nothing more has to be read for the installer.
    fn relevant_places(&self) -> Vec<usize> {
        let who = &Who::Own;
        let identity = self.history.facts.identity_of(who);
        // The rules in an account's own namespace show its RoleBindings to a ClusterRole too.
        let home = identity
            .account()
            .map(|(namespace, _)| Scope::of(namespace));
        let objects = &self.history.objects;
        let bound: BTreeSet<Key> = objects
            .iter()
            .flat_map(|(key, versions)| roles_ever_given(key, versions, &identity))
            .collect();
        let matters = |key: &Key, versions: &Versions<'a>| match &versions[0].1.was {
            Read::Forbidden | Read::Failed(_) => true,
            _ if key.kind.ends_with("Binding") => {
                !roles_ever_given(key, versions, &identity).is_empty()
            }
            Read::Found(was) => !stays_the_same(was, versions),
            Read::Absent | Read::Pending => {
                bound.contains(key)
                    || self.is_bound_in_advance(
                        who,
                        key,
                        home.as_ref()
                            .filter(|_| key.scope.is_cluster())
                            .unwrap_or(&key.scope),
                    )
            }
        };
        let relevant = objects
            .iter()
            .filter(|(key, versions)| matters(key, versions));
        let mut places: Vec<usize> = relevant
            .flat_map(|(_, versions)| versions)
            .map(|(place, _)| *place)
            .collect();
        places.sort_unstable();
        places
    }

    /// Whether a live binding gives the user this role, which does not exist yet.
    fn is_bound_in_advance(&self, who: &Who, role: &Key, scope: &Scope) -> bool {
        match self.history.facts.rules(who, scope) {
            Read::Found(review) => missing_roles(&review.error)
                .any(|(kind, name)| role.kind == kind && role.name == name),
            // Without the rules review no right counts as gained, which errs towards a failure or an unknown.
            Read::Absent | Read::Forbidden | Read::Failed(_) | Read::Pending => false,
        }
    }

    pub fn view(&self, who: &Who, epoch: Epoch, scope: &Scope) -> Rc<View> {
        let mut views = self.views.borrow_mut();
        let view = views.entry((who.clone(), epoch, scope.clone()));
        view.or_insert_with(|| Rc::new(self.build_view(who, epoch, scope)))
            .clone()
    }

    fn build_view(&self, who: &Who, epoch: Epoch, scope: &Scope) -> View {
        let identity = self.history.facts.identity_of(who);
        let mut view = View::default();
        let applies = |binding: &Object| role_given(binding, scope, &identity).is_some();
        let bindings = self.list(
            binding_kind(scope),
            scope,
            epoch,
            applies,
            &mut view.missing,
        );
        let roles_given = |bindings: &[Arc<Object>]| -> Vec<Key> {
            bindings
                .iter()
                .filter_map(|binding| role_given(binding, scope, &identity))
                .collect()
        };
        let (old_roles, mut new_roles) =
            (roles_given(&bindings.before), roles_given(&bindings.after));
        if view.missing.is_partial {
            self.allow_for_unlisted_bindings(who, epoch, scope, &mut new_roles, &mut view);
        }
        for role in &old_roles {
            view.before.extend(self.live_rules(role, &mut view.missing));
        }
        let old_roles = BTreeSet::from_iter(old_roles);
        for role in &new_roles {
            match self.rules_at(role, epoch, &mut view) {
                Some(rules) => view.after.extend(rules),
                // The server's answer already counts a role that was bound before.
                None if old_roles.contains(role) => {}
                None => {
                    view.after
                        .extend(stock::get(role).into_iter().flat_map(|role| rules_in(role)));
                    view.unread_roles.push(role.clone());
                }
            }
        }
        view
    }

    /// A live binding that may not be listed can still refer to a changed role.
    fn allow_for_unlisted_bindings(
        &self,
        who: &Who,
        epoch: Epoch,
        scope: &Scope,
        new_roles: &mut Vec<Key>,
        view: &mut View,
    ) {
        let history = &self.history;
        let changed_roles = [
            history.changed("ClusterRole", &Scope::Cluster, epoch),
            history.changed("Role", scope, epoch),
        ]
        .concat();
        // Pending roles that come with no binding at all were surely meant for a live one.
        let counts_on_live_bindings = !history.pending.changes.is_empty()
            && !history
                .objects
                .keys()
                .any(|key| key.kind.ends_with("Binding"));
        for change in changed_roles {
            if self.is_bound_in_advance(who, &change.key, scope) {
                new_roles.push(change.key.clone());
            }
            if counts_on_live_bindings {
                view.loose_rules
                    .extend(change.becomes.iter().flat_map(|role| rules_in(role)));
            }
        }
    }

    fn list(
        &self,
        kind: &str,
        scope: &Scope,
        epoch: Epoch,
        is_wanted: impl Fn(&Object) -> bool,
        missing: &mut Missing,
    ) -> Listing {
        let history = &self.history;
        let changed = history.changed(kind, scope, epoch);
        let mut before: Vec<Arc<Object>> =
            match missing.take(history.facts.list(RBAC_GROUP, kind, scope, history.reader)) {
                Some(listed) => listed.to_vec(),
                None if missing.is_pending => Vec::new(),
                None => changed
                    .iter()
                    .filter_map(|change| missing.take(history.live(&change.key)))
                    .collect(),
            };
        before.retain(|live| is_wanted(live));
        let is_kept = |live: &&Arc<Object>| {
            history.change(&live.key(scope), epoch).is_none() && !history.is_retired(live)
        };
        let written = changed.iter().filter_map(|change| change.becomes.as_ref());
        let after = before
            .iter()
            .filter(is_kept)
            .chain(written.filter(|object| is_wanted(object)))
            .cloned()
            .collect();
        Listing { before, after }
    }

    fn members(&self, epoch: Epoch) -> Rc<Members> {
        let list = || {
            let mut missing = Missing::default();
            let roles = self.list(
                "ClusterRole",
                &Scope::Cluster,
                epoch,
                |_| true,
                &mut missing,
            );
            Rc::new(Members {
                before: ClusterRoles::new(&roles.before),
                after: ClusterRoles::new(&roles.after),
                missing,
            })
        };
        self.members
            .borrow_mut()
            .entry(epoch)
            .or_insert_with(list)
            .clone()
    }

    /// A role's rules before any change.
    pub fn live_rules(&self, role: &Key, missing: &mut Missing) -> Vec<Rule> {
        missing
            .take(self.history.live(role))
            .map(|role| rules_in(&role))
            .unwrap_or_default()
    }

    /// A role's rules at the epoch; none if it could not be read.
    fn rules_at(&self, key: &Key, epoch: Epoch, view: &mut View) -> Option<Vec<Rule>> {
        let object = match self.history.at(key, epoch) {
            Read::Absent => return Some(Vec::new()),
            read => view.missing.take(read)?,
        };
        let role = object.role()?;
        if role.aggregates.is_none() {
            return Some(role.rules.clone());
        }
        let members = self.members(epoch);
        let missing = members.missing;
        view.missing.is_partial |= missing.is_partial;
        view.missing.is_pending |= missing.is_pending;
        let gathered = aggregated_rules(&object, &[&members.after]);
        let is_replaced = self.history.change(key, epoch).is_some();
        if missing.is_partial {
            if is_replaced {
                view.unread_roles.push(key.clone());
            }
            return Some(gathered);
        }
        // The controller leaves a role's rules alone if its members stay, or if it finds none to gather.
        let is_left_alone = if is_replaced {
            gathered.is_empty()
        } else {
            gathered == aggregated_rules(&object, &[&members.before])
        };
        Some(if is_left_alone {
            role.rules.clone()
        } else {
            gathered
        })
    }
}

fn rules_in(role: &Object) -> Vec<Rule> {
    role.role()
        .map(|role| role.rules.clone())
        .unwrap_or_default()
}

/// The roles that any version of a binding gives to the identity.
fn roles_ever_given(key: &Key, versions: &Versions<'_>, identity: &Identity) -> Vec<Key> {
    let was = match &versions[0].1.was {
        Read::Found(was) => Some(was),
        Read::Absent | Read::Forbidden | Read::Failed(_) | Read::Pending => None,
    };
    let written = versions
        .iter()
        .filter_map(|(_, change)| change.becomes.as_ref());
    was.into_iter()
        .chain(written)
        .filter_map(|binding| role_given(binding, &key.scope, identity))
        .collect()
}

/// Whether no change alters a role. A ClusterRole's labels decide which roles gather it.
fn stays_the_same(was: &Object, versions: &Versions<'_>) -> bool {
    let is_same = |new: &Arc<Object>| {
        new.role() == was.role()
            && (was.kind == "Role" || new.metadata.labels == was.metadata.labels)
    };
    versions
        .iter()
        .all(|(_, change)| change.becomes.as_ref().is_some_and(is_same))
}
