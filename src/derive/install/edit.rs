//! A manifest as an installer rewrites it before it is sent.

use std::sync::Arc;

use anyhow::Result;
use serde_json::{Value, json};

use crate::model::Object;

/// The changed object, which findings still trace to the same place.
pub fn edited(object: &Object, edit: impl FnOnce(&mut Value)) -> Result<Arc<Object>> {
    let mut body = object.body();
    edit(&mut body);
    let mut edited = Object::new(&body)?;
    edited.location.clone_from(&object.location);
    edited.chart_file.clone_from(&object.chart_file);
    edited.list.clone_from(&object.list);
    edited.in_bundle = object.in_bundle;
    Ok(Arc::new(edited))
}

/// Sets one entry of `labels` or `annotations`.
pub fn set_metadata(body: &mut Value, field: &str, key: &str, value: &str) {
    let Some(metadata) = body["metadata"].as_object_mut() else {
        return;
    };
    let entries = metadata.entry(field).or_insert(Value::Null);
    if !entries.is_object() {
        *entries = json!({});
    }
    entries[key] = value.into();
}
