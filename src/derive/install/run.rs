//! One command, played through: the steps that all installers share.

use std::sync::Arc;

use anyhow::Result;

use super::compare::{self, Previous};
use super::installer::{Action, Habits, Installer, Options};
use super::{Install, Stage};
use crate::derive::served;
use crate::derive::server::{self, Demand, Write};
use crate::derive::world::{Placed, World};
use crate::model::Requirement::{self, Allowed, Either};
use crate::model::{
    AbsentNamespace, Api, Cause, Change, Code, Finding, Key, Need, Object, Plan, Read, Reader,
    Scenario,
};
use crate::model::{Awaited, Launch, Scope};

/// What the command finds in the cluster.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Start {
    Live,
    /// These manifests have been installed, and each object has changed since.
    AfterInstall,
}

/// What is in an object's place before it is written.
#[derive(Clone)]
pub enum Prior {
    Absent,
    Present(Arc<Object>),
    /// It is there, and taken to differ.
    Changed,
    /// It could not be read: absent or changed.
    Unseen,
}

pub struct Run<'a> {
    pub install: &'a Install,
    pub options: &'a Options,
    pub habits: Habits,
    pub action: Action,
    pub start: Start,
    pub world: World<'a>,
    pub plan: &'a mut Plan,
    scenario: Scenario,
}

impl<'a> Run<'a> {
    pub fn new(
        install: &'a Install,
        installer: Installer,
        action: Action,
        start: Start,
        world: &World<'a>,
        plan: &'a mut Plan,
    ) -> Self {
        let mut habits = installer.habits();
        habits.applies &= !habits.is_helm || install.options.server_side != Some(false);
        let (world, scenario) = (world.clone(), Scenario::default());
        let mut run = Self {
            install,
            options: &install.options,
            habits,
            action,
            start,
            world,
            plan,
            scenario,
        };
        run.world.expect(&install.objects);
        if start == Start::AfterInstall {
            for object in install
                .objects
                .iter()
                .filter(|object| !habits.is_helm || Stage::of(object) != Stage::Hook)
            {
                run.record(&run.world.key_of(object), Some(object), Read::Absent);
            }
            run.scenario.earlier_changes = run.scenario.changes.len();
            let home = run.home();
            run.world.write(&home.key, Some(&home.object));
        }
        run
    }

    pub fn finish(mut self) {
        let end = self.scenario.changes.len();
        for launch in &mut self.scenario.workloads {
            if launch.hook.is_none() {
                launch.moment = end;
            }
        }
        self.plan.scenarios.push(self.scenario);
    }

    /// Notes that the pods of a hook run now.
    pub fn launch_hook(&mut self, target: &Placed, event: &str) {
        let runs_to_its_end = target.object.is("batch", "Job") || target.object.is("", "Pod");
        let awaited = if runs_to_its_end {
            Awaited::Completed
        } else {
            Awaited::Nothing
        };
        self.launch(target, Some(event), awaited);
    }

    /// Notes the workloads among the objects. They restart until they work, so their rights at the end count.
    pub fn launch_at_the_end(&mut self, targets: &[Placed], waits: bool) {
        for target in targets {
            let awaited = match target.key.kind.as_str() {
                "Deployment" | "StatefulSet" | "DaemonSet" | "Pod" if waits => Awaited::Ready,
                "Job" if waits && self.options.wait_for_jobs => Awaited::Completed,
                _ => Awaited::Nothing,
            };
            self.launch(target, None, awaited);
        }
    }

    fn launch(&mut self, target: &Placed, hook: Option<&str>, awaited: Awaited) {
        if target.object.pod_template().is_some() {
            self.scenario.workloads.push(Launch {
                workload: target.object.clone(),
                key: target.key.clone(),
                moment: self.scenario.changes.len(),
                hook: hook.map(Into::into),
                awaited,
            });
        }
    }

    pub fn need(&mut self, demand: Demand, object: Option<&Object>) {
        let cause = Cause {
            hint: demand.hint,
            ..Cause::new(demand.reason)
        };
        let cause = Arc::new(if let Some(object) = object {
            cause.about(object)
        } else {
            cause
        });
        self.scenario.needs.push(Need {
            requirement: demand.requirement,
            cause,
            moment: self.scenario.changes.len(),
        });
    }

