//! A ClusterServiceVersion (CSV) as the objects that OLM v0 makes of it. This follows OLM's source.

mod csv;
mod rbac;
mod targets;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::model::{Finding, Object, Text};
use csv::{OwnedCrd, Spec};

const GROUP: &str = "operators.coreos.com";

/// What the tools that build a bundle write where a namespace would be.
const PLACEHOLDER: &str = "placeholder";

pub struct Placement<'a> {
    /// Where an operator is installed, unless its CSV names a namespace.
    pub namespace: &'a str,
    /// What it watches. If none are given, an OperatorGroup in the input says, or else it watches all.
    pub targets: &'a [Text],
}

/// How a CSV gets into the cluster.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// OLM installs it from a bundle.
    Subscribed,
    /// Helm or kubectl writes it like any other object.
    Applied,
}

#[derive(Default)]
pub struct Expansion {
    pub objects: Vec<Arc<Object>>,
    /// Stand-ins for the CRDs that the CSV owns and that are not beside it. A CSV does not give their scope.
    pub implied_crds: Vec<Arc<Object>>,
    pub findings: Vec<Finding>,
    pub notes: Vec<String>,
}

pub fn is_csv(object: &Object) -> bool {
    object.is(GROUP, "ClusterServiceVersion")
}

/// OLM puts each object of a bundle in the namespace that it installs in, whichever one the object names.
fn moved_out_of_its_bundle(object: &Arc<Object>) -> Arc<Object> {
    let mut object = object.clone();
    let namespace = &object.metadata.namespace;
    if object.in_bundle && !namespace.is_empty() || is_csv(&object) && namespace == PLACEHOLDER {
        Arc::make_mut(&mut object).metadata.namespace = Text::default();
    }
    object
}

/// Each object where OLM would put it, with what comes of it. Nothing comes of any but a CSV.
pub fn expand_all(
    objects: &[Arc<Object>],
    origin_of: impl Fn(&Object) -> Origin,
    placement: &Placement<'_>,
) -> Result<Vec<(Arc<Object>, Expansion)>> {
    let all: Vec<Arc<Object>> = objects.iter().map(moved_out_of_its_bundle).collect();
    let with_expansion = |object: &Arc<Object>| {
        let expansion = if is_csv(object) {
            expand(object, origin_of(object), &all, placement)?
        } else {
            Expansion::default()
        };
        Ok((object.clone(), expansion))
    };
    all.iter().map(with_expansion).collect()
}

/// What comes of one CSV. `beside` is the whole input.
fn expand(
    csv: &Object,
    origin: Origin,
    beside: &[Arc<Object>],
    placement: &Placement<'_>,
) -> Result<Expansion> {
    let mut expansion = Expansion::default();
    // OLM leaves a copy in each target namespace, which starts nothing.
    if csv.metadata.labels.contains_key("olm.copiedFrom") {
        return Ok(expansion);
    }
    let place = || {
        format!(
            "{}: {}",
            csv.location.clone().unwrap_or_default(),
            csv.label()
        )
    };
    let spec = Spec::of(csv).with_context(place)?;
    let home = csv.namespace_or(placement.namespace);
    let targets = targets::choose(csv, &spec, origin, beside, placement, &mut expansion);
    let operator = rbac::Operator {
        csv,
        spec: &spec,
        home,
        default_namespace: placement.namespace,
    };
    expansion.findings.extend(operator.fault());

    let mut values = operator.rbac(&targets, beside).with_context(place)?;
    let is_given = |account: &str| {
        beside.iter().any(|other| {
            other.is("", "ServiceAccount")
                && other.metadata.name == account
                && other.namespace_or(placement.namespace) == home
        })
    };
    for account in spec
        .accounts()
        .into_iter()
        .filter(|account| *account != "default" && !is_given(account))
    {
        values.push(json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": account, "namespace": home}}));
    }
    for deployment in &spec.install.spec.deployments {
        let metadata = json!({"name": deployment.name, "namespace": home});
        let spec = with_targets(deployment.spec.clone(), &targets);
        values.push(json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec}));
    }
    let made = |value: &Value| -> Result<Arc<Object>> {
        let mut object = Object::new(value).with_context(place)?;
        object.location.clone_from(&csv.location);
        object.chart_file.clone_from(&csv.chart_file);
        Ok(Arc::new(object))
    };
    expansion.objects = values.iter().map(made).collect::<Result<_>>()?;
    expansion.implied_crds = implied_crds(&spec.customresourcedefinitions.owned)
        .iter()
        .map(made)
        .collect::<Result<_>>()?;
    if origin == Origin::Applied && !spec.accounts().is_empty() {
        expansion.notes.push(format!(
            "the permissions in {} are taken as granted, but OLM grants them only through a Subscription; a CSV that \
             is applied directly stays Pending until its accounts hold them",
            csv.label()
        ));
    }
    Ok(expansion)
}

/// OLM tells an operator what to watch by an annotation on its pods.
fn with_targets(mut deployment_spec: Value, targets: &[Text]) -> Value {
    let mut place = &mut deployment_spec;
    for key in [
        "template",
        "metadata",
        "annotations",
        "olm.targetNamespaces",
    ] {
        if !place.is_object() && !place.is_null() {
            return deployment_spec;
        }
        place = &mut place[key];
    }
    *place = targets.join(",").into();
    deployment_spec
}

/// A CSV has one entry for each version of a CRD.
fn implied_crds(owned: &[OwnedCrd]) -> Vec<Value> {
    let mut crds: BTreeMap<&str, Value> = BTreeMap::new();
    for entry in owned {
        let (plural, group) = entry.name.split_once('.').unwrap_or((&entry.name, ""));
        let crd = crds.entry(&entry.name).or_insert_with(|| {
            json!({
                "apiVersion": "apiextensions.k8s.io/v1",
                "kind": "CustomResourceDefinition",
                "metadata": {"name": entry.name},
                "spec": {"group": group, "scope": "Namespaced", "names": {"plural": plural, "kind": entry.kind}, "versions": []},
            })
        });
        if let Some(versions) = crd["spec"]["versions"].as_array_mut() {
            versions.push(json!({"name": entry.version, "subresources": {"status": {}}}));
        }
    }
    crds.into_values().collect()
}
