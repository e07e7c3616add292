//! Small objects to build charts from.

use serde_json::{Value, json};

pub const RBAC: &str = "rbac.authorization.k8s.io";

pub fn object(api_version: &str, kind: &str, name: &str, mut body: Value) -> Value {
    body["apiVersion"] = api_version.into();
    body["kind"] = kind.into();
    body["metadata"] = json!({"name": name});
    body
}

pub trait Edit: Sized {
    fn metadata(self, edit: impl FnOnce(&mut Value)) -> Self;

    fn annotated(self, name: &str, value: &str) -> Self {
        self.metadata(|metadata| metadata["annotations"][name] = value.into())
    }

    fn labelled(self, name: &str, value: &str) -> Self {
        self.metadata(|metadata| metadata["labels"][name] = value.into())
    }

    fn within(self, namespace: &str) -> Self {
        self.metadata(|metadata| metadata["namespace"] = namespace.into())
    }

    fn hook(self, events: &str) -> Self {
        self.annotated("helm.sh/hook", events)
    }

    fn deleted_on(self, policy: &str) -> Self {
        self.annotated("helm.sh/hook-delete-policy", policy)
    }

    fn weight(self, weight: i32) -> Self {
        self.annotated("helm.sh/hook-weight", &weight.to_string())
    }

    fn kept(self) -> Self {
        self.annotated("helm.sh/resource-policy", "keep")
    }

    fn changed(self) -> Self {
        self.labelled("version", "next")
    }
}

impl Edit for Value {
    fn metadata(mut self, edit: impl FnOnce(&mut Value)) -> Self {
        edit(&mut self["metadata"]);
        self
    }
}

pub fn namespace(name: &str) -> Value {
    object("v1", "Namespace", name, json!({}))
}

pub fn config_map(name: &str) -> Value {
    object("v1", "ConfigMap", name, json!({"data": {"mode": "demo"}}))
}

/// Client-side installers patch it on every run, since `stringData` is never stored.
pub fn secret(name: &str) -> Value {
    object(
        "v1",
        "Secret",
        name,
        json!({"stringData": {"mode": "demo"}}),
    )
}

pub fn service_account(name: &str) -> Value {
    object("v1", "ServiceAccount", name, json!({}))
}

pub fn service(name: &str) -> Value {
    object(
        "v1",
        "Service",
        name,
        json!({"spec": {"ports": [{"port": 80}]}}),
    )
}

fn pod_spec(restart: &str) -> Value {
    json!({"restartPolicy": restart, "containers": [{"name": "main", "image": "registry.invalid/main:1"}]})
}

pub fn pod(name: &str) -> Value {
    object("v1", "Pod", name, json!({"spec": pod_spec("Never")}))
}

pub fn job(name: &str) -> Value {
    object(
        "batch/v1",
        "Job",
        name,
        json!({"spec": {"template": {"spec": pod_spec("Never")}}}),
    )
}

/// A Deployment, StatefulSet, DaemonSet or ReplicaSet.
pub fn workload(kind: &str, name: &str) -> Value {
    let labels = json!({"app": name});
    let template = json!({"metadata": {"labels": labels}, "spec": pod_spec("Always")});
    let mut spec = json!({"selector": {"matchLabels": labels}, "template": template});
    if kind == "StatefulSet" {
        spec["serviceName"] = name.into();
    }
    object("apps/v1", kind, name, json!({"spec": spec}))
}

/// `verbs` and `resources` are split at white space.
pub fn rule(verbs: &str, group: &str, resources: &str) -> Value {
    let words = |list: &str| list.split_whitespace().map(Value::from).collect::<Value>();
    json!({"apiGroups": [group], "resources": words(resources), "verbs": words(verbs)})
}

pub fn named(mut rule: Value, name: &str) -> Value {
    rule["resourceNames"] = json!([name]);
    rule
}

