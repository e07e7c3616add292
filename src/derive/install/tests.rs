//! Whole commands, played against facts that the test supplies.

use serde_json::{Value, json};

use super::*;
use crate::derive::Inputs;
use crate::facts::Facts;
use crate::model::{Awaited, Identity, RBAC_GROUP, Read};
use crate::rbac::stock;

fn object(api_version: &str, kind: &str, name: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}})
}

fn role(name: &str) -> Value {
    object(&format!("{RBAC_GROUP}/v1"), "Role", name)
}

fn hook(event: &str, mut object: Value) -> Value {
    object["metadata"]["annotations"] = json!({"helm.sh/hook": event});
    object
}

/// Plans an install where no object exists, and where reading one of the kind `broken` fails.
fn plan(installer: Installer, options: Options, objects: &[Value], broken: &str) -> (Plan, Facts) {
    let objects = objects
        .iter()
        .map(|value| Arc::new(Object::new(value).unwrap()))
        .collect();
    let mut inputs = Inputs {
        namespace: "shop".into(),
        ..Inputs::default()
    };
    inputs
        .add_install(Install::new(
            objects,
            Some(installer),
            vec![Action::Install],
            options,
        ))
        .unwrap();
    let facts = Facts::new(Identity::default(), stock::CATALOG.clone(), false);
    loop {
        let mut plan = Plan::default();
        let world = inputs.world(&facts);
        inputs.installs[0].derive(&world, &mut plan).unwrap();
        let reads = facts.take_wanted().reads;
        if reads.is_empty() {
            return (plan, facts);
        }
        for query in reads {
            let read = if query.kind == broken {
                Read::Failed("broken".into())
            } else {
                Read::Absent
            };
            facts.learn_read(query, read);
        }
    }
}

fn launches(plan: &Plan) -> Vec<(&str, usize, Awaited)> {
    let launches = plan.scenarios[0].workloads.iter();
    launches
        .map(|launch| (launch.key.name.as_str(), launch.moment, launch.awaited))
        .collect()
}

#[test]
fn a_hook_runs_with_the_rights_of_its_moment_and_others_with_those_of_the_end() {
    let objects = [
        hook("pre-install", object("batch/v1", "Job", "migrate")),
        object("apps/v1", "Deployment", "web"),
        role("ordinary"),
        hook("post-install", role("late")),
    ];
    let (plan, _) = plan(Installer::Helm4, Options::default(), &objects, "");
    let end = plan.scenarios[0].changes.len();
    assert_eq!(plan.scenarios[0].changes[end - 1].key.name, "late");
    assert_eq!(
        launches(&plan),
        [
            ("migrate", 0, Awaited::Completed),
            ("web", end, Awaited::Nothing)
        ]
    );
}

#[test]
fn a_job_is_awaited_only_with_both_flags() {
    let objects = [
        object("apps/v1", "Deployment", "web"),
        object("batch/v1", "Job", "once"),
    ];
    let awaited = |wait, wait_for_jobs| -> Vec<Awaited> {
        let options = Options {
            wait,
            wait_for_jobs,
            ..Options::default()
        };
        let (plan, _) = plan(Installer::Helm3, options, &objects, "");
        launches(&plan)
            .iter()
            .map(|(_, _, awaited)| *awaited)
            .collect()
    };
    assert_eq!(awaited(None, true), [Awaited::Nothing, Awaited::Nothing]);
    assert_eq!(
        awaited(Some(Wait::Legacy), false),
        [Awaited::Ready, Awaited::Nothing]
    );
    assert_eq!(
        awaited(Some(Wait::Legacy), true),
        [Awaited::Ready, Awaited::Completed]
    );
}

#[test]
fn what_olm_makes_of_an_applied_csv_comes_last_in_the_csvs_namespace() {
    let mut csv = object(
        "operators.coreos.com/v1alpha1",
        "ClusterServiceVersion",
        "kettle.v1",
    );
    csv["metadata"]["namespace"] = "home".into();
    let strategy = json!({"permissions": [{"serviceAccountName": "operator"}], "deployments": [{"name": "operator"}]});
    csv["spec"] = json!({"install": {"spec": strategy}});
    let (plan, _) = plan(
        Installer::Kubectl,
        Options::default(),
        &[csv, role("own")],
        "",
    );
    let Scenario {
        changes, workloads, ..
    } = &plan.scenarios[0];
    let namespaces: Vec<&str> = changes
        .iter()
        .map(|change| change.key.scope.as_field())
        .collect();
    assert_eq!(namespaces, ["shop", "home", "home", "home", "home"]);
    assert_eq!(launches(&plan), [("operator", 5, Awaited::Nothing)]);
    assert_eq!(workloads[0].key.scope.as_field(), "home");
}

#[test]
fn a_failed_read_counts_only_if_the_command_itself_rests_on_it() {
    let failures = |event| {
        let mut objects = [hook(event, object("v1", "Service", "a"))];
        objects[0]["metadata"]["namespace"] = "other".into();
        let options = Options {
            create_namespace: true,
            ..Options::default()
        };
        plan(Installer::Helm3, options, &objects, "Namespace")
            .1
            .read_failures()
            .len()
    };
    assert_eq!(failures("pre-delete"), 0);
    assert_eq!(failures("pre-install"), 1);
}
