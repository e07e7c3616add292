//! Hooks get their rights in time, or not.

use serde_json::{Value, json};

use super::{admin, as_worker, grant_worker, worker_may, worker_of};
use crate::support::objects::*;
use crate::support::{Cluster, Identity, Report, file, yaml_stream};

fn job_running(script: &str) -> Value {
    let mut job = as_worker(job("seed"));
    job["spec"]["template"]["spec"]["containers"][0]["command"] = json!(["sh", "-c", script]);
    job
}

/// The Job as a hook of `event` with weight 0, its account before it, and its role and binding as `place` puts them.
fn chart(event: &str, script: &str, place: impl Fn(Value) -> Value) -> Vec<Value> {
    let [role, binding] = worker_may("worker", &[rule("create", "", "configmaps")]);
    let account = service_account("worker").hook(event).weight(-9);
    vec![
        account,
        place(role),
        place(binding).metadata(|own| own["name"] = "worker-binding".into()),
        job_running(script).hook(event),
    ]
}

#[track_caller]
fn check(who: &Identity, objects: &[Value], code: i32) -> Report {
    who.preflight("check --installer helm4 --release demo --manifests -")
        .stdin(yaml_stream(objects))
        .report(code)
}

const CREATE: &str = "kubectl create configmap seed";

#[test]
fn a_role_that_is_ordinary_or_weighs_more_comes_too_late() {
    let admin = admin("hooks");
    assert!(
        check(
            &admin,
            &chart("pre-install", CREATE, |rbac| rbac
                .hook("pre-install")
                .weight(-1)),
            0
        )
        .findings()
        .is_empty()
    );
    assert!(
        check(&admin, &chart("post-install", CREATE, |rbac| rbac), 0)
            .findings()
            .is_empty()
    );
    let late: [fn(Value) -> Value; 2] = [|rbac| rbac, |rbac| rbac.hook("pre-install").weight(1)];
    for place in late {
        check(&admin, &chart("pre-install", CREATE, place), 1).mentions("not while the hook runs");
        assert_eq!(
            check(&admin, &chart("pre-install", "./migrate", place), 0).codes(),
            ["hook-unbound"]
        );
    }
}

#[test]
fn a_role_that_an_earlier_hook_event_has_deleted_is_gone() {
    let place = |rbac: Value| rbac.hook("pre-install").deleted_on("hook-succeeded");
    let admin = admin("hooks");
    assert_eq!(
        check(&admin, &chart("post-install", CREATE, place), 1).missing(),
        [format!("create configmaps in {}", admin.namespace)]
    );
}

#[test]
fn a_live_grant_makes_up_for_it() {
    let admin = admin("hooks");
    grant_worker(&admin, &[rule("create", "", "configmaps")]);
    for script in [CREATE, "./migrate"] {
        assert!(
            check(&admin, &chart("pre-install", script, |rbac| rbac), 0)
                .findings()
                .is_empty()
        );
    }
}

#[test]
fn a_refused_command_only_warns_where_helm_would_go_on() {
    let admin = admin("hooks");
    let severity = |objects: &[Value]| {
        check(&admin, objects, 0).finding("missing-permission")["severity"].clone()
    };
    assert_eq!(
        severity(&chart(
            "post-install",
            "kubectl get secret a; echo done",
            |rbac| rbac
        )),
        "warning"
    );
    assert_eq!(
        severity(&[service_account("worker"), job_running(CREATE)]),
        "warning"
    );
}

#[test]
fn an_install_that_could_never_be_uninstalled_warns() {
    let admin = admin("hooks");
    // Helm has deleted the ordinary Role by the time that a post-delete hook runs.
    assert_eq!(
        check(&admin, &chart("post-delete", CREATE, |rbac| rbac), 0).finding("uninstall-blocked")["severity"],
        "warning"
    );
    assert!(
        check(&admin, &chart("pre-delete", CREATE, |rbac| rbac), 0)
            .findings()
            .is_empty()
    );
}

#[test]
fn what_is_expected_of_an_account_that_only_a_hook_uses_must_hold_while_it_runs() {
    let admin = admin("hooks");
    let [role, binding] = worker_may("worker", &[rule("create", "", "configmaps")]);
    let role = role.metadata(|own| {
        own["annotations"] = json!({"rbac-preflight/because": "it seeds the settings"})
    });
    let expected = file(yaml_stream(&[role, binding]));
    let run = |objects: Vec<Value>| {
        let words = format!(
            "check --installer helm4 --release demo --manifests - --expect {}",
            expected.path().display()
        );
        admin.preflight(&words).stdin(yaml_stream(&objects))
    };
    run(chart("pre-install", "./migrate", |rbac| rbac))
        .exits(1)
        .says("it seeds the settings");
    run(chart("post-install", "./migrate", |rbac| rbac)).exits(0);
}

#[test]
fn a_jobs_command_is_judged_under_kubectl_and_the_gitops_controllers_too() {
    for words in [
        "kubectl apply -f -",
        "check --installer argocd --manifests -",
        "check --installer flux-kustomize --manifests -",
    ] {
        let admin = admin("installers");
        let objects = [service_account("worker"), job_running(CREATE)];
        let objects = yaml_stream(&objects.map(|object| object.within(&admin.namespace)));
        let check = |flags: &str| admin.preflight(flags).words(words).stdin(objects.clone());
        let run_the_command = || {
            let worker = worker_of(&admin);
            admin.kubectl(&format!("create configmap seed --as {worker}"))
        };

        check("--strict").exits(1).says("configmaps");
        run_the_command().exits(1).says("forbidden");
        let fix = check("-o fix").succeeds().stdout;
        admin.kubectl("apply -f -").stdin(fix).succeeds();
        Cluster::shared().await_authorizer();
        check("--strict").succeeds();
        run_the_command().succeeds();
    }
}
