//! JUnit XML: one test case for the verdict, and one for each finding.

use std::io::Write;

use anyhow::Result;
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::{Report, in_full, printable};
use crate::model::Severity;

pub fn write(report: &Report, out: &mut dyn Write) -> Result<()> {
    let mut suite = TestSuite::new(printable(report.results.identity.label()).into_owned());
    if report.verdict() == crate::model::Verdict::Pass {
        let mut case = TestCase::new(
            printable(&report.summary()).into_owned(),
            TestCaseStatus::success(),
        );
        case.set_classname("verdict");
        suite.add_test_case(case);
    }
    for finding in &report.results.findings {
        let mut status = match finding.severity {
            _ if report.fails(finding) => TestCaseStatus::non_success(NonSuccessKind::Failure),
            Severity::Unknown if !finding.ignored => {
                TestCaseStatus::non_success(NonSuccessKind::Error)
            }
            _ => TestCaseStatus::skipped(),
        };
        let message = printable(&finding.message).into_owned();
        status
            .set_message(message.as_str())
            .set_type(finding.severity.name())
            .set_description(in_full(finding));
        let mut case = TestCase::new(message, status);
        case.set_classname(printable(&finding.code).into_owned());
        suite.add_test_case(case);
    }
    let mut document = quick_junit::Report::new("rbac-preflight");
    Ok(document.add_test_suite(suite).serialize(out)?)
}
