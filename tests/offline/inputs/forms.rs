//! The same content in another form gives the same result; what cannot be read is refused.

use serde_json::json;

use super::{check, check_manifests, check_template, values_of};
use crate::support::{Folder, documents, file};

const CLEAN: &str = "\
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
data:
  greeting: grüß dich
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: reader
rules:
  - apiGroups: ['']
    resources: [pods]
    verbs: [get]
";

const TEMPLATE: &str = "\
{#---
defaults: {verb: list}
---#}
needs:
{% if values.verb %}
  - because: it reads pods
    rules:
      - {apiGroups: [''], resources: [pods], verbs: [{{ values.verb }}]}
{% endif %}
";

#[track_caller]
fn reads_as_clean(manifests: impl AsRef<[u8]>) {
    let wanted = [
        "create configmaps in demo",
        "create roles.rbac.authorization.k8s.io in demo",
        "get configmaps settings in demo",
        "get pods in demo",
        "get roles.rbac.authorization.k8s.io reader in demo",
    ];
    let report = check_manifests(manifests).report(1);
    assert_eq!(report.missing(), wanted);
    assert_eq!(report.codes(), ["missing-permission"]);
}

#[track_caller]
fn edited(from: &str, to: &str) -> String {
    assert!(CLEAN.contains(from));
    CLEAN.replace(from, to)
}

/// Plain, with a BOM, with CRLF, and as UTF-16 in both byte orders.
fn encodings(text: &str) -> [Vec<u8>; 5] {
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    [
        text.into(),
        format!("\u{feff}{text}").into(),
        text.replace('\n', "\r\n").into(),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ]
}

#[test]
fn manifests_values_and_templates_in_any_encoding() {
    encodings(CLEAN).into_iter().for_each(reads_as_clean);
    for values in encodings("name: grüß\nenabled: no\n") {
        assert_eq!(values_of(values), json!({"name": "grüß", "enabled": false}));
    }
    for template in encodings(TEMPLATE) {
        assert_eq!(
            check_template(template).report(1).missing(),
            ["list pods in demo"]
        );
    }
}

#[test]
fn empty_documents_and_markers() {
    reads_as_clean(format!(
        "---\n---\n# only a comment\n---\n{CLEAN}---\n\n---\n"
    ));
    reads_as_clean(edited("---\n", "...\n---\n") + "...\n");
    reads_as_clean(edited("---\n", "--- # the role\n"));
    reads_as_clean(edited("---\n", "---   \nnull\n---\n"));
    reads_as_clean(CLEAN.trim_end());
}

#[test]
fn files_with_a_bom_each_joined_by_cat() {
    reads_as_clean(format!("\u{feff}{}", edited("---\n", "---\n\u{feff}")));
}

#[test]
fn lists_and_json() {
    let objects = documents(CLEAN);
    let list = |items: &[_]| json!({"apiVersion": "v1", "kind": "List", "items": items});
    reads_as_clean(serde_saphyr::to_string(&list(&objects)).unwrap());
    reads_as_clean(list(&objects).to_string());
    reads_as_clean(format!("{:#}", list(&objects)).replace("  ", "\t"));
    reads_as_clean(list(&[list(&objects[..1]), list(&[]), objects[1].clone()]).to_string());
    reads_as_clean(format!("{}\n---\n{}", objects[0], objects[1]));
}

#[test]
fn json_objects_in_a_row_as_jq_prints_them() {
    let objects = documents(CLEAN);
    reads_as_clean(format!("{:#}\n{:#}\n", objects[0], objects[1]));
}

#[test]
fn the_last_of_duplicate_keys_wins() {
    reads_as_clean(edited(
        "  name: reader\n",
        "  name: draft\n  name: reader\n",
    ));
    reads_as_clean(edited("kind: Role\n", "kind: Role\nrules: []\n"));
    assert_eq!(values_of("a: 1\na: 2\n"), json!({"a": 2}));
}

#[test]
fn anchors_and_merge_keys() {
    let rules = "  - &rule\n    apiGroups: ['']\n";
    reads_as_clean(edited("  - apiGroups: ['']\n", rules) + &"  - *rule\n".repeat(200));
    reads_as_clean(edited(
        "  - apiGroups: ['']\n",
        "  - <<: {apiGroups: [''], verbs: [delete]}\n",
    ));
    assert_eq!(
        values_of("a: &base {x: 1, z: 1}\nb: {<<: *base, z: 2}\n")["b"],
        json!({"x": 1, "z": 2})
    );
}

