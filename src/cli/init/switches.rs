//! Finds the values that switch a chart's RBAC off, by rendering with each one flipped: a boolean to its opposite, and a
//! string to another.
//!
//! A value is a switch if flipping it takes bindings from a workload and changes nothing but RBAC. The hook fails on any
//! gap, so it must also leave a workload with no binding at all, or be named for roles. Other such values, like a
//! `clusterAdmin`, are the user's choice of how much the workload may do.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::Result;
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::Value;

use super::files;
use super::trial::{Flips, Trial, Trials};
use crate::cli::helm::chart::ChartText;
use crate::cli::helm::parallel_renders;
use crate::cli::helm::switches::comparison::Noise;
use crate::cli::helm::switches::settings::Settings;
use crate::cli::helm::switches::suspects;
use crate::model::{Object, pattern};

/// The value that has the RBAC on, by its dotted path.
pub type Switches = BTreeMap<String, Value>;

/// A name, and also how a string that chooses a mode says "no RBAC".
const OTHER_STRING: &str = "none";

#[derive(Default)]
pub struct Found {
    pub switches: Switches,
    /// Strings that can switch the RBAC off, but whose other values the hook must not override.
    pub uncovered: Vec<String>,
}

#[derive(PartialEq, Eq)]
enum Effect {
    SwitchesRbacOff,
    /// It may still be a switch with other values.
    None,
    Other,
}

/// `texts` are the templates with RBAC or a workload. Also returns the render with the most components on.
pub async fn find(trials: &Trials<'_>, texts: &[String]) -> Result<(Found, Trial)> {
    let (components, widest) = with_components_on(trials, &as_rbac(trials, texts)).await?;
    let mut noise = Noise::default();
    if let Ok(again) = trials.render(&components).await? {
        noise.learn(&without_accounts(&widest), &without_accounts(&again));
    }
    let binding = texts.iter().filter(|text| files::may_bind(text));
    let mut candidates = candidates(&as_rbac(trials, binding), &widest);
    candidates.retain(|path, value| {
        !components.contains_key(path) && (*value != false || !is_component(path))
    });

    let mut found = Found::default();
    for (path, value, flipped) in flip_each(trials, &components, candidates).await? {
        let is_on = value == true;
        let mut effect = flipped.map_or(Effect::None, |flipped| {
            effect(&path, is_on, &widest, &flipped, &noise)
        });
        if effect == Effect::None && is_on && is_named_as_a_switch(&path) {
            effect = effect_when_enabled(trials, &components, &path, &widest, &noise).await?;
        }
        if effect != Effect::SwitchesRbacOff {
            continue;
        }
        if value.is_boolean() || value == "" && !is_compared(&path, texts) {
            found.switches.insert(path.join("."), value);
        } else {
            found.uncovered.push(path.join("."));
        }
    }
    Ok((found, widest))
}

/// A string that a template compares with others chooses a mode. Any other only says whether a name was given.
fn is_compared(path: &[String], texts: &[String]) -> bool {
    let end = regex::escape(&path[path.len().saturating_sub(2)..].join("."));
    let word = r#""[^"]+""#;
    let comparison = pattern(&format!(
        r"\b(?:eq|ne)\s+(?:{word}\s+[^}}]*?\.{end}\b|[^}}]*?\.{end}\b[^}}\s]*\s+{word})|\bhas\s+\S*\.{end}\b"
    ));
    texts.iter().any(|text| comparison.is_match(text))
}

/// For a value that is named as a switch and does nothing. It is tried with the features above it on, as `sso.enabled`
/// is above `sso.rbac.enabled`. If it still does nothing, its name decides: it acts with values that were not tried.
async fn effect_when_enabled(
    trials: &Trials<'_>,
    components: &Flips,
    path: &[String],
    widest: &Trial,
    noise: &Noise,
) -> Result<Effect> {
    let mut flips = components.clone();
    let mut values = &widest.values;
    for (depth, key) in path.iter().enumerate() {
        if values["enabled"] == false {
            flips.insert([&path[..depth], &["enabled".into()]].concat(), true.into());
        }
        values = &values[key];
    }
    if flips.len() > components.len() {
        let on = trials.render(&flips).await?;
        flips.insert(path.to_vec(), false.into());
        if let (Ok(on), Ok(off)) = (on, trials.render(&flips).await?)
            && effect(path, true, &on, &off, noise) == Effect::Other
        {
            return Ok(Effect::Other);
        }
    }
    Ok(Effect::SwitchesRbacOff)
}

/// A component that is off by default may have a switch of its own, and components of its own.
async fn with_components_on(trials: &Trials<'_>, text: &ChartText) -> Result<(Flips, Trial)> {
    let (mut on, mut widest) = (Flips::new(), trials.defaults().await?);
    let mut tried = BTreeSet::new();
    loop {
        let mut off = candidates(text, &widest);
        off.retain(|path, value| {
            *value == false && is_component(path) && tried.insert(path.clone())
        });
        let before = on.len();
        for (path, _, flipped) in flip_each(trials, &on, off).await? {
            if !flipped.is_some_and(|flipped| adds_workloads(&widest, &flipped, false)) {
                continue;
            }
            let mut more = on.clone();
            more.insert(path, true.into());
            if let Ok(wider) = trials.render(&more).await?
                && adds_workloads(&widest, &wider, true)
            {
                (on, widest) = (more, wider);
            }
        }
        if on.len() == before {
            return Ok((on, widest));
        }
    }
}

