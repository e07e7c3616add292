use serde_json::json;

use super::*;

fn read(text: &str) -> Result<Values> {
    Sources::default()
        .over("v.yaml".into(), text.into())
        .merge()
}

#[track_caller]
fn given(text: &str) -> Value {
    read(text).unwrap().given
}

#[track_caller]
fn is_refused(text: &str, cause: &str) {
    let error = format!("{:#}", read(text).err().expect("an error"));
    assert!(error.contains(cause), "{error}");
}

#[track_caller]
fn origin(text: &str, sentence: &str) -> String {
    read(text)
        .unwrap()
        .origins()
        .of(sentence)
        .unwrap()
        .to_string()
}

const WIDGET: &str = "apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: w}\n";
const CONFIG_MAP: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\n";
const SECRET: &str = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\n";
const RELEASE: &str =
    "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: r}\nspec:\n";
const APPLICATION: &str =
    "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: a}\nspec:\n";

#[test]
fn maps_join_lists_replace_and_null_removes() {
    let merged = coalesce(
        &json!({"a": {"b": 1, "c": [1], "d": 1}}),
        &json!({"a": {"c": [2], "d": null}}),
    );
    assert_eq!(merged, json!({"a": {"b": 1, "c": [2]}}));
}

#[test]
fn an_object_gives_its_spec_or_the_keys_in_place_of_one() {
    assert_eq!(
        given(&format!("{WIDGET}spec: {{x: no}}\nstatus: {{x: 1}}")),
        json!({"x": false})
    );
    assert_eq!(
        given(&format!("{WIDGET}x: 1\nstatus: {{}}")),
        json!({"x": 1})
    );
    assert_eq!(
        given("{apiVersion: apps/v1, kind: DaemonSet, x: 1}"),
        json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "x": 1})
    );
}

#[test]
fn an_object_with_no_settings_means_the_defaults() {
    for rest in ["", "spec:", "spec: {}", "status: {ready: true}"] {
        let values = read(&format!("{WIDGET}{rest}")).unwrap();
        assert_eq!((values.given, values.objects.len()), (json!({}), 1));
    }
    assert_eq!(given(CONFIG_MAP), json!({}));
    assert_eq!(given(&format!("{RELEASE}  interval: 1m")), json!({}));
}

#[test]
fn keys_that_missed_spec_are_refused() {
    for key in ["Spec", "SPEC", "specs", "sepc"] {
        is_refused(
            &format!("{WIDGET}{key}: {{x: 1}}"),
            &format!("v.yaml:1: the key {key}"),
        );
    }
    is_refused(&format!("{WIDGET}spec:\nx: 1"), "x is beside spec");
    is_refused(
        "{kind: Widget, metadata: {name: a}, spec: {x: 1}}",
        "both apiVersion and kind",
    );
    is_refused(&format!("{WIDGET}spec: {{a: 1}}\nx: 1"), "x is beside spec");
    is_refused(&format!("{WIDGET}spec: [x]"), "spec must be a map");
    is_refused(
        &format!("{RELEASE}  interval: 1m\nvalues: {{x: 1}}"),
        "values is beside spec",
    );
}

#[test]
fn a_stored_object_may_have_fields_beside_its_spec() {
    let stored = "{apiVersion: a/v1, kind: A, metadata: {name: a, uid: u}, spec: {x: 1}, info: {}}";
    assert_eq!(given(stored), json!({"x": 1}));
}

#[test]
fn a_config_map_gives_its_values_file_or_else_its_data() {
    let values = read(&format!(
        "{CONFIG_MAP}data: {{values.yaml: 'x: no', other: a}}"
    ))
    .unwrap();
    assert_eq!(
        (values.given, values.objects),
        (json!({"x": false}), vec![])
    );
    let values = read(&format!("{CONFIG_MAP}data: {{x: 'no'}}")).unwrap();
    assert_eq!((values.given, values.objects), (json!({"x": "no"}), vec![]));

    let inner = json!(format!("{WIDGET}spec: {{x: 1}}"));
    let values = read(&format!("{CONFIG_MAP}data: {{values.yaml: {inner}}}")).unwrap();
    assert_eq!(
        (values.given, &values.objects[0]["kind"]),
        (json!({"x": 1}), &json!("Widget"))
    );
}

#[test]
fn a_config_map_whose_values_would_be_missed_is_refused() {
    for (rest, cause) in [
        ("data: {values.yml: 'x: 1'}", "values.yml is not read"),
        ("binaryData: {values.yaml: eDogMQ==}", "binaryData"),
        ("Data: {values.yaml: 'x: 1'}", "Data is not read"),
        (
            "data: {values.yaml: ''}",
            "v.yaml:4: data.values.yaml is empty",
        ),
        (
            "data:\n  values.yaml: |\n    a: 1\n    b: [\n",
            "v.yaml:7: ",
        ),
    ] {
        is_refused(&format!("{CONFIG_MAP}{rest}"), cause);
    }
}

#[test]
fn a_secret_gives_no_values() {
    is_refused(
        &format!("{SECRET}stringData: {{x: a}}"),
        "no values are read from a Secret",
    );
    let beside = format!("{WIDGET}spec: {{x: 1}}\n---\n{SECRET}");
    is_refused(
        &format!("{beside}data: {{values.yaml: eDogMg==}}"),
        "v.yaml:6: no values",
    );
}

