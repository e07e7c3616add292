//! Counts values against their limit.

use anyhow::{Result, ensure};

use crate::limits;

/// What is left of the limit, which all files and flags share.
#[derive(Default)]
pub struct Room {
    taken: usize,
}

impl Room {
    pub fn take(&mut self, nodes: usize) -> Result<()> {
        self.taken += nodes;
        ensure!(
            self.taken <= limits::VALUES_NODES,
            "the values have more than the limit of {} nodes",
            limits::VALUES_NODES
        );
        Ok(())
    }
}
