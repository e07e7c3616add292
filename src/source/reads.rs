//! Gets and lists.

use std::sync::Arc;

use http::StatusCode;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::client::{Asker, Client, Failure, JSON};
use crate::model::lenient::or_default;
use crate::model::{Object, Objects, Query, Read, Reader};

const METADATA_ONLY: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
const PAGE: usize = 2000;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

#[derive(Deserialize)]
struct Page {
    metadata: Value,
    #[serde(deserialize_with = "or_default")]
    items: Vec<Box<RawValue>>,
}

pub async fn read(client: &Client, query: &Query) -> Read<Objects> {
    let failed =
        |Failure(cause)| Read::Failed(format!("could not read {}: {cause}", query.resource).into());
    if query.reader == Reader::Anyone && client.has_distinct_caller() {
        match read_as(client, Asker::Caller, query)
            .await
            .unwrap_or_else(failed)
        {
            Read::Forbidden => {}
            read => return read,
        }
    }
    read_as(client, Asker::Identity, query)
        .await
        .unwrap_or_else(failed)
}

fn path(query: &Query) -> String {
    let escape = |text: &str| utf8_percent_encode(text, ESCAPED).to_string();
    let mut path = format!(
        "/{}/{}",
        if query.api_version.contains('/') {
            "apis"
        } else {
            "api"
        },
        query.api_version
    );
    if let Some(namespace) = query.scope.namespace() {
        path += &format!("/namespaces/{}", escape(namespace));
    }
    match query.name.as_str() {
        "" => format!(
            "{path}/{}?limit={PAGE}&labelSelector={}",
            query.resource,
            escape(&query.selector)
        ),
        name => format!("{path}/{}/{}", query.resource, escape(name)),
    }
}

async fn read_as(
    client: &Client,
    asker: Asker<'_>,
    query: &Query,
) -> Result<Read<Objects>, Failure> {
    let (first, mut objects) = (path(query), Vec::new());
    let mut next = first.clone();
    loop {
        let reply = client
            .get(
                asker,
                &next,
                if query.metadata_only {
                    METADATA_ONLY
                } else {
                    JSON
                },
            )
            .await?;
        let object = |json: &[u8]| object(json, query).ok_or_else(|| reply.failure());
        match reply.status {
            StatusCode::FORBIDDEN => return Ok(Read::Forbidden),
            StatusCode::NOT_FOUND => return Ok(Read::Absent),
            status if !status.is_success() => return Err(reply.failure()),
            _ if !query.name.is_empty() => return Ok(Read::Found([object(&reply.body)?].into())),
            _ => {}
        }
        let page: Page = reply.json()?;
        objects.extend(
            page.items
                .iter()
                .map(|item| object(item.get().as_bytes()))
                .collect::<Result<Vec<_>, _>>()?,
        );
        match page.metadata["continue"]
            .as_str()
            .filter(|token| !token.is_empty())
        {
            Some(token) => {
                next = format!("{first}&continue={}", utf8_percent_encode(token, ESCAPED))
            }
            None => return Ok(Read::Found(objects.into())),
        }
    }
}

fn object(json: &[u8], query: &Query) -> Option<Arc<Object>> {
    let mut value: Value = serde_json::from_slice(json).ok()?;
    value
        .get_mut("metadata")?
        .as_object_mut()?
        .remove("managedFields");
    // The members of a list carry neither.
    (value["apiVersion"], value["kind"]) = (
        query.api_version.as_str().into(),
        query.kind.as_str().into(),
    );
    Object::new(&value).ok().map(Arc::new)
}
