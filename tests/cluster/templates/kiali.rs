//! The `kiali` template, where the cluster's state matters. tests/offline covers what each value asks for.

use serde_json::json;

use super::{check, definition, fix_until_it_passes, missing_with};
use crate::support::{Cluster, Cmd, Identity, Report, unique};

const LIST_NAMESPACES: &str = "[{apiGroups: [''], resources: [namespaces], verbs: [list]}]";

/// The namespaces in which the operator would make a Role and cannot.
fn role_namespaces(report: &Report) -> Vec<String> {
    let refused = missing_with(report, "create roles.");
    refused
        .iter()
        .map(|permission| permission.rsplit(' ').next().unwrap().to_owned())
        .collect()
}

fn operator_that_lists_namespaces(cluster: &Cluster) -> Identity {
    let operator = cluster.new_account("kiali");
    cluster.grant_cluster_wide(&operator, LIST_NAMESPACES);
    operator
}

#[test]
fn one_fix_is_enough_for_a_default_cr_without_the_crd() {
    let cluster = Cluster::shared();
    let operator = cluster.new_account("kiali");
    let fix = fix_until_it_passes(cluster, || operator.preflight("check --template kiali"));
    assert!(!fix.contains("escalate"), "{fix}");
}

#[test]
fn discovery_selectors_are_ored_and_the_terms_of_one_are_anded() {
    let cluster = Cluster::shared();
    let operator = operator_that_lists_namespaces(cluster);
    let key = unique("mesh");
    let [both, one, other] = ["m-both", "m-one", "m-other"].map(|prefix| cluster.namespace(prefix));
    for (namespace, labels) in [(&both, "=a tier=web"), (&one, "=a"), (&other, "=b")] {
        cluster
            .admin
            .kubectl(&format!("label namespace {namespace} {key}{labels}"))
            .succeeds();
    }
    let values = format!(
        "deployment:
  cluster_wide_access: false
  discovery_selectors:
    default:
      - {{matchLabels: {{{key}: a}}, matchExpressions: [{{key: tier, operator: Exists}}]}}
      - matchExpressions: [{{key: {key}, operator: In, values: [b]}}]"
    );
    let run = || check(&operator, "kiali", &values);
    let report = run().report(1);
    assert_eq!(
        role_namespaces(&report),
        [&*operator.namespace, &both, &other]
    );
    assert_eq!(missing_with(&report, "patch namespaces").len(), 3);
    assert_eq!(missing_with(&report, "clusterrole"), [""; 0]);
    assert_eq!(
        role_namespaces(
            &run()
                .words("--set deployment.cluster_wide_access=true")
                .report(1)
        ),
        [""; 0]
    );

    fix_until_it_passes(cluster, run);
    operator
        .kubectl(&format!("label namespace {both} kiali.io/kiali.home=here"))
        .succeeds();
    operator
        .kubectl(&format!("label namespace {one} kiali.io/kiali.home=here"))
        .exits(1);
}

#[test]
fn accessible_namespaces_are_anchored_regexes_under_v1_73() {
    let cluster = Cluster::shared();
    let operator = operator_that_lists_namespaces(cluster);
    let prefix = unique("shop");
    let (matched, istio) = (cluster.namespace(&prefix), cluster.namespace("mesh"));
    cluster.namespace(&format!("not-{prefix}"));
    let values = format!(
        "{{version: v1.73, istio_namespace: {istio}, deployment: {{cluster_wide_access: false, accessible_namespaces: ['{prefix}-.*', {prefix}, kube]}}}}"
    );
    let report = check(&operator, "kiali", &values).report(1);
    assert_eq!(
        role_namespaces(&report),
        [&*operator.namespace, &istio, &matched]
    );
    assert_eq!(
        missing_with(&report, "get secrets cacerts"),
        [format!("get secrets cacerts in {istio}")]
    );
    assert_eq!(missing_with(&report, "clusterrole"), [""; 0]);
}

#[test]
fn leaving_cluster_wide_access_needs_the_old_cluster_role_removed() {
    let cluster = Cluster::shared();
    let operator = operator_that_lists_namespaces(cluster);
    let run = || {
        check(
            &operator,
            "kiali",
            "deployment: {cluster_wide_access: false}",
        )
    };
    fix_until_it_passes(cluster, run);

    let config = json!({"metadata": {"name": "kiali"}, "data": {"config.yaml": "deployment:\n  cluster_wide_access: true\n"}});
    cluster.create(
        &format!("/api/v1/namespaces/{}/configmaps", operator.namespace),
        &config,
    );
    assert_eq!(missing_with(&run().report(1), "delete cluster").len(), 3);
}

