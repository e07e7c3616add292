//! Kubernetes' RBAC, as pure functions.

pub mod binding;
pub mod rules;
pub mod stock;
