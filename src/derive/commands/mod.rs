//! The literal kubectl commands in a pod's containers, and the requests that they send.
//!
//! A false need is a false failure, so whatever cannot be known from the manifest is left out, and only
//! reported as unread.

mod connection;
mod container;
mod kubectl;
mod shell;

pub use kubectl::targets;

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::model::lenient::{items, string};
use crate::model::{Catalog, Permission, Text, pattern};
use container::Container;

/// Stands in a word for text that is known only at run time. No real argument can hold it.
const UNKNOWN: char = '\0';

/// Requests of one kubectl command.
///
/// A command that may get by without some of its requests appears a second time with those, and is
/// then never fatal. For example, `delete --all` deletes nothing if its list is empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Command {
    /// The verb, resources and names. Other arguments may be secret, and are left out.
    pub line: Text,
    pub container: Text,
    pub requests: Vec<Permission>,
    /// Whether the container is certain to fail if any of the requests is refused.
    pub is_fatal: bool,
}

/// A program and its arguments, as a container or its script runs them.
struct Call {
    words: Vec<String>,
    /// Whether the container is certain to fail if this call would.
    is_fatal: bool,
}

/// The calls of one container.
#[derive(Default)]
struct Calls {
    literal: Vec<Call>,
    /// It may run kubectl in some other way too.
    has_others: bool,
}

#[derive(Default)]
pub struct Found {
    /// Those of the init containers first.
    pub commands: Vec<Command>,
    /// The pod may send requests with kubectl that are not among them.
    pub has_unread: bool,
}

/// The commands of a PodSpec that runs in `namespace`.
pub fn in_pod(pod: &Value, namespace: &str, catalog: &Catalog) -> Found {
    let mut found = Found::default();
    for list in ["initContainers", "containers"] {
        for spec in items(&pod[list]) {
            // A sidecar is restarted when it fails, and the pod's outcome does not depend on it.
            let is_sidecar = list == "initContainers" && spec["restartPolicy"] == "Always";
            let own = in_container(spec, namespace, catalog);
            found.has_unread |= own.has_unread;
            for mut command in own.commands {
                command.is_fatal &= !is_sidecar;
                found.commands.push(command);
            }
        }
    }
    found
}

fn in_container(spec: &Value, namespace: &str, catalog: &Catalog) -> Found {
    let Some(container) = Container::read(spec, namespace) else {
        let fields = ["image", "command", "args"];
        return Found {
            commands: Vec::new(),
            has_unread: fields
                .iter()
                .any(|field| spec[field].to_string().contains("kubectl")),
        };
    };
    let words = unwrapped(&container.words);
    let calls = if is_kubectl(words) {
        let call = Call {
            words: words.to_vec(),
            is_fatal: true,
        };
        Calls {
            literal: vec![call],
            has_others: false,
        }
    } else {
        shell::kubectl_calls(words)
    };

    let (mut commands, mut has_unread) = (Vec::new(), calls.has_others);
    for call in calls.literal {
        let Some(sent) = kubectl::requests(&call.words[1..], &container.namespace, catalog) else {
            has_unread |= !kubectl::needs_no_rights(&call.words[1..]);
            continue;
        };
        has_unread |= !sent.is_whole;
        for (requests, is_fatal) in [(sent.necessary, call.is_fatal), (sent.likely, false)] {
            if !requests.is_empty() {
                commands.push(Command {
                    line: sent.line.clone(),
                    container: string(&spec["name"]).into(),
                    requests,
                    is_fatal,
                });
            }
        }
    }
    Found {
        commands,
        has_unread,
    }
}

