//! `-o rbac` serves a release's whole life, under the real installers.

use std::collections::BTreeSet;

use serde_json::json;

use super::grant;
use super::operation::{Action, Installer, Operation, PATIENT};
use super::package::Package;
use crate::support::objects::{self, Edit, RBAC};
use crate::support::{Cluster, Folder, Helm, Identity, Run, documents, items, text, unique};

const TEMPLATES: &str = r#"
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, labels: {step: "{{ .Values.step }}"}}
spec:
  replicas: 0
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: web}]}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: "seed-{{ .Release.Revision }}"}
{{- if .Release.IsUpgrade }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: "migrator"}
{{- $_ := lookup "v1" "LimitRange" .Release.Namespace "limits" }}
{{- end }}
---
apiVersion: v1
kind: PodTemplate
metadata:
  name: undo
  annotations: {helm.sh/hook: "pre-rollback,pre-delete", helm.sh/hook-delete-policy: hook-succeeded}
template: {spec: {containers: [{name: web, image: web}]}}
{{- if .Values.wide }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: {{ .Release.Namespace }}, labels: {step: "{{ .Values.step }}"}}
rules: [{apiGroups: [""], resources: [secrets], verbs: [list]}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Namespace }}, namespace: kube-public}
{{- end }}
"#;

/// A tenant with no rights prints each grant, and an admin applies it.
struct Release<'a> {
    cluster: &'a Cluster,
    tenant: Identity,
    helm: Helm,
    chart: Folder,
}

impl<'a> Release<'a> {
    fn new(cluster: &'a Cluster, helm: Helm, templates: &str) -> Self {
        let chart = Folder::new();
        chart.write("Chart.yaml", "apiVersion: v2\nname: web\nversion: 1.0.0\n");
        chart.write("templates/all.yaml", templates);
        Self {
            cluster,
            tenant: cluster.new_account("life"),
            helm,
            chart,
        }
    }

    fn print(&self, command: &str) -> Run {
        let check = self.tenant.preflight("-o rbac helm").words(command);
        check
            .env("HELM_BIN", self.helm.path())
            .current_dir(self.chart.path())
            .run()
    }

    fn grant(&self, command: &str) -> Run {
        let printed = self.print(command);
        let apply = self.cluster.admin.kubectl("apply -f -");
        apply.stdin(&printed.stdout).succeeds();
        self.cluster.await_authorizer();
        printed
    }

    fn helm(&self, helm: Helm, command: &str) -> Run {
        self.tenant
            .helm(helm, command)
            .current_dir(self.chart.path())
            .run()
    }

    fn runs(&self, command: &str) {
        self.helm(self.helm, command).exits(0);
    }

    fn may(&self, verb: &str, resource: &str, namespace: &str, name: &str) -> bool {
        let attributes =
            json!({"verb": verb, "resource": resource, "namespace": namespace, "name": name});
        self.cluster
            .allows(&json!({"user": self.tenant.username, "resourceAttributes": attributes}))
    }

    fn names_of(&self, resource: &str) -> Vec<String> {
        let live = self.cluster.list(&format!(
            "/api/v1/namespaces/{}/{resource}",
            self.tenant.namespace
        ));
        let names = live
            .iter()
            .map(|object| text(&object["metadata"]["name"]).to_owned());
        names
            .filter(|name| !["default", "kube-root-ca.crt", "life"].contains(&name.as_str()))
            .collect()
    }
}

#[track_caller]
pub fn assert_nothing_was_refused(cluster: &Cluster, who: &Identity) {
    let mut requests = cluster.requests_by(&who.username);
    requests.retain(|request| !request.is_the_checks());
    assert!(requests.iter().any(|request| request.verb == "delete"));
    let refused = requests.iter().filter(|request| request.status == 403);
    let refused: Vec<_> = refused
        .map(|request| format!("{} {}", request.verb, request.uri))
        .collect();
    assert!(
        refused.is_empty(),
        "{} was refused {refused:#?}",
        who.username
    );
}

fn roles(printed: &Run) -> BTreeSet<String> {
    let objects = documents(&printed.stdout);
    let roles = objects
        .iter()
        .filter(|object| text(&object["kind"]).ends_with("Role"));
    roles
        .map(|role| {
            format!(
                "{}/{}",
                text(&role["metadata"]["namespace"]),
                text(&role["metadata"]["name"])
            )
        })
        .collect()
}

