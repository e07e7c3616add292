//! The `helm` command renders what Helm will.
