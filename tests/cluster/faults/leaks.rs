//! Secret values and credentials reach no report, log or termination message.

use serde_json::json;

use super::Scene;
use super::kubeconfig::scene_config;
use crate::support::proxy::Action;
use crate::support::{CHECK_FORMATS, Cluster, Cmd, Folder, Helm, assert_hides, file};

const MARKER: &str = "hunter2-MARKER";

/// Runs `check` in every format and at its most talkative, and looks for `secret` in all that it writes.
#[track_caller]
fn keeps(secret: &str, code: i32, check: impl Fn() -> Cmd) {
    for format in CHECK_FORMATS {
        let termination_log = file("");
        let run = check()
            .env("RBAC_PREFLIGHT_OUTPUT", format)
            .env("RBAC_PREFLIGHT_VERBOSE", "true")
            .env("RBAC_PREFLIGHT_TERMINATION_LOG", termination_log.path())
            .env("RBAC_PREFLIGHT_DEBUG", "true")
            .env("RUST_LOG", "trace")
            .exits(code);
        let termination_message = std::fs::read_to_string(termination_log.path()).unwrap();
        assert!(
            !termination_message.is_empty(),
            "no termination message from {run}"
        );
        assert_hides(
            secret,
            &[run.stdout, run.stderr, termination_message].concat(),
        );
    }
}

fn secret_manifest(password: &str) -> String {
    format!(
        "apiVersion: v1\nkind: Secret\nmetadata: {{name: login}}\nstringData: {{password: {password}}}\n"
    )
}

#[test]
fn a_secret_in_the_manifests_or_in_the_cluster() {
    let cluster = Cluster::shared();
    let account = cluster.new_account("leak");
    cluster.grant(
        &account,
        &account.namespace,
        "[{apiGroups: [''], resources: [secrets], verbs: [get]}]",
    );
    // Client-side apply copies the data into an annotation, where even a read of the metadata finds it.
    cluster
        .admin
        .kubectl("apply -f - -n")
        .arg(&account.namespace)
        .stdin(secret_manifest(MARKER))
        .succeeds();
    let changed = secret_manifest(&format!("{MARKER}-new"));
    keeps(MARKER, 1, || {
        account
            .preflight("check --installer kubectl --manifests -")
            .stdin(&changed)
    });
}

#[test]
fn a_secret_in_a_stored_release_or_on_the_helm_command_line() {
    let cluster = Cluster::shared();
    let account = cluster.new_account("leak");
    cluster.grant(
        &account,
        &account.namespace,
        "[{apiGroups: [''], resources: [secrets], verbs: [get, list]}]",
    );
    let chart = Folder::new();
    chart.write("Chart.yaml", "{apiVersion: v2, name: demo, version: 1.0.0}");
    chart.write(
        "templates/secret.yaml",
        secret_manifest("{{ .Values.password }}").replace(": {pass", ": { pass"),
    );
    let set = format!("--set password={MARKER} -n {}", account.namespace);
    cluster
        .admin
        .helm(Helm::V3, "install demo")
        .arg(chart.path())
        .words(&set)
        .succeeds();

    keeps(MARKER, 1, || {
        account.preflight("check --installer helm3 --action uninstall --release demo")
    });
    let upgrade = || {
        account
            .preflight("helm upgrade demo")
            .arg(chart.path())
            .words(&set)
    };
    keeps(MARKER, 1, || upgrade().env("HELM_BIN", Helm::V3.path()));
}

#[test]
fn a_secret_in_a_values_file() {
    let account = &Scene::shared().account;
    let values = file(format!("auth: {{password: {MARKER}}}"));
    let template = file(
        "needs:
          {% if values.auth.password %}
          - {because: auth.password is set, rules: [{apiGroups: [''], resources: [nodes], verbs: [get]}]}
          {% endif %}",
    );
    keeps(MARKER, 1, || {
        account
            .preflight("check --template")
            .arg(template.path())
            .arg("-f")
            .arg(values.path())
    });
}

#[test]
fn the_token_even_when_the_server_repeats_it() {
    let scene = Scene::shared();
    let token = &scene.account.token;
    keeps(token, 0, || scene.check_allowed(&scene.account.kubeconfig));

    let echo = scene.proxy(|call| {
        let message = format!(
            "rejected {}",
            call.headers["authorization"].to_str().unwrap()
        );
        Action::json(
            400,
            &json!({"kind": "Status", "message": message, "code": 400}),
        )
    });
    keeps(&token[..60], 3, || scene.check_allowed(&echo.kubeconfig()));
}

#[test]
fn credentials_in_a_kubeconfig_that_cannot_be_used() {
    let with = |pointer: &str, value| {
        let mut config = scene_config();
        *config.pointer_mut(pointer).unwrap() = value;
        config.to_string()
    };
    let plugin = json!({"exec": {
        "apiVersion": "client.authentication.k8s.io/v1", "interactiveMode": "Never", "command": "sh",
        "args": ["-c", format!("echo {MARKER}; exit 1")], "env": [{"name": "SECRET", "value": MARKER}],
    }});
    let mut bad_proxy = scene_config()["clusters"][0]["cluster"].clone();
    bad_proxy["proxy-url"] = format!("gopher://me:{MARKER}@127.0.0.1:1").into();
    for (code, text) in [
        (
            2,
            format!("users:\n- name: me\n  user:\n    token: {MARKER}\n   oops: [\n"),
        ),
        (2, with("/users/0/user", json!(MARKER))),
        (
            2,
            with("/users/0/user/token", json!(format!("{MARKER}\u{1}"))),
        ),
        (2, with("/clusters/0/cluster", bad_proxy)),
        (3, with("/users/0/user", plugin)),
    ] {
        let config = file(text);
        keeps(MARKER, code, || {
            Scene::shared().check_allowed(config.path())
        });
    }
}
