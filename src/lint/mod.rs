//! Faults that need no access review.

pub mod wiring;
