//! Roles and bindings that are pending, or that a command writes and deletes on its way, set against the live ones.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

use crate::facts::Facts;
use crate::model::{
    Change, Identity, Key, Object, Permission, RBAC_GROUP, Read, Reader, Rule, Text,
};
use crate::rbac::binding::{self, aggregated_rules, binding_kind};
use crate::rbac::rules::{Test, any_covers};
use crate::rbac::stock;

/// What the bindings of one scope give one identity, as far as they can be seen.
#[derive(Default)]
pub struct View {
    pub before: Vec<Rule>,
    pub after: Vec<Rule>,
    /// Something could not be read, so a live grant may be neither in `before` nor certain to last.
    pub is_partial: bool,
    pub is_pending: bool,
    /// Newly bound roles whose rules are not fully known.
    unread_roles: Vec<Key>,
    /// Pending roles that a live binding, which may not be listed, could give to the identity.
    loose_rules: Vec<Rule>,
}

impl View {
    /// Why a permission that is refused now might be granted afterwards.
    pub fn may_gain(&self, permission: &Permission) -> Option<String> {
        // Only custom resources get aggregated into the built-in roles.
        let may_hold = |role: &&Key| {
            !(stock::RBAC.contains_key(role) && stock::is_built_in_group(&permission.group))
        };
        let unread = self
            .unread_roles
            .iter()
            .find(may_hold)
            .map(|role| format!("{role} will be bound, and may not be read"));
        let is_loose = any_covers(&self.loose_rules, permission, Test::Authorizer);
        unread.or_else(|| {
            is_loose
                .then(|| "a pending role has it, but the live bindings may not be listed".into())
        })
    }

    fn take<T>(&mut self, read: Read<T>) -> Option<T> {
        self.is_pending |= matches!(read, Read::Pending);
        self.is_partial |= matches!(read, Read::Forbidden | Read::Failed(_));
        read.found()
    }
}

pub enum Survival {
    Kept,
    Lost,
    Unsure,
    Pending,
}

type AtRisk = Option<HashSet<Rule>>;

/// Each change of one object, with its place among all changes.
type History<'a> = Vec<(usize, &'a Change)>;

pub struct Timeline<'a> {
    facts: &'a Facts,
    /// The pending changes come first.
    pending: usize,
    changes: BTreeMap<&'a Key, History<'a>>,
    /// The name and namespace of a release whose other roles and bindings go away.
    release: Option<(&'a str, &'a str)>,
    reader: Reader,
    /// For each user, the places of the changes that can alter its rights.
    relevant: RefCell<HashMap<Text, Vec<usize>>>,
    views: RefCell<HashMap<(Text, usize, Text), Rc<View>>>,
    at_risk: RefCell<HashMap<(Text, usize), Rc<AtRisk>>>,
}

impl<'a> Timeline<'a> {
    pub fn new(
        facts: &'a Facts,
        pending: &'a [Change],
        made: &'a [Change],
        release: Option<(&'a str, &'a str)>,
    ) -> Self {
        let mut changes: BTreeMap<&Key, History<'a>> = BTreeMap::new();
        for (place, change) in pending.iter().chain(made).enumerate() {
            changes
                .entry(&change.key)
                .or_default()
                .push((place, change));
        }
        let reader = if pending.is_empty() && release.is_none() {
            Reader::Identity
        } else {
            Reader::Anyone
        };
        Self {
            facts,
            pending: pending.len(),
            changes,
            release,
            reader,
            relevant: RefCell::default(),
            views: RefCell::default(),
            at_risk: RefCell::default(),
        }
    }

    /// How many changes count at this moment; none while the live RBAC stands for this user.
    pub fn epoch(&self, user: &Text, moment: usize) -> Option<usize> {
        let mut relevant = self.relevant.borrow_mut();
        let places = relevant
            .entry(user.clone())
            .or_insert_with(|| self.relevant_places(user));
        let last = places[..places.partition_point(|place| *place < self.pending + moment)].last();
        last.map(|place| (place + 1).max(self.pending))
            .or((self.reader == Reader::Anyone).then_some(self.pending))
    }

