//! `--watches`: how `watches.yaml`, the resource and the operator's Deployment are read.

use serde_json::{Value, json};

use crate::support::helm_operator::HelmOperator;
use crate::support::objects::*;
use crate::support::{Cmd, Helm, preflight, yaml_stream};

const SECRET: &str = "hunter2";

fn operator() -> HelmOperator {
    HelmOperator::new("tea.example", "shop")
}

fn check(operator: &HelmOperator, words: &str) -> Cmd {
    let check = "check --offline -n ops --as system:serviceaccount:ops:manager --pending crd.yaml";
    operator.given_to(preflight(check).words(words))
}

fn missing(operator: &HelmOperator, words: &str) -> Vec<String> {
    check(operator, words).report(1).missing()
}

fn about(permissions: &[String], word: &str) -> Vec<String> {
    let found = permissions.iter().filter(|own| own.contains(word));
    found.cloned().collect()
}

fn deploy(operator: &HelmOperator, args: &[&str], env: Value) {
    let deployment = HelmOperator::deployment(args, env);
    operator.write("pod.yaml", &[service_account("manager"), deployment]);
}

/// A chart whose one ConfigMap is named by this expression.
fn name_by(operator: &HelmOperator, expression: &str) {
    let text = format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {expression}\n");
    operator.template("settings", text);
}

#[test]
fn the_whole_life_of_a_release_is_required() {
    assert_eq!(
        missing(&operator(), "--target-namespaces shop"),
        [
            "create configmaps in shop",
            "create secrets in shop",
            "delete configmaps settings in shop",
            "delete secrets in shop",
            "get configmaps settings in shop",
            "get kettles.tea.example tea in shop",
            "get secrets in shop",
            "list configmaps in shop",
            "list kettles.tea.example in shop",
            "list secrets in shop",
            "patch configmaps settings in shop",
            "update configmaps settings in shop",
            "update kettles.tea.example tea in shop",
            "update kettles.tea.example/finalizers tea in shop",
            "update kettles.tea.example/status tea in shop",
            "update secrets in shop",
            "watch configmaps in shop",
            "watch kettles.tea.example in shop",
            "watch secrets in shop",
        ]
    );
}

#[test]
fn informers_cover_what_is_watched_but_no_hooks() {
    let operator = operator();
    let mut hook = service("hook");
    hook["metadata"]["annotations"] = json!({"helm.sh/hook": "post-rollback"});
    operator.template("more", yaml_stream(&[hook, cluster_role("wide", &[])]));
    let permissions = missing(&operator, "--target-namespaces shop,cafe");
    assert_eq!(
        about(&permissions, "watch "),
        [
            "watch clusterroles.rbac.authorization.k8s.io",
            "watch configmaps in cafe",
            "watch configmaps in shop",
            "watch kettles.tea.example in cafe",
            "watch kettles.tea.example in shop",
            "watch secrets in shop",
        ]
    );
    assert!(permissions.contains(&"create services in shop".into()));
}

#[test]
fn what_is_switched_off_is_not_required() {
    let operator = operator();
    operator.watch("watchDependentResources: false");
    let annotations = json!({"helm.sdk.operatorframework.io/rollback-force": "False"});
    let metadata = json!({"namespace": "shop", "annotations": annotations});
    operator.resource(metadata, json!({}));
    assert_eq!(
        about(&missing(&operator, ""), "configmaps"),
        [
            "create configmaps in shop",
            "delete configmaps settings in shop",
            "get configmaps settings in shop",
            "patch configmaps settings in shop",
        ]
    );
}

#[test]
fn the_pending_deployment_gives_the_lease_and_the_namespaces() {
    let operator = operator();
    let args = [
        "--leader-elect",
        "--leader-election-id",
        "lock",
        "--metrics-require-rbac",
    ];
    let env = json!([{"name": "WATCH_NAMESPACE", "value": "shop, cafe"}]);
    deploy(&operator, &args, env);
    let permissions = missing(&operator, "--pending pod.yaml");
    for permission in [
        "create leases.coordination.k8s.io in ops",
        "update leases.coordination.k8s.io lock in ops",
        "create tokenreviews.authentication.k8s.io",
        "watch configmaps in cafe",
    ] {
        assert!(permissions.contains(&permission.into()), "{permission}");
    }
}

#[test]
fn an_operator_without_watch_namespace_watches_all() {
    let operator = operator();
    deploy(&operator, &["--leader-elect=false"], json!([]));
    let permissions = missing(&operator, "--pending pod.yaml --target-namespaces shop");
    assert!(permissions.contains(&"watch configmaps".into()));
    assert!(about(&permissions, "leases").is_empty());
}

