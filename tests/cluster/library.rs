//! The library, as an operator uses it.
