//! One command of one installer: run for real, or checked.

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::Value;

use super::package::Package;
use super::stand_in;
use crate::support::{Cluster, Cmd, Helm, Identity, Run, documents, items, text};

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Installer {
    Helm3,
    Helm4,
    Kubectl,
    KubectlSsa,
}

impl Installer {
    pub const ALL: &[Self] = &[Self::Helm3, Self::Helm4, Self::Kubectl, Self::KubectlSsa];
    pub const HELMS: &[Self] = &[Self::Helm3, Self::Helm4];

    pub fn helm(self) -> Option<Helm> {
        match self {
            Self::Helm3 => Some(Helm::V3),
            Self::Helm4 => Some(Helm::V4),
            Self::Kubectl | Self::KubectlSsa => None,
        }
    }
}

impl fmt::Display for Installer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(["helm3", "helm4", "kubectl", "kubectl-ssa"][*self as usize])
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Install,
    Upgrade,
    Rollback,
    Uninstall,
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(["install", "upgrade", "rollback", "uninstall"][*self as usize])
    }
}

/// Long enough for a loaded machine; a command that works never waits it out.
pub const PATIENT: u64 = 120;

/// How often Helm 4 has outrun its CRDs in this process. The tests that print a table count theirs in it too.
static CRD_RACES: AtomicUsize = AtomicUsize::new(0);

/// It acts in the default namespace of the identity's kubeconfig, on the release `demo`.
#[derive(Clone, Copy)]
pub struct Operation<'a> {
    pub installer: Installer,
    pub action: Action,
    pub package: &'a Package,
    /// Helm's flags.
    pub flags: &'a str,
    /// `secret` or `configmap`.
    pub driver: &'a str,
}

pub struct Finished {
    pub run: Run,
    /// Whether `run` is a second one, because the first looked for a kind before its new CRD was served.
    pub outran_its_crds: bool,
}

impl<'a> Operation<'a> {
    pub fn new(installer: Installer, action: Action, package: &'a Package) -> Self {
        Self {
            installer,
            action,
            package,
            flags: "",
            driver: "secret",
        }
    }

    /// The check: `check --manifests`, or the `helm` front where only that takes the flags.
    pub fn check(&self, who: &Identity) -> Cmd {
        let command = match self.installer.helm() {
            Some(helm) if self.needs_the_front() => {
                self.helm_arguments(who.preflight("helm").env("HELM_BIN", helm.path()))
            }
            // The stored release alone says what it goes back to.
            Some(_) if self.action == Action::Rollback => who.preflight(&format!(
                "check --installer {} --action rollback --release demo {}",
                self.installer, self.flags
            )),
            helm => who
                .preflight(&format!(
                    "check --installer {} --action {} {}",
                    self.installer, self.action, self.flags
                ))
                .words(if helm.is_some() { "--release demo" } else { "" })
                .arg("--manifests")
                .arg(self.package.manifests()),
        };
        command.env("HELM_DRIVER", self.driver)
    }

    pub fn needs_the_front(&self) -> bool {
        self.flags
            .split_whitespace()
            .any(|flag| !["--wait", "--no-hooks", "--create-namespace"].contains(&flag))
    }

    /// What `-o fix` prints.
    pub fn fix(&self, who: &Identity) -> Run {
        self.check(who).env("RBAC_PREFLIGHT_OUTPUT", "fix").run()
    }

    /// The real command. Helm waits for at most `seconds`.
    pub fn run(&self, cluster: &Cluster, who: &Identity, seconds: u64) -> Run {
        self.finish(cluster, who, seconds).run
    }

    /// As [`Self::run`], for a caller that counts races.
    pub fn finish(&self, cluster: &Cluster, who: &Identity, seconds: u64) -> Finished {
        let new_crds = self.crds_that_helm_will_not_await(cluster);
        let mut run = self.attempt(cluster, who, seconds);
        let outran_its_crds = new_crds
            .iter()
            .any(|crd| failed_to_resolve(&run, crd) && crd_exists(cluster, crd));
        if outran_its_crds {
            // It has written nothing else by then, so the same command can follow.
            let count = CRD_RACES.fetch_add(1, Ordering::Relaxed) + 1;
            println!(
                "Repeated: CRD race {count} of this run, in {}",
                who.namespace
            );
            new_crds.iter().for_each(|crd| cluster.await_served(crd));
            run = self.attempt(cluster, who, seconds);
        }
        Finished {
            run,
            outran_its_crds,
        }
    }

    /// Without `--wait`, Helm 4 creates the CRDs in `crds/` and goes on before the server serves them.
    fn crds_that_helm_will_not_await(&self, cluster: &Cluster) -> Vec<Value> {
        if self.installer != Installer::Helm4 || self.flags.contains("--wait") {
            return Vec::new();
        }
        let sources = self.package.sources.iter();
        sources
            .filter(|source| source.in_crds_folder())
            .flat_map(|source| documents(&source.yaml))
            .filter(|object| is_crd(object) && !crd_exists(cluster, object))
            .collect()
    }

