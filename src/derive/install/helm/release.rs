//! Helm's release records: reading them, and the requests that keep them.

use std::collections::HashMap;
use std::io::Read as _;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;

use crate::derive::install::knowledge::{Cluster, Knowledge};
use crate::derive::install::options::{Driver, Options};
use crate::derive::world::World;
use crate::input::manifests;
use crate::limits;
use crate::model::lenient::or_default;
use crate::model::{Access, Api, Object, Permission, Query, Read, Reader, Requirement, Text};
use crate::model::{Key, RBAC_GROUP, Removal, Scope};
use crate::rbac::binding::rbac_key;
use crate::rbac::grant::is_dns_name;

pub const NAME_RULE: &str = "the name of a release has at most 53 lower-case letters, digits, hyphens and dots, \
                             with no hyphen or dot at either end or beside a dot";

pub fn is_valid_name(name: &str) -> bool {
    name.len() <= 53 && name.split('.').all(is_dns_name)
}

/// A release as Helm stores it.
#[derive(Deserialize)]
struct Record {
    #[serde(default)]
    namespace: Text,
    #[serde(default)]
    manifest: String,
    #[serde(default, deserialize_with = "or_default")]
    hooks: Vec<Hook>,
    #[serde(default)]
    apply_method: Text,
}

#[derive(Deserialize)]
struct Hook {
    path: String,
    manifest: String,
}

impl Record {
    fn unpack(zipped: &[u8]) -> Option<Self> {
        let mut json = Vec::new();
        flate2::read::GzDecoder::new(zipped)
            .take(limits::MANIFEST_BYTES)
            .read_to_end(&mut json)
            .ok()?;
        serde_json::from_slice(&json).ok()
    }

    fn text(&self) -> String {
        let hooks = self
            .hooks
            .iter()
            .map(|hook| format!("\n---\n# Source: {}\n{}", hook.path, hook.manifest));
        std::iter::once(self.manifest.clone())
            .chain(hooks)
            .collect()
    }
}

pub struct Contents {
    pub objects: Vec<Arc<Object>>,
    pub server_side: bool,
}

#[derive(Clone)]
pub struct Revision {
    pub number: u32,
    pub status: Text,
    stored: Arc<Object>,
}

pub struct Storage {
    release: Text,
    driver: Driver,
    namespace: Option<Text>,
    decoded: Mutex<HashMap<u32, Arc<Contents>>>,
}

impl Storage {
    pub fn new(options: &Options) -> Self {
        Self {
            release: options.release.clone(),
            driver: options.driver,
            namespace: options.storage_namespace.clone(),
            decoded: Mutex::default(),
        }
    }

    /// Where the records of a release in namespace `home` are.
    pub fn namespace<'a>(&'a self, home: &'a str) -> &'a str {
        self.namespace.as_deref().unwrap_or(home)
    }

    pub fn api(&self) -> Api {
        let (kind, resource) = match self.driver {
            Driver::Secret => ("Secret", "secrets"),
            Driver::ConfigMap => ("ConfigMap", "configmaps"),
        };
        Api {
            version: "v1".into(),
            kind: kind.into(),
            resource: resource.into(),
            namespaced: true,
            ..Api::default()
        }
    }

    pub fn reason(&self) -> String {
        format!("Helm keeps the release in a {}", self.api().kind)
    }

    pub fn on_all(&self, verb: &str, namespace: &str) -> Permission {
        Access::new(verb, "", &self.api().resource).within(&Scope::of(self.namespace(namespace)))
    }

    /// A request for one revision's record, whose number or release may not be known.
    pub fn on_revision(&self, verb: &str, namespace: &str, number: Option<u32>) -> Requirement {
        let any = self.on_all(verb, namespace);
        match number.filter(|_| !self.release.is_empty()) {
            Some(number) => {
                let name = format!("sh.helm.release.v1.{}.v{number}", self.release);
                Requirement::Allowed(
                    Access::clone(&any)
                        .named(&name)
                        .within(&Scope::of(self.namespace(namespace))),
                )
            }
            None => Requirement::ForSomeName(Box::new(Requirement::Allowed(any))),
        }
    }

    pub fn query(&self, namespace: &str, metadata_only: bool) -> Query {
        let selector = format!("owner=helm,name={}", self.release).into();
        Query {
            selector,
            metadata_only,
            reader: Reader::Anyone,
            ..Query::new(&self.api(), &Scope::of(self.namespace(namespace)), "")
        }
    }

    /// The revisions from the oldest; absent if there are none.
    pub(super) fn history(
        &self,
        knowledge: Knowledge,
        world: &World<'_>,
        with_contents: bool,
    ) -> Read<Vec<Revision>> {
        if self.release.is_empty() || knowledge.cluster != Cluster::Live {
            return Read::Forbidden;
        }
        let stored = world
            .facts
            .read(self.query(&world.namespace, !with_contents));
        stored.and_then(|stored| {
            let all = revisions(&stored);
            if all.is_empty() {
                Read::Absent
            } else {
                Read::Found(all)
            }
        })
    }

    pub fn contents(&self, revision: &Revision) -> Result<Arc<Contents>> {
        let mut decoded = self.decoded.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(contents) = decoded.get(&revision.number) {
            return Ok(contents.clone());
        }
        let name = format!("revision {} of release {}", revision.number, self.release);
        let record = self
            .decode(&revision.stored)
            .with_context(|| format!("the stored {name} is damaged"))?;
        // The parser's error could quote a stored value.
        let Ok(objects) = manifests::parse(&record.text(), &name.as_str().into()) else {
            bail!("the manifests of the stored {name} cannot be read");
        };
        let contents = Arc::new(Contents {
            objects,
            server_side: record.apply_method == "ssa",
        });
        Ok(decoded.entry(revision.number).or_insert(contents).clone())
    }

    /// Errors are dropped for a plain cause: they could quote the release's values.
    fn decode(&self, stored: &Object) -> Option<Record> {
        let mut data = BASE64_STANDARD
            .decode(stored.body()["data"]["release"].as_str()?)
            .ok()?;
        if self.driver == Driver::Secret {
            data = BASE64_STANDARD.decode(data).ok()?;
        }
        Record::unpack(&data)
    }
}

/// The roles and bindings in a record that an upgrade deletes unless it renders them. None if the record is damaged.
pub fn removable_rbac(encoded: &str) -> Option<Vec<Key>> {
    let record = Record::unpack(&BASE64_STANDARD.decode(encoded.trim()).ok()?)?;
    let mut objects = manifests::parse(&record.manifest, &Text::default()).ok()?;
    objects
        .retain(|object| object.group() == RBAC_GROUP && !object.is_kept_by_helm(Removal::Upgrade));
    Some(
        objects
            .iter()
            .map(|object| rbac_key(object, &record.namespace))
            .collect(),
    )
}

pub fn revisions(stored: &[Arc<Object>]) -> Vec<Revision> {
    let revision = |stored: &Arc<Object>| {
        let labels = &stored.metadata.labels;
        Some(Revision {
            number: labels.get("version")?.parse().ok()?,
            status: labels.get("status")?.into(),
            stored: stored.clone(),
        })
    };
    let mut revisions: Vec<Revision> = stored.iter().filter_map(revision).collect();
    revisions.sort_by_key(|revision| revision.number);
    revisions
}
