//! A chart whose RBAC is switched off still needs what that RBAC would have given.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;

use super::hooks::is_meant_for;
use super::stage::{Stage, Workload};
use crate::derive::Switch;
use crate::facts::Facts;
use crate::model::{Cause, Key, Need, Read, Reader, Requirement, Rule, Stakes};
use crate::rbac::binding::rbac_key;
use crate::rbac::given::{Grant, Rbac};
use crate::rbac::{rules, stock};

/// The accounts in `stated` have their needs from `--expect` instead.
pub fn derive(stage: &mut Stage<'_>, stated: &BTreeSet<Key>) -> Result<()> {
    let inputs = stage.setting.inputs;
    for switch in &inputs.switches {
        for workload in stage
            .workloads
            .clone()
            .iter()
            .filter(|workload| !stated.contains(&workload.account))
        {
            let meant = switch
                .objects
                .iter()
                .filter(|object| is_meant_for(object, workload.launch.hook.as_deref()));
            let rbac = Rbac::new(
                meant.map(|object| (rbac_key(object, &inputs.namespace), object.clone())),
            );
            let grants = rbac.given_to(&workload.account).grants;
            let stakes = if keeps_a_role(workload, &grants) {
                Stakes::Wanted
            } else {
                Stakes::Vital
            };
            for grant in grants
                .iter()
                .filter(|grant| !is_kept_as_it_is(grant, workload))
            {
                require(
                    stage,
                    workload,
                    grant,
                    &Arc::new(cause(switch, workload, grant, stakes)),
                )?;
            }
        }
    }
    Ok(())
}

fn cause(switch: &Switch, workload: &Workload, grant: &Grant, stakes: Stakes) -> Cause {
    let reason = format!("{}; the chart would have granted these", switch.reason);
    let source = grant.role_object.as_ref().unwrap_or(&grant.binding_object);
    Cause {
        who: workload.who.clone(),
        stakes,
        ..Cause::new(reason).about(source)
    }
}

/// Whether the account is still bound to a role. A binding whose role went with the switch gives nothing.
fn keeps_a_role(workload: &Workload, with_the_switch: &[Grant]) -> bool {
    let is_the_charts = |role: &Key| {
        with_the_switch
            .iter()
            .any(|grant| grant.role == *role && grant.role_object.is_some())
    };
    workload
        .given
        .grants
        .iter()
        .any(|grant| !grant.rules.is_empty() || !is_the_charts(&grant.role))
}

/// A binding to a role outside the chart, which is there with or without the switch.
fn is_kept_as_it_is(grant: &Grant, workload: &Workload) -> bool {
    grant.role_object.is_none()
        && workload
            .given
            .grants
            .iter()
            .any(|kept| kept.role == grant.role && kept.binding.scope == grant.binding.scope)
}

/// One need for each rule, since holding a part of a wildcard excuses that rule alone.
fn require(
    stage: &mut Stage<'_>,
    workload: &Workload,
    grant: &Grant,
    cause: &Arc<Cause>,
) -> Result<()> {
    let Some(rules) = rules_behind(grant, stage.setting.facts) else {
        let requirement =
            Requirement::Unverifiable(format!("{} may not be read", grant.role).into());
        stage.scenario.needs.push(Need {
            requirement,
            cause: cause.clone(),
            moment: workload.launch.moment,
        });
        return Ok(());
    };
    stage.plan.reserve(rules::size(&rules))?;
    for rule in rules.chunks(1) {
        let mut permissions = grant.permissions(rule);
        permissions.retain(|permission| stage.setting.will_serve(permission));
        stage.require(workload, permissions, cause);
    }
    Ok(())
}

/// The rules of a grant's role, from the cluster if it is not among the given objects. None if they are not known.
pub fn rules_behind(grant: &Grant, facts: &Facts) -> Option<Vec<Rule>> {
    if grant.role_object.is_some() {
        return Some(grant.rules.clone());
    }
    let role = match facts.get(&grant.role, Reader::Anyone) {
        Read::Found(role) => role,
        Read::Absent => return Some(Vec::new()),
        Read::Forbidden if !grant.rules.is_empty() => return Some(grant.rules.clone()),
        Read::Forbidden => stock::RBAC.get(&grant.role)?.clone(),
        Read::Failed(_) | Read::Pending => return None,
    };
    role.role().map(|role| role.rules.clone())
}
