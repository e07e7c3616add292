//! The folders under templates/, compiled into the program.

use anyhow::{Context, Result};

use super::files::{File, Files};

pub struct Folder {
    name: &'static str,
    pub main: &'static str,
    /// Each path inside the folder, with its text.
    others: &'static [(&'static str, &'static str)],
}

macro_rules! folder {
    ($name:literal, [$($path:literal),* $(,)?]) => {
        Folder {
            name: $name,
            main: folder!(@text $name, "template.yaml.j2"),
            others: &[$(($path, folder!(@text $name, $path))),*],
        }
    };
    (@text $name:literal, $path:literal) => {
        include_str!(concat!("../../../../templates/", $name, "/", $path))
    };
}

const FOLDERS: [Folder; 4] = [
    folder!("josdk", ["blocks.j2", "data/schema.yaml"]),
    folder!("kcp", ["blocks.j2", "data/schema.yaml", "input.j2"]),
    folder!(
        "kiali",
        [
            "blocks.j2",
            "data/default.yaml",
            "data/keys.yaml",
            "data/schema.yaml",
            "data/v1.73.yaml",
            "data/v2.11.yaml",
            "data/v2.17.yaml",
            "data/v2.22.yaml",
            "data/v2.27.yaml",
            "data/v2.4.yaml",
            "findings.j2",
            "input.j2",
            "installed.j2",
            "namespaces.j2",
            "openshift.j2",
            "operator.j2",
            "removal.j2",
            "settings.j2",
            "tolerated.j2"
        ]
    ),
    folder!(
        "kro",
        [
            "blocks.j2",
            "conditions.j2",
            "data/plurals.yaml",
            "data/schema.yaml",
            "input.j2",
            "plural.j2",
            "references.j2"
        ]
    ),
];

pub fn names() -> Vec<&'static str> {
    FOLDERS.iter().map(|folder| folder.name).collect()
}

pub fn find(name: &str) -> Result<&'static Folder> {
    let found = FOLDERS.iter().find(|folder| folder.name == name);
    found.with_context(|| {
        format!(
            "there is no built-in template {name}; there are {}",
            names().join(", ")
        )
    })
}

impl Folder {
    pub fn files(&self) -> Files {
        let file = |&(path, text): &(&str, &str)| {
            let name = format!("{}/{path}", self.name);
            (path.to_owned(), File::new(&name, text))
        };
        self.others.iter().map(file).collect()
    }
}
