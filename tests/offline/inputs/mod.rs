//! Input as people and their tools write it, and input that is too big or makes no sense.

mod fix;
mod folders;
mod forms;
mod helm_line;
mod leaks;
mod limits;
mod lookups;
mod pending;
mod set_flags;
mod timeout;
mod values;
mod yaml;

use base64::Engine;
use serde_json::{Value, json};

use crate::support::{Cmd, Helm, Run, chart, file, preflight, text};

/// A check as someone who holds nothing, so that every need becomes a finding.
fn check(words: &str) -> Cmd {
    preflight("check --offline --as nobody -n demo").words(words)
}

fn check_manifests(manifests: impl AsRef<[u8]>) -> Cmd {
    check("--installer kubectl --manifests -").stdin(manifests)
}

fn check_template(template: impl AsRef<[u8]>) -> Cmd {
    check("--template /dev/stdin").stdin(template)
}

/// The values that a template sees after `add_values` has added its flags, or the run that refused them.
fn values_seen(add_values: impl FnOnce(Cmd) -> Cmd) -> Result<Value, Run> {
    let probe = file("findings: [{severity: warning, code: probe, message: ' {{ values }}'}]");
    let run = add_values(check("-o json --template").arg(probe.path())).run();
    match run.code {
        0 => Ok(serde_json::from_str(text(&run.report().finding("probe")["message"])).unwrap()),
        2 => Err(run),
        _ => panic!("{run}"),
    }
}

#[track_caller]
fn values_of(content: impl AsRef<[u8]>) -> Value {
    let values = file(content);
    values_seen(|check| check.arg("-f").arg(values.path())).unwrap_or_else(|run| panic!("{run}"))
}

/// Up to `at_most` of `parts`, drawn with replacement.
fn draw<'a>(random: &mut fastrand::Rng, parts: &[&'a str], at_most: usize) -> Vec<&'a str> {
    (0..random.usize(1..=at_most))
        .map(|_| *random.choice(parts).unwrap())
        .collect()
}

/// What Helm's `fromYaml` makes of each text, or none if it refuses it. One run reads them all.
fn read_by_helm(helm: Helm, texts: &[String]) -> Vec<Option<Value>> {
    let chart = chart(
        "read:{{ range .Files.Get \"texts.json\" | fromJsonArray }}\n- {{ fromYaml . | toJson | b64enc }}{{ end }}",
    );
    chart.write("texts.json", json!(texts).to_string());
    let printed = helm.command("template").arg(chart.path()).succeeds().stdout;
    let decode = |line: &str| {
        let json = base64::prelude::BASE64_STANDARD.decode(line).unwrap();
        let value: Value = serde_json::from_slice(&json).unwrap();
        value
            .get("Error")
            .is_none()
            .then(|| numbers_as_floats(value))
    };
    let read: Vec<_> = printed
        .lines()
        .filter_map(|line| line.strip_prefix("- "))
        .map(decode)
        .collect();
    assert_eq!(read.len(), texts.len());
    read
}

/// Helm holds every number as a float.
fn numbers_as_floats(value: Value) -> Value {
    match value {
        Value::Number(number) => number.as_f64().into(),
        Value::Array(items) => items.into_iter().map(numbers_as_floats).collect(),
        Value::Object(fields) => fields
            .into_iter()
            .map(|(key, field)| (key, numbers_as_floats(field)))
            .collect(),
        other => other,
    }
}
