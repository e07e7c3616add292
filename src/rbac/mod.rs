//! Kubernetes' RBAC, as pure functions.

pub mod aggregation;
pub mod binding;
pub mod danger;
pub mod given;
pub mod grant;
pub mod rules;
pub mod stock;
pub mod token;
