//! The least set of permissions that closes every gap.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::judge::Choice;
use crate::facts::Facts;
use crate::model::{Access, Key, Permission, Plan, Read, Reader, Rule, Text, Unborn};
use crate::rbac::rules::{self, Test};

/// Starts the name of every role and binding of a fix.
pub const ROLE_PREFIX: &str = "rbac-preflight-";

#[derive(Default)]
pub struct Fix {
    /// By user, which is empty for the run's own identity.
    pub grants: BTreeMap<Text, BTreeSet<Permission>>,
    /// Namespaces that do not exist yet and that the fix has to deal with.
    pub unborn: BTreeMap<Text, Unborn>,
    pub labels: BTreeMap<String, String>,
}

impl Fix {
    pub(super) fn new(choices: Vec<(Text, Choice)>, plan: &Plan) -> Self {
        let mut fix = Self {
            labels: plan.fix_labels.clone(),
            ..Self::default()
        };
        let mut by_user: BTreeMap<Text, Grants> = BTreeMap::new();
        // What is granted in any case may settle a choice, so choices come last.
        let (forced, open): (Vec<_>, Vec<_>) = choices
            .into_iter()
            .partition(|(_, choice)| choice.len() == 1);
        for (user, choice) in forced.into_iter().chain(open) {
            let grants = by_user.entry(user).or_default();
            if !choice
                .iter()
                .any(|option| option.iter().all(|permission| grants.covers(permission)))
            {
                choice[0]
                    .iter()
                    .filter_map(|permission| fix.grantable(permission, plan))
                    .for_each(|it| grants.add(it));
            }
        }
        for (user, grants) in by_user {
            fix.grants.insert(
                user,
                grants
                    .all
                    .iter()
                    .filter(|it| !grants.has_wider(it))
                    .cloned()
                    .collect(),
            );
        }
        fix
    }

    /// A template may name a namespace that is still to come, which the check itself had no need to look for.
    pub fn find_absent_namespaces(&mut self, facts: &Facts) {
        let namespaces: BTreeSet<&Text> = self
            .grants
            .values()
            .flatten()
            .map(|it| &it.namespace)
            .collect();
        for namespace in namespaces.into_iter().filter(|name| !name.is_empty()) {
            if let Read::Absent =
                facts.get(&Key::new("", "Namespace", "", namespace), Reader::Anyone)
            {
                self.unborn
                    .entry(namespace.clone())
                    .or_insert(Unborn::Create);
            }
        }
    }

    /// The permission where a role can hold it; none if the fix makes it needless.
    fn grantable(&mut self, permission: &Permission, plan: &Plan) -> Option<Permission> {
        let unborn = plan.unborn.get(&permission.namespace).copied();
        self.unborn
            .extend(unborn.map(|how| (permission.namespace.clone(), how)));
        match unborn {
            _ if !permission.url.is_empty() => Some(permission.moved_to("")),
            Some(Unborn::GrantClusterWide) => Some(permission.moved_to("")),
            Some(Unborn::Create)
                if *permission.access
                    == Access::new("create", "", "namespaces").named(&permission.namespace) =>
            {
                None
            }
            _ => Some(permission.clone()),
        }
    }
}

#[derive(Default)]
struct Grants {
    all: HashSet<Permission>,
    /// Those with a `*`, by namespace.
    wildcards: HashMap<Text, Vec<(Permission, Rule)>>,
}

impl Grants {
    fn add(&mut self, permission: Permission) {
        let is_wildcard = [
            &permission.verb,
            &permission.group,
            &permission.resource,
            &permission.url,
        ]
        .iter()
        .any(|it| it.ends_with('*'));
        if self.all.insert(permission.clone()) && is_wildcard {
            let rule = rules::fold([&*permission.access]).remove(0);
            self.wildcards
                .entry(permission.namespace.clone())
                .or_default()
                .push((permission, rule));
        }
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
        let plain = [permission.moved_to(""), unnamed.moved_to(""), unnamed];
        let mut wildcards = ["", &permission.namespace]
            .into_iter()
            .filter_map(|scope| self.wildcards.get(scope))
            .flatten();
        plain
            .iter()
            .any(|wider| wider != permission && self.all.contains(wider))
            || wildcards.any(|(wider, rule)| {
                wider != permission && rules::covers(rule, permission, Test::Escalation)
            })
    }
}
