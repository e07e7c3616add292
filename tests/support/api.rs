//! The admin's direct line to the API server, which is far quicker than a kubectl process for each request.

use std::path::Path;

use http_body_util::BodyExt;
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::Value;
use tokio::runtime::Runtime;

use super::{Cluster, eventually, items, text};

pub(super) struct Api {
    client: kube::Client,
    runtime: Runtime,
}

impl Api {
    pub(super) fn connect(kubeconfig: &Path) -> Self {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap();
        let client = runtime.block_on(async {
            let file = Kubeconfig::read_from(kubeconfig).unwrap();
            let mut config =
                kube::Config::from_custom_kubeconfig(file, &KubeConfigOptions::default())
                    .await
                    .unwrap();
            config.proxy_url = None;
            // A test that asks for a 503 wants to see it, and not minutes of retries.
            config.default_retry = false;
            kube::Client::try_from(config).unwrap()
        });
        Self { client, runtime }
    }
}

impl Cluster {
    /// Sends a request as the admin and returns the status and the body. A PATCH is a merge patch; a null body is none.
    pub fn request(&self, method: &str, path: &str, body: &Value) -> (u16, Value) {
        let content_type = if method == "PATCH" {
            "application/merge-patch+json"
        } else {
            "application/json"
        };
        let bytes = if body.is_null() {
            Vec::new()
        } else {
            body.to_string().into_bytes()
        };
        let request = http::Request::builder()
            .method(method)
            .uri(path)
            .header("content-type", content_type);
        self.api.runtime.block_on(async {
            let response = self
                .api
                .client
                .send(request.body(bytes.into()).unwrap())
                .await
                .unwrap();
            let status = response.status().as_u16();
            let bytes = response.into_body().collect().await.unwrap().to_bytes();
            (status, serde_json::from_slice(&bytes).unwrap_or_default())
        })
    }

    /// The object or list at `path`, if there is one.
    #[track_caller]
    pub fn get(&self, path: &str) -> Option<Value> {
        match self.request("GET", path, &Value::Null) {
            (200, body) => Some(body),
            (404, _) => None,
            (status, body) => panic!("GET {path}: {status} {body}"),
        }
    }

    /// The objects in a collection.
    #[track_caller]
    pub fn list(&self, path: &str) -> Vec<Value> {
        match self.get(path) {
            Some(list) => items(&list["items"]).to_vec(),
            None => panic!("the server has no collection {path}"),
        }
    }

    /// Posts an object to a collection, and returns what the server made of it.
    #[track_caller]
    pub fn create(&self, path: &str, object: &Value) -> Value {
        let (status, body) = self.request("POST", path, object);
        assert!(
            status == 200 || status == 201,
            "POST {path}: {status} {body}"
        );
        body
    }

    /// Deletes the object at `path`, if there is one.
    #[track_caller]
    pub fn remove(&self, path: &str) {
        let (status, body) = self.request("DELETE", path, &Value::Null);
        assert!(
            matches!(status, 200 | 202 | 404),
            "DELETE {path}: {status} {body}"
        );
    }

    /// Waits until discovery lists every served version of a CRD.
    pub fn await_served(&self, crd: &Value) {
        let spec = &crd["spec"];
        for version in items(&spec["versions"])
            .iter()
            .filter(|version| version["served"] == true)
        {
            let path = format!("/apis/{}/{}", text(&spec["group"]), text(&version["name"]));
            eventually(&format!("{path} is served"), || {
                let (_, list) = self.request("GET", &path, &Value::Null);
                items(&list["resources"])
                    .iter()
                    .any(|resource| resource["name"] == spec["names"]["plural"])
            });
        }
    }
}
