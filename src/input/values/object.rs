//! Where a Kubernetes object keeps the values that it stands for.

use anyhow::{Result, bail, ensure};
use serde_json::{Map, Value};

use crate::model::lenient::string;
use crate::model::split_api_version;

/// The keys of an object that never hold values.
const ENVELOPE: [&str; 4] = ["apiVersion", "kind", "metadata", "status"];
const VALUES_FILE: &str = "values.yaml";

/// The steps from the object to a field.
pub type Path = Vec<&'static str>;

pub enum Holds {
    /// Its own settings: its `spec`, or the keys that it has in place of one.
    Settings(Value),
    /// Values for something else. The object itself is no input.
    Cargo(Cargo),
    /// Nothing to use as values. That is an error, with this cause, unless it only accompanies another object.
    Nothing(String),
}

#[derive(Default)]
pub struct Cargo {
    /// A map of values, or the text of a values file.
    pub values: Option<Path>,
    /// Argo CD's list of `--set` flags.
    pub parameters: Option<Path>,
}

pub fn is_object(value: &Value) -> bool {
    value["apiVersion"].is_string() && value["kind"].is_string()
}

/// Whether it is a named object with a `spec`, but for its `apiVersion` or its `kind`.
pub fn lacks_its_type(value: &Value) -> bool {
    let has_half = value["apiVersion"].is_string() != value["kind"].is_string();
    has_half && value["spec"].is_object() && value["metadata"]["name"].is_string()
}

pub fn at<'a>(object: &'a Value, path: &[&str]) -> &'a Value {
    path.iter()
        .fold(object, |parent, step| match step.parse::<usize>() {
            Ok(index) => &parent[index],
            Err(_) => &parent[step],
        })
}

/// `is_accompanying` says that another object in the same file has a `spec`.
pub fn holds(object: &Value, is_accompanying: bool) -> Result<Holds> {
    let (group, _) = split_api_version(string(&object["apiVersion"]));
    let kind = string(&object["kind"]);
    let no_values = || Holds::Nothing(format!("a {kind} holds no values"));
    match (group, kind) {
        ("", "ConfigMap") => config_map(object, is_accompanying),
        ("", "Secret") => secret(object),
        ("helm.toolkit.fluxcd.io" | "helm.fluxcd.io", "HelmRelease") => helm_release(object),
        ("argoproj.io", "Application") => application(object),
        ("source.toolkit.fluxcd.io", _) => Ok(no_values()),
        ("argoproj.io", "ApplicationSet")
        | ("kustomize.toolkit.fluxcd.io" | "kustomize.config.k8s.io", _)
        | ("helm.cattle.io" | "helm.crossplane.io" | "helm.m.crossplane.io", _)
        | ("bitnami.com", "SealedSecret")
        | ("external-secrets.io", "ExternalSecret") => Ok(Holds::Nothing(format!(
            "the values in a {kind} cannot be read; give them as a file of their own"
        ))),
        _ if is_accompanying && object["spec"].is_null() && is_built_in(group) => Ok(no_values()),
        _ => settings(object).map(Holds::Settings),
    }
}

fn is_built_in(group: &str) -> bool {
    !group.contains('.') || group.ends_with(".k8s.io")
}

fn settings(object: &Value) -> Result<Value> {
    // What a server has stored is what the operator sees, so a key beside its spec is no slip.
    if object["metadata"]["uid"].is_string() && object["spec"].is_object() {
        return Ok(object["spec"].clone());
    }
    let fields = object.as_object().into_iter().flatten();
    let others: Map<String, Value> = fields
        .filter(|(key, _)| *key != "spec" && !ENVELOPE.contains(&key.as_str()))
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect();
    let is_like_spec = |key: &&String| strsim::osa_distance(&key.to_lowercase(), "spec") <= 1;
    if let Some(key) = others.keys().find(is_like_spec) {
        bail!("the key {key} is not read; the values of an object are under spec");
    }
    match (object.get("spec"), others.keys().next()) {
        (Some(_), Some(key)) => {
            bail!("the key {key} is beside spec, where it is not read; indent it under spec")
        }
        (Some(spec @ Value::Object(_)), None) => Ok(spec.clone()),
        (Some(Value::Null), None) => Ok(others.into()),
        (Some(_), None) => bail!("spec must be a map"),
        // A chart may well have values named kind and apiVersion.
        (None, Some(_)) if object["metadata"]["name"].is_null() => Ok(object.clone()),
        (None, _) => Ok(others.into()),
    }
}

