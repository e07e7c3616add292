//! Finds a template's files and reads its header.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::input::{read_text, yaml};
use crate::limits;
use crate::model::Text;
use crate::model::lenient::typed;

pub const BUILT_IN: [(&str, &str); 4] = [
    (
        "josdk",
        include_str!("../../../templates/josdk/template.yaml.j2"),
    ),
    (
        "kcp",
        include_str!("../../../templates/kcp/template.yaml.j2"),
    ),
    (
        "kiali",
        include_str!("../../../templates/kiali/template.yaml.j2"),
    ),
    (
        "kro",
        include_str!("../../../templates/kro/template.yaml.j2"),
    ),
];

const MAIN_FILE: &str = "template.yaml.j2";

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Header {
    pub description: String,
    pub operator: bool,
    pub account: Option<String>,
    pub defaults: Value,
}

#[derive(Clone)]
pub struct Template {
    pub name: Text,
    pub source: String,
    pub header: Header,
    /// The other files of its folder, by name.
    pub parts: Vec<(String, String)>,
}

impl Template {
    pub fn load(name_or_path: &str) -> Result<Self> {
        if let Some((name, source)) = BUILT_IN.iter().find(|(name, _)| *name == name_or_path) {
            return Self::new((*name).into(), (*source).into(), Vec::new());
        }
        let path = Path::new(name_or_path);
        let names = BUILT_IN.map(|(name, _)| name).join(", ");
        ensure!(
            path.exists() || path == "-",
            "{name_or_path} is no file, and no built-in template ({names})"
        );
        if !path.is_dir() {
            return Self::new(
                name_or_path.into(),
                read_text(path, limits::TEXT_BYTES)?,
                Vec::new(),
            );
        }
        let mut parts = Vec::new();
        for entry in fs::read_dir(path).with_context(|| format!("cannot read {name_or_path}"))? {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            if entry.path().is_file() && name != MAIN_FILE && name.ends_with(".j2") {
                parts.push((name, read_text(&entry.path(), limits::TEXT_BYTES)?));
            }
        }
        let main = path.join(MAIN_FILE);
        Self::new(
            main.to_string_lossy().into(),
            read_text(&main, limits::TEXT_BYTES)?,
            parts,
        )
    }

    fn new(name: Text, source: String, parts: Vec<(String, String)>) -> Result<Self> {
        let mut header = Header::default();
        if let Some(rest) = source.trim_start().strip_prefix("{#---") {
            let (text, _) = rest
                .split_once("---#}")
                .with_context(|| format!("{name}:1: the header has no ---#}}"))?;
            let fields: Option<Header> =
                typed(&yaml::single(text, &name)?).with_context(|| format!("{name}: header"))?;
            header = fields.unwrap_or_default();
        }
        if header.defaults.is_null() {
            header.defaults = Map::new().into();
        }
        ensure!(
            header.defaults.is_object(),
            "{name}: header: defaults must be a map"
        );
        Ok(Self {
            name,
            source,
            header,
            parts,
        })
    }
}