/// Whether a command may start kubectl: as one of its words, in a script among them, or through `$KUBECTL`.
fn may_run_kubectl(words: &[String]) -> bool {
    static MENTION: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(^|[\s/"'`(;|&])kubectl($|[\s"'])|\$\{?(?i:kubectl)"#));
    let only_names_it = matches!(
        program(words),
        "echo" | "printf" | "which" | "type" | "chmod" | "curl" | "cp" | "mv"
    ) || matches!(words, [name, flag, ..] if name == "command" && flag == "-v");
    !only_names_it && words.iter().any(|word| MENTION.is_match(word))
}

/// The command behind programs that only run it and pass on its exit status.
fn unwrapped(mut words: &[String]) -> &[String] {
    loop {
        let wrapper_words = match program(words) {
            "env" | "command" => 1,
            "timeout" => 2,
            _ => return words,
        };
        let wrapper = words.iter().take(wrapper_words + 1);
        let is_plain = |word: &String| !word.starts_with('-') && !word.contains(['=', UNKNOWN]);
        if wrapper.take_while(|word| is_plain(word)).count() <= wrapper_words {
            return words;
        }
        words = &words[wrapper_words..];
    }
}

/// The first word, without its folder.
fn program(words: &[String]) -> &str {
    words.first().map_or("", |path| last_segment(path))
}

fn last_segment(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, last)| last)
}

