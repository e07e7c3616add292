//! The cases in `tests/cases`: each gets its verdict, and its real installer does what the case says.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::{Value, json};

use super::judge_all;
use super::operation::{Action, Installer, Operation, PATIENT, is_crd};
use super::package::{Package, Source};
use crate::support::{Cluster, Identity, Run, eventually, items, on_old_server, repository, text};

static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| {
    Cluster::private()
        .controllers()
        .flag("--enable-admission-plugins=OwnerReferencesPermissionEnforcement")
        .start()
});

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Case {
    installer: Installer,
    flags: Vec<String>,
    namespace: String,
    identity: String,
    install: String,
    verdict: String,
    mentions: Vec<String>,
    #[serde(default)]
    pod: Vec<PodRequest>,
    pod_has_token: Option<bool>,
    hook_account_missing: Option<String>,
    pod_refused: Option<String>,
}

#[derive(Deserialize)]
struct PodRequest {
    account: String,
    kubectl: String,
    #[serde(default)]
    stdin: Value,
    refused: bool,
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
        let cluster = &*CLUSTER;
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

    /// Some refusals show only as a wait that never ends. A slow machine must not pass for one.
    fn assert_failed_for_a_reason(&self, real: &Run) {
        let timed_out = ["deadline exceeded", "timed out"]
            .iter()
            .any(|words| real.stderr.contains(words));
        let requests = CLUSTER.requests_by(&self.account.username);
        let mut installers = requests
            .iter()
            .filter(|request| !request.user_agent.starts_with("rbac-preflight"));
        assert!(
            real.code != 0 && (!timed_out || installers.any(|request| request.status == 403)),
            "{real}"
        );
    }

    /// What the case says of its pods is put to the server.
    fn confirm_pods(&self) {
        let namespace = &self.case.namespace;
        CLUSTER.await_authorizer();
        if self.case.install == "succeeds" {
            for crd in self.package.objects.iter().filter(|object| is_crd(object)) {
                CLUSTER.await_served(crd);
            }
        }
        for request in &self.case.pod {
            let pod = CLUSTER.account(namespace, &request.account);
            let run = pod
                .kubectl(&request.kubectl)
                .stdin(request.stdin.to_string());
            if request.refused {
                run.exits(1).says("orbidden")
            } else {
                run.succeeds()
            };
        }
        if let Some(has_token) = self.case.pod_has_token {
            let pods = || CLUSTER.list(&format!("/api/v1/namespaces/{namespace}/pods"));
            eventually("the workload has a pod", || !pods().is_empty());
            let is_token = |volume: &Value| text(&volume["name"]).starts_with("kube-api-access");
            assert_eq!(
                items(&pods()[0]["spec"]["volumes"]).iter().any(is_token),
                has_token
            );
        }
        if let Some(account) = &self.case.hook_account_missing {
            // No node is needed to see this: the Job stays, and the server refuses its pod.
            let helm = self.case.installer.helm().unwrap();
            self.account
                .helm(helm, "uninstall demo --timeout 1s")
                .exits(1);
            self.assert_pod_is_refused("batch/v1", "jobs", account);
        }
    }

    /// Posts a pod of the first such workload, as its controller would.
    fn assert_pod_is_refused(&self, api: &str, resource: &str, words: &str) {
        let namespace = &self.case.namespace;
        let workloads = CLUSTER.list(&format!("/apis/{api}/namespaces/{namespace}/{resource}"));
        let spec = &workloads[0]["spec"]["template"]["spec"];
        let pod = json!({"metadata": {"name": "pod"}, "spec": spec});
        let path = format!("/api/v1/namespaces/{namespace}/pods?dryRun=All");
        eventually(&format!("the pod is refused with: {words}"), || {
            let (status, body) = CLUSTER.request("POST", &path, &pod);
            status == 403 && text(&body["message"]).contains(words)
        });
    }

    /// Nothing stands in for a node, since no pod would reach one.
    fn install_with_a_refused_pod(&self, words: &str) {
        // The server enforces a quota only once its controller has written the status.
        let quotas = format!("/api/v1/namespaces/{}/resourcequotas", self.case.namespace);
        for quota in CLUSTER.list(&quotas) {
            let path = format!("{quotas}/{}/status", text(&quota["metadata"]["name"]));
            let status = json!({"status": {"hard": quota["spec"]["hard"]}});
            assert_eq!(CLUSTER.request("PATCH", &path, &status).0, 200);
        }
        let helm = self.case.installer.helm().unwrap();
        let install = self.account.helm(helm, "install demo --timeout 2s");
        let install = install.arg(self.package.chart());
        install.exits(i32::from(self.case.install == "fails"));
        if self.package.has("Job") {
            self.assert_pod_is_refused("batch/v1", "jobs", words);
        } else {
            self.assert_pod_is_refused("apps/v1", "deployments", words);
        }
    }

    fn passes_and_installs(&self) {
        self.operation().check(&self.account).succeeds();
        self.operation()
            .run(&CLUSTER, &self.account, PATIENT)
            .exits(0);
        if self.case.installer.helm().is_some() {
            assert_eq!(
                self.operation().revisions(&CLUSTER, &self.case.namespace),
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

            if let Some(words) = &case.pod_refused {
                staged.install_with_a_refused_pod(words);
            } else if case.install == "fails" {
                staged.assert_failed_for_a_reason(&staged.operation().run(&CLUSTER, account, 8));
            } else {
                staged.operation().run(&CLUSTER, account, PATIENT).exits(0);
            }
            staged.confirm_pods();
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
            CLUSTER.apply(&read(folder, "fix.yaml", "-known"));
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
            CLUSTER.apply(&staged.operation().fix(&staged.account).exits(1).stdout);
            staged.passes_and_installs();
        },
    );
}
