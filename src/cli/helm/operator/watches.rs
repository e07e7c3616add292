//! A Helm operator's `watches.yaml`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Selector, SelectorExt};
use serde_json::Value;

use crate::input::{display_name, read_text, yaml};
use crate::limits;
use crate::model::{Location, Object};

const KEYS: [&str; 9] = [
    "group",
    "version",
    "kind",
    "chart",
    "watchDependentResources",
    "overrideValues",
    "selector",
    // These two change when and how the operator compares, and none of its permissions.
    "reconcilePeriod",
    "dryRunOption",
];

pub struct Watch {
    /// An object with only its `apiVersion`, `kind` and location.
    pub kind: Object,
    pub chart: PathBuf,
    pub watches_dependents: bool,
    /// As they are written, with variables and templates.
    pub overrides: BTreeMap<String, String>,
    pub location: Location,
    selector: Selector,
}

pub fn load(path: &Path) -> Result<Vec<Watch>> {
    let file = display_name(path);
    let text = read_text(path, limits::MANIFEST_BYTES)?;
    let document = yaml::single(&text, &file)?;
    let Some(entries) = document.as_array().filter(|entries| !entries.is_empty()) else {
        bail!("{file} is not a list of watches");
    };
    let keys = yaml::documents(&text, &file)
        .flatten()
        .find(|document| document.value.is_array())
        .map(|document| document.keys());
    let folder = path.parent().unwrap_or(Path::new(""));
    let mut watches: Vec<Watch> = Vec::new();
    for (index, entry) in entries.iter().enumerate() {
        let found = keys
            .as_ref()
            .and_then(|keys| keys.location(&[&index.to_string()]));
        let location = found.unwrap_or_else(|| Location {
            file: file.clone(),
            line: 0,
        });
        let watch = Watch::read(entry, folder, &location).with_context(|| location.to_string())?;
        ensure!(
            !watches.iter().any(|earlier| earlier.is_for(&watch.kind)),
            "{location}: {} is watched twice, and the operator would not start",
            watch.kind.kind
        );
        watches.push(watch);
    }
    Ok(watches)
}

/// The watch under which the operator reconciles the resource.
pub fn find<'a>(watches: &'a [Watch], resource: &Object) -> Result<&'a Watch> {
    let Some(watch) = watches.iter().find(|watch| watch.is_for(resource)) else {
        let spell = |object: &Object| format!("{} of {}", object.kind, object.api_version);
        let watched: Vec<String> = watches.iter().map(|watch| spell(&watch.kind)).collect();
        bail!(
            "{}: no watch is for {}; the operator watches {}",
            resource.location.clone().unwrap_or_default(),
            spell(resource),
            watched.join(", ")
        );
    };
    ensure!(
        watch.selector.matches(&resource.metadata.labels),
        "{}: the selector does not match the labels of {}, so the operator would ignore it",
        watch.location,
        resource.label()
    );
    Ok(watch)
}

impl Watch {
    fn read(entry: &Value, folder: &Path, location: &Location) -> Result<Self> {
        let fields = entry.as_object().context("this watch is not a map")?;
        let name = required(entry, "kind")?;
        if let Some(key) = ["role", "playbook"]
            .into_iter()
            .find(|key| fields.contains_key(*key))
        {
            bail!(
                "the watch of {name} has a {key}, so it is an Ansible operator's, whose needs take a --template"
            );
        }
        if let Some(key) = fields.keys().find(|key| !KEYS.contains(&key.as_str())) {
            bail!(
                "the watch of {name} has the unknown key {key}; the keys are {}",
                KEYS.join(", ")
            );
        }
        let mut kind = Object::default();
        kind.kind = name.into();
        let version = required(entry, "version")?;
        kind.api_version = match text(&entry["group"]).context("group")?.as_str() {
            "" => version.into(),
            group => format!("{group}/{version}").into(),
        };
        kind.location = Some(location.clone());

        // Helm would take a path that does not exist for the name of a remote chart.
        let chart = folder.join(required(entry, "chart")?);
        ensure!(
            chart.join("Chart.yaml").is_file(),
            "the chart {} has no Chart.yaml; its path is relative to this file",
            chart.display()
        );
        let watches_dependents = match entry["watchDependentResources"] {
            Value::Null => true,
            Value::Bool(is_on) => is_on,
            _ => bail!("watchDependentResources is neither true nor false"),
        };
        Ok(Self {
            kind,
            chart,
            watches_dependents,
            overrides: overrides(&entry["overrideValues"])?,
            location: location.clone(),
            selector: selector(&entry["selector"])?,
        })
    }

    fn is_for(&self, object: &Object) -> bool {
        self.kind.api_version == object.api_version && self.kind.kind == object.kind
    }
}

fn required<'a>(entry: &'a Value, key: &str) -> Result<&'a str> {
    let value = entry[key].as_str().filter(|value| !value.is_empty());
    value.with_context(|| format!("this watch has no {key}"))
}

/// The operator reads any scalar into a string.
fn text(value: &Value) -> Result<String> {
    Ok(match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Bool(_) | Value::Number(_) => value.to_string(),
        Value::Array(_) | Value::Object(_) => bail!("expected a string, not a list or a map"),
    })
}

fn overrides(value: &Value) -> Result<BTreeMap<String, String>> {
    let mut overrides = BTreeMap::new();
    if value.is_null() {
        return Ok(overrides);
    }
    for (key, value) in value.as_object().context("overrideValues is not a map")? {
        let value = text(value).with_context(|| format!("the override {key}"))?;
        overrides.insert(key.clone(), value);
    }
    Ok(overrides)
}

fn selector(value: &Value) -> Result<Selector> {
    if value.is_null() {
        return Ok(Selector::default());
    }
    let invalid = || anyhow!("selector is not a valid map of matchLabels and matchExpressions");
    let mut keys = value.as_object().ok_or_else(invalid)?.keys();
    if keys.any(|key| key != "matchLabels" && key != "matchExpressions") {
        return Err(invalid());
    }
    let selector: LabelSelector = serde_json::from_value(value.clone()).map_err(|_| invalid())?;
    selector.try_into().map_err(|_| invalid())
}
