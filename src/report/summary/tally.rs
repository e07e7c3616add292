//! Counts the gaps of one identity.

use crate::model::{Finding, Severity};
use crate::report::plural;

/// What the findings say about one identity.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub missing: usize,
    /// Those of the missing that are errors.
    pub certain: usize,
    /// Those that only an optional feature needs.
    pub optional: usize,
    /// Those that are warnings for another reason.
    pub harmless: usize,
    pub is_unsure: bool,
    pub is_unchecked: bool,
}

impl Tally {
    pub fn add_gap(&mut self, finding: &Finding) {
        self.missing += 1;
        if finding.ignored {
            return;
        }
        if finding.severity != Severity::Warning {
            self.certain += 1;
        } else if finding.causes.iter().all(|cause| cause.feature.is_some()) {
            self.optional += 1;
        } else {
            self.harmless += 1;
        }
    }

    pub fn lacks(&self, who: &str, checked: usize, command: Option<&str>) -> String {
        let mut clause = format!(
            "{who} lacks {} of {}",
            self.missing,
            plural(checked.max(self.missing), "permission")
        );
        if let Some(command) = command {
            clause += &format!(" to {command}");
        }
        if self.optional > 0 {
            clause += &format!(", {} for optional features", self.optional);
        }
        if self.harmless > 0 {
            clause += &format!(", {} of which it may do without", self.harmless);
        }
        clause
    }
}
