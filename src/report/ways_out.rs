//! What a person can do about a failed check: give other values, or ask for a grant.

use super::{Report, plural};
use crate::model::{Alternative, Text, Verdict, some_of};
use crate::rbac::danger;

/// A longer list of objects is told by kind, unless the report is verbose.
const NAMED: usize = 2;
const KINDS: usize = 5;

/// Flags to add, and what comes of them.
pub struct Way {
    pub flags: String,
    pub effect: String,
}

/// The best first.
pub fn by_values(report: &Report) -> Vec<Way> {
    let alternatives = report.alternatives.iter();
    alternatives
        .map(|alternative| with_values(alternative, report.verbose))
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

fn with_values(alternative: &Alternative, verbose: bool) -> Way {
    let mut effects = vec![outcome(alternative, verbose)];
    if alternative.rights_lost > 0 {
        let lost = plural(alternative.rights_lost, "permission");
        effects.push(format!("takes {lost} from the workloads"));
    }
    for (verb, objects) in [
        ("removes", &alternative.removes),
        ("adds", &alternative.adds),
    ] {
        if !objects.is_empty() {
            effects.push(format!("{verb} {}", listed(objects, verbose)));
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

fn outcome(alternative: &Alternative, verbose: bool) -> String {
    match alternative.verdict {
        Verdict::Pass => "passes".into(),
        Verdict::Unknown => "leaves no error, but cannot be fully checked".into(),
        Verdict::Fail if alternative.passes_with_skip_crds => {
            "passes with --skip-crds, if someone else installs the chart's crds/".into()
        }
        Verdict::Fail if alternative.remaining_objects.is_empty() => {
            "closes some gaps, and still fails".into()
        }
        Verdict::Fail => format!(
            "still fails on {}",
            listed(&alternative.remaining_objects, verbose)
        ),
    }
}

/// Such as `Deployment/agent, 6 CustomResourceDefinitions`. Objects of one kind stand together in `labels`.
fn listed(labels: &[Text], verbose: bool) -> String {
    if verbose || labels.len() <= NAMED {
        return labels.join(", ");
    }
    fn kind_of(label: &Text) -> &str {
        label.split('/').next().unwrap_or_default()
    }
    let kinds = labels
        .chunk_by(|a, b| kind_of(a) == kind_of(b))
        .map(|alike| match alike {
            [only] => only.to_string(),
            _ if kind_of(&alike[0]).ends_with(['s', 'y']) => {
                format!("{} of kind {}", alike.len(), kind_of(&alike[0]))
            }
            _ => plural(alike.len(), kind_of(&alike[0])),
        });
    some_of(kinds, KINDS)
}

/// Each side of the `=` is quoted by itself, so that a plain pair has no quotes.
fn for_a_shell(pair: &str) -> String {
    let quoter = shlex::Quoter::new().allow_nul(true);
    let sides = pair
        .splitn(2, '=')
        .filter_map(|side| quoter.quote(side).ok());
    Vec::from_iter(sides).join("=")
}
