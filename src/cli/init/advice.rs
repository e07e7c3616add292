//! What `init` says on standard error.

use std::io::{self, Write};

use serde_json::Value;

use super::required::Required;
use super::switches::Found;
use super::trial::{RELEASE, Trial};
use crate::cli::helm::switches::working_copy::{HOOK_CHART, WorkingCopy};
use crate::model::some_of;
use crate::report::printable;

/// A schema may refer to itself.
const SCHEMA_DEPTH: usize = 16;

pub fn findings(defaults: &Trial, found: &Found, required: &Required) -> Vec<String> {
    let accounts = defaults.bound_accounts();
    let accounts = some_of(accounts.iter().map(|account| &account.name), 8);
    let mut notes = vec![if accounts.is_empty() {
        "with the default values no workload is bound to a role, so nothing is checked until other values bind one".into()
    } else {
        format!(
            "with the default values and the release name \"{RELEASE}\", the hook checks the ServiceAccounts {accounts}"
        )
    }];
    if found.switches.is_empty() {
        notes.push(
            "no value was found that switches the RBAC off; if there is one, add it to the include: \
             \"rbacOn\" (dict \"PATH\" true)"
                .into(),
        );
    }
    if !found.uncovered.is_empty() {
        notes.push(format!(
            "the hook does not cover RBAC that is switched off with {}, since other values there may be a real choice; \
             if they are not, add the default to rbacOn",
            some_of(&found.uncovered, 8)
        ));
    }
    notes.push(
        "only single booleans and strings that values.yaml has were tried as switches; if a list, a map or several \
         values together switch the RBAC off, add them to rbacOn"
            .into(),
    );
    if !found.switches.is_empty() {
        let paths = some_of(required.values.values().flatten(), 8);
        if !paths.is_empty() {
            notes.push(format!(
                "the chart's RBAC may require {paths}, which a user must then also give with the RBAC switched off"
            ));
        }
        if !required.other_refusals.is_empty() {
            notes.push(format!(
                "the hook renders {} with the RBAC on; a required or fail call there can stop an install that has it \
                 off, even with advisory",
                some_of(&required.other_refusals, 8)
            ));
        }
    }
    notes
}

/// What else has to change, each with the lines to add.
pub fn steps(chart: &WorkingCopy) -> Vec<String> {
    let mut steps = vec!["Save the output as templates/preflight.yaml.".to_owned()];
    if chart.hook_key.is_none() {
        let place = if chart.metadata["apiVersion"] == "v2" {
            "Chart.yaml"
        } else {
            "requirements.yaml, since this chart has apiVersion: v1 (or change that to v2, and use Chart.yaml)"
        };
        steps.push(format!(
            "Add the dependency to {place}. Then run helm dependency update.\n\
             dependencies:\n  - name: {HOOK_CHART}\n    version: {}\n    repository: file://PATH/TO/rbac-preflight/chart",
            env!("CARGO_PKG_VERSION")
        ));
    }
    let key = chart.hook_key.as_deref().unwrap_or(HOOK_CHART);
    if refuses(&chart.schema, &chart.schema, key, 0) {
        steps.push(format!(
            "values.schema.json refuses unknown keys, and Helm adds one for the dependency. Add it to the top-level properties.\n\
             \"{key}\": {{\"type\": \"object\"}}"
        ));
    }
    let hides_archives = |line: &&str| matches!(line.trim(), "*.tgz" | "charts" | "charts/");
    if let Some(line) = chart.ignored.lines().find(hides_archives) {
        steps.push(format!(
            "Remove {} from .helmignore, or Helm will not see the dependency.",
            line.trim()
        ));
    }
    steps.push(format!(
        "Set {key}.image.repository to where you have pushed the image."
    ));
    steps
}

pub fn print_steps(steps: &[String]) {
    let mut out = io::stderr().lock();
    for (index, step) in steps.iter().enumerate() {
        let lines: Vec<_> = step.lines().map(printable).collect();
        _ = writeln!(out, "{}. {}", index + 1, lines.join("\n     "));
    }
}

/// Whether this part of a schema refuses the key at the top of the values.
fn refuses(root: &Value, schema: &Value, key: &str, depth: usize) -> bool {
    if depth > SCHEMA_DEPTH || !schema["properties"][key].is_null() {
        return false;
    }
    let reference = schema["$ref"]
        .as_str()
        .and_then(|reference| reference.strip_prefix('#'));
    let referred = reference.and_then(|pointer| root.pointer(pointer));
    let mut parts = schema["allOf"]
        .as_array()
        .into_iter()
        .flatten()
        .chain(referred);
    schema["additionalProperties"] == false
        || schema["unevaluatedProperties"] == false
        || parts.any(|part| refuses(root, part, key, depth + 1))
}
