//! A container that is told to elect a leader needs a Lease.

use serde_json::Value;

use super::unless;
use crate::derive::workloads::stage::Workload;
use crate::model::{Access, Code, Finding, Inference, Requirement, Scope};

const FLAGS: [&str; 4] = [
    "leader-elect",
    "leader-election",
    "enable-leader-election",
    "enable-leader-elect",
];

pub fn infer(workload: &Workload) -> Option<Inference> {
    if !workload.launch.workload.json().contains("leader-elect") {
        return None;
    }
    let pod = workload.launch.workload.pod_spec();
    let election = pod["containers"].as_array()?.iter().find_map(election)?;
    let [update, patch] =
        ["update", "patch"].map(|verb| Access::new(verb, "coordination.k8s.io", "leases"));
    let is_given = |access: &Access| match &election.namespace {
        Some(scope) => workload.given.allows_part_of(&access.clone().within(scope)),
        // The program's own default may be any namespace.
        None => workload.given.allows_part_anywhere(access),
    };
    if is_given(&update) || is_given(&patch) {
        return None;
    }
    let scope = election
        .namespace
        .as_ref()
        .unwrap_or(&workload.account.scope);
    let message = format!(
        "{} has the flag --{}, but its ServiceAccount {} cannot update leases in namespace {}",
        workload.launch.key,
        election.flag,
        workload.account_name(),
        scope.as_field()
    );
    let warning = Finding::warning(Code::LeaderElection, message).with_hint(
        "grant get, create and update on leases (coordination.k8s.io), or switch the election off",
    );
    Some(unless(
        workload,
        Requirement::PartOf(update.within(scope)),
        warning,
        &workload.launch.workload,
    ))
}

#[derive(Debug, PartialEq)]
struct Election {
    flag: String,
    /// Where the lock is, if a flag says so.
    namespace: Option<Scope>,
}

fn election(container: &Value) -> Option<Election> {
    let arguments = ["command", "args"]
        .into_iter()
        .filter_map(|field| container[field].as_array())
        .flatten();
    // A shell script holds its flags in one string.
    let words: Vec<&str> = arguments
        .filter_map(Value::as_str)
        .flat_map(str::split_whitespace)
        .collect();
    let (mut flag, mut namespace) = (None, None);
    for (index, word) in words
        .iter()
        .enumerate()
        .filter(|(_, word)| word.starts_with('-'))
    {
        let word = word.trim_start_matches('-');
        let (name, value) = match word.split_once('=') {
            Some((name, value)) => (name, Some(value.trim_matches(['"', '\'']))),
            None => (
                word,
                words
                    .get(index + 1)
                    .copied()
                    .filter(|next| !next.starts_with('-')),
            ),
        };
        if FLAGS.contains(&name) {
            let is_on = match value {
                Some(value) if word.contains('=') => {
                    ["true", "t", "1"].contains(&value.to_lowercase().as_str())
                }
                next => next != Some("false"),
            };
            flag = is_on.then_some(name);
        } else if name.starts_with("leader-elect") && name.ends_with("-namespace") {
            namespace = value
                .filter(|value| !value.is_empty() && !value.contains('$'))
                .map(Scope::of);
        } else if name.starts_with("leader-elect")
            && name.ends_with("-lock")
            && value.is_some_and(is_an_older_lock)
        {
            return None;
        }
    }
    flag.map(|flag| Election {
        flag: flag.into(),
        namespace,
    })
}

fn is_an_older_lock(lock: &str) -> bool {
    ["configmaps", "endpoints"].contains(&lock)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn with(args: &str) -> Option<Election> {
        election(&json!({"args": args.split(' ').collect::<Vec<_>>()}))
    }

    #[test]
    fn a_flag_that_is_on_starts_an_election() {
        for args in [
            "--leader-elect",
            "-leader-elect=true",
            "--enable-leader-election serve",
            "--leader-election=1",
        ] {
            assert!(with(args).is_some(), "{args}");
        }
    }

    #[test]
    fn a_flag_that_is_off_unknown_or_only_tunes_it_does_not() {
        for args in [
            "--leader-elect=false",
            "--leader-elect false",
            "--leader-elect --leader-elect=false",
            "--leader-elect=$(ELECT)",
            "--leader-elect-lease-duration=30s",
            "--leader-elect --leader-elect-resource-lock=configmaps",
        ] {
            assert_eq!(with(args), None, "{args}");
        }
    }

    #[test]
    fn only_a_literal_namespace_places_the_lock() {
        let namespace = |flag: &str| with(&format!("--leader-elect {flag}")).unwrap().namespace;
        assert_eq!(
            namespace("--leader-election-namespace=locks"),
            Some(Scope::of("locks"))
        );
        assert_eq!(
            namespace("--leader-elect-resource-namespace locks"),
            Some(Scope::of("locks"))
        );
        assert_eq!(
            namespace("--leader-election-namespace=$(POD_NAMESPACE)"),
            None
        );
    }
}
