//! Flags that have no effect, and what a refused run leaves behind.

use std::fs;
use std::os::unix::fs::{FileTypeExt, symlink};

use crate::support::{Cmd, Folder, items, preflight, text};

const TEMPLATE: &str = "needs: [{because: it lists pods, rules: [{apiGroups: [''], resources: [pods], verbs: [list]}]}]";
const MANIFEST: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}";
const ROLE: &str =
    "{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: reader},
  rules: [{apiGroups: [''], resources: [pods], verbs: [list]}]}";

fn inputs() -> Folder {
    let folder = Folder::new();
    folder.write("t.j2", TEMPLATE);
    folder.write("manifests/m.yaml", MANIFEST);
    folder.write("role.yaml", ROLE);
    folder
}

fn run(folder: &Folder, words: &str) -> Cmd {
    preflight("--offline --as ci")
        .words(words)
        .current_dir(folder.path())
}

/// The flags and variables that a failing check's notes call idle.
fn idle_flags(check: Cmd) -> Vec<String> {
    let report = check.report(1);
    let notes = items(&report["notes"]).iter().map(text);
    notes
        .filter_map(|note| Some(note.split_once(" has no effect")?.0.to_owned()))
        .collect()
}

#[test]
fn a_flag_without_effect_is_noted_and_leaves_the_exit_code() {
    let folder = inputs();
    let cases: [(&str, &[&str]); 6] = [
        (
            "--template t.j2 --installer helm3 --action upgrade --release web --create-namespace --wait --no-hooks",
            &[
                "--action",
                "--create-namespace",
                "--installer",
                "--no-hooks",
                "--release",
                "--wait",
            ],
        ),
        (
            "--manifests manifests --installer kubectl --release web --wait --no-hooks",
            &["--no-hooks", "--release", "--wait"],
        ),
        (
            "--manifests manifests --action uninstall --create-namespace --target-namespaces a",
            &["--create-namespace", "--target-namespaces"],
        ),
        (
            "--template t.j2 --kubeconfig k --context c --review-each=false --retry-for 1ms --self",
            &[
                "--context",
                "--kubeconfig",
                "--retry-for",
                "--review-each",
                "--self",
            ],
        ),
        (
            "--template t.j2 --verbose --termination-log absent",
            &["--termination-log", "--verbose"],
        ),
        (
            "--manifests manifests --installer helm3 --release web --create-namespace --wait --no-hooks --strict",
            &[],
        ),
    ];
    for (flags, idle) in cases {
        assert_eq!(
            idle_flags(run(&folder, "check").words(flags)),
            idle,
            "{flags}"
        );
    }
}

#[test]
fn a_variable_without_effect_is_noted_unless_it_is_empty_or_off() {
    let folder = inputs();
    let check =
        |name, value| idle_flags(run(&folder, "check --manifests manifests").env(name, value));
    assert_eq!(
        check("RBAC_PREFLIGHT_TARGET_NAMESPACES", "a"),
        ["RBAC_PREFLIGHT_TARGET_NAMESPACES (--target-namespaces)"]
    );
    assert!(check("RBAC_PREFLIGHT_TARGET_NAMESPACES", "").is_empty());
    assert!(check("RBAC_PREFLIGHT_SELF", "false").is_empty());
}

#[test]
fn every_command_notes_its_idle_flags() {
    let folder = inputs();
    run(&folder, "needs --template t.j2 --strict")
        .succeeds()
        .says("note: --strict has no effect on needs");
    for (words, flag) in [
        ("render --template t.j2 -o json", "--output"),
        ("templates", "--offline"),
        ("schema report", "--as"),
    ] {
        let printed = run(&folder, words).succeeds();
        assert!(
            printed
                .stderr
                .contains(&format!("note: {flag} has no effect")),
            "{printed}"
        );
        assert!(!printed.stdout.contains("has no effect"), "{printed}");
    }
}

#[test]
fn notes_go_to_standard_error_beside_a_format_that_has_no_place_for_them() {
    let printed = run(&inputs(), "check --template t.j2 --wait -o features").exits(1);
    assert!(printed.stderr.contains("--wait has no effect"), "{printed}");
}

