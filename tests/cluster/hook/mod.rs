//! The Helm hook, with real Helm and a stand-in for the kubelet. `chart/` is a parent chart as `init` hooks it.

mod accounts;
mod advisory;
mod argocd;
mod kubelet;
mod needs;
mod upgrades;

use serde_json::{Value, json};

use crate::support::objects::rule;
use crate::support::{Cluster, Cmd, Folder, Helm, Identity, Run, repository, text};

const LABEL: &str = "labelSelector=app.kubernetes.io/name%3Drbac-preflight";

/// A release that is named as its new namespace, and as the controller's account.
struct Release {
    name: String,
    helm: Helm,
    installer: Identity,
    /// Where Jobs are run.
    namespaces: Vec<String>,
    chart: Folder,
}

impl Release {
    /// The installer is a cluster admin.
    fn new(helm: Helm) -> Self {
        let cluster = Cluster::shared();
        let name = cluster.namespace("hook");
        let chart = Folder::new();
        let copy = |from: &str, to| {
            Cmd::new("cp")
                .arg("-r")
                .arg(repository(from))
                .arg(to)
                .succeeds()
        };
        copy("tests/cluster/hook/chart/.", chart.path().to_owned());
        std::fs::create_dir(chart.path().join("charts")).unwrap();
        copy("chart", chart.path().join("charts"));
        Self {
            helm,
            installer: cluster.in_namespace(&cluster.admin, &name),
            namespaces: vec![name.clone()],
            name,
            chart,
        }
    }

    /// The installer has this ClusterRole in the release's namespaces, and nothing else.
    fn installed_by(mut self, role: &str) -> Self {
        let cluster = Cluster::shared();
        self.installer = cluster.account(&self.name, "installer");
        for namespace in &self.namespaces {
            cluster.bind(&self.installer, role, Some(namespace));
        }
        self
    }

    fn add_namespace(&mut self) -> String {
        let namespace = Cluster::shared().namespace("other");
        self.namespaces.push(namespace.clone());
        namespace
    }

    /// Each item is the arguments of one include, after its context.
    fn includes(&self, includes: &[&str]) {
        let include = |arguments: &&str| {
            format!("{{{{ include \"rbac-preflight.hook\" (dict \"context\" . {arguments}) }}}}\n")
        };
        let text: String = includes.iter().map(include).collect();
        self.chart.write("templates/preflight.yaml", text);
    }

    fn helm(&self, command: &str, flags: &str) -> Cmd {
        let words = format!(
            "{command} {} {} {flags}",
            self.name,
            self.chart.path().display()
        );
        self.installer.helm(self.helm, &words)
    }

    /// `helm upgrade --install`. The Jobs' output is added to Helm's.
    fn deploy(&self, flags: &str) -> Run {
        let helm = self.helm("upgrade --install --reset-values", flags);
        let (mut run, logs) = kubelet::during(&self.namespaces, || helm.run());
        run.stderr += &logs;
        run
    }

    /// The `helm` command on what `deploy` would run.
    fn check(&self, flags: &str) -> Cmd {
        let words = format!(
            "helm upgrade --install {} . --reset-values {flags}",
            self.name
        );
        let check = self
            .installer
            .preflight(&words)
            .env("HELM_BIN", self.helm.path());
        check.current_dir(self.chart.path())
    }

    /// Lets an account, which need not exist, list these resources in its namespace.
    fn grant(&self, namespace: &str, account: &str, resources: &str) {
        let user = format!("system:serviceaccount:{namespace}:{account}");
        let rules: Vec<Value> = resources
            .split(' ')
            .map(|resource| rule("list", "", resource))
            .collect();
        Cluster::shared().create_grant(&user, Some(namespace), &json!(rules));
        Cluster::shared().await_authorizer();
    }

    #[track_caller]
    fn has_left_no_rbac(&self) {
        for resource in [
            "roles",
            "rolebindings",
            "clusterroles",
            "clusterrolebindings",
        ] {
            let path = format!(
                "/apis/rbac.authorization.k8s.io/v1/{resource}?{LABEL},app.kubernetes.io/instance%3D{}",
                self.name
            );
            let left = Cluster::shared().list(&path);
            let names: Vec<&str> = left
                .iter()
                .map(|object| text(&object["metadata"]["name"]))
                .collect();
            assert_eq!(names, [""; 0], "{resource}");
        }
    }
}

/// An argument of the include: a template that requires `list` on one resource.
fn needs(resource: &str) -> String {
    format!(
        "\"customTemplate\" `needs: [{{because: it reads them, rules: [{{apiGroups: [''], resources: [{resource}], verbs: [list]}}]}}]`"
    )
}

/// An argument of the include: the chart's accounts and RBAC.
const PENDING: &str = r#""pending" (list (include "shop/templates/account.yaml" .) (include "shop/templates/rbac.yaml" .))"#;
