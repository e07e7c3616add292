//! Finding the server and the credentials as kubectl does.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::Scene;
use crate::support::{
    Cluster, Cmd, Folder, Helm, Identity, documents, file, preflight, tool, unique,
};

pub fn scene_config() -> Value {
    documents(&fs::read_to_string(&Scene::shared().account.kubeconfig).unwrap()).remove(0)
}

pub fn config_with_user(user: Value) -> String {
    let mut config = scene_config();
    config["users"][0]["user"] = user;
    config.to_string()
}

/// Asserts that kubectl and the check both act as the scene's account.
#[track_caller]
pub fn both_connect(configure: impl Fn(Cmd) -> Cmd) {
    let scene = Scene::shared();
    configure(Cmd::new(tool("k8s/bin/kubectl")).words("auth can-i create secrets")).succeeds();
    configure(Cmd::new(tool("k8s/bin/kubectl")).words("auth can-i create serviceaccounts"))
        .exits(1)
        .says("no");
    let report = configure(scene.check(&scene.refused)).report(1);
    assert_eq!(
        report["identity"]["username"],
        scene.account.username.as_str()
    );
    assert_eq!(report.missing().len(), 2, "{report}");
}

#[track_caller]
pub fn both_connect_with(kubeconfig: &Path) {
    both_connect(|command| command.env("KUBECONFIG", kubeconfig));
}

/// The program with a pod's token, authority and environment, in a mount namespace of its own.
pub fn in_a_pod(account: &Identity) -> Cmd {
    const POD: &str = r#"set -e
        mount -t tmpfs pod /var/run
        mounted=/var/run/secrets/kubernetes.io/serviceaccount
        mkdir -p $mounted
        cp "$CA" $mounted/ca.crt
        printf %s "$TOKEN" >$mounted/token
        printf %s "$NAMESPACE" >$mounted/namespace
        exec "$@""#;
    let cluster = Cluster::shared();
    Cmd::new("unshare")
        .args([
            "--map-root-user",
            "--mount",
            "sh",
            "-c",
            POD,
            "pod",
            env!("CARGO_BIN_EXE_rbac-preflight"),
        ])
        .env("CA", cluster.file("ca.crt"))
        .env("TOKEN", &account.token)
        .env("NAMESPACE", &account.namespace)
        .env("KUBERNETES_SERVICE_HOST", "127.0.0.1")
        .env(
            "KUBERNETES_SERVICE_PORT",
            cluster.server.rsplit(':').next().unwrap(),
        )
}

fn check_in_a_pod() -> Cmd {
    let scene = Scene::shared();
    in_a_pod(&scene.account)
        .words("check --installer kubectl --manifests")
        .arg(&scene.allowed)
}

#[test]
fn a_pod_without_a_kubeconfig_is_its_own_account_in_its_own_namespace() {
    assert_eq!(
        check_in_a_pod().report(0)["identity"]["username"],
        Scene::shared().account.username.as_str()
    );
}

