//! Files, folders and rendered text to objects, in the order that they are written.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use walkdir::WalkDir;

use super::file::{display_name, read_text};
use super::yaml;
use crate::limits;
use crate::model::{Object, Text};

pub fn load(paths: &[PathBuf]) -> Result<Vec<Arc<Object>>> {
    let mut objects = Vec::new();
    let mut bytes: u64 = 0;
    for path in paths {
        let files = if path.is_dir() {
            files_in(path)?
        } else {
            vec![path.clone()]
        };
        let before = objects.len();
        bytes += files
            .iter()
            .filter_map(|file| file.metadata().ok())
            .map(|file| file.len())
            .sum::<u64>();
        let limit = limits::MANIFEST_BYTES;
        ensure!(
            bytes <= limit,
            "{}: the input is larger than the limit of {} MB",
            path.display(),
            limit / 1_000_000
        );
        for file in files {
            append(
                &mut objects,
                &read_text(&file, limit)?,
                &display_name(&file),
            )?;
        }
        ensure!(
            objects.len() > before,
            "{} holds no objects, so there is nothing to check",
            display_name(path)
        );
    }
    Ok(objects)
}

fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    ensure!(
        !folder.join("Chart.yaml").exists(),
        "{0} is a chart, not rendered manifests; check it with: rbac-preflight helm install NAME {0}",
        folder.display()
    );
    // Only `manifests` of an OLM bundle is installed.
    let is_bundle = folder.join("metadata").is_dir() && folder.join("manifests").is_dir();
    let folder = if is_bundle {
        folder.join("manifests")
    } else {
        folder.to_owned()
    };
    // A mounted ConfigMap holds each file again in a hidden folder.
    let visible = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.')
    };
    let mut files = Vec::new();
    for entry in WalkDir::new(&folder)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(visible)
    {
        let path = entry
            .with_context(|| format!("cannot read {}", folder.display()))?
            .into_path();
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        if path.is_file()
            && ["yaml", "yml", "json"]
                .iter()
                .any(|known| extension == *known)
        {
            files.push(path);
        }
    }
    Ok(files)
}

pub fn parse(text: &str, file: &Text) -> Result<Vec<Arc<Object>>> {
    let mut objects = Vec::new();
    append(&mut objects, text, file)?;
    Ok(objects)
}

fn append(objects: &mut Vec<Arc<Object>>, text: &str, file: &Text) -> Result<()> {
    yaml::check_separators(text, file)?;
    // A file in `crds/` may hold many documents under one comment.
    let mut chart_file: Option<Text> = None;
    for document in yaml::documents(text, file) {
        let document = document?;
        let mut comments = document
            .text
            .lines()
            .take_while(|line| line.starts_with('#') || line.trim().is_empty());
        if let Some(source) = comments.find_map(|line| line.strip_prefix("# Source: ")) {
            chart_file = Some(source.trim().into());
        }
        let location = document.location();
        for value in items(document.value) {
            let mut object = object(&value).with_context(|| location.to_string())?;
            object.location = Some(location.clone());
            object.chart_file.clone_from(&chart_file);
            objects.push(Arc::new(object));
            ensure!(
                objects.len() <= limits::OBJECTS,
                "{location}: more than the limit of {} objects",
                limits::OBJECTS
            );
        }
    }
    Ok(())
}

/// The objects in a document: none, itself, or those of a list.
pub fn items(mut document: Value) -> Vec<Value> {
    // Helm prints these two lines to its standard output before a chart from a registry.
    if let Some(fields) = document.as_object_mut() {
        fields.retain(|key, _| key != "Pulled" && key != "Digest");
    }
    if document.is_null() || document.as_object().is_some_and(serde_json::Map::is_empty) {
        return Vec::new();
    }
    let item_kind = document["kind"]
        .as_str()
        .and_then(|kind| kind.strip_suffix("List"))
        .map(Value::from);
    let is_list = |item_kind: &Value| match document.get("items") {
        Some(members) => members.is_array() || members.is_null(),
        None => item_kind == "",
    };
    let Some(item_kind) = item_kind.filter(is_list) else {
        return vec![document];
    };
    let Value::Array(members) = document["items"].take() else {
        return Vec::new();
    };
    let typed = |mut member: Value| {
        // The server leaves the kind out of a typed list's members.
        if let Some(fields) = member.as_object_mut() {
            fields.entry("kind").or_insert_with(|| item_kind.clone());
            fields
                .entry("apiVersion")
                .or_insert_with(|| document["apiVersion"].clone());
        }
        member
    };
    members.into_iter().map(typed).flat_map(items).collect()
}

fn object(value: &Value) -> Result<Object> {
    let object = Object::new(value)?;
    for field in ["name", "namespace"] {
        ensure!(
            !value["metadata"][field].is_number(),
            "{}: metadata.{field} is a number; quote it",
            object.label()
        );
    }
    ensure!(
        !(object.metadata.name.is_empty() && object.metadata.generate_name.is_empty()),
        "this {} has no metadata.name",
        object.kind
    );
    Ok(object)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_source_comment_covers_the_documents_after_it() {
        let text = "Pulled: r/c:1\nDigest: sha256:1\n---\n# Source: c/crds/a.yaml\n---\n\nkind: A\napiVersion: v1\n\
                    metadata: {name: a}\n";
        let objects = parse(text, &"f".into()).unwrap();
        assert_eq!(objects[0].chart_file.as_deref(), Some("c/crds/a.yaml"));
        assert_eq!(objects[0].location.as_ref().unwrap().line, 7);
    }

    #[test]
    fn a_document_that_is_no_object_is_an_error() {
        let error = parse("---\nreplicas: 2\n", &"f".into()).err().unwrap();
        assert_eq!(format!("{error:#}"), "f:2: this document has no kind");
    }
}
