//! Holds a template against a run: would whoever passes the template's check have got through the run?
//!
//! A request is covered by a permission that the template asks for outright. The rules of a role that the template
//! writes do not count for that, because an identity with `escalate` passes without them. They cover only the run's
//! write of a role, for which that same `escalate` would do.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::Result;
use serde_json::Value;

use super::Run;
use super::leaves::Leaves;
use crate::derive::template::{Rendering, Template};
use crate::model::{Access, Cause, Code, Finding, Need, Permission, Plan, Severity, Text, Who};
use crate::rbac::stock;

#[derive(Default)]
pub struct Coverage {
    /// How many different permissions the run needed.
    pub needed: usize,
    pub gaps: BTreeMap<Permission, Gap>,
    /// Why the run may have needed more than it shows.
    pub blind_spots: Vec<Finding>,
    /// Each access that the template asks for, by its reason, and whether the run used it. Names are left out,
    /// since they differ between runs.
    pub usage: BTreeMap<(Text, Access), bool>,
    pub notes: BTreeSet<String>,
}

pub struct Gap {
    pub cause: Arc<Cause>,
    /// The template has it, but only among the rules of a role that it writes.
    pub is_only_in_a_role: bool,
}

pub fn measure(template: &Template, run: &Run) -> Result<Coverage> {
    let rendering = Rendering {
        template: template.clone(),
        values: run.values.clone(),
        target_namespaces: run.setting.target_namespaces.clone(),
    };
    let derive = |manifests: &[Value]| {
        run.in_its_cluster(manifests, |world| -> Result<_> {
            let mut plan = Plan::default();
            let output = rendering.derive_in(world.clone(), &mut plan)?;
            let tolerated = rendering.tolerated(&output, world.clone())?;
            // Only the notes on the log are for `test` to print.
            plan.notes.clear();
            let logged = run.recording.needs(&Who::Own, &world, &mut plan)?;
            Ok((plan, tolerated, logged, manifests_in(&output)))
        })
    };
    let (mut plan, mut tolerated, mut logged, mut manifests) = derive(&[])?;
    if run.learns_kinds_from(&manifests) {
        (plan, tolerated, logged, manifests) = derive(&manifests)?;
    }

    let username = &run.recording.identity.username;
    let is_the_identitys = |need: &&Need| {
        need.cause
            .who
            .username()
            .is_none_or(|name| name == username)
    };
    let stated = Leaves::of(plan.needs().filter(is_the_identitys));
    let tolerated = Leaves::of(tolerated.iter().filter(is_the_identitys));
    let logged = Leaves::of(&logged);

    let mut coverage = Coverage::default();
    coverage.compare(&logged, &stated, &tolerated, &manifests);
    let survives_losing = |permission: &Permission| {
        let mut stated = stated.covering(permission);
        stated.any(|leaf| leaf.cause.feature.is_some())
            || tolerated.covering(permission).next().is_some()
    };
    coverage
        .blind_spots
        .extend(run.recording.blind_spots(&Who::Own, survives_losing));
    coverage.add_notes(&plan, &stated, run);
    Ok(coverage)
}

/// The objects that the template writes.
fn manifests_in(output: &Value) -> Vec<Value> {
    let needs = output["needs"].as_array().into_iter().flatten();
    let objects = needs.filter_map(|need| need["objects"].as_array());
    objects.flatten().cloned().collect()
}

/// Whether the role that this `bind` names is among the manifests.
fn writes_role(manifests: &[Value], bind: &Permission) -> bool {
    let api = stock::CATALOG.resource(&bind.group, &bind.resource);
    manifests.iter().any(|manifest| {
        manifest["metadata"]["name"] == bind.name.as_str()
            && api.is_some_and(|api| manifest["kind"] == api.kind.as_str())
    })
}

impl Coverage {
    fn compare(
        &mut self,
        logged: &Leaves<'_>,
        stated: &Leaves<'_>,
        tolerated: &Leaves<'_>,
        manifests: &[Value],
    ) {
        let permissions: BTreeSet<&Permission> =
            logged.found.iter().map(|leaf| &leaf.permission).collect();
        self.needed = permissions.len();
        for wanted in &logged.found {
            if !stated.imply(wanted) && !tolerated.imply(wanted) {
                let is_only_in_a_role = stated.covering(&wanted.permission).next().is_some();
                let gap = Gap {
                    cause: wanted.cause.clone(),
                    is_only_in_a_role,
                };
                self.gaps.entry(wanted.permission.clone()).or_insert(gap);
            }
        }
        let stated_alternatives: BTreeSet<&Permission> = stated
            .found
            .iter()
            .flat_map(|leaf| leaf.alternatives.iter())
            .map(|alternative| &alternative.permission)
            .collect();
        for (why, alternatives, cause) in &logged.unverifiable {
            // A template that binds the same role asks for whatever its rules are, unless it gives it rules itself.
            let asks_the_same = alternatives.iter().any(|theirs| {
                stated_alternatives.contains(&theirs.permission)
                    && !writes_role(manifests, &theirs.permission)
            });
            if !asks_the_same
                && !stated.imply_any(alternatives)
                && !tolerated.imply_any(alternatives)
            {
                let finding = Finding::unknown(Code::AuditLogIncomplete, why.as_str());
                self.blind_spots.push(finding.because(Arc::clone(cause)));
            }
        }
        for leaf in stated.found.iter().chain(&tolerated.found) {
            let access = Access::clone(&leaf.permission.access).named("");
            *self
                .usage
                .entry((leaf.cause.reason.clone(), access))
                .or_default() |= leaf.is_used.get();
        }
    }

    fn add_notes(&mut self, plan: &Plan, stated: &Leaves<'_>, run: &Run) {
        self.notes.extend(plan.notes.iter().cloned());
        for finding in &plan.findings {
            // A run shows only the APIs that it used, so an API that seems to be missing matters only beside a gap.
            let matters = !finding.is(Code::ApiNotServed) || !self.gaps.is_empty();
            if finding.severity != Severity::Warning && matters {
                self.notes.insert(format!(
                    "a check would report {}: {}",
                    finding.code,
                    finding.message()
                ));
            }
        }
        if !run.lists_namespaces() && stated.found.iter().any(|leaf| leaf.is_in_some_namespace) {
            self.notes.insert(
                "a need in a namespace that is not known was taken to cover every namespace; list the Namespaces under \
                 objects in a run.yaml, or give them to --pending".into(),
            );
        }
    }
}
