//! The user's kuberc, which can give a flag such as `--server-side` another default.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use serde::Deserialize;

use super::command::Environment;
use super::flags::{self, Effect, Flags};
use crate::cli::pflag::Spelling;
use crate::input::{display_name, read_text, yaml};
use crate::limits;
use crate::source::kube_folder;

/// The aliases are the names that `v1alpha1` has for these fields.
#[derive(Deserialize)]
struct Preference {
    #[serde(alias = "overrides")]
    defaults: Option<Vec<CommandDefaults>>,
}

#[derive(Deserialize)]
struct CommandDefaults {
    command: String,
    #[serde(default, alias = "flags")]
    options: Vec<OptionDefault>,
}

#[derive(Deserialize)]
struct OptionDefault {
    name: String,
    default: String,
}

/// Adds the defaults for `verb` that the command line leaves open, and returns a note on each that matters.
pub fn add_defaults(
    flags: &mut Flags,
    verb: &str,
    environment: Environment<'_>,
) -> Result<Vec<String>> {
    let Some(path) = path(flags, environment) else {
        return Ok(Vec::new());
    };
    let file = display_name(&path);
    let mut notes = Vec::new();
    let all = read(&path)?.into_iter();
    for option in all
        .filter(|all| all.command == verb)
        .flat_map(|all| all.options)
    {
        let flag = flags::find(Spelling::Long(&option.name)).with_context(|| file.clone())?;
        if flags.last(flag.name).is_some() {
            continue;
        }
        if !matches!(flag.effect, Effect::Harmless) {
            notes.push(format!("{file} sets --{} for kubectl {verb}", flag.name));
        }
        flags.0.push((flag, option.default));
    }
    Ok(notes)
}

fn path(flags: &Flags, environment: Environment<'_>) -> Option<PathBuf> {
    let variable = environment("KUBERC").filter(|path| !path.is_empty());
    let is_disabled =
        environment("KUBECTL_KUBERC").is_some_and(|on| on.eq_ignore_ascii_case("false"));
    if is_disabled || variable.as_deref() == Some("off") {
        return None;
    }
    if let Some(named) = flags.text("kuberc").or(variable.as_deref()) {
        return Some(named.into());
    }
    let default = kube_folder()?.join("kuberc");
    default.exists().then_some(default)
}

/// kubectl takes the first document that is a Preference.
fn read(path: &Path) -> Result<Vec<CommandDefaults>> {
    let (text, file) = (read_text(path, limits::TEXT_BYTES)?, display_name(path));
    for document in yaml::documents(&text, &file) {
        let value = document?.value;
        if value["kind"] == "Preference" {
            let preference = Preference::deserialize(&value).map_err(|_| {
                anyhow!(
                    "{file} does not have the shape of a kuberc; each default is a quoted string"
                )
            })?;
            return Ok(preference.defaults.unwrap_or_default());
        }
    }
    Ok(Vec::new())
}
