//! One command, played through: what it needs, starts and runs into, step by step.

use std::sync::Arc;

use super::Install;
use super::admission::Journal;
use super::installer::{Action, Tool};
use super::knowledge::{Cluster, Knowledge};
use super::recovery::Recovery;
use crate::derive::served;
use crate::derive::server::Demand;
use crate::derive::world::{Placed, World};
use crate::model::{
    AbsentNamespace, Api, Awaited, Cause, Change, Code, Finding, Key, Launch, Need, Object, Plan,
    RBAC_GROUP, Read, Requirement, Scenario, Scope, Stakes, Step,
};

pub struct Run<'a> {
    pub install: &'a Install,
    pub(super) tool: &'a dyn Tool,
    pub action: Action,
    pub knowledge: Knowledge,
    /// The cluster at the current step.
    pub world: World<'a>,
    pub plan: &'a mut Plan,
    scenario: Scenario,
    faults: Vec<Finding>,
    pub(super) journal: Journal,
    recovery: Option<Recovery>,
    /// The Jobs among this many workloads have had to complete before the next step.
    awaited_workloads: usize,
}

/// A place among a run's needs.
#[derive(Clone, Copy)]
pub struct Mark(usize);

impl<'a> Run<'a> {
    pub(super) fn new(
        install: &'a Install,
        tool: &'a dyn Tool,
        action: Action,
        knowledge: Knowledge,
        world: &World<'a>,
        plan: &'a mut Plan,
    ) -> Self {
        let world = world.clone();
        let mut run = Self {
            install,
            tool,
            action,
            knowledge,
            world,
            plan,
            scenario: Scenario::default(),
            faults: Vec::new(),
            journal: Journal::default(),
            recovery: None,
            awaited_workloads: 0,
        };
        run.journal_pending();
        run
    }

