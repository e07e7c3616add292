//! Each object as the server last showed it in an answer, to anyone. Only this says what a later write changed.
//!
//! An object that is not kept here counts as never shown, which can make a need unknown and never drops one.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::bodies::{self, key_of, manifest};
use super::patch::GARBAGE_COLLECTION_FIELDS;
use super::request::Request;
use crate::input::audit_log::Event;
use crate::limits;
use crate::model::lenient::string;
use crate::model::{Api, Key, Object, Scope};

#[derive(Default)]
pub struct Shown {
    versions: HashMap<Key, Version>,
    bytes: usize,
}

pub struct Version {
    resource_version: Value,
    fingerprint: u64,
    /// As JSON text, which is far smaller than an `Object`.
    manifest: String,
}

impl Version {
    pub fn object(&self) -> Result<Object> {
        Object::new(&serde_json::from_str(&self.manifest)?)
    }

    /// Whether `after` differs at most in what serves garbage collection.
    pub fn is_like(&self, after: &Value) -> bool {
        self.fingerprint == fingerprint(after.clone())
    }
}

impl Shown {
    /// What a write with this body replaces, unless the body names a version that the log has not shown.
    pub fn before(&self, key: &Key, body: &Value) -> Option<&Version> {
        let named = &body["metadata"]["resourceVersion"];
        let last = self.versions.get(key);
        last.filter(|last| named.is_null() || *named == last.resource_version)
    }

    /// Takes in a request that took effect.
    pub fn follow(&mut self, request: &Request, event: &Event<'_>, api: &Api) -> Result<()> {
        let answer = event.response_object;
        match request.permission.verb.as_str() {
            "get" => answer.map_or(Ok(()), |answer| self.add_one(answer, api)),
            "list" => answer.map_or(Ok(()), |answer| self.add_list(answer, api)),
            "create" | "update" | "patch" => {
                self.forget(&key_of(request, api));
                answer.map_or(Ok(()), |answer| self.add_one(answer, api))
            }
            "delete" => {
                self.forget(&key_of(request, api));
                Ok(())
            }
            "deletecollection" => {
                *self = Self::default();
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// An answer of another kind is a table, or has only the metadata.
    fn add_one(&mut self, answer: &RawValue, api: &Api) -> Result<()> {
        let object = bodies::parse(answer)?;
        if object["kind"] == api.kind.as_str() {
            self.keep(object, api);
        }
        Ok(())
    }

    /// Parses one item at a time, since a list may have tens of megabytes.
    fn add_list(&mut self, answer: &RawValue, api: &Api) -> Result<()> {
        #[derive(Deserialize)]
        struct List<'a> {
            kind: String,
            #[serde(borrow)]
            items: Vec<&'a RawValue>,
        }
        if let Ok(list) = serde_json::from_str::<List<'_>>(answer.get())
            && list.kind.strip_suffix("List") == Some(&api.kind)
        {
            for item in list.items {
                self.keep(bodies::parse(item)?, api);
            }
        }
        Ok(())
    }

    fn keep(&mut self, object: Value, api: &Api) {
        let metadata = &object["metadata"];
        let Some(name) = metadata["name"].as_str() else {
            return;
        };
        let scope = Scope::from_field(string(&metadata["namespace"]));
        let key = Key::new(&api.group, &api.kind, &scope, name);
        self.forget(&key);
        if self.versions.len() >= limits::AUDIT_WRITES || self.bytes >= limits::AUDIT_WRITE_BYTES {
            return;
        }
        let version = Version {
            resource_version: metadata["resourceVersion"].as_str().into(),
            manifest: manifest(object.clone(), api, &key).to_string(),
            fingerprint: fingerprint(object),
        };
        self.bytes += version.manifest.len();
        self.versions.insert(key, version);
    }

    fn forget(&mut self, key: &Key) {
        if let Some(version) = self.versions.remove(key) {
            self.bytes -= version.manifest.len();
        }
    }
}

/// Covers what the server compares to tell whether a write only serves garbage collection. A list's items have no kind.
fn fingerprint(mut object: Value) -> u64 {
    if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
        for field in GARBAGE_COLLECTION_FIELDS
            .into_iter()
            .chain(["managedFields", "resourceVersion"])
        {
            metadata.remove(field);
        }
    }
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|name, _| name != "kind" && name != "apiVersion");
    }
    let mut hasher = DefaultHasher::new();
    object.hash(&mut hasher);
    hasher.finish()
}
