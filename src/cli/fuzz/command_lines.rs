use std::sync::Arc;

use fastrand::Rng;
use serde_json::json;

use super::{SECRET, check_offline, mutate, mutate_text, pick, run};
use crate::cli::{helm, kubectl};
use crate::model::Object;
use crate::rbac::stock;
use crate::source::Overrides;

const VALUES: [&str; 22] = [
    "true",
    "false",
    "0",
    "7",
    "5m",
    "none",
    "server",
    "watcher",
    "orphan",
    "a",
    "a=b",
    "a in (b,c)",
    "!a",
    "pods",
    "pod/a",
    "deploy.apps",
    "all",
    "core/v1/Pod",
    "-",
    "--",
    "-Rf",
    "=",
];

/// A valid line with some words changed, and a flag that takes a secret at its start.
fn line(random: &mut Rng, valid: &[&str], flags: &[&str], secret_flag: &str) -> Vec<String> {
    let mut words: Vec<String> = pick(random, valid).split(' ').map(String::from).collect();
    mutate(random, &mut words, |random| {
        let (flag, value) = (pick(random, flags), pick(random, &VALUES));
        match random.u8(..6) {
            0 => format!("--{flag}"),
            1 | 2 => format!("--{flag}={value}"),
            3 => format!("--{flag}={}", mutate_text(random, value, &VALUES)),
            4 => format!("-{}{value}", random.alphabetic()),
            _ => mutate_text(random, value, &VALUES),
        }
    });
    words.insert(0, format!("{secret_flag}={SECRET}"));
    words
}

#[test]
fn helm_command_lines() {
    let valid = [
        "install web ./chart -n shop --create-namespace --wait --set a=b",
        "upgrade -if v.yaml web ./chart --atomic --history-max 3",
        "rollback web 2 --timeout=5m",
        "uninstall a b --keep-history --cascade orphan",
    ];
    let flags: Vec<&str> = helm::flags::FLAGS.iter().map(|flag| flag.name).collect();
    run(
        3000,
        |random| (line(random, &valid, &flags, "--kube-token"), random.bool()),
        |(words, is_helm_4)| {
            let command = helm::Command::parse(words, Overrides::default(), &|_| None)?;
            command.suit(if *is_helm_4 { [4, 0, 0] } else { [3, 19, 0] })
        },
    );
}

#[test]
fn kubectl_command_lines() {
    let valid = [
        "apply -f a -n shop --server-side --force-conflicts",
        "apply -Rf a --prune -l a=b --prune-allowlist core/v1/Pod",
        "create -f a --save-config --validate=warn",
        "delete pods,deploy.apps a b --wait=false --grace-period 0",
        "delete pod/a cm/b --ignore-not-found",
        "delete all -A -l a!=b --field-selector a=b",
    ];
    // Not `--kuberc`, which would read whichever file a mutation names.
    let flags = "namespace as as-group selector field-selector all all-namespaces prune prune-allowlist applyset force \
                 server-side field-manager validate dry-run wait cascade grace-period now timeout overwrite subresource";
    let flags: Vec<&str> = flags.split(' ').collect();
    let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a", "labels": {"a": "b"}}});
    let object = Arc::new(Object::new(&object).unwrap());
    run(
        1000,
        |random| line(random, &valid, &flags, "--token"),
        |words| {
            let variable = |name: &str| (name == "KUBECTL_APPLYSET").then(|| "true".into());
            let command = kubectl::Command::parse(words, Overrides::default(), &variable)?;
            let has_files = words.iter().any(|word| word == "-f" || word == "-Rf");
            let files = kubectl::Files {
                objects: has_files.then(|| vec![object.clone()]),
                notes: Vec::new(),
            };
            check_offline(kubectl::inputs(
                &command,
                files,
                "shop".into(),
                &stock::CATALOG,
            )?)
        },
    );
}
