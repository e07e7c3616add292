//! A chart whose RBAC is switched off.

use serde_json::{Value, json};

use super::{admin, as_worker, grant_worker, worker_may, worker_of};
use crate::support::objects::*;
use crate::support::{Cluster, Cmd, Folder, Helm, Identity, file, yaml_stream};

/// A Deployment and its account, `kept` objects, and `switched` ones that only `rbac.create` renders.
pub fn chart(kept: &[Value], switched: &[Value]) -> Folder {
    let chart = Folder::new();
    chart.write("Chart.yaml", "{apiVersion: v2, name: demo, version: 1.0.0}");
    chart.write("values.yaml", "{rbac: {create: true}, token: true}");
    let mut web = as_worker(workload("Deployment", "web"));
    web["spec"]["template"]["spec"]["automountServiceAccountToken"] = "TOKEN".into();
    let always = yaml_stream(&[&[service_account("worker"), web][..], kept].concat());
    chart.write(
        "templates/web.yaml",
        always.replace("TOKEN", "{{ .Values.token }}"),
    );
    chart.write(
        "templates/rbac.yaml",
        format!(
            "{{{{ if .Values.rbac.create }}}}\n{}{{{{ end }}}}",
            yaml_stream(switched)
        ),
    );
    chart
}

pub fn check(who: &Identity, helm: Helm, chart: &Folder, words: &str) -> Cmd {
    who.preflight(words)
        .env("HELM_BIN", helm.path())
        .current_dir(chart.path())
}

pub const OFF: &str = "helm install demo . --set rbac.create=false";

pub fn pod_reader() -> [Value; 2] {
    worker_may(
        "worker",
        &[
            rule("get list", "", "pods"),
            rule("get", "route.openshift.io", "routes"),
        ],
    )
}

#[test]
fn off_and_ungranted_fails_and_the_fix_gives_the_pod_its_rights() {
    let (cluster, chart) = (Cluster::shared(), chart(&[], &pod_reader()));
    for helm in Helm::BOTH {
        let admin = admin("switch");
        let namespace = &admin.namespace;
        assert!(
            check(&admin, helm, &chart, "helm install demo .")
                .report(0)
                .findings()
                .is_empty()
        );
        let report = check(&admin, helm, &chart, OFF).report(1);
        assert_eq!(
            report.missing(),
            [
                format!("get pods in {namespace}"),
                format!("list pods in {namespace}")
            ]
        );
        assert_eq!(
            report
                .mentions("rbac.create is false")
                .finding("missing-permission")["identity"],
            worker_of(&admin)
        );
        check(&admin, helm, &chart, OFF)
            .exits(1)
            .says(&format!("{namespace}/worker (Deployment web) lacks 2 of 2"));

        cluster.apply(
            &check(&admin, helm, &chart, &format!("-o fix {OFF}"))
                .exits(1)
                .stdout,
        );
        assert!(
            check(&admin, helm, &chart, OFF)
                .report(0)
                .findings()
                .is_empty()
        );
        admin
            .helm(helm, "install demo . --set rbac.create=false")
            .current_dir(chart.path())
            .succeeds();
        cluster
            .account(namespace, "worker")
            .kubectl("get pods")
            .succeeds();
    }
}

#[test]
fn an_upgrade_that_switches_it_off_is_not_excused_by_the_rbac_that_it_removes() {
    let (admin, chart) = (admin("switch"), chart(&[], &pod_reader()));
    let helm = |words| {
        admin
            .helm(Helm::V4, words)
            .current_dir(chart.path())
            .succeeds()
    };
    helm("install demo .");
    Cluster::shared().await_authorizer();
    assert_eq!(
        check(
            &admin,
            Helm::V4,
            &chart,
            "helm upgrade demo . --set rbac.create=false"
        )
        .report(1)
        .missing()
        .len(),
        2
    );
    helm("upgrade demo . --set rbac.create=false");
    Cluster::shared().await_authorizer();
    Cluster::shared()
        .account(&admin.namespace, "worker")
        .kubectl("get pods")
        .exits(1)
        .says("orbidden");
    // The stored value is still off.
    check(&admin, Helm::V4, &chart, "helm upgrade demo .")
        .report(1)
        .mentions("rbac.create is false");
}

