//! The `kro` template.

use serde_json::json;

use super::{check, fix_until_it_passes, missing_with};
use crate::support::{Cluster, Identity, text};

const EVERYTHING: &str = "[{apiGroups: ['*'], resources: ['*'], verbs: ['*']}]";

/// What the controller needs whatever a graph holds, and the cluster-wide watch of every kind.
const CONTROLLER: &str = "
- {apiGroups: [kro.run, apiextensions.k8s.io], resources: ['*'], verbs: ['*']}
- {apiGroups: ['*'], resources: ['*'], verbs: [list, watch]}";

fn graph(spec: &str) -> String {
    let spec = spec.replace('\n', "\n  ");
    format!(
        "apiVersion: kro.run/v1alpha1
kind: ResourceGraphDefinition
metadata: {{name: shop}}
spec:
  schema:
    apiVersion: v1alpha1
    kind: Shop
    spec: {{target: string, tier: string | default=\"free\", public: boolean | default=false}}
  {spec}
"
    )
}

fn with_instance(graph: &str, namespace: &str, spec: &str) -> String {
    format!(
        "{graph}---\n{{apiVersion: kro.run/v1alpha1, kind: Shop, metadata: {{name: one, namespace: {namespace}}}, spec: {spec}}}"
    )
}

/// An entry of `resources` of a core kind.
fn resource(id: &str, kind: &str, metadata: &str) -> String {
    format!("\n- id: {id}\n  template: {{apiVersion: v1, kind: {kind}, metadata: {metadata}}}")
}

fn controller(cluster: &Cluster) -> Identity {
    let controller = cluster.new_account("kro");
    cluster.grant_cluster_wide(&controller, CONTROLLER);
    controller
}

#[test]
fn with_default_service_accounts_each_resource_is_asked_as_its_account_for_five_verbs() {
    let cluster = Cluster::shared();
    let (listed, fallback) = (
        cluster.new_account("listed"),
        cluster.new_account("fallback"),
    );
    let values = graph(&format!(
        "defaultServiceAccounts: {{{}: listed, '*': fallback}}\nresources:{}{}",
        listed.namespace,
        resource(
            "settings",
            "ConfigMap",
            &format!("{{name: a, namespace: {}}}", listed.namespace)
        ),
        resource(
            "front",
            "Service",
            &format!("{{name: a, namespace: {}}}", fallback.namespace)
        ),
    ));
    let run = || check(&cluster.admin, "kro", &values);
    let report = run().report(1);
    assert_eq!(report.findings().len(), 10, "{report}");
    for (account, id) in [(&listed, "settings"), (&fallback, "front")] {
        let own = report
            .findings()
            .iter()
            .filter(|finding| finding["permission"]["namespace"] == *account.namespace);
        let mut verbs: Vec<_> = own
            .inspect(|finding| {
                assert!(finding.to_string().contains(&account.username), "{finding}")
            })
            .inspect(|finding| {
                assert!(
                    text(&finding["because"][0]).contains(&format!("resource {id}")),
                    "{finding}"
                )
            })
            .map(|finding| text(&finding["permission"]["verb"]))
            .collect();
        verbs.sort_unstable();
        assert_eq!(verbs, ["create", "delete", "patch", "update", "watch"]);
    }
    assert_eq!(
        run().exits(1).stdout,
        run()
            .exits(1)
            .says(&listed.username)
            .says("settings")
            .stdout
    );
    check(&listed, "kro", &values).exits(3).says("impersonate");
    fix_until_it_passes(cluster, run);
}

#[test]
fn an_instance_picks_the_account_by_its_own_namespace() {
    let cluster = Cluster::shared();
    let (account, target) = (cluster.new_account("tenant"), cluster.namespace("target"));
    let settings = resource(
        "settings",
        "ConfigMap",
        "{name: a, namespace: '${schema.spec.target}'}",
    );
    let values = graph(&format!(
        "defaultServiceAccounts: {{{}: tenant}}\nresources:{settings}",
        account.namespace
    ));
    let exact = with_instance(
        &values,
        &account.namespace,
        &format!("{{target: {target}}}"),
    );
    assert_eq!(
        missing_with(
            &check(&cluster.admin, "kro", &exact).report(1),
            &format!(" in {target}")
        )
        .len(),
        5
    );

    cluster.grant(&account, &target, EVERYTHING);
    check(&cluster.admin, "kro", &exact).succeeds();
    check(&cluster.admin, "kro", &values).exits(3);
    // With no entry for the instance's namespace, the work falls to the controller, which an admin is not.
    check(
        &cluster.admin,
        "kro",
        &with_instance(&values, &target, "{target: x}"),
    )
    .exits(2)
    .says("--as");
}

#[test]
fn the_controller_needs_todays_verbs_and_the_fix_carries_the_aggregation_label() {
    let cluster = Cluster::shared();
    let controller = cluster.new_account("kro");
    let home = &controller.namespace;
    let values = graph(&format!(
        "resources:{}
- {{id: key, externalRef: {{apiVersion: v1, kind: Secret, metadata: {{name: key}}}}}}
- {{id: peers, externalRef: {{apiVersion: v1, kind: Pod, metadata: {{selector: {{matchLabels: {{a: b}}}}}}}}}}",
        resource("settings", "ConfigMap", "{name: '${schema.metadata.name}-settings'}")
    ));
    let values = with_instance(&values, home, "{}");
    let run = || check(&controller, "kro", &values);
    let missing = run()
        .report(1)
        .missing()
        .join(", ")
        .replace(home, "home")
        .replace(".apiextensions.k8s.io", "");
    assert_eq!(
        missing,
        "create configmaps one-settings in home, create customresourcedefinitions, \
         delete configmaps one-settings in home, delete customresourcedefinitions shops.kro.run, \
         get configmaps one-settings in home, get customresourcedefinitions shops.kro.run, get secrets key in home, \
         get shops.kro.run in home, list configmaps, list pods, list secrets, list shops.kro.run, \
         patch configmaps one-settings in home, patch customresourcedefinitions shops.kro.run, \
         patch shops.kro.run in home, update shops.kro.run/status in home, \
         watch configmaps, watch pods, watch secrets, watch shops.kro.run"
    );
    let fix = crate::support::documents(&fix_until_it_passes(cluster, run));
    let role = fix
        .iter()
        .find(|object| object["kind"] == "ClusterRole")
        .unwrap();
    assert_eq!(
        role["metadata"]["labels"]["rbac.kro.run/aggregate-to-controller"],
        "true"
    );
    let settings = "{apiVersion: v1, kind: ConfigMap, metadata: {name: one-settings}}";
    controller
        .kubectl("apply --server-side -f -")
        .stdin(settings)
        .succeeds();
}

#[test]
fn a_namespace_from_an_expression_is_never_guessed() {
    let cluster = Cluster::shared();
    let controller = controller(cluster);
    let home = &controller.namespace;
    let values = graph(&format!(
        "resources:{}{}",
        resource(
            "first",
            "ConfigMap",
            "{name: a, namespace: '${schema.spec.target}'}"
        ),
        resource(
            "second",
            "ConfigMap",
            "{name: b, namespace: '${first.metadata.namespace}'}"
        ),
    ));
    let rules = "[{apiGroups: [''], resources: [configmaps], verbs: ['*']}]";
    cluster.grant(&controller, home, rules);
    let run = |values: &str| check(&controller, "kro", values);
    let towards = |target: &str| {
        with_instance(
            &values,
            home,
            &format!("{{target: {target}, resources: {{cpu: 1}}}}"),
        )
    };

    assert_eq!(run(&values).report(3).codes(), ["unverified-permission"]);
    run(&towards(home)).succeeds();
    assert_eq!(
        missing_with(&run(&towards("default")).report(1), " in default").len(),
        8
    );
    run(&towards(home)).words("--set target=default").exits(1);
    run(&towards(home).replace(
        "${schema.spec.target}",
        "${schema.spec.target.lowerAscii()}",
    ))
    .exits(3);

    cluster.grant_cluster_wide(&controller, rules);
    run(&values).succeeds();
}

#[test]
fn a_conditional_resource_is_a_feature_until_an_instance_settles_it() {
    let controller = controller(Cluster::shared());
    let values = graph(&format!(
        "resources:{}\n  includeWhen: ['${{schema.spec.public}}']{}{}\n  includeWhen: ['${{schema.spec.tier != \"free\"}}']",
        resource("front", "Service", "{name: front}"),
        resource("address", "ConfigMap", "{name: '${front.metadata.name}'}"),
        resource("licence", "Secret", "{name: licence}"),
    ));
    let run = |spec: &str| {
        check(
            &controller,
            "kro",
            &with_instance(&values, &controller.namespace, spec),
        )
    };
    let refused = |spec: &str| {
        missing_with(&run(spec).report(1), "patch")
            .join(", ")
            .replace(&controller.namespace, "home")
    };

    let features = json!({"address": false, "front": false, "licence": false});
    assert_eq!(
        check(&controller, "kro", &values).report(0)["features"],
        features
    );
    assert!(run("{}").report(0).findings().is_empty());
    assert_eq!(
        refused("{public: true}"),
        "patch configmaps front in home, patch services front in home"
    );
    assert_eq!(refused("{tier: gold}"), "patch secrets licence in home");

    let compound = values.replace("${schema.spec.public}", "${schema.spec.public || true}");
    let report = check(
        &controller,
        "kro",
        &with_instance(&compound, &controller.namespace, "{}"),
    )
    .report(0);
    assert_eq!(
        report["features"],
        json!({"address": false, "front": false})
    );
}

#[test]
fn roles_in_a_graph_bring_escalation_and_a_rule_from_an_expression_is_unknown() {
    let cluster = Cluster::shared();
    let controller = controller(cluster);
    let home = &controller.namespace;
    let writes = "[{apiGroups: [rbac.authorization.k8s.io], resources: [roles, rolebindings], verbs: [get, create, patch, delete]}]";
    cluster.grant_cluster_wide(&controller, writes);
    let values = graph(&format!(
        "resources:
- id: role
  template:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {{name: '${{schema.metadata.name}}', namespace: {home}}}
    rules: [{{apiGroups: [''], resources: ['${{schema.spec.target}}'], verbs: [delete]}}]
- id: binding
  template:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata: {{name: binding, namespace: {home}}}
    roleRef: {{kind: Role, name: '${{role.metadata.name}}'}}"
    ));
    let run = |values: &str| check(&controller, "kro", values);
    let pods = [format!("delete pods in {home}")];
    assert_eq!(
        run(&with_instance(&values, home, "{target: pods}"))
            .report(1)
            .missing(),
        pods
    );
    assert_eq!(
        run(&values.replace("${schema.spec.target}", "pods"))
            .report(1)
            .missing(),
        pods
    );

    run(&values).exits(3);
    // `escalate` allows any Role, but not a binding to it.
    cluster.grant(
        &controller,
        home,
        "[{apiGroups: [rbac.authorization.k8s.io], resources: [roles], verbs: [escalate]}]",
    );
    run(&values).exits(3);
    cluster.grant(
        &controller,
        home,
        "[{apiGroups: [rbac.authorization.k8s.io], resources: [roles], verbs: [bind]}]",
    );
    run(&values).succeeds();
}

#[test]
fn a_kind_that_is_not_served_fails_even_if_it_is_conditional() {
    let values = graph(
        "resources:
- id: bucket
  includeWhen: ['${schema.spec.public}']
  template: {apiVersion: absent.example.com/v1, kind: Bucket, metadata: {name: a}}",
    );
    let report = check(&Cluster::shared().admin, "kro", &values)
        .arg("--self")
        .report(1);
    assert_eq!(report.codes(), ["api-not-served"]);
    report.mentions("resource bucket");
}

mod corpus {
    use super::{EVERYTHING, check, fix_until_it_passes};
    use crate::support::{Cluster, corpus};

    #[test]
    #[ignore = "needs RBAC_PREFLIGHT_CORPUS"]
    fn every_graph_passes_with_every_right_fails_with_none_and_passes_after_its_fix() {
        let cluster = Cluster::shared();
        let almighty = cluster.new_account("kro");
        cluster.grant_cluster_wide(&almighty, EVERYTHING);
        let graphs: Vec<_> = corpus("kro")
            .read_dir()
            .unwrap()
            .map(|entry| entry.unwrap().path())
            .collect();
        assert!(!graphs.is_empty());
        for path in graphs {
            let (values, bare) = (
                std::fs::read_to_string(path).unwrap(),
                cluster.new_account("kro"),
            );
            check(&almighty, "kro", &values)
                .words("--strict --self")
                .succeeds();
            fix_until_it_passes(cluster, || check(&bare, "kro", &values));
        }
    }
}
