//! `--pending` and `--offline`, judged by the real server.

mod hints;
mod property;
mod stock;
mod upgrade;

use serde_json::{Value, json};

use crate::support::{Cmd, yaml_stream};

/// Adds a template with these needs, and these pending objects. The files live as long as the folder.
fn with_inputs(
    command: Cmd,
    folder: &crate::support::Folder,
    needs: &[Value],
    pending: &[Value],
) -> Cmd {
    let template = folder.write("template.yaml", yaml_stream([&json!({"needs": needs})]));
    let command = command.arg("--template").arg(template);
    if pending.is_empty() {
        return command;
    }
    command
        .arg("--pending")
        .arg(folder.write("pending.yaml", yaml_stream(pending)))
}

/// A need for one rule in a namespace, or cluster-wide for `*`.
fn need(namespace: &str, rule: Value) -> Value {
    json!({"because": "the test asks", "namespaces": [namespace], "rules": [rule]})
}
