//! Whatever installs a workload meets the same rules.

use serde_json::json;

use super::*;
use crate::support::helm_operator::HelmOperator;
use crate::support::{Folder, chart, documents, file, repository};

const REFUSED: [&str; 1] = ["error pod-security"];

#[test]
fn each_installer_meets_the_level_the_range_and_the_quota() {
    let tenant = Tenant::new("baseline");
    tenant.limit(json!({"pods": 1}), json!({}));
    tenant.range(json!([{"type": "PersistentVolumeClaim", "max": {"storage": "1Gi"}}]));
    let objects = [privileged(deployment(2)), claim("data", "2Gi")];
    for installer in "helm3 helm4 kubectl kubectl-ssa argocd flux-helm flux-kustomize".split(' ') {
        assert_eq!(
            tenant.finds(&format!("--installer {installer}"), &objects),
            [
                "error limit-range",
                "error pod-security",
                "error quota-exceeded"
            ],
            "{installer}"
        );
    }
}

#[test]
fn only_an_installer_that_knows_hooks_runs_them_one_at_a_time() {
    let tenant = Tenant::new("");
    tenant.limit(json!({"pods": 1}), json!({}));
    let hooks = [pod("a").hook("pre-install"), pod("b").hook("pre-install")];
    for installer in ["helm4", "flux-helm", "argocd"] {
        let found = tenant.finds(&format!("--installer {installer}"), &hooks);
        assert_eq!(found, NOTHING, "{installer}");
    }
    assert_eq!(tenant.finds(KUBECTL, &hooks), ["error quota-exceeded"]);
}

#[test]
fn what_is_deleted_and_created_again_counts_once_against_a_quota() {
    let frozen = |mode: &str| {
        let content = json!({"immutable": true, "stringData": {"mode": mode}, "type": format!("a.io/{mode}")});
        object("v1", "Secret", "a", content)
    };
    let forced = frozen("b").annotated("kustomize.toolkit.fluxcd.io/force", "enabled");
    let tenant = Tenant::new("");
    tenant.apply(&[frozen("a")]);
    tenant.limit(json!({"secrets": "1"}), json!({"secrets": "1"}));
    for (installer, again) in [
        ("--installer argocd", frozen("b").hook("pre-upgrade")),
        ("--installer flux-kustomize", forced),
    ] {
        let found = tenant.finds(installer, std::slice::from_ref(&again));
        assert_eq!(found, NOTHING, "{installer}");
        let found = tenant.finds(installer, &[again, secret("more")]);
        assert_eq!(found, ["error quota-exceeded"], "{installer}");
    }
}

#[test]
fn a_rollback_is_judged_by_the_revision_that_it_restores() {
    let tenant = Tenant::new("");
    let helm = |words: &str| tenant.admin().helm(Helm::V3, words).succeeds();
    for workload in [privileged(deployment(1)), deployment(1)] {
        let chart = chart(&yaml_stream(&[workload]));
        helm(&format!(
            "upgrade --install demo {}",
            chart.path().display()
        ));
    }
    tenant.enforce("baseline");
    assert_eq!(tenant.finds_in_helm(Helm::V3, "rollback demo 2"), NOTHING);
    assert_eq!(tenant.finds_in_helm(Helm::V3, "rollback demo 1"), REFUSED);
}

#[test]
fn the_operator_of_a_bundle_or_of_an_applied_csv_is_judged() {
    let tenant = Tenant::new("baseline");
    let deployment = "/spec/install/spec/deployments/0/spec/template/spec";
    let csv = HelmOperator::csv(json!([]), &[]);
    let csv = [with(csv, deployment, json!({"hostPID": true}))];
    let bundle = Folder::new();
    bundle.write(
        "manifests/tea.clusterserviceversion.yaml",
        yaml_stream(&csv),
    );
    bundle.write(
        "metadata/annotations.yaml",
        "annotations: {operators.operatorframework.io.bundle.package.v1: tea}",
    );
    let of_bundle = tenant.admin().preflight("check --manifests");
    assert_eq!(found(&report_of(of_bundle.arg(bundle.path()))), REFUSED);
    assert_eq!(tenant.finds(KUBECTL, &csv), REFUSED);
}

#[test]
fn the_release_of_a_helm_operator_is_judged_once() {
    let tenant = Tenant::new("baseline");
    tenant.limit(json!({"pods": 1}), json!({}));
    let operator = HelmOperator::new(&(unique("admission") + ".example.com"), &tenant.name);
    operator.template("web", yaml_stream(&[privileged(deployment(1))]));
    let check = tenant.admin().preflight("check --self --pending crd.yaml");
    assert_eq!(found(&report_of(operator.given_to(check))), REFUSED);
}

#[test]
fn the_hooks_own_job_meets_restricted_and_a_quota_on_limits() {
    let tenant = Tenant::new("restricted");
    tenant.limit(json!({"requests.cpu": 1, "requests.memory": "1Gi", "limits.cpu": 1, "limits.memory": "1Gi"}), json!({}));
    let values = file(
        "customTemplate: \"needs: [{because: a, rules: [{apiGroups: [''], resources: [pods], verbs: [get]}]}]\"\nserviceAccountName: default\nverifyServiceAccount: false\n",
    );
    let render = |flags: &str| {
        let template = Helm::V3.command(&format!("template demo -n {} {flags}", tenant.name));
        documents(
            &template
                .arg(repository("chart"))
                .arg("-f")
                .arg(values.path())
                .succeeds()
                .stdout,
        )
    };
    let objects = render("");
    assert_eq!(tenant.finds("--installer helm3", &objects), NOTHING);
    let job = objects
        .iter()
        .find(|object| object["kind"] == "Job")
        .unwrap();
    let mut pod = object(
        "v1",
        "Pod",
        "hook",
        json!({"spec": job["spec"]["template"]["spec"]}),
    );
    pod["spec"]["serviceAccountName"] = "default".into();
    judge::await_admission(tenant.cluster);
    assert_eq!(tenant.dry_run("pods", &pod), (201, String::new()));
    assert_eq!(
        tenant.finds("--installer helm3", &render("--set resources.limits.cpu=2")),
        ["error quota-exceeded"]
    );
}
