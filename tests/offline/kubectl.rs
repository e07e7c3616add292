//! The kubectl front's flags and files, with no cluster.

use regex::Regex;
use serde_json::json;

use crate::support::objects::*;
use crate::support::{Cmd, Folder, preflight, tool};

fn check(own: &str, words: &str) -> Cmd {
    let own = preflight("--offline --as ann -n shop").words(own);
    own.arg("kubectl")
        .words(words)
        .stdin(config_map("a").to_string())
}

#[test]
fn every_flag_of_real_kubectl_is_known_with_its_arity() {
    let listed = Regex::new(r"(?m)^    (?:-(\w), )?--([a-z-]+)=(.*):$").unwrap();
    let help = |words: &str| {
        let kubectl = Cmd::new(tool("k8s/bin/kubectl")).env("KUBECTL_APPLYSET", "true");
        kubectl.words(words).succeeds().stdout
    };
    for (verb, text) in [
        ("apply", help("options")),
        ("apply", help("apply --help")),
        ("create", help("create --help")),
        ("delete", help("delete --help")),
    ] {
        let flags: Vec<_> = listed.captures_iter(&text).collect();
        assert!(flags.len() >= 15, "{text}");
        for flag in flags {
            let (name, default) = (&flag[2], &flag[3]);
            let is_switch = ["true", "false"].contains(&default)
                || ["cascade", "dry-run", "validate"].contains(&name);
            let short = flag.get(1).map(|letter| format!("-{}", letter.as_str()));
            for spelling in [format!("--{name}")].into_iter().chain(short) {
                let run = check("", &format!("{verb} {spelling}")).exits(2);
                let wants_value = run.stderr.contains(&format!("--{name} needs a value"));
                assert_eq!(wants_value, !is_switch, "{run}");
                run.never_says("is not known,").never_says("has no flag");
            }
        }
    }
}

#[test]
fn what_kubectl_refuses_to_combine_is_refused() {
    for (words, says) in [
        (
            "apply -f - --force --server-side",
            "--force with --server-side",
        ),
        ("apply -f - --prune", "--prune only with"),
        ("apply -f - -k .", "-k with -f"),
        ("apply -f - -l app=none", "selects no objects"),
        ("apply -f -,-", "only once"),
        ("apply -f https://example.invalid/a.yaml", "URL"),
        ("create", "requires -f or -k"),
        ("delete cm", "requires a name"),
        ("delete cm a -l b=c", "a name with --selector"),
        ("delete cm,unheard-of a", "unheard-of"),
        ("delete cm a -f -", "with a type"),
        ("delete all a", "all is not the name of one resource"),
        ("delete cm a -o yaml", "--output"),
        ("apply -f - -o fix", "goes before the word kubectl"),
        ("apply -f - -o jsonpath", "--output"),
        ("apply -f - --timeout 5", "--timeout takes"),
        ("apply -f - --cascade=no", "--cascade takes"),
        ("apply -f - --openapi_patch=no", "--openapi-patch takes"),
    ] {
        check("", words).exits(2).says(says);
    }
}

#[test]
fn what_changes_no_need_is_accepted() {
    let words = "apply -f - -o jsonpath={.kind} --timeout 1m30.5s --request-timeout 5 -v=2 --wait";
    check("", words).exits(1).says("ConfigMap/a");
}

#[test]
fn short_names_and_categories_are_known_offline() {
    check("", "delete all,cm --all")
        .exits(1)
        .says("statefulsets")
        .says("configmaps");
}

#[test]
fn a_folder_is_read_to_any_depth_only_with_recursive() {
    let folder = Folder::new();
    folder.write("a.yaml", config_map("a").to_string());
    folder.write("empty.yaml", "");
    folder.write("more/b.yml", service("b").to_string());
    let run = |words| check("", words).current_dir(folder.path()).exits(1);
    run("create -f .")
        .never_says("Service/b")
        .says("without -R");
    run("create -Rf .").says("Service/b");
}

#[test]
fn a_kuberc_changes_the_defaults() {
    let folder = Folder::new();
    let defaults =
        json!([{"command": "apply", "options": [{"name": "server-side", "default": "true"}]}]);
    let kuberc = json!({"apiVersion": "kubectl.config.k8s.io/v1beta1", "kind": "Preference", "defaults": defaults});
    folder.write(".kube/kuberc", kuberc.to_string());
    let missing = |words| {
        check("-o json", words)
            .env("HOME", folder.path())
            .exits(1)
            .report()
            .missing()
    };
    assert_eq!(
        missing("apply -f -"),
        ["create configmaps a in shop", "patch configmaps a in shop"]
    );
    assert_eq!(
        missing("apply -f - --server-side=false"),
        ["create configmaps in shop", "get configmaps a in shop"]
    );
}

#[test]
fn a_kustomize_folder_among_the_manifests_gets_a_hint() {
    for name in [
        "kustomization.yaml",
        "Kustomization",
        "base/kustomization.yml",
    ] {
        let folder = Folder::new();
        folder.write("a-patch.yaml", "- op: remove");
        folder.write(name, "resources: []");
        let run = preflight("check --offline --manifests").arg(folder.path());
        run.exits(2).says("rbac-preflight kubectl apply -k");
    }
}

#[test]
fn a_failed_build_shows_none_of_its_words() {
    let folder = Folder::new();
    folder.write(
        "kustomization.yaml",
        "secretGenerator: [{name: a, literals: [hunter2]}]",
    );
    let run = check("", "apply -k")
        .arg(folder.path())
        .env("PATH", tool("k8s/bin"));
    run.exits(2)
        .says("run kubectl kustomize")
        .never_says("hunter2");
}

#[test]
fn an_error_removes_our_report_and_no_file_of_kubectls() {
    let folder = Folder::new();
    let (report, template) = (
        folder.write("report.json", "{}"),
        folder.write("path.txt", "{.kind}"),
    );
    let run = check("", "apply --novel -o jsonpath-file=path.txt")
        .env("RBAC_PREFLIGHT_OUTPUT", "json=report.json");
    run.current_dir(folder.path()).exits(2);
    assert!(!report.exists() && template.exists());
}

#[test]
fn advisory_and_idle_flags_work_as_for_helm() {
    check("--advisory", "create -f -").exits(0).says("FAIL");
    check("--advisory=always", "create --novel").exits(0);
    let run = check("", "create -f - -n other").env("RBAC_PREFLIGHT_INSTALLER", "helm3");
    run.exits(1)
        .says("--namespace has no effect")
        .says("RBAC_PREFLIGHT_INSTALLER has no effect on kubectl");
}

#[test]
fn the_workloads_are_checked() {
    let mut web = workload("Deployment", "web");
    web["spec"]["template"]["spec"]["serviceAccountName"] = "absent".into();
    let report = check("-o json", "create -f -")
        .stdin(web.to_string())
        .exits(1)
        .report();
    report.finding("account-missing");
}
