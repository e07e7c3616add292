//! Why a run ends before its check.

use crate::source::{ConfigError, Failure, LoginError};

#[derive(Debug)]
pub enum Stop {
    /// Exit 2.
    BadInput(anyhow::Error),
    /// The cluster gave no answer, so the verdict is unknown.
    Unreachable(Failure),
}

impl From<anyhow::Error> for Stop {
    fn from(error: anyhow::Error) -> Self {
        Self::BadInput(error)
    }
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Unreachable(failure)
    }
}

impl From<ConfigError> for Stop {
    fn from(error: ConfigError) -> Self {
        Self::BadInput(error.into())
    }
}

impl From<LoginError> for Stop {
    fn from(error: LoginError) -> Self {
        match error {
            LoginError::PluginFailed(failure) => Self::Unreachable(failure),
            other => Self::BadInput(other.into()),
        }
    }
}
