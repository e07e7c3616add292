//! A small chart with the state of the cluster before its command, which can be staged any number of times.

use serde_json::{Value, json};

use super::grant::{self, Grant};
use super::operation::{Action, Installer, Operation, PATIENT, is_crd, path_of, path_of_crd};
use super::package::Package;
use crate::support::objects::account_subject;
use crate::support::{Cluster, Identity, text, unique, yaml_stream};

/// Stands for a name that each staging has to itself: that of its namespace, and of its installer's account.
pub const OWN: &str = "own-name";
/// An API group that each staging has to itself.
pub const GROUP: &str = "own-name.example.com";

/// The account that runs the command.
pub fn the_installer() -> Value {
    account_subject("default", OWN)
}

#[derive(Clone)]
pub struct Scenario {
    pub name: String,
    pub installers: &'static [Installer],
    pub action: Action,
    pub flags: &'static str,
    pub driver: &'static str,
    pub crds: Vec<Value>,
    pub templates: Vec<Value>,
    /// What an admin applies first.
    pub live: Vec<Value>,
    /// The versions of the chart that an admin has installed, oldest first.
    pub history: Vec<Vec<Value>>,
    /// What the admin installed them with, if not the scenario's installer.
    pub installed_by: Option<Installer>,
    /// What the installer holds before any fix.
    pub held: Grant,
    pub namespace_exists: bool,
    /// For flags that promise something after a failure: a change with which the command fails, whatever is granted.
    pub breakage: Option<fn(&mut Scenario)>,
}

impl Scenario {
    pub fn install(name: &str, templates: &[Value]) -> Self {
        Self {
            name: name.into(),
            installers: Installer::ALL,
            action: Action::Install,
            flags: "",
            driver: "secret",
            crds: Vec::new(),
            templates: templates.to_vec(),
            live: Vec::new(),
            history: Vec::new(),
            installed_by: None,
            held: Grant::new(),
            namespace_exists: true,
            breakage: None,
        }
    }

    pub fn upgrade(name: &str, from: &[Value], to: &[Value]) -> Self {
        Self {
            action: Action::Upgrade,
            history: vec![from.to_vec()],
            ..Self::install(name, to)
        }
    }

    pub fn uninstall(name: &str, templates: &[Value]) -> Self {
        Self {
            action: Action::Uninstall,
            ..Self::upgrade(name, templates, templates)
        }
    }

    /// From the last of `history` back to the first.
    pub fn rollback(name: &str, history: &[&[Value]]) -> Self {
        Self {
            action: Action::Rollback,
            history: history.iter().map(|version| version.to_vec()).collect(),
            ..Self::install(name, history[0]).by(Installer::HELMS)
        }
    }

    pub fn failing_by(self, breakage: fn(&mut Self)) -> Self {
        Self {
            breakage: Some(breakage),
            ..self
        }
    }

    /// The same command when it fails, if its flags promise anything for that case.
    pub fn broken(&self) -> Option<Self> {
        let breakage = self.breakage?;
        let mut broken = self.clone();
        breakage(&mut broken);
        Some(broken)
    }

    pub fn by(self, installers: &'static [Installer]) -> Self {
        Self { installers, ..self }
    }

    /// By both Helms, with these flags.
    pub fn helm(self, flags: &'static str) -> Self {
        Self {
            flags,
            ..self.by(Installer::HELMS)
        }
    }

    pub fn beside(self, live: &[Value]) -> Self {
        Self {
            live: live.to_vec(),
            ..self
        }
    }

    /// Rules that the installer holds in a namespace, or everywhere if that is empty.
    pub fn holding(mut self, namespace: &str, rules: &[Value]) -> Self {
        self.held.extend(grant::in_rules(&json!(rules), namespace));
        self
    }

    /// Whether the command deletes something that the manifests given to the check do not show.
    pub fn rests_on_the_stored_release(&self, operation: &Operation) -> bool {
        let is_same = |a: &Value, b: &Value| {
            a["kind"] == b["kind"] && a["metadata"]["name"] == b["metadata"]["name"]
        };
        let removes = self
            .history
            .concat()
            .iter()
            .any(|old| !self.templates.iter().any(|new| is_same(old, new)));
        let prunes = self.flags.contains("--history-max");
        let rolls_back = self.action == Action::Rollback
            || self.action == Action::Upgrade && self.breakage.is_some();
        removes
            || prunes
            || rolls_back
            || (self.action == Action::Uninstall && operation.needs_the_front())
    }

