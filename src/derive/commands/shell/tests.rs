//! Scripts, with real bash as the judge of what fails.

use super::*;
use crate::derive::commands::Call;

fn calls(shell: &str, script: &str) -> Vec<Call> {
    let words: Vec<_> = shell.split(' ').chain([script]).map(String::from).collect();
    kubectl_calls(&words).literal
}

/// In these scripts, the word `K` stands for a kubectl command.
fn with_command(script: &str, command: &str) -> String {
    let placeholder = regex::Regex::new(r"\bK\b").unwrap();
    placeholder.replace_all(script, command).into_owned()
}

/// Whether the one call is fatal, if there is one.
fn is_fatal(shell: &str, script: &str) -> Option<bool> {
    let calls = calls(shell, &with_command(script, "kubectl get pods"));
    assert!(calls.len() <= 1, "{script}");
    calls.first().map(|call| call.is_fatal)
}

/// Whether real bash fails the script when kubectl fails.
fn fails_in_bash(script: &str) -> bool {
    let mut bash = std::process::Command::new("bash");
    let output = bash
        .arg("-c")
        .arg(with_command(script, "env false"))
        .output();
    !output.unwrap().status.success()
}

#[test]
fn a_failure_that_ends_the_script_is_fatal() {
    for script in [
        "K",
        "echo start\nK # last\n# really\n",
        "K >/dev/null 2>&1",
        "A=b K;",
        "set -e; K; echo done",
        "set -o errexit\n{ K; echo done; }\necho done",
        "set -e; (K; echo done); echo done",
        "set -euo pipefail; K | cat | cat; echo done",
        "set -e; echo a | K; echo done",
        "set -e; A=$(K); echo done",
        "set -e; A=\"$(K)\"; echo done",
        "set -e; true || exit 1; K; echo done",
        "set -e; trap 'echo bye' EXIT; K; echo done",
        "set -e; exec 2>&1; K; echo done",
        "set -e; if false; then exit 2; fi; K; echo done",
        "K && echo done",
        "true && K >/dev/null && echo done",
        "K || exit 1; echo done",
        "K || exit; echo done",
        "K || exit $?; echo done",
        "K; exit $?",
        "true || exit; K",
        "K || { echo failed >&2; exit 3; }; echo done",
        "exec K; echo done",
        "timeout 5 K",
        "set -e; echo a | cat | cat # note\necho b\nK\necho done >/dev/null",
        "echo dns.kube-system; K config",
        "set -e; K; export KUBECONFIG=/other",
        "K <<END\ntext\nEND\n",
    ] {
        assert_eq!(is_fatal("bash -c", script), Some(true), "{script}");
        assert!(fails_in_bash(script), "{script}");
    }
}

#[test]
fn a_failure_that_the_script_may_outlive_is_not_fatal() {
    for script in [
        "K; echo done",
        "K\nexit 0",
        "K &",
        "K && echo a | cat | cat\necho done >/dev/null",
        "K | cat",
        "K 2>&1 | cat | cat >/dev/null\necho done",
        "K <<END | cat\ntext\nEND\n",
        "set -e; set +e; K; echo done",
        "set -e; K && echo yes; echo done",
        "set -e; false && K; echo done",
        "set -e; false && true >/dev/null | K; echo done",
        "set -e; { K; echo a; } && echo b; echo done",
        "set -e; (K; echo a) | cat",
        "set -e; A=$(K; echo a); echo done",
        "set -e; relax() { set +e; }; set -e; relax; K; echo done",
        "(set -e); K; echo done",
        "if false; then set -e; fi; K; echo done",
        "(K || exit 1); echo done",
        "true || K",
        "if false; then K; fi",
        "if true; then :; elif true; then :; else K; fi",
        "for a in $NONE; do K; done",
        "while false; do K; done",
        "case a in b) K;; esac",
        "later() { K; }",
        "true && exit 0; K",
        "if true; then exit; fi; K",
        "leave() { exit 0; }; leave; K",
        "trap 'exit 0' EXIT; K",
        "eval 'exit 0'; K",
        "A=exit; $A; K",
        "exec true; K",
    ] {
        assert_eq!(is_fatal("bash -c", script), Some(false), "{script}");
        assert!(!fails_in_bash(script), "{script}");
    }
}

#[test]
fn a_failure_that_the_script_handles_is_left_out() {
    for script in [
        "K || true",
        "K 2>/dev/null || :",
        "K && echo yes || echo no",
        "K || exit 0",
        "K || { exit 0; exit 1; }",
        "K <<END || true\ntext\nEND\n",
        "echo a | cat | K || true",
        "set -o pipefail; K | cat | cat >/dev/null || true",
        "{ K; echo done; } || true",
        "A=$(K) || true",
        "! K",
        "! echo a | K",
        "if K; then echo yes; fi",
        "if false; then :; elif K; then :; fi",
        "while K; do :; done",
        "until K; do break; done",
    ] {
        assert_eq!(is_fatal("bash -ec", script), None, "{script}");
        assert!(!fails_in_bash(&format!("set -e; {script}")), "{script}");
    }
}

