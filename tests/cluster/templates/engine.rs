//! What any template can rely on.

use serde_json::json;

use super::{check, fix_until_it_passes};
use crate::support::{Cluster, documents, file, items, unique};

#[test]
fn a_gap_names_its_permission_scope_identity_and_the_line_of_its_value() {
    let cluster = Cluster::shared();
    let account = cluster.new_account("gap");
    let template = file(
        "needs:
{% if values.ingress.enabled %}
  - because: ingress.enabled is true
    hint: switch it off
    rules: [{apiGroups: [networking.k8s.io], resources: [ingresses], verbs: [create]}]
{% endif %}",
    );
    let values = file("replicas: 2\ningress:\n  enabled: yes\n");
    let run = account
        .preflight("check --template")
        .arg(template.path())
        .arg("-f")
        .arg(values.path())
        .exits(1);
    let line = format!("{}:3", values.path().display());
    let scope = format!("in {}", account.namespace);
    let expected = [
        &account.username,
        "ingress.enabled is true",
        &line,
        "create",
        "ingresses",
        &scope,
        "switch it off",
    ];
    expected.into_iter().fold(run, |run, words| run.says(words));
}

#[test]
fn scope_comes_from_discovery_and_each_permission_is_reported_once() {
    let account = Cluster::shared().new_account("scope");
    let template = file(
        "needs:
  - {because: one, rules: [{apiGroups: [''], resources: [nodes, pods], verbs: [list]}]}
  - {because: two, rules: [{apiGroups: [''], resources: [pods], verbs: [list, list]}]}",
    );
    let report = check(&account, template.path(), "{}").report(1);
    assert_eq!(
        report.missing(),
        [
            "list nodes".to_owned(),
            format!("list pods in {}", account.namespace)
        ]
    );
    let pods = report
        .findings()
        .iter()
        .find(|finding| finding["permission"]["resource"] == "pods")
        .unwrap();
    assert_eq!(pods["because"], json!(["one", "two"]));
}

#[test]
fn an_admin_fails_on_a_version_in_a_group_and_on_an_api_that_is_not_served() {
    let admin = &Cluster::shared().admin;
    let template = file(
        "needs:
  - because: a test
    requireServed: {{ values.required }}
    rules: [{apiGroups: [{{ values.group }}], resources: [clusterroles], verbs: [create]}]",
    );
    let run = |values| check(admin, template.path(), values);
    run("{group: rbac.authorization.k8s.io, required: true}").succeeds();
    assert_eq!(
        run("{group: rbac.authorization.k8s.io/v1, required: true}")
            .report(1)
            .codes(),
        ["version-in-group"]
    );
    assert_eq!(
        run("{group: rbac.authorization.k8s.io/v1, required: false}")
            .report(1)
            .codes(),
        ["version-in-group"]
    );
    assert_eq!(
        run("{group: absent.example.com, required: true}")
            .report(1)
            .codes(),
        ["api-not-served"]
    );
    run("{group: absent.example.com, required: false}").succeeds();
}

#[test]
fn a_role_among_the_objects_gets_the_servers_verdict_before_and_after_the_fix() {
    let cluster = Cluster::shared();
    let account = cluster.new_account("escalation");
    let rules = "[{apiGroups: [rbac.authorization.k8s.io], resources: [roles, rolebindings], verbs: [create]}]";
    cluster.grant(&account, &account.namespace, rules);
    let role = "{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: reader}, \
                rules: [{apiGroups: ['', absent.example.com], resources: [pods], verbs: [get]}]}";
    let binding = "{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: reader}, \
                   roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reader}, \
                   subjects: [{kind: User, name: someone}]}";
    let template = file(format!(
        "needs: [{{because: a test, objects: [{role}, {binding}]}}]"
    ));
    let create = || {
        account
            .kubectl("create -f -")
            .stdin(format!("---\n{role}\n---\n{binding}"))
    };

    create().exits(1).says("not currently held");
    let fix = fix_until_it_passes(cluster, || check(&account, template.path(), "{}"));
    let granted = documents(&fix);
    let verbs: Vec<_> = granted
        .iter()
        .flat_map(|object| items(&object["rules"]))
        .flat_map(|rule| items(&rule["verbs"]))
        .collect();
    assert!(
        !verbs.is_empty() && verbs.iter().all(|verb| *verb == "get"),
        "{fix}"
    );
    create().succeeds();
}

#[test]
fn one_fix_closes_gaps_of_every_scope() {
    let cluster = Cluster::shared();
    let account = cluster.new_account("fix");
    let other = cluster.namespace("fix");
    let template = file(
        "needs:
  - because: a test
    namespaces: [{{ namespace }}, {{ values.other }}]
    rules:
      - {apiGroups: [''], resources: [configmaps], resourceNames: [settings], verbs: [get]}
      - {apiGroups: [''], resources: [nodes, pods/log], verbs: [get]}
      - {nonResourceURLs: [/metrics], verbs: [get]}
  - {because: a watch, clusterWide: true, rules: [{apiGroups: [apps], resources: [deployments], verbs: [watch]}]}",
    );
    fix_until_it_passes(cluster, || {
        check(&account, template.path(), &format!("other: {other}"))
    });
    account
        .kubectl("auth can-i get configmaps/settings")
        .succeeds();
    account
        .kubectl("auth can-i get configmaps/another")
        .exits(1);
    account
        .kubectl("auth can-i get configmaps/settings -n default")
        .exits(1);
}

