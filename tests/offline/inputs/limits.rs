//! Input past a stated limit is refused by name; input far beyond any real one is still checked.

use super::{check, check_manifests, check_template};
use crate::support::{file, oversized, preflight};

/// These take seconds to write or to count in a debug build.
fn is_slow(name: &str) -> bool {
    name.starts_with("too many") || name.contains("MB") || name.contains("ConfigMaps")
}

fn are_refused(is_chosen: impl Fn(&str) -> bool) {
    for (name, flag, content) in oversized::ALL {
        if is_chosen(name) {
            let run = check("--timeout 10m")
                .words(flag)
                .arg(file(content()).path())
                .run();
            let is_refused = run.code == 2 && run.stderr.contains("limit");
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
    let mut check = check("--timeout 1s --manifests -");
    check.process().stdin(silent);
    check.report(3).mentions("before the timeout");
}

#[test]
fn a_huge_index_or_depth_in_set_is_refused() {
    for set in ["a[99999999]=1".to_owned(), "a.".repeat(10_000) + "a=1"] {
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
    let namespaces = oversized::names(5000);
    let values = format!(
        "{{version: v1.73, auth: {{strategy: anonymous}}, deployment: {{cluster_wide_access: false, accessible_namespaces: {namespaces:?}}}}}"
    );
    let admin = preflight(
        "check --offline --as admin --as-group system:masters --timeout 10m --template kiali -f",
    );
    admin
        .arg(file(values).path())
        .exits(0)
        .says("550160 permissions");
}
