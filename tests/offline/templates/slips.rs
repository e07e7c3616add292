//! A slip that would drop a need is an error, with the template's file and line.

use super::check;
use crate::support::{Folder, Run, file, preflight};

const RULES: &str = "rules: [{apiGroups: [''], resources: [pods], verbs: [get]}]";
const OBJECTS: &str = "objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}]";

/// The first need is sound, and `rest` begins on line 4.
fn after_a_sound_need(rest: &str) -> String {
    format!("needs:\n  - because: a test\n    {RULES}\n{rest}\n")
}

fn run(template: &str) -> Run {
    let folder = Folder::new();
    folder.write("t.j2", template);
    check("t.j2", "{unset: null, key: rules}")
        .current_dir(folder.path())
        .run()
}

#[test]
fn a_slip_in_a_need_names_its_line() {
    for (slip, beside, words) in [
        ("namespaces: {{ values.unset }}", RULES, "a null is printed"),
        (
            "namespaces: {{ values.unset | tojson }}",
            RULES,
            "a null is printed",
        ),
        ("namespaces: null", RULES, "namespaces: it is null"),
        (
            "namespaces: {% if false %}[a]{% else %}~{% endif %} ",
            RULES,
            "namespaces: it is null",
        ),
        ("namespaces: [a, {{ none }}]", RULES, "empty or null"),
        (
            "rules: {{ none }}",
            OBJECTS,
            "needs[1].rules: a null is printed",
        ),
        ("objects: {{ none }}", RULES, "a null is printed"),
        ("apis: {{ none }}", RULES, "a null is printed"),
        ("verbs: {{ none }}", OBJECTS, "a null is printed"),
        ("verbs: []", OBJECTS, "nothing would be asked"),
        ("verbs:", OBJECTS, "nothing would be asked"),
        ("verbs: [delete]", RULES, "applies to objects"),
        ("serverSide: true", RULES, "applies to objects"),
        ("feature: ''", RULES, "feature: it is empty"),
        ("as: {{ '' }}", RULES, "as: it is empty"),
        ("rules: [{{ none }}]", OBJECTS, "rules[0]"),
        (
            "rules: [{apiGroups: [{{ none }}], resources: [a], verbs: [get]}]",
            OBJECTS,
            "the core group",
        ),
        (
            "rules: [{apiGroups: [a], resources: [a], verbs: [get, null]}]",
            OBJECTS,
            "empty or null",
        ),
        (
            "objects: [{apiVersion: a/v1, kind: Role, rules: {{ none }}}]",
            RULES,
            "a null is printed",
        ),
        ("objects: [{kind: Role}]", RULES, "no apiVersion"),
        ("namespace: a", RULES, "`namespace`"),
        ("rules: []", RULES, "twice"),
    ] {
        let template =
            after_a_sound_need(&format!("  - because: another\n    {beside}\n    {slip}"));
        run(&template).exits(2).says("t.j2:6").says(words);
    }
}

#[test]
fn a_slip_around_the_needs_names_its_line() {
    for (rest, line, words) in [
        (
            "    because: a forgotten dash",
            4,
            "`because` is written twice",
        ),
        ("    {{ values.key }}: []", 2, "written twice"),
        (
            "  - {{ {'because': 'a', 'rules': [], 'namespaces': none} }}",
            4,
            "a null is printed",
        ),
        ("findings: {{ none }}", 4, "a null is printed"),
        (
            "findings: [{severity: error, code: a, message: b, feature: ''}]",
            4,
            "it is empty",
        ),
    ] {
        run(&after_a_sound_need(rest))
            .exits(2)
            .says(&format!("t.j2:{line}:"))
            .says(words);
    }
    run("needs: {{ none }}\nnotes: [a]")
        .exits(2)
        .says("a null is printed");
}

#[test]
fn two_includes_that_each_print_needs_are_an_error() {
    let folder = Folder::new();
    folder.write(
        "template.yaml.j2",
        "{% include 'a.j2' %}\n{% include 'b.j2' %}\n",
    );
    folder.write("a.j2", after_a_sound_need(""));
    folder.write("b.j2", format!("# more\n{}", after_a_sound_need("")));
    check(folder.path(), "{}")
        .exits(2)
        .says("b.j2:2")
        .says("`needs` is written twice");
}

#[test]
fn an_empty_loop_is_an_empty_list_and_none_stands_for_an_optional_key() {
    let template = after_a_sound_need(
        "    hint: {{ none }}
    feature: {{ none }}
    as: {{ none }}
  - because: nowhere
    rules: [{apiGroups: [''], resources: [secrets], verbs: [get]}]
    namespaces:
{% for name in [] %}
      - {{ name }}
{% endfor %}
  - because: nothing
    rules:
findings:",
    );
    let report = check(file(template).path(), "{}").report(1);
    assert_eq!(report.missing(), ["get pods in home"]);
}

