//! A TLS proxy on loopback, in front of a real API server, whose hook decides the fate of each request.
//!
//! ```ignore
//! let proxy = Proxy::start(&kubeconfig, |call| if call.number == 0 { Action::status(503) } else { Action::Forward });
//! // Run with `--kubeconfig proxy.kubeconfig()`, then look at `proxy.calls()`.
//! ```

mod hook;
mod relay;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};

use kube::config::{KubeConfigOptions, Kubeconfig};
use tokio::net::TcpListener;
use tokio::sync::oneshot;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};

pub use self::hook::{Action, Call};
use self::relay::{Relay, serve};

/// Stops when dropped.
pub struct Proxy {
    url: String,
    folder: tempfile::TempDir,
    calls: Arc<Mutex<Vec<Call>>>,
    _stop: oneshot::Sender<()>,
}

impl Proxy {
    /// Stands before the server of `kubeconfig`, and speaks HTTP/2 and HTTP/1.1 as that does.
    pub fn start(
        kubeconfig: &Path,
        hook: impl Fn(&mut Call) -> Action + Send + Sync + 'static,
    ) -> Self {
        Self::speaking(&["h2", "http/1.1"], kubeconfig, hook)
    }

    pub fn speaking(
        protocols: &[&str],
        kubeconfig: &Path,
        hook: impl Fn(&mut Call) -> Action + Send + Sync + 'static,
    ) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let acceptor = acceptor(folder.path(), protocols);
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("https://{}", listener.local_addr().unwrap());

        let original = Kubeconfig::read_from(kubeconfig).unwrap();
        write_kubeconfig(original.clone(), &url, folder.path());
        let config = runtime.block_on(kube::Config::from_custom_kubeconfig(
            original,
            &KubeConfigOptions::default(),
        ));
        let relay = Arc::new(Relay::new(&config.unwrap(), Box::new(hook)));
        let calls = relay.calls.clone();

        runtime.spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(serve(stream, acceptor.clone(), relay.clone()));
            }
        });
        let (stop, stopped) = oneshot::channel();
        std::thread::spawn(move || runtime.block_on(stopped));
        Self {
            url,
            folder,
            calls,
            _stop: stop,
        }
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// A copy of the original kubeconfig that leads through the proxy.
    pub fn kubeconfig(&self) -> PathBuf {
        self.folder.path().join("kubeconfig")
    }

    /// The same, with `prefix` (such as `/clusters/root`) after the server's address.
    pub fn kubeconfig_with_prefix(&self, prefix: &str) -> PathBuf {
        let text = std::fs::read_to_string(self.kubeconfig()).unwrap();
        let path = self
            .folder
            .path()
            .join(format!("kubeconfig{}", prefix.replace(['/', ':'], "-")));
        std::fs::write(
            &path,
            text.replace(&self.url, &format!("{}{prefix}", self.url)),
        )
        .unwrap();
        path
    }

    /// Every request so far, as the client sent it.
    pub fn calls(&self) -> Vec<Call> {
        self.calls.lock().unwrap().clone()
    }

    /// How many requests so far were for `resource`.
    pub fn count(&self, resource: &str) -> usize {
        self.calls
            .lock()
            .unwrap()
            .iter()
            .filter(|call| call.is(resource))
            .count()
    }
}

/// Writes `NAME.crt` and `NAME.key`: a self-signed certificate for 127.0.0.1, which serves as its own authority.
pub fn self_signed(folder: &Path, name: &str) -> (PathBuf, PathBuf) {
    let (certificate, key) = (
        folder.join(format!("{name}.crt")),
        folder.join(format!("{name}.key")),
    );
    let output = Command::new("openssl")
        .args([
            "req",
            "-x509",
            "-newkey",
            "ec",
            "-pkeyopt",
            "ec_paramgen_curve:prime256v1",
            "-nodes",
        ])
        .args([
            "-subj",
            &format!("/CN={name}"),
            "-addext",
            "subjectAltName=IP:127.0.0.1",
        ])
        .args(["-addext", "basicConstraints=critical,CA:FALSE", "-out"])
        .args([&certificate, Path::new("-keyout"), &key])
        .output()
        .expect("openssl is installed");
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    (certificate, key)
}

fn acceptor(folder: &Path, protocols: &[&str]) -> TlsAcceptor {
    let (certificate, key) = self_signed(folder, "proxy");
    let chain = vec![CertificateDer::from_pem_file(certificate).unwrap()];
    let key = PrivateKeyDer::from_pem_file(key).unwrap();
    let builder = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into());
    let builder = builder.with_safe_default_protocol_versions().unwrap();
    let mut config = builder
        .with_no_client_auth()
        .with_single_cert(chain, key)
        .unwrap();
    config.alpn_protocols = protocols
        .iter()
        .map(|name| name.as_bytes().to_vec())
        .collect();
    TlsAcceptor::from(Arc::new(config))
}

fn write_kubeconfig(mut kubeconfig: Kubeconfig, url: &str, folder: &Path) {
    for named in &mut kubeconfig.clusters {
        named.cluster = Some(kube::config::Cluster {
            server: Some(url.to_owned()),
            certificate_authority: Some(folder.join("proxy.crt").display().to_string()),
            ..Default::default()
        });
    }
    std::fs::write(
        folder.join("kubeconfig"),
        serde_json::to_string(&kubeconfig).unwrap(),
    )
    .unwrap();
}
