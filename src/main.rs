//! The `rbac-preflight` program.

fn main() {
    // Exiting here leaves behind any thread that is still waiting for input.
    std::process::exit(rbac_preflight::cli::run());
}
