//! Files, folders and rendered text to objects, in the order that they are written.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::Value;

use super::file::{display_name, read_text};
use super::folder::{self, Folder};
use super::source_comments::SourceComments;
use super::{kustomize, list, strings, yaml};
use crate::limits;
use crate::model::{ListOrigin, Location, Object, Text, lenient, split_api_version};

pub fn load(paths: &[PathBuf]) -> Result<Vec<Arc<Object>>> {
    let mut objects = Vec::new();
    let mut bytes_read = 0;
    for path in paths {
        let Folder { files, is_bundle } = if path.is_dir() {
            folder::list(path)?
        } else {
            Folder {
                files: vec![path.clone()],
                is_bundle: false,
            }
        };
        kustomize::refuse(kustomize::files_in(path).iter().chain(&files))?;
        let before = objects.len();
        append_files(&mut objects, &files, &mut bytes_read, &display_name(path))?;
        ensure!(
            objects.len() > before,
            "{} holds no objects, so there is nothing to check",
            display_name(path)
        );
        for object in &mut objects[before..] {
            object.in_bundle = is_bundle;
        }
    }
    Ok(objects.into_iter().map(Arc::new).collect())
}

/// Exactly these files, of which any may be empty.
pub fn load_files(files: &[PathBuf]) -> Result<Vec<Arc<Object>>> {
    let mut objects = Vec::new();
    kustomize::refuse(files)?;
    append_files(&mut objects, files, &mut 0, "-f")?;
    Ok(objects.into_iter().map(Arc::new).collect())
}

fn append_files(
    objects: &mut Vec<Object>,
    files: &[PathBuf],
    bytes_read: &mut u64,
    origin: &str,
) -> Result<()> {
    let check_size = |bytes: u64| {
        let megabytes = limits::MANIFEST_BYTES / 1_000_000;
        ensure!(
            bytes <= limits::MANIFEST_BYTES,
            "{origin}: the input is larger than the limit of {megabytes} MB"
        );
        Ok(())
    };
    // Files say their size beforehand; a pipe is counted once it is read.
    let sizes = files.iter().filter_map(|file| file.metadata().ok());
    check_size(*bytes_read + sizes.map(|metadata| metadata.len()).sum::<u64>())?;
    for file in files {
        let text = read_text(file, limits::MANIFEST_BYTES)?;
        *bytes_read += text.len() as u64;
        check_size(*bytes_read)?;
        append(objects, &text, &display_name(file))?;
    }
    Ok(())
}

pub fn parse(text: &str, file: &Text) -> Result<Vec<Arc<Object>>> {
    let mut objects = Vec::new();
    append(&mut objects, text, file)?;
    Ok(objects.into_iter().map(Arc::new).collect())
}

/// For text that a program wrote, whose lines mean nothing to a user.
pub fn forget_lines(objects: &mut [Arc<Object>]) {
    for object in objects {
        Arc::make_mut(object).location = None;
    }
}

fn append(objects: &mut Vec<Object>, text: &str, file: &Text) -> Result<()> {
    yaml::check_separators(text, file)?;
    let mut comments = SourceComments::default();
    for contents in yaml::map_documents(text, file, Contents::of) {
        let (contents, first) = (contents??, objects.len());
        objects.extend(contents.objects);
        if let Some(location) = objects
            .get(limits::OBJECTS)
            .and_then(|last| last.location.as_ref())
        {
            bail!(
                "{location}: more than the limit of {} objects",
                limits::OBJECTS
            );
        }
        comments.apply(contents.source, objects, first);
    }
    Ok(())
}

/// What one document holds.
struct Contents {
    objects: Vec<Object>,
    /// The file that Helm's comment names.
    source: Option<Text>,
}

impl Contents {
    fn of(document: yaml::Document<'_>) -> Result<Self> {
        let location = document.location();
        let source = document
            .preamble()
            .find_map(|line| line.strip_prefix("# Source: "));
        let source = source.map(|path| Text::from(path.trim()));
        let mut objects = Vec::with_capacity(1);
        if !document.value.is_null() && !is_pull_report(&document.value) {
            add(&mut objects, document.value, &location, None)
                .with_context(|| location.to_string())?;
        }
        if let [crd] = objects.as_mut_slice() {
            crd.unread_schemas = document.unread_schemas.map(Arc::new);
        }
        Ok(Self { objects, source })
    }
}

