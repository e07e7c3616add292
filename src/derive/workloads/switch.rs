//! A chart whose RBAC is switched off still needs what that RBAC would have given.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use anyhow::Result;

use super::hooks::{rbac_meant_for, runs_at_uninstall};
use super::roles::{added_by_members, is_given_alike, rules_behind, unseen_rules};
use super::stage::{Stage, Workload};
use crate::derive::{PossibleSwitch, Switch};
use crate::model::{Cause, Code, Finding, Key, Need, Read, Reader, Rule, Stakes};
use crate::rbac::binding::service_accounts;
use crate::rbac::given::{Grant, Rbac};
use crate::rbac::rules;

/// The accounts in `stated` have their needs from `--expect` instead.
pub fn derive(stage: &mut Stage<'_>, stated: &BTreeSet<Key>, only_hooks: bool) -> Result<()> {
    let is_foreseen = stage.scenario.foresees.is_some();
    let (inputs, workloads) = (stage.setting.inputs, stage.workloads.clone());
    let mut by_switch_and_event = HashMap::new();
    for workload in workloads.iter() {
        let is_judged = match workload.launch.hook {
            _ if is_foreseen => runs_at_uninstall(&workload.launch),
            Some(_) => true,
            None => !only_hooks,
        };
        if is_judged && !stated.contains(&workload.account) {
            let mut is_bound = keeps_a_role(workload, &[]);
            let event = workload.launch.hook.as_deref();
            for (place, switch) in inputs.switches.iter().enumerate() {
                let rbac = by_switch_and_event
                    .entry((place, event))
                    .or_insert_with(|| rbac_meant_for(&switch.objects, event, &inputs.namespace));
                is_bound |= of_workload(stage, switch, rbac, workload)?;
            }
            for switch in &inputs.possible_switches {
                if switch.is_likely || !is_bound {
                    warn_unchecked(stage, switch, workload);
                }
            }
        }
    }
    Ok(())
}

/// Returns whether the switch would bind its account. `rbac` is the switch's, as far as it is meant for the workload.
fn of_workload(
    stage: &mut Stage<'_>,
    switch: &Switch,
    rbac: &Rbac,
    workload: &Workload,
) -> Result<bool> {
    let setting = stage.setting;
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
        let mut seen;
        if is_kept(grant, workload) {
            let switched_off = rbac
                .objects()
                .iter()
                .filter(|(key, _)| !setting.shipped.contains_key(key));
            seen = added_by_members(
                &grant.role,
                switched_off.map(|(_, object)| object),
                setting.facts,
            );
        } else {
            seen = rules_behind(grant, rbac, setting.facts);
            seen.is_whole |= is_given_alike(grant, &workload.given);
            note_missing_role(stage, switch, grant);
        }
        require(stage, workload, grant, &seen.rules, cause.clone())?;
        if !seen.is_whole {
            stage.list(workload);
            stage.scenario.needs.push(Need {
                requirement: unseen_rules(grant, ""),
                cause: Arc::new(cause),
                moment: workload.launch.moment,
            });
        }
    }
    Ok(!grants.is_empty())
}

fn note_missing_role(stage: &mut Stage<'_>, switch: &Switch, grant: &Grant) {
    let facts = stage.setting.facts;
    if grant.role_object.is_none() && matches!(facts.get(&grant.role, Reader::Anyone), Read::Absent)
    {
        stage.plan.notes.insert(format!(
            "{}; {} would have bound {}, which was not found, so its rules were not checked",
            switch.reason, grant.binding, grant.role
        ));
    }
}

fn warn_unchecked(stage: &mut Stage<'_>, switch: &PossibleSwitch, workload: &Workload) {
    stage.list(workload);
    let message = format!(
        "the rights of ServiceAccount {} were not checked in full: {}",
        workload.account_name(),
        switch.obstacle
    );
    let warning = Finding::warning(Code::WorkloadUnchecked, message)
        .with_hint(switch.way_out)
        .because(Arc::new(
            workload.cause("the chart's RBAC may be switched off"),
        ));
    stage.plan.findings.push(warning);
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
    grant.role_object.is_none() && workload.given.grants_like(grant).next().is_some()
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
