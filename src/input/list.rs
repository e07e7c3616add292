//! A document that holds other objects, such as a `List` or a `ConfigMapList`.

use anyhow::{Result, bail};
use serde_json::Value;

use crate::model::lenient::string;

/// To kubectl and Helm, `items` makes a list, whatever the kind.
pub fn is_list(document: &Value) -> bool {
    document.get("items").is_some() || document["kind"] == "List"
}

pub fn take_items(list: &mut Value) -> Result<Vec<Value>> {
    let mut items = match list.get_mut("items").map(Value::take) {
        Some(Value::Array(items)) => items,
        Some(Value::Null) => Vec::new(),
        Some(_) => bail!("items must be a list"),
        None => bail!("this List has no items"),
    };
    // The server leaves the type out of a typed list's members.
    let kind = string(&list["kind"]);
    let kind = kind.strip_suffix("List").unwrap_or(kind);
    for item in &mut items {
        if item.is_object() && item["kind"].is_null() && item["apiVersion"].is_null() {
            item["kind"] = kind.into();
            item["apiVersion"] = list["apiVersion"].clone();
        }
    }
    Ok(items)
}