/// A check by an administrator, who may read what the operator may not.
fn check_as(cluster: &Cluster, operator: &Identity, values: &str) -> Cmd {
    check(&cluster.admin, "kiali", values).words(&format!(
        "--as {} -n {}",
        operator.username, operator.namespace
    ))
}

#[test]
fn from_no_rights_one_fix_moves_an_installed_kiali_to_its_namespaces() {
    let cluster = Cluster::shared();
    let operator = cluster.new_account("kiali");
    let (picked, name) = (cluster.namespace("picked"), &operator.namespace);
    let config = "deployment:\n  cluster_wide_access: true\nversion: v1.73\n";
    cluster.create(
        &format!("/api/v1/namespaces/{name}/configmaps"),
        &json!({"metadata": {"name": "kiali"}, "data": {"config.yaml": config}}),
    );
    let selector = json!({"matchLabels": {"kubernetes.io/metadata.name": picked}});
    let values = json!({"deployment": {"cluster_wide_access": false, "discovery_selectors": {"default": [selector]}}});

    fix_until_it_passes(cluster, || {
        check_as(cluster, &operator, &values.to_string())
    });
    for (request, exit) in [
        ("delete clusterroles/kiali-viewer -A".to_owned(), 0),
        ("delete roles/kiali-controlplane".to_owned(), 0),
        (format!("list pods -n {picked}"), 0),
        ("list pods -A".to_owned(), 1),
    ] {
        operator
            .kubectl(&format!("auth can-i {request}"))
            .exits(exit);
    }
}

