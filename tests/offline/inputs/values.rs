//! `--set`, `--set-string` and the merge of values files, against real Helm on seeded random input.

use std::ops::Range;

use fastrand::Rng;
use serde_json::{Value, json};

use super::{check, draw, values_seen};
use crate::support::{Folder, Helm, chart, documents, file};

/// What `.Values` holds in a chart with no defaults, if Helm accepts the flags.
fn helm_values(helm: Helm, flags: &[String]) -> Option<Value> {
    let chart = chart("seen: {{ toJson .Values | quote }}");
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

/// Both give the same values, or both refuse.
#[track_caller]
fn agrees_with_helm(seeds: Range<u64>, flags: impl Fn(&mut Rng) -> Vec<String>) {
    let mut accepted = 0;
    for seed in seeds.clone() {
        let (helm, flags) = (
            Helm::BOTH[seed as usize % 2],
            flags(&mut Rng::with_seed(seed)),
        );
        let theirs = helm_values(helm, &flags).map(without_null_keys);
        let ours = values_seen(|check| check.args(&flags)).ok();
        assert_eq!(ours.map(without_null_keys), theirs, "{helm:?}: {flags:?}");
        accepted += usize::from(theirs.is_some());
    }
    assert!(2 * accepted >= seeds.count(), "Helm refuses most cases");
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

fn set_flags(random: &mut Rng) -> Vec<String> {
    (0..random.u8(1..3)).map(|_| set_flag(random)).collect()
}

#[test]
fn set_gives_what_helm_gives() {
    agrees_with_helm(0..20, set_flags);
}

#[test]
fn set_refuses_what_helm_refuses() {
    let values = file("{number: 1, nothing: null}");
    for set in ["a=1,a.b=2", "a.b=1,a[0]=2", "number.a=1", "nothing.a=1"] {
        let flags = [
            format!("--values={}", values.path().display()),
            format!("--set={set}"),
        ];
        assert_eq!(helm_values(Helm::V4, &flags), None, "{set}");
        values_seen(|check| check.args(&flags))
            .unwrap_err()
            .says("--set");
    }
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
    for seed in 0..100 {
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

fn three_files(folder: &Folder, random: &mut Rng) -> Vec<String> {
    let write = |number| folder.write(&format!("{number}.yaml"), tree(random, 3).to_string());
    (0..3)
        .map(write)
        .map(|path| format!("--values={}", path.display()))
        .collect()
}

#[test]
fn values_files_merge_as_in_helm() {
    let folder = Folder::new();
    agrees_with_helm(0..10, |random| three_files(&folder, random));
}

#[test]
#[ignore = "make test-full runs it"]
fn many_more_flags_and_files_give_what_helm_gives() {
    let folder = Folder::new();
    agrees_with_helm(20..120, set_flags);
    agrees_with_helm(10..60, |random| three_files(&folder, random));
    agrees_with_helm(0..40, |random| {
        [three_files(&folder, random), vec![set_flag(random)]].concat()
    });
}

#[test]
fn a_config_map_gives_a_built_in_template_the_values_that_it_holds() {
    let values = "{version: v1.73, auth: {strategy: anonymous}, deployment: {cluster_wide_access: false, accessible_namespaces: [shop]}}";
    let config_map =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "data": {"values.yaml": values}});
    let missing = |text: String| {
        check("--template kiali -f -")
            .stdin(text)
            .report(1)
            .missing()
    };
    let wanted = missing(values.into());
    assert!(
        wanted
            .iter()
            .any(|permission| permission.ends_with(" in shop"))
    );
    assert_eq!(missing(config_map.to_string()), wanted);
}