fn is_file_of_values(key: &str) -> bool {
    key == "values"
        || [".yaml", ".yml", ".json"]
            .iter()
            .any(|ending| key.ends_with(ending))
}

fn keys(map: &Value) -> impl Iterator<Item = &str> {
    map.as_object()
        .into_iter()
        .flat_map(Map::keys)
        .map(String::as_str)
}

fn is_set(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
        _ => true,
    }
}

fn refuse_other_keys(object: &Value, known: &[&str]) -> Result<()> {
    let is_known = |key: &&str| ENVELOPE.contains(key) || known.contains(key);
    match keys(object).find(|key| !is_known(key)) {
        Some(key) => bail!(
            "the key {key} is not read; the values are under {}",
            known[0]
        ),
        None => Ok(()),
    }
}

fn carrying(path: Path) -> Holds {
    Holds::Cargo(Cargo {
        values: Some(path),
        parameters: None,
    })
}

fn config_map(object: &Value, is_accompanying: bool) -> Result<Holds> {
    refuse_other_keys(object, &["data", "binaryData", "immutable"])?;
    let (data, binary_data) = (&object["data"], &object["binaryData"]);
    if data.get(VALUES_FILE).is_some() {
        return Ok(carrying(vec!["data", VALUES_FILE]));
    }
    ensure!(
        binary_data.get(VALUES_FILE).is_none(),
        "{VALUES_FILE} is in binaryData; save it as UTF-8"
    );
    let file = keys(data)
        .find(|key| is_file_of_values(key))
        .or(keys(binary_data).next());
    Ok(match file {
        Some(key) => Holds::Nothing(format!("the key {key} is not read; name it {VALUES_FILE}")),
        None if is_accompanying => Holds::Nothing(format!("the ConfigMap has no {VALUES_FILE}")),
        None if data.is_null() => Holds::Cargo(Cargo::default()),
        None => carrying(vec!["data"]),
    })
}

/// A template can print its values, so none is taken from a Secret.
fn secret(object: &Value) -> Result<Holds> {
    let cause = "no values are read from a Secret; give its decoded content as a file";
    let mut names = keys(&object["data"]).chain(keys(&object["stringData"]));
    ensure!(!names.any(|name| name == VALUES_FILE), cause);
    Ok(Holds::Nothing(cause.into()))
}

fn refuse_references(object: &Value, paths: &[Path]) -> Result<()> {
    match paths.iter().find(|path| is_set(at(object, path))) {
        Some(path) => bail!(
            "{} names values that are not in this file; give what `helm get values` prints",
            path.join(".")
        ),
        None => Ok(()),
    }
}

fn helm_release(object: &Value) -> Result<Holds> {
    settings(object)?;
    let references = [
        vec!["spec", "valuesFrom"],
        vec!["spec", "valueFileSecrets"],
        vec!["spec", "chart", "spec", "valuesFiles"],
        vec!["spec", "chart", "spec", "valuesFile"],
    ];
    refuse_references(object, &references)?;
    let values = Some(vec!["spec", "values"]).filter(|path| is_set(at(object, path)));
    Ok(Holds::Cargo(Cargo {
        values,
        parameters: None,
    }))
}

fn application(object: &Value) -> Result<Holds> {
    settings(object)?;
    let source = match object["spec"]["sources"].as_array().map_or(0, Vec::len) {
        0 => vec!["spec", "source"],
        1 => vec!["spec", "sources", "0"],
        _ => bail!("the Application has several sources; give the values of one as a file"),
    };
    let is_chart = ["chart", "helm"]
        .iter()
        .any(|key| is_set(&at(object, &source)[key]));
    ensure!(
        is_chart,
        "the Application names no chart, and has no Helm values"
    );
    let helm = |field: &'static str| [&source[..], &["helm", field]].concat();
    refuse_references(object, &[helm("valueFiles"), helm("fileParameters")])?;
    let given = |field| Some(helm(field)).filter(|path| is_set(at(object, path)));
    Ok(Holds::Cargo(Cargo {
        // Argo CD does not merge the two.
        values: given("valuesObject").or_else(|| given("values")),
        parameters: given("parameters"),
    }))
}
