//! Drift detection: a dry-run apply of each object at every reconcile, and the repair of what differs.

use anyhow::Result;
use regex::Regex;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

use crate::derive::install::run::Run;
use crate::derive::install::write::Method;
use crate::derive::world::Placed;
use crate::model::{Text, split_api_version};

/// As a label or an annotation with the value `disabled`, it exempts an object.
const EXEMPTION: &str = "helm.toolkit.fluxcd.io/driftDetection";

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DriftDetection {
    mode: Mode,
    ignore: Vec<IgnoreRule>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Mode {
    Enabled,
    Warn,
    #[default]
    Disabled,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct IgnoreRule {
    paths: Vec<Text>,
    #[serde(default)]
    target: Selector,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Selector {
    group: Pattern,
    version: Pattern,
    kind: Pattern,
    name: Pattern,
    namespace: Pattern,
    label_selector: Text,
    annotation_selector: Text,
}

/// A regular expression for the whole of a text. An empty one matches any.
#[derive(Debug, Default)]
struct Pattern(Option<Regex>);

impl<'de> Deserialize<'de> for Pattern {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let pattern = String::deserialize(from)?;
        if pattern.is_empty() {
            return Ok(Self(None));
        }
        let regex = Regex::new(&format!("^(?:{pattern})$"))
            .map_err(|_| D::Error::custom("expected a regular expression"))?;
        Ok(Self(Some(regex)))
    }
}

impl Pattern {
    fn matches(&self, text: &str) -> bool {
        self.0.as_ref().is_none_or(|regex| regex.is_match(text))
    }
}

impl IgnoreRule {
    /// Any other rule leaves the requests as they are.
    fn ignores_whole_objects(&self) -> bool {
        self.paths.iter().any(|path| path.is_empty())
    }

    fn selects_by_metadata(&self) -> bool {
        !self.target.label_selector.is_empty() || !self.target.annotation_selector.is_empty()
    }

    fn exempts(&self, target: &Placed) -> bool {
        let (own, key) = (&self.target, &target.key);
        let (_, version) = split_api_version(&target.object.api_version);
        self.ignores_whole_objects()
            && own.group.matches(&key.group)
            && own.version.matches(version)
            && own.kind.matches(&key.kind)
            && own.name.matches(&key.name)
            && own.namespace.matches(key.scope.as_field())
    }
}

impl DriftDetection {
    /// Whether a rule exempts objects by a label or annotation selector, which is not modelled.
    pub fn exempts_by_selector(&self) -> bool {
        let does = |rule: &IgnoreRule| rule.ignores_whole_objects() && rule.selects_by_metadata();
        self.mode != Mode::Disabled && self.ignore.iter().any(does)
    }

    pub(super) fn play(&self, run: &mut Run<'_>, targets: &[Placed]) -> Result<()> {
        const COMPARES: &str = "drift detection applies each object as a dry run";
        const REPAIRS: &str = "drift detection creates an object again that was deleted";
        if self.mode == Mode::Disabled {
            return Ok(());
        }
        for target in targets.iter().filter(|target| !self.exempts(target)) {
            // The server authorizes a dry run as it does the write. `create` is for an object that was deleted.
            run.request(&["get", "create"], target, COMPARES);
            run.may_change(target, Method::Apply, COMPARES)?;
            if self.mode == Mode::Enabled {
                run.may_create_again(target, REPAIRS)?;
            }
        }
        Ok(())
    }

    fn exempts(&self, target: &Placed) -> bool {
        let metadata = &target.object.metadata;
        let marks = [&metadata.labels, &metadata.annotations].map(|all| all.get(EXEMPTION));
        marks.into_iter().flatten().any(|mark| mark == "disabled")
            || self.ignore.iter().any(|rule| rule.exempts(target))
    }
}
