//! The cases in `tests/cases`: each gets its verdict, and its real installer does what the case says.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::judge_all;
use super::operation::{Action, Installer, Operation, PATIENT};
use super::package::{Package, Source};
use crate::support::{Cluster, Identity, on_old_server, repository};

#[derive(Deserialize)]
struct Case {
    installer: Installer,
    flags: Vec<String>,
    namespace: String,
    identity: String,
    install: String,
    verdict: String,
    mentions: Vec<String>,
}

/// A case, set up on the cluster.
struct Staged {
    case: Case,
    flags: String,
    package: Package,
    account: Identity,
}

impl Staged {
    /// With a `suffix` on the case's name, wherever that occurs, so that it can be set up more than once.
    fn new(folder: &Path, suffix: &str) -> Self {
        let cluster = Cluster::shared();
        let case: Case = serde_saphyr::from_str(&read(folder, "case.yaml", suffix)).unwrap();
        cluster.apply(&read(folder, "setup.yaml", suffix));
        let (namespace, name) = case.identity.split_once('/').unwrap();
        let account = cluster.in_namespace(&cluster.account(namespace, name), &case.namespace);
        let source = Source {
            path: "demo/templates/all.yaml".into(),
            yaml: read(folder, "manifests.yaml", suffix),
        };
        Self {
            flags: case.flags.join(" "),
            case,
            package: Package::new(vec![source]),
            account,
        }
    }

    fn operation(&self) -> Operation<'_> {
        Operation {
            flags: &self.flags,
            ..Operation::new(self.case.installer, Action::Install, &self.package)
        }
    }

    fn passes_and_installs(&self) {
        self.operation().check(&self.account).succeeds();
        self.operation()
            .run(Cluster::shared(), &self.account, PATIENT)
            .exits(0);
        if self.case.installer.helm().is_some() {
            assert_eq!(
                self.operation()
                    .revisions(Cluster::shared(), &self.case.namespace),
                ["1:deployed"]
            );
        }
    }
}

fn name(folder: &Path) -> String {
    folder.file_name().unwrap().to_string_lossy().into_owned()
}

fn read(folder: &Path, file: &str, suffix: &str) -> String {
    fs::read_to_string(folder.join(file))
        .unwrap()
        .replace(&name(folder), &(name(folder) + suffix))
}

fn cases_with(file: &str) -> Vec<PathBuf> {
    let folders = fs::read_dir(repository("tests/cases"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let mut folders: Vec<_> = folders
        .filter(|folder| folder.join(file).exists())
        .collect();
    folders.sort();
    folders
}

#[test]
fn each_gets_its_verdict() {
    let mut cases = cases_with("case.yaml");
    if on_old_server() {
        println!("removed-api-version is left out: the old server still serves that version.");
        cases.retain(|folder| name(folder) != "removed-api-version");
    }
    judge_all(
        &cases,
        2,
        |folder| name(folder),
        |folder| {
            let staged = Staged::new(folder, "");
            let Staged { case, account, .. } = &staged;
            let check = || staged.operation().check(account);
            let report = check().report(i32::from(case.verdict == "fail"));
            for words in &case.mentions {
                report.mentions(words);
            }
            check()
                .arg("--strict")
                .exits(i32::from(case.verdict != "pass"));

            let real = staged.operation().run(
                Cluster::shared(),
                account,
                if case.install == "fails" { 5 } else { PATIENT },
            );
            assert_eq!(real.code == 0, case.install == "succeeds", "{real}");
        },
    );
}

#[test]
fn its_known_fix_makes_the_check_pass() {
    judge_all(
        &cases_with("fix.yaml"),
        2,
        |folder| name(folder),
        |folder| {
            let staged = Staged::new(folder, "-known");
            Cluster::shared().apply(&read(folder, "fix.yaml", "-known"));
            staged.passes_and_installs();
        },
    );
}

#[test]
fn the_printed_fix_makes_the_install_work() {
    judge_all(
        &cases_with("fix.yaml"),
        2,
        |folder| name(folder),
        |folder| {
            let staged = Staged::new(folder, "-printed");
            Cluster::shared().apply(&staged.operation().fix(&staged.account).exits(1).stdout);
            staged.passes_and_installs();
        },
    );
}
