//! An operator that handles one CRD of a group in some way likely has to handle its siblings in that way too.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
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
const WATCH: [&str; 2] = ["list", "watch"];

/// Workloads, by the API groups that their rules list.
struct ByGroup<'a> {
    workloads: &'a [&'a Workload],
    places: HashMap<&'a str, BTreeSet<usize>>,
}

impl<'a> ByGroup<'a> {
    fn new(workloads: &'a [&'a Workload]) -> Self {
        let mut places: HashMap<&str, BTreeSet<usize>> = HashMap::new();
        for (place, workload) in workloads.iter().enumerate() {
            for group in workload.given.groups() {
                places.entry(group).or_default().insert(place);
            }
        }
        Self { workloads, places }
    }

    /// Those with a rule for the group, in their order.
    fn of(&self, group: &str) -> Vec<&'a Workload> {
        let lists = [group, "*"].map(|group| self.places.get(group));
        let places: BTreeSet<&usize> = lists.into_iter().flatten().flatten().collect();
        places.iter().map(|at| self.workloads[**at]).collect()
    }
}

/// How a workload treats the CRDs of one group.
struct Habits<'a> {
    workload: &'a Workload,
    /// The first that it watches.
    watches: &'a Crd<'a>,
    /// The first whose status it writes. None if most go without, as they are then configuration whose CRDs have a
    /// status by default.
    writes_status: Option<&'a Crd<'a>>,
}

impl<'a> Habits<'a> {
    /// None if it watches none of them.
    fn of(workload: &'a Workload, group: &'a [Crd<'a>]) -> Option<Self> {
        let is_watched = |crd: &&Crd<'_>| crd.is_allowed(workload, &WATCH, "");
        let watched: Vec<&Crd<'_>> = group.iter().filter(is_watched).collect();
        let having_a_status = watched.iter().filter(|crd| crd.has_status);
        let (with, without): (Vec<&Crd<'_>>, Vec<&Crd<'_>>) =
            having_a_status.partition(|crd| crd.is_allowed(workload, &WRITE, "/status"));
        Some(Self {
            workload,
            watches: watched.first()?,
            writes_status: with
                .first()
                .copied()
                .filter(|_| with.len() >= without.len()),
        })
    }
}

/// Any of `all` may be the one that handles a CRD. Warnings are about `judged` only.
pub fn infer(setting: &Setting<'_>, all: &[&Workload], judged: &[&Workload]) -> Vec<Inference> {
    let mut inferences = Vec::new();
    let groups = shipped_crds(setting.shipped);
    if groups.is_empty() {
        return inferences;
    }
    let (all, judged) = (ByGroup::new(all), ByGroup::new(judged));
    for (name, group) in &groups {
        let (all, judged) = (all.of(name), judged.of(name));
        let habits = LazyCell::new(|| -> Vec<Habits<'_>> {
            let each = judged.iter();
            each.filter_map(|own| Habits::of(own, group)).collect()
        });
        for crd in group {
            let is_allowed = |verbs: &[&str], suffix: &str| {
                all.iter()
                    .any(|workload| crd.is_allowed(workload, verbs, suffix))
            };
            if !is_allowed(&READ, "") {
                inferences.extend(habits.first().map(|habits| unreadable(crd, habits)));
            } else if !is_allowed(&WRITE, "/status") {
                inferences.extend(habits.iter().find_map(|habits| without_status(crd, habits)));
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

fn unreadable(crd: &Crd<'_>, habits: &Habits<'_>) -> Inference {
    let (workload, sibling) = (habits.workload, habits.watches);
    let message = format!(
        "no workload may read {} ({}), although the input has their CRD and {} may watch {}",
        crd.api.resource, crd.api.group, workload.launch.key, sibling.api.resource
    );
    let warning = Finding::warning(Code::CrdUnreadable, message);
    crd.unless_allowed(workload, "*", "", warning)
}

fn without_status(crd: &Crd<'_>, habits: &Habits<'_>) -> Option<Inference> {
    let (workload, sibling) = (habits.workload, habits.writes_status?);
    if !crd.has_status || !crd.is_allowed(workload, &WATCH, "") {
        return None;
    }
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
