//! Pending objects are read as their installer will read them, and only what was checked counts as a check.

use serde_json::{Value, json};

use super::check;
use crate::support::objects::*;
use crate::support::{Cmd, Folder, file, preflight, text, yaml_stream};

fn misspelt_rule() -> Value {
    let mut rule = rule("get", "", "pods");
    rule["resourceName"] = json!(["a"]);
    rule
}

fn pending(words: &str, objects: &[Value]) -> Cmd {
    check(words)
        .words("--pending -")
        .stdin(yaml_stream(objects))
}

/// The severity of the one finding about a stray field at `path`.
#[track_caller]
fn severity_of_stray(path: &str, command: Cmd, code: i32) -> String {
    let report = command.report(code);
    let is_stray = |finding: &&Value| text(&finding["message"]).contains("unknown field");
    let [finding] = report
        .findings()
        .iter()
        .filter(is_stray)
        .collect::<Vec<_>>()[..]
    else {
        panic!("expected one unknown field in {report}")
    };
    assert!(text(&finding["message"]).ends_with(path), "{report}");
    text(&finding["severity"]).into()
}

/// What each real installer does with these is in `tests/cluster/installs/reading.rs`.
#[test]
fn a_stray_field_in_pending_rbac_fails_and_only_warns_in_a_hook() {
    let misspelt = role("a", &[misspelt_rule()]);
    let mut binding = role_binding("a", &cluster_role("view", &[]), &subject("User", "u"));
    binding["roleRef"]["namespace"] = "demo".into();
    for (path, object) in [
        ("rules[0].resourceName", misspelt),
        ("roleRef.namespace", binding),
    ] {
        let objects = [object];
        assert_eq!(severity_of_stray(path, pending("", &objects), 1), "error");
        let in_a_hook = pending("--generated-files", &objects);
        assert_eq!(severity_of_stray(path, in_a_hook, 0), "warning");
    }
}

#[test]
fn olm_drops_a_stray_field_and_kubectl_refuses_it() {
    let mut operator = workload("Deployment", "operator")["spec"].take();
    operator["template"]["spec"]["serviceAccountName"] = "operator".into();
    let csv = |rule: Value| {
        let install = json!({
            "permissions": [{"serviceAccountName": "operator", "rules": [rule]}],
            "deployments": [{"name": "operator", "spec": operator}],
        });
        let modes = json!([{"type": "AllNamespaces", "supported": true}]);
        let spec = json!({"spec": {"installModes": modes, "install": {"spec": install}}});
        object(
            "operators.coreos.com/v1alpha1",
            "ClusterServiceVersion",
            "a",
            spec,
        )
    };
    let as_admin =
        |words: &str| preflight("check --offline --as a --as-group system:masters").words(words);
    let in_the_csv = "spec.install.spec.permissions[0].rules[0].resourceName";
    let sound_csv = csv(rule("get", "", "pods"));
    for (path, objects) in [
        (in_the_csv, vec![csv(misspelt_rule())]),
        (
            "rules[0].resourceName",
            vec![sound_csv, role("a", &[misspelt_rule()])],
        ),
    ] {
        let bundle = Folder::new();
        bundle.write("manifests/all.yaml", yaml_stream(&objects));
        let package = "annotations: {operators.operatorframework.io.bundle.package.v1: a}";
        bundle.write("metadata/annotations.yaml", package);
        for flag in ["--pending", "--manifests"] {
            let check = as_admin(flag).arg(bundle.path());
            assert_eq!(severity_of_stray(path, check, 0), "warning", "{flag}");
        }
    }

    let mut crd = crd(
        "operators.coreos.com",
        "ClusterServiceVersion",
        "clusterserviceversions",
        "Namespaced",
    );
    crd["spec"]["versions"][0]["name"] = "v1alpha1".into();
    let olm = file(yaml_stream([&crd]));
    let applied = as_admin("--installer kubectl --manifests - --pending").arg(olm.path());
    let applied = applied.stdin(yaml_stream([&csv(misspelt_rule())]));
    assert_eq!(severity_of_stray(in_the_csv, applied, 1), "error");
}

#[test]
fn pending_objects_pass_only_if_something_about_them_was_checked() {
    let mut worker = workload("Deployment", "web");
    pending("", &[worker.clone()])
        .exits(2)
        .says("nothing to check");
    worker["spec"]["template"]["spec"]["serviceAccountName"] = "worker".into();
    pending("", &[service_account("worker"), worker]).succeeds();

    let rbac = [role("a", &[rule("get", "", "pods")])];
    pending("", &rbac).succeeds();
    let (no_needs, no_rbac) = (file("needs: []"), file(yaml_stream([&config_map("a")])));
    for (flag, input) in [("--template", no_needs), ("--expect", no_rbac)] {
        let check = pending("", &rbac).arg(flag).arg(input.path());
        check.exits(2).says("nothing to check");
    }
}
