//! A chart whose RBAC is switched off still needs what that RBAC would have given.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;

use super::hooks::{is_meant_for, runs_at_uninstall};
use super::roles::{added_by_members, rules_behind};
use super::stage::{Stage, Workload};
use crate::derive::Switch;
use crate::model::{Cause, Key, Need, Requirement, Rule, Stakes};
use crate::rbac::binding::{rbac_key, service_accounts};
use crate::rbac::given::{Grant, Rbac};
use crate::rbac::rules;

/// The accounts in `stated` have their needs from `--expect` instead.
pub fn derive(stage: &mut Stage<'_>, stated: &BTreeSet<Key>, only_hooks: bool) -> Result<()> {
    let is_foreseen = stage.scenario.foresees.is_some();
    for workload in stage.workloads.clone().iter() {
        let is_judged = match workload.launch.hook {
            _ if is_foreseen => runs_at_uninstall(&workload.launch),
            Some(_) => true,
            None => !only_hooks,
        };
        if is_judged && !stated.contains(&workload.account) {
            for switch in &stage.setting.inputs.switches {
                of_workload(stage, switch, workload)?;
            }
        }
    }
    Ok(())
}

fn of_workload(stage: &mut Stage<'_>, switch: &Switch, workload: &Workload) -> Result<()> {
    let setting = stage.setting;
    let event = workload.launch.hook.as_deref();
    let meant = switch
        .objects
        .iter()
        .filter(|object| is_meant_for(object, event));
    let rbac = Rbac::new(
        meant.map(|object| (rbac_key(object, &setting.inputs.namespace), object.clone())),
    );
    let grants = rbac.given_to(&workload.account).grants;
    let is_vital = !switch.may_be_a_choice
        && stage.scenario.foresees.is_none()
        && !keeps_a_role(workload, &grants);
    for grant in &grants {
        let source = grant.role_object.as_ref().unwrap_or(&grant.binding_object);
        let cause = Cause {
            who: workload.who.clone(),
            stakes: if is_vital {
                Stakes::Vital
            } else {
                Stakes::Wanted
            },
            ..Cause::new(format!(
                "{}; the chart would have granted these",
                switch.reason
            ))
            .about(source)
        };
        let rules = if is_kept(grant, workload) {
            let switched_off = rbac
                .objects()
                .iter()
                .filter(|(key, _)| !setting.shipped.contains_key(key));
            Some(added_by_members(
                &grant.role,
                switched_off.map(|(_, object)| object),
                setting.facts,
            ))
        } else {
            rules_behind(grant, &rbac, setting.facts)
        };
        match rules {
            Some(rules) => require(stage, workload, grant, &rules, cause)?,
            None => stage.scenario.needs.push(Need {
                requirement: Requirement::Unverifiable(
                    format!("the rules of {} may not be read", grant.role).into(),
                ),
                cause: Arc::new(cause),
                moment: workload.launch.moment,
            }),
        }
    }
    Ok(())
}

/// Whether the account itself is still bound to a role. A binding whose role went with the switch gives nothing.
fn keeps_a_role(workload: &Workload, with_the_switch: &[Grant]) -> bool {
    let is_the_charts = |role: &Key| {
        with_the_switch
            .iter()
            .any(|grant| grant.role == *role && grant.role_object.is_some())
    };
    let names_the_account = |grant: &&Grant| {
        let binding = grant.binding_object.binding();
        binding.is_some_and(|binding| {
            service_accounts(binding, &grant.binding.scope).contains(&workload.account)
        })
    };
    let mut own = workload.given.grants.iter().filter(names_the_account);
    own.any(|grant| !grant.rules.is_empty() || !is_the_charts(&grant.role))
}

/// A binding to a role outside the chart, which is there with or without the switch.
fn is_kept(grant: &Grant, workload: &Workload) -> bool {
    grant.role_object.is_none() && workload.given.binds_like(grant)
}

/// One need for each rule, since holding a part of a wildcard excuses that rule alone.
fn require(
    stage: &mut Stage<'_>,
    workload: &Workload,
    grant: &Grant,
    rules: &[Rule],
    cause: Cause,
) -> Result<()> {
    stage.plan.reserve(rules::size(rules))?;
    // Everybody holds a part of "every URL", such as /version.
    let excused = Arc::new(Cause {
        stakes: Stakes::Wanted,
        ..cause.clone()
    });
    let cause = Arc::new(cause);
    for rule in rules {
        let mut permissions = grant.permissions(std::slice::from_ref(rule));
        permissions.retain(|permission| stage.setting.will_serve(permission));
        let is_for_every_url = rule.urls.iter().any(|url| url == "*");
        stage.require(
            workload,
            permissions,
            if is_for_every_url { &excused } else { &cause },
        );
    }
    Ok(())
}
