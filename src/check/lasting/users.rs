//! What needs each permission of a grant, for the comment above its rule.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use crate::model::{Access, Permission, Rule, Scope, Text, Who};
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

/// Sorted by scope first, so that one namespace's can be found.
type Use = (Scope, Arc<Access>, User);

#[derive(Default)]
pub struct Users(HashMap<Shelf, BTreeSet<Use>>);

impl Users {
    pub(super) fn add(&mut self, who: &Who, permission: Permission, user: User) {
        let shelf = (who.clone(), permission.group.clone(), permission.path());
        let uses = self.0.entry(shelf).or_default();
        uses.insert((permission.scope, permission.access, user));
    }

    /// Each once.
    pub(super) fn permissions(&self) -> Vec<(&Who, Permission)> {
        let mut permissions = Vec::new();
        for ((who, ..), uses) in &self.0 {
            for (scope, access, _) in uses {
                let (scope, access) = (scope.clone(), access.clone());
                permissions.push((who, Permission { access, scope }));
            }
        }
        permissions.dedup();
        permissions
    }

    /// What needs a rule about one resource, sorted.
    pub fn of(&self, who: &Who, scope: &Scope, rule: &Rule) -> BTreeSet<&User> {
        let first = |list: &[Text]| list.first().cloned().unwrap_or_default();
        let shelf = (who.clone(), first(&rule.api_groups), first(&rule.resources));
        // The cluster sorts before every namespace.
        let least: Use = (scope.clone(), Arc::default(), User::Object(Text::default()));
        let from_the_scope = self.0.get(&shelf).map(|uses| uses.range(least..));
        let uses = from_the_scope.into_iter().flatten();
        uses.take_while(|(own, ..)| scope.contains(own))
            .filter(|(_, access, _)| rules::covers(rule, access, Test::Escalation))
            .map(|(.., user)| user)
            .collect()
    }
}
