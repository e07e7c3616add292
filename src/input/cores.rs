//! The threads that read a large text.

use std::sync::LazyLock;

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

pub const MOST_THREADS: usize = 4;
/// Less than this is read before other threads would have started.
pub const LARGE_BYTES: usize = 100_000;

static THREADS: LazyLock<Option<ThreadPool>> = LazyLock::new(|| {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let builder = ThreadPoolBuilder::new().num_threads(cores.min(MOST_THREADS));
    builder.build().ok()
});

/// What `read` makes of each piece, in order. Together the pieces have this many bytes.
pub fn read_each<P: Sync, T: Send>(
    pieces: &[P],
    bytes: usize,
    read: impl Fn(&P) -> T + Sync,
) -> Vec<T> {
    if bytes >= LARGE_BYTES
        && pieces.len() > 1
        && let Some(threads) = &*THREADS
    {
        threads.install(|| pieces.par_iter().with_max_len(1).map(&read).collect())
    } else {
        pieces.iter().map(read).collect()
    }
}
