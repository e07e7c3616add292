//! `--set`, `--set-string` and the merge of values files, against real Helm on seeded random input.

use fastrand::Rng;
use serde_json::{Value, json};

use super::{draw, values_of, values_seen};
use crate::support::{Folder, Helm, documents};

/// What `.Values` holds in a chart with no defaults, if Helm accepts the flags.
fn helm_values(helm: Helm, flags: &[String]) -> Option<Value> {
    let chart = Folder::new();
    chart.write(
        "Chart.yaml",
        "{apiVersion: v2, name: probe, version: 1.0.0}",
    );
    chart.write("templates/probe.yaml", "seen: {{ toJson .Values | quote }}");
    let run = helm.command("template").arg(chart.path()).args(flags).run();
    (run.code == 0)
        .then(|| serde_json::from_str(documents(&run.stdout)[0]["seen"].as_str().unwrap()).unwrap())
}

/// Whether a null stays as a key depends on Helm's version and on the chart's defaults; no template can tell.
fn without_null_keys(value: Value) -> Value {
    match value {
        Value::Object(map) => map
            .into_iter()
            .filter(|(_, v)| !v.is_null())
            .map(|(k, v)| (k, without_null_keys(v)))
            .collect(),
        Value::Array(items) => items.into_iter().map(without_null_keys).collect(),
        scalar => scalar,
    }
}

/// How our values differ from Helm's, if they do. What Helm refuses installs nothing, so any reading will do.
fn difference(helm: Helm, flags: &[String]) -> Option<String> {
    let theirs = Some(without_null_keys(helm_values(helm, flags)?));
    let ours = values_seen(|check| check.args(flags))
        .ok()
        .map(without_null_keys);
    (ours != theirs).then(|| {
        format!(
            "{flags:?}: {helm:?} has {}, we have {}",
            json!(theirs),
            json!(ours)
        )
    })
}

#[track_caller]
fn agrees_with_helm(cases: u64, flags: impl Fn(&mut Rng) -> Vec<String>) {
    assert!(
        helm_values(Helm::V4, &flags(&mut Rng::with_seed(0))).is_some(),
        "Helm refuses even the first case"
    );
    let differs = |seed: u64| {
        difference(
            Helm::BOTH[seed as usize % 2],
            &flags(&mut Rng::with_seed(seed)),
        )
    };
    let differences: Vec<_> = (0..cases).filter_map(differs).collect();
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

fn assignment(random: &mut Rng) -> String {
    let path = draw(
        random,
        &["a", "b", "c", "d", "a\\.b", "l[0]", "l[2]", "m[1][0]", "é"],
        3,
    )
    .join(".");
    let values = [
        "x",
        "",
        "true",
        "FALSE",
        "no",
        "null",
        "Null",
        "0",
        "12",
        "-3",
        "+4",
        "0755",
        "1e3",
        "1.5",
        "[]",
        "{}",
        "{x,2}",
        "{null,true}",
        "a\\,b",
        "a=b",
        "a.b",
        " x ",
        "99999999999999999999",
    ];
    format!("{path}={}", random.choice(values).unwrap())
}

fn set_flag(random: &mut Rng) -> String {
    let assignments: Vec<_> = (0..random.u8(1..3)).map(|_| assignment(random)).collect();
    format!(
        "{}={}",
        random.choice(["--set", "--set", "--set-string"]).unwrap(),
        assignments.join(",")
    )
}

#[test]
fn set_gives_what_helm_gives() {
    agrees_with_helm(100, |random| {
        (0..random.u8(1..3)).map(|_| set_flag(random)).collect()
    });
}

#[test]
fn any_text_after_set_is_read_or_refused() {
    let parts = [
        "a",
        "b",
        ".",
        "=",
        ",",
        "[",
        "]",
        "{",
        "}",
        "\\",
        "0",
        "-1",
        "99999999999",
        "é",
        " ",
        "null",
    ];
    for seed in 0..300 {
        let text = draw(&mut Rng::with_seed(seed), &parts, 10).concat();
        match values_seen(|check| check.arg(format!("--set={text}"))) {
            Ok(values) => assert!(values.is_object(), "{text}"),
            Err(run) => drop(run.says("--set")),
        }
    }
}

fn tree(random: &mut Rng, depth: u8) -> Value {
    let entry = |random: &mut Rng| match random.u8(..8) {
        0..4 if depth > 0 => tree(random, depth - 1),
        4 => json!([random.u8(..), {"a": 1}]),
        5 => json!(null),
        6 => json!(random.bool()),
        _ => json!(random.choice(["x", "no", "", "12"])),
    };
    let count = random.usize(..4);
    random
        .choose_multiple(["a", "b", "c", "d"], count)
        .into_iter()
        .map(|key| (key, entry(random)))
        .collect()
}

#[test]
fn values_files_merge_as_in_helm() {
    let folder = Folder::new();
    agrees_with_helm(60, |random| {
        let write = |number| folder.write(&format!("{number}.yaml"), tree(random, 3).to_string());
        (0..3)
            .map(write)
            .map(|path| format!("--values={}", path.display()))
            .collect()
    });
}

#[test]
fn scalars_have_the_types_that_helm_gives_them() {
    let scalars = "[yes, no, on, off, y, n, Yes, NO, 'no', !!str no, =, 12:30, 2024-01-02, 0755, 1_000, 0x1F, 1e3, ~, 1.5]";
    let folder = Folder::new();
    let path = folder.write("values.yaml", format!("list: {scalars}"));
    let numbers_as_floats = |values: Value| {
        let items = values["list"].as_array().unwrap().iter();
        items
            .map(|item| item.as_f64().map_or_else(|| item.clone(), Value::from))
            .collect::<Vec<_>>()
    };
    for helm in Helm::BOTH {
        let theirs = helm_values(helm, &[format!("--values={}", path.display())]).unwrap();
        assert_eq!(
            numbers_as_floats(values_of(std::fs::read(&path).unwrap())),
            numbers_as_floats(theirs)
        );
    }
}
