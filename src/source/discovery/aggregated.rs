//! The document of aggregated discovery. kube's types for it refuse the null that Go writes for an empty list.

use serde::Deserialize;

use super::{GroupVersion, lacks_delete};
use crate::model::lenient::or_default;
use crate::model::{Api, Text};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Document {
    kind: Option<Text>,
    #[serde(deserialize_with = "or_default")]
    items: Vec<Group>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Group {
    #[serde(deserialize_with = "or_default")]
    metadata: Metadata,
    #[serde(deserialize_with = "or_default")]
    versions: Vec<Version>,
}

#[derive(Default, Deserialize)]
struct Metadata {
    /// The core group has none.
    name: Option<Text>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Version {
    version: Option<Text>,
    #[serde(deserialize_with = "or_default")]
    resources: Vec<Resource>,
    freshness: Option<Text>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Resource {
    resource: Option<Text>,
    #[serde(deserialize_with = "or_default")]
    response_kind: Kind,
    scope: Option<Text>,
    #[serde(deserialize_with = "or_default")]
    subresources: Vec<Subresource>,
    #[serde(deserialize_with = "or_default")]
    short_names: Vec<Text>,
    #[serde(deserialize_with = "or_default")]
    categories: Vec<Text>,
    #[serde(deserialize_with = "or_default")]
    verbs: Vec<Text>,
}

#[derive(Default, Deserialize)]
struct Kind {
    kind: Option<Text>,
}

#[derive(Deserialize)]
struct Subresource {
    subresource: Option<Text>,
}

impl Document {
    /// None if the server answered with another kind of document, as an old one does.
    pub(super) fn group_versions(self) -> Option<Vec<GroupVersion>> {
        if self.kind? != "APIGroupDiscoveryList" {
            return None;
        }
        let mut all = Vec::new();
        for Group { metadata, versions } in self.items {
            let group = metadata.name.unwrap_or_default();
            all.extend(versions.into_iter().map(|found| found.of(&group)));
        }
        Some(all)
    }
}

impl Version {
    fn of(self, group: &Text) -> GroupVersion {
        let version = self.version.unwrap_or_default();
        let api = |found: Resource| Api {
            group: group.clone(),
            version: version.clone(),
            resource: found.resource.unwrap_or_default(),
            kind: found.response_kind.kind.unwrap_or_default(),
            namespaced: found.scope.as_deref() == Some("Namespaced"),
            subresources: found
                .subresources
                .into_iter()
                .filter_map(|found| found.subresource)
                .collect(),
            short_names: found.short_names,
            categories: found.categories,
            lacks_delete: lacks_delete(&found.verbs),
        };
        GroupVersion {
            group: group.clone(),
            apis: self.resources.into_iter().map(api).collect(),
            version,
            is_down: self.freshness.as_deref() == Some("Stale"),
        }
    }
}
