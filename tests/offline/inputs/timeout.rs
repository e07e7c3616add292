//! `--timeout` ends a run that is computing or reading, and the run still reports.

use tempfile::NamedTempFile;

use super::check;
use crate::support::{CHECK_FORMATS, Cmd, Folder, Helm, chart, file, preflight};

/// It compares two values of 2^100 nodes, which is one step of the engine.
fn endless_template() -> NamedTempFile {
    let doubling = "{% set a, b = [a, a], [b, b] %}".repeat(100);
    file(format!("{{% set a, b = 1, 1 %}}{doubling}{{{{ a == b }}}}"))
}

fn with_template(command: Cmd, template: &NamedTempFile) -> Cmd {
    command
        .words("--timeout 1s --template")
        .arg(template.path())
}

#[test]
fn a_computation_is_unknown_at_the_timeout_in_every_destination() {
    let (template, folder) = (endless_template(), Folder::new());
    let mut check = with_template(check(""), &template).current_dir(folder.path());
    for format in CHECK_FORMATS {
        folder.write(format, "an earlier PASS");
        check = check.words(&format!("-o {format}={format}"));
    }
    folder.write("log", "");
    let run = check.words("--termination-log log").exits(3);
    run.says("unknown[timed-out]");
    for name in CHECK_FORMATS.into_iter().chain(["log"]) {
        let written = std::fs::read_to_string(folder.path().join(name)).unwrap();
        assert!(!written.contains("PASS"), "{written}");
        assert!(
            name == "features" || written.contains("at the timeout"),
            "{written}"
        );
    }
}

#[test]
fn an_advisory_run_exits_0_at_the_timeout() {
    let template = endless_template();
    let run = with_template(check("--advisory"), &template).succeeds();
    run.says("UNKNOWN").says("timed-out");
}

#[test]
fn a_command_without_a_verdict_prints_nothing_at_the_timeout() {
    let template = endless_template();
    for command in ["needs --offline", "render --offline", "test --audit-log -"] {
        let mut command = with_template(preflight(command), &template);
        let (silent, _held_open) = std::io::pipe().unwrap();
        command.process().stdin(silent);
        let run = command.exits(3).says("timed-out").never_says("no effect");
        assert_eq!(run.stdout, "");
    }
}

#[test]
#[ignore = "make test-full runs it"]
fn a_computation_after_helm_leaves_no_file() {
    let (template, temporary) = (endless_template(), Folder::new());
    let chart = chart("{apiVersion: v1, kind: ServiceAccount, metadata: {name: a}}");
    let check = preflight("--offline --as nobody --timeout 15s --template")
        .arg(template.path())
        .words("--account a helm install demo -f -")
        .arg(chart.path())
        .stdin("a: 1")
        .env("HELM_BIN", Helm::V4.path())
        .env("TMPDIR", temporary.path());
    check.exits(3).says("timed-out");
    assert_eq!(temporary.path().read_dir().unwrap().count(), 0);
}
