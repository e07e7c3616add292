//! The kubectl front, where a command fails or passes for a reason other than one permission.

use serde_json::{Value, json};

use crate::support::objects::*;
use crate::support::{Cluster, Cmd, Folder, Identity, documents, file, yaml_stream};

fn admin_of_new_namespace() -> Identity {
    let cluster = Cluster::shared();
    cluster.in_namespace(&cluster.admin, &cluster.namespace("front"))
}

fn check(who: &Identity, words: &str, objects: &[Value]) -> Cmd {
    who.preflight("-o json kubectl")
        .words(words)
        .stdin(yaml_stream(objects))
}

#[test]
fn what_no_grant_cures_fails_as_in_kubectl() {
    let admin = admin_of_new_namespace();
    Cluster::shared().apply_in(
        &admin.namespace,
        &yaml_stream(&[config_map("old"), secret("old")]),
    );
    let apply_set = format!("apply -f - -n {} --prune --applyset old", admin.namespace);
    for (words, object, code) in [
        ("create -f -", config_map("old"), "object-exists"),
        (
            "apply -f - -n default",
            config_map("a").within(&admin.namespace),
            "invalid-object",
        ),
        ("delete -f -", config_map("gone"), "object-missing"),
        ("delete cm old old", config_map("unread"), "object-missing"),
        (&apply_set, config_map("a"), "object-exists"),
    ] {
        let with_sets = |command: Cmd| command.env("KUBECTL_APPLYSET", "true").run();
        let checked = with_sets(check(&admin, words, std::slice::from_ref(&object)));
        assert_eq!(checked.exits(1).report().codes(), [code], "{words}");
        with_sets(admin.kubectl(words).stdin(object.to_string())).exits(1);
    }
}

#[test]
fn a_folder_with_no_manifest_fails_unless_a_file_comes_first() {
    let (admin, folder) = (admin_of_new_namespace(), Folder::new());
    folder.write("a.json", config_map("a").to_string());
    folder.write("bare/deep/b.json", config_map("b").to_string());
    let both = |words| {
        [check(&admin, words, &[]), admin.kubectl(words)]
            .map(|command| command.current_dir(folder.path()).run())
    };
    let [checked, real] = both("apply -f bare -f a.json");
    checked
        .exits(2)
        .says("kubectl fails on bare")
        .says("without -R");
    real.exits(1).says("recognized file extensions");
    for run in both("apply -f a.json -f bare") {
        run.exits(0);
    }
}

#[test]
fn what_nobody_may_delete_fails_for_an_admin() {
    let admin = &Cluster::shared().admin;
    for (words, is_refused) in [
        ("delete ns default", true),
        ("delete ns kube-public", true),
        ("delete ns --field-selector metadata.name=kube-system", true),
        ("delete componentstatuses etcd-0", true),
        ("delete ns kube-node-lease", false),
    ] {
        let checked = check(admin, words, &[]).exits(is_refused.into());
        assert_eq!(
            checked.stdout.contains("nobody delete"),
            is_refused,
            "{checked}"
        );
        let real = admin.kubectl(words).arg("--dry-run=server");
        real.exits(is_refused.into());
    }
}

#[test]
fn a_delete_that_selects_nothing_passes() {
    let admin = admin_of_new_namespace();
    check(&admin, "delete cm -l app=none", &[]).exits(0);
}

#[test]
fn what_prune_cannot_list_is_not_offered_for_deletion() {
    let account = Cluster::shared().new_account("pruner");
    let command = account.preflight("-o fix kubectl apply -f - --prune --all");
    let fix = command.stdin(config_map("a").to_string()).exits(1);
    fix.says("persistentvolumes").never_says("delete");
}

