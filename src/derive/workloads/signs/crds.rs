//! An operator that handles one CRD of a group in some way likely has to handle its siblings in that way too.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::unless;
use crate::derive::workloads::stage::{Setting, Workload};
use crate::model::{
    Access, Api, Code, Finding, Inference, Key, Object, Read, Reader, Requirement, Scope,
};

struct Crd<'a> {
    object: &'a Object,
    api: &'a Api,
    has_status: bool,
}

impl Crd<'_> {
    /// `suffix` is empty, or such as `/status`.
    fn access(&self, verb: &str, suffix: &str) -> Access {
        Access::new(
            verb,
            &self.api.group,
            &format!("{}{suffix}", self.api.resource),
        )
    }

    fn is_allowed(&self, workload: &Workload, verbs: &[&str], suffix: &str) -> bool {
        verbs.iter().any(|verb| {
            workload
                .given
                .allows_part_anywhere(&self.access(verb, suffix))
        })
    }

    /// The warning stands unless the workload has some use of the resource. The rules in its namespace include the
    /// cluster-wide ones.
    fn unless_allowed(
        &self,
        workload: &Workload,
        verb: &str,
        suffix: &str,
        warning: Finding,
    ) -> Inference {
        let scope = if self.api.namespaced {
            &workload.account.scope
        } else {
            &Scope::Cluster
        };
        let some_use = Requirement::PartOf(self.access(verb, suffix).within(scope));
        let hint = format!(
            "add {}{suffix} to the role of ServiceAccount {}",
            self.api.resource,
            workload.account_name()
        );
        unless(workload, some_use, warning.with_hint(hint), self.object)
    }
}

const READ: [&str; 3] = ["get", "list", "watch"];
const WRITE: [&str; 2] = ["update", "patch"];

/// Any of `all` may be the one that handles a CRD. Warnings are about `judged` only.
pub fn infer(setting: &Setting<'_>, all: &[&Workload], judged: &[&Workload]) -> Vec<Inference> {
    let mut inferences = Vec::new();
    for group in shipped_crds(setting.shipped).values() {
        for crd in group {
            let is_allowed = |verbs: &[&str], suffix: &str| {
                all.iter()
                    .any(|workload| crd.is_allowed(workload, verbs, suffix))
            };
            if !is_allowed(&READ, "") {
                inferences.extend(
                    judged
                        .iter()
                        .find_map(|workload| unreadable(crd, group, workload)),
                );
            } else if !is_allowed(&WRITE, "/status") {
                inferences.extend(
                    judged
                        .iter()
                        .find_map(|workload| without_status(crd, group, workload)),
                );
            } else if !is_allowed(&["update"], "/finalizers") {
                inferences.extend(
                    judged
                        .iter()
                        .find_map(|workload| without_finalizers(setting, crd, workload)),
                );
            }
        }
    }
    inferences
}

fn shipped_crds(shipped: &BTreeMap<Key, Arc<Object>>) -> BTreeMap<&str, Vec<Crd<'_>>> {
    let mut groups: BTreeMap<&str, Vec<Crd<'_>>> = BTreeMap::new();
    for object in shipped.values() {
        let versions = object.defined_apis();
        let Some(api) = versions.first() else {
            continue;
        };
        let has_status = versions
            .iter()
            .any(|version| version.subresources.iter().any(|name| name == "status"));
        groups.entry(&api.group).or_default().push(Crd {
            object,
            api,
            has_status,
        });
    }
    groups
}

fn unreadable(crd: &Crd<'_>, group: &[Crd<'_>], workload: &Workload) -> Option<Inference> {
    let sibling = group
        .iter()
        .find(|sibling| sibling.is_allowed(workload, &["list", "watch"], ""))?;
    let message = format!(
        "no workload may read {} ({}), although the input has their CRD and {} may watch {}",
        crd.api.resource, crd.api.group, workload.launch.key, sibling.api.resource
    );
    let warning = Finding::warning(Code::CrdUnreadable, message);
    Some(crd.unless_allowed(workload, "*", "", warning))
}

fn without_status(crd: &Crd<'_>, group: &[Crd<'_>], workload: &Workload) -> Option<Inference> {
    if !crd.has_status || !crd.is_allowed(workload, &["list", "watch"], "") {
        return None;
    }
    let watched = group.iter().filter(|sibling| {
        sibling.has_status && sibling.is_allowed(workload, &["list", "watch"], "")
    });
    let (with, without): (Vec<&Crd<'_>>, Vec<&Crd<'_>>) =
        watched.partition(|sibling| sibling.is_allowed(workload, &WRITE, "/status"));
    // Where most go without, they are configuration whose CRDs have a status by default.
    let sibling = with.first().filter(|_| with.len() >= without.len())?;
    let message = format!(
        "{} may write {}/status, but not {}/status ({}), although it watches both",
        workload.launch.key, sibling.api.resource, crd.api.resource, crd.api.group
    );
    let warning = Finding::warning(Code::StatusMissing, message);
    Some(crd.unless_allowed(workload, "*", "/status", warning))
}

fn without_finalizers(
    setting: &Setting<'_>,
    crd: &Crd<'_>,
    workload: &Workload,
) -> Option<Inference> {
    let is_its_controller = crd.is_allowed(workload, &WRITE, "/status");
    let creates_objects = workload
        .given
        .allows_part_anywhere(&Access::new("create", "*", "*"));
    if !is_its_controller || !creates_objects || !is_openshift(setting, &workload.account.scope) {
        return None;
    }
    let message = format!(
        "{} reconciles {1} ({2}), but cannot update {1}/finalizers, which OpenShift requires to create what they own",
        workload.launch.key, crd.api.resource, crd.api.group
    );
    let warning = Finding::warning(Code::FinalizersMissing, message);
    Some(crd.unless_allowed(workload, "update", "/finalizers", warning))
}

fn is_openshift(setting: &Setting<'_>, scope: &Scope) -> bool {
    let facts = setting.facts.for_hints();
    let namespace = || facts.get(&Key::namespace(scope.as_field()), Reader::Identity);
    facts.is_openshift(None)
        || matches!(namespace(), Read::Found(namespace) if facts.is_openshift(Some(&namespace)))
}