    /// Requests by name on one object.
    pub fn request(&mut self, verbs: &[&str], target: &Placed, reason: &str) {
        let requirement = Requirement::all_allowed(verbs.iter().map(|verb| target.by_name(verb)));
        self.need(Demand::new(requirement, reason), Some(&target.object));
    }

    pub fn fault(&mut self, finding: Finding) {
        self.plan.findings.push(finding);
    }

    /// Resolves the object's kind now. One that a later definition serves is placed all the same, so that one run
    /// shows its gaps too.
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
            "{} must resolve the kind {} before it has created its definition",
            self.habits.tool, object.kind
        );
        let hint = match (self.habits.is_helm, self.action) {
            (true, Action::Install) => {
                "move the definition to crds/, or make the resource a post-install hook"
            }
            _ => "apply the definition first, by itself",
        };
        let definition = Key::new(
            "apiextensions.k8s.io",
            "CustomResourceDefinition",
            &Scope::Cluster,
            &format!("{}.{}", api.resource, api.group),
        );
        let is_for_helm = self
            .world
            .coming(&definition)
            .is_some_and(|definition| Stage::of(definition) == Stage::Crds);
        let finding = Finding::error(Code::KindNotReady, message)
            .with_hint(hint)
            .about(object);
        self.fault_of_this_installer(finding, is_for_helm);
        Some(Placed::new(object, &api, &self.world.namespace))
    }

    /// No grant cures what kubectl cannot do with a chart's output. That fails a run only if kubectl was named.
    pub fn fault_of_this_installer(&mut self, mut finding: Finding, is_for_helm: bool) {
        if is_for_helm && !self.habits.is_helm && self.install.installer.is_none() {
            finding.severity = crate::model::Severity::Warning;
        }
        self.fault(finding);
    }

    pub fn place_all(&mut self, objects: &[Arc<Object>]) -> Vec<Placed> {
        objects
            .iter()
            .filter_map(|object| self.place(object))
            .collect()
    }

    fn live(&self, target: &Placed) -> Read<Arc<Object>> {
        let is_served = self
            .world
            .facts
            .catalog
            .kind(&target.object.api_version, &target.key.kind)
            .is_some();
        match self.start {
            _ if !is_served || target.key.name.is_empty() => Read::Absent,
            Start::AfterInstall => Read::Absent,
            Start::Live if self.options.assume_nothing => Read::Forbidden,
            Start::Live if self.world.facts.offline && self.action != Action::Install => {
                Read::Forbidden
            }
            Start::Live if self.world.facts.offline && target.key.kind == "Namespace" => {
                Read::Absent
            }
            Start::Live => self
                .world
                .facts
                .get_as(&target.api, &target.key, Reader::Identity),
        }
    }

    /// One that may not be read is taken as absent, unless an earlier command `may_have_made` it.
    pub fn prior(&self, target: &Placed, may_have_made: bool) -> Prior {
        match self
            .world
            .written(&target.key)
            .filter(|_| !target.key.name.is_empty())
        {
            Some(Some(_)) if self.start == Start::AfterInstall => Prior::Changed,
            Some(Some(written)) => Prior::Present(written.clone()),
            Some(None) => Prior::Absent,
            None => match self.live(target) {
                Read::Found(live) => Prior::Present(live),
                Read::Failed(_) => Prior::Unseen,
                Read::Forbidden if self.is_served_definition(target) => Prior::Changed,
                Read::Forbidden | Read::Pending if may_have_made => Prior::Unseen,
                _ => Prior::Absent,
            },
        }
    }

    /// Discovery shows that a definition exists, even to one who may not read it.
    fn is_served_definition(&self, target: &Placed) -> bool {
        let is_served = |api: &Arc<Api>| {
            self.world
                .facts
                .catalog
                .resource(&api.group, &api.resource)
                .is_some()
        };
        !self.options.assume_nothing && target.object.defined_apis().iter().any(is_served)
    }

    /// Creates the object, or brings the one in its place up to date.
    pub fn put(
        &mut self,
        target: &Placed,
        prior: &Prior,
        previous: Previous<'_>,
        reason: &str,
    ) -> Result<()> {
        self.plan.reserve(2)?;
        self.require_namespace(&target.key.scope, Some(&target.object));
        let demands = match prior {
            Prior::Absent => self.create(target, reason)?,
            Prior::Present(live) => self.update(target, Some(live), previous, reason)?,
            Prior::Changed => self.update(target, None, previous, reason)?,
            Prior::Unseen => either(
                self.create(target, reason)?,
                self.update(target, None, previous, reason)?,
            ),
        };
        demands
            .into_iter()
            .for_each(|demand| self.need(demand, Some(&target.object)));
        if target.object.is("", "Namespace") && matches!(prior, Prior::Absent) {
            self.plan
                .absent_namespaces
                .entry(target.key.name.clone())
                .or_insert(AbsentNamespace::GrantClusterWide);
        }
        let was = match prior {
            Prior::Absent => Read::Absent,
            Prior::Present(live) => Read::Found(live.clone()),
            Prior::Changed | Prior::Unseen => self.live(target),
        };
        self.record(&target.key, Some(&target.object), was);
        Ok(())
    }

    fn create(&mut self, target: &Placed, reason: &str) -> Result<Vec<Demand>> {
        if self.habits.applies && target.key.name.is_empty() {
            self.refuse_nameless(target);
        }
        let requests = match self.habits.applies {
            true => vec![target.by_name("patch"), target.by_name("create")],
            false => vec![target.by_kind("create")],
        };
        let write = Write {
            target,
            by_name: self.habits.applies,
            over: None,
            alters: true,
        };
        self.with_server_demands(Requirement::all_allowed(requests), write, reason)
    }

    pub fn refuse_nameless(&mut self, target: &Placed) {
        let message = format!(
            "{} needs a name for {}, which has only a generateName",
            self.habits.tool,
            target.object.label()
        );
        self.fault(Finding::error(Code::InvalidObject, message).about(&target.object));
    }

    fn update(
        &mut self,
        target: &Placed,
        live: Option<&Object>,
        previous: Previous<'_>,
        reason: &str,
    ) -> Result<Vec<Demand>> {
        let wanted = &*target.object;
        let (mut sends, mut alters) = (Some(true), true);
        if let Some(live) = live {
            self.refuse_new_role_reference(target, live);
            let gains_marks = self.habits.is_helm
                && Stage::of(wanted) == Stage::Ordinary
                && !compare::has_helm_marks(live, &self.options.release, &self.world.namespace);
            let is_rbac = wanted.role().is_some() || wanted.binding().is_some();
            alters = is_rbac && (gains_marks || compare::alters_rbac(wanted, live, previous));
            match (
                self.habits.applies || self.options.force_replace,
                self.habits.is_helm,
            ) {
                (true, _) => {}
                (false, true) => {
                    sends = if gains_marks {
                        Some(true)
                    } else {
                        compare::helm_patches(wanted, live, previous)
                    }
                }
                (false, false) => {
                    sends = Some(compare::kubectl_patches(wanted, live));
                    alters |= is_rbac && compare::renews_last_applied(wanted, live);
                }
            }
        }
        if sends == Some(false) {
            return Ok(Vec::new());
        }
        let request = Allowed(target.by_name(if self.options.force_replace {
            "update"
        } else {
            "patch"
        }));
        let write = Write {
            target,
            by_name: true,
            over: Some(live.unwrap_or(wanted)),
            alters,
        };
        let demands = self.with_server_demands(request, write, reason)?;
        Ok(if sends.is_none() {
            either(demands, Vec::new())
        } else {
            demands
        })
    }

    fn with_server_demands(
        &mut self,
        request: Requirement,
        write: Write<'_>,
        reason: &str,
    ) -> Result<Vec<Demand>> {
        let mut demands = vec![Demand::new(request, reason)];
        demands.extend(server::demands(write, &self.world, self.plan)?);
        Ok(demands)
    }

    fn refuse_new_role_reference(&mut self, target: &Placed, live: &Object) {
        let role = |object: &Object| {
            object
                .binding()
                .map(|binding| binding.role(&target.key.scope))
        };
        if let Some((new, old)) = role(&target.object)
            .zip(role(live))
            .filter(|(new, old)| new != old)
        {
            let message = format!(
                "the roleRef of {} cannot change from {old} to {new}",
                target.key
            );
            let finding = Finding::error(Code::RoleRefChanged, message)
                .with_hint("delete the binding first, or rename it");
            self.fault(finding.about(&target.object));
        }
    }

    /// Notes that the object is gone. What it was is taken from its manifest unless it has been written since.
    pub fn forget(&mut self, target: &Placed, was_there: bool) {
        let was = if was_there && self.start == Start::Live {
            Read::Found(target.object.clone())
        } else {
            Read::Absent
        };
        self.record(&target.key, None, was);
    }

    fn record(&mut self, key: &Key, becomes: Option<&Arc<Object>>, was: Read<Arc<Object>>) {
        if key.group == crate::model::RBAC_GROUP {
            self.scenario.changes.push(Change {
                key: key.clone(),
                was,
                becomes: becomes.cloned(),
            });
        }
        self.world.write(key, becomes);
    }

    pub fn require_namespace(&mut self, scope: &Scope, object: Option<&Object>) {
        let Scope::Namespace(namespace) = scope else {
            return;
        };
        if self.options.assume_nothing {
            return;
        }
        match self.world.has_namespace(namespace) {
            Read::Absent => {}
            Read::Forbidden if self.world.coming(&Key::namespace(namespace)).is_some() => {}
            Read::Forbidden => {
                self.plan
                    .skipped
                    .insert(format!("namespace {namespace} exists"));
                return;
            }
            _ => return,
        }
        self.plan
            .absent_namespaces
            .entry(namespace.clone())
            .or_insert(AbsentNamespace::Create);
        let is_home = self.habits.is_helm && *namespace == self.world.namespace;
        let finding = Finding::error(
            Code::NamespaceMissing,
            format!("namespace {namespace} does not exist when it is needed"),
        )
        .with_hint(if is_home {
            "create it first, or add --create-namespace"
        } else {
            "create it first"
        });
        self.fault(if let Some(object) = object {
            finding.about(object)
        } else {
            finding
        });
    }

    /// The namespace that the command runs in, as an object.
    fn home(&self) -> Placed {
        let mut object = Object::default();
        (object.api_version, object.kind, object.metadata.name) = (
            "v1".into(),
            "Namespace".into(),
            self.world.namespace.clone(),
        );
        let api = Api {
            resource: "namespaces".into(),
            ..Default::default()
        };
        Placed::new(&Arc::new(object), &Arc::new(api), "")
    }

    pub fn create_namespace(&mut self) {
        let home = self.home();
        let exists = !self.options.assume_nothing
            && matches!(self.world.has_namespace(&home.key.name), Read::Found(()));
        let requests = match (self.habits.is_helm, self.habits.applies, exists) {
            (true, true, true) => vec![home.by_name("patch")],
            (true, true, false) => vec![home.by_name("patch"), home.by_name("create")],
            (false, _, true) => Vec::new(),
            _ => vec![home.by_kind("create")],
        };
        let hint = exists.then(|| "the namespace exists, so leave out --create-namespace".into());
        let reason = "--create-namespace writes the namespace, even one that exists";
        self.need(
            Demand {
                hint,
                ..Demand::new(Requirement::all_allowed(requests), reason)
            },
            None,
        );
        if !exists && !matches!(self.world.has_namespace(&home.key.name), Read::Found(())) {
            self.plan
                .absent_namespaces
                .insert(home.key.name.clone(), AbsentNamespace::Create);
            self.world.write(&home.key, Some(&home.object));
        }
    }
}

/// Pairs what each of two possible writes demands, reason by reason.
fn either(first: Vec<Demand>, mut second: Vec<Demand>) -> Vec<Demand> {
    let mut paired = Vec::new();
    for demand in first {
        let twin = second
            .iter()
            .position(|other| other.reason == demand.reason)
            .map(|at| second.remove(at).requirement);
        let requirement = Either(vec![
            demand.requirement,
            twin.unwrap_or(Requirement::NOTHING),
        ]);
        paired.push(Demand {
            requirement,
            ..demand
        });
    }
    let alone = |demand: Demand| Demand {
        requirement: Either(vec![demand.requirement, Requirement::NOTHING]),
        ..demand
    };
    paired.extend(second.into_iter().map(alone));
    paired
}
