//! The API server that Helm's dry run talks to, on loopback. It passes on reads and nothing else.
//!
//! Standing between lets a run see every `lookup`, go on past a refused one, and serve the kinds that the chart's
//! `crds/` would have added by then.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashSet};
use std::convert::Infallible;
use std::path::Path;

use anyhow::{Context, Result};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::{Method, Request, Response, StatusCode};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::SetOnce;

use crate::cli::leftovers::TempFolder;
use crate::facts::Facts;
use crate::model::{Catalog, Objects, Query, Read, Reader, Scope};
use crate::source::Source;

pub struct Relay<'a> {
    source: &'a Source,
    facts: &'a Facts,
    pub catalog: &'a Catalog,
    version: Option<&'a Value>,
    /// If set, the only reads that are passed on.
    repeated: Option<&'a HashSet<Query>>,
    /// Each read, and whether the cluster answered it.
    reads: RefCell<Vec<(Query, bool)>>,
    has_given: SetOnce<()>,
}

impl<'a> Relay<'a> {
    pub fn new(
        source: &'a Source,
        facts: &'a Facts,
        catalog: &'a Catalog,
        version: Option<&'a Value>,
    ) -> Self {
        Self {
            source,
            facts,
            catalog,
            version,
            repeated: None,
            reads: RefCell::default(),
            has_given: SetOnce::new(),
        }
    }

    /// Answers only what an earlier render asked, so the cluster is asked nothing more.
    pub fn repeating(mut self, reads: &'a HashSet<Query>) -> Self {
        self.repeated = Some(reads);
        self
    }

    /// Waits until a read gets an object or a list. Even an empty list is more than `lookup` gives with no cluster.
    pub async fn gives_something(&self) {
        self.has_given.wait().await;
    }

    pub fn into_reads(self) -> Vec<(Query, bool)> {
        self.reads.into_inner()
    }