    pub fn stage<'a>(&'a self, cluster: &'a Cluster, installer: Installer) -> Stage<'a> {
        let name = if self.namespace_exists {
            cluster.namespace("stage")
        } else {
            unique("stage")
        };
        let own = |objects: &[Value]| -> Vec<Value> {
            serde_json::from_str(&json!(objects).to_string().replace(OWN, &name)).unwrap()
        };
        if self.namespace_exists {
            // A Pod is refused until this exists, and the controller may be slow to make it.
            cluster.account(&name, "default");
        }
        if !self.live.is_empty() {
            cluster.apply_in(&name, &yaml_stream(&own(&self.live)));
        }
        let admin = cluster.in_namespace(&cluster.admin, &name);
        for (revision, templates) in self.history.iter().enumerate() {
            let package = Package::of(&own(&self.crds), &own(templates));
            let action = if revision == 0 {
                Action::Install
            } else {
                Action::Upgrade
            };
            let operation =
                Operation::new(self.installed_by.unwrap_or(installer), action, &package);
            Operation {
                driver: self.driver,
                ..operation
            }
            .run(cluster, &admin, PATIENT)
            .exits(0);
        }
        Stage {
            cluster,
            scenario: self,
            installer,
            package: Package::of(&own(&self.crds), &own(&self.templates)),
            objects: own(&[
                &self.crds[..],
                &self.templates,
                &self.history.concat(),
                &self.live,
            ]
            .concat()),
            account: cluster.in_namespace(&cluster.account("default", &name), &name),
            name,
        }
    }
}

/// One staging of a scenario. Its account starts with no rights.
pub struct Stage<'a> {
    cluster: &'a Cluster,
    scenario: &'a Scenario,
    installer: Installer,
    package: Package,
    objects: Vec<Value>,
    pub account: Identity,
    /// What [`OWN`] stands for.
    pub name: String,
}

impl Stage<'_> {
    pub fn operation(&self) -> Operation<'_> {
        let Scenario {
            action,
            flags,
            driver,
            ..
        } = *self.scenario;
        Operation {
            installer: self.installer,
            action,
            package: &self.package,
            flags,
            driver,
        }
    }

    pub fn give<'g>(&self, permissions: impl IntoIterator<Item = &'g grant::Permission>) {
        let permissions: Vec<_> = permissions
            .into_iter()
            .map(|permission| permission.renamed(OWN, &self.name))
            .collect();
        // As in a fix, a Role brings its namespace.
        let is_local = |permission: &grant::Permission| permission.namespace == self.name;
        if !self.scenario.namespace_exists && permissions.iter().any(is_local) {
            self.cluster.create(
                "/api/v1/namespaces",
                &json!({"metadata": {"name": self.name}}),
            );
        }
        grant::give(self.cluster, &self.account, permissions);
    }

    /// Helm's records and the objects that exist, each with its version label. Two stagings that end alike give the
    /// same lines, so a difference from an admin's run is the damage that a command left.
    pub fn state(&self) -> Vec<String> {
        let describe = |object: &Value| {
            let path = path_of(self.cluster, object, &self.name)?;
            let live = self
                .cluster
                .get(&path)
                .filter(|live| live["metadata"]["deletionTimestamp"].is_null())?;
            Some(
                format!("{path} {}", text(&live["metadata"]["labels"]["version"]))
                    .replace(&self.name, OWN),
            )
        };
        let mut state = self.operation().revisions(self.cluster, &self.name);
        state.extend(self.objects.iter().filter_map(describe));
        state
    }
}

/// Every CRD makes discovery and OpenAPI slower for all later commands.
impl Drop for Stage<'_> {
    fn drop(&mut self) {
        for crd in self.objects.iter().filter(|object| is_crd(object)) {
            self.cluster.remove(&path_of_crd(crd));
        }
    }
}
