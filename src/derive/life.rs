//! All that the inputs need for as long as their release lives, whatever command comes next.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use anyhow::Result;

use super::Inputs;
use super::install::life::place;
use super::world::{Placed, World};
use crate::facts::Facts;
use crate::model::{
    AbsentNamespace, Code, Finding, Need, Object, Permission, Plan, Read, Reader, Scenario, Scope,
    Severity, Text,
};

/// What a chart gives to other commands than the checked one.
#[derive(Clone, Default)]
pub struct OtherRenders {
    pub objects: Vec<Vec<Arc<Object>>>,
    pub lookups: Vec<Need>,
    /// The objects that get another name each time.
    pub renamed: Vec<Arc<Object>>,
    /// What could not be rendered.
    pub omissions: Vec<String>,
}

/// What is known of a life, beside its plan.
#[derive(Default)]
pub struct Life {
    /// What the plan does not cover.
    pub omissions: BTreeSet<String>,
    /// Not even the release's objects are known.
    pub is_unknown: bool,
    /// `Kind/name` of the objects that only an earlier revision has.
    pub earlier_objects: HashSet<Text>,
    /// Group, resource and scope of the objects whose later names cannot be known.
    renamed: HashSet<(Text, Text, Scope)>,
}

impl Life {
    pub(super) fn note_renamed(&mut self, target: &Placed) {
        let Placed { api, key, .. } = target;
        self.renamed
            .insert((api.group.clone(), api.resource.clone(), key.scope.clone()));
    }

    /// The permission as the next revision will need it. `bind` and `escalate` for every name would be no least grant.
    pub fn for_later_names(&self, permission: Permission) -> Permission {
        let kind = (
            permission.group.clone(),
            permission.resource.clone(),
            permission.scope.clone(),
        );
        if self.renamed.contains(&kind) && !["bind", "escalate"].contains(&permission.verb.as_str())
        {
            permission.unnamed()
        } else {
            permission
        }
    }
}

pub fn plan(inputs: &Inputs, facts: &Arc<Facts>) -> Result<(Plan, Life)> {
    let mut life = Life::default();
    let mut plan = super::plan_with(inputs, facts, |world, plan| {
        let mut installs = inputs.installs.iter();
        installs.try_for_each(|install| install.derive_life(world, plan, &mut life))
    })?;
    let world = inputs.world_afterwards(facts);
    for other in inputs.installs.iter().map(|install| &install.other_renders) {
        plan.scenarios.push(Scenario {
            needs: other.lookups.clone(),
            ..Scenario::default()
        });
        life.omissions.extend(other.omissions.iter().cloned());
        for target in other
            .renamed
            .iter()
            .filter_map(|object| place(object, &world))
        {
            life.note_renamed(&target);
        }
    }
    let has_not_rendered =
        |finding: &Finding| finding.is(Code::RenderFailed) && finding.severity != Severity::Warning;
    life.is_unknown |= inputs.installs.is_empty() && inputs.findings.iter().any(has_not_rendered);
    use_namespaces_that_exist(inputs, &inputs.world(facts), &mut plan);
    Ok((plan, life))
}

/// A Namespace among the manifests that is there already can hold a Role, which is far less than the same rules
/// cluster-wide. Not so under Helm, which makes it itself, and may take it away and bring it back in a rollback.
fn use_namespaces_that_exist(inputs: &Inputs, world: &World<'_>, plan: &mut Plan) {
    let mut installers = inputs
        .installs
        .iter()
        .filter_map(|install| install.installer);
    if world.facts.offline || installers.any(|installer| installer.keeps_releases()) {
        return;
    }
    plan.absent_namespaces.retain(|name, how| {
        *how != AbsentNamespace::GrantClusterWide
            || !matches!(world.has_namespace(name, Reader::Identity), Read::Found(()))
    });
}