fn one_grant_serves_until_the_chart_changes(helm: Helm, flags: &str) {
    let cluster = Cluster::shared();
    let release = Release::new(cluster, helm, TEMPLATES);
    let home = release.tenant.namespace.as_str();
    let deploy = |wide: bool, step: u32| {
        format!("upgrade --install web . --history-max 2 {flags} --set wide={wide},step={step}")
    };

    let first = release
        .grant(&deploy(true, 0))
        .exits(1)
        .says("amounts to cluster admin");
    let name = format!("rbac-preflight-{home}.web");
    assert_eq!(
        roles(&first),
        ["", home, "kube-public"]
            .map(|namespace| format!("{namespace}/{name}"))
            .into()
    );
    for step in 0..3 {
        release.runs(&deploy(true, step));
    }
    assert_eq!(
        release.names_of("secrets").len(),
        2,
        "the history is pruned"
    );

    let second = release
        .grant(&deploy(false, 3))
        .exits(0)
        .says(&format!("ClusterRole/{home} (earlier revision)"));
    assert_eq!(grant::in_fix(&second.stdout), grant::in_fix(&first.stdout));
    release.runs(&deploy(false, 3));
    release.runs("rollback web --history-max 2");
    assert!(
        cluster
            .get(&format!("/apis/{RBAC}/v1/clusterroles/{home}"))
            .is_some()
    );
    for step in 4..6 {
        release.runs(&deploy(false, step));
    }

    assert!(
        release.may("list", "secrets", "", "")
            && release.may("delete", "configmaps", "kube-public", home)
    );
    let third = release
        .grant(&deploy(false, 6))
        .exits(0)
        .never_says("cluster admin");
    assert_eq!(roles(&third), roles(&first));
    assert!(
        !release.may("list", "secrets", "", "")
            && !release.may("delete", "configmaps", "kube-public", home)
    );

    release.runs("uninstall web --wait");
    assert_nothing_was_refused(cluster, &release.tenant);
    for resource in ["secrets", "configmaps", "serviceaccounts", "podtemplates"] {
        assert_eq!(release.names_of(resource), [""; 0], "{resource}");
    }
    assert!(
        cluster
            .get(&format!("/apis/{RBAC}/v1/clusterroles/{home}"))
            .is_none()
    );
    assert!(
        cluster
            .get(&format!("/api/v1/namespaces/kube-public/configmaps/{home}"))
            .is_none()
    );
}

#[test]
fn helm_4_lives_on_one_grant() {
    one_grant_serves_until_the_chart_changes(Helm::V4, "--wait");
}

#[test]
fn helm_3_lives_on_one_grant() {
    one_grant_serves_until_the_chart_changes(Helm::V3, "");
}

#[test]
#[ignore = "make test-full runs it"]
fn both_helms_live_on_one_grant_with_the_other_flags() {
    one_grant_serves_until_the_chart_changes(Helm::V3, "--atomic");
    one_grant_serves_until_the_chart_changes(Helm::V4, "");
    one_grant_serves_until_the_chart_changes(Helm::V4, "--rollback-on-failure --server-side=false");
}

#[test]
#[ignore = "make test-full runs it"]
fn a_failed_upgrade_is_rolled_back_and_a_random_name_is_no_obstacle() {
    let templates = r#"
apiVersion: v1
kind: ConfigMap
metadata: {name: "seed-{{ randAlpha 8 | lower }}"}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {clusterIP: None, ports: [{port: {{ .Values.port }}}]}
"#;
    for (helm, flag) in [(Helm::V3, "--atomic"), (Helm::V4, "--rollback-on-failure")] {
        let release = Release::new(Cluster::shared(), helm, templates);
        let deploy = |port: u32| format!("upgrade --install web . {flag} --set port={port}");
        release.grant(&deploy(80));
        release.runs(&deploy(80));
        release
            .helm(helm, &deploy(99999))
            .exits(1)
            .says("has been rolled back");
        release.runs(&deploy(81));
        release.runs("uninstall web");
        assert_nothing_was_refused(release.cluster, &release.tenant);
    }
}

