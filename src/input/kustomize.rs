//! A folder that kustomize must build before its objects are known.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::file::{display_name, read_text};
use super::yaml;
use crate::limits;

const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// Where kustomize looks for a folder's file.
pub fn files_in(folder: &Path) -> [PathBuf; 3] {
    FILE_NAMES.map(|name| folder.join(name))
}

pub fn refuse<'a>(files: impl IntoIterator<Item = &'a PathBuf>) -> Result<()> {
    if let Some(file) = files.into_iter().find(|file| is_kustomization(file)) {
        let folder = file.parent().filter(|folder| *folder != "");
        bail!(
            "{} is an input of kustomize, not a manifest; check it with: rbac-preflight kubectl apply -k {1}, or give \
             what `kubectl kustomize {1}` prints",
            file.display(),
            folder.unwrap_or(Path::new(".")).display()
        );
    }
    Ok(())
}

/// kustomize's file requires no apiVersion, and Flux has a resource that is often kept under the same name. A file
/// that cannot be read is left to the reader of manifests, which says why.
fn is_kustomization(file: &Path) -> bool {
    let is_kustomizes = |text: String| {
        let name = display_name(file);
        yaml::documents(&text, &name).flatten().any(|document| {
            let api_version = document.value["apiVersion"].as_str();
            document.value.is_object()
                && api_version.is_none_or(|version| version.starts_with("kustomize.config.k8s.io/"))
        })
    };
    FILE_NAMES.iter().any(|name| file.ends_with(name))
        && file.is_file()
        && read_text(file, limits::TEXT_BYTES).is_ok_and(is_kustomizes)
}
