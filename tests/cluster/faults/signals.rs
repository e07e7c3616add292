//! SIGTERM ends a run at once.

use std::process::{Command, Stdio};

use super::Scene;
use crate::support::proxy::Action;
use crate::support::{Cmd, eventually};

/// Starts a check against a hanging server, under `wrapper`, and sends SIGTERM to the checking process itself.
fn ends_on_sigterm(wrapper: &[&str]) {
    let scene = Scene::shared();
    let proxy = scene.proxy(|_| Action::Hang);
    let mut check = Cmd::new(wrapper[0])
        .args(&wrapper[1..])
        .arg(env!("CARGO_BIN_EXE_rbac-preflight"))
        .words("check --timeout 10m --manifests")
        .arg(&scene.allowed)
        .env("KUBECONFIG", proxy.kubeconfig());
    let mut child = check.process().stdout(Stdio::null()).spawn().unwrap();
    eventually("the check has sent a request", || !proxy.calls().is_empty());

    let forked =
        std::fs::read_to_string(format!("/proc/{0}/task/{0}/children", child.id())).unwrap();
    let pid = forked
        .split_whitespace()
        .next()
        .map_or_else(|| child.id().to_string(), str::to_owned);
    assert!(
        Command::new("sh")
            .args(["-c", "kill -TERM $0", &pid])
            .status()
            .unwrap()
            .success()
    );

    eventually("the check has ended", || {
        child.try_wait().unwrap().is_some()
    });
    assert_eq!(child.wait().unwrap().code(), Some(143));
}

#[test]
fn sigterm_ends_the_run() {
    ends_on_sigterm(&["env"]);
}

/// The kernel gives process 1 no default action, so there a program without a handler would run on.
#[test]
fn sigterm_ends_the_run_as_process_1() {
    ends_on_sigterm(&[
        "unshare",
        "--map-root-user",
        "--pid",
        "--fork",
        "--kill-child",
    ]);
}
