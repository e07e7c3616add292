//! Gets and lists.

use std::sync::Arc;

use http::StatusCode;
use kube::Resource;
use kube::api::{ApiResource, DynamicObject, GetParams, ListParams};
use kube::core::ListMeta;
use kube::core::request::Error as RequestError;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::client::{Asker, Client, JSON, unsendable};
use super::reply::{Failure, Reply};
use crate::model::{Object, Objects, Query, Read, Reader, split_api_version};

/// Unlike kube's, it lets an aggregated API answer with whole objects.
const METADATA_ONLY: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
const PAGE_SIZE: u32 = 2000;

#[derive(Deserialize)]
struct Page {
    metadata: ListMeta,
    /// It may be null, but not left out.
    #[serde(deserialize_with = "Option::deserialize")]
    items: Option<Vec<Box<RawValue>>>,
}

pub async fn read(client: &Client, query: &Query) -> Read<Objects> {
    if query.reader == Reader::Anyone && client.has_distinct_caller() {
        let read = read_as(client, Asker::Caller, query).await;
        if !matches!(read, Read::Forbidden) {
            return read;
        }
    }
    read_as(client, Asker::Identity, query).await
}

async fn read_as(client: &Client, asker: Asker<'_>, query: &Query) -> Read<Objects> {
    let read = if query.name.is_empty() {
        list(client, asker, query).await
    } else {
        get(client, asker, query).await
    };
    read.unwrap_or_else(|failure| {
        Read::Failed(format!("could not read {}: {failure}", query.resource).into())
    })
}

fn endpoint(query: &Query) -> kube::core::Request {
    let (group, version) = split_api_version(&query.api_version);
    let resource = ApiResource {
        group: group.into(),
        version: version.into(),
        api_version: query.api_version.to_string(),
        kind: query.kind.to_string(),
        plural: query.resource.to_string(),
    };
    let namespace = query.scope.namespace().map(|name| name.as_str());
    kube::core::Request::new(DynamicObject::url_path(&resource, namespace))
}

async fn get(client: &Client, asker: Asker<'_>, query: &Query) -> Result<Read<Objects>, Failure> {
    let request = match endpoint(query).get(&query.name, &GetParams::default()) {
        // No object can have a name that is no step of a path, such as `a/b`.
        Err(RequestError::Validation(_)) => return Ok(Read::Absent),
        request => request.map_err(unsendable)?,
    };
    let reply = client.send(asker, request, JSON).await?;
    match reply.status {
        StatusCode::FORBIDDEN => Ok(Read::Forbidden),
        StatusCode::NOT_FOUND => Ok(Read::Absent),
        _ => Ok(Read::Found([object(reply.json()?, query, &reply)?].into())),
    }
}

async fn list(client: &Client, asker: Asker<'_>, query: &Query) -> Result<Read<Objects>, Failure> {
    let endpoint = endpoint(query);
    let accept = if query.metadata_only {
        METADATA_ONLY
    } else {
        JSON
    };
    let mut parameters = ListParams::default().limit(PAGE_SIZE);
    if !query.selector.is_empty() {
        parameters = parameters.labels(&query.selector);
    }
    if !query.field_selector.is_empty() {
        parameters = parameters.fields(&query.field_selector);
    }
    let mut objects = Vec::new();
    loop {
        let request = endpoint.list(&parameters).map_err(unsendable)?;
        let reply = client.send(asker, request, accept).await?;
        let is_first_page = parameters.continue_token.is_none();
        let page: Page = match reply.status {
            StatusCode::FORBIDDEN => return Ok(Read::Forbidden),
            StatusCode::NOT_FOUND if is_first_page => return Ok(Read::Absent),
            _ => reply.json()?,
        };
        for item in page.items.into_iter().flatten() {
            let value = serde_json::from_str(item.get()).map_err(|_| reply.failure())?;
            objects.push(object(value, query, &reply)?);
        }
        match page.metadata.continue_ {
            Some(token) if !token.is_empty() => parameters.continue_token = Some(token),
            _ => return Ok(Read::Found(objects.into())),
        }
    }
}

fn object(mut value: Value, query: &Query, reply: &Reply) -> Result<Arc<Object>, Failure> {
    let Some(Value::Object(metadata)) = value.get_mut("metadata") else {
        return Err(reply.failure());
    };
    metadata.remove("managedFields");
    // The members of a list carry neither.
    value["apiVersion"] = query.api_version.as_str().into();
    value["kind"] = query.kind.as_str().into();
    Object::new(&value)
        .map(Arc::new)
        .map_err(|_| reply.failure())
}
