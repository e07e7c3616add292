//! A template and values to needs.
//!
//! `source` opens a template, `engine` runs it against `cluster`, and `needs` reads what it printed.
//! `rendering` drives these steps.

mod branches;
mod cluster;
mod engine;
mod error;
mod filters;
mod interpolate;
mod mutable;
mod namespaces;
mod needs;
mod nulls;
mod output;
mod probe;
mod rendering;
mod schema;
mod size;
mod source;
mod stand_ins;
mod unknown;

pub use output::Output;
pub use rendering::Rendering;
pub use source::Template;
