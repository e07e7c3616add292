//! The built-in templates as they were released still open, and ask what they asked.

use std::ffi::OsStr;

use serde_json::Value;
use sha2::{Digest, Sha256};

use super::check;
use crate::support::{Report, file, items, objects, preflight, repository};

/// Values, flags, and the objects that the cluster is to have.
type Case = (String, &'static str, String);

/// The account has no rights, so the report holds every need with its causes and hints.
fn report(template: impl AsRef<OsStr>, (values, flags, pending): &Case) -> Value {
    let pending_file = file(pending);
    let mut command = check(template, values).words(flags).words("-o json");
    if !pending.is_empty() {
        command = command.arg("--pending").arg(pending_file.path());
    }
    let run = command.run();
    assert!([0, 1, 3].contains(&run.code), "{run}");
    let report = run.json();
    let has_features = report["features"]
        .as_object()
        .is_some_and(|all| !all.is_empty());
    assert!(
        has_features || !items(&report["findings"]).is_empty(),
        "it asks nothing: {run}"
    );
    report
}

fn asks_the_same(name: &str, cases: impl IntoIterator<Item = Case>) {
    let released = repository(&format!("tests/offline/templates/released/{name}.yaml.j2"));
    for case in cases {
        let (then, now) = (report(&released, &case), report(name, &case));
        assert!(then == now, "{case:?}\nreleased: {then}\ntoday: {now}");
    }
}

/// Today's `kiali` asks for more than the released one. So a file pins, for each case, how many permissions the
/// released one asked for, and a digest of them.
fn released_kiali_asks_what_it_asked(cases: impl IntoIterator<Item = Case>) {
    let template = repository("tests/offline/templates/released/kiali.yaml.j2");
    let pinned = include_str!("released/kiali-asked.txt");
    let mut changed = Vec::new();
    for case in cases {
        let asked = Report(report(&template, &case)).missing();
        let (values, flags, pending) = &case;
        let input = digest(&[values, *flags, pending].join("\n"));
        let line = format!("{input} {} {}", asked.len(), digest(&asked.join("\n")));
        if !pinned.lines().any(|pin| pin == line) {
            changed.push(format!("{line}\n  {values} {flags}\n  {asked:?}"));
        }
    }
    assert!(changed.is_empty(), "not pinned:\n{}", changed.join("\n"));
}

fn digest(text: &str) -> String {
    let start = &Sha256::digest(text)[..6];
    start.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// With no schema, since this text is part of the pinned digests.
fn crd(group: &str, kind: &str, plural: &str, scope: &str) -> String {
    let mut crd = objects::crd(group, kind, plural, scope);
    let version = crd["spec"]["versions"][0].as_object_mut().unwrap();
    version.remove("schema");
    format!("---\n{crd}\n")
}

fn openshift() -> String {
    [
        crd("operator.openshift.io", "Console", "consoles", "Cluster"),
        crd("route.openshift.io", "Route", "routes", "Namespaced"),
        crd(
            "console.openshift.io",
            "ConsoleLink",
            "consolelinks",
            "Cluster",
        ),
        crd(
            "oauth.openshift.io",
            "OAuthClient",
            "oauthclients",
            "Cluster",
        ),
        crd(
            "config.openshift.io",
            "ClusterOperator",
            "clusteroperators",
            "Cluster",
        ),
        "---\n{apiVersion: operator.openshift.io/v1, kind: Console, metadata: {name: cluster}}\n"
            .into(),
    ]
    .concat()
}

const KIALI_VERSIONS: [&str; 7] = [
    "default", "v2.27", "v2.22", "v2.17", "v2.11", "v2.4", "v1.73",
];

/// The first two are run for every version by `make test`.
const KIALI_SPECS: [&str; 9] = [
    "auth: {strategy: anonymous}, istio_namespace: istio, deployment: {cluster_wide_access: false, \
     accessible_namespaces: [a, 'b.*', 'c|d'], discovery_selectors: {default: [{matchLabels: {a: b}}]}, \
     hpa: {spec: {maxReplicas: 2}}, pod_disruption_budget: {spec: {minAvailable: 1}}, \
     network_policy: {enabled: true}, tls_config: {source: config}}",
    "server: {}",
    "deployment: {remote_cluster_resources_only: true, ingress_enabled: true, network_policy: {enabled: false}}",
    "auth: {strategy: token}, deployment: {instance_name: mesh, namespace: other, image_version: v2, \
     ingress: {enabled: true, override_yaml: {spec: {host: a}}}, replica: 1}, servr: 1",
    "deployment: {accessible_namespaces: [shop]}, login_token: {signing_key: a}, kiali_feature_flags: \
     {disabled_features: [logs-tab], certificates_information_indicators: {enabled: false}}",
    "auth: {strategy: header}, deployment: {cluster_wide_access: false, accessible_namespaces: [], \
     view_only_mode: true}, external_services: {istio: {root_namespace: root}}",
    "auth: {strategy: openshift}, deployment: {ingress: {enabled: false}, cluster_wide_access: null}",
    "auth: {strategy: anonymous}, deployment: {view_only_mode: true, cluster_wide_access: true}",
    "deployment: {instance_name: mesh, cluster_wide_access: false, accessible_namespaces: [a]}",
];

fn kiali_cases(specs: &[&str]) -> Vec<Case> {
    let mut cases = Vec::new();
    for (version, pending) in KIALI_VERSIONS
        .iter()
        .flat_map(|version| [(version, String::new()), (version, openshift())])
    {
        for spec in specs {
            let values = format!("{{version: {version}, {spec}}}");
            cases.push((values, "", pending.clone()));
        }
    }
    cases
}

#[test]
fn kiali_in_every_version() {
    released_kiali_asks_what_it_asked(kiali_cases(&KIALI_SPECS[..2]));
}

#[test]
#[ignore = "make test-full runs it"]
fn kiali_in_every_version_with_every_value() {
    released_kiali_asks_what_it_asked(kiali_cases(&KIALI_SPECS[2..]));
}

#[test]
fn kiali_in_every_form_and_over_an_installed_one() {
    let installed = |name: &str, access: bool| {
        format!(
            "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}, data: {{config.yaml: 'cluster_wide_access: {access}'}}}}
---
{{apiVersion: v1, kind: Namespace, metadata: {{name: shop}}}}"
        )
    };
    let resource = "{apiVersion: kiali.io/v1alpha1, kind: Kiali, metadata: {name: a, namespace: b}, spec: {servr: 1}}";
    let chart = "{watchNamespace: 'a,b', watchesFile: watches-k8s-ns.yaml, allowAllAccessibleNamespaces: false, \
                 allowAdHocKialiNamespace: false, cr: {spec: {version: v1.73, deployment: {namespace: c}}}}";
    let cases = [
        (resource, "--target-namespaces a,b", String::new()),
        (chart, "", String::new()),
        (
            "deployment: {cluster_wide_access: false}",
            "",
            installed("kiali", true),
        ),
        ("version: v1.73", "", installed("kiali", false)),
        (
            "deployment: {instance_name: mesh}",
            "",
            installed("mesh", false),
        ),
    ];
    released_kiali_asks_what_it_asked(
        cases.map(|(values, flags, pending)| (values.into(), flags, pending)),
    );
}

const GRAPH: &str = r#"
apiVersion: kro.run/v1alpha1
kind: ResourceGraphDefinition
metadata: {name: shop}
spec:
  schema:
    kind: Policy
    spec: {name: string | default="web", cache: boolean | default=false, tier: string, verbs: "[]string"}
  resources:
    - {id: config, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${schema.spec.name}"}}}
    - id: cache
      includeWhen: ["${schema.spec.cache}"]
      template: {apiVersion: apps/v1, kind: Deployment, metadata: {name: cache, namespace: caches}}
    - {id: front, template: {apiVersion: v1, kind: Service, metadata: {name: "${cache.metadata.name}"}}}
    - id: gold
      includeWhen: ['${schema.spec.tier != "gold"}']
      template: {apiVersion: v1, kind: Secret, metadata: {name: a, namespace: "${config.data.where}"}}
    - {id: shared, externalRef: {apiVersion: v1, kind: ConfigMap, metadata: {name: shared, namespace: common}}}
    - {id: many, externalRef: {apiVersion: v1, kind: Pod, metadata: {selector: {}}}}
    - {id: absent, template: {apiVersion: example.com/v1, kind: Absent, metadata: {name: a}}}
    - id: role
      template:
        apiVersion: rbac.authorization.k8s.io/v1
        kind: Role
        metadata: {name: reader}
        rules: [{apiGroups: [""], resources: [pods], verbs: "${schema.spec.verbs}"}]
    - id: binding
      template:
        apiVersion: rbac.authorization.k8s.io/v1
        kind: RoleBinding
        metadata: {name: reader}
        roleRef: {kind: Role, name: "${config.data.role}"}
"#;

fn kro_cases() -> Vec<Case> {
    let instance = "---\n{apiVersion: kro.run/v1alpha1, kind: Policy, metadata: {name: a, namespace: shop}, \
                    spec: {tier: gold, verbs: [get]}}";
    let mut cases = Vec::new();
    for accounts in ["", "  defaultServiceAccounts: {caches: one, '*': other}\n"] {
        for (instance, flags) in [
            ("", ""),
            ("", "--target-namespaces a,b"),
            (instance, ""),
            (instance, "--set cache=true"),
        ] {
            cases.push((format!("{GRAPH}{accounts}{instance}"), flags, String::new()));
        }
    }
    cases
}

#[test]
fn kro() {
    asks_the_same("kro", kro_cases());
}

fn josdk_cases() -> Vec<Case> {
    let full = "{primary: {group: example.com, resource: widgets, verbs: [update], finalizers: null}, leaderElection: true, \
                namespaces: [JOSDK_WATCH_CURRENT, 123], dependents: [{group: '', resource: secrets, verbs: [], feature: null}, \
                {group: apps, resource: deployments, namespaces: [JOSDK_ALL_NAMESPACES], feature: apps}]}";
    let least = "primary: {group: '', resource: pods}";
    [(full, ""), (full, "--target-namespaces a"), (least, "")]
        .map(|(values, flags)| (values.into(), flags, String::new()))
        .into()
}

#[test]
fn josdk() {
    asks_the_same("josdk", josdk_cases());
}

fn kcp_cases() -> Vec<Case> {
    let binding = "---\n{apiVersion: apis.kcp.io/v1alpha2, kind: APIBinding, metadata: {name: a}, spec: {reference: {export: {name: a}}, \
        permissionClaims: [{resource: secrets, verbs: [get], state: Accepted}, {resource: pods, state: Rejected}, \
        {group: example.com, resource: widgets, identityHash: abc, state: Accepted}]}, \
        status: {exportPermissionClaims: [{resource: secrets}, {resource: nodes}]}}\n";
    let export = "---\n{apiVersion: apis.kcp.io/v1alpha2, kind: APIExport, metadata: {name: a}, spec: {permissionClaims: [\
        {resource: secrets, verbs: [get, list]}, {resource: pods}, {group: authorization.k8s.io, resource: selfsubjectaccessreviews}]}}\n";
    let old = "{reference: {workspace: {exportName: a}}, acceptedPermissionClaims: [{resource: secrets}]}";
    [binding, export, &format!("{binding}{export}"), old]
        .map(|values| (values.into(), "", String::new()))
        .into()
}

#[test]
fn kcp() {
    asks_the_same("kcp", kcp_cases());
}

#[test]
fn a_printed_built_in_holds_its_whole_folder_and_works_as_one_file() {
    for (name, cases) in [
        ("josdk", josdk_cases()),
        ("kcp", kcp_cases()),
        ("kiali", kiali_cases(&KIALI_SPECS[..1])),
        ("kro", kro_cases()),
    ] {
        let (folder, case) = (repository("templates").join(name), &cases[1]);
        let printed = preflight("templates").arg(name).succeeds().stdout;
        for entry in walkdir::WalkDir::new(&folder)
            .into_iter()
            .filter_entry(|entry| entry.file_name() != "runs")
            .map(Result::unwrap)
        {
            if entry.file_type().is_file() {
                let text = std::fs::read_to_string(entry.path()).unwrap();
                assert!(
                    printed.contains(&text),
                    "{} is not built in",
                    entry.path().display()
                );
            }
        }
        assert!(!printed.contains("audit.k8s.io"), "a run is built in");
        let built_in = report(name, case);
        assert_eq!(report(file(printed).path(), case), built_in);
        assert_eq!(report(&folder, case), built_in);
    }
}
