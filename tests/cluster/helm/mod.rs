//! The Helm front renders what Helm will, and keeps the values to itself.

mod alternatives;
mod command_line;
mod hooks;
mod leaks;
mod lookups;
mod operator;
mod remote;
mod rendering;
mod signals;
mod switches;
pub mod trial;
