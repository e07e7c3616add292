//! Which grants are dangerous.
