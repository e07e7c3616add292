//! What a logged patch does to its object.

use serde_json::{Value, json};

use crate::model::lenient::string;

/// The fields that the escalation test looks at. A patch of any type replaces each of them whole.
pub const TESTED_FIELDS: [&str; 3] = ["rules", "aggregationRule", "roleRef"];

/// The server skips the escalation test for a write that changes only these.
pub const GARBAGE_COLLECTION_FIELDS: [&str; 2] = ["finalizers", "ownerReferences"];

pub fn only_serves_garbage_collection(patch: &Value) -> bool {
    let is_exempt = |field: &str| {
        let field = field.rsplit('/').next().unwrap_or(field);
        GARBAGE_COLLECTION_FIELDS.contains(&field) || ["resourceVersion", "uid"].contains(&field)
    };
    match patch {
        Value::Array(operations) => operations.iter().all(|operation| {
            let path = string(&operation["path"]);
            let field = path
                .strip_prefix("/metadata/")
                .and_then(|rest| rest.split('/').next());
            operation["op"] == "test" || field.is_some_and(is_exempt)
        }),
        Value::Object(fields) => fields.iter().all(|(name, value)| {
            let inner = value.as_object().filter(|_| name == "metadata");
            inner.is_some_and(|inner| inner.keys().all(|field| is_exempt(field)))
        }),
        _ => false,
    }
}

/// The tested fields after a patch, if they can be told. The log does not have the patch's type, only its shape.
pub fn patched(before: Option<Value>, patch: &Value) -> Option<Value> {
    let is_known_before = before.is_some();
    let mut after = before.unwrap_or_else(|| json!({}));
    match patch {
        Value::Object(fields) => {
            for field in TESTED_FIELDS {
                // A roleRef cannot change, and a patch may repeat only a part of it.
                let is_settled = field == "roleRef" && is_known_before;
                if let Some(value) = fields.get(field).filter(|_| !is_settled) {
                    after[field] = value.clone();
                }
            }
        }
        Value::Array(operations) => {
            for operation in operations {
                apply(operation, &mut after)?;
            }
        }
        _ => return None,
    }
    let has_role_ref = after["roleRef"]["kind"].is_string() && after["roleRef"]["name"].is_string();
    let is_known = is_known_before || has_role_ref || after.get("rules").is_some();
    is_known.then_some(after)
}

/// The patched object, with null for each part that the patch names. What is left was the same before.
pub fn untouched(mut after: Value, patch: &Value) -> Value {
    let Value::Array(operations) = patch else {
        clear_merged(&mut after, patch);
        return after;
    };
    for operation in operations
        .iter()
        .filter(|operation| operation["op"] != "test")
    {
        for path in ["path", "from"]
            .iter()
            .filter_map(|end| operation[end].as_str())
        {
            // An index shifts, so a list counts as touched whole.
            let is_key = |step: &&str| *step != "-" && step.parse::<usize>().is_err();
            let keys: Vec<&str> = path.split('/').take_while(is_key).collect();
            if let Some(part) = after.pointer_mut(&keys.join("/")) {
                *part = Value::Null;
            }
        }
    }
    after
}

fn clear_merged(part: &mut Value, patch: &Value) {
    match (part, patch) {
        (Value::Object(fields), Value::Object(patch)) if !patch.contains_key("$patch") => {
            for (name, inner) in patch {
                if let Some(field) = fields.get_mut(name) {
                    clear_merged(field, inner);
                }
            }
        }
        (part, _) => *part = Value::Null,
    }
}

/// Whether a patch leaves the fields of the escalation test as they were.
pub fn spares_tested_fields(patch: &Value) -> bool {
    let is_spared = |field: &str| field == "metadata" || field == "subjects";
    match patch {
        Value::Object(fields) => fields.keys().all(|field| is_spared(field)),
        Value::Array(operations) => operations.iter().all(|operation| {
            let field = operation["path"]
                .as_str()
                .and_then(|path| path.split('/').nth(1));
            operation["op"] == "test" || operation["op"] != "move" && field.is_some_and(is_spared)
        }),
        _ => false,
    }
}

/// One operation of a JSON patch. Gives none for one that cannot be followed.
fn apply(operation: &Value, object: &mut Value) -> Option<()> {
    let (action, path) = (operation["op"].as_str()?, operation["path"].as_str()?);
    let (parent, last) = path.rsplit_once('/')?;
    let field = path.split('/').nth(1)?;
    if action == "test" || !TESTED_FIELDS.contains(&field) {
        return Some(());
    }
    let value = operation["value"].clone();
    match (object.pointer_mut(parent)?, action) {
        (Value::Object(fields), "add" | "replace") => _ = fields.insert(last.into(), value),
        (Value::Object(fields), "remove") => _ = fields.insert(last.into(), Value::Null),
        (Value::Array(items), "add") if last == "-" => items.push(value),
        (Value::Array(items), _) => {
            let index: usize = last.parse().ok()?;
            match action {
                "add" if index <= items.len() => items.insert(index, value),
                "replace" => *items.get_mut(index)? = value,
                "remove" if index < items.len() => _ = items.remove(index),
                _ => return None,
            }
        }
        _ => return None,
    }
    Some(())
}
