//! Refuses a number or a boolean where the check reads a string, as every installer does.

use anyhow::{Result, bail};
use serde_json::Value;

use crate::model::{Detail, Object};

/// In these paths `*` is each item of a list, or each value of a map.
const NAMES: [&str; 3] = [
    "metadata.name",
    "metadata.generateName",
    "metadata.namespace",
];
const METADATA: [&str; 3] = [
    "metadata.labels.*",
    "metadata.annotations.*",
    "metadata.finalizers.*",
];
const ROLE: [&str; 5] = [
    "rules.*.apiGroups.*",
    "rules.*.resources.*",
    "rules.*.resourceNames.*",
    "rules.*.nonResourceURLs.*",
    "rules.*.verbs.*",
];
const BINDING: [&str; 3] = ["roleRef.name", "subjects.*.name", "subjects.*.namespace"];
const WORKLOAD: [&str; 6] = [
    "spec.serviceAccountName",
    "spec.serviceAccount",
    "spec.template.spec.serviceAccountName",
    "spec.template.spec.serviceAccount",
    "spec.jobTemplate.spec.template.spec.serviceAccountName",
    "spec.jobTemplate.spec.template.spec.serviceAccount",
];

pub fn check(object: &Object, value: &Value) -> Result<()> {
    let of_kind: &[&str] = match object.detail {
        Detail::Role(_) => &ROLE,
        Detail::Binding(_) => &BINDING,
        Detail::Workload(_) => &WORKLOAD,
        _ => &[],
    };
    let mut paths = NAMES.to_vec();
    if !is_idle_hook(object) {
        paths.extend(METADATA.iter().chain(of_kind));
    }
    for path in paths {
        if let Some((field, found)) = find_other(value, &path.split('.').collect::<Vec<_>>()) {
            bail!(
                "{} is {found} where a string is required; quote it",
                field.join(".")
            );
        }
    }
    Ok(())
}

/// Helm does not look at a hook until it runs it, so a faulty test stops no install.
fn is_idle_hook(object: &Object) -> bool {
    let events = object.annotation("helm.sh/hook");
    events.is_some_and(|events| !events.contains("install") && !events.contains("upgrade"))
}

/// The first field at `path` that is neither a string nor null, and what it is.
fn find_other(value: &Value, path: &[&str]) -> Option<(Vec<String>, &'static str)> {
    let Some((step, rest)) = path.split_first() else {
        return match value {
            Value::String(_) | Value::Null => None,
            Value::Number(_) => Some((Vec::new(), "a number")),
            Value::Bool(_) => Some((Vec::new(), "a boolean")),
            Value::Array(_) | Value::Object(_) => Some((Vec::new(), "a list or a map")),
        };
    };
    let within = |name: &dyn ToString, child: &Value| {
        let (mut field, found) = find_other(child, rest)?;
        field.insert(0, name.to_string());
        Some((field, found))
    };
    match (*step, value) {
        ("*", Value::Array(items)) => items
            .iter()
            .enumerate()
            .find_map(|(index, item)| within(&index, item)),
        ("*", Value::Object(fields)) => fields.iter().find_map(|(key, field)| within(key, field)),
        _ => within(step, value.get(step)?),
    }
}
