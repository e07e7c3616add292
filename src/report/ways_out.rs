//! What a person can do about a failed check: give other values, or ask for a grant.

use super::{Report, plural};
use crate::model::{Alternative, Verdict, some_of};
use crate::rbac::danger;

/// How many objects are named in each list, unless the report is verbose.
const SHOWN: usize = 3;

/// Flags to add, and what comes of them.
pub struct Way {
    pub flags: String,
    pub effect: String,
}

/// The best first.
pub fn by_values(report: &Report) -> Vec<Way> {
    let shown = if report.verbose { usize::MAX } else { SHOWN };
    let alternatives = report.alternatives.iter();
    alternatives
        .map(|alternative| with_values(alternative, shown))
        .collect()
}

/// Other values come before a grant, since they give away nothing.
pub fn of(report: &Report) -> Vec<Way> {
    let mut ways = by_values(report);
    let grants = &report.results.fix.grants;
    if grants.is_empty() || report.is_listing {
        return ways;
    }
    let mut effect = String::from("prints the RBAC that closes these gaps");
    if grants
        .values()
        .any(|granted| danger::of_grants(granted).cluster_admin.is_some())
    {
        effect += "; it amounts to cluster admin";
    }
    ways.push(Way {
        flags: "-o fix".into(),
        effect,
    });
    if report.results.command.is_some() {
        ways.push(Way {
            flags: "-o rbac".into(),
            effect: "prints one grant that also serves later upgrades and the uninstall".into(),
        });
    }
    ways
}

fn with_values(alternative: &Alternative, shown: usize) -> Way {
    let mut effects = vec![outcome(alternative, shown)];
    if alternative.rights_lost > 0 {
        let lost = plural(alternative.rights_lost, "permission");
        effects.push(format!("takes {lost} from the workloads"));
    }
    for (verb, objects) in [
        ("removes", &alternative.removes),
        ("adds", &alternative.adds),
    ] {
        if !objects.is_empty() {
            effects.push(format!("{verb} {}", some_of(objects, shown)));
        }
    }
    let mut flags = Vec::from_iter(alternative.reuse_flag.clone());
    for pair in &alternative.set {
        flags.push(format!("--set {}", for_a_shell(pair)));
    }
    Way {
        flags: flags.join(" "),
        effect: effects.join("; "),
    }
}

fn outcome(alternative: &Alternative, shown: usize) -> String {
    let errors = plural(alternative.remaining, "error");
    match alternative.verdict {
        Verdict::Pass => "passes".into(),
        Verdict::Unknown => "leaves no error, but cannot be fully checked".into(),
        Verdict::Fail if alternative.passes_with_skip_crds => {
            "passes with --skip-crds, if someone else installs the chart's crds/".into()
        }
        Verdict::Fail if alternative.remaining_objects.is_empty() => format!("leaves {errors}"),
        Verdict::Fail => format!(
            "leaves {errors}, about {}",
            some_of(&alternative.remaining_objects, shown)
        ),
    }
}

/// Each side of the `=` is quoted by itself, so that a plain pair has no quotes.
fn for_a_shell(pair: &str) -> String {
    let quoter = shlex::Quoter::new().allow_nul(true);
    let sides = pair
        .splitn(2, '=')
        .filter_map(|side| quoter.quote(side).ok());
    Vec::from_iter(sides).join("=")
}
