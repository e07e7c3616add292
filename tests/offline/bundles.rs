//! An OLM bundle becomes the RBAC that OLM would make of it.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::objects::*;
use crate::support::{Cmd, Folder, file, preflight, yaml_stream};

const MODES: [&str; 4] = [
    "OwnNamespace",
    "SingleNamespace",
    "MultiNamespace",
    "AllNamespaces",
];

/// Its operator may list Kettles where it watches, and Nodes.
fn service_version(modes: &[&str], runs_as: &str) -> Value {
    let grant = |rule| json!([{"serviceAccountName": "operator", "rules": [rule]}]);
    let mut deployment = workload("Deployment", "operator")["spec"].take();
    deployment["template"]["spec"]["serviceAccountName"] = runs_as.into();
    let install = json!({
        "permissions": grant(rule("list", "example.com", "kettles")),
        "clusterPermissions": grant(rule("list", "", "nodes")),
        "deployments": [{"name": "operator", "spec": deployment}],
    });
    let modes = MODES.map(|mode| json!({"type": mode, "supported": modes.contains(&mode)}));
    let spec =
        json!({"installModes": modes, "install": {"strategy": "deployment", "spec": install}});
    object(
        "operators.coreos.com/v1alpha1",
        "ClusterServiceVersion",
        "kettle.v1",
        json!({"spec": spec}),
    )
}

fn bundle(service_version: &Value) -> Folder {
    let bundle = Folder::new();
    bundle.write(
        "manifests/kettle.clusterserviceversion.yaml",
        yaml_stream([service_version]),
    );
    bundle.write(
        "manifests/kettles.yaml",
        yaml_stream([&kettle_definition("example.com")]),
    );
    bundle.write(
        "metadata/annotations.yaml",
        "annotations: {operators.operatorframework.io.bundle.package.v1: kettle}",
    );
    bundle.write("metadata/dependencies.yaml", "dependencies: []");
    bundle.write(
        "tests/scorecard/config.yaml",
        "{apiVersion: scorecard.operatorframework.io/v1alpha3, kind: Configuration, metadata: {name: config}}",
    );
    bundle
}

/// Whether the operator, installed in `operators` and watching `targets`, may do `rule` in `namespace`.
#[track_caller]
fn may(pending: &Path, targets: &str, namespace: &str, rule: &Value) -> bool {
    let template = file(yaml_stream([
        &json!({"needs": [{"because": "asked", "namespaces": [namespace], "rules": [rule]}]}),
    ]));
    let run = preflight(
        "check --offline -o json -n operators --as system:serviceaccount:operators:operator",
    )
    .arg(format!("--target-namespaces={targets}"))
    .args([
        Path::new("--pending"),
        pending,
        Path::new("--template"),
        template.path(),
    ])
    .run();
    assert_eq!(run.code == 0, run.report().missing().is_empty(), "{run}");
    run.code == 0
}

fn installed_by(who: &str, bundle: &Path) -> Cmd {
    preflight(&format!("check --offline -n operators {who} --manifests")).arg(bundle)
}

const ADMIN: &str = "--as admin --as-group system:masters";

#[test]
fn permissions_reach_the_listed_targets_and_no_further() {
    let bundle = bundle(&service_version(&MODES, "operator"));
    let kettles = rule("list", "example.com", "kettles");
    let reached = ["a", "b", "operators", "c", "*"]
        .map(|namespace| may(bundle.path(), "a,b", namespace, &kettles));
    assert_eq!(reached, [true, true, true, false, false]);
    assert!(may(bundle.path(), "a,b", "*", &rule("list", "", "nodes")));
    assert!(!may(
        bundle.path(),
        "a,b",
        "*",
        &rule("list", "", "namespaces")
    ));
}

#[test]
fn with_no_targets_permissions_are_lifted_to_the_cluster() {
    let bundle = bundle(&service_version(&MODES, "operator"));
    assert!(may(
        bundle.path(),
        "",
        "*",
        &rule("list", "example.com", "kettles")
    ));
    assert!(may(
        bundle.path(),
        "",
        "*",
        &rule("get list watch", "", "namespaces")
    ));
    assert!(!may(
        bundle.path(),
        "",
        "*",
        &rule("watch", "example.com", "kettles")
    ));
}

#[test]
fn a_service_version_serves_without_its_bundle() {
    let alone = file(yaml_stream([&service_version(&MODES, "operator")]));
    assert!(may(alone.path(), "a", "*", &rule("list", "", "nodes")));
}

#[test]
fn targets_must_fit_an_install_mode() {
    for (mode, fitting) in MODES.into_iter().zip(["operators", "a", "a,b", ""]) {
        let only = bundle(&service_version(&[mode], "operator"));
        let others: Vec<_> = MODES.into_iter().filter(|other| *other != mode).collect();
        let all_but = bundle(&service_version(&others, "operator"));
        let targets = format!("--target-namespaces={fitting}");
        installed_by(ADMIN, only.path()).arg(&targets).succeeds();
        installed_by(ADMIN, all_but.path())
            .arg(&targets)
            .report(1)
            .finding("install-mode");
    }
}

#[test]
fn whoever_installs_a_bundle_must_hold_what_it_grants() {
    let bundle = bundle(&service_version(&MODES, "operator"));
    let missing = installed_by("--as nobody", bundle.path())
        .report(1)
        .missing();
    for permission in [
        "list nodes",
        "list kettles.example.com",
        "create deployments.apps in operators",
    ] {
        assert!(missing.iter().any(|gap| gap == permission), "{missing:#?}");
    }
}

mod corpus {
    use super::*;
    use crate::support::corpus;

    #[test]
    #[ignore = "needs RBAC_PREFLIGHT_CORPUS"]
    fn published_bundles_are_wired_right() {
        for name in ["bundles/jaeger-operator", "bundles/kiali"] {
            installed_by(ADMIN, &corpus(name)).succeeds();
            installed_by(ADMIN, &corpus(name))
                .words("--target-namespaces a")
                .report(1)
                .finding("install-mode");
        }
    }
}
