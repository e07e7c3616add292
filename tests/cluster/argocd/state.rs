//! What the check reads of the cluster: the Application's status, the objects that it tracks, and the namespace.

use serde_json::{Value, json};

use super::replay::Case;
use crate::support::argocd::{ForArgoCd, application, project, status};
use crate::support::objects::*;
use crate::support::{Cluster, Cmd, Identity, file, unique, yaml_stream};

/// A check of one ConfigMap, with the account's own credentials or the admin's.
fn check(who: &Identity, flags: &str, from: &[&Value]) -> Cmd {
    let manifests = Cluster::shared()
        .file("argocd-manifests")
        .with_extension(unique("yaml"));
    std::fs::write(&manifests, config_map("a").to_string()).unwrap();
    who.preflight(&format!("check {flags} --from - --manifests"))
        .arg(manifests)
        .stdin(yaml_stream(from.iter().copied()))
}

#[test]
fn the_live_status_says_what_is_pruned_to_whoever_may_read_it() {
    let cluster = Cluster::shared();
    let mut crd = kettle_definition("argoproj.io");
    crd["metadata"]["name"] = "applications.argoproj.io".into();
    crd["spec"]["names"] = json!({"kind": "Application", "plural": "applications"});
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    crd["spec"]["versions"] =
        json!([{"name": "v1alpha1", "served": true, "storage": true, "schema": schema}]);
    cluster.apply(&crd.to_string());

    let account = cluster.new_account("argocd");
    let home = &account.namespace;
    let live = [
        service("old"),
        secret("spared").options("Prune=false"),
        secret("taken").tracked_by("other"),
        secret("hook").phase("PreSync"),
    ];
    let in_git = application(home, json!({"automated": {"prune": true}})).within(home);
    let mut stored = in_git.clone();
    stored["status"] = status(home, &[&live[..], &[secret("gone")]].concat());
    cluster.apply_in(home, &yaml_stream(live.iter().chain([&stored])));
    cluster.grant(
        &account,
        home,
        &json!([rule("get create patch", "", "configmaps")]).to_string(),
    );

    let from = [&in_git, &project(&account.name)];
    assert_eq!(
        check(&cluster.admin, "", &from).report(1).missing(),
        [format!("delete services old in {home}")]
    );
    check(&account, "--self", &from)
        .succeeds()
        .says("the status of Application web was not read");
    check(&account, "--self --action upgrade", &from)
        .report(3)
        .mentions("Application web may not be read");
}

#[test]
fn a_namespace_is_created_and_then_managed() {
    let cluster = Cluster::shared();
    let (account, name) = (cluster.new_account("argocd"), unique("destination"));
    cluster.grant_cluster_wide(
        &account,
        &json!([rule("get create", "", "configmaps")]).to_string(),
    );
    let project = project(&format!("{}:{}", account.namespace, account.name));
    let plain = application(&name, json!({"syncOptions": ["CreateNamespace=true"]}));
    let mut managed = plain.clone();
    managed["spec"]["syncPolicy"]["managedNamespaceMetadata"] = json!({"labels": {"team": "a"}});
    let needs = |application: &Value| {
        check(&cluster.admin, "", &[application, &project])
            .report(1)
            .missing()
    };
    let on_it = |verb: &str| format!("{verb} namespaces {name} in {name}");
    let kubectl = |words: &str, object: Value| {
        account
            .kubectl(words)
            .words("-f -")
            .stdin(object.to_string())
            .run()
    };

    check(
        &cluster.admin,
        "",
        &[&application(&name, json!({})), &project],
    )
    .report(1)
    .finding("namespace-missing");
    assert_eq!(needs(&managed), ["create", "get", "patch"].map(on_it));
    assert_eq!(needs(&plain), ["create namespaces".into(), on_it("get")]);
    // The fix brings the namespace, so nobody has to create namespaces.
    check(&cluster.admin, "-o fix", &[&plain, &project])
        .exits(1)
        .says("kind: Namespace")
        .never_says("ClusterRole");

    let rules = [
        named(rule("get", "", "namespaces"), &name),
        rule("create", "", "namespaces"),
    ];
    cluster.grant_cluster_wide(&account, &json!(rules).to_string());
    check(&cluster.admin, "", &[&plain, &project]).succeeds();
    kubectl("apply", namespace(&name)).exits(0);

    assert_eq!(needs(&managed), [on_it("patch")]);
    let labelled = || {
        kubectl(
            "apply --server-side",
            namespace(&name).labelled("team", "a"),
        )
    };
    labelled().exits(1).says("forbidden");
    cluster.apply(
        &check(&cluster.admin, "-o fix", &[&managed, &project])
            .exits(1)
            .stdout,
    );
    labelled().exits(0);
}

#[test]
fn another_applications_object_fails_a_sync_that_minds() {
    let case = Case {
        before: vec![super::replay::Step::Kubectl(
            "apply",
            config_map("a").tracked_by("other"),
        )],
        options: &["FailOnSharedResource=true"],
        ..Case::first(&[config_map("a")])
    };
    case.stage()
        .check("")
        .report(1)
        .mentions("belongs to the Application other");
}

#[test]
fn admission_judges_a_hook_in_the_destination_namespace() {
    let cluster = Cluster::shared();
    let home = unique("restricted");
    let enforcing = namespace(&home).labelled("pod-security.kubernetes.io/enforce", "baseline");
    cluster.apply(&yaml_stream([
        &enforcing,
        &service_account("default").within(&home),
    ]));
    let mut hook = pod("probe").phase("PreSync");
    hook["spec"]["hostNetwork"] = true.into();
    let from = file(application(&home, json!({})).to_string());
    let check = |hook: &Value| {
        let command = cluster.admin.preflight("check --self --manifests - --from");
        command
            .arg(from.path())
            .stdin(yaml_stream([hook, &config_map("a")]))
    };

    assert_eq!(check(&hook).report(1).codes(), ["pod-security"]);
    let create = cluster.admin.kubectl(&format!("create -n {home} -f -"));
    create
        .stdin(hook.to_string())
        .exits(1)
        .says("violates PodSecurity");
    // Argo CD never creates a chart's tests.
    hook["metadata"]["annotations"] = json!({"helm.sh/hook": "test"});
    check(&hook).succeeds();
}
