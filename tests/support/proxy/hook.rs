//! What a proxy's hook sees, and what it can do.

use bytes::Bytes;
use http::{HeaderMap, Method, Response, header};
use http_body_util::Full;
use serde_json::{Value, json};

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
