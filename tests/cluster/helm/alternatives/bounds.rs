//! What the search may cost, and what it may print.

use std::collections::BTreeSet;

use super::super::trial::executable;
use super::*;
use crate::support::{Cmd, Folder};

/// A Helm that runs `script` first, on each render that sets a value.
fn on_each_try(trial: &Trial, folder: &Folder, script: &str, words: &str) -> Cmd {
    let script = format!(
        r#"case "$*" in *--set=*) {script};; esac; exec {} "$@""#,
        trial.helm.path().display()
    );
    trial
        .check(words)
        .env("HELM_BIN", executable(folder, "helm", &script))
}

#[test]
fn nothing_is_tried_for_a_pass_or_for_a_grant() {
    let (trial, folder) = (usual(Helm::V4), Folder::new());
    let mark = folder.path().join("tried");
    let check = |format: &str| {
        let script = format!("touch {}; exit 1", mark.display());
        on_each_try(&trial, &folder, &script, INSTALL).env("RBAC_PREFLIGHT_OUTPUT", format)
    };
    check("fix").exits(1);
    check("rbac").run().says("kind: ClusterRole");
    trial
        .chart
        .write("values.yaml", "rbac: {create: true, namespaced: true}");
    check("text").succeeds();
    assert!(!mark.exists());

    trial
        .chart
        .write("values.yaml", "rbac: {create: true, namespaced: false}");
    check("text").exits(1).never_says("--set");
    assert!(mark.exists());
}

#[test]
#[ignore = "make test-full runs it"]
fn a_search_that_is_cut_short_leaves_the_failure_and_says_so() {
    let (trial, folder) = (usual(Helm::V4), Folder::new());
    let check = on_each_try(&trial, &folder, "exec sleep 600", INSTALL);
    let report = check.env("RBAC_PREFLIGHT_TIMEOUT", "40s").report(1);
    assert_eq!(report.codes(), ["missing-permission"]);
    assert!(
        report["notes"]
            .to_string()
            .contains("cut short by the timeout"),
        "{report}"
    );
}

#[test]
#[ignore = "make test-full runs it"]
fn a_search_ends_at_its_count_and_gives_the_same_bytes() {
    let names: Vec<String> = (0..100).map(|at| format!("v{at}")).collect();
    let any = format!("not (or .Values.{})", names.join(" .Values."));
    let values = format!("{{{}: true}}", names.join(": true, "));
    let trial = tenant(Helm::V4, &namespaced_if(&any), &values);
    let check = || {
        trial
            .check(INSTALL)
            .env("RBAC_PREFLIGHT_TIMEOUT", "20m")
            .exits(1)
    };
    assert_eq!(
        check().says("stopped after 80 tries").stdout,
        check().stdout
    );
}

#[test]
#[ignore = "make test-full runs it"]
fn no_object_is_read_again_and_no_given_value_is_printed() {
    let trial = usual(Helm::V4);
    let run = |format: &str| {
        let mark = Cluster::shared().audit_mark();
        let check = trial.check("install demo . --set rbac.create=hunter2,watchNamespace=hunter2");
        let check = check.env("RBAC_PREFLIGHT_OUTPUT", format);
        let output = check.env("RBAC_PREFLIGHT_DEBUG", "true").exits(1);
        let mut reads = Cluster::shared().requests_since(mark, &trial.account.username);
        reads.retain(|request| request.verb != "create" && !request.resource.is_empty());
        let distinct: BTreeSet<_> = reads.iter().map(|request| request.uri.clone()).collect();
        (output, reads.len() - distinct.len(), distinct)
    };
    let (output, repeats, read) = run("text");
    output
        .says("--set rbac.namespaced=true")
        .never_says("hunter2");
    assert!(
        read.iter().any(|uri| uri.ends_with("/roles/demo")),
        "{read:?}"
    );
    let (_, repeats_with_no_search, _) = run("fix");
    assert_eq!(repeats, repeats_with_no_search, "{read:?}");
}

#[test]
#[ignore = "make test-full runs it"]
fn progress_is_drawn_on_a_terminal_only() {
    let trial = usual(Helm::V4);
    trial
        .check(INSTALL)
        .exits(1)
        .never_says("trying other values");
    let line = format!("{} helm {INSTALL}", env!("CARGO_BIN_EXE_rbac-preflight"));
    Cmd::new("script")
        .args(["--quiet", "--return", "--command", &line, "/dev/null"])
        .env("TERM", "xterm")
        .env("KUBECONFIG", &trial.account.kubeconfig)
        .env("HELM_BIN", trial.helm.path())
        .current_dir(trial.chart.path())
        .exits(1)
        .says("trying other values");
}
