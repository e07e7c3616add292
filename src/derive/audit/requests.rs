//! The different requests of one identity, in bounded memory.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};

use super::request::Request;
use crate::limits;
use crate::model::{Location, Permission, Text};

/// What the server draws the five characters after a `generateName` from.
const GENERATED_ALPHABET: &str = "bcdfghjklmnpqrstvwxz2456789";

#[derive(Default)]
pub struct Requests {
    /// By the permission without a name.
    targets: BTreeMap<Permission, Names>,
    /// The groups and resources of which the identity let the server name an object.
    generating: BTreeSet<(Text, Text)>,
    size: usize,
}

#[derive(Default)]
struct Names {
    /// Where each was first asked for. The empty one is a request without a name.
    fixed: BTreeMap<Text, Location>,
    /// The first request for a name that was generated, or that is one of too many to keep.
    varying: Option<Location>,
}

/// One thing that the identity asked for.
pub struct Asked<'a> {
    pub permission: Permission,
    /// It had a name, but another run would have another.
    pub name_varies: bool,
    pub location: &'a Location,
}

impl Requests {
    pub fn add(&mut self, permission: &Permission, location: &Location) -> Result<()> {
        self.insert(permission, self.is_generated(permission), location)
    }

    /// For a name that the log does not show.
    pub fn add_for_some_name(
        &mut self,
        permission: &Permission,
        location: &Location,
    ) -> Result<()> {
        self.insert(permission, true, location)
    }

    fn insert(
        &mut self,
        permission: &Permission,
        is_generated: bool,
        location: &Location,
    ) -> Result<()> {
        let names = self.targets.entry(permission.unnamed()).or_default();
        let before = names.len();
        if is_generated || names.fixed.len() >= limits::AUDIT_NAMES && !permission.name.is_empty() {
            if !is_generated {
                names.fixed.retain(|name, _| name.is_empty());
            }
            names.varying.get_or_insert_with(|| location.clone());
        } else if names.varying.is_none() || permission.name.is_empty() {
            let first = names.fixed.entry(permission.name.clone());
            first.or_insert_with(|| location.clone());
        }
        self.size = self.size + names.len() - before;
        ensure!(
            self.size <= limits::AUDIT_REQUESTS,
            "the identity made more than the limit of {} different requests",
            limits::AUDIT_REQUESTS
        );
        Ok(())
    }

    /// Notes a POST whose body left the name to the server.
    pub fn watch_for_generated_names(&mut self, request: &Request, has_generate_name: bool) {
        let permission = &request.permission;
        let is_post = permission.verb == "create" && permission.name.is_empty();
        if is_post && request.has_created() && (has_generate_name || request.object_name.is_empty())
        {
            self.generating
                .insert((permission.group.clone(), permission.resource.clone()));
        }
    }

    fn is_generated(&self, permission: &Permission) -> bool {
        let name = permission.name.as_bytes();
        let Some((prefix, suffix)) = name.split_last_chunk::<5>() else {
            return false;
        };
        if !suffix
            .iter()
            .all(|letter| GENERATED_ALPHABET.as_bytes().contains(letter))
        {
            return false;
        }
        let is_controllers_pod =
            permission.group.is_empty() && permission.resource == "pods" && prefix.ends_with(b"-");
        let resource = (permission.group.clone(), permission.resource.clone());
        is_controllers_pod || self.generating.contains(&resource)
    }

    pub fn iter(&self) -> impl Iterator<Item = Asked<'_>> {
        self.targets.iter().flat_map(|(target, names)| {
            let fixed = names.fixed.iter().map(|(name, location)| Asked {
                permission: (*target.access).clone().named(name).within(&target.scope),
                name_varies: false,
                location,
            });
            let varying = names.varying.iter().map(|location| Asked {
                permission: target.clone(),
                name_varies: true,
                location,
            });
            fixed.chain(varying)
        })
    }

    /// Some policies leave out get and list, and keep watch.
    pub fn has_reads(&self) -> bool {
        let is_read = |target: &Permission| target.verb == "get" || target.verb == "list";
        self.targets
            .keys()
            .any(|target| target.url.is_empty() && is_read(target))
    }

    /// How many different requests there are.
    pub fn len(&self) -> usize {
        self.size
    }

    pub fn is_empty(&self) -> bool {
        self.targets.is_empty()
    }
}

impl Names {
    fn len(&self) -> usize {
        self.fixed.len() + usize::from(self.varying.is_some())
    }
}
