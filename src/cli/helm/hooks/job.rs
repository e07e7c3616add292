//! A hook's Job and the files that its pod would see. Nothing here touches this machine's files.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::cli::helm::planned::Planned;
use crate::derive::template::Template;
use crate::input::manifests;
use crate::model::{Key, Object, Scope, Text};

const PROGRAM: &str = env!("CARGO_PKG_NAME");
const MOUNT: &str = "/input";

pub struct Job<'a> {
    pub object: &'a Object,
    /// What its pod runs as.
    pub account: Key,
    /// Its command line, the program's name included.
    pub words: Vec<OsString>,
    /// The Secret that is mounted, or null.
    secret: Value,
}

pub fn is_ours(object: &Object) -> bool {
    let name = object.metadata.labels.get("app.kubernetes.io/name");
    name.is_some_and(|name| name == PROGRAM)
}

fn named<'a>(list: &'a Value, name: &str) -> Option<&'a Value> {
    list.as_array()?.iter().find(|item| item["name"] == name)
}

impl<'a> Job<'a> {
    /// None for any other object than the Job of an rbac-preflight hook.
    pub fn of(object: &'a Object, planned: &Planned<'_>) -> Option<Self> {
        if !object.is("batch", "Job") || !is_ours(object) {
            return None;
        }
        let pod = object.pod_spec();
        let arguments = named(&pod["containers"], "check")?["args"].as_array()?;
        let mut words = vec![PROGRAM.into()];
        words.extend(
            arguments
                .iter()
                .filter_map(Value::as_str)
                .map(OsString::from),
        );

        let namespace = object.namespace_or(planned.namespace);
        let volume = named(&pod["volumes"], "input").unwrap_or(&Value::Null);
        let secret = planned.objects.iter().find(|other| {
            other.is("", "Secret")
                && volume["secret"]["secretName"] == other.metadata.name.as_str()
                && other.namespace_or(planned.namespace) == namespace
        });
        Some(Self {
            object,
            account: Key::service_account(&Scope::of(namespace), &object.pod_template()?.account),
            words,
            secret: secret.map(|secret| secret.body()).unwrap_or_default(),
        })
    }

    pub fn file(&self, path: &Path) -> Result<String> {
        let find = || {
            let key = path.strip_prefix(MOUNT).ok()?.to_str()?;
            if let Some(text) = self.secret["stringData"][key].as_str() {
                return Some(text.to_owned());
            }
            let bytes = BASE64_STANDARD.decode(self.secret["data"][key].as_str()?);
            String::from_utf8(bytes.ok()?).ok()
        };
        find().with_context(|| format!("its pod has no file {}", path.display()))
    }

    pub fn template(&self, name: &str) -> Result<Template> {
        if name.contains('/') {
            Template::from_source("customTemplate", &self.file(Path::new(name))?)
        } else {
            Template::built_in(name)
        }
    }

    pub fn objects(&self, paths: &[PathBuf]) -> Result<Vec<Arc<Object>>> {
        let mut objects = Vec::new();
        for path in paths {
            // The parser's error may quote a rendered field.
            let parsed = manifests::parse(&self.file(path)?, &Text::default())
                .ok()
                .with_context(|| format!("{} holds an invalid object", path.display()))?;
            ensure!(!parsed.is_empty(), "{} holds no objects", path.display());
            objects.extend(parsed);
        }
        manifests::forget_lines(&mut objects);
        Ok(objects)
    }
}
