//! The names, subjects and comments of `-o rbac`.

use std::collections::BTreeSet;

use insta::assert_snapshot;
use serde_json::json;

use super::{INSTALL, inputs, run};
use crate::support::{Run, documents, preflight, text};

const SETTINGS: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}";

fn print(words: &str, manifests: &str) -> Run {
    preflight(words)
        .words("--offline --manifests - --installer helm4")
        .stdin(manifests)
        .run()
}

fn names(printed: &Run) -> BTreeSet<String> {
    let objects = documents(&printed.stdout);
    assert!(!objects.is_empty(), "{printed}");
    objects
        .iter()
        .map(|object| text(&object["metadata"]["name"]).to_owned())
        .collect()
}

#[test]
fn the_grant_is_the_same_beside_other_formats_and_keeps_the_verdict() {
    let folder = inputs();
    let alone = run(&folder, INSTALL)
        .words("-o rbac")
        .exits(1)
        .says("note: the exit code is that of the command");
    assert_snapshot!("rbac", alone.stdout);
    let beside = run(&folder, INSTALL)
        .words("-o json -o rbac=r.yaml")
        .exits(1);
    assert_eq!(
        std::fs::read_to_string(folder.path().join("r.yaml")).unwrap(),
        alone.stdout
    );
    assert_eq!(
        beside.stdout,
        run(&folder, INSTALL).words("-o json").exits(1).stdout
    );
}

#[test]
fn no_two_releases_or_tenants_share_a_name() {
    let owners = [
        "-n a-b --release c",
        "-n a --release b-c",
        "-n a --release b.c",
        "-n a --release B/c",
        "-n a",
        "-n b",
    ];
    let all: BTreeSet<String> = owners
        .iter()
        .flat_map(|owner| names(&print(&format!("check -o rbac --as ci {owner}"), SETTINGS)))
        .collect();
    assert_eq!(all.len(), owners.len(), "{all:?}");
    assert!(!all.iter().any(|name| name.contains('/')));
    let unnamed = |user: &str| {
        names(
            &print(&format!("check -o rbac --as {user}"), SETTINGS)
                .says("give each a --grant-name"),
        )
    };
    assert_ne!(unnamed("a.b"), unnamed("a-b"));
}

#[test]
fn a_name_outlasts_the_rules_and_the_subject() {
    let first = print("check -o rbac --release web --as a", SETTINGS);
    let next = print(
        "needs -o rbac --release web --grant-to serviceaccount:ci:b",
        &SETTINGS.replace("ConfigMap", "Service"),
    );
    assert_eq!(
        names(&first),
        names(&next.exits(0).says("kind: ServiceAccount"))
    );
}

#[test]
fn needs_grants_only_the_actions_that_are_named() {
    let needs = |words: &str| {
        print(
            &format!("needs -o rbac --release web --as a {words}"),
            SETTINGS,
        )
        .exits(0)
    };
    needs("--action install").never_says("delete");
    assert_eq!(
        needs("").says("delete").stdout,
        needs("--action install,upgrade,uninstall").stdout
    );
}

#[test]
fn a_hook_that_is_deleted_only_on_failure_can_be() {
    let hook = "{apiVersion: v1, kind: Service, metadata: {name: a, annotations: \
                {helm.sh/hook: pre-install, helm.sh/hook-delete-policy: hook-failed}}}";
    let printed = print("needs -o rbac --release web --as a", hook);
    let rules = &documents(&printed.stdout)[0]["rules"];
    let deletes = |rule: &serde_json::Value| {
        rule["resources"][0] == "services" && rule["verbs"].to_string().contains("delete")
    };
    assert!(rules.as_array().unwrap().iter().any(deletes), "{printed}");
}

#[test]
fn no_line_is_long_however_many_objects_there_are() {
    let many: String = (0..40)
        .map(|index| {
            format!(
                "---\n{}\n",
                SETTINGS.replace("name: a", &format!("name: settings-{index}"))
            )
        })
        .collect();
    let printed = print("needs -o rbac --release web --as a", &many)
        .says("20 more")
        .says("  - settings-39\n");
    assert!(
        printed.stdout.lines().all(|line| line.len() <= 100),
        "{printed}"
    );
}

#[test]
fn a_session_name_is_bound_only_with_a_warning() {
    let session = "--as arn:aws:sts::111122223333:assumed-role/deploy/run-17";
    for format in ["fix", "rbac"] {
        let printed = print(&format!("check -o {format} {session}"), SETTINGS);
        assert!(
            [printed.stdout, printed.stderr]
                .iter()
                .all(|text| text.contains("--grant-to"))
        );
        print(
            &format!("check -o {format} {session} --grant-to group:ci"),
            SETTINGS,
        )
        .says("kind: Group")
        .never_says("session");
    }
    print(
        "check -o fix --as arn:aws:iam::111122223333:user/ci",
        SETTINGS,
    )
    .never_says("session");
}

#[test]
fn a_bad_name_or_subject_is_refused() {
    for flag in [
        "to=ci",
        "to=group:",
        "to=serviceaccount:ci",
        "to=team:a",
        "name=",
        "name=a/b",
        "name=cluster-admin",
    ] {
        print(&format!("check -o rbac --as a --grant-{flag}"), SETTINGS)
            .exits(2)
            .says("invalid value");
    }
    print("check -o fix --as a --grant-name b", SETTINGS).says("--grant-name has no effect");
}

#[test]
fn a_controller_whose_status_is_not_known_is_said_to_prune_uncovered() {
    for installer in ["argocd", "flux-kustomize"] {
        let needs =
            preflight("needs -o rbac --offline --as a --manifests - --installer").arg(installer);
        needs
            .stdin(SETTINGS)
            .succeeds()
            .says("# Not covered: deleting what has left git");
    }
}

#[test]
fn the_grant_of_a_template_has_its_needs_and_no_other() {
    let folder = inputs();
    let printed = run(&folder, "needs -o rbac --template t.j2 -f values.yaml").succeeds();
    let needed =
        json!([{"apiGroups": ["apps"], "resources": ["deployments"], "verbs": ["list", "watch"]}]);
    assert_eq!(documents(&printed.stdout)[0]["rules"], needed);
    printed.says("# because: watch.all is true");
}
