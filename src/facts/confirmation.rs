//! Whether the server answers for the user that a request names.

use super::{Facts, Known};
use crate::model::{Read, Text, Who};

#[derive(Clone)]
pub enum Confirmation {
    Confirmed,
    /// The server is too old to say it all. This is the note for the report.
    Unconfirmed(String),
    /// It answers for someone else.
    Mismatch(Text),
    /// It should have said, and did not.
    Failed(Text),
}

impl Facts {
    /// None until something has been asked as this user.
    pub fn confirmation(&self, who: &Who) -> Option<Confirmation> {
        self.known().confirmations.get(who).cloned()
    }

    pub fn learn_confirmation(&self, who: Who, confirmation: Confirmation) {
        self.known().confirmations.insert(who, confirmation);
    }

    /// What could not be confirmed, for each user.
    pub fn confirmation_notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        for confirmation in self.known().confirmations.values() {
            if let Confirmation::Unconfirmed(note) = confirmation {
                notes.push(note.clone());
            }
        }
        notes
    }
}

impl Known {
    /// Fails another user's answer if it may be someone else's. A mismatch of the run's own identity ends the run.
    pub(super) fn if_meant_for<T>(&self, who: &Who, answer: Read<T>) -> Read<T> {
        if *who == Who::Own {
            return answer;
        }
        answer.and_then(|found| match self.confirmations.get(who) {
            Some(Confirmation::Mismatch(cause) | Confirmation::Failed(cause)) => {
                Read::Failed(cause.clone())
            }
            Some(Confirmation::Confirmed | Confirmation::Unconfirmed(_)) | None => {
                Read::Found(found)
            }
        })
    }
}
