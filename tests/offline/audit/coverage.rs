//! `test`.

use serde_json::{Value, json};

use super::{BINDINGS, ROLES, event, log, read, write};
use crate::support::objects::{account_subject, role, role_binding, rule};
use crate::support::{Folder, Run, file, preflight};

const NODES: &str =
    "needs:\n- {because: always, rules: [{apiGroups: [''], resources: [nodes], verbs: [list]}]}\n";
const GET_PODS: &str = "rules: [{apiGroups: [''], resources: [pods], verbs: [get]}]";

fn test(more: &str, events: &[Value]) -> Run {
    let template = file(format!("{NODES}{more}"));
    let events = [&[read()], events].concat();
    preflight("test --audit-log - --template")
        .arg(template.path())
        .stdin(log(&events))
        .run()
}

fn get_pod(code: u16) -> Value {
    event(&format!("get /api/v1/namespaces/a/pods/p {code}"))
}

#[test]
fn a_request_is_covered_only_where_and_for_whom_the_need_is() {
    test("", &[get_pod(200)])
        .exits(1)
        .says("get pods named p in namespace a  (standard input:2)");
    for (place, code) in [
        ("namespaces: [a]", 0),
        ("clusterWide: true", 0),
        ("namespaces: [a], feature: f", 0),
        ("namespaces: [b]", 1),
        ("namespaces: [a], as: eve", 1),
    ] {
        test(
            &format!("- {{because: x, {place}, {GET_PODS}}}"),
            &[get_pod(200)],
        )
        .exits(code);
    }
    let somewhere = "- {because: x, namespaces: ['?'], rules: [{apiGroups: [''], resources: [pods], verbs: [list]}]}";
    test(somewhere, &[event("list /api/v1/pods 200")]).exits(1);
}

#[test]
fn an_unused_need_is_listed_and_does_not_fail() {
    let run = test(&format!("- {{because: spare, {GET_PODS}}}"), &[]).exits(0);
    run.says("Needs that no run used\n  spare\n    get pods\n")
        .never_says("always");
}

#[test]
fn a_tolerated_request_passes_and_is_never_asked() {
    let tolerated = format!("tolerated:\n- {{because: x, clusterWide: true, {GET_PODS}}}");
    test(&tolerated, &[get_pod(403)]).exits(0).never_says("403");
    test(
        &format!("- {{because: x, clusterWide: true, {GET_PODS}}}"),
        &[get_pod(403)],
    )
    .exits(3);
    let template = file(format!("{NODES}{tolerated}"));
    preflight("needs --offline --template")
        .arg(template.path())
        .exits(0)
        .never_says("pods");
    test("tolerated:\n- {because: x, objects: []}", &[])
        .exits(2)
        .says("tolerated");
}

#[test]
fn a_written_role_covers_its_write_and_no_request() {
    let reader = role("r", &[rule("get", "", "pods")]);
    let binding = role_binding("b", &reader, &account_subject("a", "x"));
    let writes = [
        write(&format!("create {ROLES} 201"), reader.clone()),
        write(&format!("create {BINDINGS} 201"), binding.clone()),
    ];
    let need = |objects: Value| format!("- {{because: x, namespaces: [a], objects: {objects}}}");
    let both = need(json!([reader, binding]));
    test(&both, &writes).exits(0);
    test(&both, &[get_pod(200)]).exits(1).says("escalate");
    test(&need(json!([role("r", &[]), binding])), &writes)
        .exits(1)
        .says("get pods in namespace a, to write Role/r");
}

#[test]
fn a_folder_tests_each_run_in_the_cluster_that_it_describes() {
    let folder = Folder::new();
    let template = format!(
        "{NODES}{{% if cluster.serves('example.com') and target_namespaces %}}\n\
         - {{because: x, namespaces: {{{{ cluster.namespaces(selector=values.selector) }}}}, {GET_PODS}}}\n{{% endif %}}"
    );
    folder.write("template.yaml.j2", template);
    preflight("test")
        .arg(folder.path())
        .exits(2)
        .says("has no runs");
    for (run, team) in [("near", "x"), ("far", "other")] {
        let setting = "targetNamespaces: [a]\napis: [example.com/v1/things/Thing]\n\
                       objects: [{apiVersion: v1, kind: Namespace, metadata: {name: a, labels: {team: x}}}]";
        folder.write(&format!("runs/{run}/run.yaml"), setting);
        folder.write(
            &format!("runs/{run}/values.yaml"),
            format!("selector: {{matchLabels: {{team: {team}}}}}"),
        );
        folder.write(
            &format!("runs/{run}/life.jsonl"),
            log(&[read(), get_pod(200)]),
        );
    }
    preflight("test")
        .arg(folder.path())
        .exits(1)
        .says("FAIL  far")
        .says("PASS  near");
    folder.write("runs/far/run.yaml", "namespaces: [a]");
    preflight("test")
        .arg(folder.path())
        .exits(2)
        .says("run.yaml")
        .says("namespaces");
    folder.write("runs/far/run.yaml", "{}");
    for (name, words) in [
        ("far/audit.log", "would not be read"),
        ("far/audit.jsonl.1", "would not be read"),
        ("far/audit.jsonl.zst", "would not be read"),
        ("far/runs.yaml", "would not be read"),
        ("audit.jsonl.1", "is in no run's folder"),
    ] {
        let stray = folder.write(&format!("runs/{name}"), "");
        let run = preflight("test").arg(folder.path()).exits(2);
        run.says(&format!("{name} {words}"));
        std::fs::remove_file(stray).unwrap();
    }
    folder.write("runs/README.md", "");
    folder.write("runs/far/.gitignore", "");
    preflight("test")
        .arg(folder.path())
        .run()
        .says("PASS  near");
}

#[test]
fn a_templates_own_role_does_not_stand_for_what_the_role_held_when_it_was_bound() {
    let reader = role("r", &[rule("get", "", "pods")]);
    let binding = role_binding("b", &reader, &account_subject("a", "x"));
    let need = json!({"because": "x", "namespaces": ["a"], "verbs": ["create", "update"], "objects": [reader, binding]});
    let mut events = [
        write(&format!("create {BINDINGS} 201"), binding),
        write(&format!("update {ROLES}/r 200"), reader),
    ];
    let need = format!("- {need:#}");
    test(&need, &events)
        .exits(3)
        .says("does not show its rules when it was bound");
    events.reverse();
    test(&need, &events).exits(0);
}
