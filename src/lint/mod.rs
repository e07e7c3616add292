//! Faults that need no access review.

pub mod admission;
pub mod wiring;
