//! The files that a folder of manifests stands for: those that `kubectl apply --recursive` reads, or OLM.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use walkdir::{DirEntry, WalkDir};

use super::file::{display_name, read_text};
use super::yaml;
use crate::limits;

const EXTENSIONS: [&str; 3] = [".yaml", ".yml", ".json"];

pub struct Folder {
    pub files: Vec<PathBuf>,
    pub is_bundle: bool,
}

pub fn list(folder: &Path) -> Result<Folder> {
    ensure!(
        !folder.join("Chart.yaml").exists(),
        "{0} is a chart, not rendered manifests; check it with: rbac-preflight helm install NAME {0}",
        folder.display()
    );
    let is_bundle = is_bundle(folder)?;
    let files = if is_bundle {
        // OLM installs only these, and skips the hidden ones.
        walk(&folder.join("manifests"), |entry| !name_begins(entry, "."))?
    } else {
        walk(folder, |entry| !is_kubelets_copy(entry))?
    };
    for file in &files {
        ensure!(
            is_bundle || has_extension(&file.to_string_lossy()),
            "kubectl skips {}, whose extension has capitals; rename it, or give it by its own path",
            file.display()
        );
    }
    Ok(Folder { files, is_bundle })
}

/// OLM knows a bundle by the annotations in a file under `metadata`.
fn is_bundle(folder: &Path) -> Result<bool> {
    let metadata = folder.join("metadata");
    if !metadata.is_dir() || !folder.join("manifests").is_dir() {
        return Ok(false);
    }
    for file in walk(&metadata, |entry| !name_begins(entry, "."))? {
        let text = read_text(&file, limits::MANIFEST_BYTES)?;
        for document in yaml::documents(&text, &display_name(&file)) {
            let value = document?.value;
            let mut annotations = value["annotations"].as_object().into_iter().flatten();
            if annotations.any(|(key, _)| key.starts_with("operators.operatorframework.io.bundle."))
            {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

fn name_begins(entry: &DirEntry, prefix: &str) -> bool {
    entry.file_name().to_string_lossy().starts_with(prefix)
}

/// A mounted ConfigMap has each file again under `..data`, and in the dated folder that this links to.
fn is_kubelets_copy(entry: &DirEntry) -> bool {
    name_begins(entry, "..") && entry.path().with_file_name("..data").is_dir()
}

pub fn has_extension(path: &str) -> bool {
    EXTENSIONS.iter().any(|extension| path.ends_with(extension))
}

fn is_manifest(path: &Path) -> bool {
    has_extension(&path.to_string_lossy().to_ascii_lowercase())
}

fn walk(folder: &Path, is_wanted: impl Fn(&DirEntry) -> bool) -> Result<Vec<PathBuf>> {
    let walker = WalkDir::new(folder).follow_links(true).sort_by_file_name();
    let mut files = Vec::new();
    for entry in walker
        .into_iter()
        .filter_entry(|entry| entry.depth() == 0 || is_wanted(entry))
    {
        let is_dangling = |path: &Path| path.is_symlink() && !path.exists() && !is_manifest(path);
        if entry
            .as_ref()
            .is_err_and(|error| error.path().is_some_and(is_dangling))
        {
            continue;
        }
        let entry = entry.with_context(|| format!("cannot read {}", folder.display()))?;
        if !entry.file_type().is_dir() && is_manifest(entry.path()) {
            files.push(entry.into_path());
        }
    }
    Ok(files)
}