    /// Puts in place what an earlier command has left, and the namespace that it ran in.
    pub fn start_from<'o>(&mut self, installed: impl Iterator<Item = &'o Arc<Object>>) {
        for object in installed {
            let key = self.appear(object);
            self.journal_inherited(&key, object);
        }
        let home = self.home();
        self.world.write(&home.key, Some(&home.object));
    }

    /// The steps from here on are taken only if the command fails. `purpose` goes before their reasons.
    pub fn begin_recovery(&mut self, purpose: &'static str) {
        self.judge_admission();
        let recovery = self
            .recovery
            .get_or_insert_with(|| Recovery::after(&self.scenario, &self.faults));
        recovery.turn_to(purpose, &self.scenario);
    }

    pub(super) fn is_recovering(&self) -> bool {
        self.recovery.is_some()
    }

    pub(super) fn launches(&self) -> &[Launch] {
        &self.scenario.workloads
    }

    /// The command's scenario, then that of its recovery if it has one, and the faults of both.
    pub fn finish(mut self) -> (Vec<Scenario>, Vec<Finding>) {
        self.judge_admission();
        let recovery = self.recovery.map(|recovery| {
            let is_an_uninstall =
                self.action == Action::Install && self.tool.recovers_by_uninstalling();
            recovery.soften(&mut self.faults, is_an_uninstall);
            recovery.split_from(&mut self.scenario)
        });
        // Any workload but a hook restarts until it works, so the rights that it has in the end count.
        for (index, launch) in self.scenario.workloads.iter_mut().enumerate() {
            let has_completed =
                index < self.awaited_workloads && launch.awaited == Awaited::Completed;
            if launch.hook.is_none() && !has_completed {
                launch.moment = self.scenario.changes.len();
            }
        }
        let scenarios = std::iter::once(self.scenario).chain(recovery);
        (scenarios.collect(), self.faults)
    }

    pub fn need(&mut self, demand: Demand, object: Option<&Object>) {
        self.add_need(demand, object, Stakes::Required);
    }

    /// A request whose refusal stops nothing.
    pub fn want(&mut self, demand: Demand) {
        self.add_need(demand, None, Stakes::Wanted);
    }

    fn add_need(&mut self, demand: Demand, object: Option<&Object>, stakes: Stakes) {
        let mut cause = Cause {
            hint: demand.hint,
            step: demand.step,
            stakes,
            ..Cause::new(demand.reason)
        };
        if let Some(object) = object {
            cause = cause.about(object);
        }
        let moment = self.scenario.changes.len();
        self.scenario.needs.push(Need {
            requirement: demand.requirement,
            cause: Arc::new(cause),
            moment,
        });
    }

    /// Requests by name on one object.
    pub fn request(&mut self, verbs: &[&str], target: &Placed, reason: &str) {
        let requirement = Requirement::all_allowed(verbs.iter().map(|verb| target.by_name(verb)));
        let mut demand = Demand::new(requirement, reason);
        // Any other request has a reason that a person may want to remove, such as a hook's delete policy.
        if verbs == ["get"] || self.action == Action::Uninstall {
            demand.step = Step::OnObject(target.key.scope.clone());
        }
        self.need(demand, Some(&target.object));
        if verbs.contains(&"delete") {
            self.refuse_undeletable(target);
        }
    }

    pub fn mark(&self) -> Mark {
        Mark(self.scenario.needs.len())
    }

    /// Whether the requests since the mark are sent rests on state that could not be read.
    pub fn doubt_since(&mut self, mark: Mark) {
        for need in &mut self.scenario.needs[mark.0..] {
            let sent = std::mem::replace(&mut need.requirement, Requirement::NOTHING);
            need.requirement = Requirement::Either(vec![sent, Requirement::NOTHING]);
        }
    }

    /// The usual advice for the needs since the mark does not work with this installer.
    pub fn replace_hints_since(&mut self, mark: Mark, hint: &str) {
        for need in &mut self.scenario.needs[mark.0..] {
            if need.cause.hint.is_some() {
                Arc::make_mut(&mut need.cause).hint = Some(hint.into());
            }
        }
    }

    /// The command goes on only when the Jobs that it waits for have completed, so later RBAC is of no use to them.
    pub fn await_jobs(&mut self) {
        self.awaited_workloads = self.scenario.workloads.len();
    }

    pub fn fault(&mut self, finding: Finding) {
        self.faults.push(finding);
    }

    /// Notes that the object's pods start, if it has any. Those of a hook run at once.
    pub fn launch(
        &mut self,
        key: &Key,
        object: &Arc<Object>,
        hook: Option<&str>,
        awaited: Awaited,
    ) {
        if object.pod_template().is_some() {
            self.scenario.workloads.push(Launch {
                workload: object.clone(),
                key: key.clone(),
                moment: self.scenario.changes.len(),
                hook: hook.map(Into::into),
                awaited,
            });
        }
    }

    /// Notes a new object that takes no request of this command, and returns its place.
    pub fn appear(&mut self, object: &Arc<Object>) -> Key {
        let key = self.world.key_of(object);
        self.record(&key, Some(object), Read::Absent);
        key
    }

    pub(super) fn record(
        &mut self,
        key: &Key,
        becomes: Option<&Arc<Object>>,
        was: Read<Arc<Object>>,
    ) {
        if key.group == RBAC_GROUP {
            self.scenario.changes.push(Change {
                key: key.clone(),
                was,
                becomes: becomes.cloned(),
            });
        }
        self.world.write(key, becomes);
    }

    /// Resolves the object's kind now. One that a later CRD serves is placed all the same, so that one run shows its
    /// gaps too.
    pub fn place(&mut self, object: &Arc<Object>) -> Option<Placed> {
        if let Some(api) = self.world.catalog.kind(&object.api_version, &object.kind) {
            return Some(Placed::new(object, api, &self.world.namespace));
        }
        let Some(api) = self
            .world
            .coming_apis
            .kind(&object.api_version, &object.kind)
            .cloned()
        else {
            self.fault(served::kind_fault(&self.world.catalog, object).about(object));
            return None;
        };
        let message = format!(
            "{} must resolve the kind {} before it has created its CRD",
            self.tool.name(),
            object.kind
        );
        let finding = Finding::error(Code::KindNotReady, message)
            .with_hint("apply the CRD first, by itself")
            .about(object);
        let name = format!("{}.{}", api.resource, api.group);
        let crd = Key::new(
            "apiextensions.k8s.io",
            "CustomResourceDefinition",
            &Scope::Cluster,
            &name,
        );
        let finding =
            self.tool
                .kind_not_ready(self, self.world.coming(&crd).map(Arc::as_ref), finding);
        self.fault(finding);
        Some(Placed::new(object, &api, &self.world.namespace))
    }

    pub fn place_all(&mut self, objects: &[Arc<Object>]) -> Vec<Placed> {
        objects
            .iter()
            .filter_map(|object| self.place(object))
            .collect()
    }

    pub fn require_namespace(&mut self, name: &str, object: Option<&Object>, hint: &str) {
        if self.knowledge.cluster == Cluster::Any {
            return;
        }
        match self.world.has_namespace(name, self.knowledge.reader) {
            Read::Absent => {}
            // An input object that may not be read is taken as absent.
            Read::Forbidden if self.world.coming(&Key::namespace(name)).is_some() => {}
            Read::Forbidden => {
                self.plan.skipped.insert(format!("namespace {name} exists"));
                return;
            }
            // A failed read is a finding of its own.
            Read::Found(()) | Read::Failed(_) | Read::Pending => return,
        }
        self.plan
            .absent_namespaces
            .entry(name.into())
            .or_insert(AbsentNamespace::Create);
        let message = format!("namespace {name} does not exist when it is needed");
        let mut finding = Finding::error(Code::NamespaceMissing, message).with_hint(hint);
        if let Some(object) = object {
            finding = finding.about(object);
        }
        self.fault(finding);
    }

    /// The namespace that the command runs in, as an object.
    pub fn home(&self) -> Placed {
        let mut object = Object::default();
        object.api_version = "v1".into();
        object.kind = "Namespace".into();
        object.metadata.name = self.world.namespace.clone();
        let api = Api {
            resource: "namespaces".into(),
            ..Api::default()
        };
        Placed::new(&Arc::new(object), &Arc::new(api), "")
    }

    /// Notes that the command has made sure of its own namespace.
    pub fn ensure_home(&mut self) {
        let home = self.home();
        // Whether it was there only decides if a fix must create it.
        if !matches!(
            self.world
                .for_hints()
                .has_namespace(&home.key.name, self.knowledge.reader),
            Read::Found(())
        ) {
            self.plan
                .absent_namespaces
                .insert(home.key.name.clone(), AbsentNamespace::Create);
            self.world.write(&home.key, Some(&home.object));
        }
    }
}
