//! `--advisory`: which failures still exit 0.

use std::env;
use std::ffi::OsString;

use clap::CommandFactory;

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
    let program = Cli::command();
    let takes_a_value = |word: &str| {
        program.get_arguments().any(|flag| {
            let is_named = flag
                .get_long()
                .is_some_and(|long| word == format!("--{long}"))
                || flag
                    .get_short()
                    .is_some_and(|short| word == format!("-{short}"));
            is_named && flag.get_action().takes_values() && !flag.is_require_equals_set()
        })
    };
    let command = words.windows(2).find_map(|pair| {
        let is_a_value = pair[0].to_str().is_some_and(takes_a_value);
        program.find_subcommand(&pair[1]).filter(|_| !is_a_value)
    });
    command.is_some_and(|command| matches!(command.get_name(), "check" | "helm" | "kubectl"))
}