#[test]
fn a_person_who_runs_an_operators_template_is_told_which_account_to_ask_as() {
    let cluster = Cluster::shared();
    let account = cluster.new_account("guard");
    let run = || cluster.admin.preflight("check --template kiali");
    run()
        .exits(2)
        .says("--as system:serviceaccount:kiali-operator:kiali-operator");
    run().arg("--self").succeeds();
    assert_eq!(
        run().args(["--as", &account.username]).report(1)["identity"]["username"],
        *account.username
    );
    account.preflight("check --template kiali").exits(1);
}

#[test]
fn namespaces_are_found_by_selector_and_regex_and_are_unknown_if_they_cannot_be_listed() {
    let cluster = Cluster::shared();
    let account = cluster.new_account("finder");
    let (team, prefix) = (unique("team"), unique("matched"));
    let (labelled, matched) = (cluster.namespace("labelled"), cluster.namespace(&prefix));
    cluster
        .admin
        .kubectl(&format!("label namespace {labelled} team={team}"))
        .succeeds();
    let template = file(
        r#"needs:
  - because: a selector
    namespaces: {{ cluster.namespaces(selector={"matchLabels": {"team": values.team}}) }}
    rules: [{apiGroups: [''], resources: [pods], verbs: [get]}]
  - because: a regex
    namespaces: {{ cluster.namespaces(regex="^" ~ values.prefix) }}
    rules: [{apiGroups: [''], resources: [pods], verbs: [list]}]"#,
    );
    let run = || {
        check(
            &account,
            template.path(),
            &format!("{{team: {team}, prefix: {prefix}}}"),
        )
    };
    assert_eq!(run().report(3).codes(), ["unverified-permission"]);

    cluster.grant_cluster_wide(
        &account,
        "[{apiGroups: [''], resources: [namespaces], verbs: [list]}]",
    );
    assert_eq!(
        run().report(1).missing(),
        [
            format!("get pods in {labelled}"),
            format!("list pods in {matched}")
        ]
    );
}

#[test]
fn a_template_reads_live_objects_but_never_a_secret() {
    let cluster = Cluster::shared();
    let account = cluster.new_account("lookup");
    cluster.apply_in(
        &account.namespace,
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: here}, data: {verb: watch}}",
    );
    let template = file(
        r#"{% set found = cluster.get("v1", values.of, values.name) %}
needs:
  - because: {{ found.data.verb if found is mapping else "absent" if found is none else "unreadable" }}
    rules: [{apiGroups: [''], resources: [pods], verbs: [get]}]"#,
    );
    let cause = |values| {
        check(&account, template.path(), values)
            .report(1)
            .finding("missing-permission")["because"][0]
            .clone()
    };
    assert_eq!(cause("{of: ConfigMap, name: here}"), "unreadable");
    cluster.grant(
        &account,
        &account.namespace,
        "[{apiGroups: [''], resources: [configmaps, secrets], verbs: [get]}]",
    );
    assert_eq!(cause("{of: ConfigMap, name: here}"), "watch");
    assert_eq!(cause("{of: ConfigMap, name: gone}"), "absent");
    check(&account, template.path(), "{of: Secret, name: here}")
        .exits(2)
        .says("Secret");
}

#[test]
fn a_need_can_be_asked_as_another_identity() {
    let cluster = Cluster::shared();
    let (other, caller) = (cluster.new_account("other"), cluster.new_account("caller"));
    let template = file(
        "needs: [{because: a test, as: {{ values.who }}, rules: [{apiGroups: [''], resources: [nodes], verbs: [get]}]}]",
    );
    let values = format!("who: {}", other.username);
    let report = check(&cluster.admin, template.path(), &values).report(1);
    assert_eq!(items(&report["findings"]).len(), 1);
    report.mentions(&other.username);
    // A caller who may not impersonate learns nothing about the other identity.
    check(&caller, template.path(), &values)
        .exits(3)
        .says("impersonate");
    fix_until_it_passes(cluster, || check(&cluster.admin, template.path(), &values));
}

#[test]
fn a_fix_makes_a_namespace_that_does_not_exist_yet() {
    let cluster = Cluster::shared();
    let account = cluster.new_account("early");
    let template = file(
        "needs: [{because: a test, namespaces: {{ values.names }}, rules: [{apiGroups: [''], resources: [pods], verbs: [get]}]}]",
    );
    let values = format!("names: [{}, {}]", account.namespace, unique("unborn"));
    let fix = fix_until_it_passes(cluster, || {
        check(&cluster.admin, template.path(), &values).args(["--as", &account.username])
    });
    assert_eq!(fix.matches("kind: Namespace").count(), 1, "{fix}");
}
