//! A ClusterServiceVersion as the objects that OLM makes of it.

use std::sync::Arc;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::model::lenient::{or_default, typed};
use crate::model::{Code, Finding, Object, RBAC_GROUP, Text};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Strategy {
    #[serde(deserialize_with = "or_default")]
    permissions: Vec<Grant>,
    #[serde(deserialize_with = "or_default")]
    cluster_permissions: Vec<Grant>,
    #[serde(deserialize_with = "or_default")]
    deployments: Vec<Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Grant {
    service_account_name: Option<String>,
    #[serde(default, deserialize_with = "or_default")]
    rules: Vec<Value>,
}

impl Grant {
    fn account(&self) -> &str {
        self.service_account_name
            .as_deref()
            .filter(|name| !name.is_empty())
            .unwrap_or("default")
    }
}

pub struct Placement<'a> {
    /// Where the operator is installed.
    pub namespace: &'a str,
    /// What it watches; none means all.
    pub targets: &'a [Text],
    /// Whether to add the CRDs that a ClusterServiceVersion owns and that were not given beside it.
    pub imply_definitions: bool,
}

/// Replaces each ClusterServiceVersion among `objects`.
pub fn expand(
    objects: Vec<Arc<Object>>,
    placement: &Placement<'_>,
    findings: &mut Vec<Finding>,
) -> Result<Vec<Arc<Object>>> {
    let (versions, mut others): (Vec<_>, Vec<_>) = objects
        .into_iter()
        .partition(|object| object.is("operators.coreos.com", "ClusterServiceVersion"));
    // OLM creates definitions first and bindings last, whatever the files are called.
    let rank =
        |object: &Arc<Object>| (object.defined_apis().is_empty(), object.binding().is_some());
    for version in &versions {
        let body = version.body();
        let place = || version.location.clone().unwrap_or_default().to_string();
        findings.extend(unsupported_mode(&body, placement).map(|finding| finding.about(version)));
        let mut made = objects_of(&version.metadata.name, &body, placement).with_context(place)?;
        made.extend(owned_definitions(&body).filter(|_| placement.imply_definitions));
        for value in made {
            let mut object = Object::new(&value).with_context(place)?;
            object.location.clone_from(&version.location);
            let is_given = ["ServiceAccount", "CustomResourceDefinition"]
                .contains(&object.kind.as_str())
                && others.iter().any(|other| other.label() == object.label());
            others.extend((!is_given).then(|| Arc::new(object)));
        }
        others.sort_by_key(rank);
    }
    Ok(others)
}

fn objects_of(name: &str, version: &Value, placement: &Placement<'_>) -> Result<Vec<Value>> {
    let strategy: Strategy =
        typed(&version["spec"]["install"]["spec"]).context("spec.install.spec")?;
    let home = placement.namespace;
    let mut objects = Vec::new();
    let mut grant = |label: String, account: &str, namespace: &str, rules: &[Value]| {
        let kind = if namespace.is_empty() {
            "ClusterRole"
        } else {
            "Role"
        };
        let (api_version, metadata) = (
            format!("{RBAC_GROUP}/v1"),
            json!({"name": label, "namespace": namespace}),
        );
        objects.push(
            json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "rules": rules}),
        );
        objects.push(json!({
            "apiVersion": api_version, "kind": format!("{kind}Binding"), "metadata": metadata,
            "roleRef": {"apiGroup": RBAC_GROUP, "kind": kind, "name": label},
            "subjects": [{"kind": "ServiceAccount", "name": account, "namespace": home}],
        }));
    };
    for (index, entry) in strategy.cluster_permissions.iter().enumerate() {
        grant(
            format!("{name}-cluster-permissions-{index}"),
            entry.account(),
            "",
            &entry.rules,
        );
    }
    for (index, entry) in strategy.permissions.iter().enumerate() {
        let label = format!("{name}-permissions-{index}");
        let copies = placement
            .targets
            .iter()
            .map(Text::as_str)
            .filter(|target| *target != home);
        std::iter::once(home)
            .chain(copies)
            .for_each(|namespace| grant(label.clone(), entry.account(), namespace, &entry.rules));
        if placement.targets.is_empty() {
            let namespaces = json!({"apiGroups": [""], "resources": ["namespaces"], "verbs": ["get", "list", "watch"]});
            grant(
                label,
                entry.account(),
                "",
                &[entry.rules.as_slice(), &[namespaces]].concat(),
            );
        }
    }
    let mut accounts: Vec<&str> = strategy
        .permissions
        .iter()
        .chain(&strategy.cluster_permissions)
        .map(Grant::account)
        .collect();
    accounts.sort_unstable();
    accounts.dedup();
    for account in &accounts {
        let condition = json!({
            "apiGroups": ["operators.coreos.com"], "resources": ["operatorconditions"], "resourceNames": [name],
            "verbs": ["get", "update", "patch"],
        });
        grant(
            format!("{name}-condition-{account}"),
            account,
            home,
            &[condition],
        );
    }
    let own = |api_version: &str, kind: &str, name: Value| json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": home}});
    objects.extend(
        accounts
            .iter()
            .filter(|name| **name != "default")
            .map(|name| own("v1", "ServiceAccount", json!(name))),
    );
    for deployment in &strategy.deployments {
        let mut object = own("apps/v1", "Deployment", deployment["name"].clone());
        object["spec"] = deployment["spec"].clone();
        objects.push(object);
    }
    Ok(objects)
}

fn owned_definitions(version: &Value) -> impl Iterator<Item = Value> {
    version["spec"]["customresourcedefinitions"]["owned"].as_array().into_iter().flatten().filter_map(|owned| {
        let (plural, group) = owned["name"].as_str()?.split_once('.')?;
        Some(json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": owned["name"]},
            "spec": {
                "group": group, "names": {"plural": plural, "kind": owned["kind"]},
                "versions": [{"name": owned["version"], "subresources": {"status": {}}}],
            },
        }))
    })
}

fn unsupported_mode(version: &Value, placement: &Placement<'_>) -> Option<Finding> {
    let mode = match placement.targets {
        [] => "AllNamespaces",
        [only] if only == placement.namespace => "OwnNamespace",
        [_] => "SingleNamespace",
        _ => "MultiNamespace",
    };
    let modes = version["spec"]["installModes"].as_array()?;
    let is_supported = modes
        .iter()
        .any(|entry| entry["type"] == mode && entry["supported"] == true);
    (!is_supported).then(|| {
        Finding::error(
            Code::InstallMode,
            format!("the ClusterServiceVersion does not support the install mode {mode}"),
        )
        .with_hint("change --target-namespaces")
    })
}
