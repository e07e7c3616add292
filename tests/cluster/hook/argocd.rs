//! Argo CD renders with `helm template`, which has no lookups, and marks what it applies in its own way.

use serde_json::{Value, json};

use super::{Release, kubelet};
use crate::support::{Cluster, Helm, Run, documents, yaml_stream};

/// The hooks, and the other objects.
fn render(release: &Release, flags: &str) -> (Vec<Value>, Vec<Value>) {
    let objects = documents(&release.helm("template", flags).succeeds().stdout);
    let is_hook = |object: &Value| object["metadata"]["annotations"]["helm.sh/hook"].is_string();
    objects.into_iter().partition(is_hook)
}

fn pre_sync(release: &Release, flags: &str) -> Run {
    let (hooks, _) = render(release, flags);
    let (jobs, others): (Vec<_>, Vec<_>) = hooks.iter().partition(|hook| hook["kind"] == "Job");
    Cluster::shared().apply_in(&release.name, &yaml_stream(others));
    assert_eq!(jobs.len(), 1);
    kubelet::run(jobs[0]).unwrap()
}

/// Applies the default render, with this field of each object's metadata.
fn sync(release: &Release, field: &str, marks: &Value) {
    let (_, mut objects) = render(release, "");
    for object in &mut objects {
        object["metadata"][field] = marks.clone();
    }
    Cluster::shared().apply_in(&release.name, &yaml_stream(&objects));
}

fn tracked_by(application: &str) -> Value {
    json!({"argocd.argoproj.io/tracking-id": format!("{application}:rbac.authorization.k8s.io/Role:a/b")})
}

#[test]
fn a_binding_that_the_application_tracks_and_drops_does_not_count() {
    const OFF: &str = "--set rbac.create=false";
    let release = Release::new(Helm::V3);
    pre_sync(&release, "").exits(0);

    sync(
        &release,
        "labels",
        &json!({"app.kubernetes.io/instance": release.name}),
    );
    pre_sync(&release, OFF).exits(1).says("deleted first");
    sync(
        &release,
        "annotations",
        &tracked_by(&format!("team_{}", release.name)),
    );
    pre_sync(&release, OFF).exits(1).says("deleted first");
    pre_sync(&release, "").exits(0);

    sync(&release, "annotations", &tracked_by("platform"));
    pre_sync(&release, OFF).exits(0);
    pre_sync(
        &release,
        &format!("{OFF},rbac-preflight.argocdApplication=platform"),
    )
    .exits(1);
}

#[test]
fn the_job_finds_that_the_account_is_missing() {
    let release = Release::new(Helm::V4);
    let flags = "--set serviceAccount.create=false,serviceAccount.name=own";
    pre_sync(&release, flags).exits(1).says("will not exist");
    Cluster::shared().account(&release.name, "own");
    pre_sync(&release, flags).exits(0);
}
