//! What else a value could be. A guess is never taken from what the user gave.

use std::collections::BTreeSet;

use serde_json::Value;

use super::overrides::{self, Overrides};
use super::references;
use crate::cli::helm::chart::ChartText;
use crate::model::Text;

/// A chart may compare one string with many.
const MOST_CHOICES: usize = 4;

pub struct Guesser<'a> {
    pub chart: &'a ChartText,
    /// Every action of the chart.
    pub actions: &'a [&'a str],
    /// The top chart's own values.
    pub defaults: &'a Value,
    pub namespace: &'a str,
    /// The resources on which the object at fault is refused something.
    pub refused: Option<&'a BTreeSet<Text>>,
}

impl Guesser<'_> {
    /// `decides` says that the value is in a condition of the object at fault, where being set at all may count.
    pub fn others(&self, path: &[String], value: &Value, decides: bool) -> Vec<Overrides> {
        let key = path
            .last()
            .map(|key| key.to_lowercase())
            .unwrap_or_default();
        let names_namespaces = key.contains("namespace")
            && !["namespaced", "selector", "label"]
                .iter()
                .any(|word| key.contains(word));
        let (own, own_list) = (
            overrides::text(self.namespace),
            overrides::list([self.namespace]),
        );
        let mut others = match value {
            Value::Bool(is_on) => vec![(!is_on).to_string()],
            Value::Null if decides && names_namespaces && key.contains("namespaces") => {
                vec![own_list]
            }
            Value::Null if decides && names_namespaces => vec![own, "true".into()],
            Value::Null if decides => vec!["true".into(), "false".into()],
            Value::String(text)
                if names_namespaces && text != self.namespace && (decides || !text.is_empty()) =>
            {
                vec![own]
            }
            // Another name is another object or account, and no mode.
            Value::String(_) if key.ends_with("name") => Vec::new(),
            Value::String(text) => self.choices(path, text),
            Value::Array(items) if names_namespaces && (decides || !items.is_empty()) => {
                vec![own_list]
            }
            Value::Array(items) => self.without_refused(items).into_iter().collect(),
            Value::Number(count) if key.contains("replica") && count.as_f64() > Some(1.0) => {
                vec!["1".into()]
            }
            Value::Null | Value::Number(_) | Value::Object(_) => Vec::new(),
        };
        if decides && value.as_array().is_some_and(|items| !items.is_empty()) {
            others.push("null".into());
        }
        others.extend(self.default_of(path, value));
        others
            .iter()
            .map(|other| Overrides::of(path, other))
            .collect()
    }

    /// The chart's own value, where the user has changed it.
    fn default_of(&self, path: &[String], value: &Value) -> Option<String> {
        match references::at(self.defaults, path).filter(|default| *default != value)? {
            Value::Bool(default) => Some(default.to_string()),
            Value::Number(default) if default.is_i64() && value.as_f64() != default.as_f64() => {
                Some(default.to_string())
            }
            Value::String(default) if is_word(default) || default.is_empty() => {
                Some(overrides::text(default))
            }
            Value::Array(default) if default.is_empty() => Some("null".into()),
            _ => None,
        }
    }

    /// The strings that the chart compares this value with, and then the usual opposites of "cluster".
    fn choices(&self, path: &[String], current: &str) -> Vec<String> {
        let field = format!(".{}", path.last().map_or("", String::as_str));
        let mut choices = Vec::new();
        for action in self.actions.iter().filter(|action| action.contains(&field)) {
            let has_word = |wanted: &[&str]| {
                action
                    .split([' ', '(', ')'])
                    .any(|word| wanted.contains(&word))
            };
            let names_it = action
                .split([' ', '(', ')'])
                .any(|word| word.ends_with(&field));
            if names_it && has_word(&["eq", "ne", "has"]) {
                choices.extend(references::quoted(action).filter(|word| is_word(word)));
            }
        }
        choices.extend(match current {
            "ClusterRole" => &["Role"][..],
            "LoadBalancer" | "NodePort" => &["ClusterIP"],
            "Cluster" => &["Namespaced", "Namespace"],
            "cluster" | "clusterwide" | "cluster-wide" | "global" => &["namespace", "namespaced"],
            _ => &[],
        });
        let mut seen = BTreeSet::from([current]);
        choices.retain(|choice| seen.insert(choice));
        choices
            .into_iter()
            .take(MOST_CHOICES)
            .map(overrides::text)
            .collect()
    }

    /// A list of resources, with those left out that are refused.
    fn without_refused(&self, items: &[Value]) -> Option<String> {
        let mut kept = items
            .iter()
            .map(Value::as_str)
            .collect::<Option<Vec<&str>>>()?;
        let refused = self.refused?;
        kept.retain(|item| !refused.contains(*item));
        let is_the_charts = |item: &&str| {
            let mut words = self
                .chart
                .all("values.yaml")
                .flat_map(|file| file.split(|c: char| !c.is_alphanumeric()));
            words.any(|word| word == *item)
        };
        let is_shorter = !kept.is_empty() && kept.len() < items.len();
        (is_shorter && kept.iter().all(is_the_charts)).then(|| overrides::list(kept))
    }
}

fn is_word(text: &str) -> bool {
    text.starts_with(char::is_alphabetic)
        && text
            .chars()
            .all(|c| c.is_alphanumeric() || "-_".contains(c))
}
