//! What an alternative may not do to the workloads.

use serde_json::json;

use super::*;
use crate::support::objects::*;
use crate::support::repository;

fn with_a_switch(helm: Helm, always: &str) -> Trial {
    let template = only_if(".Values.rbac.create", &rbac("ClusterRole")) + always;
    tenant(helm, &template, "rbac: {create: true}")
}

fn let_the_workload_list_pods(trial: &Trial) {
    let account = Cluster::shared().account(&trial.account.namespace, "demo");
    Cluster::shared().grant_cluster_wide(&account, &json!([rule("list", "", "pods")]).to_string());
    let path = format!(
        "/api/v1/namespaces/{}/serviceaccounts/demo",
        account.namespace
    );
    Cluster::shared().remove(&path);
}

#[test]
fn rbac_is_switched_off_only_for_an_account_that_has_its_rights() {
    let trial = with_a_switch(Helm::V3, "");
    offers(&trial, INSTALL, &[]);
    let_the_workload_list_pods(&trial);
    offers(&trial, INSTALL, &["pass rbac.create=false"]);
}

/// In both cases the check itself passes with a warning.
#[test]
#[ignore = "make test-full runs it"]
fn nor_is_it_for_an_account_that_keeps_a_lesser_role_or_cannot_be_seen() {
    let keeps_a_role = with_a_switch(Helm::V4, &rbac("Role").replace("pods", "configmaps"));
    let unseen = Trial::new(
        Helm::V4,
        &(WORKLOAD.to_owned() + &only_if(".Values.rbac.create", &rbac("ClusterRole"))),
    );
    unseen.chart.write("values.yaml", "rbac: {create: true}");
    let rules = json!([rule(
        "get list create update patch delete",
        "*",
        "secrets serviceaccounts deployments"
    )]);
    Cluster::shared().grant(
        &unseen.account,
        &unseen.account.namespace,
        &rules.to_string(),
    );
    for trial in [keeps_a_role, unseen] {
        offers(&trial, INSTALL, &[]);
        trial
            .check("install demo . --set rbac.create=false")
            .succeeds();
    }
}

#[test]
#[ignore = "make test-full runs it"]
fn rbac_that_the_user_switched_off_comes_back_in_the_namespace() {
    for helm in Helm::BOTH {
        let trial = usual(helm);
        // To hide the pod from the check is no way out.
        trial.chart.write(
            "values.yaml",
            "{rbac: {create: true, namespaced: false}, token: true}",
        );
        let hiding = "spec: {automountServiceAccountToken: {{ .Values.token }}, serviceAccountName";
        trial.chart.write(
            "templates/all.yaml",
            WORKLOAD.replace("spec: {serviceAccountName", hiding),
        );
        let template = only_if(
            "and .Values.token .Values.rbac.create",
            &namespaced_if(".Values.rbac.namespaced"),
        );
        trial.chart.write("templates/rbac.yaml", template);
        offers(
            &trial,
            "install demo . --set rbac.create=false",
            &["pass rbac.create=true rbac.namespaced=true"],
        );
    }
}

#[test]
#[ignore = "make test-full runs it"]
fn a_workload_goes_only_where_nothing_else_passes_and_never_the_last() {
    let agent = |rbac: &str| {
        only_if(
            ".Values.agent",
            &(WORKLOAD.to_owned() + rbac).replace("{{ .Chart.Name }}", "agent"),
        )
    };
    let values = "{agent: true, namespaced: false}";
    for helm in Helm::BOTH {
        let narrow = tenant(helm, &agent(&namespaced_if(".Values.namespaced")), values);
        offers(&narrow, INSTALL, &["pass namespaced=true"]);

        let wide = tenant(helm, &agent(&rbac("ClusterRole")), values);
        let report = offers(&wide, INSTALL, &["pass agent=false"]);
        assert_eq!(alternatives(&report)[0]["removes"][0], "Deployment/agent");
    }
    let alone = tenant(Helm::V4, &agent(&rbac("ClusterRole")), values);
    alone
        .chart
        .write("templates/all.yaml", config_map("a").to_string());
    offers(&alone, INSTALL, &[]);
}

