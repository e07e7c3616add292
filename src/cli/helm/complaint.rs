//! Says why Helm failed without repeating Helm, whose text may quote any given, stored or looked-up value.
//!
//! Helm's text only selects. Each word of the sentence is ours, or stands in the chart's templates, schemas or
//! file names.

use std::collections::BTreeSet;

use regex::Regex;

use super::chart::ChartText;
use super::program::Complaint;
use crate::model::pattern;

pub const SEE_HELMS_WORDS: &str = "the details may quote a value, so to see them run the helm command itself with --dry-run=server";

const SCHEMA: &str = "the values do not meet the chart's schema";
const REFUSED: &str = "the chart refuses these values";

/// Words of Helm's, and what they mean. The ones that come first in its text count.
#[rustfmt::skip]
const CLASSES: &[(&str, &str)] = &[
    ("values don't meet the specifications", SCHEMA),
    ("execution error", REFUSED),
    ("YAML parse error", "a template prints invalid YAML"),
    ("error merging manifests", "a template prints invalid YAML"),
    ("parse error", "a template has a syntax error"),
    ("error calling lookup", "a lookup fails"),
    ("nil pointer evaluating", "a template reads a value that is not set"),
    ("error calling ", "a function in a template fails"),
    ("wrong type for value", "a template gets a value of the wrong type"),
    ("can't evaluate field", "a template gets a value of the wrong type"),
    ("range can't iterate", "a template gets a value of the wrong type"),
    ("chart requires kubeVersion", "the chart's kubeVersion excludes this Kubernetes"),
    ("missing in charts/ directory", "the chart's dependencies are missing from charts/"),
    ("charts are not installable", "it is a library chart"),
    ("Chart.yaml file is missing", "the chart has no Chart.yaml"),
    ("cannot load ", "the chart's Chart.yaml or values.yaml is invalid"),
    ("validation: chart", "the chart's Chart.yaml is invalid"),
    ("failed parsing --set-file", "a --set-file is invalid, or its file cannot be read"),
    ("failed parsing --set", "a --set flag is invalid"),
    ("failed to parse ", "a values file is invalid"),
    ("for \"--post-renderer\" flag", "the post-renderer is not found"),
    ("while running post render", "the post-renderer fails"),
    ("while parsing post rendered", "the post-renderer prints invalid YAML"),
    ("no matches for kind", "the cluster does not serve the kind of an object"),
    ("exists and cannot be imported", "an object exists and belongs to no release, or to another"),
    ("another operation", "another operation on the release is in progress"),
    ("has no deployed releases", "the release has no deployed revision"),
    ("provenance", "the chart's signature cannot be verified"),
    ("keyring", "the chart's signature cannot be verified"),
    ("openpgp", "the chart's signature cannot be verified"),
    ("no such file or directory", "a file that the command names does not exist"),
    ("permission denied", "a file cannot be read or written"),
    ("unknown flag", "this Helm lacks one of the flags"),
    ("invalid argument", "a flag has an invalid value"),
    ("non-absolute URLs", "the chart is not found"),
    ("not found", "the chart is not found"),
    ("no chart version found", "the chart is not found"),
    ("failed to fetch", "a download fails"),
    ("failed to download", "a download fails"),
    ("failed to perform", "a download fails"),
    ("cannot be reached", "a download fails"),
];

const HOOKS_PREFIX: &str = "rbac-preflight: ";

/// More would not fit in a termination message.
const SCHEMA_PATHS: usize = 5;

