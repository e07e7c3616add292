//! Which servers are trusted, and which certificate is shown to them, by Go's rules.
//!
//! kube's own settings refuse an X.509 v1 client certificate, and a server's certificate that is its own authority.

use std::path::Path;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use kube::Config;
use kube::config::AuthInfo;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::{CryptoProvider, aws_lc_rs};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
};
use secrecy::ExposeSecret;
use tower::BoxError;

#[derive(Debug, thiserror::Error)]
pub enum TlsError {
    #[error("cannot use the certificate authority")]
    Authority(#[source] BoxError),
    #[error("cannot use the kubeconfig's client certificate")]
    Certificate(#[source] BoxError),
    /// It holds no cause, because a parser's error may quote the key.
    #[error(
        "the kubeconfig's client key is missing, or is no unencrypted RSA, ECDSA or Ed25519 key in PEM"
    )]
    Key,
}

pub fn settings(config: &Config) -> Result<ClientConfig, TlsError> {
    let provider = Arc::new(aws_lc_rs::default_provider());
    let verifier = Verifier::new(config, &provider).map_err(TlsError::Authority)?;
    let builder = ClientConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()
        .expect("the provider has rustls's default versions")
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    Ok(match client_certificate(&config.auth_info, &provider)? {
        Some(own) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(own))),
        None => builder.with_no_client_auth(),
    })
}

/// It is not parsed, since only the server has to understand it.
fn client_certificate(
    user: &AuthInfo,
    provider: &CryptoProvider,
) -> Result<Option<CertifiedKey>, TlsError> {
    let certificate = data_or_file(
        user.client_certificate_data.as_deref(),
        user.client_certificate.as_deref(),
    );
    let Some(pem) = certificate else {
        return Ok(None);
    };
    let chain = pem
        .and_then(|pem| certificates(&pem))
        .map_err(TlsError::Certificate)?;

    let key_data = user
        .client_key_data
        .as_ref()
        .map(ExposeSecret::expose_secret);
    let pem = data_or_file(key_data, user.client_key.as_deref()).ok_or(TlsError::Key)?;
    let pem = pem.map_err(TlsError::Certificate)?;
    let key = PrivateKeyDer::from_pem_slice(&pem).map_err(|_| TlsError::Key)?;
    let key = provider
        .key_provider
        .load_private_key(key)
        .map_err(|_| TlsError::Key)?;
    Ok(Some(CertifiedKey::new(chain, key)))
}

fn data_or_file(base64: Option<&str>, file: Option<&str>) -> Option<Result<Vec<u8>, BoxError>> {
    match base64 {
        Some(data) => Some(
            BASE64_STANDARD
                .decode(data)
                .map_err(|_| "its data is not base64".into()),
        ),
        None => Some(read(Path::new(file?))),
    }
}

fn read(file: &Path) -> Result<Vec<u8>, BoxError> {
    std::fs::read(file).map_err(|error| format!("cannot read {}: {error}", file.display()).into())
}

fn certificates(pem: &[u8]) -> Result<Vec<CertificateDer<'static>>, BoxError> {
    match CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>() {
        Ok(all) if !all.is_empty() => Ok(all),
        Ok(_) | Err(_) => Err("it is no certificate in PEM".into()),
    }
}

#[derive(Debug)]
struct Verifier {
    chains: Arc<WebPkiServerVerifier>,
    /// A server that shows one of these very certificates requires no chain.
    trusted: Vec<CertificateDer<'static>>,
    /// `insecure-skip-tls-verify`.
    accepts_any: bool,
}

impl Verifier {
    fn new(config: &Config, provider: &Arc<CryptoProvider>) -> Result<Self, BoxError> {
        let mut roots = RootCertStore::empty();
        let trusted = match (&config.root_cert_file, &config.root_cert) {
            (Some(file), _) => certificates(&read(file)?)?,
            (None, Some(given)) => given.iter().cloned().map(CertificateDer::from).collect(),
            (None, None) => {
                // The image has no store.
                roots.roots = webpki_roots::TLS_SERVER_ROOTS.to_vec();
                rustls_native_certs::load_native_certs().certs
            }
        };
        roots.add_parsable_certificates(trusted.iter().cloned());
        Ok(Self {
            chains: WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone())
                .build()?,
            trusted,
            accepts_any: config.accept_invalid_certs,
        })
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        shown: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if self.accepts_any {
            return Ok(ServerCertVerified::assertion());
        }
        match self
            .chains
            .verify_server_cert(shown, intermediates, name, ocsp_response, now)
        {
            // webpki has checked the dates by the time that it finds an authority where a server should be, or no issuer.
            Err(rustls::Error::InvalidCertificate(
                CertificateError::UnknownIssuer | CertificateError::Other(_),
            )) if self.trusted.contains(shown) => {
                verify_server_name(&ParsedCertificate::try_from(shown)?, name)?;
                Ok(ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        if self.accepts_any {
            return Ok(HandshakeSignatureValid::assertion());
        }
        self.chains
            .verify_tls12_signature(message, shown, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        if self.accepts_any {
            return Ok(HandshakeSignatureValid::assertion());
        }
        self.chains
            .verify_tls13_signature(message, shown, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chains.supported_verify_schemes()
    }
}