fn is_kubectl(words: &[String]) -> bool {
    program(words) == "kubectl"
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Each command as `fatal: request, request` or `not fatal: ...`.
    fn found_in(pod: &Value) -> Vec<String> {
        let describe = |command: Command| {
            let requests: Vec<_> = command.requests.iter().map(ToString::to_string).collect();
            let weight = if command.is_fatal {
                "fatal"
            } else {
                "not fatal"
            };
            format!("{weight}: {}", requests.join(", "))
        };
        let commands = in_pod(pod, "shop", &kubectl::tests::catalog()).commands;
        commands.into_iter().map(describe).collect()
    }

    fn found(container: Value) -> Vec<String> {
        found_in(&json!({"containers": [container]}))
    }

    const LISTS_PODS: [&str; 1] = ["fatal: list pods in namespace shop"];
    const NOTHING: [&str; 0] = [];

    #[test]
    fn kubectl_is_found_however_the_container_starts_it() {
        for container in [
            json!({"command": ["kubectl", "get", "pods"]}),
            json!({"command": ["/opt/bin/kubectl", "get"], "args": ["pods"]}),
            json!({"command": ["/usr/bin/env", "timeout", "60", "kubectl", "get", "pods"]}),
            json!({"image": "host:5000/team/kubectl:1.34@sha256:ab", "args": ["get", "pods"]}),
            json!({"image": "k8s-kubectl", "command": [], "args": ["get", "pods"]}),
            json!({"image": "tools", "args": ["kubectl", "get", "pods"]}),
            json!({"image": "kubectl", "command": ["sh", "-c"], "args": ["kubectl get pods"]}),
            json!({"image": "kubectl", "args": ["/bin/sh", "-c", "kubectl get pods"]}),
        ] {
            assert_eq!(found(container.clone()), LISTS_PODS, "{container}");
        }
    }

    #[test]
    fn another_program_is_not_kubectl() {
        for container in [
            json!({"image": "kubectl/tools:kubectl", "args": ["get", "pods"]}),
            json!({"image": "kubectl", "command": ["helm"], "args": ["get", "pods"]}),
            json!({"command": ["echo", "kubectl", "get", "pods"]}),
            json!({"command": ["env", "KUBECONFIG=/other", "kubectl", "get", "pods"]}),
            json!({"command": ["timeout"]}),
            json!({"command": ["kubectl"]}),
            json!({"command": ["kubectl", "get", "pods", 1]}),
            json!({"image": "kubectl"}),
        ] {
            assert_eq!(found(container.clone()), NOTHING, "{container}");
        }
    }

    fn has_unread(container: &Value) -> bool {
        in_pod(
            &json!({"containers": [container]}),
            "shop",
            &kubectl::tests::catalog(),
        )
        .has_unread
    }

    fn script(text: &str) -> Value {
        json!({"command": ["sh", "-c", text]})
    }

    #[test]
    fn what_is_left_out_is_reported_as_unread() {
        for container in [
            script("kubectl get pods; kubectl delete pod $NAME"),
            script("kubectl apply -f /etc/all.yaml"),
            script("kubectl get pods,unheard-of"),
            script("kubectl get pods -n \"$WHERE\""),
            script("for pod in $(kubectl get pods); do echo $pod; done"),
            script("echo \"$(kubectl get pods)\""),
            script("echo a | xargs kubectl delete pod"),
            script("sh -c 'kubectl get pods'"),
            script("$KUBECTL get pods"),
            script("export KUBECONFIG=/other; kubectl get pods"),
            script("if (; kubectl get pods"),
            script(&format!("{} kubectl get pods", "true;".repeat(10_000))),
            json!({"command": ["zsh", "-c", "kubectl get pods"]}),
            json!({"image": "kubectl", "args": ["get", "pods"], "env": [{"name": "KUBECONFIG", "value": "/a"}]}),
        ] {
            assert!(has_unread(&container), "{container}");
        }
    }

    #[test]
    fn what_is_read_handled_or_only_named_is_not_unread() {
        for container in [
            script("# kubectl is next\necho running kubectl now; PODS=$(kubectl get pods)"),
            script("kubectl delete pod $NAME || true"),
            script("command -v kubectl; kubectl version --client"),
            json!({"command": ["/manager", "--kubectl-image=example.com/kubectl:1"]}),
        ] {
            assert!(!has_unread(&container), "{container}");
        }
    }

    #[test]
    fn a_sidecar_does_not_fail_the_pod() {
        let command = json!(["kubectl", "get", "pods"]);
        let pod = json!({"initContainers": [
            {"command": command},
            {"command": command, "restartPolicy": "Always"},
        ]});
        assert_eq!(
            found_in(&pod),
            [LISTS_PODS[0], "not fatal: list pods in namespace shop"]
        );
    }

    #[test]
    fn a_request_that_may_not_be_sent_is_never_fatal() {
        assert_eq!(
            found(json!({"command": ["kubectl", "delete", "pods", "--all"]})),
            [LISTS_PODS[0], "not fatal: delete pods in namespace shop"]
        );
    }

    #[test]
    fn a_variable_of_the_container_counts_where_its_value_is_known() {
        let with = |variable: Value| {
            let words = ["kubectl", "get", "pods", "-n", "$(WHERE)"];
            found(json!({"command": words, "env": [variable]}))
        };
        let own_namespace = json!({"fieldRef": {"fieldPath": "metadata.namespace"}});
        let secret = json!({"secretKeyRef": {"name": "a", "key": "b"}});
        assert_eq!(with(json!({"name": "WHERE", "value": "shop"})), LISTS_PODS);
        assert_eq!(
            with(json!({"name": "WHERE", "valueFrom": own_namespace})),
            LISTS_PODS
        );
        assert_eq!(with(json!({"name": "WHERE", "valueFrom": secret})), NOTHING);
        assert_eq!(with(json!({"name": "OTHER", "value": "shop"})), NOTHING);
    }

    #[test]
    fn pod_namespace_is_the_default_namespace() {
        let env = json!([{"name": "POD_NAMESPACE", "value": "other"}]);
        assert_eq!(
            found(json!({"command": ["kubectl", "get", "pods"], "env": env})),
            ["fatal: list pods in namespace other"]
        );
    }

    #[test]
    fn a_container_with_a_kubeconfig_is_left_out() {
        for (field, entry) in [
            ("env", json!({"name": "KUBECONFIG", "value": "/etc/other"})),
            ("volumeMounts", json!({"mountPath": "/root/.kube"})),
        ] {
            let container = json!({"command": ["kubectl", "get", "pods"], field: [entry]});
            assert_eq!(found(container), NOTHING, "{field}");
        }
    }
}
