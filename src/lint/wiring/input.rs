//! The input's objects, with who runs as which ServiceAccount and which accounts are bound.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::facts::Facts;
use crate::model::{Binding, Catalog, Key, Object, PodTemplate, Read, Reader, Text};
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
    /// The ServiceAccounts that the input creates, by name.
    pub accounts_by_name: BTreeMap<&'a Text, Vec<&'a Key>>,
}

impl<'a> Input<'a> {
    pub fn new(
        facts: &'a Facts,
        catalog: &'a Catalog,
        reader: Reader,
        objects: &'a BTreeMap<Key, Arc<Object>>,
    ) -> Self {
        let (workloads, bound, accounts_by_name) = Default::default();
        let mut input = Self {
            facts,
            catalog,
            reader,
            objects,
            workloads,
            bound,
            accounts_by_name,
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
            } else if object.is("", "ServiceAccount") {
                input
                    .accounts_by_name
                    .entry(&key.name)
                    .or_default()
                    .push(key);
            }
        }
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
