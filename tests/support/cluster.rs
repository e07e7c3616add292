//! A real control plane, started by `scripts/control-plane`.

use std::io::PipeWriter;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::json;

use super::api::Api;
use super::{Folder, Identity, documents, repository, text, unique};

/// Whether `RBAC_PREFLIGHT_TEST_SERVER=old` has put the whole suite on the oldest supported Kubernetes.
pub fn on_old_server() -> bool {
    std::env::var("RBAC_PREFLIGHT_TEST_SERVER").is_ok_and(|server| server == "old")
}

/// It goes down when dropped, and when the test process ends in any way.
pub struct Cluster {
    folder: PathBuf,
    pub(super) api: Api,
    /// `https://127.0.0.1:PORT`
    pub server: String,
    /// A member of `system:masters`.
    pub admin: Identity,
    _tether: PipeWriter,
}

#[derive(Default)]
#[must_use = "call start()"]
pub struct ClusterOptions {
    options: Vec<&'static str>,
    server_flags: Vec<String>,
    unaudited: bool,
}

impl ClusterOptions {
    /// Runs the controllers. Without them `admin`, `edit` and `view` are empty and no `default` account is made.
    pub fn controllers(mut self) -> Self {
        self.options.push("--controllers");
        self
    }

    /// Runs the oldest supported Kubernetes.
    pub fn old(mut self) -> Self {
        self.options.push("--old");
        self
    }

    /// Keeps no audit log, which would slow a benchmark.
    pub fn without_audit(mut self) -> Self {
        self.unaudited = true;
        self
    }

    /// Runs the current Kubernetes, even when the rest of the suite is on the old one.
    pub fn current(mut self) -> Self {
        self.options.push("--current");
        self
    }

    /// Adds a flag of kube-apiserver, such as `--authorization-mode=Webhook,RBAC`.
    pub fn flag(mut self, flag: impl Into<String>) -> Self {
        self.server_flags.push(flag.into());
        self
    }

    pub fn start(self) -> Cluster {
        let controllers = self.options.contains(&"--controllers");
        let folder = Folder::new().path().to_owned();
        let (watched, tether) = std::io::pipe().unwrap();
        let mut up = control_plane("up", &folder);
        up.arg("--tethered");
        if !self.unaudited {
            up.arg("--audit");
        }
        up.args(self.options)
            .arg("--")
            .args(self.server_flags)
            .stdin(watched);
        let output = up.output().unwrap();
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );

        let kubeconfig = folder.join("admin.kubeconfig");
        let config = documents(&std::fs::read_to_string(&kubeconfig).unwrap()).remove(0);
        let cluster = Cluster {
            folder,
            api: Api::connect(&kubeconfig),
            server: text(&config["clusters"][0]["cluster"]["server"]).to_owned(),
            admin: Identity {
                name: "admin".into(),
                namespace: "default".into(),
                username: "admin".into(),
                token: text(&config["users"][0]["user"]["token"]).to_owned(),
                kubeconfig,
            },
            _tether: tether,
        };
        if controllers {
            cluster.await_aggregation();
            cluster.await_authorizer();
        }
        cluster
    }
}

impl Cluster {
    /// The cluster of this test process, with controllers. Tests run side by side on it, so give whatever is
    /// cluster-scoped a [`unique`] name, and grant nothing to a group that other tests' accounts are in.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Cluster> =
            LazyLock::new(|| Cluster::private().controllers().start());
        &SHARED
    }

    /// The shared cluster, or one of the current Kubernetes while the suite is on the old one.
    pub fn current() -> &'static Self {
        static CURRENT: LazyLock<Cluster> =
            LazyLock::new(|| Cluster::private().controllers().current().start());
        if on_old_server() {
            &CURRENT
        } else {
            Self::shared()
        }
    }

    /// A cluster for one test. It takes seconds to start, so prefer [`Self::shared`].
    pub fn private() -> ClusterOptions {
        ClusterOptions::default()
    }

    /// A file of the control plane: `ca.crt`, `ca.key` (it signs client certificates too), `server.crt`, `server.key`.
    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    /// Creates a namespace with a unique name.
    pub fn namespace(&self, prefix: &str) -> String {
        let name = unique(prefix);
        self.create("/api/v1/namespaces", &json!({"metadata": {"name": name}}));
        name
    }

    /// Applies YAML as the admin, and waits until its RBAC is in force and its CRDs are served.
    #[track_caller]
    pub fn apply(&self, yaml: &str) {
        self.apply_in("default", yaml);
    }

    /// As [`Self::apply`], with a namespace for the objects that name none.
    #[track_caller]
    pub fn apply_in(&self, namespace: &str, yaml: &str) {
        let admin = self.in_namespace(&self.admin, namespace);
        let apply =
            admin.kubectl("apply --server-side --force-conflicts --validate=false -o json -f -");
        let applied = apply.stdin(yaml).succeeds().json();
        let objects = applied["items"]
            .as_array()
            .map_or(std::slice::from_ref(&applied), Vec::as_slice);
        for object in objects {
            if object["kind"] == "CustomResourceDefinition" {
                self.await_served(object);
            }
        }
        if yaml.contains("aggregat") {
            self.await_aggregation();
        }
        self.await_authorizer();
    }

    /// Deletes the objects in YAML as the admin, and waits until their RBAC is out of force.
    #[track_caller]
    pub fn delete(&self, yaml: &str) {
        self.admin
            .kubectl("delete --ignore-not-found --wait=false -f -")
            .stdin(yaml)
            .succeeds();
        self.await_authorizer();
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        // Should this fail, the closing tether does the same a moment later.
        let _ = control_plane("down", &self.folder).output();
    }
}

fn control_plane(action: &str, folder: &Path) -> Command {
    let mut command = Command::new(repository("scripts/control-plane"));
    command.arg(action).arg(folder);
    command
}
