//! Flags that have no effect, and what a refused run leaves behind.
