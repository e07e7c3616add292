//! What a set of roles and bindings gives to a ServiceAccount, with no look at the cluster.

use std::collections::BTreeMap;
use std::sync::Arc;

use hashbrown::HashMap;

use super::aggregation::{ClusterRoles, aggregated_rules};
use super::binding::{role_given, service_accounts};
use super::rules::{self, Test};
use super::stock::{self, Certain};
use crate::model::{
    Access, Change, Identity, Key, Object, Permission, RBAC_GROUP, Rule, RuleSet, Scope, Text,
};

/// Roles and bindings, indexed by whom they name or once named.
#[derive(Default)]
pub struct Rbac {
    objects: BTreeMap<Key, Arc<Object>>,
    by_account: HashMap<Key, Vec<Key>>,
    /// The bindings that name a user or a group, which may be any account.
    for_anyone: Vec<Key>,
    cluster_roles: ClusterRoles,
}

/// One binding that applies to an account.
#[derive(Clone)]
pub struct Grant {
    pub binding: Key,
    pub binding_object: Arc<Object>,
    pub role: Key,
    /// None for a role that is not in the set.
    pub role_object: Option<Arc<Object>>,
    /// The rules that the role surely has.
    pub rules: Vec<Rule>,
}

/// All that one account is given.
#[derive(Default)]
pub struct Given {
    pub grants: Vec<Grant>,
    /// The rules of all grants, by the scope of their bindings.
    rules: HashMap<Scope, RuleSet>,
}

impl Rbac {
    /// Other kinds of object are left out. Of two with one key, the later stands.
    pub fn new(objects: impl IntoIterator<Item = (Key, Arc<Object>)>) -> Self {
        let objects: BTreeMap<Key, Arc<Object>> = objects
            .into_iter()
            .filter(|(key, _)| key.group == RBAC_GROUP)
            .collect();
        let mut rbac = Self::default();
        for (key, object) in &objects {
            rbac.index(key, Some(object));
        }
        Self { objects, ..rbac }
    }

    /// Writes and deletes roles and bindings, in order.
    pub fn apply(&mut self, changes: &[Change]) {
        for Change { key, becomes, .. } in changes {
            self.index(key, becomes.as_ref());
            match becomes {
                Some(object) => self.objects.insert(key.clone(), object.clone()),
                None => self.objects.remove(key),
            };
        }
    }

    fn index(&mut self, key: &Key, object: Option<&Arc<Object>>) {
        if key.kind == "ClusterRole" {
            self.cluster_roles.set(&key.name, object);
        }
        let Some(binding) = object.and_then(|object| object.binding()) else {
            return;
        };
        for account in service_accounts(binding, &key.scope) {
            let bindings = self.by_account.entry(account).or_default();
            bindings.push(key.clone());
        }
        let mut subjects = binding.subjects.iter();
        if subjects.any(|subject| subject.kind != "ServiceAccount") {
            self.for_anyone.push(key.clone());
        }
    }

    pub fn objects(&self) -> &BTreeMap<Key, Arc<Object>> {
        &self.objects
    }

    pub fn cluster_roles(&self) -> &ClusterRoles {
        &self.cluster_roles
    }

    /// The ServiceAccounts that its bindings have named, in no order.
    pub fn accounts(&self) -> impl Iterator<Item = &Key> {
        self.by_account.keys()
    }

    pub fn has_named(&self, account: &Key) -> bool {
        self.by_account.contains_key(account)
    }

    pub fn given_to(&self, account: &Key) -> Given {
        let identity = Identity::of_service_account(account);
        let mut bindings: Vec<&Key> = self
            .by_account
            .get(account)
            .into_iter()
            .flatten()
            .chain(&self.for_anyone)
            .collect();
        bindings.sort();
        bindings.dedup();
        let grant = |binding: &Key| {
            let binding_object = self.objects.get(binding)?.clone();
            let role = role_given(&binding_object, &binding.scope, &identity)?;
            let (role_object, rules) = (self.objects.get(&role).cloned(), self.rules_of(&role));
            Some(Grant {
                binding: binding.clone(),
                binding_object,
                role,
                role_object,
                rules,
            })
        };
        let grants: Vec<Grant> = bindings.into_iter().filter_map(grant).collect();
        let mut rules: HashMap<Scope, RuleSet> = HashMap::new();
        for grant in &grants {
            let in_scope = rules.entry(grant.binding.scope.clone()).or_default();
            in_scope.extend(grant.rules.iter().cloned());
        }
        Given { grants, rules }
    }

    /// The rules that a role surely has. More may be gathered from ClusterRoles outside the set.
    pub fn rules_of(&self, key: &Key) -> Vec<Rule> {
        let Some(object) = self.objects.get(key) else {
            return match stock::certain(key) {
                Some(Certain::Exactly(rules) | Certain::AtLeast(rules)) => rules,
                None => Vec::new(),
            };
        };
        match object.role() {
            Some(role) if role.aggregates.is_none() => role.rules.clone(),
            _ => aggregated_rules(object, &[&self.cluster_roles]),
        }
    }
}

