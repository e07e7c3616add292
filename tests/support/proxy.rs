//! A TLS proxy on loopback, in front of a real API server, whose hook decides the fate of each request.
//!
//! ```ignore
//! let proxy = Proxy::start(&kubeconfig, |call| if call.number == 0 { Action::status(503) } else { Action::Forward });
//! // Run with `--kubeconfig proxy.kubeconfig()`, then look at `proxy.calls()`.
//! ```

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};

use anyhow::{Result, bail};
use bytes::Bytes;
use http::{HeaderMap, Method, Request, Response, header};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::{http1, http2};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::{Client, connect::HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioIo};
use kube::client::ConfigExt;
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Notify, oneshot};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};

/// One request. What the hook changes here is what the API server receives.
#[derive(Clone, Debug)]
pub struct Call {
    /// Counts from 0, in order of arrival.
    pub number: usize,
    pub method: Method,
    /// The path with its query.
    pub path: String,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Call {
    /// Takes `prefix` off the path, and tells whether it was there.
    pub fn strip_prefix(&mut self, prefix: &str) -> bool {
        let Some(rest) = self.path.strip_prefix(prefix) else {
            return false;
        };
        self.path = rest.to_owned();
        true
    }

    /// Whether the path, without its query, ends in `/resource`.
    pub fn is(&self, resource: &str) -> bool {
        self.path
            .split('?')
            .next()
            .and_then(|path| path.rsplit('/').next())
            == Some(resource)
    }

    /// The body as JSON; null if it is none.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }
}

pub enum Action {
    Forward,
    /// Forwards, and edits the server's JSON answer.
    Edit(Box<dyn FnOnce(&mut Value) + Send>),
    /// Answers without asking the server.
    Reply(Response<Full<Bytes>>),
    /// Gives no answer: HTTP/1.1 loses the connection, HTTP/2 the stream.
    Drop,
    /// Closes the connection, with every request that is in flight on it.
    Disconnect,
    Hang,
}

impl Action {
    pub fn reply(code: u16, content_type: &str, body: impl Into<Bytes>) -> Self {
        let response = Response::builder()
            .status(code)
            .header(header::CONTENT_TYPE, content_type);
        Self::Reply(response.body(Full::new(body.into())).unwrap())
    }

    pub fn json(code: u16, body: &Value) -> Self {
        Self::reply(code, "application/json", body.to_string())
    }

    /// A failure in the API server's own form.
    pub fn status(code: u16) -> Self {
        let status = json!({"kind": "Status", "apiVersion": "v1", "status": "Failure", "message": "injected", "code": code});
        Self::json(code, &status)
    }

    pub fn edit(edit: impl FnOnce(&mut Value) + Send + 'static) -> Self {
        Self::Edit(Box::new(edit))
    }

    pub fn with_header(mut self, name: &'static str, value: &str) -> Self {
        let Self::Reply(response) = &mut self else {
            panic!("only a reply has headers")
        };
        response.headers_mut().insert(name, value.parse().unwrap());
        self
    }
}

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

#[expect(deprecated, reason = "ring is the provider that the product links")]
fn acceptor(folder: &Path, protocols: &[&str]) -> TlsAcceptor {
    let (certificate, key) = self_signed(folder, "proxy");
    let chain = vec![CertificateDer::from_pem_file(certificate).unwrap()];
    let key = PrivateKeyDer::from_pem_file(key).unwrap();
    let builder = ServerConfig::builder_with_provider(ring::default_provider().into());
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

async fn serve(stream: TcpStream, acceptor: TlsAcceptor, relay: Arc<Relay>) -> Result<()> {
    stream.set_nodelay(true)?;
    let stream = acceptor.accept(stream).await?;
    let is_h2 = stream.get_ref().1.alpn_protocol() == Some(b"h2");
    let disconnect = Arc::new(Notify::new());
    let service =
        hyper::service::service_fn(|request| relay.clone().answer(request, disconnect.clone()));
    let connection = async {
        if is_h2 {
            http2::Builder::new(TokioExecutor::new())
                .serve_connection(TokioIo::new(stream), service)
                .await
        } else {
            http1::Builder::new()
                .serve_connection(TokioIo::new(stream), service)
                .await
        }
    };
    tokio::select! {
        result = connection => Ok(result?),
        () = disconnect.notified() => Ok(()),
    }
}

type Hook = Box<dyn Fn(&mut Call) -> Action + Send + Sync>;

struct Relay {
    upstream: String,
    client: Client<HttpsConnector<HttpConnector>, Full<Bytes>>,
    hook: Hook,
    calls: Arc<Mutex<Vec<Call>>>,
}

impl Relay {
    fn new(config: &kube::Config, hook: Hook) -> Self {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        let tls =
            HttpsConnectorBuilder::new().with_tls_config(config.rustls_client_config().unwrap());
        let connector = tls.https_only().enable_http2().wrap_connector(tcp);
        Self {
            upstream: config
                .cluster_url
                .to_string()
                .trim_end_matches('/')
                .to_owned(),
            client: Client::builder(TokioExecutor::new())
                .http2_only(true)
                .build(connector),
            hook,
            calls: Arc::default(),
        }
    }

    async fn answer(
        self: Arc<Self>,
        request: Request<Incoming>,
        disconnect: Arc<Notify>,
    ) -> Result<Response<Full<Bytes>>> {
        let mut call = self.record(request).await?;
        match (self.hook)(&mut call) {
            Action::Forward => Ok(self.forward(call).await?.map(Full::new)),
            Action::Edit(edit) => {
                call.headers.remove(header::ACCEPT_ENCODING);
                let (mut head, body) = self.forward(call).await?.into_parts();
                let mut body = serde_json::from_slice(&body)?;
                edit(&mut body);
                head.headers.remove(header::CONTENT_LENGTH);
                Ok(Response::from_parts(head, Full::from(body.to_string())))
            }
            Action::Reply(response) => Ok(response),
            Action::Drop => bail!("dropped on purpose"),
            Action::Disconnect => {
                disconnect.notify_one();
                std::future::pending().await
            }
            Action::Hang => std::future::pending().await,
        }
    }

    async fn record(&self, request: Request<Incoming>) -> Result<Call> {
        let (head, body) = request.into_parts();
        let body = body.collect().await?.to_bytes();
        let path = head
            .uri
            .path_and_query()
            .map_or_else(String::new, ToString::to_string);
        let mut calls = self.calls.lock().unwrap();
        let call = Call {
            number: calls.len(),
            method: head.method,
            path,
            headers: head.headers,
            body,
        };
        calls.push(call.clone());
        Ok(call)
    }

    async fn forward(&self, call: Call) -> Result<Response<Bytes>> {
        let request = Request::builder()
            .method(call.method)
            .uri(format!("{}{}", self.upstream, call.path));
        let mut request = request.body(Full::new(call.body))?;
        *request.headers_mut() = call.headers;
        request.headers_mut().remove(header::HOST);
        request.headers_mut().remove(header::CONTENT_LENGTH);
        let (head, body) = self.client.request(request).await?.into_parts();
        Ok(Response::from_parts(head, body.collect().await?.to_bytes()))
    }
}
