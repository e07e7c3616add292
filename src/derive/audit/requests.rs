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
            let prefix = split_generated(&permission.name).map(|(prefix, _)| prefix);
            // Of a generated name only the siblings go, and of too many names all.
            names.fixed.retain(|name, _| {
                let is_sibling = split_generated(name).is_some_and(|(own, _)| Some(own) == prefix);
                name.is_empty() || is_generated && !is_sibling
            });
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
        let Some((prefix, suffix)) = split_generated(&permission.name) else {
            return false;
        };
        let resource = (permission.group.clone(), permission.resource.clone());
        if self.generating.contains(&resource) {
            return true;
        }
        let is_pod = permission.group.is_empty() && permission.resource == "pods";
        let Some(owner) = prefix.strip_suffix('-').filter(|_| is_pod) else {
            return false;
        };
        // A controller's pod. Letters alone may be a word, as in `db-pgsql`, so they take a second sign.
        suffix.contains(|letter: char| letter.is_ascii_digit())
            || ends_in_template_hash(owner)
            || self.has_sibling(permission, prefix)
    }

    /// Whether the same was asked of another name that may have been generated from `prefix`.
    fn has_sibling(&self, permission: &Permission, prefix: &str) -> bool {
        let Some(names) = self.targets.get(&permission.unnamed()) else {
            return false;
        };
        names.fixed.keys().any(|name| {
            *name != permission.name && split_generated(name).is_some_and(|(own, _)| own == prefix)
        })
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

fn is_generated_text(text: &str) -> bool {
    text.chars()
        .all(|letter| GENERATED_ALPHABET.contains(letter))
}

/// The `generateName` and the random end, if the name could have been made so.
fn split_generated(name: &str) -> Option<(&str, &str)> {
    let (prefix, suffix) = name.split_at_checked(name.len().checked_sub(5)?)?;
    is_generated_text(suffix).then_some((prefix, suffix))
}

/// As the name of a Deployment's ReplicaSet does.
fn ends_in_template_hash(name: &str) -> bool {
    name.rsplit_once('-')
        .is_some_and(|(_, hash)| (6..=10).contains(&hash.len()) && is_generated_text(hash))
}

impl Names {
    fn len(&self) -> usize {
        self.fixed.len() + usize::from(self.varying.is_some())
    }
}