#[test]
fn a_live_operator_of_another_version_is_unknown_until_that_is_accepted() {
    let cluster = Cluster::shared();
    let operator = cluster.new_account("kiali");
    let run = || operator.preflight("check --template kiali");
    fix_until_it_passes(cluster, run);

    let labels = json!({"version": "v2.14.0"});
    let pod = json!({"serviceAccountName": operator.name, "containers": [{"name": "operator", "image": "operator"}]});
    cluster.create(
        &format!("/apis/apps/v1/namespaces/{}/deployments", operator.namespace),
        &json!({
            "metadata": {"name": "any-name"},
            "spec": {"replicas": 0, "selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}},
        }),
    );
    let report = run().report(3);
    assert_eq!(report.mentions("v2.14.0").codes(), ["operator-version"]);
    run().words("--ignore operator-version").succeeds();
}

#[test]
fn openshift_adds_its_own_kinds_and_a_cluster_role_without_cluster_wide_access() {
    let cluster = Cluster::private().start();
    let kinds = [
        ("operator", "Console", "Cluster"),
        ("config", "ClusterOperator", "Cluster"),
        ("oauth", "OAuthClient", "Cluster"),
        ("console", "ConsoleLink", "Cluster"),
        ("route", "Route", "Namespaced"),
    ];
    let definitions = kinds.map(|(group, kind, scope)| {
        definition(
            &format!("{group}.openshift.io"),
            kind,
            &format!("{}s", kind.to_lowercase()),
            scope,
        )
    });
    cluster.apply(&definitions.concat());
    cluster
        .apply("{apiVersion: operator.openshift.io/v1, kind: Console, metadata: {name: cluster}}");
    let operator = operator_that_lists_namespaces(&cluster);
    cluster.grant_cluster_wide(
        &operator,
        "[{apiGroups: [operator.openshift.io], resources: [consoles], verbs: [get]}]",
    );
    let run = |set: &str| {
        check(
            &operator,
            "kiali",
            "deployment: {cluster_wide_access: false}",
        )
        .words(set)
    };
    let count = |set: &str, words: &str| missing_with(&run(set).report(1), words).len();

    let report = run("").report(1);
    for permission in [
        "create routes.route.openshift.io",
        "create oauthclients",
        "create consolelinks",
        "create clusterroles",
        "get apiservers.config.openshift.io",
        "get clusteroperators.config.openshift.io kube-apiserver",
        "list deploymentconfigs",
        "patch configmaps kiali-cabundle-openshift",
    ] {
        assert_eq!(
            missing_with(&report, permission).len(),
            1,
            "{permission} in {report}"
        );
    }
    assert_eq!(missing_with(&report, "ingresses").len(), 2, "{report}");
    assert_eq!(count("--set auth.strategy=token", "create clusterroles"), 1);
    assert_eq!(
        count(
            "--set auth.strategy=token,deployment.tls_config.source=config",
            "create clusterroles"
        ),
        0
    );
    assert_eq!(
        count(
            "--set auth.strategy=token,deployment.tls_config.source=config",
            "get clusterroles"
        ),
        1
    );
    assert_eq!(count("--set auth.strategy=token", "get oauthclients"), 1);
    assert_eq!(
        count(
            "--set version=v2.17",
            &format!(
                "delete clusterroles.rbac.authorization.k8s.io kiali-{}-oauth",
                operator.namespace
            )
        ),
        1
    );
    assert_eq!(
        count(
            "--set version=v1.73,deployment.accessible_namespaces={none}",
            "clusterroles"
        ),
        0
    );

    fix_until_it_passes(&cluster, || run(""));
    assert_eq!(
        run("--set deployment.ingress.enabled=false")
            .report(1)
            .codes(),
        ["operator-refuses"]
    );
}

mod corpus {
    use std::collections::BTreeSet;

    use regex::Regex;
    use serde_json::json;

    use super::check;
    use crate::support::{Cluster, corpus, documents, text};

    /// The (group, resource, verb) triples that the server's refusal of a role lists.
    fn not_held(refusal: &str) -> BTreeSet<[String; 3]> {
        let rule = Regex::new(r#"APIGroups:\["(.*?)"\], Resources:\["(.*?)"\], Verbs:\["(.*?)"\]"#)
            .unwrap();
        let rules = rule.captures_iter(refusal).map(|found| found.extract().1);
        rules
            .flat_map(|[group, resource, verbs]| {
                verbs
                    .split("\" \"")
                    .map(move |verb| [group, resource, verb].map(String::from))
            })
            .collect()
    }

    #[test]
    #[ignore = "needs RBAC_PREFLIGHT_CORPUS"]
    fn the_real_operator_rbac_gets_the_servers_verdict_on_every_real_role() {
        let read =
            |name: &str| std::fs::read_to_string(corpus(&format!("kiali/{name}.yaml"))).unwrap();
        let cluster = Cluster::private().start();
        cluster.create(
            "/api/v1/namespaces",
            &json!({"metadata": {"name": "kiali-operator"}}),
        );
        let operator = cluster.account("kiali-operator", "kiali-operator");
        let mut passes = Vec::new();

        for grant in ["default", "no-cluster-role-creator", "only-view-only"] {
            cluster.apply(&read(&format!("operator-{grant}")));
            for mut role in documents(&read("server-roles")) {
                let name = text(&role["metadata"]["name"]).to_owned();
                let (version, flavour) = name.split_once('-').unwrap();
                // Older versions fail alike under every grant.
                if grant != "default" && version != "default" {
                    continue;
                }
                for kind in ["ClusterRole", "Role"] {
                    role["kind"] = kind.into();
                    let server = operator
                        .kubectl("create --dry-run=server -f -")
                        .stdin(role.to_string())
                        .run();
                    let cluster_wide = kind == "ClusterRole";
                    let mut spec = json!({
                        "version": version,
                        "auth": {"strategy": if flavour == "role" { "anonymous" } else { "token" }},
                        "deployment": {"cluster_wide_access": cluster_wide},
                    });
                    if version == "v1.73" {
                        spec["deployment"]["accessible_namespaces"] =
                            json!([if cluster_wide { "**" } else { "none" }]);
                        // That role is another request than the one compared here.
                        spec["kiali_feature_flags"] =
                            json!({"certificates_information_indicators": {"enabled": false}});
                    }
                    let report = check(&operator, "kiali", &spec.to_string()).report(server.code);
                    let named: BTreeSet<_> = (report
                        .findings()
                        .iter()
                        .map(|finding| &finding["permission"]))
                    .map(|p| {
                        let resource =
                            format!("{}/{}", text(&p["resource"]), text(&p["subresource"]));
                        [
                            text(&p["group"]),
                            resource.trim_end_matches('/'),
                            text(&p["verb"]),
                        ]
                        .map(String::from)
                    })
                    .collect();
                    if server.code == 0 || server.stderr.contains("not currently held") {
                        assert_eq!(named, not_held(&server.stderr), "{grant} {name} {kind}");
                    } else {
                        server.says("cannot create resource \"clusterroles\"");
                        for (verb, resource) in [
                            ("create", "clusterroles"),
                            ("delete", "clusterrolebindings"),
                        ] {
                            assert!(named.contains(
                                &["rbac.authorization.k8s.io", resource, verb].map(String::from)
                            ));
                        }
                    }
                    if report["verdict"] == "pass" {
                        passes.push(format!("{grant} {name} {kind}"));
                    }
                }
            }
        }
        assert_eq!(passes.len(), 8, "{passes:#?}");
    }
}