    /// Most charts bind only their own accounts, and then nothing more has to be read.
    fn relevant_places(&self, user: &Text) -> Vec<usize> {
        let identity = self.facts.identity_of(user);
        let versions = |history: &History<'a>| -> Vec<Arc<Object>> {
            history[0]
                .1
                .was
                .clone()
                .found()
                .into_iter()
                .chain(history.iter().filter_map(|(_, it)| it.becomes.clone()))
                .collect()
        };
        let roles_bound = |key: &Key, history: &History<'a>| -> Vec<Key> {
            versions(history)
                .iter()
                .filter_map(|it| own_role(it, &key.namespace, &identity))
                .collect()
        };
        let bound: BTreeSet<Key> = self
            .changes
            .iter()
            .flat_map(|(key, history)| roles_bound(key, history))
            .collect();
        let matters = |key: &Key, history: &History<'a>| match &history[0].1.was {
            Read::Forbidden | Read::Failed(_) => true,
            _ if key.kind.ends_with("Binding") => !roles_bound(key, history).is_empty(),
            Read::Found(was) => {
                let is_same = |new: &Arc<Object>| {
                    new.role() == was.role()
                        && (key.kind == "Role" || new.metadata.labels == was.metadata.labels)
                };
                !history
                    .iter()
                    .all(|(_, change)| change.becomes.as_ref().is_some_and(is_same))
            }
            _ => bound.contains(key) || self.dangles(user, key, &key.namespace),
        };
        let relevant = self
            .changes
            .iter()
            .filter(|(key, history)| matters(key, history));
        let mut places: Vec<usize> = relevant
            .flat_map(|(_, history)| history.iter().map(|(place, _)| *place))
            .collect();
        places.sort_unstable();
        places
    }

    /// Whether a live binding gives the user this role, which does not exist yet. The rules review says so.
    fn dangles(&self, user: &Text, role: &Key, scope: &str) -> bool {
        let complaint = || {
            format!(
                "{}.{RBAC_GROUP} \"{}\" not found",
                role.kind.to_lowercase(),
                role.name
            )
        };
        let names_it = |error: &str| {
            error
                .match_indices(&complaint())
                .any(|(at, _)| !error[..at].ends_with("cluster"))
        };
        self.facts
            .rules(user, scope)
            .found()
            .is_some_and(|rules| !rules.error.is_empty() && names_it(&rules.error))
    }

    /// The last change of the object before the epoch.
    fn change(&self, key: &Key, epoch: usize) -> Option<&Change> {
        self.changes
            .get(key)?
            .iter()
            .rfind(|(place, _)| *place < epoch)
            .map(|(_, change)| *change)
    }

    fn changed(&self, kind: &str, namespace: &str, epoch: usize) -> Vec<&Change> {
        let first = Key::new(RBAC_GROUP, kind, namespace, "");
        let keys = self.changes.range::<Key, _>(&first..).map(|(key, _)| *key);
        keys.take_while(|key| key.kind == kind && key.namespace == namespace)
            .filter_map(|key| self.change(key, epoch))
            .collect()
    }

    fn live(&self, key: &Key) -> Read<Arc<Object>> {
        match self.changes.get(key).map(|history| &history[0].1.was) {
            None | Some(Read::Pending) => self.facts.get(key, self.reader),
            Some(known) => known.clone(),
        }
    }

    fn is_retired(&self, live: &Object) -> bool {
        self.release
            .is_some_and(|(release, namespace)| live.belongs_to(release, namespace))
            && live.annotation("helm.sh/resource-policy") != Some("keep")
    }

    /// The object after the epoch's changes, or before any if there is no epoch.
    fn object(&self, key: &Key, epoch: Option<usize>) -> Read<Arc<Object>> {
        match epoch.and_then(|epoch| self.change(key, epoch)) {
            Some(change) => change.becomes.clone().into(),
            None => self.live(key).and_then(|live| {
                Some(live)
                    .filter(|live| epoch.is_none() || !self.is_retired(live))
                    .into()
            }),
        }
    }

    /// The objects of one kind and scope, before and after the epoch's changes.
    fn all(&self, kind: &str, scope: &str, epoch: usize, view: &mut View) -> [Vec<Arc<Object>>; 2] {
        let changed = self.changed(kind, scope, epoch);
        let before: Vec<Arc<Object>> =
            match view.take(self.facts.list(RBAC_GROUP, kind, scope, self.reader)) {
                Some(listed) => listed.to_vec(),
                None if view.is_pending => Vec::new(),
                None => changed
                    .iter()
                    .filter_map(|change| view.take(self.live(&change.key)))
                    .collect(),
            };
        let kept = before.iter().filter(|live| {
            self.change(&live.key(scope), epoch).is_none() && !self.is_retired(live)
        });
        let after = kept
            .cloned()
            .chain(changed.iter().filter_map(|change| change.becomes.clone()))
            .collect();
        [before, after]
    }

    pub fn view(&self, user: &Text, epoch: usize, scope: &Text) -> Rc<View> {
        let key = (user.clone(), epoch, scope.clone());
        self.views
            .borrow_mut()
            .entry(key)
            .or_insert_with(|| Rc::new(self.build_view(user, epoch, scope)))
            .clone()
    }

    fn build_view(&self, user: &Text, epoch: usize, scope: &str) -> View {
        let (identity, mut view) = (self.facts.identity_of(user), View::default());
        let bindings = self.all(binding_kind(scope), scope, epoch, &mut view);
        let is_listed = !view.is_partial;
        let [old_roles, mut new_roles] = bindings.map(|all| {
            all.iter()
                .filter_map(|it| own_role(it, scope, &identity))
                .collect::<Vec<Key>>()
        });
        if !is_listed {
            let roles = [
                self.changed("ClusterRole", "", epoch),
                self.changed("Role", scope, epoch),
            ]
            .concat();
            new_roles.extend(
                roles
                    .iter()
                    .map(|change| change.key.clone())
                    .filter(|role| self.dangles(user, role, scope)),
            );
            let has_no_bindings = !self.changes.keys().any(|key| key.kind.ends_with("Binding"));
            let loose = roles
                .iter()
                .filter(|_| self.pending > 0 && has_no_bindings)
                .filter_map(|it| it.becomes.as_ref()?.role());
            view.loose_rules = loose.flat_map(|role| role.rules.clone()).collect();
        }
        for role in &old_roles {
            let rules = self.rules(role, None, &mut view);
            view.before.extend(rules.unwrap_or_default());
        }
        for role in &new_roles {
            let rules = self.rules(role, Some(epoch), &mut view).unwrap_or_else(|| {
                view.unread_roles
                    .extend((!old_roles.contains(role)).then(|| role.clone()));
                let built_in = stock::RBAC
                    .get(role)
                    .and_then(|role| role.role())
                    .filter(|_| !old_roles.contains(role));
                built_in.map(|role| role.rules.clone()).unwrap_or_default()
            });
            view.after.extend(rules);
        }
        view
    }

    /// A role's rules; none if it could not be read.
    fn rules(&self, key: &Key, epoch: Option<usize>, view: &mut View) -> Option<Vec<Rule>> {
        let object = match self.object(key, epoch) {
            Read::Absent => return Some(Vec::new()),
            read => view.take(read)?,
        };
        let role = object.role()?;
        let Some(epoch) = epoch.filter(|_| role.aggregates.is_some()) else {
            return Some(role.rules.clone());
        };
        let mut listing = View::default();
        let [old, new] = self
            .all("ClusterRole", "", epoch, &mut listing)
            .map(|all| aggregated_rules(&object, &all));
        view.is_partial |= listing.is_partial;
        view.is_pending |= listing.is_pending;
        let is_replaced = self.change(key, epoch).is_some();
        if listing.is_partial && is_replaced {
            view.unread_roles.push(key.clone());
        }
        Some(match (is_replaced, listing.is_partial) {
            (false, false) if old == new => role.rules.clone(),
            // The controller leaves a role's own rules alone if it finds none to gather.
            (true, false) if new.is_empty() => role.rules.clone(),
            _ => new,
        })
    }

    /// Every rule that the epoch's changes could take from the user; none if some of them could not be read.
    pub fn rules_at_risk(&self, user: &Text, epoch: usize) -> Rc<AtRisk> {
        let gather = || {
            let (identity, mut view, mut rules) = (
                self.facts.identity_of(user),
                View::default(),
                HashSet::new(),
            );
            for key in self
                .changes
                .keys()
                .filter(|key| self.change(key, epoch).is_some())
            {
                let Some(was) = view.take(self.live(key)) else {
                    continue;
                };
                let role = was
                    .role()
                    .map(|_| Key::clone(key))
                    .or_else(|| own_role(&was, &key.namespace, &identity));
                rules.extend(
                    role.and_then(|role| self.rules(&role, None, &mut view))
                        .into_iter()
                        .flatten(),
                );
            }
            Rc::new(
                Some(rules)
                    .filter(|_| !view.is_partial && !view.is_pending && self.release.is_none()),
            )
        };
        self.at_risk
            .borrow_mut()
            .entry((user.clone(), epoch))
            .or_insert_with(gather)
            .clone()
    }

    /// Whether the binding and role that grant a permission now still do after the epoch's changes.
    pub fn survival(
        &self,
        user: &Text,
        epoch: usize,
        binding: &Key,
        role: &Key,
        permission: &Permission,
    ) -> Survival {
        let identity = self.facts.identity_of(user);
        let fate = |key: &Key, still_grants: &dyn Fn(&Object) -> bool| {
            let is_untouched = self.change(key, epoch).is_none()
                && (self.release.is_none() || stock::RBAC.contains_key(key));
            match (!is_untouched).then(|| self.object(key, Some(epoch))) {
                None => Survival::Kept,
                Some(Read::Found(object)) if still_grants(&object) => Survival::Kept,
                Some(Read::Found(object))
                    if object.role().is_some_and(|role| role.aggregates.is_some()) =>
                {
                    Survival::Unsure
                }
                Some(Read::Found(_) | Read::Absent) => Survival::Lost,
                Some(Read::Pending) => Survival::Pending,
                Some(Read::Forbidden | Read::Failed(_)) => Survival::Unsure,
            }
        };
        let grants = |object: &Object| {
            object
                .role()
                .is_some_and(|role| any_covers(&role.rules, permission, Test::Authorizer))
        };
        let binds = |object: &Object| {
            own_role(object, &binding.namespace, &identity).as_ref() == Some(role)
        };
        match (fate(binding, &binds), fate(role, &grants)) {
            (Survival::Lost, _) | (_, Survival::Lost) => Survival::Lost,
            (Survival::Kept, Survival::Kept) if self.may_lose_a_member(role, epoch, &grants) => {
                Survival::Unsure
            }
            (Survival::Kept, other) | (other, _) => other,
        }
    }

    /// Whether `role` may be an aggregated one that has the permission from a ClusterRole which loses it.
    fn may_lose_a_member(
        &self,
        role: &Key,
        epoch: usize,
        grants: &dyn Fn(&Object) -> bool,
    ) -> bool {
        let is_plain =
            |role: Arc<Object>| role.role().is_some_and(|role| role.aggregates.is_none());
        let may_leave = |change: &&Change| match self.live(&change.key) {
            Read::Found(was) => {
                let stays = change
                    .becomes
                    .as_ref()
                    .is_some_and(|new| grants(new) && new.metadata.labels == was.metadata.labels);
                grants(&was) && !was.metadata.labels.is_empty() && !stays
            }
            Read::Absent => false,
            _ => change.becomes.as_ref().is_some_and(|new| {
                !grants(new)
                    && new
                        .metadata
                        .labels
                        .keys()
                        .any(|key| key.contains("aggregate"))
            }),
        };
        role.kind == "ClusterRole"
            && !role.name.starts_with(super::fix::ROLE_PREFIX)
            && self
                .changed("ClusterRole", "", epoch)
                .iter()
                .filter(|change| change.key != *role)
                .any(may_leave)
            && !self
                .live(role)
                .found()
                .or_else(|| stock::RBAC.get(role).cloned())
                .is_some_and(is_plain)
    }
}

/// The role that a binding gives to the identity.
fn own_role(binding: &Object, namespace: &str, identity: &Identity) -> Option<Key> {
    binding
        .binding()
        .filter(|it| binding::names(it, namespace, identity))
        .map(|it| it.role(namespace))
}