#[test]
#[ignore = "make test-full runs it"]
fn half_a_mode_does_not_part_an_operator_from_its_custom_resources() {
    let trial = tenant(
        Helm::V4,
        "",
        "{namespaced: false, clusterRole: true, namespaces: []}",
    );
    trial.add_crd();
    let group = format!("{}.example.com", trial.account.namespace);
    let of_kettles = |kind: &str| {
        rbac(kind).replace(
            r#"[""], resources: [pods]"#,
            &format!("[{group}], resources: [kettles]"),
        )
    };
    let lesser = rbac("Role")
        .replace("metadata: {name: ", "metadata: {name: own-")
        .replace("kind: Role, name: ", "kind: Role, name: own-");
    let whole = "and .Values.namespaced (not .Values.clusterRole) .Values.namespaces";
    trial.chart.write("templates/lesser.yaml", lesser);
    trial
        .chart
        .write("templates/role.yaml", only_if(whole, &of_kettles("Role")));
    trial.chart.write(
        "templates/rbac.yaml",
        only_if("not .Values.namespaced", &of_kettles("ClusterRole")),
    );
    let told = WORKLOAD.replace(
        "image: a",
        "image: a, args: {{ toJson .Values.namespaces }} ",
    );
    trial.chart.write("templates/all.yaml", told);
    let rules = json!([rule("list", &group, "kettles")]).to_string();
    Cluster::shared().grant(&trial.account, &trial.account.namespace, &rules);
    offers(
        &trial,
        "install demo . --skip-crds",
        &["pass clusterRole=false namespaced=true namespaces={NS}"],
    );
}

#[test]
#[ignore = "make test-full runs it"]
fn the_pods_are_told_of_a_narrower_scope() {
    let trial = tenant(
        Helm::V4,
        &format!(
            "{{{{ range default (list 1) .Values.namespaces }}}}{{{{ with $ }}}}{}{{{{ end }}}}{{{{ end }}}}",
            namespaced_if("not .Values.useClusterRole")
        ),
        "{useClusterRole: true, namespaces: []}",
    );
    let told = WORKLOAD.replace(
        "image: a",
        "image: a, args: {{ toJson .Values.namespaces }} ",
    );
    trial.chart.write("templates/all.yaml", told);
    offers(
        &trial,
        INSTALL,
        &["pass namespaces={NS} useClusterRole=false"],
    );
}

#[test]
#[ignore = "make test-full runs it"]
fn the_charts_own_check_is_met_and_never_switched_off() {
    let hook = r#"{{ include "rbac-preflight.hook" (dict "context" . "customTemplate" (.Files.Get "needs") "values" .Values) }}"#;
    let hook = hook.replace(r#""values""#, r#""serviceAccountName" "op" "values""#);
    let trial = tenant(
        Helm::V4,
        &only_if(".Values.check", &hook),
        "{check: true, watch: {pods: true}}",
    );
    trial.chart.write(
        "needs",
        "needs:\n  - {because: always, rules: [{apiGroups: [''], resources: [configmaps], verbs: [get]}]}\n\
         {% if values.watch.pods %}\n  - {because: watch.pods is true, rules: [{apiGroups: [''], resources: [pods], verbs: [list]}]}\n{% endif %}\n",
    );
    let charts = trial.chart.path().join("charts");
    std::fs::create_dir(&charts).unwrap();
    std::os::unix::fs::symlink(repository("chart"), charts.join("rbac-preflight")).unwrap();
    let operator = Cluster::shared().account(&trial.account.namespace, "op");
    Cluster::shared().grant(
        &operator,
        &operator.namespace,
        &json!([rule("get", "", "configmaps")]).to_string(),
    );
    // The hook's Job requires a node, so the real Helm cannot finish here.
    let report = trial.check(INSTALL).report(1);
    assert_eq!(
        offered(&trial, &report),
        ["pass watch.pods=false"],
        "{report}"
    );
    trial
        .check(&with(INSTALL, &alternatives(&report)[0]))
        .succeeds();
}