impl Grant {
    /// What it gives through these rules. A URL is granted only by a ClusterRoleBinding.
    pub fn permissions(&self, rules: &[Rule]) -> Vec<Permission> {
        let scope = &self.binding.scope;
        let accesses = rules.iter().flat_map(rules::accesses);
        accesses
            .filter(|access| access.url.is_empty() || scope.is_cluster())
            .map(|access| access.within(scope))
            .collect()
    }
}

impl Given {
    fn rules_in<'a>(&'a self, scope: &'a Scope) -> impl Iterator<Item = &'a RuleSet> {
        scope.and_above().filter_map(|scope| self.rules.get(scope))
    }

    /// The API groups that its rules list, with repeats.
    pub fn groups(&self) -> impl Iterator<Item = &Text> {
        let rules = self.grants.iter().flat_map(|grant| &grant.rules);
        rules.flat_map(|rule| &rule.api_groups)
    }

    /// Its bindings to the same role, in the same scope or a wider one.
    pub fn grants_like(&self, grant: &Grant) -> impl Iterator<Item = &Grant> {
        self.grants.iter().filter(|own| {
            own.role == grant.role && own.binding.scope.contains(&grant.binding.scope)
        })
    }

    pub fn allows(&self, permission: &Permission) -> bool {
        let scope = if permission.url.is_empty() {
            &permission.scope
        } else {
            &Scope::Cluster
        };
        self.rules_in(scope)
            .any(|rules| rules.covers(permission, Test::Authorizer))
    }

    /// Whether it allows some part of the permission, in which each `*` stands for anything.
    pub fn allows_part_of(&self, permission: &Permission) -> bool {
        self.rules_in(&permission.scope)
            .any(|rules| has_part(rules, permission))
    }

    /// As `allows_part_of`, in whichever namespace.
    pub fn allows_part_anywhere(&self, access: &Access) -> bool {
        self.rules.values().any(|rules| has_part(rules, access))
    }
}

fn has_part(rules: &RuleSet, wanted: &Access) -> bool {
    // An operator's rule may list hundreds of resources, and is asked about each of them.
    let may_meet = |item: &&Text, wanted: &Text| {
        wanted == "*" || item.starts_with('*') || item.starts_with(wanted.as_str())
    };
    let has_the_verb = |rule: &&Rule| rule.verbs.iter().any(|verb| may_meet(&verb, &wanted.verb));
    rules.near(wanted).filter(has_the_verb).any(|rule| {
        let narrowed = Rule {
            api_groups: rule
                .api_groups
                .iter()
                .filter(|group| may_meet(group, &wanted.group))
                .cloned()
                .collect(),
            resources: rule
                .resources
                .iter()
                .filter(|path| may_meet(path, &wanted.resource))
                .cloned()
                .collect(),
            resource_names: rule.resource_names.clone(),
            verbs: rule.verbs.clone(),
            urls: rule.urls.clone(),
        };
        rules::accesses(&narrowed)
            .iter()
            .any(|held| rules::overlap(held, wanted))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::Read;
    use crate::rbac::binding::rbac_key;

    fn random_change(random: &mut fastrand::Rng) -> Change {
        let mut any = |words: &[&'static str]| *random.choice(words).unwrap();
        let mut body = json!({
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": any(&["Role", "ClusterRole", "RoleBinding", "ClusterRoleBinding"]),
            "metadata": {"name": any(&["a", "b"]), "labels": {"joins": any(&["a", "b"])}},
            "rules": [{"apiGroups": [""], "resources": [any(&["pods", "secrets"])], "verbs": ["get"]}],
            "roleRef": {"kind": any(&["Role", "ClusterRole"]), "name": any(&["a", "b"])},
            "subjects": [{
                "kind": any(&["ServiceAccount", "Group"]),
                "namespace": "shop",
                "name": any(&["web", "system:serviceaccounts"]),
            }],
        });
        if body["kind"] == "ClusterRole" && random.bool() {
            let selector = json!({"matchLabels": {"joins": "a"}});
            body["aggregationRule"] = json!({"clusterRoleSelectors": [selector]});
        }
        let object = Arc::new(Object::new(&body).unwrap());
        Change {
            key: rbac_key(&object, "shop"),
            was: Read::Absent,
            becomes: (random.u8(..4) > 0).then_some(object),
        }
    }

    #[test]
    fn changes_give_what_their_outcome_gives() {
        let account = Key::service_account(&Scope::of("shop"), "web");
        let grants = |rbac: &Rbac| {
            let grants = rbac.given_to(&account).grants.into_iter();
            Vec::from_iter(grants.map(|grant| (grant.binding, grant.role, grant.rules)))
        };
        let mut random = fastrand::Rng::with_seed(1);
        let mut rbac = Rbac::default();
        let mut steps_with_rules = 0;
        for _ in 0..500 {
            rbac.apply(&[random_change(&mut random)]);
            let given = grants(&rbac);
            assert_eq!(given, grants(&Rbac::new(rbac.objects().clone())));
            steps_with_rules += usize::from(given.iter().any(|(.., rules)| !rules.is_empty()));
        }
        assert!(steps_with_rules > 100);
    }
}
