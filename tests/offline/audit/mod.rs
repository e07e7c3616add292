//! Audit logs as an input, `test` and `learn`, on logs that the tests write.

mod changes;
mod coverage;
mod learn;
mod logs;

use serde_json::{Value, json};

use crate::support::{Cmd, preflight};

const OPERATOR: &str = "system:serviceaccount:ops:op";
const ROLES: &str = "/apis/rbac.authorization.k8s.io/v1/namespaces/a/roles";
const BINDINGS: &str = "/apis/rbac.authorization.k8s.io/v1/namespaces/a/rolebindings";

/// An event of the operator, from a line such as `get /api/v1/nodes/n 200`.
fn event(line: &str) -> Value {
    let [verb, uri, code] = line.split(' ').collect::<Vec<_>>()[..] else {
        panic!("{line} is not VERB URI CODE")
    };
    json!({
        "kind": "Event", "apiVersion": "audit.k8s.io/v1", "stage": "ResponseComplete",
        "verb": verb, "requestURI": uri, "user": {"username": OPERATOR},
        "responseStatus": {"code": code.parse::<u16>().unwrap()},
    })
}

fn with(mut event: Value, field: &str, value: Value) -> Value {
    event[field] = value;
    event
}

fn write(line: &str, body: Value) -> Value {
    let name = body["metadata"]["name"]
        .as_str()
        .unwrap_or_default()
        .to_owned();
    let event = with(event(line), "requestObject", body);
    with(event, "objectRef", json!({"name": name}))
}

/// A read, without which no log is complete.
fn read() -> Value {
    event("list /api/v1/nodes 200")
}

fn log(events: &[Value]) -> String {
    events.iter().map(|event| format!("{event}\n")).collect()
}

fn on_log(words: &str, events: &[Value]) -> Cmd {
    preflight(words)
        .words("--offline --audit-log -")
        .stdin(log(events))
}
