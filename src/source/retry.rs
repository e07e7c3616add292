//! Repeats a request that the server could not take, and keeps the number in flight to what it can.

use std::error::Error;
use std::io;
use std::time::Duration;

use bytes::Bytes;
use http::header::RETRY_AFTER;
use http::{HeaderMap, Request, StatusCode};
use http_body_util::{BodyExt, Limited};
use kube::client::{AuthError, Body};
use rustls::AlertDescription;
use tokio::time::sleep;
use tower::BoxError;

use super::gate::Gate;
use super::login::RenewalError;
use super::reply::{Failure, REPLY_BYTES, Reply};

/// With a quarter of all requests failing, this many failures in a row are a one in 16 million chance.
const ATTEMPTS: u32 = 12;
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

pub struct Retrier {
    gate: Gate,
    /// How messages name the server.
    server: String,
    no_answer: Failure,
}

/// How one attempt ended.
enum Attempt {
    Answered(Reply),
    /// Another attempt would end the same way.
    Hopeless(Failure),
    Failed {
        failure: Failure,
        setback: Setback,
        retry_after: Duration,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Setback {
    /// 429.
    Throttled,
    /// The connection closed under the request.
    Dropped,
    /// 5xx, or no connection could be made.
    Unavailable,
}

impl Retrier {
    pub fn new(server: String, most_in_flight: usize) -> Self {
        let no_answer = Failure::new(format!("{server} did not answer before the timeout"));
        Self {
            gate: Gate::new(most_in_flight),
            server,
            no_answer,
        }
    }

    pub fn no_answer(&self) -> Failure {
        self.no_answer.clone()
    }

    /// Being told to slow down is no failure, so only the caller's deadline ends that.
    pub async fn send(
        &self,
        client: &kube::Client,
        request: &Request<Bytes>,
        last_failure: &mut Failure,
    ) -> Result<Reply, Failure> {
        let (mut failures, mut pause) = (0, FIRST_PAUSE);
        loop {
            let slot = self.gate.enter().await;
            let was_alone = slot.is_alone;
            let attempt = self.attempt(client, request).await;
            let is_pushed_back = matches!(
                attempt,
                Attempt::Failed {
                    setback: Setback::Throttled | Setback::Dropped,
                    ..
                }
            );
            self.gate.leave(slot, is_pushed_back);

            let (failure, setback, retry_after) = match attempt {
                Attempt::Answered(reply) => return Ok(reply),
                Attempt::Hopeless(failure) => return Err(failure),
                Attempt::Failed {
                    failure,
                    setback,
                    retry_after,
                } => (failure, setback, retry_after),
            };
            // A connection that closes takes every request on it along. Fewer must share it, and none is to blame.
            if setback == Setback::Unavailable || (setback == Setback::Dropped && was_alone) {
                failures += 1;
            }
            if failures == ATTEMPTS {
                return Err(failure);
            }
            *last_failure = failure;
            tracing::debug!(path = request.uri().path(), "trying again");
            sleep(retry_after + pause.mul_f64(0.5 + fastrand::f64())).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }

    async fn attempt(&self, client: &kube::Client, request: &Request<Bytes>) -> Attempt {
        let (headers, reply) = match exchange(client, request).await {
            Ok(answer) => answer,
            Err(error) => return self.without_reply(&*error),
        };
        let setback = if reply.status == StatusCode::TOO_MANY_REQUESTS {
            Setback::Throttled
        } else if reply.status.is_server_error() {
            Setback::Unavailable
        } else {
            return Attempt::Answered(reply);
        };
        Attempt::Failed {
            failure: reply.failure(),
            setback,
            retry_after: retry_after(&headers).unwrap_or_default(),
        }
    }

    fn without_reply(&self, error: &(dyn Error + 'static)) -> Attempt {
        if let Some(failed_renewal) = find::<RenewalError>(error) {
            return Attempt::Hopeless(Failure::new(failed_renewal.to_string()));
        }
        let root_cause = causes(error).last().unwrap_or(error);
        if find::<AuthError>(error).is_some() {
            return Attempt::Hopeless(Failure::new(format!(
                "cannot get credentials: {root_cause}"
            )));
        }
        let failure = Failure::new(format!("cannot reach {}: {root_cause}", self.server));
        if find::<rustls::Error>(error).is_some_and(is_about_a_certificate) {
            return Attempt::Hopeless(failure);
        }
        let setback = match find::<hyper_util::client::legacy::Error>(error) {
            Some(error) if error.is_connect() => Setback::Unavailable,
            _ => Setback::Dropped,
        };
        Attempt::Failed {
            failure,
            setback,
            retry_after: Duration::ZERO,
        }
    }
}

async fn exchange(
    client: &kube::Client,
    request: &Request<Bytes>,
) -> Result<(HeaderMap, Reply), BoxError> {
    let response = client.send(request.clone().map(Body::from)).await?;
    let (head, body) = response.into_parts();
    let body = Limited::new(body, REPLY_BYTES).collect().await?.to_bytes();
    Ok((
        head.headers,
        Reply {
            status: head.status,
            body,
        },
    ))
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let seconds: u16 = headers.get(RETRY_AFTER)?.to_str().ok()?.parse().ok()?;
    Some(Duration::from_secs(seconds.into()))
}

fn is_about_a_certificate(error: &rustls::Error) -> bool {
    use AlertDescription::*;
    matches!(
        error,
        rustls::Error::InvalidCertificate(_)
            | rustls::Error::NoCertificatesPresented
            | rustls::Error::AlertReceived(
                BadCertificate
                    | CertificateExpired
                    | CertificateRequired
                    | CertificateRevoked
                    | UnknownCA
            )
    )
}

/// The error and all beneath it. An I/O error's `source` would skip the error that it wraps.
fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&error| {
        match error.downcast_ref::<io::Error>() {
            Some(wrapper) => wrapper.get_ref().map(|inner| inner as &dyn Error),
            None => error.source(),
        }
    })
}

fn find<'a, E: Error + 'static>(error: &'a (dyn Error + 'static)) -> Option<&'a E> {
    causes(error).find_map(|cause| cause.downcast_ref())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_hopeless(error: io::Error) -> bool {
        let attempt = Retrier::new("the server".into(), 1).without_reply(&io::Error::other(error));
        matches!(attempt, Attempt::Hopeless(_))
    }

    #[test]
    fn an_untrusted_certificate_is_not_tried_again() {
        let untrusted = rustls::Error::InvalidCertificate(rustls::CertificateError::UnknownIssuer);
        assert!(is_hopeless(io::Error::other(untrusted)));
    }

    #[test]
    fn an_error_that_only_speaks_of_certificates_is_tried_again() {
        assert!(!is_hopeless(io::Error::other(
            "certificates.example.com has reset the connection"
        )));
    }
}