#[test]
fn objects_that_accompany_another_do_not_change_its_values() {
    let text = format!(
        "{WIDGET}spec: {{x: 1}}\n---\n{SECRET}stringData: {{x: a}}\n---\n{CONFIG_MAP}data: {{x: b}}"
    );
    let values = read(&text).unwrap();
    assert_eq!((values.given, values.objects.len()), (json!({"x": 1}), 3));
}

#[test]
fn a_helm_release_gives_its_values_unless_some_are_elsewhere() {
    let repository =
        "apiVersion: source.toolkit.fluxcd.io/v1\nkind: HelmRepository\nspec: {url: u}";
    let release = format!("{RELEASE}  interval: 1m\n  values: {{x: 1}}\n");
    assert_eq!(
        given(&format!("{release}---\n{repository}")),
        json!({"x": 1})
    );
    is_refused(repository, "holds no values");
    is_refused(
        &format!("{release}  valuesFrom: [{{kind: ConfigMap, name: c}}]"),
        "spec.valuesFrom",
    );
    is_refused(
        &format!("{release}  chart: {{spec: {{valuesFiles: [prod.yaml]}}}}"),
        "valuesFiles",
    );
}

#[test]
fn an_application_gives_its_values_and_parameters_unless_some_are_elsewhere() {
    let with = |helm: &str| format!("{APPLICATION}  source: {{chart: c, helm: {helm}}}");
    assert_eq!(given(&with("{values: 'x: 1'}")), json!({"x": 1}));
    assert_eq!(
        given(&with("{values: 'x: 1', valuesObject: {z: 2}}")),
        json!({"z": 2})
    );
    let parameters = "[{name: a.b, value: '1', forceString: true}, {name: x, value: 'true'}, {name: c, value: 'd,e'}]";
    assert_eq!(
        given(&with(&format!(
            "{{values: 'x: 1', parameters: {parameters}}}"
        ))),
        json!({"a": {"b": "1"}, "c": "d,e", "x": true})
    );
    assert_eq!(
        given(&format!(
            "{APPLICATION}  sources: [{{helm: {{values: 'x: 1'}}}}]"
        )),
        json!({"x": 1})
    );
    is_refused(&with("{valueFiles: [prod.yaml]}"), "valueFiles");
    is_refused(
        &with("{parameters: [{name: x, value: $ARGOCD_APP_NAME}]}"),
        "variable",
    );
    is_refused(
        &format!("{APPLICATION}  sources: [{{chart: a}}, {{chart: b}}]"),
        "several sources",
    );
    is_refused(&format!("{APPLICATION}  source: {{path: p}}"), "no chart");
}

#[test]
fn values_that_cannot_be_read_are_refused() {
    is_refused(
        "{apiVersion: helm.cattle.io/v1, kind: HelmChart, spec: {valuesContent: 'x: 1'}}",
        "cannot be read",
    );
    is_refused(
        "x: ENC[AES256_GCM,data:AA==]\nsops: {mac: 'ENC[AES256_GCM,data:AA==]'}",
        "encrypted",
    );
}

#[test]
fn plain_documents_are_merged_unless_they_disagree() {
    assert_eq!(
        given("a: {b: 1}\n---\na: {b: 1, c: 2}"),
        json!({"a": {"b": 1, "c": 2}})
    );
    is_refused(
        "a: {b: 1}\n---\na:\n  b: 2",
        "v.yaml:4: an earlier document of this file gives a.b",
    );
    is_refused("a: {b: 1}\n---\na: null", "gives a another value");
}

#[test]
fn objects_that_disagree_are_kept_and_marked() {
    let two = |second: &str| {
        read(&format!(
            "{WIDGET}spec: {{x: 1}}\n---\n{WIDGET}spec: {second}"
        ))
        .unwrap()
    };
    assert_eq!(two("{x: 1}").disagreement, None);
    assert!(
        two("{x: 2}")
            .disagreement
            .unwrap()
            .starts_with("v.yaml:6: ")
    );
}

#[test]
fn null_is_empty_and_a_comment_is_not() {
    for text in [
        "",
        "null",
        "~\n",
        "---\n",
        "# exported\nnull",
        "---\nnull\n---\n",
    ] {
        is_refused(text, "v.yaml is empty");
    }
    assert_eq!(given("# The defaults will do.\n"), json!({}));
}

#[test]
fn no_key_of_plain_values_has_a_meaning_of_its_own() {
    let values = json!({"Digest": "a", "Pulled": "b", "kind": "AllowList", "items": [1]});
    assert_eq!(given(&values.to_string()), values);
}

#[test]
fn a_value_is_traced_to_its_line() {
    let chart = "# c\n---\ncr:\n  spec:\n    a:\n      b: 1\n";
    assert_eq!(origin(chart, "the value a.b is 1"), "v.yaml:6");
    assert_eq!(read(chart).unwrap().origins().of("a.c is 1"), None);
    let list = "apiVersion: a/v1\nkind: WidgetList\nitems:\n- spec:\n    x: 1";
    assert_eq!(origin(list, "x is 1"), "v.yaml:5");
    assert_eq!(
        origin(&format!("{RELEASE}  values:\n    x: 1"), "x is 1"),
        "v.yaml:6"
    );
    let block = format!("{CONFIG_MAP}data:\n  values.yaml: |\n    a: 1\n    x: 1\n");
    assert_eq!(origin(&block, "x is 1"), "v.yaml:7");
    let quoted = format!("{CONFIG_MAP}data: {{values.yaml: \"a: 1\\nx: 1\"}}");
    assert_eq!(origin(&quoted, "x is 1"), "v.yaml (values.yaml):2");
}
