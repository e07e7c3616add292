//! Under the real Helms.

use serde_json::json;

use super::{assert_nothing_was_refused, roles};
use crate::installs::grant;
use crate::support::objects::{self, RBAC};
use crate::support::{Cluster, Folder, Helm, Identity, Run, documents, items, text};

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

    for binding in [
        format!("clusterrolebindings/{name}"),
        format!("namespaces/kube-public/rolebindings/{name}"),
    ] {
        let live = cluster.get(&format!("/apis/{RBAC}/v1/{binding}")).unwrap();
        assert!(items(&live["subjects"]).is_empty(), "{live}");
    }

    let wait = if flags.is_empty() { "" } else { "--wait" };
    release.runs(&format!("uninstall web {wait}"));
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
fn a_random_name_is_no_obstacle() {
    let templates = r#"
apiVersion: v1
kind: ConfigMap
metadata: {name: "seed-{{ randAlpha 8 | lower }}"}
"#;
    let release = Release::new(Cluster::shared(), Helm::V4, templates);
    release.grant("install web .");
    for command in [
        "install web .",
        "upgrade web .",
        "rollback web",
        "uninstall web",
    ] {
        release.runs(command);
    }
    assert_nothing_was_refused(release.cluster, &release.tenant);
}

#[test]
#[ignore = "make test-full runs it"]
fn a_failed_upgrade_is_rolled_back() {
    let templates = r#"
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
    let admin = release
        .cluster
        .admin
        .preflight("-o rbac kubectl delete configmaps -l app=web");
    admin.exits(2).says("requires the release's objects");
}

#[test]
#[ignore = "make test-full runs it"]
fn a_workload_has_a_role_of_its_own_until_the_chart_gives_it_one() {
    let templates = r#"
apiVersion: v1
kind: ServiceAccount
metadata: {name: web}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 1
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {serviceAccountName: web, containers: [{name: web, image: web}]}
{{- if .Values.rbac.create }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: web}
rules: [{apiGroups: [""], resources: [endpoints], verbs: [list]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: web}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: web}
subjects: [{kind: ServiceAccount, name: web, namespace: {{ .Release.Namespace }}}]
{{- end }}
"#;
    let release = Release::new(Cluster::shared(), Helm::V4, templates);
    release.chart.write("values.yaml", "rbac: {create: true}");
    let home = &release.tenant.namespace;
    let pods_may_list = || {
        let attributes = json!({"verb": "list", "resource": "endpoints", "namespace": home});
        let user = format!("system:serviceaccount:{home}:web");
        release
            .cluster
            .allows(&json!({"user": user, "resourceAttributes": attributes}))
    };

    let without_rbac = "install web . --set rbac.create=false";
    let first = release.grant(without_rbac);
    assert!(roles(&first).contains(&format!("{home}/rbac-preflight-{home}.web:{home}:web")));
    assert!(pods_may_list() && !release.may("list", "endpoints", home, ""));
    let again = release.print(without_rbac);
    assert_eq!(documents(&again.stdout), documents(&first.stdout));

    release.grant("install web .");
    assert!(!pods_may_list());
    release.runs("install web .");
}
