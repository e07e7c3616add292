//! Which APIs the server has: in two requests if it aggregates discovery, or else one for each group version.

use std::sync::Arc;

use futures_util::future::try_join_all;
use serde::Deserialize;

use super::client::{Asker, Client, Failure, JSON};
use crate::model::lenient::or_default;
use crate::model::{Api, Catalog, Text, split_api_version};

const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,\
                          application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList,application/json";

#[derive(Deserialize)]
#[serde(tag = "kind")]
enum Root {
    #[serde(rename = "APIGroupDiscoveryList")]
    Aggregated {
        #[serde(default, deserialize_with = "or_default")]
        items: Vec<Group>,
    },
    #[serde(rename = "APIGroupList")]
    Groups {
        #[serde(default, deserialize_with = "or_default")]
        groups: Vec<Group>,
    },
    #[serde(rename = "APIVersions")]
    CoreVersions { versions: Vec<Text> },
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Group {
    metadata: Named,
    versions: Vec<Version>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Named {
    name: Text,
    kind: Text,
    subresource: Text,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Version {
    version: Text,
    group_version: Text,
    freshness: Text,
    #[serde(deserialize_with = "or_default")]
    resources: Vec<Resource>,
}

/// The fields of both the aggregated and the legacy form.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Resource {
    resource: Text,
    response_kind: Option<Named>,
    scope: Text,
    subresources: Vec<Named>,
    name: Text,
    kind: Text,
    namespaced: bool,
}

pub async fn catalog(client: &Client) -> Result<Catalog, Failure> {
    let (core, named) = tokio::try_join!(root(client, "/api"), root(client, "/apis"))?;
    let mut catalog = Catalog::default();
    for (group, version) in core.into_iter().chain(named) {
        if version.freshness == "Stale" {
            catalog.mark_down(&group, &version.version);
        }
        let api = |found: &Resource| Api {
            group: group.clone(),
            version: version.version.clone(),
            resource: found.resource.clone(),
            kind: found
                .response_kind
                .as_ref()
                .map(|it| it.kind.clone())
                .unwrap_or_default(),
            namespaced: found.scope == "Namespaced",
            subresources: found
                .subresources
                .iter()
                .map(|it| it.subresource.clone())
                .collect(),
        };
        catalog.extend(version.resources.iter().map(api).map(Arc::new));
    }
    Ok(catalog)
}

/// Each group version under one root, in the aggregated form.
async fn root(client: &Client, path: &str) -> Result<Vec<(Text, Version)>, Failure> {
    let group_versions: Vec<Text> = match client
        .get(Asker::Identity, path, AGGREGATED)
        .await?
        .json()?
    {
        Root::Aggregated { items } => {
            let versions = |group: Group| {
                group
                    .versions
                    .into_iter()
                    .map(move |it| (group.metadata.name.clone(), it))
            };
            return Ok(items.into_iter().flat_map(versions).collect());
        }
        Root::Groups { groups } => groups
            .into_iter()
            .flat_map(|group| group.versions)
            .map(|it| it.group_version)
            .collect(),
        Root::CoreVersions { versions } => versions,
    };
    try_join_all(
        group_versions
            .iter()
            .map(|group_version| legacy(client, path, group_version)),
    )
    .await
}

async fn legacy(
    client: &Client,
    root: &str,
    group_version: &str,
) -> Result<(Text, Version), Failure> {
    #[derive(Deserialize)]
    struct List {
        #[serde(deserialize_with = "or_default")]
        resources: Vec<Resource>,
    }
    let (group, version) = split_api_version(group_version);
    let mut found = Version {
        version: version.into(),
        ..Version::default()
    };
    // An aggregated API that is down may also hang, and must leave time for the rest of the run.
    let patience = client
        .deadline
        .saturating_duration_since(tokio::time::Instant::now())
        / 3;
    let path = format!("{root}/{group_version}");
    let reply = tokio::time::timeout(patience, client.get(Asker::Identity, &path, JSON)).await;
    let listed = match reply.ok().map(|reply| reply?.json::<List>()) {
        Some(Ok(list)) => list.resources,
        Some(Err(failure)) if group.is_empty() => return Err(failure),
        _ => {
            return Ok((
                group.into(),
                Version {
                    freshness: "Stale".into(),
                    ..found
                },
            ));
        }
    };
    for resource in listed
        .iter()
        .filter(|resource| !resource.name.contains('/'))
    {
        let subresources = listed.iter().filter_map(|other| {
            other
                .name
                .strip_prefix(resource.name.as_str())?
                .strip_prefix('/')
        });
        found.resources.push(Resource {
            resource: resource.name.clone(),
            response_kind: Some(Named {
                kind: resource.kind.clone(),
                ..Named::default()
            }),
            scope: if resource.namespaced {
                "Namespaced"
            } else {
                "Cluster"
            }
            .into(),
            subresources: subresources
                .map(|name| Named {
                    subresource: name.into(),
                    ..Named::default()
                })
                .collect(),
            ..Resource::default()
        });
    }
    Ok((group.into(), found))
}
