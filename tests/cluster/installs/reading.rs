//! Manifests are read as their installer reads them: lists, unknown fields and repeated objects.

use serde_json::{Value, json};

use super::obstacles::stops;
use super::operation::Installer::{self, Helm3, Helm4, Kubectl, KubectlSsa};
use super::operation::PATIENT;
use super::scenario::{GROUP, Scenario};
use super::scenarios::{list_of, reader, someone};
use crate::support::objects::*;
use crate::support::{Cluster, file, yaml_stream};

fn with(mut object: Value, pointer: &str, key: &str, value: Value) -> Value {
    object.pointer_mut(pointer).unwrap()[key] = value;
    object
}

fn misspelt(value: Value) -> Value {
    with(reader(), "/rules/0", "resourceName", value)
}

fn install(objects: &[Value]) -> Scenario {
    Scenario::install("", objects)
}

#[test]
fn only_helm_3_lets_a_stray_key_in_a_rule_through() {
    stops(
        &[Helm4, Kubectl, KubectlSsa],
        "invalid-object",
        install(&[misspelt(json!(["a"]))]),
    );
}

#[test]
#[ignore = "make test-full runs it"]
fn other_stray_keys() {
    let binding = role_binding("a", &cluster_role("view", &[]), &someone());
    for pointer in ["/subjects/0", "/roleRef", "/metadata", ""] {
        let stray = with(binding.clone(), pointer, "stray", json!("a"));
        stops(
            &[Helm4, Kubectl, KubectlSsa],
            "invalid-object",
            install(&[stray]),
        );
    }
    stops(
        &[Helm4, KubectlSsa],
        "invalid-object",
        install(&[misspelt(Value::Null)]),
    );
    stops(
        Installer::ALL,
        "invalid-object",
        install(&[list_of("List", &[misspelt(json!(["a"]))])]),
    );
}

#[test]
fn helm_installs_a_list_last() {
    let home = format!("{}-listed", super::scenario::OWN);
    let objects = [
        list_of("List", &[namespace(&home)]),
        config_map("a").within(&home),
    ];
    stops(
        &[Helm3],
        "namespace-missing",
        install(&objects).by(&[Helm3, Kubectl]),
    );
}

#[test]
fn only_a_client_side_helm_refuses_an_exact_repeat() {
    stops(
        &[Helm3],
        "duplicate-object",
        install(&[config_map("a"), config_map("a")]),
    );
}

#[test]
#[ignore = "make test-full runs it"]
fn an_upgrade_by_helm_3_refuses_a_repeat_only_of_a_new_object() {
    let twice = [config_map("a"), config_map("a")];
    stops(
        &[Helm3],
        "duplicate-object",
        Scenario::upgrade("", &[secret("a")], &twice),
    );
    stops(&[], "", Scenario::upgrade("", &twice[..1], &twice));
}

#[test]
fn a_role_that_its_namesake_replaces_fails_though_the_command_exits_0() {
    let cluster = Cluster::shared();
    let scenario = install(&[reader(), role("reader", &[rule("get", "", "services")])]);
    for installer in [Helm4, Kubectl, KubectlSsa] {
        let stage = scenario.stage(cluster, installer);
        let admin = cluster.in_namespace(&cluster.admin, &stage.name);
        stage
            .operation()
            .check(&admin)
            .report(1)
            .finding("duplicate-object");
        stage.operation().run(cluster, &admin, PATIENT).exits(0);
        let path = format!("/apis/{RBAC}/v1/namespaces/{}/roles/reader", stage.name);
        assert_eq!(
            cluster.get(&path).unwrap()["rules"]
                .as_array()
                .unwrap()
                .len(),
            1
        );
    }
}

#[test]
fn plain_yaml_that_was_applied_before_is_not_held_to_helms_rules() {
    let cluster = Cluster::shared();
    let namespace = cluster.namespace("applied");
    let admin = cluster.in_namespace(&cluster.admin, &namespace);
    let yaml = yaml_stream([&config_map("a")]);
    let plain = file(&yaml);
    let rendered = file(format!(
        "---\n# Source: demo/templates/a.yaml\n{}",
        config_map("a")
    ));
    admin.kubectl("apply -f").arg(plain.path()).succeeds();
    let check = |flags: &str| admin.preflight(&format!("check {flags} --manifests"));
    check("--strict")
        .arg(plain.path())
        .succeeds()
        .says("Helm, which would stop");
    for (flags, manifests) in [
        ("", &rendered),
        ("--release demo", &plain),
        ("--installer helm4", &plain),
    ] {
        check(flags)
            .arg(manifests.path())
            .report(1)
            .finding("object-exists");
    }
}

#[test]
fn a_delete_hook_whose_account_is_gone_by_then_blocks_the_uninstall() {
    let cluster = Cluster::shared();
    let sweep =
        with(pod("sweep"), "/spec", "serviceAccountName", json!("worker")).hook("post-delete");
    let lasting_hook = service_account("worker").hook("pre-install");
    for (account, is_blocked) in [(service_account("worker"), true), (lasting_hook, false)] {
        let scenario = install(&[account, sweep.clone()]);
        let stage = scenario.stage(cluster, Helm3);
        let admin = cluster.in_namespace(&cluster.admin, &stage.name);
        let report = stage.operation().check(&admin).report(0);
        assert_eq!(
            report.codes().contains(&"uninstall-blocked"),
            is_blocked,
            "{report}"
        );
        stage.operation().run(cluster, &admin, PATIENT).exits(0);

        let mut uninstall = stage.operation();
        uninstall.action = super::operation::Action::Uninstall;
        uninstall.check(&admin).exits(i32::from(is_blocked));
        let real = uninstall
            .run(cluster, &admin, PATIENT)
            .exits(i32::from(is_blocked));
        if is_blocked {
            real.says("serviceaccount \"worker\" not found");
        }
    }
}

#[test]
fn a_csv_is_an_object_whose_kind_must_be_served() {
    let spec = json!({"install": {"strategy": "deployment"}, "installModes": [{"type": "AllNamespaces", "supported": true}]});
    // No other test serves this version.
    let csv = object(
        "operators.coreos.com/v9",
        "ClusterServiceVersion",
        GROUP,
        json!({"spec": spec}),
    );
    stops(
        &[Helm4, Kubectl],
        "api-not-served",
        install(&[csv]).by(&[Helm4, Kubectl]),
    );
}

#[test]
fn a_late_hook_that_takes_its_namesake_with_it_fails_though_helm_exits_0() {
    let cluster = Cluster::shared();
    let hook = reader()
        .hook("post-install")
        .deleted_on("before-hook-creation,hook-succeeded");
    let scenario = install(&[reader(), hook]);
    let stage = scenario.stage(cluster, Helm3);
    let admin = cluster.in_namespace(&cluster.admin, &stage.name);
    stage
        .operation()
        .check(&admin)
        .report(1)
        .finding("duplicate-object");
    stage.operation().run(cluster, &admin, PATIENT).exits(0);
    assert_eq!(
        cluster.get(&format!(
            "/apis/{RBAC}/v1/namespaces/{}/roles/reader",
            stage.name
        )),
        None
    );
}
