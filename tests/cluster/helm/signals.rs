//! A run that is ended leaves no temporary file, no Helm and no post-renderer.

use std::process::{Command, Stdio};

use super::trial::{Trial, post_rendered, service_if};
use crate::support::{Cmd, Folder, Helm, eventually};

fn children(pid: &str) -> Vec<String> {
    let threads = std::fs::read_dir(format!("/proc/{pid}/task")).unwrap();
    let lists =
        threads.flat_map(|thread| std::fs::read_to_string(thread.unwrap().path().join("children")));
    let lists: String = lists.collect();
    lists.split_whitespace().map(str::to_owned).collect()
}

fn descendants(pid: &str) -> Vec<String> {
    let mut all = children(pid);
    for child in all.clone() {
        all.extend(descendants(&child));
    }
    all
}

fn is_running(pid: &str) -> bool {
    // A zombie has no working folder.
    std::fs::read_link(format!("/proc/{pid}/cwd")).is_ok()
}

/// Signals the check while its post-renderer hangs. Only `unshare` as the wrapper stays as a process of its own.
fn ends_cleanly(helm: Helm, wrapper: &str, signal: &str, code: i32) {
    let trial = Trial::new(helm, &service_if("false"));
    let (plugins, temporary) = (Folder::new(), Folder::new());
    let started = plugins.path().join("started");
    let (program, arguments) = wrapper.split_once(' ').unwrap_or((wrapper, ""));
    let check = Cmd::new(program)
        .words(arguments)
        .arg(env!("CARGO_BIN_EXE_rbac-preflight"))
        .words("--timeout 10m helm install demo . -f -")
        .stdin("password: hunter2")
        .env("KUBECONFIG", &trial.account.kubeconfig)
        .env("HELM_BIN", helm.path())
        .env("TMPDIR", temporary.path())
        .current_dir(trial.chart.path());
    let script = format!("mktemp; sleep 600 & : > {}; wait", started.display());
    let mut check = post_rendered(check, helm, &plugins, &script);
    let mut child = check.process().stdout(Stdio::null()).spawn().unwrap();
    eventually("the post-renderer runs", || started.exists());

    let mut pid = child.id().to_string();
    if program == "unshare" {
        pid = children(&pid).remove(0);
    }
    let processes = descendants(&pid);
    assert!(processes.len() >= 3, "{processes:?}");
    assert_eq!(temporary.path().read_dir().unwrap().count(), 1);
    let mut kill = Command::new("sh");
    kill.args(["-c", "kill -s $0 $1", signal, &pid]);
    assert!(kill.status().unwrap().success());

    assert_eq!(child.wait().unwrap().code(), Some(code));
    assert_eq!(temporary.path().read_dir().unwrap().count(), 0);
    eventually("Helm and the post-renderer have ended", || {
        !processes.iter().any(|pid| is_running(pid))
    });
}

#[test]
fn sigterm_leaves_nothing() {
    ends_cleanly(Helm::V3, "env", "TERM", 143);
}

#[test]
fn sigint_leaves_nothing() {
    ends_cleanly(Helm::V4, "env", "INT", 130);
}

#[test]
fn sigterm_leaves_nothing_as_process_1() {
    let wrapper = "unshare --map-root-user --pid --fork --kill-child";
    ends_cleanly(Helm::V4, wrapper, "TERM", 143);
}

#[test]
fn a_timeout_leaves_no_file() {
    let trial = Trial::new(Helm::V3, &service_if("false"));
    let (plugins, temporary) = (Folder::new(), Folder::new());
    let started = plugins.path().join("started");
    let script = format!("mktemp && : > {}; sleep 600", started.display());
    // On a loaded machine, the first deadline may come before the post-renderer has made its file.
    for timeout in ["3s", "30s"] {
        let check = trial
            .check("install demo .")
            .env("RBAC_PREFLIGHT_TIMEOUT", timeout)
            .env("TMPDIR", temporary.path());
        post_rendered(check, trial.helm, &plugins, &script).exits(3);
        assert_eq!(temporary.path().read_dir().unwrap().count(), 0);
        if started.exists() {
            return;
        }
    }
    panic!("the post-renderer never ran");
}
