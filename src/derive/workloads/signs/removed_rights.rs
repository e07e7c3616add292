//! A workload that stays may still use the rights that its account had until now.

use std::collections::BTreeMap;

use super::unless;
use crate::derive::workloads::stage::{Stage, Workload};
use crate::model::{Code, Finding, Inference, RBAC_GROUP, Read, Reader, Requirement};
use crate::rbac::given::Rbac;

pub fn infer(stage: &Stage<'_>, workloads: &[&Workload]) -> Vec<Inference> {
    if workloads.is_empty() {
        return Vec::new();
    }
    let before = replaced_rbac(stage);
    let mut inferences = Vec::new();
    for workload in workloads {
        for grant in before.given_to(&workload.account).grants {
            let mut removed = grant.permissions(&grant.rules);
            removed.retain(|permission| {
                !workload.given.allows(permission) && stage.setting.will_serve(permission)
            });
            if removed.is_empty() {
                continue;
            }
            let message = format!(
                "{} loses rights that {} gives to its ServiceAccount {} now: it will not be able to ",
                workload.launch.key,
                grant.role,
                workload.account_name()
            );
            let warning = Finding::warning(Code::RightsRemoved, message)
                .with_hint("keep these rules, unless the workload no longer uses them");
            let inference = unless(
                workload,
                Requirement::all_allowed(removed),
                warning,
                &workload.launch.workload,
            );
            inferences.push(Inference {
                lists_refusals: true,
                ..inference
            });
        }
    }
    inferences
}

/// The live roles and bindings that the input replaces or deletes, as far as they may be read.
fn replaced_rbac(stage: &Stage<'_>) -> Rbac {
    let facts = stage.setting.facts.for_hints();
    let mut before = BTreeMap::new();
    for key in stage
        .setting
        .pending
        .keys()
        .filter(|key| key.group == RBAC_GROUP)
    {
        before.insert(key, facts.get(key, Reader::Anyone));
    }
    for change in &stage.scenario.changes {
        before
            .entry(&change.key)
            .or_insert_with(|| change.was.clone());
    }
    Rbac::new(before.into_iter().filter_map(|(key, was)| match was {
        Read::Found(object) => Some((key.clone(), object)),
        Read::Absent | Read::Forbidden | Read::Failed(_) | Read::Pending => None,
    }))
}
