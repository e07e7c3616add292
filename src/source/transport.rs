//! Opens connections. kube's own client has neither HTTP/2 nor `TCP_NODELAY`, which together cost some 50 ms a run.

use std::env;
use std::net::IpAddr;

use http::Uri;
use hyper_rustls::{
    FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder, MaybeHttpsStream,
};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use kube::Config;
use rustls::ClientConfig;
use rustls::pki_types::InvalidDnsNameError;
use tower::util::BoxCloneSyncService;
use tower::{BoxError, ServiceExt};

use super::tls::{self, TlsError};

#[derive(Debug, thiserror::Error)]
pub enum TransportError {
    #[error(transparent)]
    Tls(#[from] TlsError),
    #[error("cannot use the kubeconfig's tls-server-name")]
    ParseServerName(#[source] InvalidDnsNameError),
    /// It holds no cause, because a proxy's URL may have a password in it.
    #[error("a proxy must be an http, https or socks5 URL")]
    UnsupportedProxy,
}

/// Opens a stream to the server, through a proxy or not.
type Dialer = BoxCloneSyncService<Uri, MaybeHttpsStream<TokioIo<tokio::net::TcpStream>>, BoxError>;

pub type Connector = HttpsConnector<Dialer>;

pub fn connector(config: &Config) -> Result<Connector, TransportError> {
    let tls = tls::settings(config)?;
    let dialer = dialer(config, &tls)?;
    let mut connector = HttpsConnectorBuilder::new()
        .with_tls_config(tls)
        .https_or_http();
    if let Some(name) = &config.tls_server_name {
        let name = name
            .clone()
            .try_into()
            .map_err(TransportError::ParseServerName)?;
        connector = connector.with_server_name_resolver(FixedServerNameResolver::new(name));
    }
    Ok(connector.enable_all_versions().wrap_connector(dialer))
}

fn dialer(config: &Config, tls: &ClientConfig) -> Result<Dialer, TransportError> {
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
            let mut socks = SocksV5::new(proxy.uri().clone(), tcp);
            if let Some((user, password)) = proxy.raw_auth() {
                socks = socks.with_auth(user.into(), password.into());
            }
            Ok(Dialer::new(
                socks
                    .map_response(MaybeHttpsStream::Http)
                    .map_err(BoxError::from),
            ))
        }
        Some("http" | "https") => {
            let to_proxy = HttpsConnectorBuilder::new()
                .with_tls_config(tls.clone())
                .https_or_http()
                .enable_http1()
                .wrap_connector(tcp);
            let mut tunnel = Tunnel::new(proxy.uri().clone(), to_proxy);
            if let Some(credentials) = proxy.basic_auth() {
                tunnel = tunnel.with_auth(credentials.clone());
            }
            Ok(Dialer::new(tunnel.map_err(BoxError::from)))
        }
        _ => Err(TransportError::UnsupportedProxy),
    }
}

/// `proxy-url` always applies. The environment's proxies skip loopback and `NO_PROXY`, as in Go.
fn proxy(config: &Config) -> Result<Option<Intercept>, TransportError> {
    let server = &config.cluster_url;
    let proxies = match &config.proxy_url {
        Some(url) => Matcher::builder().all(url.to_string()),
        None if is_loopback(server) => return Ok(None),
        None => Matcher::builder()
            .https(variable("HTTPS_PROXY"))
            .http(variable("HTTP_PROXY"))
            .no(without_own_port(&variable("NO_PROXY"), server)),
    };
    let proxies = proxies
        .build_strict()
        .map_err(|_| TransportError::UnsupportedProxy)?;
    Ok(proxies.intercept(server))
}

fn is_loopback(server: &Uri) -> bool {
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost"
        || host
            .parse::<IpAddr>()
            .is_ok_and(|address| address.is_loopback())
}

/// The variable in upper case, or else in lower case.
fn variable(name: &str) -> String {
    match env::var(name) {
        Ok(value) if !value.is_empty() => value,
        _ => env::var(name.to_lowercase()).unwrap_or_default(),
    }
}

/// Go lets an entry of `NO_PROXY` name a port. The matcher knows no ports, so entries for other ports match nothing.
fn without_own_port(no_proxy: &str, server: &Uri) -> String {
    let default_port = if server.scheme_str() == Some("http") {
        80
    } else {
        443
    };
    let port = format!(":{}", server.port_u16().unwrap_or(default_port));
    let mut hosts = Vec::new();
    for entry in no_proxy.split(',').map(str::trim) {
        let host = entry.strip_suffix(&port).unwrap_or(entry);
        hosts.push(host.trim_matches(['[', ']']));
    }
    hosts.join(",")
}