fn adds_workloads(before: &Trial, after: &Trial, must_keep_all: bool) -> bool {
    let (before, after) = (before.workloads(), after.workloads());
    after.keys().any(|workload| !before.contains_key(workload))
        && (!must_keep_all || before.keys().all(|workload| after.contains_key(workload)))
}

async fn flip_each(
    trials: &Trials<'_>,
    base: &Flips,
    values: Flips,
) -> Result<Vec<(Vec<String>, Value, Option<Trial>)>> {
    let flip = async |(path, value): (Vec<String>, Value)| {
        let mut flips = base.clone();
        let other = match value {
            Value::Bool(value) => Value::Bool(!value),
            _ => OTHER_STRING.into(),
        };
        flips.insert(path.clone(), other);
        Ok((path, value, trials.render(&flips).await?.ok()))
    };
    stream::iter(values)
        .map(flip)
        .buffered(parallel_renders())
        .try_collect()
        .await
}

/// The chart's text, in which these templates count as holding RBAC though they may not spell out a kind.
fn as_rbac<'a>(trials: &Trials<'_>, templates: impl IntoIterator<Item = &'a String>) -> ChartText {
    let mut text = ChartText::default();
    text.files.clone_from(&trials.text.files);
    for (index, template) in templates.into_iter().enumerate() {
        text.files.insert(
            format!("templates/{index}"),
            format!("kind: Role\n{template}"),
        );
    }
    text
}

/// The booleans and strings that the chart's text ties to its RBAC.
fn candidates(text: &ChartText, trial: &Trial) -> Flips {
    let settings = Settings::new(trial.values.clone(), &Value::Null).changed;
    let at = |path: &[String]| path.iter().fold(&trial.values, |values, key| &values[key]);
    let is_plain = |key: &String| key.chars().all(|c| c.is_alphanumeric() || "-_".contains(c));
    let mut candidates = Flips::new();
    for index in suspects::among(&settings, text) {
        let path = &settings[index].path;
        // Helm copies the globals into each subchart's values.
        let global = path.iter().position(|key| key == "global");
        let is_a_copy = global.is_some_and(|start| start > 0 && !at(&path[start..]).is_null());
        let value = match at(path) {
            Value::Null => "".into(),
            value @ (Value::Bool(_) | Value::String(_)) => value.clone(),
            Value::Number(_) | Value::Array(_) | Value::Object(_) => continue,
        };
        // Every object's name follows these, so to try them would only cost renders.
        let renames = path.last().is_some_and(|key| key.ends_with("Override"));
        if path.iter().all(is_plain) && !is_a_copy && !renames {
            candidates.insert(path.clone(), value);
        }
    }
    candidates
}

fn effect(path: &[String], value: bool, on: &Trial, flipped: &Trial, noise: &Noise) -> Effect {
    let change = noise.compare(&without_accounts(flipped), &without_accounts(on));
    if change.does_more_than_add_rbac {
        return Effect::Other;
    }
    if !change.touches_rbac {
        return Effect::None;
    }
    let roles = on.rbac();
    let after = flipped.bindings(&roles);
    let is_switch = on.bindings(&roles).iter().any(|(workload, before)| {
        after.get(workload).is_some_and(|left| {
            left.len() < before.len() && (left.is_empty() || value && is_named_as_a_switch(path))
        })
    });
    if is_switch {
        Effect::SwitchesRbacOff
    } else {
        Effect::Other
    }
}

/// A switch may also rename the ServiceAccount, or remove it so that the pods fall back to `default`.
fn without_accounts(trial: &Trial) -> Vec<Arc<Object>> {
    let without_account = |object: &Arc<Object>| {
        let mut body = object.body();
        let spec = body
            .pointer_mut(object.pod_template()?.pointer)?
            .as_object_mut()?;
        spec.retain(|field, _| !matches!(field.as_str(), "serviceAccountName" | "serviceAccount"));
        let mut copy = Object::new(&body).ok()?;
        copy.chart_file.clone_from(&object.chart_file);
        Some(Arc::new(copy))
    };
    let objects = trial.objects.iter();
    objects
        .filter(|object| !object.is("", "ServiceAccount"))
        .map(|object| without_account(object).unwrap_or_else(|| object.clone()))
        .collect()
}

fn is_component(path: &[String]) -> bool {
    path.last()
        .is_some_and(|key| matches!(key.as_str(), "enabled" | "enable" | "install" | "deploy"))
}

/// Such as `rbac.create`, `createClusterRoles` or `role.enabled`. Roles for users and for security policies are not meant.
fn is_named_as_a_switch(path: &[String]) -> bool {
    let name = path[path.len().saturating_sub(2)..].concat().to_lowercase();
    let has = |words: &[&str]| words.iter().any(|word| name.contains(word));
    let is_rbac = ["rbac", "rbaccreate", "rbacenabled", "rbacenable"]
        .iter()
        .any(|end| name.ends_with(end));
    (is_rbac || has(&["role"]) && has(&["create", "enable"]))
        && !has(&["aggregat", "psp", "scc", "provider", "rules"])
}
