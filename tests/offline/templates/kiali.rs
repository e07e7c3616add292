//! What each value of a Kiali CR asks of the operator.

use serde_json::json;

use super::check;
use crate::support::{file, preflight, repository};

#[track_caller]
fn asked(values: &str, flags: &str) -> Vec<String> {
    check("kiali", values).words(flags).report(1).missing()
}

fn count(permissions: &[String], words: &str) -> usize {
    permissions
        .iter()
        .filter(|permission| permission.contains(words))
        .count()
}

#[test]
fn a_cr_its_spec_and_the_charts_values_ask_the_same_and_each_takes_set() {
    let spec = "{deployment: {cluster_wide_access: false}}";
    let resource = format!(
        "{{apiVersion: kiali.io/v1alpha1, kind: Kiali, metadata: {{name: kiali}}, spec: {spec}}}"
    );
    let chart = format!("{{replicaCount: 1, cr: {{create: true, spec: {spec}}}}}");
    let (namespaced, default) = (asked(spec, ""), asked("{}", ""));
    assert_eq!(
        (
            count(&namespaced, "clusterrole"),
            count(&default, "create clusterrole")
        ),
        (0, 2)
    );
    assert_eq!(count(&default, "delete clusterrole"), 3);
    for (values, prefix) in [
        (spec, ""),
        (&resource, ""),
        (&resource, "spec."),
        (&chart, "cr.spec."),
        (&chart, ""),
    ] {
        assert_eq!(asked(values, ""), namespaced, "{values}");
        assert_eq!(
            asked(
                values,
                &format!("--set {prefix}deployment.cluster_wide_access=true")
            ),
            default,
            "{values}"
        );
    }
    assert_eq!(
        asked(spec, "--set deployment.cluster_wide_access=null"),
        default
    );
    assert_eq!(asked("clusterRoleCreator: false", ""), default);
}

#[test]
fn the_report_points_at_the_line_of_the_value_in_each_form() {
    for (values, line) in [
        ("deployment:\n  cluster_wide_access: true", 2),
        (
            "apiVersion: kiali.io/v1alpha1\nkind: Kiali\nmetadata: {name: a}\nspec:\n  deployment:\n    cluster_wide_access: true",
            6,
        ),
        (
            "cr:\n  spec:\n    deployment:\n      cluster_wide_access: true",
            4,
        ),
    ] {
        let values = file(values);
        let run = preflight("check --offline --as system:serviceaccount:a:b --template kiali -f")
            .arg(values.path());
        run.exits(1)
            .says(&format!("{}:{line}", values.path().display()));
    }
}

#[test]
fn each_value_adds_or_removes_its_permissions() {
    let default = asked("{}", "");
    for (set, permission, by_default, then) in [
        ("deployment.ingress.enabled=true", "create ingresses", 0, 1),
        ("deployment.ingress_enabled=true", "create ingresses", 0, 1),
        (
            "deployment.ingress_enabled=true,deployment.ingress.enabled=false",
            "create ingresses",
            0,
            0,
        ),
        (
            "deployment.hpa.spec.maxReplicas=2",
            "create horizontalpodautoscalers",
            0,
            1,
        ),
        (
            "deployment.pod_disruption_budget.spec.minAvailable=1",
            "create poddisruptionbudgets",
            0,
            1,
        ),
        (
            "deployment.network_policy.enabled=false",
            "create networkpolicies",
            1,
            0,
        ),
        (
            "deployment.network_policy.enabled=false",
            "delete networkpolicies",
            1,
            1,
        ),
        (
            "deployment.remote_cluster_resources_only=true",
            "create deployments",
            1,
            0,
        ),
        (
            "deployment.remote_cluster_resources_only=true",
            "kiali-signing-key",
            3,
            0,
        ),
        (
            "deployment.remote_cluster_resources_only=true",
            "create clusterroles",
            1,
            1,
        ),
        (
            "login_token.signing_key=0123456789abcdef",
            "kiali-signing-key",
            3,
            0,
        ),
        ("auth.strategy=anonymous", "patch pods", 0, 1),
        (
            "auth.strategy=anonymous,deployment.view_only_mode=true",
            "patch pods",
            0,
            0,
        ),
        ("deployment.view_only_mode=false", "patch pods", 0, 0),
        (
            "kiali_feature_flags.disabled_features={logs-tab}",
            "pods/log",
            3,
            0,
        ),
        (
            "deployment.instance_name=mesh",
            "delete serviceaccounts mesh-service-account in home",
            0,
            1,
        ),
        (
            "deployment.namespace=other",
            "create deployments.apps in other",
            0,
            1,
        ),
        (
            "deployment.hpa.api_version=autoscaling/v2",
            "list horizontalpodautoscalers",
            1,
            0,
        ),
        (
            "deployment.remote_cluster_resources_only=true",
            "get networkpolicies",
            1,
            1,
        ),
        ("version=v2.27", "post pods/portforward", 0, 1),
        ("version=v2.22", "poddisruptionbudgets", 2, 0),
        ("version=v2.11", "networkpolicies", 4, 0),
        ("version=v1.73", "create clusterroles", 1, 1),
        (
            "version=v1.73,deployment.accessible_namespaces={a,**}",
            "create clusterroles",
            1,
            1,
        ),
        (
            "version=v1.73,deployment.accessible_namespaces={a}",
            "create clusterroles",
            1,
            1,
        ),
        (
            "version=v1.73,deployment.accessible_namespaces={a},deployment.cluster_wide_access=false",
            "create clusterroles",
            1,
            0,
        ),
        (
            "cr.spec.version=v1.73,cr.spec.deployment.accessible_namespaces={a}",
            "create clusterroles",
            1,
            1,
        ),
        (
            "watchNamespace=watched",
            "watch kialis.kiali.io in watched",
            0,
            1,
        ),
        (
            "cr.namespace=other",
            "create deployments.apps in other",
            0,
            1,
        ),
    ] {
        let changed = asked("{}", &format!("--set {set}"));
        let counts = [count(&default, permission), count(&changed, permission)];
        assert_eq!(counts, [by_default, then], "{permission} with {set}");
    }
}

