//! Files and flags to data.

pub mod audit_log;
pub mod cores;
mod file;
pub mod folder;
mod kustomize;
mod list;
pub mod manifests;
pub mod run;
pub mod set;
mod source_comments;
mod strings;
pub mod values;
pub mod yaml;

pub use file::{display_name, read_text};
