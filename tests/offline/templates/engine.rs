//! Values, rendering and the errors of a template's author.

use serde_json::{Value, json};

use super::check;
use crate::support::{Folder, Run, documents, file, preflight};

fn render(template: &str, values: &str, flags: &str) -> Run {
    let template = file(template);
    preflight("render --offline -f - --template")
        .arg(template.path())
        .words(flags)
        .stdin(values)
        .run()
}

/// What an expression gives. An object's content is the one place in a template's output that takes any value.
#[track_caller]
fn value_of(header: &str, expression: &str, values: &str, flags: &str) -> Value {
    let template = format!(
        "{header}needs:
  - because: a test
    objects:
      - apiVersion: v1
        kind: ConfigMap
        metadata: {{name: a}}
        probe: {expression}"
    );
    documents(&render(&template, values, flags).exits(0).stdout)[0]["needs"][0]["objects"][0]["probe"].clone()
}

#[test]
fn values_are_typed_as_helm_types_them() {
    let values = "{a: no, b: 'no', c: on, d: 123, e: '123', f: 1.5, g: y}";
    assert_eq!(
        value_of(
            "",
            "{{ values }}",
            values,
            "--set h=false,i=7,j=no,k={x,2} --set-string l=false"
        ),
        json!({"a": false, "b": "no", "c": true, "d": 123, "e": "123", "f": 1.5, "g": true,
               "h": false, "i": 7, "j": "no", "k": ["x", 2], "l": "false"})
    );
}

#[test]
fn maps_join_lists_replace_and_null_removes() {
    let header = "{#---\ndefaults: {map: {kept: 1, changed: 1, removed: 1}, list: [1, 2]}\n---#}\n";
    let values = "{map: {changed: 2, removed: null, set: 2}, list: [3]}";
    let merged = json!({"map": {"kept": 1, "changed": 2, "set": 3}, "list": [3]});
    assert_eq!(
        value_of(header, "{{ values }}", values, "--set map.set=3"),
        merged
    );
}

#[test]
fn a_custom_resource_gives_its_spec_and_can_be_seen_whole() {
    let resource =
        "{apiVersion: example.com/v1, kind: Widget, metadata: {name: one}, spec: {size: 2}}";
    assert_eq!(
        value_of(
            "",
            "[{{ values }}, {{ object.metadata.name }}]",
            resource,
            ""
        ),
        json!([{"size": 2}, "one"])
    );
}

#[test]
fn a_value_never_changes_the_structure_or_its_own_type() {
    let macros = "{% macro wrap(text) %}[{{ text }}]{% endmacro %}\n";
    let expression = r#"
          plain: {{ values.it }}
          joined: {{ values.it }}-viewer
          quoted: "{{ values.it }}"
          single: '<{{ values.it }}>'
          flow: [{{ values.it }}, last]
          key: { {{ values.it }}: 1 }
          json: [{{ values.it | tojson }}, "<{{ values.it | tojson }}>", {{ [values.it] | tojson }}]
          macro: {{ wrap(values.it) }}"#;
    let hostile = [
        "no",
        "123",
        "null",
        "~",
        "0x1F",
        "",
        " padded ",
        "a, b",
        "a]",
        "a: b",
        "# note",
        "\"",
        "'",
        "\\",
        "*alias",
        "&anchor",
        "!tag",
        "<<",
        "{{ 7 * 7 }}",
        "a\nneeds: []",
        "a\n---\nb",
        "é\u{2028}",
    ];
    for it in hostile {
        let expected = json!({
            "plain": it, "joined": format!("{it}-viewer"), "quoted": it, "single": format!("<{it}>"),
            "flow": [it, "last"], "key": {it: 1}, "json": [it, format!("<{it}>"), [it]], "macro": [it],
        });
        assert_eq!(
            value_of(macros, expression, &json!({"it": it}).to_string(), ""),
            expected
        );
    }
}

#[test]
fn namespaces_called_no_and_123_are_asked_by_those_names() {
    let template = file(
        "needs:
{% for ns in values.names %}
  - because: a test
    namespaces: [{{ ns }}]
    rules: [{apiGroups: [''], resources: [pods], resourceNames: [{{ ns }}-viewer], verbs: [get]}]
{% endfor %}",
    );
    let report = check(template.path(), "names: ['no', '123']").report(1);
    assert_eq!(
        report.missing(),
        ["get pods 123-viewer in 123", "get pods no-viewer in no"]
    );
}

#[test]
fn an_undefined_value_names_its_expression_and_line() {
    for usage in [
        "{% if values.ingress.enabeld %}{% endif %}",
        "  - because: {{ values.ingress.enabeld }}",
    ] {
        let template = format!("{{#---\ndescription: a test\n---#}}\nneeds:\n{usage}");
        let run = render(
            &template,
            "{ingress: {enabled: true}, password: hunter2}",
            "",
        );
        run.exits(2)
            .says("values.ingress.enabeld")
            .says(":5")
            .never_says("hunter2");
    }
}

#[test]
fn a_misspelled_key_or_an_empty_result_is_an_error() {
    for (template, words) in [
        ("needs: [{because: a, rule: []}]", "`rule`"),
        (
            "needs: [{because: a, rules: [{apiGroups: [''], resources: [pods], verb: [get]}]}]",
            "`verb`",
        ),
        (
            "needs: [{because: a, rules: [{resources: [pods], verbs: [get]}]}]",
            "apiGroups",
        ),
        (
            "needs: [{rules: [{apiGroups: [''], resources: [pods], verbs: [get]}]}]",
            "because",
        ),
        ("need: []", "`need`"),
        ("{#---\noperater: true\n---#}\nneeds: []", "operater"),
        ("needs: []", "nothing to check"),
        ("{{ fail('size must be even') }}", "size must be even"),
    ] {
        check(file(template).path(), "{}").exits(2).says(words);
    }
}

