//! Reading `-o json`.

use std::fmt;

use serde_json::Value;

use super::{items, text};

/// What `-o` takes for a check, but for `rbac`.
pub const CHECK_FORMATS: [&str; 8] = [
    "text",
    "sentences",
    "json",
    "fix",
    "junit",
    "sarif",
    "conditions",
    "features",
];

/// The JSON report. It indexes as JSON: `report["verdict"]`.
pub struct Report(pub Value);

impl Report {
    #[track_caller]
    pub fn findings(&self) -> &[Value] {
        match self.0["findings"].as_array() {
            Some(findings) => findings,
            None => panic!("expected a list of findings in {self}"),
        }
    }

    /// The distinct finding codes, sorted.
    pub fn codes(&self) -> Vec<&str> {
        let codes: std::collections::BTreeSet<_> =
            self.findings().iter().map(|f| text(&f["code"])).collect();
        codes.into_iter().collect()
    }

    /// The first finding with this code.
    #[track_caller]
    pub fn finding(&self, code: &str) -> &Value {
        let found = self
            .findings()
            .iter()
            .find(|finding| finding["code"] == code);
        found.unwrap_or_else(|| panic!("expected a finding {code} in {self}"))
    }

    /// The permissions of the findings with this code, sorted, each as
    /// `verb resource[.group][/subresource][ name][ in namespace]` or `verb /url`.
    pub fn permissions(&self, code: &str) -> Vec<String> {
        let findings = self
            .findings()
            .iter()
            .filter(|f| f["code"] == code && f["permission"].is_object());
        let mut permissions: Vec<_> = findings
            .map(|finding| spell(&finding["permission"]))
            .collect();
        permissions.sort();
        permissions
    }

    /// The refused permissions, spelled as in [`Self::permissions`].
    pub fn missing(&self) -> Vec<String> {
        self.permissions("missing-permission")
    }

    /// Asserts that some finding holds `words`, in the value of any field.
    #[track_caller]
    pub fn mentions(&self, words: &str) -> &Self {
        assert!(
            holds(&self.0["findings"], words),
            "expected a finding with {words:?} in {self}"
        );
        self
    }
}

/// Keys do not count: "namespace" or "hint" would be found in every report.
fn holds(value: &Value, words: &str) -> bool {
    match value {
        Value::String(string) => string.contains(words),
        Value::Array(values) => values.iter().any(|value| holds(value, words)),
        Value::Object(fields) => fields.values().any(|value| holds(value, words)),
        Value::Null | Value::Bool(_) | Value::Number(_) => false,
    }
}

/// A permission of the JSON report, as [`Report::permissions`] spells it.
pub fn spell(permission: &Value) -> String {
    [
        ("", "verb"),
        (" ", "url"),
        (" ", "resource"),
        (".", "group"),
        ("/", "subresource"),
        (" ", "name"),
        (" in ", "namespace"),
    ]
    .into_iter()
    .map(|(lead, field)| (lead, text(&permission[field])))
    .filter(|(_, value)| !value.is_empty())
    .flat_map(|(lead, value)| [lead, value])
    .collect()
}

impl std::ops::Deref for Report {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.0
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:#}", self.0)
    }
}

/// The different places of a SARIF log's results, as `uri:line` in order. Each result must have exactly one.
#[track_caller]
pub fn sarif_places(log: &Value) -> Vec<String> {
    let mut places = Vec::new();
    for result in items(&log["runs"][0]["results"]) {
        let [location] = items(&result["locations"]) else {
            panic!("not one location: {result}");
        };
        let place = &location["physicalLocation"];
        let uri = text(&place["artifactLocation"]["uri"]);
        places.push(format!("{uri}:{}", place["region"]["startLine"]));
    }
    places.sort();
    places.dedup();
    places
}
