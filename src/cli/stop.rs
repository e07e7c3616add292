//! Why a run ends before its check.

use crate::library::solve;
use crate::model::Finding;
use crate::source::{ConfigError, Failure, LoginError};

#[derive(Debug)]
pub enum Stop {
    /// Exit 2.
    BadInput(anyhow::Error),
    /// The verdict is unknown, and this says why.
    Unknown(Box<Finding>),
}

impl From<anyhow::Error> for Stop {
    fn from(error: anyhow::Error) -> Self {
        Self::BadInput(error)
    }
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Unknown(Box::new(solve::unreachable(failure)))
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
            LoginError::PluginFailed(failure) => failure.into(),
            other => Self::BadInput(other.into()),
        }
    }
}
