//! The answer to one question about one permission.

use crate::model::Text;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    Yes,

    No(Unmet),
    /// A fact is still missing.
    Pending,
}

/// Why a requirement is not met.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unmet {
    /// With a hint, if there is more to say than "no".
    Refused(Option<Text>),
    /// It rests on something that could not be seen.
    Unverified(Text),
    /// The review itself failed.
    Failed(Text),
}

impl Answer {
    pub const REFUSED: Self = Self::No(Unmet::Refused(None));

    pub fn refused(hint: &str) -> Self {
        Self::No(Unmet::Refused(Some(hint.into())))
    }

    pub fn unverified(why: impl Into<Text>) -> Self {
        Self::No(Unmet::Unverified(why.into()))
    }

    pub fn from_bool(is_held: bool) -> Self {
        if is_held { Self::Yes } else { Self::REFUSED }
    }
}
