//! The values that kubectl refuses, whatever is granted.

use std::sync::LazyLock;

use anyhow::{Result, ensure};
use regex::Regex;

use super::command::Verb;
use super::flags::Flags;
use crate::cli::pflag::boolean;
use crate::model::pattern;

const PLAIN_FORMATS: [&str; 4] = ["json", "kyaml", "name", "yaml"];

/// These take their template after `=`, or from `--template`.
const TEMPLATE_FORMATS: [&str; 7] = [
    "go-template",
    "go-template-file",
    "jsonpath",
    "jsonpath-as-json",
    "jsonpath-file",
    "template",
    "templatefile",
];

pub fn check(flags: &Flags, verb: Verb) -> Result<()> {
    for (flag, value) in &flags.0 {
        let is_one_of = |words: &[&str]| words.contains(&value.as_str()) || boolean(value).is_ok();
        let is_number = value.parse::<i64>().is_ok();
        let (is_valid, expected) = match flag.name {
            "cascade" => (
                is_one_of(&["background", "foreground", "orphan"]),
                "background, foreground or orphan",
            ),
            "validate" => (
                is_one_of(&["strict", "warn", "ignore"]),
                "strict, warn, ignore, true or false",
            ),
            "dry-run" => (is_one_of(&["none"]), "none, client or server"),
            "grace-period" | "v" => (is_number, "a number"),
            "timeout" | "log-flush-frequency" => (is_duration(value), "a duration, such as 30s"),
            "request-timeout" => (
                is_number || value.is_empty() || is_duration(value),
                "a duration, such as 30s",
            ),
            _ if flag.takes_argument => continue,
            _ => (is_one_of(&[]), "true or false"),
        };
        ensure!(is_valid, "--{} takes {expected}", flag.name);
    }
    ensure!(
        flags
            .text("output")
            .is_none_or(|output| is_format(output, verb, flags)),
        "kubectl refuses this --output; rbac-preflight's own -o goes before the word kubectl"
    );
    Ok(())
}

fn is_format(output: &str, verb: Verb, flags: &Flags) -> bool {
    if verb == Verb::Delete {
        return output == "name";
    }
    let (format, template) = output.split_once('=').unwrap_or((output, ""));
    let has_template = !template.is_empty() || flags.text("template").is_some();
    PLAIN_FORMATS.contains(&output.to_lowercase().as_str())
        || (TEMPLATE_FORMATS.contains(&format) && has_template)
}

/// As Go writes one.
fn is_duration(text: &str) -> bool {
    static DURATION: LazyLock<Regex> = LazyLock::new(|| {
        let expression = r"^[-+]?(0|(([0-9]+\.?[0-9]*|\.[0-9]+)(ns|us|µs|ms|s|m|h))+)$";
        pattern(expression)
    });
    DURATION.is_match(text)
}
