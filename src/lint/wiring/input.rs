//! The input's objects, with who runs as which ServiceAccount and which accounts are bound.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::likeness::ByName;
use crate::facts::Facts;
use crate::model::{Binding, Catalog, Key, Object, PodTemplate, Read, Reader, Scope};
use crate::rbac::binding::service_accounts;
use crate::rbac::token;

pub struct Workload<'a> {
    pub key: &'a Key,
    pub object: &'a Object,
    pub pod: &'a PodTemplate,
}

pub struct Input<'a> {
    pub facts: &'a Facts,
    /// With the input's own CRDs.
    pub catalog: &'a Catalog,
    pub reader: Reader,
    pub objects: &'a BTreeMap<Key, Arc<Object>>,
    /// The workloads, by the ServiceAccount that they run as.
    pub workloads: BTreeMap<Key, Vec<Workload<'a>>>,
    /// The bindings, by the ServiceAccounts that they name.
    pub bound: BTreeMap<Key, Vec<(&'a Key, &'a Binding)>>,
    /// The roles that the bindings refer to.
    pub bound_roles: BTreeSet<Key>,
    /// The ServiceAccounts that the input creates.
    pub accounts_by_name: ByName<'a>,
    accounts_by_scope: BTreeMap<&'a Scope, Vec<&'a Key>>,
    unbound_by_scope: BTreeMap<&'a Scope, Vec<&'a Key>>,
    pub roles_by_name: ByName<'a>,
}

impl<'a> Input<'a> {
    pub fn new(
        facts: &'a Facts,
        catalog: &'a Catalog,
        reader: Reader,
        objects: &'a BTreeMap<Key, Arc<Object>>,
    ) -> Self {
        let mut input = Self {
            facts,
            catalog,
            reader,
            objects,
            workloads: BTreeMap::new(),
            bound: BTreeMap::new(),
            bound_roles: BTreeSet::new(),
            accounts_by_name: ByName::new(),
            accounts_by_scope: BTreeMap::new(),
            unbound_by_scope: BTreeMap::new(),
            roles_by_name: ByName::new(),
        };
        for (key, object) in objects {
            if let Some(pod) = object.pod_template().filter(|_| !key.scope.is_cluster()) {
                let account = Key::service_account(&key.scope, &pod.account);
                input
                    .workloads
                    .entry(account)
                    .or_default()
                    .push(Workload { key, object, pod });
            } else if let Some(binding) = object.binding() {
                for account in service_accounts(binding, &key.scope) {
                    input.bound.entry(account).or_default().push((key, binding));
                }
                input.bound_roles.insert(binding.role(&key.scope));
            } else if object.role().is_some() {
                input.roles_by_name.entry(&key.name).or_default().push(key);
            } else if object.is("", "ServiceAccount") {
                let namesakes = input.accounts_by_name.entry(&key.name);
                namesakes.or_default().push(key);
                let neighbours = input.accounts_by_scope.entry(&key.scope);
                neighbours.or_default().push(key);
            }
        }
        let mut unbound = input.accounts_by_scope.clone();
        for accounts in unbound.values_mut() {
            accounts.retain(|account| input.is_unbound(account));
        }
        input.unbound_by_scope = unbound;
        input
    }

    /// The object in the input, or else the live one.
    pub fn find(&self, key: &Key) -> Read<Arc<Object>> {
        match self.objects.get(key) {
            Some(object) => Read::Found(object.clone()),
            None => self.facts.get(key, self.reader),
        }
    }

    /// The ServiceAccounts that the input creates.
    pub fn accounts(&self) -> impl Iterator<Item = &'a Key> {
        self.accounts_by_name.values().flatten().copied()
    }

    pub fn accounts_in(&self, scope: &Scope) -> &[&'a Key] {
        self.accounts_by_scope.get(scope).map_or(&[], Vec::as_slice)
    }

    pub fn unbound_in(&self, scope: &Scope) -> &[&'a Key] {
        self.unbound_by_scope.get(scope).map_or(&[], Vec::as_slice)
    }

    /// Whether the input binds no role to an account that its workloads, if it has any, run as.
    pub fn is_unbound(&self, account: &Key) -> bool {
        !self.bound.contains_key(account)
            && (self.workloads.is_empty() || self.workloads.contains_key(account))
    }

    pub fn running_as(&self, account: &Key) -> &[Workload<'a>] {
        self.workloads.get(account).map_or(&[], Vec::as_slice)
    }

    pub fn has_token(&self, workload: &Workload<'_>) -> bool {
        token::is_mounted(workload.pod, &workload.key.scope, self.objects, self.facts)
    }

    /// Whether pods run as the account and none of them has a token, so that its rights make no difference.
    pub fn is_tokenless(&self, account: &Key) -> bool {
        let workloads = self.running_as(account);
        !workloads.is_empty() && !workloads.iter().any(|workload| self.has_token(workload))
    }
}
