//! What needs each permission of a grant, for the comment above its rule.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::model::{Permission, Rule, Scope, Text, Who};
use crate::rbac::rules::{self, Test};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum User {
    /// `Kind/name`.
    Object(Text),
    /// The sentence of a need that is about no object.
    Reason(Text),
}

/// Whose permissions they are, their API group, and their resource.
type Shelf = (Who, Text, Text);

type ByPermission = BTreeMap<Permission, BTreeSet<User>>;

#[derive(Default)]
pub struct Users(HashMap<Shelf, BTreeMap<Scope, ByPermission>>);

impl Users {
    pub(super) fn add(&mut self, who: &Who, permission: Permission, user: User) {
        let shelf = (who.clone(), permission.group.clone(), permission.path());
        let scopes = self.0.entry(shelf).or_default();
        let permissions = scopes.entry(permission.scope.clone()).or_default();
        permissions.entry(permission).or_default().insert(user);
    }

    pub(super) fn permissions(&self) -> impl Iterator<Item = (&Who, &Permission)> {
        self.0.iter().flat_map(|((who, ..), scopes)| {
            let permissions = scopes.values().flat_map(BTreeMap::keys);
            permissions.map(move |permission| (who, permission))
        })
    }

    /// What needs a rule about one resource, sorted.
    pub fn of(&self, who: &Who, scope: &Scope, rule: &Rule) -> BTreeSet<&User> {
        let first = |list: &[Text]| list.first().cloned().unwrap_or_default();
        let shelf = (who.clone(), first(&rule.api_groups), first(&rule.resources));
        let Some(scopes) = self.0.get(&shelf) else {
            return BTreeSet::new();
        };
        let within: Vec<&ByPermission> = match scope {
            Scope::Cluster => scopes.values().collect(),
            Scope::Namespace(_) => scopes.get(scope).into_iter().collect(),
        };
        let permissions = within.into_iter().flatten();
        let served =
            permissions.filter(|(permission, _)| rules::covers(rule, permission, Test::Escalation));
        served.flat_map(|(_, users)| users).collect()
    }
}
