//! A small chart, checked and installed with a real Helm.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use serde_json::Value;

pub use crate::support::chart;
use crate::support::objects::*;
use crate::support::{Cluster, Cmd, Folder, Helm, Identity, Run, preflight, yaml_stream};

/// A chart, and an account with no rights that is to install it.
pub struct Trial {
    pub helm: Helm,
    pub account: Identity,
    pub chart: Folder,
}

pub fn under_both_helms(template: &str, test: impl Fn(Trial)) {
    for helm in Helm::BOTH {
        test(Trial::new(helm, template));
    }
}

/// A check with no cluster, of an identity with no rights. `flags` are the program's own.
pub fn offline(helm: Helm, chart: &Folder, flags: &str, words: &str) -> Cmd {
    preflight(&format!("--offline --as nobody {flags} helm {words}"))
        .env("HELM_BIN", helm.path())
        .current_dir(chart.path())
}

/// How often the debug log says that Helm ran.
pub fn renders(run: &Run) -> usize {
    run.stderr.matches("running helm ").count()
}

pub fn executable(folder: &Folder, name: &str, script: &str) -> PathBuf {
    let path = folder.write(name, format!("#!/bin/sh\n{script}\n"));
    std::fs::set_permissions(&path, std::fs::Permissions::from_mode(0o755)).unwrap();
    path
}

/// Gives a command this shell script as its post-renderer. Helm 4 takes only a plugin.
pub fn post_rendered(command: Cmd, helm: Helm, plugins: &Folder, script: &str) -> Cmd {
    let program = executable(plugins, "render/run", script);
    plugins.write(
        "render/plugin.yaml",
        "{apiVersion: v1, type: postrenderer/v1, name: render, version: 1.0.0, runtime: subprocess,
          runtimeConfig: {platformCommand: [{command: '${HELM_PLUGIN_DIR}/run'}]}}",
    );
    match helm {
        Helm::V3 => command.arg("--post-renderer").arg(program),
        Helm::V4 => command
            .words("--post-renderer render")
            .env("HELM_PLUGINS", plugins.path()),
    }
}

impl Trial {
    pub fn new(helm: Helm, template: &str) -> Self {
        Self {
            helm,
            account: Cluster::shared().new_account("front"),
            chart: chart(template),
        }
    }

    /// Puts a CRD of a group of its own in `crds/`, and returns it.
    pub fn add_crd(&self) -> String {
        let group = format!("{}.example.com", self.account.namespace);
        let crd = yaml_stream([&kettle_definition(&group)]);
        self.chart.write("crds/kettle.yaml", &crd);
        crd
    }

    /// In `words`, the chart is `.`.
    pub fn check(&self, words: &str) -> Cmd {
        self.account
            .preflight("helm")
            .words(words)
            .env("HELM_BIN", self.helm.path())
            .current_dir(self.chart.path())
    }

    pub fn real(&self, words: &str) -> Cmd {
        self.account
            .helm(self.helm, words)
            .current_dir(self.chart.path())
    }

    pub fn as_admin(&self) -> Identity {
        Cluster::shared().in_namespace(&Cluster::shared().admin, &self.account.namespace)
    }

    pub fn admin_runs(&self, words: &str) {
        self.as_admin()
            .helm(self.helm, words)
            .current_dir(self.chart.path())
            .succeeds();
    }

    pub fn may_do_anything_to(&self, resources: &str) {
        let rules = Value::from([rule("*", "", resources)]).to_string();
        Cluster::shared().grant(&self.account, &self.account.namespace, &rules);
    }

    pub fn fix_once(&self, words: &str) {
        Cluster::shared().apply(
            &self
                .check(words)
                .env("RBAC_PREFLIGHT_OUTPUT", "fix")
                .exits(1)
                .stdout,
        );
    }

    #[track_caller]
    pub fn both_pass(&self, words: &str) {
        self.check(words).succeeds();
        self.real(words).succeeds();
    }

    /// The check and the real command are both refused on this resource.
    #[track_caller]
    pub fn both_lack(&self, resource: &str, words: &str) {
        let missing = self.check(words).report(1).missing();
        assert!(
            !missing.is_empty() && missing.iter().all(|p| p.contains(resource)),
            "{:?}: {missing:?}",
            self.helm
        );
        self.real(words).exits(1).says(resource);
    }
}

/// A ConfigMap, and a Service if `condition` holds.
pub fn service_if(condition: &str) -> String {
    format!(
        "{}{{{{ if {condition} }}}}\n{}{{{{ end }}}}",
        yaml_stream([&config_map("a")]),
        yaml_stream([&service("a")])
    )
}