#[test]
#[ignore = "make test-full runs it"]
fn helm_4_takes_over_from_helm_3_and_the_grant_keeps_crds() {
    let templates = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: {{ .Values.name }}}\n";
    let mut release = Release::new(Cluster::shared(), Helm::V3, templates);
    let crd = objects::kettle_definition(&format!("{}.example.com", release.tenant.namespace));
    release.chart.write("crds/kettles.yaml", crd.to_string());
    let before = release.grant("upgrade --install web . --set name=a");
    release.runs("install web . --set name=a");
    let after = release
        .print("upgrade --install web . --set name=a")
        .says("customresourcedefinitions");
    assert_eq!(documents(&after.stdout), documents(&before.stdout));

    release.helm = Helm::V4;
    release.grant("upgrade web . --set name=b");
    for command in [
        "upgrade web . --set name=b",
        "rollback web 1",
        "rollback web 2",
        "uninstall web",
    ] {
        release.runs(command);
    }
    assert_nothing_was_refused(release.cluster, &release.tenant);
}

#[test]
fn a_release_that_cannot_be_read_gets_no_grant_in_place_of_its_own() {
    let release = Release::new(Cluster::shared(), Helm::V4, "");
    let printed = release
        .print("uninstall web")
        .exits(1)
        .says("objects are not known");
    assert!(documents(&printed.stdout).is_empty(), "{printed}");
}

#[test]
fn kubectl_keeps_a_role_in_a_namespace_of_its_manifests_that_exists() {
    let cluster = Cluster::shared();
    let account = cluster.new_account("life");
    let group = unique("team");
    let package = Package::of(
        &[],
        &[
            objects::config_map("a").within(&account.namespace),
            objects::namespace(&account.namespace),
        ],
    );
    let operation = |action, package| Operation::new(Installer::KubectlSsa, action, package);
    let admin = cluster.in_namespace(&cluster.admin, &account.namespace);
    let check = operation(Action::Install, &package).check(&admin);
    let printed = check
        .words(&format!(
            "-o rbac --grant-name web --grant-to group:{group}"
        ))
        .succeeds()
        .says("Pod Security");
    assert_eq!(
        roles(&printed),
        [format!("{}/web", account.namespace)].into()
    );
    let binding = documents(&printed.stdout).pop().unwrap();
    assert_eq!(
        items(&binding["subjects"]),
        [json!({"apiGroup": RBAC, "kind": "Group", "name": group})]
    );

    cluster.apply(&printed.stdout.replace(
        &group,
        &format!("system:serviceaccounts:{}", account.namespace),
    ));
    let next = package.bumped();
    for (action, package) in [(Action::Install, &package), (Action::Upgrade, &next)] {
        operation(action, package)
            .run(cluster, &account, PATIENT)
            .exits(0);
    }
}

#[test]
fn an_empty_fix_can_be_applied() {
    let cluster = Cluster::shared();
    let package = Package::of(&[], &[objects::config_map("a")]);
    for namespace in [cluster.namespace("nothing"), unique("absent")] {
        let admin = cluster.in_namespace(&cluster.admin, &namespace);
        let install = Operation {
            flags: "--create-namespace",
            ..Operation::new(Installer::Helm4, Action::Install, &package)
        };
        let fix = install.fix(&admin).exits(0).says("nothing to grant");
        assert!(grant::in_fix(&fix.stdout).is_empty(), "{fix}");
        admin.kubectl("apply -f -").stdin(&fix.stdout).succeeds();
    }
}

#[test]
fn a_fix_that_creates_the_missing_namespace_does_not_call_it_unsettled() {
    let cluster = Cluster::shared();
    let account = cluster.new_account("early");
    let package = Package::of(&[], &[objects::config_map("a").within(&unique("absent"))]);
    cluster.grant_cluster_wide(
        &account,
        "[{apiGroups: [''], resources: [namespaces], verbs: [get]}]",
    );
    let install = Operation::new(Installer::Kubectl, Action::Install, &package);
    install
        .check(&account)
        .report(1)
        .finding("namespace-missing");
    let fix = install.fix(&account).never_says("No grant settles");
    cluster.apply(&fix.stdout);
    install.check(&account).succeeds();
}