#[test]
fn a_broken_kubeconfig_never_falls_back_to_the_pod() {
    let good = scene_config().to_string();
    let broken = [
        "clusters: [".to_owned(),
        "just some text".to_owned(),
        good.replace(
            r#""current-context":"test""#,
            r#""current-context":"absent""#,
        ),
        good.replace(r#""cluster":"test""#, r#""cluster":"absent""#),
        good.replace(r#""user":"test""#, r#""user":"absent""#),
        config_with_user(json!({"tokenFile": "/absent/token"})),
        config_with_user(json!({"client-certificate": "/absent/crt", "client-key": "/absent/key"})),
    ];
    for text in broken {
        assert_ne!(text, good);
        let home = Folder::new();
        let path = home.write(".kube/config", text);
        check_in_a_pod()
            .env("KUBECONFIG", &path)
            .exits(2)
            .says("kubeconfig");
        check_in_a_pod()
            .arg("--kubeconfig")
            .arg(&path)
            .exits(2)
            .says("kubeconfig");
        check_in_a_pod()
            .env("HOME", home.path())
            .exits(2)
            .says("kubeconfig");
    }
    check_in_a_pod()
        .words("--kubeconfig /absent/config")
        .exits(2)
        .says("/absent/config");
    check_in_a_pod()
        .env("KUBECONFIG", "/absent/config")
        .exits(2)
        .says("/absent/config");
    check_in_a_pod()
        .words("--context absent")
        .exits(2)
        .says("--context");
}

#[test]
fn no_kubeconfig_and_no_pod_is_bad_input() {
    preflight("check --manifests")
        .arg(&Scene::shared().allowed)
        .exits(2)
        .says("kubeconfig");
}

#[test]
fn a_kubeconfig_list_is_merged_with_the_first_winning_and_absent_files_skipped() {
    let folder = Folder::new();
    let mut first = scene_config();
    first.as_object_mut().unwrap().remove("clusters");
    let second = config_with_user(json!({"token": Cluster::shared().admin.token}));
    let paths = [
        folder.path().join("absent"),
        folder.write("first", first.to_string()),
        folder.write("second", second),
    ];
    both_connect_with(Path::new(&std::env::join_paths(paths).unwrap()));
}

#[test]
fn the_kubeconfig_and_context_flags_win() {
    let mut config = scene_config();
    let mut other = config["contexts"][0].clone();
    other["name"] = "other".into();
    config["contexts"][0]["context"]["user"] = "admin".into();
    config["contexts"].as_array_mut().unwrap().push(other);
    let admin = &Cluster::shared().admin;
    config["users"]
        .as_array_mut()
        .unwrap()
        .push(json!({"name": "admin", "user": {"token": admin.token}}));
    let config = file(config.to_string());
    both_connect(|command| {
        command
            .env("KUBECONFIG", &admin.kubeconfig)
            .words("--context other --kubeconfig")
            .arg(config.path())
    });
}

#[test]
fn relative_paths_start_at_the_kubeconfig() {
    let folder = Folder::new();
    folder.write("token", format!("{}\n", Scene::shared().account.token));
    folder.write(
        "ca.crt",
        fs::read(Cluster::shared().file("ca.crt")).unwrap(),
    );
    let mut config = scene_config();
    config["users"][0]["user"] = json!({"tokenFile": "token"});
    config["clusters"][0]["cluster"] =
        json!({"server": Cluster::shared().server, "certificate-authority": "ca.crt"});
    both_connect_with(&folder.write("config", config.to_string()));
}

#[test]
fn impersonation_in_the_kubeconfig_is_obeyed() {
    let user =
        json!({"token": Cluster::shared().admin.token, "as": Scene::shared().account.username});
    both_connect_with(file(config_with_user(user)).path());
}

#[test]
fn the_client_librarys_debug_variables_are_ignored() {
    let kubeconfig = &Scene::shared().account.kubeconfig;
    both_connect(|command| {
        command
            .env("KUBECONFIG", kubeconfig)
            .env("KUBE_RS_DEBUG_IMPERSONATE_USER", "somebody")
    });
}

/// A certificate and its key, in PEM, for the scene's account.
fn client_certificate(folder: &Folder) -> (String, String) {
    const ISSUE: &str = r#"openssl req -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -subj "/CN=$0" |
        openssl x509 -req -CA "$1" -CAkey "$2" -set_serial 7 -extfile <(echo extendedKeyUsage=clientAuth) -out crt"#;
    let authority = ["ca.crt", "ca.key"].map(|name| Cluster::shared().file(name));
    let issue = Cmd::new("bash")
        .args(["-c", ISSUE, &Scene::shared().account.username])
        .args(authority);
    issue.current_dir(folder.path()).succeeds();
    ["crt", "key"]
        .map(|name| fs::read_to_string(folder.path().join(name)).unwrap())
        .into()
}

#[test]
fn a_client_certificate_names_the_user() {
    let folder = Folder::new();
    client_certificate(&folder);
    let user = json!({"client-certificate": "crt", "client-key": "key"});
    both_connect_with(&folder.write("config", config_with_user(user)));
}

pub fn exec_user(script: &str) -> Value {
    let version = "client.authentication.k8s.io/v1";
    json!({"exec": {"apiVersion": version, "command": "sh", "args": ["-c", script], "interactiveMode": "Never"}})
}

#[test]
fn an_exec_plugin_runs_once() {
    let folder = Folder::new();
    let (token, (certificate, key)) = (&Scene::shared().account.token, client_certificate(&folder));
    for status in [
        json!({"token": token}),
        json!({"token": token, "expirationTimestamp": "2099-01-01T00:00:00Z"}),
        json!({"clientCertificateData": certificate, "clientKeyData": key}),
    ] {
        let credential = json!({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status});
        let credential = folder.write("credential", credential.to_string());
        let runs = folder.path().join(unique("runs"));
        let script = format!(
            "echo run >>{}; cat {}",
            runs.display(),
            credential.display()
        );
        let config = folder.write("config", config_with_user(exec_user(&script)));

        Scene::shared().check_allowed(&config).succeeds();
        assert_eq!(fs::read_to_string(runs).unwrap(), "run\n");
        both_connect_with(&config);
    }
}

#[test]
fn an_exec_plugin_that_fails_or_hangs_is_unknown() {
    for (script, cause) in [
        ("echo please log in >&2; exit 1", "please log in"),
        ("exec sleep 600", "before the timeout"),
    ] {
        let config = file(config_with_user(exec_user(script)));
        Scene::shared()
            .check_allowed(config.path())
            .words("--timeout 4s")
            .exits(3)
            .says(cause);
    }
}

#[test]
fn helms_server_flag_works_beside_a_kubeconfig_with_no_context() {
    let cluster = Cluster::shared();
    let account = cluster.new_account("flags");
    let empty = file("{apiVersion: v1, kind: Config, clusters: [], contexts: [], users: []}");
    let report = account
        .preflight("helm uninstall web")
        .args([
            "--kube-apiserver",
            &cluster.server,
            "--kube-token",
            &account.token,
            "--kube-ca-file",
        ])
        .arg(cluster.file("ca.crt"))
        .env("KUBECONFIG", empty.path())
        .env("HELM_BIN", Helm::V3.path())
        .report(1);
    assert_eq!(report["identity"]["username"], account.username.as_str());
}

#[test]
fn an_empty_field_counts_as_absent() {
    let credential = json!({
        "apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential",
        "status": {"token": Scene::shared().account.token},
    });
    let mut config = scene_config();
    config["users"][0]["user"] = exec_user(&format!("echo '{credential}'"));
    for field in [
        "token",
        "tokenFile",
        "username",
        "password",
        "client-certificate",
        "client-key-data",
        "as",
    ] {
        config["users"][0]["user"][field] = "".into();
    }
    for field in ["certificate-authority", "proxy-url", "tls-server-name"] {
        config["clusters"][0]["cluster"][field] = "".into();
    }
    both_connect_with(file(config.to_string()).path());
}

#[test]
fn wrapped_base64_a_duplicate_key_and_unused_incomplete_entries_are_read() {
    let config = scene_config();
    let cluster = &config["clusters"][0]["cluster"];
    let authority = cluster["certificate-authority-data"].as_str().unwrap();
    let (start, rest) = authority.split_at(64);
    let text = format!(
        "current-context: absent
current-context: test
preferences:
clusters:
- name: unused
- name: test
  cluster:
    server: {}
    certificate-authority-data: |
      {start}
      {rest}
contexts:
- {{name: unused, context: {{user: absent}}}}
- {{name: test, context: {}}}
users:
- {{name: unused, user: {{client-key: absent, exec: {{}}}}}}
- {{name: test, user: {}}}
",
        cluster["server"], config["contexts"][0]["context"], config["users"][0]["user"]
    );
    both_connect_with(file(&text).path());
    both_connect_with(file(format!("\u{feff}{}", text.replace('\n', "\r\n"))).path());
}

#[test]
fn a_user_may_have_an_empty_name() {
    let mut config = scene_config();
    config["users"][0]["name"] = "".into();
    config["contexts"][0]["context"]["user"] = "".into();
    both_connect_with(file(config.to_string()).path());
}

#[test]
fn an_authority_from_a_flag_is_verified_whatever_the_kubeconfig_says() {
    let folder = Folder::new();
    let (stranger, _) = crate::support::proxy::self_signed(folder.path(), "stranger");
    let mut config = scene_config();
    config["clusters"][0]["cluster"] =
        json!({"server": Cluster::shared().server, "insecure-skip-tls-verify": true});
    let config = folder.write("config", config.to_string());
    for (command, code) in [
        (Cmd::new(tool("k8s/bin/kubectl")), 1),
        (preflight("kubectl"), 3),
    ] {
        let command = command.words("delete configmap absent --certificate-authority");
        let command = command.arg(&stranger).env("KUBECONFIG", &config);
        command.exits(code).says("certificate");
    }
}
