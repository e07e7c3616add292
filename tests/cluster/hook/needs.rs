//! The hook never checks less than it was asked to in silence.

use super::Release;
use super::accounts::bind;
use crate::support::objects::*;
use crate::support::{Cluster, Helm, yaml_stream};

const OFF: &str = "--set rbac.create=false";
const RBAC_ON: &str = r#""rbacOn" (dict "rbac.create" true "agent.grant" true)"#;

#[test]
fn files_without_the_workload_stop_rbac_that_is_off_and_say_so_where_it_is_on() {
    for helm in Helm::BOTH {
        let release = Release::new(helm);
        release.includes(&[&format!(
            r#"{RBAC_ON} "files" (list "{{account,extra,rbac}}.yaml")"#
        )]);
        release.deploy(OFF).exits(1).says("add the workload's file");
        release.deploy("").exits(0).says("nothing was checked");
    }
}

#[test]
#[ignore = "make test-full runs it"]
fn a_workload_that_files_lack_is_reported_beside_the_others_and_can_be_named() {
    for helm in Helm::BOTH {
        let release = Release::new(helm);
        let files = r#""files" (list "{account,agent,rbac}.yaml")"#;
        release.includes(&[&format!("{RBAC_ON} {files}")]);
        release
            .deploy(&format!("{OFF},agent.enabled=true"))
            .exits(0)
            .says("so it was not checked");

        release.includes(&[&format!(
            r#"{RBAC_ON} {files} "serviceAccountName" .Release.Name"#
        )]);
        release.deploy(OFF).exits(1).says("cannot list pods");
        release.includes(&[&format!(r#"{files} "serviceAccountName" .Release.Name"#)]);
        release.deploy(OFF).exits(1).says("binds nothing to");
    }
}

#[test]
#[ignore = "make test-full runs it"]
fn roles_with_no_rules_pass_and_claim_no_permission() {
    for helm in Helm::BOTH {
        let release = Release::new(helm);
        let empty = role("empty", &[]);
        let binding = role_binding(
            "empty",
            &empty,
            &account_subject(&release.name, &release.name),
        );
        release
            .chart
            .write("templates/rbac.yaml", yaml_stream(&[empty, binding]));
        release
            .deploy("")
            .exits(0)
            .says("no permission was checked")
            .never_says("1 permission");
    }
}

#[test]
#[ignore = "make test-full runs it"]
fn what_expect_binds_to_a_group_is_asked_of_its_accounts() {
    for helm in Helm::BOTH {
        let release = Release::new(helm);
        Cluster::shared().account(&release.name, "worker");
        release.grant(&release.name, "worker", "pods");
        let bound = |resource: &str, subject| {
            let role = role(resource, &[rule("list", "", resource)]);
            yaml_stream(&[role_binding(resource, &role, &subject), role])
        };
        let own = bound("pods", account_subject(&release.name, "worker"));
        let group = |name: &str| bound("services", subject("Group", name));
        let of_the_namespace = group(&format!("system:serviceaccounts:{}", release.name));
        for arguments in [
            format!(r#""expect" `{own}{of_the_namespace}`"#),
            format!(r#""expect" `{own}{}`"#, group("system:serviceaccounts")),
            format!(r#""expect" `{of_the_namespace}` "serviceAccountName" "worker""#),
        ] {
            release.includes(&[&arguments]);
            release.deploy(OFF).exits(1).says("cannot list services");
        }
        release.includes(&[&format!(
            r#""expect" `{own}{}`"#,
            group("system:serviceaccounts:far")
        )]);
        release.deploy(OFF).exits(1).says("far:*");
    }
}

#[test]
#[ignore = "make test-full runs it"]
fn the_helm_command_says_that_the_hook_will_stop_at_a_role_that_it_may_not_read() {
    for helm in Helm::BOTH {
        let release = Release::new(helm);
        Cluster::shared().apply(&yaml_stream(&[cluster_role(
            &release.name,
            &[rule("list", "", "pods")],
        )]));
        bind(
            &release,
            &release.name,
            &account_subject(&release.name, &release.name),
        );
        release.grant(&release.name, &release.name, "pods");
        release.check(OFF).report(3).mentions("the hook will stop");
        release.deploy(OFF).exits(1).says("hookRole=cluster");
        for flags in [&format!("{OFF},rbac-preflight.hookRole=cluster"), ""] {
            release.check(flags).succeeds();
            release.deploy(flags).exits(0);
        }
    }
}
