//! The size of a template's value. Its parts may be shared, so a few steps can make one that fills any memory when it is
//! written out.

use minijinja::value::ValueKind;
use minijinja::{Error, Value};

use super::error::invalid;
use super::probe;
use crate::input::yaml;
use crate::limits;

type Visit<'a> = &'a dyn Fn(&Value) -> Result<(), Error>;

/// The nodes of a value, as `yaml::nodes` counts them. `visit` sees each, and the count stops at the limits.
pub fn of(value: &Value, visit: Visit<'_>) -> Result<usize, Error> {
    let mut nodes = 0;
    count(value, visit, 0, &mut nodes)?;
    Ok(nodes)
}

fn count(value: &Value, visit: Visit<'_>, depth: usize, nodes: &mut usize) -> Result<(), Error> {
    visit(value)?;
    let is_map = value.kind() == ValueKind::Map;
    *nodes += if is_map { limits::NODES_PER_MAP } else { 1 };
    *nodes += value.as_str().map_or(0, yaml::nodes_of_text);
    if depth > limits::NESTING {
        return Err(invalid("a value is nested deeper than the limit"));
    } else if *nodes > limits::PRINTED_NODES {
        return Err(too_large());
    }
    // To look inside a watched read would count as using its content.
    let object = value.as_object().filter(|_| !probe::is_watched(value));
    for (key, member) in object
        .and_then(|object| object.try_iter_pairs())
        .into_iter()
        .flatten()
    {
        // A key may be any value.
        match key.as_str() {
            Some(text) => *nodes += yaml::nodes_of_text(text),
            None if is_map => count(&key, visit, depth + 1, nodes)?,
            None => {}
        }
        count(&member, visit, depth + 1, nodes)?;
    }
    Ok(())
}

pub fn too_large() -> Error {
    let limit = limits::PRINTED_NODES;
    invalid(format!("a value has more than the limit of {limit} nodes"))
}