    /// Serves for as long as `work` runs, which gets the path of a kubeconfig.
    pub async fn serve_while<T>(
        &self,
        folder: &TempFolder,
        work: impl AsyncFnOnce(&Path) -> Result<T>,
    ) -> Result<T> {
        let listener = TcpListener::bind("127.0.0.1:0")
            .await
            .context("cannot serve Helm on loopback")?;
        // Other users of this machine can reach the port, but not the file that holds this path.
        let mut random = [0; 24];
        getrandom::fill(&mut random)
            .map_err(|error| anyhow::anyhow!("cannot get random bytes: {error}"))?;
        let prefix: String = std::iter::once("/".into())
            .chain(random.map(|byte| format!("{byte:02x}")))
            .collect();
        let settings = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "relay",
            "clusters": [{"name": "relay", "cluster": {"server": format!("http://{}{prefix}", listener.local_addr()?)}}],
            "contexts": [{"name": "relay", "context": {"cluster": "relay"}}],
        });
        let kubeconfig = folder
            .keep(settings.to_string().as_bytes())
            .context("cannot write a temporary file")?;
        let connections = stream::unfold((), |()| async {
            listener.accept().await.ok().map(|(stream, _)| (stream, ()))
        });
        tokio::select! {
            result = work(&kubeconfig) => result,
            () = connections.for_each_concurrent(None, |stream| self.serve(stream, &prefix)) => anyhow::bail!("cannot serve Helm on loopback"),
        }
    }

    async fn serve(&self, stream: TcpStream, prefix: &str) {
        _ = stream.set_nodelay(true);
        let respond = |request: Request<Incoming>| async move {
            let path = request
                .uri()
                .path()
                .strip_prefix(prefix)
                .filter(|_| request.method() == Method::GET);
            let answer = match path {
                Some(path) => {
                    self.answer(path, request.uri().query().unwrap_or_default())
                        .await
                }
                None => Err(StatusCode::METHOD_NOT_ALLOWED),
            };
            let (status, body) = match answer {
                Ok(body) => (StatusCode::OK, body),
                Err(status) => {
                    let reason = status
                        .canonical_reason()
                        .unwrap_or_default()
                        .replace(' ', "");
                    let body = json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": status.as_u16(), "reason": reason});
                    (status, body.to_string())
                }
            };
            let mut response = Response::new(Full::new(Bytes::from(body)));
            *response.status_mut() = status;
            response.headers_mut().insert(
                http::header::CONTENT_TYPE,
                http::HeaderValue::from_static("application/json"),
            );
            Ok::<_, Infallible>(response)
        };
        _ = hyper::server::conn::http1::Builder::new()
            .serve_connection(TokioIo::new(stream), hyper::service::service_fn(respond))
            .await;
    }

    async fn answer(&self, path: &str, query: &str) -> Result<String, StatusCode> {
        let decoded: Vec<_> = path
            .split('/')
            .filter(|step| !step.is_empty())
            .map(|step| percent_decode_str(step).decode_utf8_lossy())
            .collect();
        let steps: Vec<&str> = decoded.iter().map(AsRef::as_ref).collect();
        // A `lookup` of a kind that is not served comes here, and gets an answer. Unlike discovery, it names no timeout.
        if query.is_empty() && matches!(steps[..], ["api"] | ["api", _]) {
            _ = self.has_given.set(());
        }
        let (group, version, rest) = match steps.as_slice() {
            ["version"] => return Ok(json!(self.version).to_string()),
            ["api"] => return Ok(json!({"kind": "APIVersions", "versions": ["v1"]}).to_string()),
            ["apis"] => return Ok(self.groups().to_string()),
            ["api", version, rest @ ..] => ("", *version, rest),
            ["apis", group, version, rest @ ..] => (*group, *version, rest),
            _ => return Err(StatusCode::NOT_FOUND),
        };
        let (namespace, resource, name) = match *rest {
            [] => {
                return self
                    .resources(group, version)
                    .map(|list| list.to_string())
                    .ok_or(StatusCode::NOT_FOUND);
            }
            [resource] => ("", resource, ""),
            [resource, name] => ("", resource, name),
            ["namespaces", namespace, resource] => (namespace, resource, ""),
            ["namespaces", namespace, resource, name] => (namespace, resource, name),
            _ => return Err(StatusCode::NOT_FOUND),
        };
        let api = self
            .catalog
            .group(group)
            .iter()
            .find(|api| api.version == version && api.resource == resource);
        let selector = query
            .split('&')
            .find_map(|pair| pair.strip_prefix("labelSelector="))
            .unwrap_or_default();
        let mut query = Query::new(
            api.ok_or(StatusCode::NOT_FOUND)?,
            &Scope::from_field(namespace),
            name,
        );
        // Only Helm's release storage selects by label.
        if !selector.is_empty() {
            (query.selector, query.reader) = (
                percent_decode_str(selector).decode_utf8_lossy().into(),
                Reader::Anyone,
            );
        }
        self.objects(query).await
    }

    async fn objects(&self, query: Query) -> Result<String, StatusCode> {
        let is_storage = !query.selector.is_empty();
        let read = match self.repeated {
            Some(earlier) if !is_storage && !earlier.contains(&query) => Read::Absent,
            _ => self.source.read(query.clone(), self.facts).await,
        };
        let (found, was_answered) = match read {
            Read::Found(found) => (found, true),
            Read::Absent => (Objects::default(), true),
            // Helm goes on as if there were none. The read becomes a need, which reports the refusal.
            Read::Forbidden | Read::Failed(_) | Read::Pending => (Objects::default(), false),
        };
        if !is_storage {
            self.reads.borrow_mut().push((query.clone(), was_answered));
            if query.name.is_empty() || !found.is_empty() {
                _ = self.has_given.set(());
            }
        }
        if !query.name.is_empty() {
            return found
                .first()
                .map(|object| object.json().to_owned())
                .ok_or(StatusCode::NOT_FOUND);
        }
        let items: Vec<Value> = found.iter().map(|object| object.body()).collect();
        Ok(json!({"apiVersion": query.api_version, "kind": format!("{}List", query.kind), "metadata": {}, "items": items}).to_string())
    }

    fn groups(&self) -> Value {
        let names: BTreeSet<&str> = self
            .catalog
            .all()
            .map(|api| api.group.as_str())
            .filter(|group| !group.is_empty())
            .collect();
        let group = |name: &str| {
            let mut seen = BTreeSet::new();
            let distinct = self
                .catalog
                .group(name)
                .iter()
                .filter(|api| seen.insert(&api.version));
            let versions: Vec<Value> = distinct
                .map(|api| json!({"groupVersion": api.api_version(), "version": api.version}))
                .collect();
            json!({"name": name, "preferredVersion": versions.first(), "versions": versions})
        };
        json!({"apiVersion": "v1", "kind": "APIGroupList", "groups": names.into_iter().map(group).collect::<Vec<_>>()})
    }

    fn resources(&self, group: &str, version: &str) -> Option<Value> {
        let apis: Vec<_> = self
            .catalog
            .group(group)
            .iter()
            .filter(|api| api.version == version)
            .collect();
        let describe = |api: &&std::sync::Arc<crate::model::Api>| json!({"name": api.resource, "singularName": "", "kind": api.kind, "namespaced": api.namespaced, "verbs": ["get", "list"]});
        let resources: Vec<Value> = apis.iter().map(describe).collect();
        Some(
            json!({"apiVersion": "v1", "kind": "APIResourceList", "groupVersion": apis.first()?.api_version(), "resources": resources}),
        )
    }
}
