//! The template engine and the built-in templates, with no cluster.

mod engine;
mod kiali;
mod kro;
mod refusals;
mod released;
mod schema;
mod slips;

use crate::support::{Cmd, preflight};

/// Checks an account that has no rights, so the report's missing permissions are all that the template asks for.
fn check(template: impl AsRef<std::ffi::OsStr>, values: &str) -> Cmd {
    let command = preflight(
        "check --offline --as system:serviceaccount:operators:operator -n home -f - --template",
    );
    command.arg(template).stdin(values)
}
