//! Serving one connection: each request goes to the hook, and from there to the API server.

use std::sync::{Arc, Mutex};

use anyhow::{Result, bail};
use bytes::Bytes;
use http::{Request, Response, header};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::{http1, http2};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::{Client, connect::HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioIo};
use kube::client::ConfigExt;
use tokio::net::TcpStream;
use tokio::sync::Notify;
use tokio_rustls::TlsAcceptor;

use super::{Action, Call};

pub async fn serve(stream: TcpStream, acceptor: TlsAcceptor, relay: Arc<Relay>) -> Result<()> {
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

pub struct Relay {
    upstream: String,
    client: Client<HttpsConnector<HttpConnector>, Full<Bytes>>,
    hook: Hook,
    pub calls: Arc<Mutex<Vec<Call>>>,
}

impl Relay {
    pub fn new(config: &kube::Config, hook: Hook) -> Self {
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