fn rbac(kind: &str, name: &str, body: Value) -> Value {
    object(&format!("{RBAC}/v1"), kind, name, body)
}

pub fn role(name: &str, rules: &[Value]) -> Value {
    rbac("Role", name, json!({"rules": rules}))
}

pub fn cluster_role(name: &str, rules: &[Value]) -> Value {
    rbac("ClusterRole", name, json!({"rules": rules}))
}

/// It gathers the ClusterRoles that have `label` set to `yes`.
pub fn aggregated_role(name: &str, label: &str) -> Value {
    rbac(
        "ClusterRole",
        name,
        json!({"aggregationRule": {"clusterRoleSelectors": [{"matchLabels": {label: "yes"}}]}}),
    )
}

pub fn account_subject(namespace: &str, name: &str) -> Value {
    json!({"kind": "ServiceAccount", "namespace": namespace, "name": name})
}

/// A `User` or a `Group`.
pub fn subject(kind: &str, name: &str) -> Value {
    json!({"apiGroup": RBAC, "kind": kind, "name": name})
}

fn binding(kind: &str, name: &str, role: &Value, subject: &Value) -> Value {
    let role_ref =
        json!({"apiGroup": RBAC, "kind": role["kind"], "name": role["metadata"]["name"]});
    rbac(
        kind,
        name,
        json!({"roleRef": role_ref, "subjects": [subject]}),
    )
}

pub fn role_binding(name: &str, role: &Value, subject: &Value) -> Value {
    binding("RoleBinding", name, role, subject)
}

pub fn cluster_role_binding(name: &str, role: &Value, subject: &Value) -> Value {
    binding("ClusterRoleBinding", name, role, subject)
}

/// A CRD of version `v1`. `scope` is `Namespaced` or `Cluster`.
pub fn crd(group: &str, kind: &str, plural: &str, scope: &str) -> Value {
    let schema = json!({"openAPIV3Schema": {"type": "object"}});
    let spec = json!({
        "group": group, "scope": scope, "names": {"kind": kind, "plural": plural},
        "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
    });
    object(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        &format!("{plural}.{group}"),
        json!({"spec": spec}),
    )
}

/// As [`crd`], but it accepts any content and has a status.
pub fn open_crd(group: &str, kind: &str, plural: &str, scope: &str) -> Value {
    let mut crd = crd(group, kind, plural, scope);
    let version = &mut crd["spec"]["versions"][0];
    version["schema"]["openAPIV3Schema"]["x-kubernetes-preserve-unknown-fields"] = true.into();
    version["subresources"] = json!({"status": {}});
    crd
}

/// The CRD of [`kettle`].
pub fn kettle_definition(group: &str) -> Value {
    crd(group, "Kettle", "kettles", "Namespaced")
}

pub fn kettle(group: &str, name: &str) -> Value {
    object(&format!("{group}/v1"), "Kettle", name, json!({}))
}

/// A policy that matches no request and takes a ConfigMap as its parameter.
pub fn admission_policy(name: &str) -> Value {
    let nothing = json!({"apiGroups": ["none.example.com"], "apiVersions": ["v1"], "resources": ["nothings"], "operations": ["CREATE"]});
    let spec = json!({
        "paramKind": {"apiVersion": "v1", "kind": "ConfigMap"},
        "matchConstraints": {"resourceRules": [nothing]},
        "validations": [{"expression": "true"}],
    });
    object(
        "admissionregistration.k8s.io/v1",
        "ValidatingAdmissionPolicy",
        name,
        json!({"spec": spec}),
    )
}

pub fn admission_policy_binding(name: &str, policy: &str, mut parameter: Value) -> Value {
    parameter["parameterNotFoundAction"] = "Allow".into();
    let spec = json!({"policyName": policy, "validationActions": ["Audit"], "paramRef": parameter});
    object(
        "admissionregistration.k8s.io/v1",
        "ValidatingAdmissionPolicyBinding",
        name,
        json!({"spec": spec}),
    )
}
