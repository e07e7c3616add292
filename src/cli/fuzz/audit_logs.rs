use fastrand::Rng;
use serde_json::{Value, json};

use super::{SECRET, check_offline, mutate, mutate_text, pick, run};
use crate::cli::audit::with_logs;
use crate::derive::Inputs;

const RBAC: &str = "/apis/rbac.authorization.k8s.io/v1";

const TOKENS: [&str; 24] = [
    "/",
    "?",
    "&",
    "=",
    "%2F",
    "%ff",
    "~1",
    "watch",
    "namespaces",
    "status",
    "roles",
    "rules",
    "get",
    "list",
    "create",
    "update",
    "patch",
    "delete",
    "deletecollection",
    "RequestReceived",
    "move",
    "$patch",
    "dryRun=All",
    "fieldSelector=metadata.name",
];

fn valid_events() -> Vec<Value> {
    let role = json!({
        "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role",
        "metadata": {"name": "r", "namespace": "a", "resourceVersion": "1", "finalizers": ["a.example/b"]},
        "rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}],
    });
    let binding = json!({
        "kind": "RoleBinding", "metadata": {"generateName": "b-"},
        "roleRef": {"kind": "Role", "name": "r"}, "subjects": [{"kind": "User", "name": "u"}],
    });
    let route = json!({"kind": "Route", "metadata": {"name": "w"}, "spec": {"host": "a.example", "tls": {"key": SECRET}}});
    let operations = json!([
        {"op": "add", "path": "/rules/-", "value": role["rules"][0]},
        {"op": "remove", "path": "/rules/0/verbs/0"},
    ]);
    let (roles, none) = (format!("{RBAC}/namespaces/a/roles"), Value::Null);
    let routes = "/apis/route.openshift.io/v1/namespaces/a/routes";
    let event = |verb: &str, uri: &str, request: &Value, response: &Value| {
        json!({
            "auditID": verb, "stage": "ResponseComplete", "verb": verb, "requestURI": uri,
            "user": {"username": "op", "groups": ["g"]}, "objectRef": {"name": "r"},
            "responseStatus": {"code": 200}, "requestObject": request, "responseObject": response,
        })
    };
    let mut impersonated = event(
        "watch",
        "/api/v1/pods?watch=1&fieldSelector=metadata.name%3Da",
        &none,
        &none,
    );
    impersonated["impersonatedUser"] =
        json!({"username": "system:serviceaccount:a:b", "extra": {"k": ["v"]}});
    vec![
        event(
            "list",
            &roles,
            &none,
            &json!({"kind": "RoleList", "items": [role]}),
        ),
        event(
            "create",
            &format!("{RBAC}/namespaces/a/rolebindings"),
            &binding,
            &none,
        ),
        event("update", &format!("{roles}/r"), &role, &role),
        event("patch", &format!("{roles}/r"), &operations, &none),
        event(
            "patch",
            &format!("{roles}/r"),
            &json!({"rules": role["rules"], "metadata": {"labels": null}}),
            &none,
        ),
        event("delete", &format!("{roles}/r"), &none, &none),
        event("create", routes, &route, &none),
        event(
            "patch",
            &format!("{routes}/w"),
            &json!({"spec": {"host": "b.example"}}),
            &route,
        ),
        event(
            "get",
            "/api/v1/namespaces/a/secrets/s",
            &none,
            &json!({"data": {"a": SECRET}}),
        ),
        impersonated,
    ]
}

/// Changes one place of an event, at any depth.
fn mutate_value(random: &mut Rng, value: &mut Value) {
    let goes_on = random.u8(..8) > 0;
    match value {
        Value::Object(fields) if goes_on && !fields.is_empty() => {
            let key = random.choice(fields.keys()).unwrap().clone();
            if random.u8(..10) == 0 {
                fields.remove(&key);
            } else {
                mutate_value(random, &mut fields[&key]);
            }
        }
        Value::Array(items) if goes_on && !items.is_empty() => {
            let at = random.usize(..items.len());
            mutate_value(random, &mut items[at]);
        }
        Value::String(text) if goes_on => *text = mutate_text(random, text, &TOKENS),
        Value::Number(_) if goes_on => {
            *value = json!(random.choice([0, 201, 403, 404, 409, 500, 70000]))
        }
        _ => {
            let others = [
                "null",
                "[]",
                "{}",
                "[null]",
                "[[]]",
                "1.5",
                "true",
                "\"\"",
                "{\"metadata\": 1}",
            ];
            *value = pick(random, &others).parse().unwrap();
        }
    }
}

#[test]
fn audit_logs() {
    let (valid, file) = (valid_events(), tempfile::NamedTempFile::new().unwrap());
    run(
        300,
        |random| {
            let mut events = valid.clone();
            mutate(random, &mut events, |random| {
                random.choice(&valid).unwrap().clone()
            });
            for _ in 0..random.usize(1..=4) {
                let at = random.usize(..events.len());
                let field = pick(
                    random,
                    &["", "/requestURI", "/requestObject", "/responseObject"],
                );
                if let Some(value) = events[at].pointer_mut(field) {
                    mutate_value(random, value);
                }
            }
            let log: String = events.iter().map(|event| format!("{event}\n")).collect();
            if random.u8(..10) == 0 {
                return mutate_text(random, &log, &TOKENS);
            }
            log
        },
        |log| {
            std::fs::write(&file, log)?;
            let inputs = Inputs {
                namespace: "a".into(),
                ..Inputs::default()
            };
            check_offline(with_logs(
                inputs,
                &[file.path().into()],
                Some(&"op".into()),
                false,
            )?)
        },
    );
}