#[test]
fn a_key_that_this_version_ignores_warns_and_the_default_applies() {
    let report = check("kiali", "deployment: {accessible_namespaces: [shop]}").report(1);
    assert_eq!(report.finding("ignored-value")["severity"], "warning");
    report.mentions("ignores deployment.accessible_namespaces");
    assert_eq!(report.missing(), asked("{}", ""));
    check(
        "kiali",
        "deployment: {view_only_mode: true, cluster_wide_acess: false}",
    )
    .report(1)
    .mentions("cluster_wide_acess");
}

#[test]
fn chart_values_that_make_the_operator_refuse_its_cr_are_errors() {
    for values in [
        "allowAllAccessibleNamespaces: false",
        "{allowAdHocKialiNamespace: false, cr: {spec: {deployment: {namespace: a}}}}",
    ] {
        assert_eq!(
            check("kiali", values).report(1).finding("operator-refuses")["severity"],
            "error"
        );
    }
}

#[test]
fn the_operator_reads_its_own_pod_unless_the_image_version_is_given() {
    let counts = ["", "--set deployment.image_version=v2.30"]
        .map(|flags| count(&asked("{}", flags), "get pods in operators"));
    assert_eq!(counts, [1, 0]);
}

#[test]
fn a_thousand_listed_namespaces_stay_within_the_step_limit() {
    let names: Vec<_> = (0..1000).map(|number| format!("team-{number}")).collect();
    let deployment = json!({"accessible_namespaces": names, "cluster_wide_access": false});
    let values = json!({"version": "v1.73", "deployment": deployment});
    preflight("render --offline --template kiali -f -")
        .stdin(values.to_string())
        .succeeds()
        .says("team-999");
}

#[test]
fn a_change_of_version_needs_the_old_version_removed() {
    let removals = |installed: &str| {
        let resource = json!({
            "apiVersion": "kiali.io/v1alpha1",
            "kind": "Kiali",
            "metadata": {"name": "kiali"},
            "spec": {"istio_namespace": "istio"},
            "status": {"specVersion": installed},
        });
        let report = check("kiali", &resource.to_string()).report(1);
        (
            count(&report.missing(), "kiali-controlplane in istio"),
            report.codes().contains(&"operator-refuses"),
        )
    };
    assert_eq!(removals("default"), (0, false));
    assert_eq!(removals("v1.73"), (4, false));
    assert_eq!(removals("v1.65"), (0, true));
}

#[test]
fn a_pending_bundle_of_another_operator_version_is_unknown() {
    let is_noticed = |version: &str| {
        let pod = json!({
            "metadata": {"labels": {"version": version}},
            "spec": {"serviceAccountName": "operator"},
        });
        let bundle = file(json!({
            "apiVersion": "operators.coreos.com/v1alpha1",
            "kind": "ClusterServiceVersion",
            "metadata": {"name": "kiali-operator"},
            "spec": {
                "installModes": [{"type": "AllNamespaces", "supported": true}],
                "install": {"strategy": "deployment", "spec": {"deployments": [{"name": "operator", "spec": {"template": pod}}]}},
            },
        }).to_string());
        preflight("check --offline --as system:serviceaccount:operators:operator -n operators --template kiali --pending")
            .arg(bundle.path())
            .report(1)
            .codes()
            .contains(&"operator-version")
    };
    assert_eq!(
        ["v2.30.0", "v2.30.1", "v2.14.0", "v2.300.0", "master"].map(is_noticed),
        [false, false, true, true, true]
    );
}

#[test]
fn the_template_covers_every_request_of_the_real_playbooks() {
    let folder = repository("templates/kiali");
    let runs = std::fs::read_dir(folder.join("runs")).unwrap().count();
    let output = preflight("test").arg(&folder).succeeds().stdout;
    assert_eq!((runs, output.matches("PASS").count()), (26, 26), "{output}");
}

#[test]
fn the_recorded_install_shows_what_the_released_template_lacked() {
    let run = repository("templates/kiali/runs/default");
    preflight("test -n kiali-operator --template")
        .arg(repository("tests/offline/templates/released/kiali.yaml.j2"))
        .arg("--values")
        .arg(run.join("values.yaml"))
        .arg("--audit-log")
        .arg(run.join("1-install.jsonl.gz"))
        .exits(1)
        .says("list horizontalpodautoscalers");
}
