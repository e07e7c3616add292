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
use crate::model::lenient::items;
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
    items(list).iter().find(|item| item["name"] == name)
}

fn command_line(container: &Value) -> Result<Vec<OsString>, &'static str> {
    let is_ours = |variable: &Value| {
        variable["name"]
            .as_str()
            .is_some_and(|name| name.starts_with("RBAC_PREFLIGHT_"))
    };
    if items(&container["env"]).iter().any(is_ours) || !items(&container["envFrom"]).is_empty() {
        return Err("its container's variables may set flags");
    }
    let arguments = match items(&container["command"]).split_first() {
        None => &[],
        Some((program, rest))
            if program
                .as_str()
                .is_some_and(|path| Path::new(path).ends_with(PROGRAM)) =>
        {
            rest
        }
        Some(_) => return Err("its container runs another program"),
    };
    let mut words = vec![PROGRAM.into()];
    for word in arguments.iter().chain(items(&container["args"])) {
        words.push(
            word.as_str()
                .ok_or("one of its arguments is no string")?
                .into(),
        );
    }
    Ok(words)
}

impl<'a> Job<'a> {
    /// The error says why its command line is not known.
    pub fn of(object: &'a Object, planned: &Planned<'_>) -> Result<Self, &'static str> {
        let pod = object.pod_spec();
        let container = match items(&pod["containers"]) {
            [only] => only,
            _ => {
                named(&pod["containers"], "check").ok_or("its pod has no container named check")?
            }
        };
        let words = command_line(container)?;
        let template = object.pod_template().ok_or("it has no pod")?;

        let namespace = object.namespace_or(planned.namespace);
        let volume = named(&pod["volumes"], "input").unwrap_or(&Value::Null);
        let secret = planned.objects.iter().find(|other| {
            other.is("", "Secret")
                && volume["secret"]["secretName"] == other.metadata.name.as_str()
                && other.namespace_or(planned.namespace) == namespace
        });
        Ok(Self {
            object,
            account: Key::service_account(&Scope::of(namespace), &template.account),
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
