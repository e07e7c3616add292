//! Input as people and their tools write it, and input that is too big or makes no sense.

mod forms;
mod helm_line;
mod leaks;
mod limits;
mod values;

use serde_json::Value;

use crate::support::{Cmd, Run, file, preflight, text};

/// A check as someone who holds nothing, so that every need becomes a finding.
fn check(words: &str) -> Cmd {
    preflight("check --offline --as nobody -n demo").words(words)
}

fn check_manifests(manifests: impl AsRef<[u8]>) -> Cmd {
    check("--installer kubectl --manifests -").stdin(manifests)
}

fn check_template(template: impl AsRef<[u8]>) -> Cmd {
    check("--template /dev/stdin").stdin(template)
}

/// The values that a template sees after `add_values` has added its flags, or the run that refused them.
fn values_seen(add_values: impl FnOnce(Cmd) -> Cmd) -> Result<Value, Run> {
    let probe = file("findings: [{severity: warning, code: probe, message: ' {{ values }}'}]");
    let run = add_values(check("-o json --template").arg(probe.path())).run();
    match run.code {
        0 => Ok(serde_json::from_str(text(&run.report().finding("probe")["message"])).unwrap()),
        2 => Err(run),
        _ => panic!("{run}"),
    }
}

#[track_caller]
fn values_of(content: impl AsRef<[u8]>) -> Value {
    let values = file(content);
    values_seen(|check| check.arg("-f").arg(values.path())).unwrap_or_else(|run| panic!("{run}"))
}

/// Up to `at_most` of `parts`, drawn with replacement.
fn draw<'a>(random: &mut fastrand::Rng, parts: &[&'a str], at_most: usize) -> Vec<&'a str> {
    (0..random.usize(1..=at_most))
        .map(|_| *random.choice(parts).unwrap())
        .collect()
}
