//! Input past a stated limit is refused by name; input far beyond any real one is still checked.

use super::{check, check_manifests, check_template};
use crate::support::{Cmd, file, oversized, preflight};

/// A check that aborts if it asks for more memory than this. A thread's stack counts whole, and one has 64 MiB.
fn check_within(mebibytes: usize, words: &str) -> Cmd {
    let script = format!("ulimit -d {} && exec \"$@\"", mebibytes * 1024);
    Cmd::new("sh")
        .args(["-c", &script, "sh"])
        .arg(env!("CARGO_BIN_EXE_rbac-preflight"))
        .words("check --offline --as nobody -n demo --timeout 10m")
        .words(words)
}

/// These take seconds to write or to count in a debug build.
fn is_slow(name: &str) -> bool {
    name.starts_with("too many") || name.contains("MB") || name.contains("ConfigMaps")
}

fn are_refused(is_chosen: impl Fn(&str) -> bool) {
    for (name, flag, content) in oversized::ALL {
        if is_chosen(name) {
            let run = check_within(512, flag).arg(file(content()).path()).run();
            let is_refused = run.code == 2
                && (run.stderr.contains("limit")
                    || run.stderr.contains("cannot be put in a mutable"));
            assert!(is_refused, "{name}: {} {:.300}", run.code, run.stderr);
        }
    }
}

#[test]
fn input_past_a_limit_is_refused() {
    are_refused(|name| !is_slow(name));
}

#[test]
#[ignore = "make test-full runs it"]
fn large_input_past_a_limit_is_refused() {
    are_refused(is_slow);
}

#[test]
fn input_that_never_ends_is_refused() {
    check("--template kiali -f /dev/zero")
        .exits(2)
        .says("limit");
}

#[test]
fn input_that_never_comes_is_unknown_at_the_deadline() {
    let (silent, _held_open) = std::io::pipe().unwrap();
    let mut check = check("--timeout 1s --ignore cluster-unreachable --manifests -");
    check.process().stdin(silent);
    assert_eq!(check.report(3).codes(), ["timed-out"]);
}

#[test]
fn a_huge_index_or_depth_in_set_is_refused() {
    let long_lists = oversized::names(5000).join("[65000]=1,") + "=1";
    for set in [
        "a[99999999]=1".to_owned(),
        "a.".repeat(10_000) + "a=1",
        long_lists,
    ] {
        check("--template kiali --set")
            .arg(set)
            .exits(2)
            .says("limit");
    }
}

#[test]
fn fifty_megabytes_of_manifests_are_checked() {
    let data = format!("  key: {}\n", "x".repeat(500_000));
    let object = |name| {
        format!("---\napiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\ndata:\n{data}")
    };
    let manifests: String = oversized::names(100).into_iter().map(object).collect();
    assert_eq!(
        check_manifests(manifests)
            .words("--timeout 10m")
            .report(1)
            .missing()
            .len(),
        101
    );
}

#[test]
fn five_thousand_namespaces_are_checked_and_fit_a_screen() {
    let rule = "{apiGroups: [''], resources: [pods, secrets], verbs: [get, list]}";
    let template = format!(
        "needs: [{{because: x, namespaces: {:?}, rules: [{rule}]}}]",
        oversized::names(5000)
    );
    let run = check_template(template)
        .words("--timeout 10m")
        .exits(1)
        .says("20000");
    assert!(run.stdout.len() < 2000, "{run}");
}

#[test]
fn a_role_in_each_of_five_thousand_namespaces_is_within_the_limits() {
    let values = oversized::kiali_in(5000);
    let admin = preflight(
        "check --offline --as admin --as-group system:masters --timeout 10m --template kiali -f",
    );
    admin
        .arg(file(values).path())
        .exits(0)
        .says("550160 permissions");
}

#[test]
fn the_limit_on_values_is_for_all_files_together() {
    let values = file(format!("a: [{}]", "{a: 1},".repeat(10_000)));
    let files = format!("-f {} ", values.path().display()).repeat(5);
    check("--template kiali")
        .words(&files)
        .exits(2)
        .says("limit of 500000 nodes");
}

#[test]
#[ignore = "make test-full runs it"]
fn the_costliest_input_inside_the_limits_fits_512_mib() {
    let nested = "{a: ".repeat(20) + "1" + &"}".repeat(20) + ",";
    let head = "apiVersion: kiali.io/v1alpha1\nkind: Kiali\nmetadata: {name: a}\nspec:\n  a:";
    for (flag, count) in [("--template kiali -f", 2480), ("--manifests", 24_000)] {
        let input = file(format!("{head} [{}]", nested.repeat(count)));
        check_within(512, flag).arg(input.path()).exits(1);
    }
}

#[test]
#[ignore = "make test-full runs it"]
fn kiali_refused_in_two_thousand_namespaces_fits_the_hooks_pod() {
    let values = file(oversized::kiali_in(2000));
    // The pod's limit. Unlike that, this cap also counts what is reserved and never used.
    let check = check_within(256, "--template kiali -f").arg(values.path());
    check.exits(1).says("lacks 220160 of 220160 permissions");
}
