//! Reaching the server through proxies and under other names, as kubectl does.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::Scene;
use super::kubeconfig::{both_connect, scene_config};
use crate::support::proxy::Action;
use crate::support::{Cluster, file};

/// An HTTP proxy that tunnels every CONNECT to the shared API server, whichever host is asked for.
struct Tunnel {
    address: String,
    heads: Arc<Mutex<Vec<String>>>,
}

impl Tunnel {
    fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let tunnel = Self {
            address: listener.local_addr().unwrap().to_string(),
            heads: Arc::default(),
        };
        let heads = tunnel.heads.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let heads = heads.clone();
                thread::spawn(move || Self::serve(&client, &heads));
            }
        });
        tunnel
    }

    fn serve(mut client: &TcpStream, heads: &Mutex<Vec<String>>) -> io::Result<()> {
        let lines = BufReader::new(client)
            .lines()
            .map_while(Result::ok)
            .take_while(|line| !line.is_empty());
        let head = lines.collect::<Vec<_>>().join("\n");
        heads.lock().unwrap().push(head);
        let server = TcpStream::connect(Cluster::shared().server.trim_start_matches("https://"))?;
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        let pump = |mut from: &TcpStream, mut to: &TcpStream| {
            io::copy(&mut from, &mut to).ok();
            to.shutdown(Shutdown::Both)
        };
        thread::scope(|scope| {
            scope.spawn(|| pump(client, &server));
            pump(&server, client)
        })
    }

    fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The requests that came from the check and not from kubectl, which names itself.
    fn checks(&self) -> Vec<String> {
        self.heads
            .lock()
            .unwrap()
            .iter()
            .filter(|head| !head.contains("Go-http-client"))
            .cloned()
            .collect()
    }
}

/// The scene's kubeconfig with `settings` for its cluster. The server is named 0.0.0.0, which leads to this machine
/// but is neither in the certificate nor exempt from proxies, as a loopback address is.
fn config(settings: &Value) -> NamedTempFile {
    let mut config = scene_config();
    let cluster = config["clusters"][0]["cluster"].as_object_mut().unwrap();
    cluster["server"] = Cluster::shared()
        .server
        .replace("127.0.0.1", "0.0.0.0")
        .into();
    cluster.extend(settings.as_object().unwrap().clone());
    file(config.to_string())
}

fn named() -> NamedTempFile {
    config(&json!({"tls-server-name": "localhost"}))
}

#[test]
fn tls_server_name_is_the_name_that_is_verified() {
    let (right, wrong) = (named(), config(&json!({})));
    both_connect(|command| command.env("KUBECONFIG", right.path()));
    Scene::shared()
        .check_allowed(wrong.path())
        .report(3)
        .mentions("certificate");
}

#[test]
fn verification_can_be_turned_off() {
    let config =
        config(&json!({"insecure-skip-tls-verify": true, "certificate-authority-data": null}));
    both_connect(|command| command.env("KUBECONFIG", config.path()));
}

#[test]
fn the_proxy_variables_are_obeyed() {
    for variable in ["HTTPS_PROXY", "https_proxy"] {
        let (tunnel, config) = (Tunnel::start(), named());
        both_connect(|command| {
            command
                .env("KUBECONFIG", config.path())
                .env(variable, tunnel.url())
        });
        assert!(tunnel.checks()[0].starts_with("CONNECT 0.0.0.0:"));
    }
}

#[test]
fn no_proxy_and_loopback_go_direct() {
    let (tunnel, config) = (Tunnel::start(), named());
    let port = Cluster::shared().server.rsplit(':').next().unwrap();
    for exempt in [
        "example.com, 0.0.0.0",
        "0.0.0.0/8",
        "*",
        &format!("0.0.0.0:{port}"),
    ] {
        both_connect(|command| {
            command
                .env("KUBECONFIG", config.path())
                .env("HTTPS_PROXY", tunnel.url())
                .env("NO_PROXY", exempt)
        });
        assert_eq!(tunnel.checks(), [""; 0], "NO_PROXY={exempt}");
    }
    let loopback = &Scene::shared().account.kubeconfig;
    both_connect(|command| {
        command
            .env("KUBECONFIG", loopback)
            .env("HTTPS_PROXY", tunnel.url())
    });
    assert!(tunnel.heads.lock().unwrap().is_empty());
}

#[test]
fn proxy_url_wins_over_no_proxy_and_carries_its_password() {
    let tunnel = Tunnel::start();
    let url = format!("http://me:pass@{}", tunnel.address);
    let config = config(&json!({"tls-server-name": "localhost", "proxy-url": url}));
    both_connect(|command| {
        command
            .env("KUBECONFIG", config.path())
            .env("NO_PROXY", "*")
    });
    assert!(
        tunnel.checks()[0].contains("Basic bWU6cGFzcw=="),
        "{:?}",
        tunnel.checks()
    );
}

#[test]
fn a_path_prefix_on_the_server_is_kept() {
    let scene = Scene::shared();
    let proxy = scene.proxy(|call| {
        if call.strip_prefix("/k8s/c-1") {
            Action::Forward
        } else {
            Action::status(404)
        }
    });
    for prefix in ["/k8s/c-1", "/k8s/c-1/"] {
        scene.is_judged_rightly_through(&proxy.kubeconfig_with_prefix(prefix));
    }
}
