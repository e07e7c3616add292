//! YAML as real Helm and kubectl read it.

use serde_json::{Value, json};

use super::{check_manifests, numbers_as_floats, read_by_helm, values_seen};
use crate::support::{Cmd, Helm, chart, tool};

/// One form a line, with `⏎` for a line break, `→` for a tab and `␍` for a carriage return.
fn forms(table: &str) -> Vec<String> {
    let decode = |line: &str| {
        line.replace('⏎', "\n")
            .replace('→', "\t")
            .replace('␍', "\r")
            + "\n"
    };
    table.lines().map(decode).collect()
}

fn ours(form: &str) -> Option<Value> {
    let values = values_seen(|check| check.words("-f -").stdin(form));
    values.ok().map(numbers_as_floats)
}

#[test]
fn what_helm_reads_is_read_alike() {
    let scalars = include_str!("yaml/scalars.txt").split_whitespace();
    // A scalar cannot fail, so one form holds them all.
    let values: String = scalars
        .clone()
        .map(|scalar| format!("- {scalar}\n"))
        .collect();
    let keys: String = scalars.map(|scalar| format!("- {scalar}: 1\n")).collect();
    let mut forms = forms(include_str!("yaml/read.txt"));
    forms.extend([format!("values:\n{values}"), format!("keys:\n{keys}")]);

    let ours: Vec<_> = forms.iter().map(|form| ours(form)).collect();
    for helm in Helm::BOTH {
        for ((form, ours), theirs) in forms.iter().zip(&ours).zip(read_by_helm(helm, &forms)) {
            assert!(theirs.is_some(), "{helm:?} refuses {form:?}");
            assert_eq!(*ours, theirs, "{helm:?}: {form:?}");
        }
    }
}

#[test]
fn what_helm_refuses_is_refused() {
    let forms = forms(include_str!("yaml/refused.txt"));
    for helm in Helm::BOTH {
        for (form, theirs) in forms.iter().zip(read_by_helm(helm, &forms)) {
            assert_eq!(theirs, None, "{helm:?} reads {form:?}");
        }
    }
    for form in &forms {
        assert_eq!(ours(form), None, "{form:?}");
    }
}

/// Puts a ConfigMap in place of `A` and `B`, and one in JSON in place of `J` and `K`.
fn stream(layout: &str) -> String {
    let object = |letter: char| {
        let name = letter.to_ascii_lowercase();
        match letter {
            'A' | 'B' => format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}"),
            'J' | 'K' => {
                json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}})
                    .to_string()
            }
            other => other.to_string(),
        }
    };
    layout.chars().map(object).collect()
}

fn names_by_kubectl(stream: &str) -> Option<Vec<String>> {
    let kubectl = Cmd::new(tool("k8s/bin/kubectl")).words("annotate --local -f - a=b -o name");
    let run = kubectl.stdin(stream).run();
    let names = run
        .stdout
        .lines()
        .map(|line| line.replace("configmap/", ""));
    (run.code == 0).then(|| names.collect())
}

/// kubectl gets each object by name, so the missing permissions list them.
fn names_by_us(stream: &str) -> Option<Vec<String>> {
    let run = check_manifests(stream).words("-o json").run();
    if run.code == 2 {
        return None;
    }
    let missing = run.exits(1).report().missing();
    let names = missing
        .iter()
        .filter_map(|line| line.strip_prefix("get configmaps "));
    Some(names.map(|rest| rest.replace(" in demo", "")).collect())
}

#[test]
fn a_stream_is_cut_as_kubectl_cuts_it() {
    for layout in [
        "---\n---\nA\n--- # c\n\n---# c\nnull\n---  \nB\n...\n---",
        "A\r\n---\r\nB\r\n",
        "A\ndata:\n  a: |\n    ---\n    b\n---\nJ",
        "J K",
        "J\n---\nK",
        "A\nitems: [J, K]",
    ] {
        let theirs = names_by_kubectl(&stream(layout));
        assert!(theirs.is_some(), "kubectl refuses {layout:?}");
        assert_eq!(names_by_us(&stream(layout)), theirs, "{layout:?}");
    }
}

#[test]
fn a_stream_that_kubectl_refuses_is_refused() {
    for layout in [
        "A\n--- J",
        "A\n---B",
        "%TAG ! a\n---\nA",
        "A\n---\n{}",
        "[J]",
        "A\n  labels: {a: 1}",
        "A\n  annotations: {a: true}",
    ] {
        assert_eq!(names_by_kubectl(&stream(layout)), None, "{layout:?}");
        assert_eq!(names_by_us(&stream(layout)), None, "{layout:?}");
    }
}

#[test]
fn an_object_that_kubectl_would_silently_drop_is_refused() {
    for layout in ["A\n...\nB", "A\n---\nJ\nK"] {
        let theirs = names_by_kubectl(&stream(layout)).unwrap();
        assert!(!theirs.contains(&"b".into()) && !theirs.contains(&"k".into()));
        check_manifests(stream(layout))
            .exits(2)
            .says("would ignore");
    }
}

#[test]
fn what_helm_template_prints_gives_every_object() {
    let chart = chart(&stream("---\n---\nJ\n--- K\n---\n# only a comment\n"));
    chart.write("crds/a.yaml", stream("# c\n---\nA\n---\nB\n"));
    for helm in Helm::BOTH {
        let rendered = helm
            .command("template --include-crds")
            .arg(chart.path())
            .succeeds();
        assert_eq!(names_by_us(&rendered.stdout).unwrap(), ["a", "b", "j", "k"]);
    }
}

#[test]
fn a_number_where_the_server_wants_a_string_is_refused() {
    let rbac = "apiVersion: rbac.authorization.k8s.io/v1\nmetadata: {name: a}";
    for (manifest, field) in [
        (
            format!("{rbac}\nkind: Role\nrules: [{{resourceNames: [a, 1]}}]"),
            "rules.0.resourceNames.1",
        ),
        (
            format!("{rbac}\nkind: RoleBinding\nsubjects: [{{name: 1}}]"),
            "subjects.0.name",
        ),
        (stream("A\n  namespace: 1"), "metadata.namespace"),
        (
            "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {serviceAccountName: 1}}"
                .into(),
            "spec.serviceAccountName",
        ),
    ] {
        check_manifests(manifest)
            .exits(2)
            .says(&format!("{field} is a number"));
    }
    let test_hook = stream("A\n  annotations: {helm.sh/hook: test}\n  labels: {a: 1}\n---\nB");
    assert!(names_by_us(&test_hook).is_some());
}
