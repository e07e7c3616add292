//! The types that `check` takes and gives, and the steps between them.

pub mod account_check;
mod error;
mod inputs;
mod lasting;
mod operator_guard;
mod outcome;
pub mod solve;

pub use error::Error;
pub use inputs::{Inputs, Template};
pub use outcome::{Finding, Outcome};
