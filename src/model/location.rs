//! A place in the input.

use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;

use super::Text;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, JsonSchema)]
pub struct Location {
    pub file: Text,
    /// Counted from 1; 0 if the file was rendered and has no lines of its own.
    pub line: usize,
}

impl fmt::Display for Location {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            0 => write!(out, "{}", self.file),
            line => write!(out, "{}:{line}", self.file),
        }
    }
}
