//! JUnit XML: one test case for the verdict, and one for each finding.

use std::io::{self, Write};

use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use super::{Report, in_full, printable};
use crate::model::{Finding, Severity, Verdict};

type Xml<'a> = Writer<&'a mut dyn Write>;

/// There may be hundreds of thousands of cases, so each is written as it is made.
pub fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let findings = &report.results.findings;
    let count = |wanted: &str| {
        let statuses = findings.iter().map(|finding| status(finding, report));
        statuses
            .filter(|status| *status == wanted)
            .count()
            .to_string()
    };
    let tests = (findings.len() + usize::from(report.verdict == Verdict::Pass)).to_string();
    let (skipped, failures, errors) = (count("skipped"), count("failure"), count("error"));
    let counts = [
        ("tests", &*tests),
        ("skipped", &skipped),
        ("failures", &failures),
        ("errors", &errors),
    ];

    let mut xml = Writer::new_with_indent(out, b' ', 4);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    xml.create_element("testsuites")
        .with_attribute(("name", "rbac-preflight"))
        .with_attributes(counts)
        .write_inner_content(|xml| {
            xml.create_element("testsuite")
                .with_attribute(("name", &*printable(report.results.identity.label())))
                .with_attributes(counts)
                .write_inner_content(|xml| write_cases(report, xml))?;
            Ok(())
        })?;
    writeln!(xml.into_inner())
}

fn write_cases(report: &Report, xml: &mut Xml<'_>) -> io::Result<()> {
    if report.verdict == Verdict::Pass {
        xml.create_element("testcase")
            .with_attribute(("name", &*printable(&report.summary())))
            .with_attribute(("classname", "verdict"))
            .write_empty()?;
    }
    for finding in &report.results.findings {
        let message = printable(&finding.message()).into_owned();
        xml.create_element("testcase")
            .with_attribute(("name", &*message))
            .with_attribute(("classname", &*printable(&finding.code)))
            .write_inner_content(|xml| {
                xml.create_element(status(finding, report))
                    .with_attribute(("message", &*message))
                    .with_attribute(("type", finding.severity.name()))
                    .write_text_content(BytesText::new(&in_full(finding)))?;
                Ok(())
            })?;
    }
    Ok(())
}

/// The element inside a finding's test case.
fn status(finding: &Finding, report: &Report) -> &'static str {
    if report.policy.is_failed_by(finding) {
        "failure"
    } else if finding.severity == Severity::Unknown && !finding.ignored {
        "error"
    } else {
        "skipped"
    }
}
