//! An error quotes no value from the input, and no input can steer the terminal.

use serde_json::json;

use super::{check, check_manifests, check_template};
use crate::support::{CHECK_FORMATS, Cmd, Folder, file, preflight};

const MARKER: &str = "hunter2-MARKER";

#[track_caller]
fn is_refused_discreetly(check: Cmd) {
    let termination_log = file("");
    check
        .arg("--verbose")
        .arg("--termination-log")
        .arg(termination_log.path())
        .exits(2)
        .never_says(MARKER);
    let logged = std::fs::read_to_string(termination_log.path()).unwrap();
    assert!(!logged.is_empty() && !logged.contains(MARKER), "{logged}");
}

/// Ways to get a line wrong that holds a secret, or is next to one.
const BROKEN: [&str; 9] = [
    "password: SECRET\n  oops: here\n",
    "password: \"SECRET\n",
    "password: SECRET\n\tuser: me\n",
    "password: [SECRET\n",
    "password: *SECRET\n",
    "password: !!int SECRET\n",
    "password: !!binary SECRET!\n",
    "password: \"\\qSECRET\"\n",
    "<<: SECRET\n",
];

#[test]
fn a_syntax_error_quotes_nothing() {
    let template = file("needs: []");
    for text in BROKEN.map(|text| text.replace("SECRET", MARKER)) {
        is_refused_discreetly(check_manifests(&text));
        is_refused_discreetly(check("-f - --template").arg(template.path()).stdin(&text));
    }
}

#[test]
fn a_value_of_the_wrong_shape_is_not_quoted() {
    let template = file("needs: []");
    is_refused_discreetly(check_manifests(MARKER));
    is_refused_discreetly(check_manifests(format!(
        "{{apiVersion: v1, kind: Secret, metadata: {MARKER}}}"
    )));
    is_refused_discreetly(check("-f - --template").arg(template.path()).stdin(MARKER));
    for set in [
        "password=SECRET,oops",
        "password=a,SECRET",
        "list[x]=SECRET",
        "list={SECRET",
    ] {
        is_refused_discreetly(
            check("--template")
                .arg(template.path())
                .arg("--set")
                .arg(set.replace("SECRET", MARKER)),
        );
    }
}

#[test]
fn a_template_that_trips_over_a_value_does_not_quote_it() {
    for template in [
        "needs: {{ values.password }}",
        "needs: [{because: x, clusterWide: {{ values.password }} }]",
        "needs: [{{ values.password }}",
        "{{ values.password + 1 }}",
        "{{ values.password.absent.deeper }}",
    ] {
        is_refused_discreetly(check_template(template).arg(format!("--set=password={MARKER}")));
    }
}

#[test]
fn control_characters_never_reach_the_terminal() {
    let name = "a\u{1b}]0;title\u{7}\u{1b}[2J\r\u{9b}31m\u{202e}\u{8}\nPASS b";
    let role = json!({
        "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": {"name": name},
        "rules": [{"apiGroups": [name], "resources": [name], "verbs": [name], "resourceNames": [name]}],
    });
    let unserved =
        json!({"apiVersion": name, "kind": name, "metadata": {"name": name, "namespace": name}});
    let rule = json!({"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"], "resourceNames": [name]});
    let template = json!({
        "needs": [{"because": name, "hint": name, "rules": [rule]}],
        "findings": [{"severity": "error", "code": "odd", "message": name}],
    });
    let folder = Folder::new();
    let escaped = |text: String| text.replace('\u{9b}', "\\u009b");
    let manifests = folder.write(
        &format!("{name}.yaml"),
        escaped(format!("{role}\n---\n{unserved}")),
    );
    let template = folder.write("template", escaped(format!("{template:#}")));
    let inputs = |command: Cmd| {
        command
            .arg("--manifests")
            .arg(&manifests)
            .arg("--template")
            .arg(&template)
    };

    let checks = CHECK_FORMATS.map(|format| inputs(check("--verbose -o").arg(format)).exits(1));
    let needs = ["text", "json", "rbac"]
        .map(|format| inputs(preflight("needs --offline --as x -o").arg(format)).exits(1));
    assert!(needs.iter().all(|run| !run.stdout.is_empty()));
    let error = check("--manifests").arg(folder.write(name, "[")).exits(2);
    for run in checks.iter().chain(&needs).chain([&error]) {
        let written = [run.stdout.as_str(), &run.stderr].concat();
        assert!(
            !written.contains(|c: char| c != '\n' && (c.is_control() || c == '\u{202e}')),
            "{written:?}"
        );
        assert!(
            !written.contains("\nPASS"),
            "a name forged a line: {written:?}"
        );
    }
}

#[test]
fn a_fix_that_amounts_to_cluster_admin_says_so_at_its_top() {
    let top_of_fix = |rule: &str| {
        let fix = check_template(format!(
            "needs: [{{because: x, clusterWide: true, rules: [{rule}]}}]"
        ))
        .words("-o fix");
        fix.exits(1)
            .stdout
            .lines()
            .take_while(|line| line.starts_with('#'))
            .collect::<String>()
    };
    for rule in [
        "{apiGroups: ['*'], resources: ['*'], verbs: ['*']}",
        "{apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], verbs: [escalate, patch]}",
        "{apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles, clusterrolebindings], verbs: [bind, create]}",
        "{apiGroups: [''], resources: [users, groups], verbs: [impersonate]}",
    ] {
        assert!(top_of_fix(rule).contains("cluster admin"), "{rule}");
    }
    assert!(
        !top_of_fix("{apiGroups: [''], resources: [pods], verbs: [list]}")
            .contains("cluster admin")
    );
}
