//! Credentials are renewed in the midst of a run.

use std::fs;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use super::Scene;
use super::kubeconfig::{config_with_user, exec_user};
use crate::support::proxy::{Action, Proxy};
use crate::support::{Folder, documents};

/// A plugin that prints `first` on its first run, and `later` from then on.
struct Plugin(Folder);

impl Plugin {
    fn new(first: Value, later: Value) -> Self {
        let folder = Folder::new();
        for (name, status) in [("first", first), ("later", later)] {
            let credential = json!({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status});
            folder.write(name, credential.to_string());
        }
        Self(folder)
    }

    fn user(&self) -> Value {
        let folder = self.0.path().display();
        exec_user(&format!(
            "cd {folder}; if [ -e runs ]; then cat later; else cat first; fi; echo >>runs"
        ))
    }

    fn kubeconfig(&self) -> PathBuf {
        self.0.write("config", config_with_user(self.user()))
    }

    fn runs(&self) -> usize {
        fs::read_to_string(self.0.path().join("runs"))
            .unwrap()
            .lines()
            .count()
    }
}

fn through(proxy: &Proxy, user: Value) -> String {
    let mut config = documents(&fs::read_to_string(proxy.kubeconfig()).unwrap()).remove(0);
    config["users"][0]["user"] = user;
    config.to_string()
}

#[test]
fn a_plugin_runs_again_once_after_a_401() {
    let scene = Scene::shared();
    let plugin = Plugin::new(
        json!({"token": "revoked"}),
        json!({"token": scene.account.token}),
    );
    scene.check_allowed(&plugin.kubeconfig()).succeeds();
    assert_eq!(plugin.runs(), 2);
}

#[test]
fn a_plugin_whose_tokens_are_all_rejected_is_not_run_for_ever() {
    let plugin = Plugin::new(json!({"token": "revoked"}), json!({"token": "revoked too"}));
    Scene::shared()
        .check_allowed(&plugin.kubeconfig())
        .report(3)
        .mentions("401");
    assert_eq!(plugin.runs(), 2);
}

#[test]
fn a_plugin_that_fails_on_renewal_is_unknown() {
    let plugin = Plugin::new(json!({"token": "revoked"}), json!({}));
    Scene::shared()
        .check_allowed(&plugin.kubeconfig())
        .report(3)
        .mentions("printed no credential");
    assert_eq!(plugin.runs(), 2);
}

#[test]
fn a_plugin_runs_again_when_its_token_expires() {
    let scene = Scene::shared();
    let token = &scene.account.token;
    let plugin = Plugin::new(
        json!({"token": token, "expirationTimestamp": "2001-01-01T00:00:00Z"}),
        json!({"token": token}),
    );
    // An expired token is used for a second, so the run must last longer.
    let is_first = AtomicBool::new(true);
    let proxy = scene.proxy(move |_| {
        if is_first.swap(false, Ordering::Relaxed) {
            return Action::status(429).with_header("retry-after", "1");
        }
        Action::Forward
    });
    scene
        .check_allowed(&plugin.0.write("config", through(&proxy, plugin.user())))
        .succeeds();
    assert_eq!(plugin.runs(), 2);
}

#[test]
fn a_token_file_is_read_again_after_a_401() {
    let scene = Scene::shared();
    let folder = Folder::new();
    let token_file = folder.write("token", "revoked\n");
    let has_rotated = AtomicBool::new(false);
    let proxy = scene.proxy(move |_| {
        if !has_rotated.load(Ordering::Relaxed) {
            let rotated = token_file.with_extension("new");
            fs::write(&rotated, &scene.account.token).unwrap();
            fs::rename(rotated, &token_file).unwrap();
            has_rotated.store(true, Ordering::Relaxed);
        }
        Action::Forward
    });
    scene
        .check_allowed(&folder.write("config", through(&proxy, json!({"tokenFile": "token"}))))
        .succeeds();
    assert_eq!(proxy.calls()[0].headers["authorization"], "Bearer revoked");
}
