//! Spreads requests over a few HTTP/2 connections, since the server takes only 100 at a time on each.

use std::pin::pin;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use hyper_util::client::legacy::connect::{Connected, capture_connection};
use hyper_util::client::legacy::{Client, Error};
use hyper_util::rt::TokioExecutor;
use tokio::sync::{Mutex, Semaphore};
use tower::BoxError;

use super::reply::REPLY_BYTES;
use super::transport::Connector;

/// What the server allows on one connection. It is also the most sockets that HTTP/1.1 may take.
pub const STREAMS: usize = 100;
const CONNECTIONS: usize = 3;
/// As many as API Priority and Fairness queues for one user by default.
pub const MOST_IN_FLIGHT: usize = STREAMS * CONNECTIONS;

pub struct Connections {
    pools: [Pool; CONNECTIONS],
    turn: AtomicUsize,
    sockets: Semaphore,
}

/// One HTTP/2 connection, or one for each request if the server has only HTTP/1.1.
struct Pool {
    client: Client<Connector, Full<Bytes>>,
    /// Locked during the first handshake. Each request that came meanwhile would open a connection of its own.
    speaks_http2: Mutex<Option<bool>>,
}

impl Connections {
    pub fn new(connector: &Connector) -> Self {
        let pool = |_| Pool {
            client: Client::builder(TokioExecutor::new()).build(connector.clone()),
            speaks_http2: Mutex::new(None),
        };
        Self {
            pools: std::array::from_fn(pool),
            turn: AtomicUsize::new(0),
            sockets: Semaphore::new(STREAMS),
        }
    }

    pub async fn send(
        &self,
        mut request: Request<Full<Bytes>>,
    ) -> Result<Response<Bytes>, BoxError> {
        let pool = &self.pools[self.turn.fetch_add(1, Ordering::Relaxed) % CONNECTIONS];
        let mut speaks_http2 = pool.speaks_http2.lock().await;
        if let Some(is_multiplexed) = *speaks_http2 {
            drop(speaks_http2);
            let _socket = if is_multiplexed {
                None
            } else {
                Some(self.sockets.acquire().await?)
            };
            return whole(pool.client.request(request).await).await;
        }

        let mut connection = capture_connection(&mut request);
        let mut response = pin!(pool.client.request(request));
        let answered = tokio::select! {
            biased;
            _ = connection.wait_for_connection_metadata() => None,
            response = &mut response => Some(response),
        };
        *speaks_http2 = Some(
            connection
                .connection_metadata()
                .as_ref()
                .is_some_and(Connected::is_negotiated_h2),
        );
        drop(speaks_http2);
        match answered {
            Some(response) => whole(response).await,
            None => whole(response.await).await,
        }
    }
}

async fn whole(response: Result<Response<Incoming>, Error>) -> Result<Response<Bytes>, BoxError> {
    let (head, body) = response?.into_parts();
    let body = Limited::new(body, REPLY_BYTES).collect().await?;
    Ok(Response::from_parts(head, body.to_bytes()))
}