#[test]
fn it_only_warns_where_the_account_keeps_a_role_or_holds_part_of_a_wildcard() {
    let admin = admin("switch");
    let severity = |chart: &Folder, code| {
        check(&admin, Helm::V4, chart, OFF)
            .report(code)
            .finding("missing-permission")["severity"]
            .clone()
    };
    assert_eq!(
        severity(
            &chart(
                &worker_may("events", &[rule("create", "", "events")]),
                &pod_reader()
            ),
            0
        ),
        "warning"
    );
    let everything = chart(&[], &worker_may("worker", &[rule("*", "*", "*")]));
    assert_eq!(severity(&everything, 1), "error");
    grant_worker(&admin, &[rule("get", "", "configmaps")]);
    assert_eq!(severity(&everything, 0), "warning");
    assert_eq!(severity(&chart(&[], &pod_reader()), 1), "error");
}

#[test]
fn a_pod_with_no_token_needs_nothing_and_expect_takes_the_charts_place() {
    let (admin, chart) = (admin("switch"), chart(&[], &pod_reader()));
    assert!(
        check(
            &admin,
            Helm::V4,
            &chart,
            &format!("{OFF} --set token=false")
        )
        .report(0)
        .findings()
        .is_empty()
    );
    let expected = file(yaml_stream(&worker_may("less", &[rule("get", "", "pods")])));
    let words = format!("--expect {} {OFF}", expected.path().display());
    assert_eq!(
        check(&admin, Helm::V4, &chart, &words).report(1).missing(),
        [format!("get pods in {}", admin.namespace)]
    );
    grant_worker(&admin, &[rule("get", "", "pods")]);
    assert!(
        check(&admin, Helm::V4, &chart, &words)
            .report(0)
            .findings()
            .is_empty()
    );
}

#[test]
fn an_installer_that_cannot_see_the_workload_is_warned_and_not_stopped() {
    let (cluster, chart) = (Cluster::shared(), chart(&[], &pod_reader()));
    let installer = cluster.new_account("blind");
    let fix = check(&installer, Helm::V4, &chart, &format!("-o fix {OFF}")).exits(1);
    cluster.apply(&fix.never_says("[impersonate").stdout);
    assert_eq!(
        check(&installer, Helm::V4, &chart, OFF).report(0).codes(),
        ["workload-unchecked"]
    );
    let text = check(&installer, Helm::V4, &chart, OFF).succeeds().stdout;
    assert!(
        text.lines().next().unwrap().contains("not checked"),
        "{text}"
    );

    // The role `edit` may impersonate the namespace's accounts.
    cluster.bind(&installer, "edit", Some(&installer.namespace));
    assert_eq!(
        check(&installer, Helm::V4, &chart, OFF)
            .report(1)
            .missing()
            .len(),
        2
    );
}

fn gaps(admin: &Identity, chart: &Folder, words: &str, code: i32) -> Vec<String> {
    check(admin, Helm::V4, chart, words).report(code).missing()
}

pub fn bound_to_worker(role: &Value) -> Value {
    role_binding(
        "worker",
        role,
        &json!({"kind": "ServiceAccount", "name": "worker"}),
    )
}

pub fn member(name: &str, label: &str, value: &str) -> Value {
    cluster_role(name, &[rule("get", "", "secrets")])
        .metadata(|own| own["labels"] = json!({label: value}))
}

