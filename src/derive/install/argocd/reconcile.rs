//! `kubectl auth reconcile`, which Argo CD runs before it applies a role or a binding on the client.
//!
//! It only adds. The apply that follows takes away, and writes kubectl's record of the manifest.

use std::sync::Arc;

use anyhow::Result;
use serde_json::{Value, json};

use super::Operation;
use crate::derive::install::write::{Difference, Method, Prior};
use crate::derive::server::Demand;
use crate::derive::world::{Placed, request};
use crate::model::{Access, Object, Requirement, RuleSet, Scope};
use crate::rbac::rules::{self, Test};

const RECONCILES: &str = "Argo CD reconciles each role and binding before it applies it";

impl Operation<'_, '_> {
    /// A reconcile would create a missing namespace, so Argo CD looks first.
    pub(super) fn read_namespace_of(&mut self, target: &Placed) {
        if let Scope::Namespace(namespace) = &target.key.scope {
            let read = request(
                Access::new("get", "", "namespaces").named(namespace),
                &Scope::Cluster,
            );
            let reason = "Argo CD reads the namespace of each Role and RoleBinding";
            self.run.need(
                Demand::new(Requirement::Allowed(read), reason),
                Some(&target.object),
            );
        }
    }

    /// Returns what the apply then finds.
    pub(super) fn reconcile(&mut self, target: &Placed, prior: Prior) -> Result<Prior> {
        let live = match &prior {
            Prior::Present(live) => Some(live.clone()),
            Prior::Absent | Prior::Changed | Prior::Unseen => None,
        };
        if live.as_ref().is_some_and(|live| {
            live.annotation("rbac.authorization.kubernetes.io/autoupdate") == Some("false")
        }) {
            return Ok(prior);
        }
        if !matches!(prior, Prior::Absent) && has_another_role_ref(&target.object, live.as_deref())
        {
            let mark = self.run.mark();
            self.remove(
                target,
                "Argo CD deletes a binding whose roleRef differs, and creates it again",
            );
            if matches!(prior, Prior::Unseen) {
                self.run.doubt_since(mark);
            }
            return self.write_reconciled(target, &Prior::Absent);
        }
        let Some(live) = live else {
            return self.write_reconciled(target, &prior);
        };
        match union(&self.marked(target, &live)?, &live) {
            Some(union) => {
                let mut object = Object::new(&union)?;
                object.location.clone_from(&target.object.location);
                object.chart_file.clone_from(&target.object.chart_file);
                self.write_reconciled(
                    &Placed {
                        object: Arc::new(object),
                        ..target.clone()
                    },
                    &prior,
                )
            }
            None => Ok(prior),
        }
    }

    fn write_reconciled(&mut self, target: &Placed, prior: &Prior) -> Result<Prior> {
        self.run
            .put(target, prior, Method::Replace, RECONCILES, |_| {
                Difference::ASSUMED
            })?;
        // It has no record of this manifest yet, so a patch follows.
        Ok(Prior::Changed)
    }
}

/// The server fills in a missing `apiGroup`, so such a manifest never equals what is stored.
fn has_another_role_ref(wanted: &Object, live: Option<&Object>) -> bool {
    let Some(binding) = wanted.binding() else {
        return false;
    };
    match live.and_then(Object::binding) {
        Some(stored) => stored.role_ref != binding.role_ref,
        None => binding.role_ref.api_group.is_empty(),
    }
}

/// The live object with what it lacks of the manifest, if it lacks anything. A live label keeps its value.
fn union(wanted: &Object, live: &Object) -> Option<Value> {
    let (manifest, stored) = (wanted.body(), live.body());
    let mut union = stored.clone();
    for field in ["labels", "annotations"] {
        if let Some(given) = manifest["metadata"][field].as_object() {
            let mut all = given.clone();
            all.extend(
                stored["metadata"][field]
                    .as_object()
                    .cloned()
                    .unwrap_or_default(),
            );
            union["metadata"][field] = all.into();
        }
    }
    if let (Some(new), Some(old)) = (wanted.role(), live.role()) {
        let held = RuleSet::from(old.rules.clone());
        for rule in &new.rules {
            let is_covered = |access| held.covers(access, Test::Escalation);
            if !rules::accesses(rule).iter().all(is_covered) {
                append(&mut union["rules"], json!(rule));
            }
        }
        if new.aggregates.is_none() && old.aggregates.is_some() {
            union["aggregationRule"] = Value::Null;
        }
        for selector in new.aggregates.iter().flatten() {
            if !old.aggregates.iter().flatten().any(|own| own == selector) {
                append(
                    &mut union["aggregationRule"]["clusterRoleSelectors"],
                    json!(selector),
                );
            }
        }
    }
    if let (Some(new), Some(old)) = (wanted.binding(), live.binding()) {
        for (index, subject) in new.subjects.iter().enumerate() {
            if !old.subjects.contains(subject) {
                append(&mut union["subjects"], manifest["subjects"][index].clone());
            }
        }
    }
    (union != stored).then_some(union)
}

fn append(list: &mut Value, item: Value) {
    match list.as_array_mut() {
        Some(items) => items.push(item),
        None => *list = json!([item]),
    }
}
