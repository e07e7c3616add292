//! What a null means at each place of a template's output.
//!
//! A key under which a loop printed nothing is an empty list. A printed null looks the same once it is in place, but
//! it comes from a value that nobody set, and reading it as empty would drop needs.

use std::cell::LazyCell;

use serde_json::Value;

use super::error::Slip;
use crate::input::yaml;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Null {
    /// The template's own text has nothing there.
    Written,
    Printed,
    /// It is part of a printed list or map.
    InsidePrinted,
}

/// The value that takes the place of the null at `path`.
pub fn settle(path: &[String], null: Null) -> Result<Value, Slip> {
    let steps: Vec<&str> = path.iter().map(String::as_str).collect();
    let is_list = matches!(
        steps[..],
        ["needs" | "findings"]
            | [
                "needs",
                _,
                "namespaces" | "rules" | "objects" | "apis" | "verbs"
            ]
    );
    let is_group = matches!(steps[..], ["needs", _, "rules", _, "apiGroups", _]);
    // A whole manifest may come from the values, with the nulls that Kubernetes itself writes.
    let is_role_rules = matches!(steps[..], ["needs", _, "objects", _, "rules"]);
    match null {
        Null::Written if is_list => Ok(Value::Array(Vec::new())),
        Null::Written => Ok(Value::Null),
        _ if is_list || is_role_rules && null == Null::Printed => Err(Slip::new(
            path,
            "a null is printed where a list belongs; print [] if there is nothing to list",
        )),
        _ if is_group => Err(Slip::new(
            path,
            "a null is printed as an API group; the core group is \"\"",
        )),
        _ if steps.is_empty() => Err(Slip::new(path, "a null is printed as the whole output")),
        _ => Ok(Value::Null),
    }
}

/// `namespaces: null` may be meant as the default namespace, and an empty list would drop the need.
pub fn refuse_spelt_out(output: &Value, text: &str) -> Result<(), Slip> {
    let keys = LazyCell::new(|| yaml::strict_keys(text));
    for (index, need) in output["needs"].as_array().into_iter().flatten().enumerate() {
        if need.get("namespaces") != Some(&Value::Null) {
            continue;
        }
        let path = ["needs", &index.to_string(), "namespaces"];
        if !keys.as_ref().is_some_and(|keys| keys.is_blank(&path)) {
            let cause =
                "it is null; leave the key out for the default namespace, or write [] for none";
            return Err(Slip::new(&path, cause));
        }
    }
    Ok(())
}
