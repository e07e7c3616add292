//! The calls with which a chart's RBAC may refuse to render. The hook renders it for a user who has switched it off,
//! and a template cannot catch that refusal.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::files::{self, Definitions};
use crate::cli::helm::switches::working_copy::Template;
use crate::model::pattern;

static REFUSAL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?:\{\{-?|[(|=])\s*(?:required|fail)\b"#));
static REQUIRED_VALUE: LazyLock<Regex> = LazyLock::new(|| {
    let value = r"\$?\.Values\.([\w.]+)";
    pattern(&format!(
        r#"\brequired\s+(?:"(?:[^"\\]|\\.)*"|`[^`]*`)\s+{value}|{value}\s*\|\s*required\b"#
    ))
});

#[derive(Default)]
pub struct Required {
    /// For each file, the paths in its own chart's values that it requires and that have no default.
    pub values: BTreeMap<String, BTreeSet<String>>,
    /// The files that may refuse in some other way.
    pub other_refusals: BTreeSet<String>,
}

pub fn find(templates: &[Template], wanted: &BTreeSet<String>, defaults: &Value) -> Required {
    let mut required = Required::default();
    let definitions = Definitions::of(templates);
    for Template { name, text, .. } in templates
        .iter()
        .filter(|template| wanted.contains(&template.name))
    {
        let expanded = definitions.expand(text);
        if !files::may_bind(&expanded) && !expanded.contains("verbs:") {
            continue;
        }
        let subcharts = name.split('/').collect::<Vec<_>>();
        let subcharts = subcharts
            .chunks(2)
            .map_while(|steps| steps.get(1).filter(|_| steps[0] == "charts"));
        let own = subcharts.fold(defaults, |values, key| &values[*key]);
        let calls: Vec<_> = REQUIRED_VALUE.captures_iter(text).collect();
        for path in calls.iter().filter_map(|call| call.get(1).or(call.get(2))) {
            let default = path
                .as_str()
                .split('.')
                .fold(own, |values, key| &values[key]);
            if default.is_null() || default == "" {
                required
                    .values
                    .entry(name.clone())
                    .or_default()
                    .insert(path.as_str().into());
            }
        }
        if REFUSAL.find_iter(&expanded).count() > calls.len() {
            required.other_refusals.insert(name.clone());
        }
    }
    required
}
