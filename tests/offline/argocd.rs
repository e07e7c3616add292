//! `--from` and `--installer argocd`, on a stock Kubernetes.

use serde_json::{Value, json};

use crate::support::argocd::{ForArgoCd, application, pod_lister, project, status};
use crate::support::objects::*;
use crate::support::{Folder, Report, Run, items, preflight, spell, yaml_stream};

const ACCOUNT: &str = "system:serviceaccount:shop:deployer";

/// The account is cluster admin if the words have `--pending admin.yaml`.
fn run(words: &str, from: &[Value], manifests: &[Value]) -> Run {
    let folder = Folder::new();
    let admin = cluster_role_binding(
        "admin",
        &cluster_role("cluster-admin", &[]),
        &subject("User", ACCOUNT),
    );
    folder.write("admin.yaml", admin.to_string());
    folder.write("from.yaml", yaml_stream(from));
    let source = if from.is_empty() {
        ""
    } else {
        "--from from.yaml"
    };
    let command = preflight(&format!("{words} --offline --manifests - {source}"));
    command
        .current_dir(folder.path())
        .stdin(yaml_stream(manifests))
        .run()
}

fn web(policy: Value) -> [Value; 2] {
    [application("shop", policy), project("deployer")]
}

fn as_admin(from: &[Value], manifests: &[Value], code: i32) -> Report {
    run("check -o json --pending admin.yaml", from, manifests)
        .exits(code)
        .report()
}

fn missing(flags: &str, from: &[Value], manifests: &[Value]) -> Vec<String> {
    run(&format!("check -o json {flags}"), from, manifests)
        .exits(1)
        .report()
        .missing()
}

#[test]
fn the_project_names_the_account() {
    let asks_as = |entries: Value, destination: Value| {
        let [mut application, mut project] = web(json!({}));
        project["spec"]["destinationServiceAccounts"] = entries;
        application["spec"]["destination"] = destination;
        run(
            "check -o json",
            &[application, project],
            &[config_map("a").within("shop")],
        )
    };
    let entry = |server: &str, namespace: &str, account: &str| json!({"server": server, "namespace": namespace, "defaultServiceAccount": account});
    let entries = json!([
        entry("https://prod-*", "*", "ops:prod"),
        entry("*", "sh?p", "first"),
        entry("*", "*", "last")
    ]);
    for (destination, account) in [
        (
            json!({"server": "https://prod-1.example/api", "namespace": "shop"}),
            "ops:prod",
        ),
        (
            json!({"name": "in-cluster", "namespace": "shop"}),
            "shop:first",
        ),
        (json!({"name": "in-cluster"}), "argocd:last"),
    ] {
        let report = asks_as(entries.clone(), destination).exits(1).report();
        assert_eq!(
            report["identity"]["username"],
            format!("system:serviceaccount:{account}")
        );
    }
    asks_as(entries, json!({"name": "prod", "namespace": "shop"}))
        .exits(2)
        .says("by the cluster's URL");
    let here = json!({"name": "in-cluster", "namespace": "shop"});
    asks_as(json!([entry("*", "other", "a")]), here.clone())
        .exits(2)
        .says("no destinationServiceAccounts entry");
    asks_as(json!([entry("*", "*", "*")]), here)
        .exits(2)
        .says("invalid defaultServiceAccount");
}

#[test]
fn without_a_project_only_check_asks_whom_to_check() {
    let (from, manifests) = (&web(json!({}))[..1], &[config_map("a")]);
    run("needs", from, manifests).exits(0).says("configmaps");
    run("check", from, manifests)
        .exits(2)
        .says("from.yaml:")
        .says("--as")
        .says("--self");
    run(
        &format!("check --as {ACCOUNT} --pending admin.yaml"),
        from,
        manifests,
    )
    .exits(0);
}

#[test]
fn flags_may_repeat_the_application_but_not_contradict_it() {
    let check = |flags: &str| {
        run(
            &format!("check --pending admin.yaml {flags}"),
            &web(json!({})),
            &[config_map("a")],
        )
    };
    check("--installer argocd -n shop").exits(0);
    check("--installer helm4")
        .exits(2)
        .says("--installer says helm4");
    check("-n other").exits(2).says("-n says other");
    check("--create-namespace")
        .exits(2)
        .says("cannot be used with");
    check("--as someone")
        .exits(1)
        .says(&format!("the controller acts as {ACCOUNT}"));
}

#[test]
fn what_is_not_modelled_is_refused_by_name() {
    let [web, tenants] = web(json!({}));
    let refuses = |from: &[Value], object: Value, words: &str| {
        drop(run("needs", from, &[object]).exits(2).says(words))
    };
    let with = |policy| [application("shop", policy)];
    refuses(
        &with(json!({"syncOptions": ["Turbo=true"]})),
        config_map("a"),
        "Turbo=true",
    );
    refuses(
        &with(json!({"syncOptions": ["Replace=yes"]})),
        config_map("a"),
        "Replace=yes",
    );
    refuses(
        &with(json!({"automated": {"purge": true}})),
        config_map("a"),
        "purge",
    );
    refuses(
        &with(json!({})),
        config_map("a").options("replace=true"),
        "ConfigMap/a: the sync option replace=true",
    );
    refuses(
        &[web.clone(), web.clone()],
        config_map("a"),
        "one install at a time",
    );
    refuses(
        std::slice::from_ref(&tenants),
        config_map("a"),
        "found only AppProject/tenants",
    );
    refuses(
        &[
            web.clone(),
            tenants.metadata(|metadata| metadata["name"] = "other".into()),
        ],
        config_map("a"),
        "its project is tenants",
    );
    let mut syncing = web;
    syncing["operation"] = json!({"sync": {"prune": true}});
    refuses(&[syncing], config_map("a"), "`operation`");
}

