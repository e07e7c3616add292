//! The overrides that may close a fault, from the chart's text. A wrong one only costs a render.

use std::collections::BTreeSet;

use serde_json::Value;

use super::admission::{self, Named};
use super::faults::{Culprit, Faults};
use super::guesses::Guesser;
use super::outline::{Anchor, Outline, Templates};
use super::overrides::{Overrides, ValuePath};
use super::references;
use super::subcharts::Subchart;
use crate::cli::helm::chart::ChartText;
use crate::cli::helm::switches::settings::Settings;
use crate::cli::helm::values;
use crate::model::{Code, Text};

/// What may close the faults of one culprit.
#[derive(Default)]
pub struct Candidates {
    /// For each action that decides whether the object is there, or of which kind, the guesses at its values.
    pub deciding: Vec<Vec<Overrides>>,
    /// The same for each action of its file.
    pub others: Vec<Vec<Overrides>>,
    /// What gives each of its workloads one replica, if it exceeds a quota.
    fewest_replicas: Overrides,
}

pub struct Guide<'a> {
    chart: &'a ChartText,
    templates: Templates<'a>,
    subcharts: Vec<Subchart>,
    /// As the command's templates saw them.
    values: Value,
    defaults: Value,
    pub namespace: &'a str,
}

impl<'a> Guide<'a> {
    pub fn new(chart: &'a ChartText, values: Value, namespace: &'a str) -> Self {
        Self {
            chart,
            templates: Templates::new(chart),
            subcharts: Subchart::all(chart),
            values,
            defaults: values::defaults(chart),
            namespace,
        }
    }

    pub fn for_each_culprit<'b>(&self, faults: &'b Faults) -> Vec<(&'b Culprit, Candidates)> {
        let culprits = faults.by_culprit.keys();
        let mut all: Vec<_> = culprits
            .map(|culprit| (culprit, self.candidates(culprit, faults)))
            .collect();
        let fewest_replicas: Overrides = all
            .iter()
            .map(|(_, candidates)| candidates.fewest_replicas.clone())
            .collect();
        for (_, candidates) in &mut all {
            if !candidates.fewest_replicas.is_empty() {
                candidates.deciding.push(vec![fewest_replicas.clone()]);
            }
        }
        all
    }

    fn candidates(&self, culprit: &Culprit, faults: &Faults) -> Candidates {
        let guesser = Guesser {
            chart: self.chart,
            actions: &self.templates.actions,
            defaults: &self.defaults,
            namespace: self.namespace,
            refused: faults.refused.get(culprit),
        };
        let mut candidates = Candidates::default();
        let mut named = Vec::new();
        // A post-renderer may have dropped the comment that names the file.
        let file = culprit
            .file
            .as_ref()
            .and_then(|file| Some(file.split_once('/')?.1));
        let anchor = culprit.kind.as_deref().map_or(Anchor::Lookup, Anchor::Kind);
        for subchart in &self.subcharts {
            let mut is_involved = file.is_some_and(|file| subchart.holds(file));
            for (name, text) in subchart.templates(self.chart) {
                if file.is_some_and(|file| file != name) {
                    continue;
                }
                let outline = self.templates.outline(text, anchor);
                if file.is_some() || outline.has_anchor {
                    is_involved = true;
                    named.extend(self.add_file(&outline, subchart, &guesser, &mut candidates));
                }
            }
            if is_involved {
                let off = subchart
                    .conditions
                    .iter()
                    .map(|path| Overrides::of(path, "false"));
                candidates.deciding.push(off.collect());
            }
        }
        if let Some(refusals) = faults.not_admitted.get(culprit) {
            let guesses = admission::guesses(refusals, &named);
            candidates
                .deciding
                .extend(guesses.into_iter().map(|guess| vec![guess]));
            if refusals
                .iter()
                .any(|finding| finding.is(Code::QuotaExceeded))
            {
                candidates.fewest_replicas = admission::fewest_replicas(&named);
            }
        }
        if culprit.kind.is_none() {
            self.add_named_values(&faults.reasons, &guesser, &mut candidates);
        }
        // To switch the chart's own check off closes nothing.
        for guesses in candidates.deciding.iter_mut().chain(&mut candidates.others) {
            guesses.retain(|guess| !guess.names_any_of(&[env!("CARGO_PKG_NAME")]));
        }
        candidates
    }

    /// What may give a workload a RoleBinding.
    pub fn for_a_role(&self, faults: &Faults) -> Vec<Overrides> {
        let mut guesses = self.of_role_bindings(faults);
        guesses.retain(|guess| !guess.switches_off());
        guesses
    }

    /// Every value about scope that a RoleBinding depends on, for a mode that takes more than two.
    pub fn whole_mode(&self, faults: &Faults) -> Overrides {
        let guesses = self.of_role_bindings(faults).into_iter();
        // The first guess at a value is the likeliest, and the last one wins.
        guesses.filter(Overrides::is_about_scope).rev().collect()
    }

    fn of_role_bindings(&self, faults: &Faults) -> Vec<Overrides> {
        let any_binding = Culprit {
            kind: Some("RoleBinding".into()),
            ..Culprit::default()
        };
        self.candidates(&any_binding, faults).deciding.concat()
    }

    /// Gives every value that the file names.
    fn add_file(
        &self,
        outline: &Outline<'_>,
        subchart: &Subchart,
        guesser: &Guesser<'_>,
        candidates: &mut Candidates,
    ) -> Vec<Named<'_>> {
        let own = references::at(&self.values, &subchart.prefix).unwrap_or(&Value::Null);
        let value = |path: &ValuePath| references::at(own, path).unwrap_or(&Value::Null);
        let guesses = |paths: &Vec<ValuePath>, decides: bool| {
            let others =
                |path: &ValuePath| guesser.others(&subchart.placed(path), value(path), decides);
            paths.iter().flat_map(others).collect()
        };
        let deciding = references::in_each(&outline.deciding, own);
        candidates
            .deciding
            .extend(deciding.iter().map(|paths| guesses(paths, true)));
        let all = references::in_each(&outline.all, own);
        candidates
            .others
            .extend(all.iter().map(|paths| guesses(paths, false)));

        let named = BTreeSet::from_iter(all.iter().flatten()).into_iter();
        named
            .map(|path| (subchart.placed(path), value(path)))
            .collect()
    }

    /// For the needs of a template, whose reasons name the values behind them; and then all that the user has changed.
    fn add_named_values(
        &self,
        reasons: &BTreeSet<Text>,
        guesser: &Guesser<'_>,
        candidates: &mut Candidates,
    ) {
        let guesses = |path: &ValuePath| {
            let value = references::at(&self.values, path).unwrap_or(&Value::Null);
            guesser.others(path, value, false)
        };
        let words = reasons
            .iter()
            .flat_map(|reason| reason.split([' ', ':', ',', '=']));
        for word in words.filter(|word| !word.is_empty()) {
            let end: ValuePath = word.split('.').map(str::to_owned).collect();
            let paths = references::ending_in(&end, &[&Vec::new()], &self.values);
            candidates.deciding.extend(paths.iter().map(guesses));
        }
        if !reasons.is_empty() {
            let changed = Settings::new(self.values.clone(), &self.defaults).changed;
            let paths = changed.iter().map(|setting| &setting.path);
            let with_default = paths.filter(|path| references::at(&self.defaults, path).is_some());
            candidates.others.extend(with_default.map(guesses));
        }
    }
}
