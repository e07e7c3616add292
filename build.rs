//! Gives the main thread on Windows the stack that it has elsewhere, which the limits on nesting are set for.

use std::env::var;

const STACK_BYTES: usize = 8 << 20;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if var("CARGO_CFG_WINDOWS").is_ok() {
        let flag = match var("CARGO_CFG_TARGET_ENV").as_deref() {
            Ok("msvc") => "/STACK:",
            _ => "-Wl,--stack,",
        };
        println!("cargo::rustc-link-arg-bins={flag}{STACK_BYTES}");
    }
}
