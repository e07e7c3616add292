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

/// What the draft asks for with these values.
fn missing(folder: &Folder, values: Value) -> Vec<String> {
    let values = file(values.to_string());
    let check = preflight("check --offline --as eve -n elsewhere --template").arg(folder.path());
    let report = check.arg("-f").arg(values.path()).report(1);
    let mut missing: Vec<_> = report
        .findings()
        .iter()
        .map(|finding| spell(&finding["permission"]))
        .collect();
    missing.sort();
    missing
}

/// Learns from runs that each make these requests, as `VERB URI`.
fn learn_requests(runs: &[(Value, &[&str])]) -> (Folder, Run) {
    let mut recorded = Vec::new();
    for (values, requests) in runs {
        let events = requests.iter().map(|line| event(&format!("{line} 200")));
        recorded.push((values.clone(), events.chain([read()]).collect()));
    }
    let (folder, run) = learn(&recorded);
    let run = run.exits(0);
    preflight("test").arg(folder.path()).exits(0);
    (folder, run)
}

/// Learns from a run that lists Pods and one that does not.
fn learn_difference(with: Value, without: Value) -> (Folder, Run) {
    learn_requests(&[(with, &["list /api/v1/pods"]), (without, &[])])
}

fn lists_pods(folder: &Folder, values: Value) -> bool {
    missing(folder, values).contains(&"list pods".into())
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
    let missing = |values| missing(&folder, values);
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

#[test]
fn a_need_of_the_default_stays_for_a_value_that_no_run_had() {
    for (without, untried) in [
        (
            json!({"app": {"mode": "single"}}),
            json!({"app": {"mode": "ha"}}),
        ),
        (
            json!({"app": {"mode": "single"}}),
            json!({"app": {"debug": true}}),
        ),
        (json!({"mode": "single"}), json!({"mode": "ha"})),
        (json!({"replicas": 1}), json!({"replicas": 3})),
        (json!({"replicas": 0}), json!({"replicas": 3})),
        (json!({"features": ["lite"]}), json!({"features": ["tls"]})),
    ] {
        let (folder, _) = learn_difference(json!({}), without.clone());
        assert!(lists_pods(&folder, untried), "{without}");
        assert!(!lists_pods(&folder, without.clone()), "{without}");
    }
}

#[test]
fn a_need_that_hangs_on_an_unset_value_names_the_run_to_add() {
    let (folder, run) = learn_difference(json!({}), json!({"auth": {"token": "hunter2"}}));
    run.says("Add a run like run-1, with another value of auth.token")
        .never_says("hunter");
    assert!(lists_pods(&folder, json!({"auth": {"debug": true}})));
}

#[test]
fn a_condition_asks_for_an_item_of_a_list() {
    for (with, without, untried) in [
        (json!(["tls", "ha"]), json!(["tls"]), json!(["ha", "new"])),
        (json!([80, 443]), json!([80]), json!([443])),
        (
            json!([{"ha": true}]),
            json!([{}]),
            json!([{}, {"ha": true}]),
        ),
        // That the list has any item explains these runs as well, and is safer.
        (json!(["ha"]), json!([]), json!(["new"])),
    ] {
        let (folder, _) = learn_difference(json!({"parts": with}), json!({"parts": without}));
        assert!(lists_pods(&folder, json!({"parts": untried})), "{with}");
        assert!(!lists_pods(&folder, json!({"parts": without})), "{with}");
    }
}

#[test]
fn an_item_is_a_rival_unless_it_may_be_secret() {
    let values = |feature, log, secret| {
        json!({
            "features": [feature], "log": log, "tokens": [secret],
            "args": ["--password", secret], "env": [{"name": "PASSWORD", "value": secret}],
        })
    };
    let (_, run) = learn_difference(
        values("ha", "debug", "hunter1"),
        values("tls", "info", "hunter2"),
    );
    run.says("cannot tell \"log is debug\" from: features has ha")
        .never_says("hunter");
}

#[test]
fn names_follow_the_items_of_a_list() {
    let (folder, _) = learn_requests(&[
        (
            json!({"queues": ["red"]}),
            &["get /api/v1/namespaces/q-red/secrets/red-creds"],
        ),
        (
            json!({"queues": ["blue", "green"]}),
            &[
                "get /api/v1/namespaces/q-blue/secrets/blue-creds",
                "get /api/v1/namespaces/q-green/secrets/green-creds",
            ],
        ),
        (json!({"queues": []}), &[]),
    ]);
    assert_eq!(
        missing(&folder, json!({"queues": ["pink", "tan"]})),
        [
            "get secrets pink-creds in q-pink",
            "get secrets tan-creds in q-tan",
            "list nodes"
        ]
    );
    assert_eq!(missing(&folder, json!({"queues": []})), ["list nodes"]);
}

#[test]
fn roles_and_their_rules_follow_the_items_of_a_list() {
    let run = |queues: &[&str]| {
        let mut events = vec![read()];
        for queue in queues {
            let mut reader = role(&format!("{queue}-reader"), &[rule("get", "", "secrets")]);
            reader["rules"][0]["resourceNames"] = json!([format!("{queue}-creds")]);
            events.push(write(&format!("create {ROLES} 201"), reader));
        }
        (json!({"queues": queues}), events)
    };
    let (folder, draft) = learn(&[run(&["teal"]), run(&["blue", "green"]), run(&[])]);
    draft
        .exits(0)
        .says("name: {{ queues_item }}-reader")
        .says("[{{ queues_item }}-creds]")
        .never_says("blue");
    preflight("test").arg(folder.path()).exits(0);
}

#[test]
fn names_follow_integers() {
    let (folder, _) = learn_requests(&[
        (
            json!({"size": 1}),
            &["get /api/v1/nodes/shard-7", "get /api/v1/nodes/db-1"],
        ),
        (
            json!({"size": 1, "shard": 2}),
            &["get /api/v1/nodes/shard-2", "get /api/v1/nodes/db-1"],
        ),
        (
            json!({"size": 1, "shard": 12, "ports": [80]}),
            &[
                "get /api/v1/nodes/shard-12",
                "get /api/v1/nodes/db-1",
                "get /api/v1/nodes/80",
            ],
        ),
    ]);
    assert_eq!(
        missing(&folder, json!({"size": 3, "shard": 0, "ports": [443]})),
        [
            "get nodes 443",
            "get nodes db-1",
            "get nodes shard-0",
            "list nodes"
        ]
    );
    assert_eq!(
        missing(&folder, json!({})),
        ["get nodes db-1", "get nodes shard-7", "list nodes"]
    );
}
