//! Flux's controllers.

pub mod helm;
