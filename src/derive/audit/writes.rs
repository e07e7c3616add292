//! The writes for which the server asks more than the request's verb, and which only a logged body can explain.
//!
//! No other body is ever parsed, so a Secret's cannot reach any output.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::patch::{TESTED_FIELDS, only_serves_garbage_collection, patched};
use super::request::Request;
use crate::derive::world::Placed;
use crate::input::audit_log::Event;
use crate::limits;
use crate::model::{Api, Key, Location, Object, RBAC_GROUP, Text};
use crate::rbac::stock;

/// The group, resource and kind of what an admission plugin authorizes by its body.
const ADMITTED: [(&str, &str, &str); 6] = [
    (
        "admissionregistration.k8s.io",
        "validatingadmissionpolicies",
        "ValidatingAdmissionPolicy",
    ),
    (
        "admissionregistration.k8s.io",
        "validatingadmissionpolicybindings",
        "ValidatingAdmissionPolicyBinding",
    ),
    (
        "admissionregistration.k8s.io",
        "mutatingadmissionpolicies",
        "MutatingAdmissionPolicy",
    ),
    (
        "admissionregistration.k8s.io",
        "mutatingadmissionpolicybindings",
        "MutatingAdmissionPolicyBinding",
    ),
    (
        "certificates.k8s.io",
        "clustertrustbundles",
        "ClusterTrustBundle",
    ),
    ("route.openshift.io", "routes", "Route"),
];

pub struct LoggedWrite {
    pub target: Placed,
    pub verb: Text,
    /// For a binding, its role at that moment.
    pub role: RoleState,
    pub location: Location,
}

#[derive(Clone)]
pub enum RoleState {
    Known(Arc<Object>),
    Absent,
    NotInLog,
}

#[derive(Default)]
pub struct Writes {
    pub all: Vec<LoggedWrite>,
    /// The roles and bindings whose content the log does not show.
    pub hidden: BTreeMap<Key, Location>,
    /// The resources of `ADMITTED` that were written without a whole body in the log.
    pub unexplained: BTreeMap<Text, Location>,
    /// The roles that were bound before the log first shows them, which is after a write.
    pub bound_before_seen: BTreeSet<Text>,
    stored: HashMap<Key, RoleState>,
    /// How each role was when the log first showed it.
    original: HashMap<Key, RoleState>,
    seen: HashSet<(Key, Text, String, Option<String>)>,
    bytes: usize,
}

impl Writes {
    pub fn add(&mut self, request: &Request, event: &Event<'_>, location: &Location) -> Result<()> {
        let permission = &request.permission;
        // With any other answer, the request ended before its body was judged.
        let was_judged = request
            .code
            .is_none_or(|code| code < 300 || code == 403 || code == 409);
        if !permission.subresource.is_empty() || !was_judged {
            return Ok(());
        }
        let Some(api) = api_of(request) else {
            return Ok(());
        };
        let key = key_of(request, &api);
        let takes_effect = request.has_succeeded() && !request.is_dry_run;
        match permission.verb.as_str() {
            "create" | "update" | "patch" => {}
            "delete" if takes_effect => return self.store(key, RoleState::Absent),
            _ => return Ok(()),
        }

        let content = match self.content(request, event, &key)? {
            Content::Whole(content) => content,
            Content::Untested => return Ok(()),
            // A refusal is reported as such.
            Content::Hidden if request.code == Some(403) => return Ok(()),
            Content::Hidden => return self.hide(key, &api, location),
        };
        let object = Arc::new(manifest(content, &api, &key)?);
        let key = object.key(&key.scope);
        let role = object
            .binding()
            .and_then(|binding| self.stored.get(&binding.role(&key.scope)))
            .map_or(RoleState::NotInLog, RoleState::clone);
        if takes_effect {
            let state = RoleState::Known(object.clone());
            let original = if request.has_created() {
                RoleState::Absent
            } else {
                state.clone()
            };
            self.original.entry(key.clone()).or_insert(original);
            self.store(key.clone(), state)?;
        }
        self.keep(LoggedWrite {
            target: Placed { object, api, key },
            verb: permission.verb.clone(),
            role,
            location: location.clone(),
        })
    }

    /// Keeps up with a role that the identity has written, since it may bind that role later.
    pub fn follow_another_user(&mut self, request: &Request, event: &Event<'_>) -> Result<()> {
        let Some(api) = api_of(request).filter(|_| request.has_succeeded() && !request.is_dry_run)
        else {
            return Ok(());
        };
        let key = key_of(request, &api);
        if !self.stored.contains_key(&key) {
            return Ok(());
        }
        let state = match request.permission.verb.as_str() {
            "create" | "update" | "patch" => match self.content(request, event, &key)? {
                Content::Whole(content) => {
                    RoleState::Known(Arc::new(manifest(content, &api, &key)?))
                }
                Content::Hidden => RoleState::NotInLog,
                Content::Untested => return Ok(()),
            },
            "delete" => RoleState::Absent,
            _ => return Ok(()),
        };
        self.store(key, state)
    }