#[test]
fn what_is_not_a_literal_command_is_left_out() {
    for script in [
        "kubectl get pods $FLAGS",
        "kubectl get pods -l a=$B",
        "kubectl get pods -l \"$@\"",
        "kubectl get pods -l a=\0",
        "kubectl get {pods,secrets}",
        "kubectl get pods >/dev/null -n other",
        "kubectl get po\\\nds",
        "echo kubectl get pods",
        "# kubectl get pods",
        "cat <<END\nkubectl get pods\nEND\n",
        "KUBECONFIG=/other kubectl get pods",
        "export KUBECONFIG=/other; kubectl get pods",
        "cp other ~/.kube/config; kubectl get pods",
        "cat > $HOME/.kube/config <<END\ntext\nEND\nkubectl get pods",
        "kubectl config use-context other; kubectl get pods",
        "kubectl() { :; }; kubectl get pods",
        "alias kubectl=true\nkubectl get pods",
        "kubectl get pods 'unclosed",
    ] {
        let is_fatal = calls("sh -c", script).iter().any(|call| call.is_fatal);
        assert!(!is_fatal, "{script}");
    }
}

#[test]
fn quotes_are_removed_and_expansions_marked() {
    let script =
        "kubectl 'a b' \"c\"d \\\n  e\\ f --g=\"h$I\" '\0' -o x={.kind} 12 a.kubernetes.io/b=c";
    assert_eq!(
        calls("sh -c", script)[0].words.join("|"),
        "kubectl|a b|cd|e f|--g=h\0|\0|-o|x={.kind}|12|a.kubernetes.io/b=c"
    );
}

#[test]
fn options_come_from_the_command_line_too() {
    for (shell, expected) in [
        ("/bin/sh -c", Some(false)),
        ("bash -ec", Some(false)),
        ("bash -euo pipefail -c", Some(true)),
        ("bash --norc -c -e -o pipefail --", Some(true)),
        ("sh -nc", None),
        ("sh -e", None),
        ("python -c", None),
    ] {
        assert_eq!(is_fatal(shell, "K | cat; echo done"), expected, "{shell}");
    }
}

#[test]
fn long_and_deep_scripts_are_bounded() {
    let chain = format!("{}K", "true && ".repeat(3_000));
    assert_eq!(is_fatal("sh -c", &chain), Some(true));
    let nested = format!("{}K{}", "( ".repeat(900), " )".repeat(900));
    assert_eq!(is_fatal("sh -c", &nested), None);
    let too_long = format!("{}K", "true\n".repeat(parse::MAX_SCRIPT_BYTES));
    let unfinished = format!("K\n{}", "a | ".repeat(5_000));
    assert_eq!(is_fatal("sh -c", &unfinished), None);
    assert_eq!(is_fatal("sh -c", &too_long), None);
}

/// A random statement, with `@` where a simple command goes.
fn random_statement(random: &mut fastrand::Rng, depth: usize) -> String {
    const SHAPES: [&str; 19] = [
        "% && %",
        "% || %",
        "% | %",
        "%\n%",
        "%; %",
        "%\n\n# note\n%",
        "% &&\n%",
        "@ >/dev/null",
        "@ 2>&1 | %",
        "! @",
        "{ %; }",
        "( % )",
        "A=$( % )",
        "{ @ & }",
        "if %; then %; fi",
        "for a in b; do %; done",
        "f() { %; }; %; f",
        "@ || exit 1",
        "{ @ <<END && @\ntext\nEND\n}",
    ];
    if depth == 0 || random.u8(..5) == 0 {
        return "@".into();
    }
    let mut statement = String::new();
    for letter in SHAPES[random.usize(..SHAPES.len())].chars() {
        match letter {
            '%' => statement.push_str(&random_statement(random, depth - 1)),
            _ => statement.push(letter),
        }
    }
    statement
}

#[test]
fn what_is_fatal_in_a_random_script_fails_in_bash() {
    const OTHERS: [&str; 9] = [
        "true",
        "true",
        "echo a",
        "false",
        "exit 0",
        "set -e",
        "set -e",
        "set +e",
        "set -o pipefail",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    let mut fatal = 0;
    for _ in 0..300 {
        let start = ["", "set -e\n", "set -eo pipefail\n"][random.usize(..3)];
        let mut script = format!("{start}{}", random_statement(&mut random, 3));
        let slots = script.matches('@').count();
        let chosen = random.usize(..slots);
        for slot in 0..slots {
            let other = OTHERS[random.usize(..OTHERS.len())];
            script = script.replacen('@', if slot == chosen { "K" } else { other }, 1);
        }
        if is_fatal("bash -c", &script) == Some(true) {
            assert!(fails_in_bash(&script), "{script}");
            fatal += 1;
        }
    }
    assert!(fatal > 100, "{fatal}");
}

#[test]
fn a_retry_with_no_way_out_is_a_need_that_does_not_end_the_script() {
    assert_eq!(
        is_fatal("bash -ec", "until K; do sleep 5; done"),
        Some(false)
    );
}

#[test]
fn a_generated_literal_needs_no_quotes() {
    let calls = calls(
        "sh -c",
        "kubectl create secret generic a --from-literal=key=$(openssl rand -hex 16)",
    );
    assert_eq!(calls.len(), 1);
    assert!(calls[0].is_fatal);
}
