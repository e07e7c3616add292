//! Manifests to the requests that an installer will make.
//!
//! Each installer is a module that implements [`Tool`]. It plays a command through on a [`Run`], which knows what is
//! in the cluster at each step and what the server asks of a write, and nothing of any installer.

mod admission;
pub mod argocd;
mod compare;
mod duplicates;
pub mod edit;
mod fields;
mod flux;
pub mod gitops;
mod helm;
mod immutable;
mod installer;
mod knowledge;
pub mod kubectl;
pub(super) mod life;
mod olm;
mod options;
pub(super) mod pending;
mod poll;
mod recovery;
mod run;
#[cfg(test)]
mod tests;
mod write;

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::Arc;

use anyhow::Result;

pub use flux::helm::HelmRelease;
pub use flux::kustomize;
pub(super) use helm::left_by;
pub use helm::{Controller, Document, Election, Stage, release};
pub use installer::{Action, Installer};
pub use options::{Driver, Options, Wait};

use super::life::OtherRenders;
use super::olm::{Expansion, Placement};
use super::world::World;
use crate::model::{Finding, Object, Plan, Scenario, Severity, Text};
use fields::StrayFields;
use installer::Tool;
use knowledge::Knowledge;
use olm::Operators;
use recovery::blocks_uninstall;
use run::Run;

/// One or more commands over the same manifests.
#[derive(Clone)]
pub struct Install {
    /// What the installer is given.
    pub objects: Vec<Arc<Object>>,
    /// None means whichever of them is used.
    pub installer: Option<Installer>,
    pub actions: Vec<Action>,
    pub options: Options,
    /// Filled only for `-o rbac`.
    pub other_renders: OtherRenders,
    tools: Vec<Arc<dyn Tool>>,
    operators: Operators,
    stray_fields: StrayFields,
    is_for_any_cluster: bool,
    /// The namespace of an operator's release, which need not be the run's.
    release_namespace: Option<Text>,
}

/// What one installer's commands need, and what would stop them.
#[derive(Default)]
struct Attempt {
    scenarios: Vec<Scenario>,
    faults: Vec<Finding>,
}

impl Attempt {
    fn errors(&self) -> impl Iterator<Item = &Finding> {
        self.faults
            .iter()
            .filter(|fault| fault.severity == Severity::Error)
    }
}

impl Install {
    pub fn new(
        objects: Vec<Arc<Object>>,
        installer: Option<Installer>,
        actions: Vec<Action>,
        options: Options,
    ) -> Self {
        let candidates = installer.map_or(Installer::DEFAULT.to_vec(), |named| vec![named]);
        Self {
            tools: candidates
                .iter()
                .map(|installer| installer.tool(&options))
                .collect(),
            stray_fields: StrayFields::of(&objects),
            other_renders: OtherRenders::default(),
            operators: Operators::default(),
            is_for_any_cluster: false,
            release_namespace: None,
            objects,
            installer,
            actions,
            options,
        }
    }

    /// The whole life of the release that a Helm operator keeps for one custom resource.
    pub fn by_operator(objects: Vec<Arc<Object>>, controller: Arc<Controller>) -> Self {
        let resource = &controller.resource.metadata;
        let options = Options {
            release: resource.name.clone(),
            force_replace: controller.forces_upgrade,
            ..Options::default()
        };
        let life = vec![Action::Install, Action::Upgrade, Action::Uninstall];
        Self {
            release_namespace: Some(resource.namespace.clone()),
            tools: vec![Arc::new(helm::Operator::new(controller, &options))],
            ..Self::new(objects, Some(Installer::Helm3), life, options)
        }
    }

    pub fn is_by_an_operator(&self) -> bool {
        self.release_namespace.is_some()
    }

    /// Derives what any such command may need, and not what this cluster's objects make of it.
    pub fn for_any_cluster(self) -> Self {
        Self {
            is_for_any_cluster: true,
            ..self
        }
    }

    /// Leaves to OLM what it writes, and returns what it makes of each ClusterServiceVersion.
    pub(super) fn hand_over_to_olm(&mut self, placement: &Placement<'_>) -> Result<Expansion> {
        let applies_csvs = self.installer.is_some() || helm::is_plainly_for_helm(self);
        let (operators, mut expansion) =
            Operators::take(&mut self.objects, applies_csvs, placement)?;
        if operators.has_bundle() && self.objects.is_empty() {
            self.tools = vec![Installer::Kubectl.tool(&self.options)];
            if self.installer.is_some() {
                expansion
                    .notes
                    .push("OLM installs a bundle, so --installer has no effect".into());
            }
        }
        self.operators = operators;
        Ok(expansion)
    }

