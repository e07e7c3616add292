//! The report formats and the flags that shape them, as snapshots of the real binary.

mod grants;
mod layout;
mod sarif;

use insta::assert_snapshot;
use serde_json::json;

use crate::support::{Cmd, Folder, preflight};

const MANIFESTS: &str = "\
# Source: shop/templates/role.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: worker}
rules:
- {apiGroups: [''], resources: [secrets, pod], verbs: [get]}
---
# Source: shop/templates/binding.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: worker}
roleRef: {kind: ClusterRole, name: worker}
subjects: [{kind: User, name: 'a<b>&'}]
";

const TEMPLATE: &str = "\
needs:
- because: watch.all is true
  clusterWide: true
  rules: [{apiGroups: [apps], resources: [deployments], verbs: [list, watch]}]
  feature: watch-all
";

fn inputs() -> Folder {
    let folder = Folder::new();
    folder.write("shop.yaml", MANIFESTS);
    folder.write("t.j2", TEMPLATE);
    folder.write("values.yaml", "# Watch everything.\nwatch:\n  all: true\n");
    folder
}

fn run(folder: &Folder, words: &str) -> Cmd {
    preflight(words)
        .words("--offline --as ci -n shop")
        .current_dir(folder.path())
}

const INSTALL: &str = "check --manifests shop.yaml --installer helm3 --release shop";
const OPTIONAL: &str = "check --template t.j2 -f values.yaml";

#[test]
fn each_format_of_a_failing_install() {
    for format in ["text", "sentences", "json", "fix", "junit"] {
        let printed = run(&inputs(), INSTALL).args(["-o", format]).exits(1).stdout;
        assert_snapshot!(
            format,
            printed.replace(env!("CARGO_PKG_VERSION"), "[version]")
        );
    }
}

#[test]
fn a_gap_in_a_feature_warns_and_names_its_value() {
    assert_snapshot!("feature", run(&inputs(), OPTIONAL).exits(0).stdout);
    assert_snapshot!(
        "conditions",
        run(&inputs(), OPTIONAL)
            .words("-o conditions")
            .exits(0)
            .stdout
    );
    run(&inputs(), OPTIONAL).arg("--strict").exits(1);
}

#[test]
fn needs_lists_without_a_verdict() {
    let printed = run(&inputs(), "needs --manifests shop.yaml --installer kubectl").exits(0);
    assert_snapshot!("needs", printed.stdout);
    assert!(printed.stderr.contains("role-missing"), "{printed}");
}

#[test]
fn one_run_writes_several_outputs() {
    let folder = inputs();
    run(&folder, INSTALL)
        .words("-o junit=r.xml -o json=r.json")
        .exits(1)
        .says("FAIL  ci lacks");
    let read = |name: &str| std::fs::read_to_string(folder.path().join(name)).unwrap();
    assert_eq!(
        read("r.xml"),
        run(&folder, INSTALL).words("-o junit").exits(1).stdout
    );
    assert_eq!(
        read("r.json"),
        run(&folder, INSTALL).words("-o json").exits(1).stdout
    );
}

#[test]
fn outputs_that_cannot_be_written_are_bad_flags() {
    run(&inputs(), INSTALL)
        .words("-o json -o text")
        .exits(2)
        .says("only one format");
    run(&inputs(), INSTALL)
        .words("-o json=absent/r.json")
        .exits(2)
        .says("cannot write absent/r.json");
}

#[test]
fn colour_is_for_terminals_and_never_against_no_color() {
    run(&inputs(), INSTALL).exits(1).never_says("\u{1b}");
    run(&inputs(), INSTALL)
        .env("CLICOLOR_FORCE", "1")
        .exits(1)
        .says("\u{1b}[");
    run(&inputs(), INSTALL)
        .env("CLICOLOR_FORCE", "1")
        .env("NO_COLOR", "1")
        .exits(1)
        .never_says("\u{1b}");
}

#[test]
fn an_ignored_finding_is_listed_and_does_not_count() {
    let ignoring = |flags: &str| {
        run(&inputs(), INSTALL)
            .words("--ignore missing-permission -o json")
            .words(flags)
            .run()
    };
    ignoring("--ignore role-missing:RoleBinding/other").exits(1);
    let report = ignoring("--ignore role-missing:RoleBinding/worker")
        .exits(0)
        .report();
    assert_eq!(report.finding("role-missing")["ignored"], true);
}

#[test]
fn advisory_keeps_the_verdict_and_exits_zero() {
    assert_eq!(
        run(&inputs(), INSTALL)
            .words("--advisory -o json")
            .exits(0)
            .json()["verdict"],
        "fail"
    );
    run(&inputs(), "check --manifests absent.yaml --advisory").exits(2);
}

#[test]
fn flags_come_from_the_environment_too() {
    let folder = inputs();
    let command = run(&folder, "check")
        .env("RBAC_PREFLIGHT_TEMPLATE", "t.j2")
        .env("RBAC_PREFLIGHT_OUTPUT", "features");
    assert_eq!(
        command.env("RBAC_PREFLIGHT_STRICT", "true").exits(1).json(),
        json!({"watch-all": false})
    );
}

#[test]
fn the_termination_message_is_written_only_where_a_file_waits() {
    let folder = inputs();
    run(&folder, INSTALL)
        .words("--termination-log end")
        .exits(1);
    assert!(!folder.path().join("end").exists());
    let file = folder.write("end", "");
    run(&folder, INSTALL)
        .words("--termination-log end")
        .exits(1);
    let message = std::fs::read_to_string(file).unwrap();
    assert!(
        message.starts_with("FAIL: ci lacks") && message.len() < 1100,
        "{message}"
    );
}

#[test]
fn the_schemas_describe_what_is_printed_and_read() {
    let schema = preflight("schema report").succeeds().json();
    let report = run(&inputs(), INSTALL).words("-o json").exits(1).json();
    let keys = |value: &serde_json::Value| {
        value
            .as_object()
            .unwrap()
            .keys()
            .cloned()
            .collect::<Vec<_>>()
    };
    assert_eq!(keys(&schema["properties"]), keys(&report));
    let known = keys(&schema["$defs"]["Finding"]["properties"]);
    assert!(
        report["findings"]
            .as_array()
            .unwrap()
            .iter()
            .flat_map(keys)
            .all(|key| known.contains(&key))
    );
    let template = preflight("schema template").succeeds().json();
    assert_eq!(template["$defs"]["Need"]["additionalProperties"], false);
    assert_eq!(template["$defs"]["Need"]["required"], json!(["because"]));
}

#[test]
fn completions_know_the_flags() {
    for shell in ["bash", "zsh", "fish"] {
        preflight("completions")
            .arg(shell)
            .succeeds()
            .says("target-namespaces");
    }
}

mod corpus {
    use crate::support::{corpus, preflight};

    #[test]
    #[ignore = "needs RBAC_PREFLIGHT_CORPUS"]
    fn the_worst_report_fits_two_screens() {
        let check = |flags: &str| {
            let command = preflight("check --offline --as nobody --release x")
                .words(flags)
                .arg("--manifests");
            command
                .arg(corpus("charts/kube-prometheus-stack.yaml"))
                .exits(1)
        };
        let rows = |text: &str| {
            text.lines()
                .map(|line| line.len().div_ceil(120).max(1))
                .sum::<usize>()
        };
        assert!(rows(&check("").says("--verbose").stdout) <= 100);
        assert!(rows(&check("--verbose").never_says("--verbose").stdout) > 300);
    }
}
