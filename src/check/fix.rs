//! The least set of permissions that closes every gap.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};

use super::judge::Choice;
use crate::facts::Facts;
use crate::model::{
    AbsentNamespace, Access, Key, Permission, Plan, Read, Reader, Rule, Scope, Text, Who,
};
use crate::rbac::rules::{self, Test};

#[derive(Default)]
pub struct Fix {
    pub grants: BTreeMap<Who, BTreeSet<Permission>>,
    /// Namespaces that do not exist yet and that the fix has to deal with.
    pub absent_namespaces: BTreeMap<Text, AbsentNamespace>,
    pub labels: BTreeMap<String, String>,
    /// All the namespaces that were found not to exist.
    missing_namespaces: BTreeSet<Text>,
}

impl Fix {
    pub(super) fn new(mut choices: Vec<(Who, Choice)>, plan: &Plan) -> Self {
        let mut fix = Self {
            labels: plan.fix_labels.clone(),
            missing_namespaces: plan.absent_namespaces.keys().cloned().collect(),
            ..Self::default()
        };
        let mut by_user: BTreeMap<Who, Grants> = BTreeMap::new();
        // What is granted in any case may settle a choice, so choices come last.
        choices.sort_by_key(|(_, choice)| choice.len() > 1);
        for (who, choice) in choices {
            let grants = by_user.entry(who).or_default();
            if choice
                .iter()
                .any(|option| option.iter().all(|permission| grants.covers(permission)))
            {
                continue;
            }
            for permission in choice[0]
                .iter()
                .filter_map(|permission| fix.grantable(permission, plan))
            {
                grants.add(permission);
            }
        }
        for (who, grants) in by_user {
            fix.grants.insert(who, grants.into_widest());
        }
        fix
    }

    /// A need may name a namespace that is still to come, which the check itself had no reason to look for.
    pub fn find_absent_namespaces(&mut self, home: &Text, facts: &Facts) {
        let facts = facts.for_hints();
        if self.grants.is_empty()
            && let Read::Absent = facts.get(&Key::namespace(home), Reader::Anyone)
        {
            self.missing_namespaces.insert(home.clone());
        }
        let permissions = self.grants.values().flatten();
        let namespaces: BTreeSet<&Text> = permissions
            .filter_map(|permission| permission.scope.namespace())
            .collect();
        for namespace in namespaces {
            if let Read::Absent = facts.get(&Key::namespace(namespace), Reader::Anyone) {
                self.absent_namespaces
                    .entry(namespace.clone())
                    .or_insert(AbsentNamespace::Create);
            }
        }
    }

    pub fn creates_all_missing_namespaces(&self) -> bool {
        let mut missing = self.missing_namespaces.iter();
        missing.all(|name| self.absent_namespaces.contains_key(name))
    }

    /// Where a role can be written: in the namespace, unless that does not exist.
    pub fn scope_near(&self, namespace: &Text) -> Scope {
        if self.missing_namespaces.contains(namespace) {
            Scope::Cluster
        } else {
            Scope::from_field(namespace)
        }
    }

    /// The permission where a role can hold it; none if the fix makes it needless.
    fn grantable(&mut self, permission: &Permission, plan: &Plan) -> Option<Permission> {
        if let Some(namespace) = plan.namespace_creations.get(permission) {
            self.absent_namespaces
                .insert(namespace.clone(), AbsentNamespace::Create);
            return None;
        }
        let Scope::Namespace(namespace) = &permission.scope else {
            return Some(permission.clone());
        };
        let absent = plan.absent_namespaces.get(namespace).copied();
        if let Some(how) = absent {
            self.absent_namespaces.insert(namespace.clone(), how);
        }
        if !permission.url.is_empty() || absent == Some(AbsentNamespace::GrantClusterWide) {
            return Some(permission.moved_to(&Scope::Cluster));
        }
        let creates_it =
            || *permission.access == Access::new("create", "", "namespaces").named(namespace);
        if absent == Some(AbsentNamespace::Create) && creates_it() {
            None
        } else {
            Some(permission.clone())
        }
    }
}

#[derive(Default)]
struct Grants {
    all: HashSet<Permission>,
    wildcards: HashMap<Scope, Vec<Permission>>,
    /// Each wildcard as a rule. The same one may be granted in thousands of namespaces.
    rules: HashMap<Arc<Access>, Rule>,
}

impl Grants {
    fn add(&mut self, permission: Permission) {
        if self.all.insert(permission.clone()) && permission.has_wildcard() {
            self.rules
                .entry(permission.access.clone())
                .or_insert_with(|| rules::fold([&*permission.access]).remove(0));
            self.wildcards
                .entry(permission.scope.clone())
                .or_default()
                .push(permission);
        }
    }

    fn into_widest(self) -> BTreeSet<Permission> {
        let mut widest = Vec::with_capacity(self.all.len());
        widest.extend(self.all.iter().filter(|own| !self.has_wider(own)).cloned());
        // There may be hundreds of thousands, so the tables go first, and the sort takes no second list.
        drop(self);
        widest.sort_unstable();
        widest.into_iter().collect()
    }

    fn covers(&self, permission: &Permission) -> bool {
        self.all.contains(permission) || self.has_wider(permission)
    }

    fn has_wider(&self, permission: &Permission) -> bool {
        let unnamed = if permission.name.is_empty() {
            permission.clone()
        } else {
            permission.unnamed()
        };
        let plain = [
            permission.moved_to(&Scope::Cluster),
            unnamed.moved_to(&Scope::Cluster),
            unnamed,
        ];
        let mut wildcards = permission
            .scope
            .and_above()
            .filter_map(|scope| self.wildcards.get(scope))
            .flatten();
        plain
            .iter()
            .any(|wider| wider != permission && self.all.contains(wider))
            || wildcards.any(|wider| {
                let rule = &self.rules[&wider.access];
                wider != permission && rules::covers(rule, permission, Test::Escalation)
            })
    }
}
