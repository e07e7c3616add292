//! `learn`.

use serde_json::{Value, json};

use super::{BINDINGS, ROLES, event, log, read, write};
use crate::support::objects::{account_subject, role, role_binding, rule};
use crate::support::{Folder, Run, file, preflight, spell};

/// What an operator does for these values.
fn life(values: &Value) -> Vec<Value> {
    let name = values["instance"].as_str().unwrap_or("web");
    let home = values["home"].as_str().unwrap();
    let mut events = vec![
        read(),
        event(&format!(
            "get /api/v1/namespaces/{home}/configmaps/{name}:{home}-config 404"
        )),
    ];
    if values["ingress"]["enabled"] == true {
        events.push(event(&format!(
            "create /apis/networking.k8s.io/v1/namespaces/{home}/ingresses 201"
        )));
        if values["mode"] == "tls" {
            events.push(event(&format!(
                "create /api/v1/namespaces/{home}/secrets 201"
            )));
        }
    }
    for namespace in values["watch"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
    {
        events.push(event(&format!(
            "watch /api/v1/namespaces/{namespace}/pods 200"
        )));
    }
    events
}

fn learn(runs: &[(Value, Vec<Value>)]) -> (Folder, Run) {
    let folder = Folder::new();
    let mut command = preflight("learn");
    for (index, (values, events)) in runs.iter().enumerate() {
        folder.write(&format!("runs/run-{index}/values.yaml"), values.to_string());
        let log = folder.write(&format!("runs/run-{index}/life.jsonl"), log(events));
        command = command.arg(log.parent().unwrap());
    }
    let run = command.run();
    folder.write("template.yaml.j2", &run.stdout);
    (folder, run)
}

fn learn_lives(values: &[Value]) -> (Folder, Run) {
    let runs: Vec<_> = values
        .iter()
        .map(|values| (values.clone(), life(values)))
        .collect();
    let (folder, run) = learn(&runs);
    let run = run.exits(0);
    preflight("test")
        .arg(folder.path())
        .exits(0)
        .never_says("no run used");
    (folder, run)
}

#[test]
fn a_draft_follows_values_that_no_run_had() {
    let (folder, _) = learn_lives(&[
        json!({"home": "ops"}),
        json!({"home": "ops", "instance": "eye"}),
        json!({"home": "ops", "ingress": {"enabled": true}}),
        json!({"home": "ops", "mode": "tls"}),
        json!({"home": "ops", "mode": "tls", "ingress": {"enabled": true}}),
        json!({"home": "ops", "watch": ["one", "two"]}),
    ]);
    let missing = |values: Value| {
        let values = file(values.to_string());
        let check =
            preflight("check --offline --as eve -n elsewhere --template").arg(folder.path());
        let report = check.arg("-f").arg(values.path()).report(1);
        let mut missing: Vec<_> = report
            .findings()
            .iter()
            .map(|finding| spell(&finding["permission"]))
            .collect();
        missing.sort();
        missing
    };
    assert_eq!(
        missing(json!({"home": "x", "mode": "tls"})),
        ["get configmaps web:x-config in x", "list nodes"]
    );
    assert_eq!(
        missing(
            json!({"home": "x", "instance": "ear", "mode": "tls", "ingress": {"enabled": true}, "watch": ["z"]})
        ),
        [
            "create ingresses.networking.k8s.io in x",
            "create secrets in x",
            "get configmaps ear:x-config in x",
            "list nodes",
            "watch pods in z"
        ]
    );
}

#[test]
fn a_draft_says_what_the_runs_cannot_tell_apart_and_holds_no_password() {
    let (_, run) = learn_lives(&[
        json!({"home": "ops", "password": "hunter1"}),
        json!({"home": "ops", "password": "hunter2", "debug": true, "ingress": {"enabled": true}}),
    ]);
    run.says("cannot tell \"ingress.enabled is true\" from: debug is true")
        .says("Add a run like run-0, with only ingress.enabled as in run-1")
        .never_says("hunter");
}

#[test]
fn a_draft_covers_roles_in_any_order_and_names_that_look_like_tags() {
    let reader = |resources| role("{{ r }}", &[rule("get", "", resources)]);
    let create = |resources| write(&format!("create {ROLES} 201"), reader(resources));
    let bind = write(
        &format!("create {BINDINGS} 201"),
        role_binding("b", &reader("pods"), &account_subject("a", "x")),
    );
    let (folder, run) = learn(&[
        (
            json!({"wide": false}),
            vec![read(), create("pods"), bind.clone()],
        ),
        (json!({"wide": true}), vec![read(), bind, create("secrets")]),
    ]);
    run.exits(0)
        .says("{% if values.wide %}")
        .says("verbs: [bind]");
    preflight("test").arg(folder.path()).exits(0);
}

#[test]
fn a_log_that_hides_needs_gives_no_draft() {
    let (_, run) = learn(&[(
        json!({}),
        vec![read(), event(&format!("create {ROLES} 201"))],
    )]);
    assert_eq!(run.exits(2).says("level: RequestResponse").stdout, "");
}

#[test]
fn a_need_does_not_hang_on_a_whole_section_being_unset() {
    let viewer = event("list /api/v1/pods 200");
    let (_, run) = learn(&[
        (json!({}), vec![read(), viewer]),
        (json!({"web": {"isolated": true}}), vec![read()]),
        (json!({"web": {"anonymous": true}}), vec![read()]),
    ]);
    run.exits(0)
        .says("web.isolated")
        .says("web.anonymous")
        .never_says("web is not set");
}
