//! The chart and its subcharts, as the values and Helm's `# Source:` comments name them.

use serde_json::Value;

use super::overrides::ValuePath;
use crate::cli::helm::chart::ChartText;
use crate::input::yaml;
use crate::model::Text;

/// The top chart, or one use of a subchart. A subchart with two aliases is two of these.
#[derive(Clone, Default)]
pub struct Subchart {
    /// Such as `charts/db/` in the chart's files.
    folder: String,
    /// Where its values are.
    pub prefix: ValuePath,
    /// The conditions and tags that switch it, or a parent of it, off.
    pub conditions: Vec<ValuePath>,
}

impl Subchart {
    pub fn all(chart: &ChartText) -> Vec<Self> {
        /// A chart may give one subchart many aliases, at every level.
        const MOST: usize = 1000;
        let mut all = vec![Self::default()];
        let mut at = 0;
        while at < all.len().min(MOST) {
            all.extend(all[at].children(chart));
            at += 1;
        }
        all
    }

    /// Each template, with the name that Helm gives it after the top chart's own name.
    pub fn templates<'a>(&self, chart: &'a ChartText) -> Vec<(String, &'a str)> {
        let source: String = self
            .prefix
            .iter()
            .map(|name| format!("charts/{name}/"))
            .collect();
        let mut templates = Vec::new();
        for (name, text) in &chart.files {
            if let Some(name) = name.strip_prefix(&self.folder)
                && name.starts_with("templates/")
            {
                templates.push((format!("{source}{name}"), text.as_str()));
            }
        }
        templates
    }

    /// Whether a file, named as by `templates`, is its own.
    pub fn holds(&self, file: &str) -> bool {
        let steps: Vec<&str> = file.split('/').collect();
        let parents = steps.chunks_exact(2).take_while(|pair| pair[0] == "charts");
        parents.map(|pair| pair[1]).eq(&self.prefix)
    }

    /// A path as its templates write it, from the top of the values. A global is the same for all.
    pub fn placed(&self, path: &[String]) -> ValuePath {
        if path.first().is_some_and(|key| key == "global") {
            path.to_vec()
        } else {
            [&self.prefix, path].concat()
        }
    }

    fn children(&self, chart: &ChartText) -> Vec<Self> {
        let mut dependencies = Vec::new();
        for file in ["Chart.yaml", "requirements.yaml"] {
            let listed = read(chart, &format!("{}{file}", self.folder))["dependencies"].take();
            dependencies.extend(listed.as_array().cloned().unwrap_or_default());
        }
        let inside = format!("{}charts/", self.folder);
        let mut children = Vec::new();
        for file in chart.files.keys() {
            let Some((folder, "Chart.yaml")) = file
                .strip_prefix(&inside)
                .and_then(|rest| rest.split_once('/'))
            else {
                continue;
            };
            let own = read(chart, file);
            let mut uses: Vec<&Value> = dependencies
                .iter()
                .filter(|entry| entry["name"] == own["name"])
                .collect();
            if uses.is_empty() {
                uses.push(&own);
            }
            children.extend(
                uses.iter()
                    .map(|entry| self.child(format!("{inside}{folder}/"), entry)),
            );
        }
        children
    }

    fn child(&self, folder: String, dependency: &Value) -> Self {
        let text = |field: &str| dependency[field].as_str().filter(|text| !text.is_empty());
        let mut child = Self {
            folder,
            ..self.clone()
        };
        child
            .prefix
            .push(text("alias").or(text("name")).unwrap_or_default().into());
        for condition in text("condition")
            .into_iter()
            .flat_map(|list| list.split(','))
        {
            let path: ValuePath = condition.trim().split('.').map(str::to_owned).collect();
            child.conditions.push(self.placed(&path));
        }
        let tags = dependency["tags"].as_array().into_iter().flatten();
        for tag in tags.filter_map(Value::as_str) {
            child.conditions.push(vec!["tags".into(), tag.into()]);
        }
        child
    }
}

/// Helm has already refused a file that is invalid.
fn read(chart: &ChartText, file: &str) -> Value {
    let text = chart.files.get(file).map_or("", String::as_str);
    let value = yaml::single(text, &Text::default()).ok();
    value.filter(Value::is_object).unwrap_or_default()
}