#[test]
fn one_fix_serves_an_apply_over_an_object_that_may_not_be_read() {
    let cluster = Cluster::shared();
    let account = cluster.new_account("blind");
    cluster.apply_in(&account.namespace, &config_map("a").to_string());
    let changed = config_map("a").changed().to_string();
    let fix = account
        .preflight("-o fix kubectl apply -f -")
        .stdin(&changed)
        .exits(1);
    cluster.apply(&fix.stdout);
    cluster.await_authorizer();
    account.kubectl("apply -f -").stdin(&changed).exits(0);
}

#[test]
fn the_wait_lists_an_object_with_a_live_finalizer() {
    let cluster = Cluster::shared();
    let account = cluster.new_account("waiter");
    let held = config_map("a").metadata(|metadata| metadata["finalizers"] = json!(["a.io/hold"]));
    cluster.apply_in(&account.namespace, &held.to_string());
    cluster.grant(
        &account,
        &account.namespace,
        &json!([rule("get delete", "", "configmaps")]).to_string(),
    );
    let missing = check(&account, "delete cm a", &[])
        .exits(1)
        .report()
        .missing();
    assert_eq!(
        missing,
        [format!("list configmaps a in {}", account.namespace)]
    );
    check(&account, "delete cm a --wait=false", &[]).exits(0);

    let mark = cluster.audit_mark();
    account.kubectl("delete cm a --timeout=3s").exits(1);
    let requests = cluster.requests_since(mark, &account.username);
    let refused = requests
        .iter()
        .find(|request| request.status == 403)
        .unwrap();
    assert_eq!([&refused.verb, &refused.name], ["list", "a"]);
}

#[test]
fn a_conflict_between_field_managers_is_reported_as_not_checked() {
    let admin = admin_of_new_namespace();
    let settings = |mode: &str| object("v1", "ConfigMap", "a", json!({"data": {"mode": mode}}));
    let words = "apply --server-side -f -";
    let apply = |words: &str, mode| admin.kubectl(words).stdin(settings(mode).to_string());
    apply(&format!("{words} --field-manager other"), "a").exits(0);
    apply(words, "b").exits(1).says("conflict");
    let note = "conflicts with another writer";
    check(&admin, words, &[settings("b")]).exits(0).says(note);
    check(&admin, words, &[settings("a")])
        .exits(0)
        .never_says(note);
    check(
        &admin,
        &format!("{words} --force-conflicts"),
        &[settings("b")],
    )
    .exits(0)
    .never_says(note);
}

#[test]
fn the_user_and_cluster_flags_pick_from_the_kubeconfig() {
    let (admin, account) = (
        admin_of_new_namespace(),
        Cluster::shared().new_account("other"),
    );
    let mut config = documents(&std::fs::read_to_string(&admin.kubeconfig).unwrap()).remove(0);
    let other = json!({"name": "other", "user": {"token": account.token}});
    config["users"].as_array_mut().unwrap().push(other);
    config["clusters"][0]["name"] = "renamed".into();
    let config = file(config.to_string());
    let words = format!(
        "--kubeconfig {} --cluster renamed create -f -",
        config.path().display()
    );
    check(&admin, &words, &[config_map("a")]).exits(0);
    let refused = check(&admin, &format!("{words} --user other"), &[config_map("a")]);
    refused.exits(1).says(&account.username);
}

#[test]
fn the_check_sends_only_reads_and_reviews() {
    let cluster = Cluster::shared();
    let account = cluster.new_account("reader");
    cluster.bind(&account, "cluster-admin", Some(&account.namespace));
    cluster.apply_in(&account.namespace, &config_map("old").to_string());
    let mark = cluster.audit_mark();
    for words in [
        "apply -f - --prune --all --prune-allowlist core/v1/ConfigMap",
        "create -f -",
        "delete cm --all",
    ] {
        check(&account, words, &[config_map("new")]).exits(0);
    }
    let requests = cluster.requests_since(mark, &account.username);
    assert!(requests.iter().any(|request| request.verb == "list"));
    for request in requests {
        let is_read = ["get", "list"].contains(&request.verb.as_str());
        assert!(
            is_read || request.resource.starts_with("selfsubject"),
            "{request:?}"
        );
    }
}
