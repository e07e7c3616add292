//! A tree to its JSON value: aliases are expanded, and maps merged in Go's order.

use std::collections::HashSet;

use serde_json::{Map, Value};

use super::dialect::Dialect;
use super::scalar::Scalar;
use super::tree::{Content, Tree};
use super::{Fault, nodes_of_text};
use crate::limits;

/// The value, and the number of nodes that aliases added to it, which is at most `allowance`.
pub fn build(tree: &Tree, dialect: Dialect, allowance: usize) -> Result<(Value, usize), Fault> {
    if tree.is_empty() {
        return Ok((Value::Null, 0));
    }
    let mut builder = Builder {
        tree,
        dialect,
        allowance,
        aliased: 0,
    };
    let value = builder.value(0, Place::default())?;
    Ok((value, builder.aliased))
}

struct Builder<'a> {
    tree: &'a Tree,
    dialect: Dialect,
    allowance: usize,
    aliased: usize,
}

#[derive(Clone, Copy, Default)]
struct Place {
    /// The number of collections around it.
    depth: usize,
    /// The line of the outermost alias that led here.
    alias: Option<u32>,
}

impl Builder<'_> {
    /// Follows an alias and applies the limits. Gives the node, and the place of its children.
    fn enter(&mut self, index: usize, mut place: Place) -> Result<(usize, Place), Fault> {
        let (line, target) = (self.tree.node(index).line, self.tree.resolve(index));
        if target != index {
            place.alias = place.alias.or(Some(line));
        }
        let mut size = 1;
        match &self.tree.node(target).content {
            Content::Scalar(Scalar::String(text)) => size += nodes_of_text(text),
            Content::Scalar(_) => {}
            _ => place.depth += 1,
        }
        if place.depth > limits::DOCUMENT_NESTING {
            return Err(Fault::too_deep(place.alias.unwrap_or(line)));
        }
        if let Some(line) = place.alias {
            self.aliased += size;
            if self.aliased > self.allowance {
                return Err(Fault::too_many_aliases(line));
            }
        }
        Ok((target, place))
    }

    fn value(&mut self, index: usize, place: Place) -> Result<Value, Fault> {
        let (index, place) = self.enter(index, place)?;
        let (tree, node) = (self.tree, self.tree.node(index));
        match &node.content {
            Content::Scalar(scalar) => scalar.value().map_err(|cause| Fault::new(node.line, cause)),
            Content::Mapping => {
                let mut fields = Map::new();
                self.fill(&mut fields, index, place)?;
                Ok(fields.into())
            }
            _ => tree
                .children(index)
                .map(|item| self.value(item, place))
                .collect(),
        }
    }

    /// Each entry overwrites the earlier ones. So, against the YAML standard, `<<` wins over a key before it.
    fn fill(
        &mut self,
        fields: &mut Map<String, Value>,
        mapping: usize,
        place: Place,
    ) -> Result<(), Fault> {
        let tree = self.tree;
        let mut written = HashSet::new();
        for (key, value) in tree.entries(mapping) {
            if let Content::Scalar(Scalar::Merge) = tree.node(key).content {
                // In a list of maps the first wins.
                for merged in tree.merged(value).into_iter().rev() {
                    self.merge(fields, merged, place)?;
                }
                continue;
            }
            let name = self.key(key, place)?;
            if self.dialect == Dialect::Template && !written.insert(name.clone()) {
                let cause = format!("the key `{name}` is written twice");
                return Err(Fault::new(tree.node(key).line, cause));
            }
            let value = self.value(value, place)?;
            fields.insert(name, value);
        }
        Ok(())
    }

    fn merge(
        &mut self,
        fields: &mut Map<String, Value>,
        merged: usize,
        place: Place,
    ) -> Result<(), Fault> {
        let (mapping, place) = self.enter(merged, place)?;
        match self.tree.node(mapping).content {
            Content::Mapping => self.fill(fields, mapping, place),
            _ => Err(Fault::new(
                self.tree.node(merged).line,
                "<< takes a map or a list of maps",
            )),
        }
    }

    fn key(&mut self, index: usize, place: Place) -> Result<String, Fault> {
        let (target, _) = self.enter(index, place)?;
        let name = match &self.tree.node(target).content {
            Content::Scalar(scalar) => scalar.key(),
            _ => Err("a key is a list or a map, as in a {{ placeholder }} that was not rendered"),
        };
        name.map_err(|cause| Fault::new(self.tree.node(index).line, cause))
    }
}
