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
    folder!("josdk", []),
    folder!("kcp", []),
    folder!("kiali", []),
    folder!("kro", []),
];

pub const BUILT_IN: [(&str, &str); 4] = [
    (FOLDERS[0].name, FOLDERS[0].main),
    (FOLDERS[1].name, FOLDERS[1].main),
    (FOLDERS[2].name, FOLDERS[2].main),
    (FOLDERS[3].name, FOLDERS[3].main),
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
