//! The certificates that kubectl accepts and refuses. One real server shows a different one for each name.

use std::sync::LazyLock;

use serde_json::{Value, json};

use super::Scene;
use super::kubeconfig::{both_connect_with, config_with_user};
use crate::support::{Cluster, Cmd, Folder, documents, tool};

const ISSUE: &str = r#"set -e
key() { openssl ecparam -name "$2" -genkey -out "$1.key"; }
own() { key "$1" "$2"; openssl req -x509 -key "$1.key" -subj "/CN=$1" -addext "subjectAltName=DNS:$1" -out "$1.crt"; }
signed() {
  key "$1" prime256v1
  openssl req -new -key "$1.key" -subj "/CN=$1" |
    openssl x509 -req -CA "$2.crt" -CAkey "$2.key" -set_serial 3 -days "$3" -extfile <(echo "subjectAltName=DNS:$1") -out "$1.crt"
}
own company prime256v1; own self-signed prime256v1; own p521 secp521r1
signed issued company 30; signed expired company -1"#;

struct Server {
    scene: Scene,
    certificates: Folder,
    _cluster: Cluster,
}

static SERVER: LazyLock<Server> = LazyLock::new(|| {
    let certificates = Folder::new();
    let issue = Cmd::new("bash").args(["-c", ISSUE]);
    issue.current_dir(certificates.path()).succeeds();
    let mut options = Cluster::private().without_audit();
    for (file, name) in [
        ("self-signed", "self-signed"),
        ("self-signed", "another-name"),
        ("p521", "p521"),
        ("issued", "issued"),
        ("expired", "expired"),
    ] {
        let path = certificates.path().join(file);
        let path = path.display();
        options = options.flag(format!("--tls-sni-cert-key={path}.crt,{path}.key:{name}"));
    }
    let cluster = options.start();
    Server {
        scene: Scene::on(&cluster),
        certificates,
        _cluster: cluster,
    }
});

/// Whether kubectl connects to the server by this name. The check must do the same.
#[track_caller]
fn connects(name: &str, mut cluster: Value, system_store: &str) -> bool {
    let Server {
        scene,
        certificates,
        ..
    } = &*SERVER;
    let mut config =
        documents(&std::fs::read_to_string(&scene.account.kubeconfig).unwrap()).remove(0);
    cluster["server"] = config["clusters"][0]["cluster"]["server"].take();
    cluster["tls-server-name"] = name.into();
    config["clusters"][0]["cluster"] = cluster;
    let config = certificates.write(&crate::support::unique("config"), config.to_string());
    let store = certificates.path().join(system_store);

    let kubectl = Cmd::new(tool("k8s/bin/kubectl")).words("auth can-i create secrets");
    let kubectl = kubectl
        .env("KUBECONFIG", &config)
        .env("SSL_CERT_FILE", &store)
        .run();
    let check = scene.check_allowed(&config).env("SSL_CERT_FILE", &store);
    if kubectl.code == 0 {
        check.succeeds();
        return true;
    }
    kubectl.says("x509");
    check.exits(3).says("certificate");
    false
}

fn trusting(file: &str) -> Value {
    json!({"certificate-authority": file})
}

#[test]
#[ignore = "make test-full runs it"]
fn an_authority_in_the_system_store_counts_unless_the_kubeconfig_names_one() {
    assert!(connects("issued", json!({}), "company.crt"));
    assert!(!connects("issued", json!({}), "p521.crt"));
    assert!(!connects("issued", trusting("p521.crt"), "company.crt"));
}

#[test]
#[ignore = "make test-full runs it"]
fn a_self_signed_or_pinned_certificate_is_trusted() {
    for name in ["self-signed", "p521", "issued"] {
        assert!(connects(name, trusting(&format!("{name}.crt")), "none"));
    }
}

#[test]
#[ignore = "make test-full runs it"]
fn a_pinned_certificate_must_be_the_same_be_valid_and_have_the_name() {
    assert!(!connects("self-signed", trusting("issued.crt"), "none"));
    assert!(!connects("expired", trusting("expired.crt"), "none"));
    assert!(!connects(
        "another-name",
        trusting("self-signed.crt"),
        "none"
    ));
    assert!(connects(
        "expired",
        json!({"insecure-skip-tls-verify": true}),
        "none"
    ));
}

#[test]
fn a_version_1_client_certificate_with_any_key_names_the_user() {
    // With no extensions, OpenSSL before 3.2 makes version 1. `-x509v1` is for the later ones.
    const ISSUE: &str = r#"set -e
        eval "openssl $3"
        openssl req -new -key key -subj "/CN=$0" |
            openssl req -x509 -in - -config /dev/null -CA "$1" -CAkey "$2" -out crt \
                $(openssl req -help 2>&1 | grep -o -e -x509v1 | head -n 1)
        openssl x509 -in crt -text | grep 'Version: 1'"#;
    let authority = ["ca.crt", "ca.key"].map(|name| Cluster::shared().file(name));
    for key in [
        "ecparam -name secp521r1 -genkey -out key",
        "genrsa -traditional -out key 2048",
    ] {
        let folder = Folder::new();
        let issue = Cmd::new("bash").args(["-c", ISSUE, &Scene::shared().account.username]);
        issue
            .args(&authority)
            .arg(key)
            .current_dir(folder.path())
            .succeeds();
        let user = json!({"client-certificate": "crt", "client-key": "key"});
        both_connect_with(&folder.write("config", config_with_user(user)));
    }
}