#[test]
fn a_controllers_resource_among_the_manifests_gets_a_note() {
    let release = object("helm.toolkit.fluxcd.io/v2", "HelmRelease", "db", json!({}));
    let kustomization = object(
        "kustomize.toolkit.fluxcd.io/v1",
        "Kustomization",
        "base",
        json!({}),
    );
    run("check --as someone", &[], &[application("shop", json!({})), release, kustomization])
        .says("what a controller installs for Application/web, HelmRelease/db, Kustomization/base was not checked");
}

#[test]
fn what_argo_cd_never_applies_needs_nothing() {
    let lease = object("coordination.k8s.io/v1", "Lease", "a", json!({}));
    let manifests = [
        config_map("a"),
        pod("test").hook("test"),
        secret("a").phase("Skip"),
        lease,
    ];
    let flags = format!("--installer argocd -n shop --as {ACCOUNT}");
    assert_eq!(
        missing(&flags, &[], &manifests),
        ["create configmaps in shop", "get configmaps a in shop"]
    );
}

#[test]
fn pruning_follows_the_sync_policy() {
    let check = |policy: Value| {
        let [mut application, project] = web(policy);
        application["status"] = status("shop", &[service("old"), kettle_definition("a.example")]);
        run("needs -o json", &[application, project], &[config_map("a")]).exits(0)
    };
    let report = check(json!({"automated": {"prune": true}})).json();
    let needs: Vec<String> = items(&report["needs"])
        .iter()
        .map(|need| spell(&need["permission"]))
        .collect();
    assert_eq!(
        needs,
        [
            "create configmaps in shop",
            "get configmaps a in shop",
            "delete services old in shop"
        ]
    );
    check(json!({})).says("a sync that is asked to prune");
    check(json!({"automated": {}}))
        .says("automated syncs do not prune")
        .never_says("services");
    check(json!({"automated": {"prune": true}, "syncOptions": ["Prune=false"]}))
        .never_says("services");
}

#[test]
fn the_dry_run_comes_before_the_rights_that_a_sync_gives_itself() {
    let own = role("own", &[rule("get create", "", "configmaps")]);
    let binding = role_binding("own", &own, &subject("User", ACCOUNT));
    let gaps = missing(
        "",
        &web(json!({})),
        &[own, binding, secret("b"), config_map("a").wave(1)],
    );
    assert!(
        gaps.contains(&"get configmaps a in shop".into()),
        "{gaps:?}"
    );
}

#[test]
fn a_job_that_is_waited_for_needs_its_rights_by_then() {
    let lister = role("lister", &[rule("list", "", "pods")]);
    let binding = role_binding("lister", &lister, &account_subject("shop", "lister"));
    let check = |job: Value, account: Value, rbac: fn(Value) -> Value, code| {
        as_admin(
            &web(json!({})),
            &[job, account, rbac(lister.clone()), rbac(binding.clone())],
            code,
        )
    };
    let (job, account) = (
        || pod_lister("count", "lister"),
        || service_account("lister"),
    );
    let early: fn(Value) -> Value = |object| object.phase("PreSync").policy("HookSucceeded");

    assert_eq!(
        check(job().phase("PreSync"), early(account()), |rbac| rbac, 1).missing(),
        ["list pods in shop"]
    );
    assert_eq!(
        check(job(), account(), |rbac| rbac.wave(1), 1).missing(),
        ["list pods in shop"]
    );
    check(job().phase("PreSync"), account(), early, 1).finding("account-missing");
    // Unlike Helm, Argo CD keeps the early hooks until the sync has ended.
    check(job().phase("PostSync"), early(account()), early, 0);
    check(job().phase("Sync"), account(), |rbac| rbac, 0);
}

#[test]
fn a_sync_fail_hook_is_needed_for_a_failure() {
    let report = run(
        "check -o json",
        &web(json!({})),
        &[secret("alarm").phase("SyncFail")],
    )
    .exits(1)
    .report();
    assert_eq!(
        report.missing(),
        [
            "create secrets in shop",
            "get secrets alarm in shop",
            "update secrets alarm in shop"
        ]
    );
    report.mentions("if the sync fails");
}

#[test]
fn what_argo_cd_cannot_sync_fails_for_an_admin_too() {
    let from = web(json!({}));
    as_admin(
        &from,
        &[config_map("a").options("Force=true,ServerSideApply=true")],
        1,
    )
    .mentions("both Force and ServerSideApply");
    let nameless = config_map("").metadata(|metadata| *metadata = json!({"generateName": "a-"}));
    as_admin(&from, &[nameless], 1).finding("invalid-object");
    as_admin(&from, &[kettle("a.example", "k")], 1).finding("api-not-served");
    as_admin(
        &from,
        &[kettle("a.example", "k").options("SkipDryRunOnMissingResource=true")],
        3,
    )
    .mentions("--pending");
}

#[test]
fn a_projects_denial_is_an_error_and_its_silence_a_warning() {
    let check = |field: &str, list: Value, object: Value, code| {
        let [application, mut project] = web(json!({}));
        project["spec"][field] = list;
        as_admin(&[application, project], &[object], code).codes() == ["project-forbids"]
    };
    assert!(check(
        "namespaceResourceBlacklist",
        json!([{"group": "", "kind": "Sec*"}]),
        secret("a"),
        1
    ));
    assert!(check(
        "clusterResourceWhitelist",
        json!([]),
        namespace("a"),
        0
    ));
    assert!(check(
        "destinations",
        json!([{"server": "*", "namespace": "!shop"}]),
        secret("a"),
        0
    ));
    assert!(!check(
        "destinations",
        json!([{"server": "*", "namespace": "!kube-*"}]),
        secret("a"),
        0
    ));
}