#[test]
fn an_ignore_that_accepts_nothing_is_noted() {
    let folder = inputs();
    let check = |pattern| run(&folder, "check --template t.j2 --ignore").arg(pattern);
    check("missing-permissions")
        .exits(1)
        .says("the code is unknown")
        .says("did you mean missing-permission?");
    check("role-missing")
        .exits(1)
        .says("--ignore role-missing has no effect: it accepts no finding");
    check("missing-permission:Role/other")
        .exits(1)
        .says("it accepts no finding");
    check("missing-permission")
        .exits(0)
        .never_says("has no effect");
}

#[test]
fn an_empty_user_or_group_is_refused() {
    let folder = inputs();
    let check = || preflight("check --template t.j2").current_dir(folder.path());
    check().args(["--as", ""]).exits(2).says("it is empty");
    check().arg("--as= ").exits(2).says("it is empty");
    check()
        .env("RBAC_PREFLIGHT_AS", "")
        .exits(2)
        .says("it is empty");
    check()
        .args(["--as", "ci", "--as-group", ""])
        .exits(2)
        .says("it is empty");
}

#[test]
fn pending_alone_says_what_it_checked() {
    run(&inputs(), "check --pending role.yaml")
        .succeeds()
        .says("PASS  checked the wiring of 1 pending RBAC object");
}

#[test]
fn exit_2_removes_an_earlier_runs_report() {
    let folder = inputs();
    let report = folder.path().join("report.json");
    for words in [
        "check --template absent -o json=report.json",
        "check --no-such-flag --output=json=report.json",
        "check --timeout soon -ojson=report.json",
        "-o json=report.json helm template web .",
    ] {
        run(&folder, "check --pending role.yaml -o json=report.json").succeeds();
        run(&folder, words).exits(2);
        assert!(!report.exists(), "{words}");
    }
    folder.write("report.json", "earlier");
    run(&folder, "check")
        .env("RBAC_PREFLIGHT_OUTPUT", "json=report.json")
        .exits(2);
    assert!(!report.exists());
}

#[test]
fn exit_2_empties_a_report_behind_a_link() {
    let folder = inputs();
    let report = folder.write("report.json", "earlier");
    symlink(&report, folder.path().join("latest")).unwrap();
    run(&folder, "check -o json=latest").exits(2);
    assert_eq!(
        fs::read_to_string(folder.path().join("latest")).unwrap(),
        ""
    );
}

#[test]
fn exit_2_spares_the_inputs_and_all_that_is_no_plain_file() {
    let folder = inputs();
    Cmd::new("mkfifo")
        .arg("pipe")
        .current_dir(folder.path())
        .succeeds();
    for words in [
        "--pending role.yaml -o fix=./role.yaml",
        "--template t.j2 -frole.yaml -o fix=role.yaml",
        "--manifests=manifests -o fix=manifests/m.yaml",
        "-o json=pipe -o junit=manifests",
    ] {
        run(&folder, "check --no-such-flag").words(words).exits(2);
    }
    run(&folder, "check --no-such-flag -o fix=role.yaml")
        .env("RBAC_PREFLIGHT_PENDING", "role.yaml")
        .exits(2);
    run(&folder, "check --help -o fix=role.yaml").succeeds();

    let read = |name| fs::read_to_string(folder.path().join(name)).unwrap();
    assert_eq!(
        (read("role.yaml"), read("manifests/m.yaml")),
        (ROLE.into(), MANIFEST.into())
    );
    assert!(
        folder
            .path()
            .join("pipe")
            .metadata()
            .unwrap()
            .file_type()
            .is_fifo()
    );
}

#[test]
fn a_reader_that_has_gone_does_not_change_the_exit_code() {
    let folder = inputs();
    for format in ["text", "json", "fix", "junit", "sarif"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut check = run(&folder, "check --template t.j2 -o").arg(format);
        assert_eq!(
            check.process().stdout(writer).status().unwrap().code(),
            Some(1),
            "{format}"
        );
    }
}
