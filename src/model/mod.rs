//! Plain data that the other modules pass to each other.

mod alternative;
mod catalog;
mod detail;
mod finding;
mod identity;
mod key;
pub mod lenient;
mod location;
mod need;
mod object;
mod permission;
mod pod;
mod read;
mod rule_set;
mod scope;
mod unread_schemas;

pub use alternative::Alternative;
pub use catalog::{Alias, Api, Catalog};
pub use detail::{Binding, Detail, RBAC_GROUP, Role, Subject};
pub use finding::{Code, Finding, Severity, Verdict, Wording};
pub use identity::{Identity, Who};
pub use key::Key;
pub use location::Location;
pub use need::{
    AbsentNamespace, Account, Awaited, Cause, Change, Inference, Launch, Need, Plan, Requirement,
    Scenario, Stakes, Step,
};
pub use object::{ListOrigin, Object, Owner, Removal, split_api_version};
pub use permission::{Access, Permission, Rule};
pub use pod::PodTemplate;
pub use read::{Objects, Query, Question, Read, Reader, Review, RulesReview};
pub use rule_set::{Item, RuleIndex, RuleSet};
pub use scope::Scope;
pub use unread_schemas::UnreadSchemas;

/// A string that is cheap to clone.
pub type Text = smol_str::SmolStr;

/// For a pattern that this program has written.
pub fn pattern(text: &str) -> regex::Regex {
    regex::Regex::new(text).expect("the pattern is valid")
}

/// The first few items, and how many more there are.
pub fn some_of<T: AsRef<str>>(items: impl IntoIterator<Item = T>, limit: usize) -> String {
    let mut items = items.into_iter();
    let shown: Vec<String> = items
        .by_ref()
        .take(limit)
        .map(|item| item.as_ref().to_owned())
        .collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
