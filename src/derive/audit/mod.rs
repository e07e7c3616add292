//! Audit logs to needs.
//!
//! `recorder` boils a stream of events down to a `Recording`, and `needs` says what that asks of RBAC. A `Run` is a
//! recording with its values: `coverage` holds a template against one, and `learn` drafts a template from several.

mod bodies;
pub mod coverage;
mod effect;
mod learn;
mod leaves;
mod needs;
mod patch;
mod recorder;
mod request;
mod requests;
mod run;
mod shown;
mod writes;

pub use learn::draft;
pub use recorder::{Recorder, Recording};
pub use run::Run;
