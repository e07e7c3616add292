//! Whether the RBAC that a chart has for a hook is there when the hook runs.

use std::collections::HashSet;
use std::sync::Arc;

use super::stage::{Stage, Workload};
use crate::derive::install::{self, Action, Document};
use crate::model::{
    Access, Code, Finding, Inference, Launch, Object, Permission, Requirement, Stakes, Text, Who,
};
use crate::rbac::binding::rbac_key;
use crate::rbac::given::{Grant, Rbac};

const HINT: &str = "make the role and its binding hooks of the same event, with a lower weight";

pub fn runs_at_uninstall(launch: &Launch) -> bool {
    launch
        .hook
        .as_ref()
        .is_some_and(|event| event.ends_with("-delete"))
}

/// Those roles and bindings of a chart that are meant to serve the pods of this hook event, or else the ordinary ones.
pub fn rbac_meant_for(objects: &[Arc<Object>], event: Option<&str>, namespace: &str) -> Rbac {
    let meant = objects.iter().filter(|object| is_meant_for(object, event));
    Rbac::new(meant.map(|object| (rbac_key(object, namespace), object.clone())))
}

fn is_meant_for(object: &Object, event: Option<&str>) -> bool {
    let document = Document::of(object);
    match event {
        _ if install::Stage::of(object) != install::Stage::Hook => {
            !matches!(event, Some("pre-install" | "post-delete"))
        }
        Some(event) => {
            let is_left_over =
                document.runs_at("pre-install") && !document.is_deleted_on("hook-succeeded");
            document.runs_at(event) || is_left_over
        }
        None => document.runs_during(Action::Install) && !document.is_deleted_on("hook-succeeded"),
    }
}

/// Says so if the chart does grant what a hook asks for, only not in time.
pub fn timing_hint(
    stage: &Stage<'_>,
    workload: &Workload,
    requests: &[Permission],
) -> Option<Text> {
    workload.launch.hook.as_ref()?;
    let request = requests
        .iter()
        .find(|request| !workload.given.allows(request))?;
    let is_granted = stage.given_at_any_time(&workload.account).allows(request);
    is_granted.then(|| format!("the chart grants this, but not while the hook runs; {HINT}").into())
}

pub fn derive(stage: &mut Stage<'_>) {
    let vital_needs = vital_needs(stage);
    for workload in stage.workloads.clone().iter() {
        let Some(event) = &workload.launch.hook else {
            continue;
        };
        // A later upgrade finds the release's ordinary RBAC in place.
        if stage.scenario.foresees.is_some() && !runs_at_uninstall(&workload.launch) {
            continue;
        }
        let is_whole = |grant: &Grant| grant.role_object.is_some() || !grant.rules.is_empty();
        if workload.given.grants.iter().any(is_whole)
            || vital_needs.contains(&(workload.who.clone(), workload.launch.moment))
        {
            continue;
        }
        let meant = stage.given_at_any_time(&workload.account);
        let is_in_force = |meant: &Grant| {
            meant.role_object.is_none()
                && workload
                    .given
                    .grants
                    .iter()
                    .any(|grant| grant.binding == meant.binding)
        };
        if meant.grants.iter().any(is_in_force) {
            continue;
        }
        let Some(grant) = meant.grants.first() else {
            continue;
        };
        let message = format!(
            "the {event} hook {} runs as ServiceAccount {}, which has no rights then: {} or {} is not there at that time",
            workload.launch.key,
            workload.account_name(),
            grant.binding,
            grant.role
        );
        let anything = |scope| Requirement::PartOf(Access::new("*", "*", "*").within(scope));
        stage.scenario.inferences.push(Inference {
            warning: Finding::warning(Code::HookUnbound, message)
                .with_hint(HINT)
                .because(Arc::new(workload.cause(""))),
            needs: vec![(workload.who.clone(), anything(&workload.account.scope))],
            moment: workload.launch.moment,
            lists_refusals: false,
        });
    }
}

/// Whose they are, and when they arise. A stated need says more than this sign would.
fn vital_needs(stage: &Stage<'_>) -> HashSet<(Who, usize)> {
    let needs = stage.scenario.needs.iter();
    needs
        .filter(|need| need.cause.stakes == Stakes::Vital)
        .map(|need| (need.cause.who.clone(), need.moment))
        .collect()
}
