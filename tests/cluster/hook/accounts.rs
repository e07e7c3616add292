//! Which accounts the hook checks, and with what rights of its own.

use serde_json::Value;

use super::{PENDING, Release, needs};
use crate::support::objects::{
    account_subject, cluster_role, kettle_definition, role_binding, rule, subject,
};
use crate::support::{Cluster, Helm, unique, yaml_stream};

#[test]
fn two_includes_check_two_accounts() {
    for helm in Helm::BOTH {
        let release = Release::new(helm);
        let check = |account| format!("{} \"serviceAccountName\" \"{account}\"", needs("pods"));
        release.includes(&[&check("first"), &check("second")]);
        for account in ["first", "second"] {
            Cluster::shared().account(&release.name, account);
        }
        release.grant(&release.name, "second", "pods");
        release.deploy("").exits(1).says(":first lacks");
        release.grant(&release.name, "first", "pods");
        release
            .deploy("")
            .exits(0)
            .says(":first has")
            .says(":second has");
    }
}

#[test]
fn each_check_has_its_own_namespace_and_needs_and_takes_no_role() {
    for helm in Helm::BOTH {
        let mut release = Release::new(helm);
        let other = release.add_namespace();
        let release = release.installed_by("edit");
        let role = "{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r}, \
                    rules: [{apiGroups: [''], resources: [services], verbs: [list]}]}";
        release.includes(&[&format!(
            r#"{} "serviceAccountName" "worker" "checks" (list dict (dict "namespace" "{other}" "expect" `{role}`))"#,
            needs("pods")
        )]);
        for namespace in &release.namespaces {
            Cluster::shared().account(namespace, "worker");
            release.grant(namespace, "worker", "pods");
        }
        let deploy = || release.deploy("--set rbac.create=false");
        deploy()
            .exits(1)
            .says(&format!("cannot list services in {other}"));
        release.grant(&other, "worker", "services");
        deploy().exits(0);
    }
}

#[test]
fn an_account_that_neither_exists_nor_is_pending_stops_the_install() {
    for helm in Helm::BOTH {
        let release = Release::new(helm);
        release.includes(&[&format!(
            r#"{} {PENDING} "serviceAccountName" "typo""#,
            needs("pods")
        )]);
        release
            .deploy("--set serviceAccount.create=false,serviceAccount.name=typo")
            .exits(1)
            .says("ServiceAccount \"typo\" does not exist");
    }
}

#[test]
fn an_editor_installs_and_upgrades_with_rbac_from_elsewhere() {
    for (helm, creates_the_account) in [
        (Helm::V3, true),
        (Helm::V4, true),
        (Helm::V3, false),
        (Helm::V4, false),
    ] {
        let release = Release::new(helm).installed_by("edit");
        if !creates_the_account {
            Cluster::shared().account(&release.name, "own");
        }
        let flags = format!(
            "--set rbac.create=false,serviceAccount.name=own,serviceAccount.create={creates_the_account}"
        );
        release
            .deploy(&flags)
            .exits(1)
            .says("cannot list pods, secrets");
        release.grant(&release.name, "own", "pods secrets");
        release.deploy(&flags).exits(0);
        let account = format!("/api/v1/namespaces/{}/serviceaccounts/own", release.name);
        let uid = || Cluster::shared().get(&account).unwrap()["metadata"]["uid"].clone();
        let before = uid();
        release.deploy(&flags).exits(0).says("PASS");
        assert_eq!(uid(), before);
    }
}

#[test]
fn a_namespace_override_moves_the_check() {
    for helm in Helm::BOTH {
        let mut release = Release::new(helm);
        let other = release.add_namespace();
        let release = release.installed_by("edit");
        let flags = format!("--set rbac.create=false,namespaceOverride={other}");
        release.grant(&release.name, &release.name, "pods secrets");
        release
            .deploy(&flags)
            .exits(1)
            .says(&format!("{other}:{} lacks", release.name));
        release.grant(&other, &release.name, "pods secrets");
        release.deploy(&flags).exits(0);
        release.deploy(&flags).exits(0).says("PASS");
    }
}

