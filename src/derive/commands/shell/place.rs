//! Where a statement stands in a script, as far as that decides what its failure does.

/// What becomes of a statement's failure, `set -e` aside.
#[derive(Clone, Copy, PartialEq)]
pub enum Failure {
    /// It is the container's exit status.
    Fatal,
    Unnoticed,
    /// The script tests for it, and has a plan.
    Handled,
}

#[derive(Clone, Copy)]
pub struct Place {
    /// The statement runs, unless the container fails before it.
    pub always_runs: bool,
    pub failure: Failure,
    /// The shell suspends `set -e` in a condition and to the left of `&&`.
    pub obeys_errexit: bool,
    pub depth: usize,
}

impl Place {
    /// In a branch, a loop or a function.
    pub fn conditional(self) -> Self {
        Self {
            always_runs: false,
            ..self
        }
    }

    pub fn handled(self) -> Self {
        Self {
            failure: Failure::Handled,
            ..self.conditional()
        }
    }

    /// Where another statement has the last word.
    pub fn overruled(self) -> Self {
        let failure = match self.failure {
            Failure::Fatal | Failure::Unnoticed => Failure::Unnoticed,
            Failure::Handled => Failure::Handled,
        };
        Self { failure, ..self }
    }
}
