//! Input files for a test.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;
use tempfile::{NamedTempFile, TempDir};

/// A path inside this repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A path inside the corpus of other people's charts and bundles.
pub fn corpus(path: &str) -> PathBuf {
    let root = std::env::var_os("RBAC_PREFLIGHT_CORPUS")
        .expect("RBAC_PREFLIGHT_CORPUS names the corpus folder");
    std::path::absolute(root).unwrap().join(path)
}

/// A temporary `.yaml` file, removed when dropped.
pub fn file(content: impl AsRef<[u8]>) -> NamedTempFile {
    let file = NamedTempFile::with_suffix(".yaml").unwrap();
    fs::write(file.path(), content).unwrap();
    file
}

/// A temporary folder, removed when dropped.
pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::with_prefix("rbac-preflight-").unwrap())
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Writes a file, with the folders above it, and returns its path.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }
}

/// The chart `demo`, whose one template is `templates/all.yaml`.
pub fn chart(template: &str) -> Folder {
    let chart = Folder::new();
    chart.write("Chart.yaml", "apiVersion: v2\nname: demo\nversion: 1.0.0\n");
    chart.write("templates/all.yaml", template);
    chart
}

/// The documents of a YAML stream, without the empty ones.
#[track_caller]
pub fn documents(yaml: &str) -> Vec<Value> {
    let all: Vec<Value> =
        serde_saphyr::from_multiple(yaml).unwrap_or_else(|error| panic!("{error}\n{yaml}"));
    all.into_iter()
        .filter(|document| !document.is_null())
        .collect()
}

/// Objects as one YAML stream.
pub fn yaml_stream<'a>(objects: impl IntoIterator<Item = &'a Value>) -> String {
    objects
        .into_iter()
        .map(|object| format!("---\n{}", serde_saphyr::to_string(object).unwrap()))
        .collect()
}
