//! What the take-away tests count, and their table in docs/.

use crate::installs::operation::Installer;

/// How the check compared with the real command.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    BothPass,
    BothFail,
    /// The command exits 0 and leaves damage, and the check fails.
    Damage,
    /// The check fails for want of `watch`. Helm 4 was refused it or had not yet asked, and all was ready in time.
    WatchRace,
    /// A known false fail: a role that may not be read is taken to have changed, and this one had not.
    UnreadRole,
    /// The check exits 3, since it may not read what the answer rests on. No installer runs.
    Unknown,
}

/// Why a real command was run again.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Repeat {
    GainedRight,
    LostRight,
    /// Helm 4 looked for a kind before the CRD that it had just created was served.
    CrdRace,
    /// Helm failed under a short timeout and no refusal was seen, so it got a long one.
    MoreTime,
}

/// Everything that one command of one installer gave.
pub struct Tally {
    pub installer: Installer,
    pub outcomes: Vec<Outcome>,
    pub repeats: Vec<Repeat>,
}

const OUTCOMES: [(Outcome, &str); 6] = [
    (Outcome::BothPass, "Both pass"),
    (Outcome::BothFail, "Both fail"),
    (Outcome::Damage, "Damage, caught"),
    (Outcome::WatchRace, "Watch race"),
    (Outcome::UnreadRole, "Unread role"),
    (Outcome::Unknown, "Unknown, not run"),
];

const REPEATS: [(Repeat, &str); 4] = [
    (Repeat::GainedRight, "Repeated: gained right"),
    (Repeat::LostRight, "Repeated: lost right"),
    (Repeat::CrdRace, "Repeated: CRD race"),
    (Repeat::MoreTime, "Repeated: more time"),
];

/// A Markdown table with a row for each installer that ran. "Compared" leaves out the runs that were repeated or never
/// made.
pub fn table(title: &str, tallies: &[Tally]) -> String {
    let mut heads = vec!["Commands", "Compared"];
    heads.extend(OUTCOMES.map(|(_, head)| head));
    heads.extend(REPEATS.map(|(_, head)| head));
    let mut table = format!("| {title} | {} |\n", heads.join(" | "));
    table += &format!("|---|{}\n", "--:|".repeat(heads.len()));

    for &installer in Installer::ALL {
        let own = || tallies.iter().filter(|tally| tally.installer == installer);
        if own().count() == 0 {
            continue;
        }
        let outcomes: Vec<_> = own().flat_map(|tally| tally.outcomes.clone()).collect();
        let repeats: Vec<_> = own().flat_map(|tally| tally.repeats.clone()).collect();
        let compared = outcomes.len() - count(&outcomes, Outcome::Unknown);
        let mut counts = vec![own().count(), compared];
        counts.extend(OUTCOMES.map(|(outcome, _)| count(&outcomes, outcome)));
        counts.extend(REPEATS.map(|(repeat, _)| count(&repeats, repeat)));
        let cells: Vec<_> = counts.iter().map(usize::to_string).collect();
        table += &format!("| `{installer}` | {} |\n", cells.join(" | "));
    }
    table
}

fn count<T: PartialEq>(all: &[T], wanted: T) -> usize {
    all.iter().filter(|one| **one == wanted).count()
}

#[test]
fn repeated_runs_and_runs_never_made_are_counted_apart() {
    let tally = Tally {
        installer: Installer::Kubectl,
        outcomes: vec![Outcome::BothPass, Outcome::BothFail, Outcome::Unknown],
        repeats: vec![Repeat::LostRight, Repeat::LostRight],
    };
    let table = table("Charts", &[tally]);
    let row = "| `kubectl` | 1 | 2 | 1 | 1 | 0 | 0 | 0 | 1 | 0 | 2 | 0 | 0 |";
    assert!(table.lines().any(|line| line == row), "{table}");
}