#[test]
fn a_role_whose_rule_lacks_a_part_fails() {
    let template = after_a_sound_need(
        "    objects: [{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: a}, \
         rules: [{apiGroups: [''], resources: {{ none }}, verbs: [get]}]}]",
    );
    let report = check(file(template).path(), "{}").report(1);
    assert_eq!(report.finding("invalid-object")["severity"], "error");
}

#[test]
fn a_header_is_honoured_below_comments() {
    let header = "{#---\ndefaults: {verb: watch}\n---#}\n";
    let needs = "needs: [{because: a, rules: [{apiGroups: [''], resources: [pods], verbs: [{{ values.verb }}]}]}]";
    for above in [
        "\u{feff}",
        "{# Copyright #}\n",
        "# Copyright\n# Licence\n",
        "{#- a -#}\n\n{#--- b ---#}\n---\n",
    ] {
        let report = check(file(format!("{above}{header}{needs}")).path(), "{}").report(1);
        assert_eq!(report.missing(), ["watch pods in home"], "{above}");
    }
}

#[test]
fn a_header_that_cannot_be_honoured_is_an_error() {
    for (top, line, words) in [
        (
            "{% set a = 1 %}\n{#---\noperator: true\n---#}",
            2,
            "would be ignored",
        ),
        (
            "{#--- description: a ---#}\n{#--- operator: true ---#}",
            2,
            "would be ignored",
        ),
        ("{# ---\noperator: true\n--- #}", 1, "would be ignored"),
        ("{# a #}\n{#---\noperater: true\n---#}", 2, "operater"),
        (
            "{# a #}\n{#---\noperator: true\noperator: false\n---#}",
            4,
            "twice",
        ),
        ("{#---\noperator: true\n#}", 1, "has no ---#}"),
    ] {
        run(&format!("{top}\n{}", after_a_sound_need("")))
            .exits(2)
            .says(&format!("t.j2:{line}:"))
            .says(words);
    }
    let included = "{% include 'a.j2' %}\n{#--- file: a.j2 ---#}\n{#--- operator: true ---#}\n";
    run(included)
        .exits(2)
        .says("t.j2:3")
        .says("would be ignored");
}

#[test]
fn a_ruled_comment_is_no_header() {
    let template =
        after_a_sound_need("{#--- operator: its other needs ---#}\n{#--- file: none ---#}");
    run(&format!(
        "{{# Copyright #}}\n{{#------ Needs ------#}}\n{template}"
    ))
    .exits(1);
}

#[test]
fn objects_that_disagree_are_refused_unless_the_template_reads_each() {
    let widget = |size: u8| {
        format!(
            "---\n{{apiVersion: a/v1, kind: Widget, metadata: {{name: w{size}}}, spec: {{size: {size}}}}}\n"
        )
    };
    let values = widget(1) + &widget(2);
    check(file(after_a_sound_need("")).path(), &values)
        .exits(2)
        .says("size");
    let reads_each =
        after_a_sound_need("notes: {{ objects | map('dig', 'metadata.name') | list }}");
    check(file(reads_each).path(), &values).exits(1);
}

/// Offline, namespaces cannot be listed, and an admin holds every permission.
#[test]
fn a_branch_on_namespaces_that_cannot_be_listed_is_unknown() {
    for (condition, code) in [
        ("'shop' in names", 3),
        ("names", 3),
        ("'?' in names or 'shop' in names", 0),
        ("names == ['?']", 0),
        ("false and names", 0),
    ] {
        let rest = format!(
            "{{% set names = cluster.namespaces(regex='s') %}}\n{{% if {condition} %}}\n  - {{because: b, {OBJECTS}}}\n{{% endif %}}"
        );
        preflight("check --offline --as admin --as-group system:masters --template")
            .arg(file(after_a_sound_need(&rest)).path())
            .exits(code);
    }
}

#[test]
fn printing_one_list_of_namespaces_does_not_excuse_a_branch_on_another() {
    let template = |rest: &str| {
        after_a_sound_need(&format!(
            "    namespaces: {{{{ cluster.namespaces(regex='a') }}}}\n{rest}"
        ))
    };
    let printed = format!(
        "  - {{because: b, {RULES}, namespaces: {{{{ cluster.namespaces(regex='b') }}}} }}"
    );
    let branch = format!(
        "{{% if 'b' in cluster.namespaces(regex='b') %}}\n  - {{because: b, {RULES}}}\n{{% endif %}}"
    );
    for (rest, code) in [(printed, 0), (branch, 3)] {
        preflight("check --offline --as admin --as-group system:masters --template")
            .arg(file(template(&rest)).path())
            .exits(code);
    }
}

#[test]
fn a_template_that_only_warns_passes_and_says_that_no_permission_was_needed() {
    let template = file("findings: [{severity: warning, code: old, message: it is old}]");
    let run = check(template.path(), "{}").succeeds();
    run.says("the input needs no permission").says("1 warning");
    check(template.path(), "{}").arg("--strict").exits(1);
}
