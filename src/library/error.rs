//! Why there is no verdict.

/// Why the inputs cannot be checked. Trying again gives the same error.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A template or its values are malformed, or past a limit. The chain of sources names the file, line and cause.
    #[error(transparent)]
    InvalidInput(Box<dyn std::error::Error + Send + Sync>),
    /// The values cannot be written as JSON.
    #[error("cannot serialize the values")]
    SerializeValues(#[source] serde_json::Error),
    /// A pass would say nothing.
    #[error("the input needs no permission, so there is nothing to check")]
    NothingToCheck,
    /// No cluster is asked, and no identity was named. Only the command line gives this.
    #[error("--offline needs --as, to know whose rights to judge")]
    NoIdentity,
    /// The needs are an operator's, and the kubeconfig is plainly someone else's. Only the command line gives this.
    #[error(
        "{input} is about an operator's account, but this run would answer for {identity}; add \
         --as system:serviceaccount:{account} (with your operator's namespace and name), or --self"
    )]
    NotTheOperator {
        /// What states the needs.
        input: String,
        /// Whom the kubeconfig logs in.
        identity: String,
        /// The operator's usual ServiceAccount, as `NAMESPACE:NAME`.
        account: String,
    },
}

impl Error {
    pub(crate) fn invalid_input(error: anyhow::Error) -> Self {
        Self::InvalidInput(error.into())
    }
}
