//! The APIs that a cluster serves.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Deserialize;

use super::{Text, split_api_version};

/// One resource at one version.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Api {
    pub group: Text,
    pub version: Text,
    pub resource: Text,
    pub kind: Text,
    pub namespaced: bool,
    pub subresources: Vec<Text>,
    pub short_names: Vec<Text>,
    pub categories: Vec<Text>,
    /// Discovery lists its verbs, and `delete` is not among them.
    #[serde(default)]
    pub lacks_delete: bool,
}

/// Another name by which kubectl knows a resource.
#[derive(Clone, Copy)]
pub enum Alias {
    ShortName,
    Category,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Catalog {
    groups: BTreeMap<Text, Vec<Arc<Api>>>,
    /// Group and version of aggregated APIs that are registered but do not answer.
    down: BTreeSet<(Text, Text)>,
}

impl Catalog {
    pub fn add(&mut self, api: Arc<Api>) {
        let group = self.groups.entry(api.group.clone()).or_default();
        match group
            .iter_mut()
            .find(|known| known.version == api.version && known.resource == api.resource)
        {
            Some(known) => *known = api,
            None => group.push(api),
        }
    }

    /// Each resource that has the alias, at its preferred version.
    pub fn aliased(&self, alias: Alias, name: &str) -> Vec<&Arc<Api>> {
        let has_it = |api: &&Arc<Api>| {
            let names = match alias {
                Alias::ShortName => &api.short_names,
                Alias::Category => &api.categories,
            };
            names.iter().any(|own| own == name)
                && self.resource(&api.group, &api.resource) == Some(api)
        };
        self.all().filter(has_it).collect()
    }

    pub fn mark_down(&mut self, group: &str, version: &str) {
        self.down.insert((group.into(), version.into()));
    }

    pub fn is_down(&self, group: &str) -> bool {
        self.down.iter().any(|(down, _)| down == group)
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<Api>> {
        self.groups.values().flatten()
    }

    pub fn groups(&self) -> impl Iterator<Item = &Text> {
        self.groups.keys()
    }

    /// The group's resources, preferred version first.
    pub fn group(&self, group: &str) -> &[Arc<Api>] {
        self.groups.get(group).map_or(&[], Vec::as_slice)
    }

    pub fn resource(&self, group: &str, resource: &str) -> Option<&Arc<Api>> {
        self.group(group)
            .iter()
            .find(|api| api.resource == resource)
    }

    pub fn kind(&self, api_version: &str, kind: &str) -> Option<&Arc<Api>> {
        let (group, version) = split_api_version(api_version);
        self.group(group)
            .iter()
            .find(|api| api.version == version && api.kind == kind)
    }

    pub fn kind_at_any_version(&self, group: &str, kind: &str) -> Option<&Arc<Api>> {
        self.group(group).iter().find(|api| api.kind == kind)
    }
}

impl Api {
    pub fn api_version(&self) -> String {
        match self.group.as_str() {
            "" => self.version.to_string(),
            group => format!("{group}/{}", self.version),
        }
    }
}

impl Extend<Arc<Api>> for Catalog {
    fn extend<I: IntoIterator<Item = Arc<Api>>>(&mut self, apis: I) {
        apis.into_iter().for_each(|api| self.add(api));
    }
}