#[test]
fn null_lists_and_maps() {
    reads_as_clean(edited(
        "  name: reader\n",
        "  name: reader\n  annotations:\n  labels: ~\n  namespace:\n",
    ));
    reads_as_clean(format!(
        "{CLEAN}    resourceNames:\n    nonResourceURLs: null\n"
    ));
    reads_as_clean(format!("{CLEAN}---\napiVersion: v1\nkind: List\nitems:\n"));
    let empty_role = check_manifests(CLEAN.split("  - apiGroups").next().unwrap()).report(1);
    assert_eq!(empty_role.missing().len(), 4);
}

#[test]
fn unquoted_commit_hashes() {
    reads_as_clean(edited("grüß dich", "123e4567"));
    reads_as_clean(edited(
        "  name: reader\n",
        "  name: reader\n  labels:\n    commit: 123e4567\n",
    ));
    assert_eq!(
        values_of("tag: 123e4567\nshort: 0a1b2c3\n"),
        json!({"tag": "123e4567", "short": "0a1b2c3"})
    );
}

#[test]
fn the_lines_that_helm_prints_before_an_oci_chart() {
    reads_as_clean(format!(
        "Pulled: registry.example/demo:1.0.0\nDigest: sha256:{}\n---\n{CLEAN}",
        "0a".repeat(32)
    ));
}

#[test]
fn a_folder_gives_its_yaml_and_json_files_at_any_depth() {
    let (folder, objects) = (Folder::new(), documents(CLEAN));
    folder.write("a.yml", objects[0].to_string());
    folder.write("deeper/b.json", objects[1].to_string());
    folder.write("README.md", "# Not: [a manifest");
    let report = check("--installer kubectl --manifests")
        .arg(folder.path())
        .report(1);
    assert_eq!(report.missing(), check_manifests(CLEAN).report(1).missing());
}

#[test]
fn nothing_to_check_is_never_a_pass() {
    for manifests in [
        "",
        "\n",
        "---\n---\n",
        "# nothing\n",
        "{apiVersion: v1, kind: List, items: []}",
    ] {
        check_manifests(manifests).exits(2).says("nothing to check");
    }
    for template in ["", "needs:\n", "needs: []\n"] {
        check_template(template).exits(2).says("nothing to check");
    }
    check("--manifests")
        .arg(Folder::new().path())
        .exits(2)
        .says("nothing to check");
    check("").exits(2);
}

#[test]
fn a_document_that_is_no_object_is_refused_with_its_line() {
    let list = "{apiVersion: v1, kind: List, items: {kind: Secret}}";
    for stray in [
        list,
        "replicas: 3",
        "- a list",
        "Error: chart not found",
        "kind: Role",
        "{apiVersion: v1, kind: Secret}",
    ] {
        let manifests = file(format!("{CLEAN}---\n{stray}\n"));
        check("--manifests")
            .arg(manifests.path())
            .exits(2)
            .says(&format!("{}:17", manifests.path().display()));
    }
}

#[test]
fn a_syntax_error_is_refused_with_its_line() {
    let manifests = file(edited("    verbs: [get]\n", "   verbs: [get]\n"));
    check("--manifests")
        .arg(manifests.path())
        .exits(2)
        .says(&format!("{}:15", manifests.path().display()));
}

#[test]
fn a_misspelt_key_in_a_templates_output_is_an_error() {
    let rule = "resourceName: [a], apiGroups";
    for (from, to, named) in [
        ("needs:", "need:", "need"),
        ("rules:", "rule:", "rule"),
        ("apiGroups", rule, "resourceName"),
    ] {
        check_template(TEMPLATE.replace(from, to))
            .exits(2)
            .says(&format!("`{named}`"));
    }
}

#[test]
fn a_no_break_space_is_named_as_the_cause() {
    check_manifests(edited("kind: Role", "kind:\u{a0}Role"))
        .exits(2)
        .says("no-break space");
}

#[test]
fn values_that_a_failed_export_left_do_not_stand_for_the_defaults() {
    let template = file(TEMPLATE);
    let with_values = |values: &str| check("-f - --template").arg(template.path()).stdin(values);
    with_values("\n").exits(2).says("is empty");
    with_values("{apiVersion: v1, kind: List, items: []}")
        .exits(2)
        .says("is empty");
    with_values("{}").exits(1);
    with_values("")
        .arg("-f")
        .arg(file("verb: get").path())
        .exits(1);
}