/// Helm prints these two lines to its standard output before a chart from a registry.
fn is_pull_report(document: &Value) -> bool {
    let keys = ["Pulled", "Digest"];
    document.as_object().is_some_and(|fields| {
        fields.contains_key("Pulled") && fields.keys().all(|key| keys.contains(&key.as_str()))
    })
}

/// Adds an object, or each object in a list.
fn add(
    objects: &mut Vec<Object>,
    mut value: Value,
    location: &Location,
    outer_list: Option<&Arc<ListOrigin>>,
) -> Result<()> {
    if list::is_list(&value) {
        let origin = match outer_list {
            Some(origin) => origin.clone(),
            None => Arc::new(list_origin(&value, location)?),
        };
        for (index, item) in list::take_items(&mut value)?.into_iter().enumerate() {
            add(objects, item, location, Some(&origin))
                .with_context(|| format!("items[{index}]"))?;
        }
        return Ok(());
    }
    let mut object = object(&value)?;
    object.location = Some(location.clone());
    object.list = outer_list.cloned();
    objects.push(object);
    Ok(())
}

fn list_origin(list: &Value, location: &Location) -> Result<ListOrigin> {
    let kind = list["kind"].as_str().context("this list has no kind")?;
    let annotations = lenient::labels(&list["metadata"]["annotations"])
        .map_err(|_| anyhow!("the annotations of this {kind} are no map"))?;
    Ok(ListOrigin {
        api_version: list["apiVersion"]
            .as_str()
            .with_context(|| format!("this {kind} has no apiVersion"))?
            .into(),
        kind: kind.into(),
        annotations,
        location: location.clone(),
    })
}

fn object(value: &Value) -> Result<Object> {
    let (group, _) = split_api_version(lenient::string(&value["apiVersion"]));
    ensure!(
        group != "kustomize.config.k8s.io",
        "this is an input of kustomize, not a manifest; give what `kubectl kustomize` prints"
    );
    let object = Object::new(value)?;
    strings::check(&object, value).with_context(|| object.label())?;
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

    fn error(text: &str) -> String {
        format!("{:#}", parse(text, &"f".into()).err().unwrap())
    }

    #[test]
    fn a_document_that_is_no_object_is_an_error() {
        assert_eq!(
            error("---\nreplicas: 2\n"),
            "f:2: this document has no kind"
        );
        assert_eq!(
            error("Pulled: a\nDigest: b\nreplicas: 2"),
            "f:1: this document has no kind"
        );
        assert_eq!(
            error("{apiVersion: v1, kind: List, items: [null]}"),
            "f:1: items[0]: this document is not a Kubernetes object"
        );
    }

    #[test]
    fn a_bundle_gives_only_its_manifests() {
        let bundle = tempfile::tempdir().unwrap();
        let secret = "{apiVersion: v1, kind: Secret, metadata: {name: a}}";
        for (name, content) in [
            ("manifests/a.yaml", secret),
            ("manifests/.hidden.yaml", secret),
            ("tests/a.yaml", secret),
            (
                "metadata/annotations.yaml",
                "annotations: {operators.operatorframework.io.bundle.package.v1: a}",
            ),
        ] {
            let path = bundle.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, content).unwrap();
        }
        let objects = load(&[bundle.path().into(), bundle.path().join("tests")]).unwrap();
        let in_bundle: Vec<bool> = objects.iter().map(|object| object.in_bundle).collect();
        assert_eq!(in_bundle, [true, false]);
    }

    #[test]
    fn an_item_knows_its_outermost_list() {
        let text = "---\napiVersion: v1\nkind: List\nmetadata: {annotations: {a: b}}\n\
                    items: [{apiVersion: v1, kind: SecretList, items: [{metadata: {name: s}}]}]\n\
                    ---\n{apiVersion: v1, kind: Secret, metadata: {name: t}}";
        let objects = parse(text, &"f".into()).unwrap();
        let list = objects[0].list.as_ref().unwrap();
        assert_eq!(objects[0].label(), "Secret/s");
        assert_eq!((list.kind.as_str(), list.location.line), ("List", 2));
        assert_eq!(list.annotations["a"], "b");
        assert!(objects[1].list.is_none());
    }
}