pub fn describe(complaint: &Complaint, chart: &ChartText) -> String {
    // Warnings come before the error.
    let printed = format!("\n{}", complaint.0);
    let error = printed.split_once("\nError: ").map_or("", |(_, rest)| rest);
    let error = error.trim_start_matches("UPGRADE FAILED: ");
    let error = error.split("\n\nUse --debug").next().unwrap_or_default();

    let class = class(error);
    let mut sentence = String::from("Helm cannot render this");
    if let Some(class) = class {
        sentence += &format!(": {class}");
    }
    if let Some(place) = place(error, chart) {
        sentence += &format!(" at {place}");
    }
    let detail = match class {
        Some(SCHEMA) => schema_paths(error, chart),
        Some(REFUSED) => charts_message(error, chart),
        _ => expression(error, chart),
    };
    if let Some(detail) = detail {
        sentence += &format!(" ({detail})");
    }
    format!("{sentence}; {SEE_HELMS_WORDS}")
}

fn class(error: &str) -> Option<&'static str> {
    // Each level of a failed `include` says this, and the cause comes last.
    let error = error
        .replace("error calling include", "")
        .replace("error calling tpl", "");
    let found = CLASSES
        .iter()
        .filter_map(|(words, class)| Some((error.find(words)?, *class)));
    found.min_by_key(|(at, _)| *at).map(|(_, class)| class)
}

/// The chart file and line with which the error begins.
fn place(error: &str, chart: &ChartText) -> Option<String> {
    let start = r"^(?:(?:execution|parse) error (?:at|in) \(|YAML parse error on |template: )?";
    let found =
        pattern(&format!(r"{start}([^\s:()]+/templates/[^\s:()]+)(:\d+)?")).captures(error)?;
    // A chart's name or alias need not be that of its folder.
    let is_charts_word = |step: &str| {
        let mut steps = chart.files.keys().flat_map(|name| name.split('/'));
        let mut metadata = chart
            .all("Chart.yaml")
            .chain(chart.all("requirements.yaml"));
        steps.any(|own| own == step) || metadata.any(|text| text.contains(step))
    };
    if !found[1].split('/').all(is_charts_word) {
        return None;
    }
    let line = found.get(2).map_or("", |line| line.as_str());
    Some(format!("{}{line}", &found[1]))
}

/// The message of the `required` or `fail` call as the template spells it, with the verbs of a `printf` unfilled.
fn charts_message(error: &str, chart: &ChartText) -> Option<String> {
    let (_, message) = error.split_once("): ")?;
    // The hook's chart words its own messages, and quotes no value in them.
    let is_the_hooks = |text: &str| text.contains(&format!("\"{HOOKS_PREFIX}"));
    if message.starts_with(HOOKS_PREFIX) && chart.all("templates").any(is_the_hooks) {
        return message.lines().next().map(str::to_owned);
    }
    let literal = r#"("(?:[^"\\]|\\.)*"|`[^`]*`)"#;
    let call = pattern(&format!(
        r"\b(?:required|fail)[\s(]+(?:printf\s+)?{literal}|{literal}\s*\|\s*fail\b"
    ));
    let calls = chart
        .all("templates")
        .flat_map(|text| call.captures_iter(text));
    let literals = calls.filter_map(|call| unquote(call.get(1).or(call.get(2))?.as_str()));
    let verb = pattern(r"%[-+# 0-9.]*[a-zA-Z]");
    let matching = literals.filter(|format| {
        let words: Vec<String> = verb.split(format.trim()).map(regex::escape).collect();
        let whole = Regex::new(&format!("(?s)^{}$", words.join(".*")));
        words.concat().contains(char::is_alphabetic)
            && whole.is_ok_and(|whole| whole.is_match(message.trim()))
    });
    let format = matching.max_by_key(String::len)?;
    Some(format.split_whitespace().collect::<Vec<_>>().join(" "))
}

fn unquote(literal: &str) -> Option<String> {
    match literal.strip_prefix('`') {
        Some(raw) => raw.strip_suffix('`').map(str::to_owned),
        None => serde_json::from_str(literal).ok(),
    }
}

/// The innermost `.Values.a.b` that a template failed at.
fn expression(error: &str, chart: &ChartText) -> Option<String> {
    let found = pattern(r" at <(\$?\.Values[\w.]+)>")
        .captures_iter(error)
        .last()?;
    let mut templates = chart.all("templates");
    templates
        .any(|text| text.contains(&found[1]))
        .then(|| found[1].to_owned())
}

