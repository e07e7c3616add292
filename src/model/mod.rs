//! Plain data that the other modules pass to each other.

mod catalog;
mod finding;
mod identity;
pub mod lenient;
mod need;
mod object;
mod permission;
mod read;

pub use catalog::{Api, Catalog};
pub use finding::{Code, Finding, Severity, Verdict};
pub use identity::Identity;
pub use need::{Cause, Change, Need, Plan, Requirement, Scenario, Unborn};
pub use object::{
    Binding, Detail, Key, Location, Object, RBAC_GROUP, Role, Subject, split_api_version,
};
pub use permission::{Access, Permission, Rule};
pub use read::{Objects, Query, Question, Read, Reader, Review, RulesReview};

/// A string that is cheap to clone.
pub type Text = smol_str::SmolStr;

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
