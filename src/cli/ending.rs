//! From a check's outcome to its reports and its exit code.

use std::ffi::OsString;

use anyhow::Result;

use super::args::{Advisory, Common, Destination};
use super::{exit_code, output, stale_reports, watchdog};
use crate::Outcome;
use crate::model::Finding;
use crate::report::Report;

/// It owns its parts, since the watchdog's thread has a copy.
#[derive(Clone)]
pub struct Ending {
    pub common: Common,
    pub destinations: Vec<Destination>,
    pub words: Vec<OsString>,
}

impl Ending {
    pub fn with(&self, Outcome(mut report): Outcome) -> Result<i32> {
        watchdog::claim_the_result();
        report.verbose = self.common.verbose;
        if report.is_listing {
            return self.list(report);
        }
        output::publish(&report, &self.destinations, &self.common)?;
        Ok(match self.common.advisory {
            Advisory::Off => exit_code(report.verdict),
            Advisory::Verdict | Advisory::Always => 0,
        })
    }

    /// Prints the needs, and the other findings to standard error.
    fn list(&self, mut report: Report) -> Result<i32> {
        let findings = &mut report.results.findings;
        let others: Vec<Finding> = findings
            .extract_if(.., |finding| finding.permission.is_none())
            .collect();
        others.iter().for_each(output::print_finding);
        // An empty list would say that nothing is needed.
        if report.results.is_unjudged {
            stale_reports::remove(&self.words);
        } else {
            output::publish(&report, &self.destinations, &self.common)?;
        }
        Ok(exit_code(report.verdict))
    }
}