    fn attempt(&self, cluster: &Cluster, who: &Identity, seconds: u64) -> Run {
        let command = match (self.installer.helm(), self.action) {
            (Some(helm), _) => self
                .helm_arguments(who.helm(helm, ""))
                .arg(format!("--timeout={seconds}s")),
            // A CRD takes its resources with it, so one of them may be gone by its turn.
            (None, Action::Uninstall) => who
                .kubectl("delete --ignore-not-found -f")
                .arg(self.package.manifests()),
            (None, _) if self.installer == Installer::Kubectl => {
                who.kubectl("apply -f").arg(self.package.manifests())
            }
            (None, _) => who
                .kubectl("apply --server-side -f")
                .arg(self.package.manifests()),
        };
        stand_in::during(cluster, &who.namespace, self.package, || {
            command.env("HELM_DRIVER", self.driver).run()
        })
    }

    fn helm_arguments(&self, command: Cmd) -> Cmd {
        let command = command.words(&format!("{} demo {}", self.action, self.flags));
        if matches!(self.action, Action::Rollback | Action::Uninstall) {
            command
        } else {
            command.arg(self.package.chart())
        }
    }

    /// Helm's records, oldest first, as `REVISION:STATUS`.
    pub fn revisions(&self, cluster: &Cluster, namespace: &str) -> Vec<String> {
        let path = format!(
            "/api/v1/namespaces/{namespace}/{}s?labelSelector=owner%3Dhelm",
            self.driver
        );
        let label =
            |record: &Value, name: &str| text(&record["metadata"]["labels"][name]).to_owned();
        cluster
            .list(&path)
            .iter()
            .map(|r| format!("{}:{}", label(r, "version"), label(r, "status")))
            .collect()
    }
}

pub fn is_crd(object: &Value) -> bool {
    object["kind"] == "CustomResourceDefinition"
}

pub fn path_of_crd(crd: &Value) -> String {
    let name = text(&crd["metadata"]["name"]);
    format!("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{name}")
}

fn crd_exists(cluster: &Cluster, crd: &Value) -> bool {
    cluster.get(&path_of_crd(crd)).is_some()
}

/// Whether the command failed to find a kind and version that `crd` serves.
fn failed_to_resolve(run: &Run, crd: &Value) -> bool {
    let spec = &crd["spec"];
    let (kind, group) = (text(&spec["names"]["kind"]), text(&spec["group"]));
    let is_named = |version: &Value| {
        let name = text(&version["name"]);
        let error = format!(r#"no matches for kind "{kind}" in version "{group}/{name}""#);
        version["served"] == true && run.stderr.contains(&error)
    };
    run.code != 0 && items(&spec["versions"]).iter().any(is_named)
}

/// Where the server keeps an object, if it serves its kind.
pub fn path_of(cluster: &Cluster, object: &Value, default_namespace: &str) -> Option<String> {
    let version = text(&object["apiVersion"]);
    let root = format!(
        "/{}/{version}",
        if version == "v1" { "api" } else { "apis" }
    );
    let served = cluster.get(&root)?;
    let is_kind = |resource: &&Value| {
        resource["kind"] == object["kind"] && !text(&resource["name"]).contains('/')
    };
    let resource = items(&served["resources"]).iter().find(is_kind)?;
    let namespace = object["metadata"]["namespace"]
        .as_str()
        .unwrap_or(default_namespace);
    let scope = if resource["namespaced"] == true {
        format!("/namespaces/{namespace}")
    } else {
        String::new()
    };
    Some(format!(
        "{root}{scope}/{}/{}",
        text(&resource["name"]),
        text(&object["metadata"]["name"])
    ))
}

#[test]
fn only_a_kind_whose_crd_helm_created_counts_as_outrun() {
    use crate::support::objects::{kettle, kettle_definition};

    let cluster = Cluster::shared();
    let namespace = cluster.namespace("outrun");
    let admin = cluster.in_namespace(&cluster.admin, &namespace);
    let group = format!("{namespace}.example.com");
    let crd = kettle_definition(&group);
    let package = Package::of(std::slice::from_ref(&crd), &[kettle(&group, "a")]);
    // This gives the error of the race, but the CRD is never created.
    let skipping = Operation {
        flags: "--skip-crds",
        ..Operation::new(Installer::Helm4, Action::Install, &package)
    };
    let finished = skipping.finish(cluster, &admin, PATIENT);
    let run = &finished.run;
    assert!(failed_to_resolve(run, &crd), "{run}");
    assert!(!failed_to_resolve(run, &kettle_definition("other.example")));
    assert!(!finished.outran_its_crds);
}