    /// A binding may come before the first event that shows its role.
    pub fn finish(&mut self) {
        for write in &mut self.all {
            if let (RoleState::NotInLog, Some(binding)) =
                (&write.role, write.target.object.binding())
                && let Some(original) = self.original.get(&binding.role(&write.target.key.scope))
            {
                write.role = original.clone();
                if let RoleState::Known(role) = original {
                    self.bound_before_seen.insert(role.label());
                }
            }
        }
    }

    fn content(&self, request: &Request, event: &Event<'_>, key: &Key) -> Result<Content> {
        let parse = |body: &RawValue| serde_json::from_str::<Value>(body.get());
        let too_deep = |_| anyhow::anyhow!("the body is nested too deeply");
        let Some(body) = event
            .request_object
            .map(parse)
            .transpose()
            .map_err(too_deep)?
        else {
            return Ok(Content::Hidden);
        };
        let is_patch = request.permission.verb == "patch";
        if body.is_object() && (!is_patch || request.has_created()) {
            let is_new = request.permission.verb == "create" || request.has_created();
            let is_enough = key.group == RBAC_GROUP || is_new;
            return Ok(if is_enough {
                Content::Whole(body)
            } else {
                Content::Hidden
            });
        }
        if key.group != RBAC_GROUP || !is_patch {
            return Ok(Content::Hidden);
        }
        if only_serves_garbage_collection(&body) {
            return Ok(Content::Untested);
        }
        if let Some(answer) = event
            .response_object
            .map(parse)
            .transpose()
            .map_err(too_deep)?
            && answer["kind"] == key.kind.as_str()
        {
            return Ok(Content::Whole(answer));
        }
        let before = match self.stored.get(key) {
            Some(RoleState::Known(object)) => Some(object.body()),
            Some(RoleState::Absent | RoleState::NotInLog) | None => None,
        };
        Ok(patched(before, &body).map_or(Content::Hidden, Content::Whole))
    }

    fn hide(&mut self, key: Key, api: &Api, location: &Location) -> Result<()> {
        if api.group != RBAC_GROUP {
            let first = self.unexplained.entry(api.resource.clone());
            first.or_insert_with(|| location.clone());
            return Ok(());
        }
        self.hidden
            .entry(key.clone())
            .or_insert_with(|| location.clone());
        self.store(key, RoleState::NotInLog)
    }

    fn store(&mut self, key: Key, state: RoleState) -> Result<()> {
        self.stored.insert(key, state);
        self.check_size()
    }

    fn keep(&mut self, write: LoggedWrite) -> Result<()> {
        let role = match &write.role {
            RoleState::Known(role) => Some(role.json().to_owned()),
            RoleState::Absent => Some(String::new()),
            RoleState::NotInLog => None,
        };
        let content = write.target.object.json().to_owned();
        let bytes = content.len() + role.as_ref().map_or(0, String::len);
        if self
            .seen
            .insert((write.target.key.clone(), write.verb.clone(), content, role))
        {
            self.bytes += bytes;
            self.all.push(write);
        }
        self.check_size()
    }

    fn check_size(&self) -> Result<()> {
        ensure!(
            self.stored.len().max(self.all.len()) <= limits::AUDIT_WRITES
                && self.bytes <= limits::AUDIT_WRITE_BYTES,
            "the identity wrote more than the limit of {} different roles and bindings, or {} MB of them",
            limits::AUDIT_WRITES,
            limits::AUDIT_WRITE_BYTES / 1_000_000
        );
        Ok(())
    }
}

/// What a write leaves in its object.
enum Content {
    Whole(Value),
    /// The server skips the escalation test for this change.
    Untested,
    Hidden,
}

fn key_of(request: &Request, api: &Api) -> Key {
    let permission = &request.permission;
    let name = if permission.name.is_empty() {
        &request.object_name
    } else {
        &permission.name
    };
    Key::new(&api.group, &api.kind, &permission.scope, name)
}

fn api_of(request: &Request) -> Option<Arc<Api>> {
    let permission = &request.permission;
    if permission.group == RBAC_GROUP {
        return stock::CATALOG
            .resource(RBAC_GROUP, &permission.resource)
            .cloned();
    }
    let (group, resource, kind) = ADMITTED.into_iter().find(|(group, resource, _)| {
        permission.group == *group && permission.resource == *resource
    })?;
    Some(Arc::new(Api {
        group: group.into(),
        version: request.version.clone(),
        resource: resource.into(),
        kind: kind.into(),
        namespaced: !permission.scope.is_cluster(),
        subresources: Vec::new(),
    }))
}

/// The object with only what the server's checks read, so that writes which differ in nothing else count once.
fn manifest(mut content: Value, api: &Api, key: &Key) -> Result<Object> {
    let metadata = &content["metadata"];
    let mut kept = json!({"apiVersion": api.api_version(), "kind": api.kind, "metadata": {}});
    if let Some(prefix) = metadata["generateName"]
        .as_str()
        .filter(|_| key.name.is_empty())
    {
        kept["metadata"]["generateName"] = prefix.into();
    }
    let name = metadata["name"].as_str().filter(|_| key.name.is_empty());
    kept["metadata"]["name"] = name.unwrap_or(&key.name).into();
    for field in TESTED_FIELDS.into_iter().chain(["spec"]) {
        if !content[field].is_null() {
            kept[field] = content[field].take();
        }
    }
    Object::new(&kept).context("the request's body")
}
