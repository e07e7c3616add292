//! Finds every Kubernetes permission that an install or an operator will be refused, before it runs.

mod check;
#[doc(hidden)]
pub mod cli;
mod derive;
mod facts;
mod input;
mod limits;
mod lint;
mod model;
mod rbac;
mod report;
mod source;
