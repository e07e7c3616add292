//! The needs of the literal kubectl commands in a workload's containers.

use std::sync::Arc;

use serde_json::Value;

use super::hooks;
use super::stage::{Stage, Workload};
use crate::derive::commands::{self, Command};
use crate::model::{Awaited, Cause, Code, Finding, Inference, Requirement, Stakes};

pub fn derive(stage: &mut Stage<'_>) {
    for workload in stage.workloads.clone().iter() {
        let json = workload.launch.workload.json();
        if !json.contains("kubectl") && !json.contains("KUBECTL") {
            continue;
        }
        let pod = workload.launch.workload.pod_spec();
        let found = commands::in_pod(
            &pod,
            workload.account.scope.as_field(),
            stage.setting.catalog,
        );
        if found.has_unread
            && (stage.scenario.foresees.is_none() || hooks::runs_at_uninstall(&workload.launch))
        {
            stage.plan.notes.insert(format!(
                "{} runs kubectl in a way that the check cannot read, such as with a variable or a file, so what that \
                 requires was not checked",
                workload.launch.key
            ));
        }
        for command in found.commands {
            let stops_the_installer = stops_the_installer(&command, workload, &pod);
            if stage.scenario.foresees.is_none() {
                require(stage, workload, command, stops_the_installer);
            } else if stops_the_installer && hooks::runs_at_uninstall(&workload.launch) {
                foresee_uninstall(stage, workload, command);
            }
        }
    }
}

/// A pod can be ready for a moment before its main container fails, but never before its init containers are done.
fn stops_the_installer(command: &Command, workload: &Workload, pod: &Value) -> bool {
    let mut init_containers = pod["initContainers"].as_array().into_iter().flatten();
    command.is_fatal
        && match workload.launch.awaited {
            Awaited::Completed => true,
            Awaited::Ready => {
                init_containers.any(|container| container["name"] == command.container.as_str())
            }
            Awaited::Nothing => false,
        }
}

fn require(
    stage: &mut Stage<'_>,
    workload: &Workload,
    command: Command,
    stops_the_installer: bool,
) {
    let launch = &workload.launch;
    let subject = match &launch.hook {
        Some(event) => format!("the {event} hook {}", launch.key),
        None => launch.key.to_string(),
    };
    let cause = Cause {
        stakes: if stops_the_installer {
            Stakes::Vital
        } else {
            Stakes::Wanted
        },
        hint: hooks::timing_hint(stage, workload, &command.requests),
        ..workload.cause(format!("{subject} runs {}", command.line))
    };
    stage.require(workload, command.requests, &Arc::new(cause));
}

fn foresee_uninstall(stage: &mut Stage<'_>, workload: &Workload, mut command: Command) {
    command
        .requests
        .retain(|request| !workload.given.allows(request));
    if command.requests.is_empty() {
        return;
    }
    let message = format!(
        "the release could not be uninstalled: its hook {} runs {}, and ServiceAccount {} then cannot ",
        workload.launch.key,
        command.line,
        workload.account_name()
    );
    let cause = Cause {
        hint: hooks::timing_hint(stage, workload, &command.requests),
        ..workload.cause("")
    };
    stage.scenario.inferences.push(Inference {
        warning: Finding::warning(Code::UninstallBlocked, message).because(Arc::new(cause)),
        needs: vec![(
            workload.who.clone(),
            Requirement::all_allowed(command.requests),
        )],
        moment: workload.launch.moment,
        lists_refusals: true,
    });
}
