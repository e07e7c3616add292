//! Reads kubeconfig files as client-go does. kube's own reader is stricter, and its errors may quote a token.

use std::path::{MAIN_SEPARATOR, Path, PathBuf};

use http::uri::InvalidUri;
use kube::config::{Kubeconfig, KubeconfigError};
use serde_json::Value;
use tower::BoxError;

use crate::input::{read_text, yaml};
use crate::limits;

/// What is wrong with the kubeconfig's files.
#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error(transparent)]
    Syntax(BoxError),
    #[error("{} does not have the shape of a kubeconfig (at {field})", file.display())]
    Shape { file: PathBuf, field: String },
    #[error("it has no user named {0}")]
    FindUser(String),
    #[error("its proxy-url is no URL")]
    ParseProxy(#[source] InvalidUri),
    #[error(transparent)]
    Other(#[from] KubeconfigError),
}

/// Each list of a kubeconfig, with the field that holds an entry's settings.
const LISTS: [(&str, &str); 3] = [
    ("clusters", "cluster"),
    ("users", "user"),
    ("contexts", "context"),
];
const PATHS: [&str; 4] = [
    "certificate-authority",
    "client-certificate",
    "client-key",
    "tokenFile",
];

/// Of two entries with one name, that of the earlier file wins.
pub fn merged(files: &[PathBuf]) -> Result<Kubeconfig, LoadError> {
    let mut kubeconfig = Kubeconfig::default();
    for file in files {
        kubeconfig = kubeconfig.merge(read(file)?)?;
    }
    Ok(kubeconfig)
}

fn read(file: &Path) -> Result<Kubeconfig, LoadError> {
    let text =
        read_text(file, limits::TEXT_BYTES).map_err(|error| LoadError::Syntax(error.into()))?;
    let mut document = Value::Null;
    for next in yaml::documents(&text, &file.to_string_lossy().into()) {
        document = next.map_err(|error| LoadError::Syntax(error.into()))?.value;
        // client-go reads no further.
        if !document.is_null() {
            break;
        }
    }
    if document.is_null() {
        return Ok(Kubeconfig::default());
    }

    remove_empty_fields(&mut document);
    let folder = file.parent().unwrap_or(file);
    for (list, field) in LISTS {
        let entries = document.get_mut(list).and_then(Value::as_array_mut);
        for entry in entries
            .into_iter()
            .flatten()
            .filter_map(Value::as_object_mut)
        {
            // An empty name is still a name, and kube requires one even of an entry that is never used.
            entry.entry("name").or_insert("".into());
            if let Some(Value::Object(settings)) = entry.get_mut(field) {
                if field == "context" {
                    settings.entry("cluster").or_insert("".into());
                    settings.entry("user").or_insert("".into());
                }
                for (name, value) in settings {
                    settle(name, value, folder);
                }
            }
        }
    }
    serde_path_to_error::deserialize(document).map_err(|error| LoadError::Shape {
        file: file.into(),
        field: error.path().to_string(),
    })
}

/// Go cannot tell an empty field from an absent one. An extension's content is for its own reader.
fn remove_empty_fields(value: &mut Value) {
    match value {
        Value::Object(fields) if !fields.contains_key("extension") => {
            fields.retain(|_, field| !field.is_null() && *field != "");
            fields.values_mut().for_each(remove_empty_fields);
        }
        Value::Array(items) => items.iter_mut().for_each(remove_empty_fields),
        _ => {}
    }
}

/// Unwraps base64, and starts a relative path at the kubeconfig's folder.
fn settle(name: &str, value: &mut Value, folder: &Path) {
    let resolve = |path: &mut String| *path = folder.join(&path).to_string_lossy().into();
    match value {
        Value::String(data) if name.ends_with("-data") => {
            data.retain(|character| !matches!(character, '\r' | '\n'))
        }
        Value::String(path) if PATHS.contains(&name) => resolve(path),
        Value::Object(plugin) if name == "exec" => {
            // A bare name is looked for on PATH.
            if let Some(Value::String(command)) = plugin.get_mut("command")
                && command.contains(MAIN_SEPARATOR)
            {
                resolve(command);
            }
        }
        _ => {}
    }
}