/// The paths that the schema refuses. A key that no schema names is the user's, and becomes `*`.
fn schema_paths(error: &str, chart: &ChartText) -> Option<String> {
    // The second spelling is that of Helm before 3.18.5.
    let line = pattern(
        r"(?m)^\s*- (?:at '([^']*)': (?:missing propert(?:y|ies) '([^']*)')?|(\S+): (?:(\S+) is required)?)",
    );
    let is_in_schema = |key: &str| {
        let quoted = format!("\"{key}\"");
        let is_key = |text: &str| {
            let mut after = text.split(&quoted).skip(1);
            after.any(|rest| rest.trim_start().starts_with(':'))
        };
        chart.all("values.schema.json").any(is_key)
    };
    let mut paths = BTreeSet::new();
    for found in line.captures_iter(error) {
        let parts = found.iter().skip(1).flatten();
        let keys: Vec<&str> = parts
            .flat_map(|part| part.as_str().split(['/', '.']))
            .filter(|key| !key.is_empty() && *key != "(root)")
            .map(|key| if is_in_schema(key) { key } else { "*" })
            .collect();
        if keys.iter().any(|key| *key != "*") {
            paths.insert(keys.join("."));
        }
    }
    let paths: Vec<String> = paths.into_iter().take(SCHEMA_PATHS).collect();
    (!paths.is_empty()).then(|| paths.join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn described(printed: &str) -> String {
        let chart = ChartText::of(&[
            ("Chart.yaml", "name: demo"),
            (
                "templates/a.yaml",
                r#"{{ required "set \"a\"" .Values.a.b }}{{ fail (printf "%q is weak" .Values.p) }}{{ eq .x "admin" }}"#,
            ),
            (
                "values.schema.json",
                r#"{"properties": {"auth": {"properties": {"password": {"enum": ["admin"]}}}}}"#,
            ),
        ]);
        let sentence = describe(&Complaint(printed.into()), &chart);
        let start = sentence.strip_suffix(&format!("; {SEE_HELMS_WORDS}"));
        start.unwrap().replace("Helm cannot render this", "")
    }

    #[test]
    fn a_charts_message_is_kept_as_the_chart_spells_it() {
        let at = "Error: execution error at (demo/templates/a.yaml:3:4): ";
        let start = ": the chart refuses these values at demo/templates/a.yaml:3";
        assert_eq!(
            described(&format!("{at}set \"a\"\n\nUse --debug flag")),
            format!("{start} (set \"a\")")
        );
        assert_eq!(
            described(&format!("{at}\"hunter2\" is weak\n")),
            format!("{start} (%q is weak)")
        );
        assert_eq!(described(&format!("{at}admin\n")), start);
    }

    #[test]
    fn a_schemas_path_keeps_only_the_schemas_own_keys() {
        let start = "Error: values don't meet the specifications of the schema(s):\ndemo:\n";
        for lines in [
            "- at '/auth/password': 'hunter2' does not match\n- at '/auth/admin': got string",
            "- auth: password is required\n- auth.hunter2: Invalid type",
        ] {
            assert_eq!(
                described(&format!("{start}{lines}")),
                format!(": {SCHEMA} (auth.*, auth.password)")
            );
        }
    }

    #[test]
    fn a_value_that_looks_like_a_place_is_not_repeated() {
        assert_eq!(described("Error: hunter2/templates/a.yaml:1: oops"), "");
    }

    #[test]
    fn an_unset_value_is_named_by_the_templates_expression() {
        let printed = "Error: template: demo/templates/a.yaml:1:2: executing \"x\" at <include \"y\" .>: \
                       error calling include: at <.Values.a.b>: nil pointer evaluating interface {}.b";
        assert_eq!(
            described(printed),
            ": a template reads a value that is not set at demo/templates/a.yaml:1 (.Values.a.b)"
        );
    }
}