#[test]
fn the_values_are_the_defaults_the_spec_and_the_overrides() {
    let operator = operator();
    let mut crd = operator.crd();
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"] = json!({"spec": {"x-kubernetes-preserve-unknown-fields": true, "properties": {"c": {"default": "crd"}}}});
    operator.write("crd.yaml", &[crd]);
    operator.watch(r#"overrideValues: {a.b: '{{ ("$IMAGE" | split ":")._1 }}'}"#);
    deploy(&operator, &[], json!([{"name": "IMAGE", "value": "x:tag"}]));
    let spec = json!({"a": {"b": "spec", "n.n": [{"m": 1_000_000, "s": "kept"}]}});
    operator.resource(json!({"namespace": "shop"}), spec);
    name_by(
        &operator,
        r#"{{ .Values.c }}-{{ .Values.a.b }}-{{ range index .Values.a "n.n" }}{{ .m }}-{{ .s }}{{ end }}"#,
    );
    for helm in Helm::BOTH {
        let check = check(&operator, "--pending pod.yaml").env("HELM_BIN", helm.path());
        assert_eq!(
            about(&check.report(1).missing(), "get configmaps"),
            ["get configmaps crd-tag-1000000-kept in shop"]
        );
    }
}

#[test]
fn what_only_an_upgrade_renders_is_required() {
    let operator = operator();
    name_by(
        &operator,
        r#"{{ ternary "later" "first" .Release.IsUpgrade }}"#,
    );
    assert_eq!(
        about(&missing(&operator, ""), "get configmaps"),
        [
            "get configmaps first in shop",
            "get configmaps later in shop"
        ]
    );
}

#[test]
fn a_watch_that_cannot_be_followed_is_refused_by_name() {
    let operator = operator();
    for (more, words) in [
        ("role: kettle", "has a role, so it is an Ansible operator's"),
        ("overrides: {}", "unknown key overrides"),
        ("watchDependentResources: 'no'", "neither true nor false"),
        ("selector: {matchLabels: {a: b}}", "selector does not match"),
        ("selector: {a: b}", "selector is not a valid"),
        ("overrideValues: {a: [b]}", "the override a"),
        ("overrideValues: {a: 'hunter2$IMAGE'}", "the variable IMAGE"),
        ("overrideValues: {a: 'x,hunter2'}", "the override a"),
        ("overrideValues: {a: '{{ env \"hunter2\" }}'}", "calls env"),
    ] {
        operator.watch(more);
        let run = check(&operator, "").exits(2);
        run.says("watches.yaml:1").says(words).never_says(SECRET);
    }
}

#[test]
fn a_resource_that_the_operator_would_not_install_is_refused() {
    let operator = operator();
    let elsewhere = check(&operator, "--target-namespaces cafe");
    elsewhere.exits(2).says("watches only cafe");
    operator.resource(json!({}), Value::Null);
    check(&operator, "").exits(2).says("is not a map");
    operator.write("resource.yaml", &[config_map("a")]);
    let other_kind = check(&operator, "").exits(2);
    other_kind.says("no watch is for ConfigMap");
    operator.write("resource.yaml", &[config_map("a"), config_map("b")]);
    check(&operator, "").exits(2).says("has 2 objects");
}

#[test]
fn a_failed_render_shows_no_value() {
    let operator = operator();
    operator.resource(json!({}), json!({"password": SECRET}));
    name_by(&operator, "{{ fail .Values.password }}");
    let run = check(&operator, "").exits(2);
    run.says("refuses these values").never_says(SECRET);
}

#[test]
fn a_kind_that_is_not_served_never_passes() {
    let operator = operator();
    let check = operator.given_to(preflight("check --offline --as root"));
    check.report(1).mentions("does not serve Kettle");
}

#[test]
fn a_chart_is_found_beside_the_watches_and_renders_with_a_relative_schema() {
    let operator = operator();
    let schema = json!({"properties": {"size": {"$ref": "file://./chart/size.json"}}});
    let folder = &operator.folder;
    folder.write("chart/values.schema.json", schema.to_string());
    folder.write("chart/size.json", r#"{"type": "integer"}"#);
    operator.resource(json!({}), json!({"size": 1}));
    preflight(
        "needs --offline --watches ../watches.yaml -f ../resource.yaml --pending ../crd.yaml",
    )
    .env("HELM_BIN", Helm::V3.path())
    .current_dir(folder.path().join("chart"))
    .succeeds()
    .says("kettles/status")
    .says("not held against the chart's schema");
}

#[test]
fn an_operator_group_says_what_is_watched() {
    let operator = operator();
    let field = json!({"fieldPath": "metadata.annotations['olm.targetNamespaces']"});
    let env = json!([{"name": "WATCH_NAMESPACE", "valueFrom": {"fieldRef": field}}]);
    let group = json!({"spec": {"targetNamespaces": ["shop"]}});
    let group = object("operators.coreos.com/v1", "OperatorGroup", "own", group);
    operator.write("olm.yaml", &[HelmOperator::csv(env, &[]), group]);
    assert_eq!(
        about(
            &missing(&operator, "--pending olm.yaml"),
            "watch configmaps"
        ),
        ["watch configmaps in shop"]
    );
}
