//! Sync options, in an Application's `syncOptions` and in an object's annotation.

use anyhow::{Result, bail};

use super::annotations::words;
use crate::model::Object;

const ANNOTATION: &str = "argocd.argoproj.io/sync-options";

/// Where Argo CD looks for an option. Anywhere else it has no effect.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Application,
    Object,
    Both,
}

const SWITCH: &[&str] = &["true", "false"];
const CONSENT: &[&str] = &["true", "false", "confirm"];

/// Every option that is modelled, or known to change no request.
const KNOWN: [(&str, &[&str], Place); 14] = [
    ("ApplyOutOfSyncOnly", SWITCH, Place::Application),
    ("ClientSideApplyMigration", SWITCH, Place::Application),
    ("CreateNamespace", SWITCH, Place::Application),
    ("Delete", CONSENT, Place::Both),
    ("FailOnSharedResource", SWITCH, Place::Application),
    ("Force", SWITCH, Place::Object),
    ("Prune", CONSENT, Place::Both),
    ("PruneLast", SWITCH, Place::Both),
    (
        "PrunePropagationPolicy",
        &["foreground", "background", "orphan"],
        Place::Application,
    ),
    ("Replace", SWITCH, Place::Both),
    ("RespectIgnoreDifferences", SWITCH, Place::Application),
    ("ServerSideApply", SWITCH, Place::Both),
    ("SkipDryRunOnMissingResource", SWITCH, Place::Both),
    ("Validate", SWITCH, Place::Both),
];

/// Each is `Name=value`.
#[derive(Clone, Debug, Default)]
pub struct SyncOptions(pub Vec<String>);

impl SyncOptions {
    pub fn of(object: &Object) -> Self {
        Self(words(object, ANNOTATION).map(String::from).collect())
    }

    /// Refuses an option that is not known, and returns those that Argo CD does not look for in this place.
    pub fn check(&self, place: Place) -> Result<Vec<&str>> {
        let mut idle = Vec::new();
        for option in &self.0 {
            let (name, value) = option.split_once('=').unwrap_or((option, ""));
            let Some((_, values, home)) = KNOWN.iter().find(|(known, ..)| *known == name) else {
                bail!("the sync option {option} is not modelled");
            };
            if !values.contains(&value) {
                bail!(
                    "the sync option {option} is not modelled; {name} takes {}",
                    values.join(", ")
                );
            }
            if *home != Place::Both && *home != place {
                idle.push(option.as_str());
            }
        }
        Ok(idle)
    }

    pub fn has(&self, option: &str) -> bool {
        self.0.iter().any(|own| own == option)
    }

    /// Whether `Prune` or `Delete` is off. The object's own value comes before the Application's.
    pub fn forbids(&self, name: &str, object: &Object) -> bool {
        let own = Self::of(object);
        own.value(name).or(self.value(name)) == Some("false")
    }

    /// Whether the Application or the object has the option.
    pub fn has_for(&self, option: &str, object: &Object) -> bool {
        self.has(option) || Self::of(object).has(option)
    }

    fn value(&self, name: &str) -> Option<&str> {
        self.0
            .iter()
            .find_map(|own| own.strip_prefix(name)?.strip_prefix('='))
    }
}