    /// Every object that the commands put in the cluster, be it only for a while.
    pub fn shipped(&self) -> impl Iterator<Item = &Arc<Object>> {
        let is_written =
            |object: &&Arc<Object>| self.tools.iter().all(|tool| tool.writes(self, object));
        let all = self
            .objects
            .iter()
            .filter(is_written)
            .chain(self.operators.objects());
        all.filter(|_| self.actions != [Action::Uninstall])
    }

    pub(super) fn derive(&self, world: &World<'_>, plan: &mut Plan) -> Result<()> {
        let mut world = Cow::Borrowed(world);
        if let Some(namespace) = &self.release_namespace {
            world.to_mut().namespace = namespace.clone();
            plan.is_for_an_operator = true;
        }
        plan.notes.extend(gitops::unchecked_installs(self));
        let mut attempts = Vec::new();
        for tool in &self.tools {
            let is_likely = self.installer.is_some() || tool.suits(self);
            attempts.push((tool, is_likely, self.attempt(tool.as_ref(), &world, plan)?));
        }
        let likely = attempts.iter().filter(|(_, is_likely, _)| *is_likely);
        let certain: HashSet<Text> = likely
            .flat_map(|(_, _, attempt)| attempt.errors())
            .map(|fault| fault.code.clone())
            .collect();
        for (tool, _, attempt) in attempts {
            // An installer that nothing points to, and that alone could not install this, is not the one in use.
            if let Some(fault) = attempt
                .errors()
                .find(|fault| !certain.contains(&fault.code))
            {
                plan.notes.insert(format!(
                    "nothing says that this input is for {}, which would stop ({}); --installer checks it",
                    tool.name(),
                    fault.message()
                ));
                continue;
            }
            plan.scenarios.extend(attempt.scenarios);
            plan.findings.extend(attempt.faults);
        }
        Ok(())
    }

    fn attempt(&self, tool: &dyn Tool, world: &World<'_>, plan: &mut Plan) -> Result<Attempt> {
        let now = Knowledge::of(&world.facts, self.is_for_any_cluster).read_by(tool.reader());
        let installs_first = self.actions.len() > 1
            && self.actions.contains(&Action::Install)
            && !tool.is_installed(now, world);
        let mut attempt = Attempt::default();
        for &action in &self.actions {
            let knowledge = if installs_first && action != Action::Install {
                now.after_install()
            } else {
                now
            };
            let (scenarios, faults) =
                self.play(Run::new(self, tool, action, knowledge, world, plan))?;
            attempt.scenarios.extend(scenarios);
            attempt.faults.extend(faults);
        }
        if !self.is_for_any_cluster {
            self.foresee(tool, now.after_install(), &world.for_hints(), &mut attempt)?;
        }
        Ok(attempt)
    }

    /// Plays the later commands that were not asked about. They give notes and warnings, never a verdict.
    fn foresee(
        &self,
        tool: &dyn Tool,
        knowledge: Knowledge,
        world: &World<'_>,
        attempt: &mut Attempt,
    ) -> Result<()> {
        let is_only_an_install = self.actions == [Action::Install];
        for action in [Action::Upgrade, Action::Uninstall] {
            let may_be_blocked = action == Action::Uninstall
                && !self.actions.contains(&action)
                && tool.writes_on_uninstall(self);
            if !is_only_an_install && !may_be_blocked {
                continue;
            }
            let mut unasked = Plan::default();
            let (scenarios, faults) =
                self.play(Run::new(self, tool, action, knowledge, world, &mut unasked))?;
            if is_only_an_install {
                for mut scenario in scenarios {
                    scenario.foresees = Some(action.name());
                    attempt.scenarios.push(scenario);
                }
            }
            if may_be_blocked {
                let known: HashSet<String> = attempt
                    .errors()
                    .map(|fault| fault.message().into_owned())
                    .collect();
                let is_new = |fault: &Finding| {
                    fault.severity == Severity::Error && !known.contains(fault.message().as_ref())
                };
                attempt
                    .faults
                    .extend(faults.into_iter().filter(is_new).map(blocks_uninstall));
            }
        }
        Ok(())
    }

    fn play(&self, mut run: Run<'_>) -> Result<(Vec<Scenario>, Vec<Finding>)> {
        let tool = run.tool;
        run.world.expect(&self.objects);
        if run.knowledge.is_after_install() {
            run.start_from(tool.installed(self).iter().chain(self.operators.objects()));
        }
        tool.play(&mut run)?;
        self.operators.play(&mut run)?;
        Ok(run.finish())
    }
}
