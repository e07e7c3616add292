//! JUnit XML: one test case for the verdict, and one for each finding.

use std::io::{self, Write};

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::{Report, in_full, printable};
use crate::model::{Finding, Severity, Verdict};

pub fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let mut suite = TestSuite::new(printable(report.results.identity.label()).into_owned());
    if report.verdict == Verdict::Pass {
        let mut case = TestCase::new(
            printable(&report.summary()).into_owned(),
            TestCaseStatus::success(),
        );
        case.set_classname("verdict");
        suite.add_test_case(case);
    }
    for finding in &report.results.findings {
        suite.add_test_case(test_case(finding, report));
    }
    let mut document = quick_junit::Report::new("rbac-preflight");
    // Written in one piece, since quick-junit's error would hide that of the writer.
    let xml = document
        .add_test_suite(suite)
        .to_string()
        .map_err(io::Error::other)?;
    out.write_all(xml.as_bytes())
}

fn test_case(finding: &Finding, report: &Report) -> TestCase {
    let mut status = if report.policy.is_failed_by(finding) {
        TestCaseStatus::non_success(NonSuccessKind::Failure)
    } else if finding.severity == Severity::Unknown && !finding.ignored {
        TestCaseStatus::non_success(NonSuccessKind::Error)
    } else {
        TestCaseStatus::skipped()
    };
    let message = printable(&finding.message).into_owned();
    status
        .set_message(message.as_str())
        .set_type(finding.severity.name())
        .set_description(in_full(finding));
    let mut case = TestCase::new(message, status);
    case.set_classname(printable(&finding.code).into_owned());
    case
}
