//! Writes YAML.

use anyhow::{Result, anyhow};

pub fn write(value: &impl serde::Serialize) -> Result<String> {
    serde_saphyr::to_string(value).map_err(|error| anyhow!("cannot write YAML: {error}"))
}
