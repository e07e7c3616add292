//! The `rbac-preflight` program.

use mimalloc::sys::{
    mi_option_arena_max_object_size, mi_option_arena_reserve, mi_option_purge_delay,
};

/// musl's own allocator has one lock for all threads, and is several times slower.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    // A pod's memory is limited, so what is freed goes back at once, and a block above 4 MiB is mapped by itself.
    mimalloc::option_set(mi_option_purge_delay, 0);
    mimalloc::option_set(mi_option_arena_max_object_size, 4 << 10);
    // It reserves 32 MiB at a time and not a gigabyte, which a `ulimit` would count.
    mimalloc::option_set(mi_option_arena_reserve, 32 << 10);
    // Exiting here leaves behind any thread that is still waiting for input.
    std::process::exit(rbac_preflight::cli::run());
}
