//! Which APIs the server has: in two requests if it aggregates discovery, or else one for each group version.
//!
//! kube's `Discovery` sends these in turn, and takes an aggregated API that is down for an empty one.

mod aggregated;

use std::sync::Arc;

use futures_util::future::try_join_all;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroupList, APIResourceList, APIVersions};
use kube::core::discovery::v2::ACCEPT_AGGREGATED_DISCOVERY_V2;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::time::{Instant, timeout};

use super::client::{Asker, Client, JSON};
use super::reply::{Failure, Reply};
use crate::model::{Api, Catalog, Text, split_api_version};

struct GroupVersion {
    group: Text,
    version: Text,
    apis: Vec<Api>,
    /// It is registered, but does not answer.
    is_down: bool,
}

pub async fn catalog(client: &Client) -> Result<Catalog, Failure> {
    let (core, named) = tokio::try_join!(under(client, "/api"), under(client, "/apis"))?;
    let mut catalog = Catalog::default();
    for found in core.into_iter().chain(named) {
        if found.is_down {
            catalog.mark_down(&found.group, &found.version);
        }
        catalog.extend(found.apis.into_iter().map(Arc::new));
    }
    Ok(catalog)
}

async fn under(client: &Client, root: &str) -> Result<Vec<GroupVersion>, Failure> {
    let reply = client
        .get(Asker::Identity, root, ACCEPT_AGGREGATED_DISCOVERY_V2)
        .await?;
    if let Some(found) = reply.json::<aggregated::Document>()?.group_versions() {
        return Ok(found);
    }
    let document: Value = reply.json()?;
    let names: Vec<String> = match document["kind"].as_str() {
        Some("APIGroupList") => {
            let list: APIGroupList = typed(document, &reply)?;
            let versions = list.groups.into_iter().flat_map(|group| group.versions);
            versions.map(|version| version.group_version).collect()
        }
        Some("APIVersions") => typed::<APIVersions>(document, &reply)?.versions,
        _ => return Err(reply.failure()),
    };
    try_join_all(names.into_iter().map(|name| legacy(client, root, name))).await
}

fn typed<T: DeserializeOwned>(mut document: Value, reply: &Reply) -> Result<T, Failure> {
    remove_nulls(&mut document);
    serde_json::from_value(document).map_err(|_| reply.failure())
}

/// Go writes an empty list as null, such as the verbs of an aggregated API's resource. k8s-openapi's types may refuse that.
fn remove_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(remove_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(remove_nulls),
        _ => {}
    }
}

fn texts<'a>(names: impl IntoIterator<Item = &'a String>) -> Vec<Text> {
    names.into_iter().map(|name| name.as_str().into()).collect()
}

/// Some aggregated servers list no verbs at all, which tells nothing.
fn lacks_delete(verbs: &[impl AsRef<str>]) -> bool {
    !verbs.is_empty() && !verbs.iter().any(|verb| verb.as_ref() == "delete")
}

async fn legacy(client: &Client, root: &str, name: String) -> Result<GroupVersion, Failure> {
    let (group, version) = split_api_version(&name);
    let mut found = GroupVersion {
        group: group.into(),
        version: version.into(),
        apis: Vec::new(),
        is_down: false,
    };
    // An aggregated API that is down may also hang, and must leave time for the rest of the run.
    let patience = client.deadline.saturating_duration_since(Instant::now()) / 3;
    match timeout(patience, resource_list(client, &format!("{root}/{name}"))).await {
        Ok(Ok(list)) => found.apis = legacy_apis(&list, group, version),
        Ok(Err(failure)) if group.is_empty() => return Err(failure),
        Ok(Err(_)) | Err(_) => found.is_down = true,
    }
    Ok(found)
}

async fn resource_list(client: &Client, path: &str) -> Result<APIResourceList, Failure> {
    let reply = client.get(Asker::Identity, path, JSON).await?;
    let document: Value = reply.json()?;
    // k8s-openapi would read any object as a group that serves nothing.
    if document.get("resources").is_none() {
        return Err(reply.failure());
    }
    // Aggregated servers differ in the kind and version that they write here.
    typed(
        serde_json::json!({"resources": document["resources"]}),
        &reply,
    )
}

/// The list names a subresource as `pods/log`, beside its resource.
fn legacy_apis(list: &APIResourceList, group: &str, version: &str) -> Vec<Api> {
    let mut apis = Vec::new();
    for resource in list
        .resources
        .iter()
        .filter(|resource| !resource.name.contains('/'))
    {
        let prefix = format!("{}/", resource.name);
        let subresources = list
            .resources
            .iter()
            .filter_map(|other| other.name.strip_prefix(&prefix));
        apis.push(Api {
            group: group.into(),
            version: version.into(),
            resource: resource.name.as_str().into(),
            kind: resource.kind.as_str().into(),
            namespaced: resource.namespaced,
            subresources: subresources.map(Text::from).collect(),
            short_names: texts(resource.short_names.iter().flatten()),
            categories: texts(resource.categories.iter().flatten()),
            lacks_delete: lacks_delete(&resource.verbs),
        });
    }
    apis
}