#[test]
#[ignore = "make test-full runs it"]
fn a_component_that_is_switched_on_is_checked_beside_the_others() {
    for helm in Helm::BOTH {
        let release = Release::new(helm).installed_by("admin");
        release
            .deploy("--set agent.enabled=true,agent.grant=false")
            .exits(1)
            .says("/agent lacks")
            .says("cannot list services");
        release.deploy("--set agent.enabled=true").exits(0);
        release.has_left_no_rbac();
    }
}

#[test]
fn a_watched_namespace_that_does_not_exist_is_reported_and_leaves_no_role() {
    for helm in Helm::BOTH {
        let release = Release::new(helm);
        release
            .deploy("--set watchNamespace=no-such-namespace")
            .exits(1)
            .says("FAIL")
            .says("no-such-namespace does not exist");
        release.has_left_no_rbac();
    }
}

#[test]
#[ignore = "make test-full runs it"]
fn a_crd_larger_than_a_secret_still_counts_as_served() {
    for helm in Helm::BOTH {
        let release = Release::new(helm);
        let group = format!("{}.example.com", unique("large"));
        let mut crd = kettle_definition(&group);
        crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["description"] =
            "long".repeat(300_000).into();
        release
            .chart
            .write("templates/crd.yaml", yaml_stream([&crd]));
        release.includes(&[&format!(
            r#""serviceAccountName" .Release.Name "files" (list "{{account,rbac,crd}}.yaml")
               "customTemplate" `needs: [{{because: it brews, rules: [{{apiGroups: [{group}], resources: [kettles], verbs: [list]}}]}}]`"#
        )]);
        release
            .deploy("")
            .exits(1)
            .says("cannot list kettles")
            .never_says("not served");
    }
}

/// Replaces the chart's RBAC with a binding to a role from outside, which `rbac.create` switches.
pub fn bind(release: &Release, role: &str, subject: &Value) {
    let binding = yaml_stream(&[role_binding("outside", &cluster_role(role, &[]), subject)]);
    release.chart.write(
        "templates/rbac.yaml",
        format!("{{{{ if .Values.rbac.create }}}}\n{binding}{{{{ end }}}}"),
    );
}

#[test]
fn a_binding_for_a_namesake_or_a_group_is_meant_for_the_workload() {
    let mut release = Release::new(Helm::V4);
    let other = release.add_namespace();
    bind(
        &release,
        "view",
        &account_subject(&release.name, &release.name),
    );
    release
        .deploy(&format!("--set namespaceOverride={other}"))
        .exits(1)
        .says("cannot");

    let release = Release::new(Helm::V3);
    bind(
        &release,
        "view",
        &subject("Group", &format!("system:serviceaccounts:{}", release.name)),
    );
    release
        .deploy("--set rbac.create=false")
        .exits(1)
        .says("cannot");
    release.deploy("").exits(0);
}

#[test]
fn a_binding_to_a_role_that_the_job_may_not_read_passes() {
    let release = Release::new(Helm::V4);
    let platform = cluster_role(&release.name, &[rule("list", "", "pods")]);
    Cluster::shared().apply(&yaml_stream(&[platform]));
    bind(
        &release,
        &release.name,
        &account_subject(&release.name, &release.name),
    );
    release.deploy("").exits(0).says("PASS");
}

#[test]
fn rbac_in_a_subchart_that_is_off_is_not_passed_over() {
    let release = Release::new(Helm::V4);
    let dependencies = "[{name: rbac, version: 1.0.0, condition: rbac.create}]";
    release.chart.write(
        "Chart.yaml",
        format!("{{apiVersion: v2, name: shop, version: 1.0.0, dependencies: {dependencies}}}"),
    );
    release.chart.write(
        "charts/rbac/Chart.yaml",
        "{apiVersion: v2, name: rbac, version: 1.0.0}",
    );
    release.chart.write("charts/rbac/templates/roles.yaml", "");
    release.includes(&[r#""rbacOn" (dict "rbac.create" true) "files" (list "account.yaml" "controller.yaml" "charts/rbac/templates/roles.yaml")"#]);
    release
        .deploy("--set rbac.create=false")
        .exits(1)
        .says("while its subchart is off");
}
