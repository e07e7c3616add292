//! Which values the chart's text ties to its RBAC. They are tried one by one, and the others together, so a wrong
//! guess here costs renders.

use std::collections::HashMap;

use super::super::chart::ChartText;
use super::settings::{Selection, Setting};

pub fn among(changed: &[Setting], chart: &ChartText) -> Selection {
    let text = deciding_text(chart);
    let names = |words: String| {
        let mut after = text.split(&words).skip(1);
        after.any(|rest| !rest.starts_with(char::is_alphanumeric))
    };
    let is_suspect = |path: &[String]| {
        // A subchart knows a value by the end of its path.
        let ends = |keys: usize| path[path.len().saturating_sub(keys)..].join(".");
        names(format!("Values.{}", ends(1)))
            || path.len() > 1 && names(ends(2))
            || ends(2).to_lowercase().contains("rbac")
    };
    (0..changed.len())
        .filter(|at| is_suspect(&changed[*at].path))
        .collect()
}

/// The conditions of the templates that hold RBAC, the named templates that these use, and the subcharts' conditions.
fn deciding_text(chart: &ChartText) -> String {
    let mut named: HashMap<&str, &str> = HashMap::new();
    let mut text: String = chart.all("Chart.yaml").collect();
    for template in chart.all("templates") {
        let definitions = template.split("define \"").skip(1);
        named.extend(definitions.filter_map(|definition| definition.split_once('"')));
        let is_rbac = |line: &str| line.contains("kind:") && line.contains("Role");
        if template.lines().any(is_rbac) {
            let actions = template.split("{{").skip(1);
            let actions = actions.filter_map(|action| Some(action.split_once("}}")?.0));
            text.extend(actions.filter(|action| decides(action)));
        }
    }
    loop {
        let used: Vec<&str> = named
            .extract_if(|name, _| text.contains(&format!("\"{name}\"")))
            .map(|(_, body)| body)
            .collect();
        if used.is_empty() {
            return text;
        }
        text.extend(used);
    }
}

fn decides(action: &str) -> bool {
    let mut words = action.trim_start_matches('-').split_whitespace();
    words.any(|word| {
        matches!(
            word,
            "if" | "with" | "range" | ":=" | "=" | "include" | "template"
        )
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::settings::Settings;
    use super::*;

    #[test]
    fn a_condition_counts_in_a_role_and_in_what_it_includes() {
        let chart = ChartText::of(&[
            (
                "templates/role.yaml",
                r#"{{ if and .Values.a.on (include "wanted" .) }}kind: Role{{ end }}"#,
            ),
            (
                "templates/_helpers.tpl",
                r#"{{ define "wanted" }}{{ .Values.b }}{{ end }}{{ define "other" }}{{ .Values.c }}{{ end }}"#,
            ),
            ("templates/pod.yaml", "{{ if .Values.d }}kind: Pod{{ end }}"),
        ]);
        let given = json!({"a": {"on": 1}, "b": 1, "c": 1, "d": 1});
        let settings = Settings::new(given, &json!({}));
        assert_eq!(among(&settings.changed, &chart), Selection::from([0, 1]));
    }
}