#[test]
fn the_added_filters_work_as_documented() {
    for (expression, expected) in [
        (
            r#"{"a": {"b": 1, "c": 2}} | merge({"a": {"c": none, "d": 3}})"#,
            json!({"a": {"b": 1, "d": 3}}),
        ),
        (
            r#"[values | dig("a.b"), values | dig("a.b.c", 2), values | dig("x", 3)]"#,
            json!([1, 2, 3]),
        ),
        (r#""a-b" | regex_replace("(.)-(.)", "$2$1")"#, json!("ba")),
        (r#""a1 b2" | regex_findall("[a-z](.)")"#, json!(["1", "2"])),
        (
            r#"["abc" is matching("b"), "abc" is matching("^b")]"#,
            json!([true, false]),
        ),
        (
            r#"["Yes", "false", 1, 2, none] | map("bool") | list"#,
            json!([true, false, true, false, false]),
        ),
        (
            r#"["${a}", "x-${ b }", "${c}", "${loop}"] | interpolate({"a": [1], "b": "${n}", "n": 2, "loop": "${loop}"})"#,
            json!([[1], "x-2", "${c}", "${loop}"]),
        ),
        (
            r#"[cluster.serves("apps"), cluster.serves("", "pods"), cluster.serves("", "pod")]"#,
            json!([true, true, false]),
        ),
        (
            r#"cluster.resource("v1", "Node")"#,
            json!({"group": "", "resource": "nodes", "namespaced": false}),
        ),
    ] {
        assert_eq!(
            value_of("", &format!("{{{{ {expression} }}}}"), "a: {b: 1}", ""),
            expected,
            "{expression}"
        );
    }
    assert_eq!(
        value_of("", "{{ account }}", "{}", "--as system:serviceaccount:a:b"),
        json!({"namespace": "a", "name": "b"})
    );
    let counted = "{% set seen = mutable(n=0) %}{% for i in [1, 2] %}{% set seen.n = seen.n + i %}{% endfor %}\n";
    assert_eq!(value_of(counted, "{{ seen.n }}", "{}", ""), 3);
}

#[test]
fn a_folder_template_includes_its_own_files_and_no_others() {
    let folder = Folder::new();
    let need = "  - {because: a test, rules: [{apiGroups: [''], resources: [pods], verbs: [get]}]}";
    folder.write("outside.j2", need);
    folder.write("widget/inside.j2", need);
    folder.write(
        "widget/template.yaml.j2",
        "needs:\n{% include values.part %}",
    );
    assert_eq!(
        check(folder.path().join("widget"), "part: inside.j2")
            .report(1)
            .missing(),
        ["get pods in home"]
    );
    check(folder.path().join("widget"), "part: ../outside.j2")
        .exits(2)
        .says("non-existing template");
}

#[test]
fn built_in_templates_are_listed_and_a_wrong_name_is_refused() {
    for name in ["josdk", "kcp", "kiali", "kro"] {
        preflight("templates").succeeds().says(name);
    }
    check("kiaIi", "{}").exits(2).says("kiali");
}

#[test]
fn what_a_template_renders_to_is_a_template_with_the_same_needs() {
    let rendered = preflight(
        "render --offline --as system:serviceaccount:operators:operator -n home --template kiali",
    )
    .succeeds()
    .stdout;
    assert_eq!(
        check(file(rendered).path(), "{}").report(1).missing(),
        check("kiali", "{}").report(1).missing()
    );
}

#[test]
fn needs_lists_what_is_asked_and_why() {
    preflight("needs --offline --template kiali")
        .succeeds()
        .says("deployment.cluster_wide_access is true")
        .says("clusterroles");
}

#[test]
fn references_that_multiply_are_refused() {
    let doubling: serde_json::Map<_, _> = (0..40)
        .map(|n| (format!("r{n}"), format!("${{r{0}}}${{r{0}}}", n + 1).into()))
        .collect();
    render(
        r#"{{ "${r0}" | interpolate(values) }}"#,
        &Value::from(doubling).to_string(),
        "",
    )
    .exits(2)
    .says("limit");
}

#[test]
fn a_finding_keeps_its_severity_and_turns_its_feature_off_and_notes_are_reported() {
    let template = file(
        "{findings: [{severity: error, code: broken, message: it is, feature: extra}], notes: [a remark]}",
    );
    let report = check(template.path(), "{}").report(1);
    assert_eq!(
        (&report["features"], &report["notes"]),
        (&json!({"extra": false}), &json!(["a remark"]))
    );
}

#[test]
fn a_role_whose_name_is_not_known_is_not_taken_to_be_absent() {
    let template = file(
        "needs:
  - because: a test
    objects:
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: RoleBinding
        metadata: {name: a}
        roleRef: {kind: Role, name: {{ values.role }}}",
    );
    let codes = |role: &str| {
        check(template.path(), &format!("role: '{role}'"))
            .report(1)
            .codes()
            .join(" ")
    };
    assert_eq!(codes("absent"), "missing-permission");
    assert_eq!(codes("?later"), "missing-permission unverified-permission");
}

#[test]
fn target_namespaces_that_a_template_never_reads_are_noted() {
    let note = "does not use target_namespaces";
    let template =
        file("needs: [{because: a, rules: [{apiGroups: [''], resources: [pods], verbs: [get]}]}]");
    check(template.path(), "{}")
        .words("--target-namespaces a")
        .exits(1)
        .says(note);
    check("kiali", "{}")
        .words("--target-namespaces a")
        .exits(1)
        .never_says(note);
}
