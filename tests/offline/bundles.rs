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
    assert_eq!(
        run.code,
        i32::from(!run.report().missing().is_empty()),
        "{run}"
    );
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

fn alone(objects: &[Value]) -> tempfile::NamedTempFile {
    file(yaml_stream(objects))
}

#[test]
fn watching_its_own_namespace_among_others_takes_own_namespace() {
    let multi = bundle(&service_version(&["MultiNamespace"], "operator"));
    let report = installed_by(ADMIN, multi.path())
        .arg("--target-namespaces=a,operators")
        .report(1);
    report.mentions("OwnNamespace");
}

#[test]
fn permissions_that_are_held_everywhere_are_not_lifted() {
    let mut csv = service_version(&MODES, "operator");
    csv["spec"]["install"]["spec"]["clusterPermissions"][0]["rules"] =
        json!([rule("*", "example.com", "*")]);
    let bundle = bundle(&csv);
    assert!(may(
        bundle.path(),
        "",
        "*",
        &rule("list", "example.com", "kettles")
    ));
    assert!(!may(
        bundle.path(),
        "",
        "*",
        &rule("list", "", "namespaces")
    ));
}

#[test]
fn an_operator_that_serves_a_webhook_may_review_its_callers() {
    let rights = [
        ("*", rule("create", "authentication.k8s.io", "tokenreviews")),
        (
            "kube-system",
            named(
                rule("get", "", "configmaps"),
                "extension-apiserver-authentication",
            ),
        ),
        (
            "operators",
            named(rule("get", "", "secrets"), "operator-service-cert"),
        ),
    ];
    for (deployment, is_granted) in [("operator", true), ("another", false)] {
        let mut csv = service_version(&MODES, "operator");
        csv["spec"]["webhookdefinitions"] = json!([{"deploymentName": deployment}]);
        let bundle = bundle(&csv);
        for (namespace, rule) in &rights {
            assert_eq!(
                may(bundle.path(), "a", namespace, rule),
                is_granted,
                "{rule}"
            );
        }
    }
}

#[test]
fn a_csv_keeps_its_namespace_unless_it_is_a_bundles() {
    let nodes = rule("list", "", "nodes");
    let within = |namespace| service_version(&MODES, "operator").within(namespace);
    assert!(!may(alone(&[within("elsewhere")]).path(), "a", "*", &nodes));
    assert!(may(
        alone(&[within("placeholder")]).path(),
        "a",
        "*",
        &nodes
    ));
    assert!(may(bundle(&within("elsewhere")).path(), "a", "*", &nodes));
}

#[test]
fn an_operator_group_in_the_input_gives_the_targets() {
    let group = object(
        "operators.coreos.com/v1",
        "OperatorGroup",
        "a",
        json!({"spec": {"targetNamespaces": ["a"]}}),
    );
    let pending = alone(&[
        service_version(&MODES, "operator"),
        group,
        kettle_definition("example.com"),
    ]);
    let kettles = rule("list", "example.com", "kettles");
    assert!(may(pending.path(), "", "a", &kettles));
    assert!(!may(pending.path(), "", "b", &kettles));
}

#[test]
fn a_bundle_is_not_held_to_kubectls_limits() {
    let bundle = bundle(&service_version(&MODES, "operator"));
    let large = object(
        "v1",
        "ConfigMap",
        "large",
        json!({"data": {"text": "x".repeat(300_000)}}),
    );
    bundle.write("manifests/large.yaml", yaml_stream([&large]));
    installed_by(ADMIN, bundle.path()).succeeds();
}

#[test]
fn an_applied_csv_needs_only_its_own_write_and_is_still_wired() {
    let mut crd = kettle_definition("operators.coreos.com");
    crd["spec"]["names"] =
        json!({"kind": "ClusterServiceVersion", "plural": "clusterserviceversions"});
    crd["spec"]["versions"][0]["name"] = "v1alpha1".into();
    let served = alone(&[crd]);
    let csv = alone(&[service_version(&MODES, "stranger").within("home")]);
    let apply = || installed_by("--as nobody --installer kubectl", csv.path());
    apply().report(1).finding("api-not-served");
    let report = apply().arg("--pending").arg(served.path()).report(1);
    assert_eq!(
        report.missing(),
        [
            "create clusterserviceversions.operators.coreos.com in home",
            "get clusterserviceversions.operators.coreos.com kettle.v1 in home"
        ]
    );
    report.mentions("ServiceAccount stranger, which will not exist in namespace home");
}

#[test]
fn pending_rbac_counts_only_if_an_install_leaves_it_behind() {
    let pods = rule("list", "", "pods");
    let reader = role("reader", std::slice::from_ref(&pods));
    let binding = role_binding("reader", &reader, &account_subject("operators", "operator"));
    let counts = |binding: Value| {
        may(
            alone(&[reader.clone(), binding]).path(),
            "",
            "operators",
            &pods,
        )
    };
    assert!(counts(binding.clone().hook("pre-install,pre-upgrade")));
    for events in ["test", "pre-delete", "post-rollback", "pre-upgrade"] {
        assert!(!counts(binding.clone().hook(events)), "{events}");
    }
    assert!(!counts(
        binding.hook("pre-install").deleted_on("hook-succeeded")
    ));
}

#[test]
fn a_pending_role_that_its_namesake_replaces_is_an_error() {
    let reader = |resource| role("reader", &[rule("get", "", resource)]);
    let check = |second| {
        let pending = alone(&[reader("pods"), reader(second)]);
        preflight("check --offline -o json --as a --pending")
            .arg(pending.path())
            .run()
    };
    check("pods").exits(0);
    check("services")
        .exits(1)
        .report()
        .finding("duplicate-object");
}

#[test]
fn a_route_with_a_host_takes_custom_host() {
    let mut crd = kettle_definition("route.openshift.io");
    crd["spec"]["names"] = json!({"kind": "Route", "plural": "routes"});
    let served = alone(&[crd]);
    let custom_host = "create routes.route.openshift.io/custom-host in operators".to_owned();
    for (host, is_needed) in [("shop.example.com", true), ("", false)] {
        let route = object(
            "route.openshift.io/v1",
            "Route",
            "shop",
            json!({"spec": {"host": host}}),
        );
        let template = alone(&[json!({"needs": [{"because": "asked", "objects": [route]}]})]);
        let manifests = alone(&[route]);
        for (flag, input) in [("--manifests", &manifests), ("--template", &template)] {
            let check =
                preflight("check --offline -n operators --as a --pending").arg(served.path());
            let missing = check.arg(flag).arg(input.path()).report(1).missing();
            assert_eq!(
                missing.contains(&custom_host),
                is_needed,
                "{flag}: {missing:#?}"
            );
        }
    }
}

#[test]
fn a_workload_cannot_run_as_a_hook_that_is_deleted() {
    let mut deployment = workload("Deployment", "web");
    deployment["spec"]["template"]["spec"]["serviceAccountName"] = "web".into();
    for (policy, code) in [("hook-succeeded", 1), ("before-hook-creation", 0)] {
        let account = service_account("web")
            .hook("pre-install")
            .deleted_on(policy);
        let objects = alone(&[account, deployment.clone(), role("web", &[])]);
        for flag in ["--installer helm4 --manifests", "--pending"] {
            let report = preflight(&format!("check --offline {ADMIN} {flag}"))
                .arg(objects.path())
                .report(code);
            assert_eq!(
                report.codes().contains(&"account-missing"),
                code == 1,
                "{report}"
            );
        }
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
