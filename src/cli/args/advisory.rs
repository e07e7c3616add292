//! `--advisory`: which failures still exit 0.

use std::env;
use std::ffi::OsString;

use super::Cli;

pub const ADVISORY_VARIABLE: &str = "RBAC_PREFLIGHT_ADVISORY";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Advisory {
    Off,
    /// Any verdict.
    Verdict,
    /// Bad flags and input too.
    Always,
}

impl Advisory {
    pub(super) fn parse(text: &str) -> Result<Self, &'static str> {
        match text.to_ascii_lowercase().as_str() {
            "always" => Ok(Self::Always),
            "true" | "t" | "yes" | "y" | "on" | "1" => Ok(Self::Verdict),
            "false" | "f" | "no" | "n" | "off" | "0" | "" => Ok(Self::Off),
            _ => Err("it takes always, true or false"),
        }
    }

    /// What a command line asks for, even one that does not parse.
    pub fn among(words: &[OsString]) -> Option<Self> {
        let mut words = words.iter().filter_map(|word| word.to_str());
        words.find_map(|word| match word.strip_prefix("--advisory")? {
            "" => Some(Self::Verdict),
            rest => Self::parse(rest.strip_prefix('=')?).ok(),
        })
    }

    pub fn of_environment() -> Self {
        let value = env::var(ADVISORY_VARIABLE).unwrap_or_default();
        Self::parse(&value).unwrap_or(Self::Off)
    }
}

/// Whether a command line that does not parse is that of a command which `--advisory` applies to.
pub fn names_a_check(words: &[OsString]) -> bool {
    let command = Cli::find_command(words).map(|index| &words[index]);
    command.is_some_and(|word| word == "check" || word == "helm" || word == "kubectl")
}
