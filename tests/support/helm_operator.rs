//! The files of a small operator-sdk Helm operator, whose resource is a Kettle.

use serde_json::{Value, json};

use super::objects::*;
use super::{Cmd, Folder, Helm, yaml_stream};

/// Its folder has `watches.yaml`, `chart/`, `crd.yaml`, and the resource `tea` in `resource.yaml`.
pub struct HelmOperator {
    pub folder: Folder,
    group: String,
}

impl HelmOperator {
    pub fn new(group: &str, release_namespace: &str) -> Self {
        let operator = Self {
            folder: Folder::new(),
            group: group.into(),
        };
        let chart = "{apiVersion: v2, name: kettle, version: 1.0.0}";
        operator.folder.write("chart/Chart.yaml", chart);
        operator.template("settings", yaml_stream(&[config_map("settings")]));
        operator.watch("");
        operator.write("crd.yaml", &[operator.crd()]);
        operator.resource(json!({"namespace": release_namespace}), json!({}));
        operator
    }

    pub fn crd(&self) -> Value {
        let mut crd = kettle_definition(&self.group);
        let version = &mut crd["spec"]["versions"][0];
        version["subresources"] = json!({"status": {}});
        version["schema"]["openAPIV3Schema"]["x-kubernetes-preserve-unknown-fields"] = true.into();
        crd
    }

    pub fn write(&self, file: &str, objects: &[Value]) {
        self.folder.write(file, yaml_stream(objects));
    }

    pub fn template(&self, name: &str, text: impl AsRef<[u8]>) {
        let file = format!("chart/templates/{name}.yaml");
        self.folder.write(&file, text);
    }

    /// Writes the one watch, with more keys in YAML's flow style.
    pub fn watch(&self, more: &str) {
        let group = &self.group;
        let watch =
            format!("- {{group: {group}, version: v1, kind: Kettle, chart: chart, {more}}}");
        self.folder.write("watches.yaml", watch);
    }

    pub fn resource(&self, metadata: Value, spec: Value) {
        let mut resource = kettle(&self.group, "tea");
        resource["metadata"] = metadata;
        resource["metadata"]["name"] = "tea".into();
        resource["spec"] = spec;
        self.write("resource.yaml", &[resource]);
    }

    /// The operator's Deployment, which runs as the ServiceAccount `manager`.
    pub fn deployment(args: &[&str], env: Value) -> Value {
        let mut deployment = workload("Deployment", "manager");
        let pod = &mut deployment["spec"]["template"]["spec"];
        pod["serviceAccountName"] = "manager".into();
        pod["containers"] = json!([
            {"name": "proxy", "image": "proxy"},
            {"name": "manager", "image": "manager", "args": args, "env": env},
        ]);
        deployment
    }

    /// A ClusterServiceVersion of that Deployment, for one target namespace.
    pub fn csv(env: Value, rules: &[Value]) -> Value {
        let spec = json!({
            "installModes": [{"type": "SingleNamespace", "supported": true}],
            "install": {"strategy": "deployment", "spec": {
                "permissions": [{"serviceAccountName": "manager", "rules": rules}],
                "deployments": [{"name": "manager", "spec": Self::deployment(&[], env)["spec"]}],
            }},
        });
        let version = "operators.coreos.com/v1alpha1";
        object(
            version,
            "ClusterServiceVersion",
            "tea",
            json!({"spec": spec}),
        )
    }

    /// Points a `check` or a `needs` at this operator.
    pub fn given_to(&self, command: Cmd) -> Cmd {
        command
            .words("--watches watches.yaml -f resource.yaml")
            .env("HELM_BIN", Helm::V3.path())
            .current_dir(self.folder.path())
    }
}
