//! Holds a template against a run: would whoever passes the template's check have got through the run?
//!
//! A request is covered by a permission that the template asks for outright. The rules of a role that the template
//! writes do not count for that, because an identity with `escalate` passes without them. They cover only the run's
//! write of a role, for which that same `escalate` would do.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::Result;
use serde_json::Value;

use super::Run;
use crate::derive::template::{Rendering, Template};
use crate::model::{
    Access, Cause, Code, Finding, Need, Permission, Plan, Requirement, Rule, Scope, Severity, Text,
    Who,
};
use crate::rbac::rules::{self, Test};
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

/// A permission that a template asks for, or that a run needed.
struct Leaf {
    permission: Permission,
    rule: Rule,
    /// Its namespace is not known. It stands for any, but not for the cluster.
    is_in_some_namespace: bool,
    /// The permissions of which any would do instead.
    alternatives: Arc<[Leaf]>,
    cause: Arc<Cause>,
    is_used: Cell<bool>,
}

impl Leaf {
    fn covers(&self, wanted: &Permission) -> bool {
        let reaches = if self.is_in_some_namespace {
            !wanted.scope.is_cluster()
        } else {
            self.permission.scope.contains(&wanted.scope)
        };
        reaches && rules::covers(&self.rule, wanted, Test::Authorizer)
    }

    /// Whether each way to meet this need also meets `wanted`.
    fn implies(&self, wanted: &Leaf) -> bool {
        let would_do = |ours: &Leaf| {
            wanted
                .alternatives
                .iter()
                .any(|theirs| ours.covers(&theirs.permission))
        };
        self.covers(&wanted.permission) && self.alternatives.iter().all(would_do)
    }
}

/// What could not be put as a permission, with the permissions that would settle it.
type Unverifiable<'a> = (Text, Arc<[Leaf]>, &'a Arc<Cause>);

/// Takes requirements apart.
struct Leaves<'a> {
    found: Vec<Leaf>,
    unverifiable: Vec<Unverifiable<'a>>,
}

impl<'a> Leaves<'a> {
    fn new() -> Self {
        Self {
            found: Vec::new(),
            unverifiable: Vec::new(),
        }
    }

    fn of(needs: impl IntoIterator<Item = &'a Need>) -> Self {
        let mut leaves = Self::new();
        for need in needs {
            leaves.add(&need.requirement, &need.cause, false, &Arc::default());
        }
        leaves
    }

    fn add(
        &mut self,
        requirement: &Requirement,
        cause: &'a Arc<Cause>,
        is_in_some_namespace: bool,
        alternatives: &Arc<[Leaf]>,
    ) {
        let leaf = |access: &Arc<Access>, scope: &Scope| Leaf {
            permission: Permission {
                access: access.clone(),
                scope: scope.clone(),
            },
            rule: rules::fold([&**access]).remove(0),
            is_in_some_namespace,
            alternatives: alternatives.clone(),
            cause: cause.clone(),
            is_used: Cell::new(false),
        };
        match requirement {
            Requirement::Allowed(permission) => {
                self.found.push(leaf(&permission.access, &permission.scope))
            }
            Requirement::Held(accesses, scope) => self
                .found
                .extend(accesses.iter().map(|access| leaf(access, scope))),
            Requirement::InSomeNamespace(inner) => self.add(inner, cause, true, alternatives),
            Requirement::ForSomeName(inner) => {
                self.add(inner, cause, is_in_some_namespace, alternatives)
            }
            Requirement::All(all) | Requirement::Either(all) => {
                for inner in all {
                    self.add(inner, cause, is_in_some_namespace, alternatives);
                }
            }
            Requirement::Any { options, .. } => {
                let mut others = Self::new();
                for option in options.iter().skip(1) {
                    others.add(option, cause, is_in_some_namespace, &Arc::default());
                }
                if let Some(first) = options.first() {
                    self.add(first, cause, is_in_some_namespace, &others.found.into());
                }
            }
            Requirement::Unverifiable(why) => {
                self.unverifiable
                    .push((why.clone(), alternatives.clone(), cause))
            }
            Requirement::BoundTo(..) | Requirement::PartOf(_) => {}
        }
    }

    /// Whether these needs imply `wanted`. Every one that does counts as used.
    fn imply(&self, wanted: &Leaf) -> bool {
        let mut is_implied = false;
        for leaf in self.found.iter().filter(|leaf| leaf.implies(wanted)) {
            leaf.is_used.set(true);
            is_implied = true;
        }
        is_implied || self.imply_any(&wanted.alternatives)
    }

    fn imply_any(&self, alternatives: &[Leaf]) -> bool {
        alternatives
            .iter()
            .any(|alternative| self.imply(alternative))
    }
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
        let optional = stated
            .found
            .iter()
            .filter(|leaf| leaf.cause.feature.is_some());
        optional
            .chain(&tolerated.found)
            .any(|leaf| leaf.covers(permission))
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
                let is_only_in_a_role = stated
                    .found
                    .iter()
                    .any(|leaf| leaf.covers(&wanted.permission));
                let gap = Gap {
                    cause: wanted.cause.clone(),
                    is_only_in_a_role,
                };
                self.gaps.entry(wanted.permission.clone()).or_insert(gap);
            }
        }
        for (why, alternatives, cause) in &logged.unverifiable {
            // A template that binds the same role asks for whatever its rules are, unless it gives it rules itself.
            let asks_the_same = stated
                .found
                .iter()
                .flat_map(|leaf| leaf.alternatives.iter())
                .any(|ours| {
                    alternatives
                        .iter()
                        .any(|theirs| ours.permission == theirs.permission)
                        && !writes_role(manifests, &ours.permission)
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
