//! Flux's controllers.

pub mod helm;
pub mod kustomize;
