//! The HTTP client. kube's own has neither HTTP/2 nor `TCP_NODELAY`, which together cost some 50 ms a run.

use std::net::IpAddr;

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use http::Uri;
use http_body_util::Full;
use hyper_rustls::{
    FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder, MaybeHttpsStream,
};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::{TokioExecutor, TokioIo};
use kube::Config;
use kube::client::ConfigExt;
use tower::util::BoxCloneSyncService;
use tower::{BoxError, ServiceExt};

/// Opens a stream to the server, through a proxy or not.
type Dialer = BoxCloneSyncService<Uri, MaybeHttpsStream<TokioIo<tokio::net::TcpStream>>, BoxError>;

pub type Http = Client<HttpsConnector<Dialer>, Full<Bytes>>;

pub fn build(config: &Config) -> Result<Http> {
    let tls = config
        .rustls_client_config()
        .context("cannot use the kubeconfig's certificates")?;
    let mut connector = HttpsConnectorBuilder::new()
        .with_tls_config(tls)
        .https_or_http();
    if let Some(name) = &config.tls_server_name {
        connector = connector.with_server_name_resolver(FixedServerNameResolver::new(
            name.clone().try_into().context("tls-server-name")?,
        ));
    }
    Ok(Client::builder(TokioExecutor::new()).build(
        connector
            .enable_all_versions()
            .wrap_connector(dialer(config)?),
    ))
}

fn dialer(config: &Config) -> Result<Dialer> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    let Some(proxy) = proxy(config)? else {
        return Ok(Dialer::new(
            tcp.map_response(MaybeHttpsStream::Http)
                .map_err(BoxError::from),
        ));
    };
    match proxy.uri().scheme_str() {
        Some("socks5" | "socks5h") => {
            let socks = SocksV5::new(proxy.uri().clone(), tcp);
            let socks = match proxy.raw_auth() {
                Some((user, password)) => socks.with_auth(user.into(), password.into()),
                None => socks,
            };
            Ok(Dialer::new(
                socks
                    .map_response(MaybeHttpsStream::Http)
                    .map_err(BoxError::from),
            ))
        }
        Some("http" | "https") => {
            let to_proxy = HttpsConnectorBuilder::new()
                .with_tls_config(config.rustls_client_config()?)
                .https_or_http();
            let tunnel = Tunnel::new(
                proxy.uri().clone(),
                to_proxy.enable_http1().wrap_connector(tcp),
            );
            let tunnel = match proxy.basic_auth() {
                Some(credentials) => tunnel.with_auth(credentials.clone()),
                None => tunnel,
            };
            Ok(Dialer::new(tunnel.map_err(BoxError::from)))
        }
        _ => bail!("SOCKS4 proxies are not supported"),
    }
}

/// `proxy-url` always applies. The environment's proxies skip loopback and `NO_PROXY`, as in Go.
fn proxy(config: &Config) -> Result<Option<Intercept>> {
    let server = &config.cluster_url;
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']);
    let variable = |name: &str| {
        [name.to_owned(), name.to_lowercase()]
            .iter()
            .filter_map(|name| std::env::var(name).ok())
            .find(|it| !it.is_empty())
            .unwrap_or_default()
    };
    let proxies = match &config.proxy_url {
        Some(url) => Matcher::builder().all(url.to_string()),
        None if host == "localhost"
            || host
                .parse::<IpAddr>()
                .is_ok_and(|address| address.is_loopback()) =>
        {
            return Ok(None);
        }
        None => {
            let exempt = without_own_port(&variable("NO_PROXY"), server);
            Matcher::builder()
                .https(variable("HTTPS_PROXY"))
                .http(variable("HTTP_PROXY"))
                .no(exempt)
        }
    };
    Ok(proxies
        .build_strict()
        .ok()
        .context("a proxy must be an http, https or socks5 URL")?
        .intercept(server))
}

/// Go lets an entry of `NO_PROXY` name a port. The matcher knows no ports, so entries for other ports match nothing.
fn without_own_port(no_proxy: &str, server: &Uri) -> String {
    let port = format!(
        ":{}",
        server
            .port_u16()
            .unwrap_or(if server.scheme_str() == Some("http") {
                80
            } else {
                443
            })
    );
    let hosts = no_proxy
        .split(',')
        .map(str::trim)
        .map(|entry| entry.strip_suffix(&port).unwrap_or(entry));
    hosts
        .map(|host| host.trim_matches(['[', ']']))
        .collect::<Vec<_>>()
        .join(",")
}