#[test]
fn an_aggregated_role_needs_what_it_would_gather_from_the_cluster_and_from_the_chart() {
    let admin = admin("switch");
    let name = &admin.namespace;
    let secrets = format!("get secrets in {name}");
    let gatherer = aggregated_role(name, name);
    Cluster::shared().apply(&yaml_stream(&[member(
        &format!("{name}-live"),
        name,
        "yes",
    )]));
    assert_eq!(
        gaps(
            &admin,
            &chart(&[], &[bound_to_worker(&gatherer), gatherer]),
            OFF,
            1
        ),
        [secrets.as_str()]
    );

    let viewer = bound_to_worker(&cluster_role("view", &[]));
    let addition = member(name, "rbac.authorization.k8s.io/aggregate-to-view", "true");
    assert!(
        gaps(
            &admin,
            &chart(&[], &[viewer.clone(), addition.clone()]),
            OFF,
            1
        )
        .contains(&secrets)
    );
    let report = check(&admin, Helm::V4, &chart(&[viewer], &[addition]), OFF).report(0);
    assert_eq!(
        report.mentions("secrets").finding("missing-permission")["severity"],
        "warning"
    );
}

#[test]
fn a_binding_for_every_account_is_not_a_role_that_the_workload_keeps() {
    let admin = admin("switch");
    let public = role("public", &[rule("get", "", "configmaps")]);
    let for_all = role_binding(
        "public",
        &public,
        &subject("Group", "system:serviceaccounts"),
    );
    assert_eq!(
        gaps(&admin, &chart(&[public, for_all], &pod_reader()), OFF, 1).len(),
        2
    );
}

#[test]
fn every_url_beside_a_wildcard_that_is_held_in_part_only_warns() {
    let admin = admin("switch");
    let all = cluster_role(
        &admin.namespace,
        &[
            rule("*", "*", "*"),
            json!({"verbs": ["*"], "nonResourceURLs": ["*"]}),
        ],
    );
    let binding = cluster_role_binding(
        &admin.namespace,
        &all,
        &account_subject(&admin.namespace, "worker"),
    );
    grant_worker(&admin, &[rule("get", "", "configmaps")]);
    check(&admin, Helm::V4, &chart(&[], &[all, binding]), OFF)
        .exits(0)
        .says("every non-resource URL");
}

#[test]
fn a_later_hook_needs_what_an_earlier_hook_would_have_left() {
    let admin = admin("switch");
    let hook_account = |mut object: Value| {
        object["subjects"] = json!([{"kind": "ServiceAccount", "name": "default"}]);
        object
    };
    let [role, binding] = pod_reader();
    let rbac = [role, hook_account(binding)].map(|object| object.hook("pre-install"));
    assert_eq!(
        gaps(
            &admin,
            &chart(&[job("seed").hook("post-install")], &rbac),
            OFF,
            1
        )
        .len(),
        2
    );

    // The install itself would work, but the release could not be removed.
    let chart = chart(&[job("sweep").hook("pre-delete")], &rbac);
    let report = check(&admin, Helm::V4, &chart, OFF).report(0);
    assert!(
        report
            .mentions("rbac.create is false")
            .findings()
            .iter()
            .all(|finding| finding["severity"] == "warning")
    );
}

#[test]
fn a_part_that_the_user_also_turned_off_only_warns() {
    let (admin, chart) = (admin("switch"), chart(&[], &pod_reader()));
    chart.write(
        "values.yaml",
        "{rbac: {create: true, secrets: true}, token: true}",
    );
    let part = yaml_stream(&worker_may("secrets", &[rule("get", "", "secrets")]));
    chart.write(
        "templates/part.yaml",
        format!("{{{{ if and .Values.rbac.create .Values.rbac.secrets }}}}\n{part}{{{{ end }}}}"),
    );
    grant_worker(&admin, &[rule("get list", "", "pods")]);
    let report = check(
        &admin,
        Helm::V4,
        &chart,
        &format!("{OFF} --set rbac.secrets=false"),
    )
    .report(0);
    assert_eq!(report.finding("missing-permission")["severity"], "warning");
}
