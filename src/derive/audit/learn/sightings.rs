//! What a run did, in pieces that can be compared between runs.

use std::collections::BTreeMap;
use std::path::Path;

use crate::derive::audit::Run;
use crate::derive::audit::requests::Asked;
use crate::model::{Access, Permission, RBAC_GROUP, Scope, Text};
use crate::rbac::{rules, stock};

/// How a template writes a name that is not known yet.
const GENERATED: &str = "?generated";

/// Each with the log that first showed it.
pub type Sightings = BTreeMap<Sighting, Option<Text>>;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Sighting {
    pub action: Action,
    /// The namespace, the name, and a name inside the object. Each is empty if there is none.
    pub names: [Text; 3],
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Action {
    Request(Access),
    Role(Written),
    /// One access of a role's rules. The inner name is its resource's.
    Rule(Written, Access),
    /// With the kind of its role. The inner name is the role's.
    Binding(Written, Text),
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Written {
    pub kind: Text,
    pub verb: Text,
}

impl Sighting {
    pub fn request(permission: &Permission) -> Self {
        // A template finds the scope of a Namespace by itself, and asks every plain create without a name.
        let is_namespace = permission.group.is_empty() && permission.resource == "namespaces";
        let is_plain_create = permission.verb == "create" && permission.subresource.is_empty();
        let scope = if is_namespace && !permission.name.is_empty() {
            &Scope::Cluster
        } else {
            &permission.scope
        };
        let name = if is_plain_create {
            ""
        } else {
            &permission.name
        };
        Self {
            action: Action::Request(Access::clone(permission).named("")),
            names: [scope.as_field().into(), name.into(), Text::default()],
        }
    }
}

/// A log's file name without its endings, such as `reconcile`.
pub fn phase(file: impl AsRef<Path>) -> Text {
    let name = file
        .as_ref()
        .file_name()
        .unwrap_or_default()
        .to_string_lossy();
    name.trim_end_matches(".gz")
        .trim_end_matches(".jsonl")
        .into()
}

pub fn of(run: &Run) -> Sightings {
    let mut sightings = Sightings::new();
    let requests = || run.recording.requests.iter();
    let is_open_watch =
        |asked: &Asked<'_>| asked.permission.verb == "watch" && asked.permission.name.is_empty();
    let watches: Vec<Permission> = requests()
        .filter(is_open_watch)
        .map(|asked| asked.permission)
        .collect();
    for asked in requests() {
        let permission = &asked.permission;
        let mut sighting = Sighting::request(permission);
        // An operator acts on whichever custom resources its watch brings, and not only on those of one run.
        let brings_it = |watch: &&Permission| {
            watch.group == permission.group
                && watch.resource == permission.resource
                && watch.scope.contains(&permission.scope)
        };
        if let Some(watch) = watches.iter().find(brings_it)
            && !stock::is_built_in_group(&watch.group)
        {
            sighting.names = [
                watch.scope.as_field().into(),
                Text::default(),
                Text::default(),
            ];
        } else if asked.name_varies {
            sighting.names[1] = GENERATED.into();
        }
        sightings.insert(sighting, Some(phase(asked.location.file.as_str())));
    }
    let mut first_verbs = BTreeMap::new();
    for write in &run.recording.writes.all {
        let (key, object) = (&write.target.key, &write.target.object);
        if key.group != RBAC_GROUP {
            continue;
        }
        let written = Written {
            kind: key.kind.clone(),
            verb: Text::clone(first_verbs.entry(key).or_insert(&write.verb)),
        };
        let name = if key.name.is_empty() {
            GENERATED
        } else {
            &key.name
        };
        let mut add = |action, inner: &str| {
            let names = [key.scope.as_field().into(), name.into(), inner.into()];
            let first = sightings.entry(Sighting { action, names });
            first.or_insert_with(|| Some(phase(write.location.file.as_str())));
        };
        if let Some(binding) = object.binding() {
            add(
                Action::Binding(written, binding.role_ref.kind.clone()),
                &binding.role_ref.name,
            );
        } else if let Some(role) = object.role() {
            for access in role.rules.iter().flat_map(rules::accesses) {
                add(
                    Action::Rule(written.clone(), access.clone().named("")),
                    &access.name,
                );
            }
            add(Action::Role(written), "");
        }
    }
    sightings
}
