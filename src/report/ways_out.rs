//! What a person can do about a failed check: give other values, or ask for a grant.

use super::{Report, plural};
use crate::model::{Alternative, Verdict, some_of};
use crate::rbac::danger;

/// How many alternatives are shown, and how many objects are named for each, unless the report is verbose.
const SHOWN: usize = 3;

/// Flags to add, and what comes of them.
pub struct Way {
    pub flags: String,
    pub effect: String,
}

/// The best first.
pub fn by_values(report: &Report) -> Vec<Way> {
    let shown = if report.verbose { usize::MAX } else { SHOWN };
    let alternatives = report.alternatives.iter().take(shown);
    alternatives.map(|alternative| with_values(alternative, shown)).collect()
}

/// Other values come before a grant, since they give away nothing.
pub fn of(report: &Report) -> Vec<Way> {
    let mut ways = by_values(report);
    let grants = &report.results.fix.grants;
    if grants.is_empty() || report.is_listing {
        return ways;
    }
    let mut effect = String::from("prints the RBAC that closes these gaps");
    if grants.values().flatten().any(danger::leads_to_cluster_admin) {
        effect += "; it amounts to cluster admin";
    }
    ways.push(Way { flags: "-o fix".into(), effect });
    if report.results.command.is_some() {
        ways.push(Way {
            flags: "-o rbac".into(),
            effect: "prints one grant that also serves later upgrades and the uninstall".into(),
        });
    }
    ways
}

fn with_values(alternative: &Alternative, shown: usize) -> Way {
    let mut effect = match alternative.verdict {
        Verdict::Pass => "passes".to_owned(),
        Verdict::Unknown => "leaves no error, but cannot be fully checked".to_owned(),
        Verdict::Fail => format!("leaves {}", plural(alternative.remaining, "error")),
    };
    for (verb, objects) in [("removes", &alternative.removes), ("adds", &alternative.adds)] {
        if !objects.is_empty() {
            effect += &format!("; {verb} {}", some_of(objects, shown));
        }
    }
    let flags = alternative.set.iter().map(|value| format!("--set {}", for_a_shell(value)));
    Way { flags: Vec::from_iter(flags).join(" "), effect }
}

/// Each side of the `=` is quoted by itself, so that a plain pair has no quotes.
fn for_a_shell(pair: &str) -> String {
    let quoter = shlex::Quoter::new().allow_nul(true);
    let sides = pair.splitn(2, '=').filter_map(|side| quoter.quote(side).ok());
    Vec::from_iter(sides).join("=")
}
