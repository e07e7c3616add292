//! Boils a stream of audit events down to what one identity did.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::LazyLock;

use anyhow::{Result, bail, ensure};

use super::request::{Request, impersonation};
use super::requests::Requests;
use super::writes::Writes;
use crate::input::audit_log::{Event, Stage, User};
use crate::limits;
use crate::model::{Api, Identity, Location, Permission, Rule, Scope, Text, some_of};
use crate::rbac::rules::{self, Test};
use crate::rbac::stock;

/// How many of the other users an error names.
const USERS_NAMED: usize = 10;
/// More than a server handles at once.
const OPEN_REQUESTS: usize = 10_000;

/// Discovery, health checks and self-reviews.
static GIVEN_TO_ALL: LazyLock<Vec<Rule>> =
    LazyLock::new(|| stock::rules_of(&Identity::impersonated("anyone", &[]), &Scope::Cluster));

/// What one identity did.
#[derive(Default)]
pub struct Recording {
    pub identity: Identity,
    pub(super) requests: Requests,
    pub(super) writes: Writes,
    /// The log has requests of this program, which are left out.
    pub(super) has_checks: bool,
    /// The requests that got a 403 and never went through afterwards, each with its object's name.
    pub(super) refusals: BTreeMap<(Permission, Text), Refusal>,
    /// Those since the identity last got further.
    latest_refusals: BTreeSet<(Permission, Text)>,
    /// The APIs beyond the stock ones that answered, by group, version and resource. Their kinds are not known.
    pub(super) apis: BTreeMap<(Text, Text, Text), Api>,
}

pub(super) struct Refusal {
    pub location: Location,
    /// Whether the identity went on to a request that it had not made before, and was not refused that one.
    pub was_survived: bool,
}

#[derive(Default)]
pub struct Recorder {
    /// Its identity is empty until one is named or seen.
    recording: Recording,
    is_identity_named: bool,
    others: BTreeSet<Text>,
    /// What each user needed to act as others.
    impersonations: BTreeMap<Text, Requests>,
    /// Requests that were received and not yet answered, by their ID. At that stage the log names the impersonator.
    open: HashMap<Text, (User, Request, Location)>,
}

impl Recorder {
    /// Without a name, the log must have the requests of one identity only.
    pub fn new(username: Option<&Text>) -> Self {
        let mut recorder = Self::default();
        if let Some(username) = username {
            recorder.recording.identity.username = username.clone();
            recorder.is_identity_named = true;
        }
        recorder
    }

    pub fn add(&mut self, event: Event<'_>, location: &Location) -> Result<()> {
        // A check runs as the operator too, and needs none of what it reads.
        if event.user_agent.split('/').next() == Some(env!("CARGO_PKG_NAME")) {
            self.recording.has_checks = true;
            return Ok(());
        }
        let request = Request::of(&event);
        if event.stage == Stage::RequestReceived {
            if self.open.len() >= OPEN_REQUESTS || self.open.contains_key(&event.id) {
                self.close_open_requests()?;
            }
            let user = event.impersonated_user.unwrap_or(event.user);
            self.open
                .insert(event.id, (user, request, location.clone()));
            return Ok(());
        }
        if !event.id.is_empty() {
            self.open.remove(&event.id);
        }
        if let Some(target) = &event.impersonated_user {
            self.add_impersonation(&event.user.username, target, location)?;
        }
        self.add_request(&request, &event, location)
    }

    pub fn finish(mut self) -> Result<Recording> {
        self.close_open_requests()?;
        let mut recording = self.recording;
        let username = recording.identity.username.clone();
        if let Some(impersonations) = self.impersonations.get(&username) {
            for asked in impersonations.iter() {
                recording.requests.add(&asked.permission, asked.location)?;
            }
        }
        let more = if self.others.len() >= USERS_NAMED {
            ", ..."
        } else {
            ""
        };
        let others = some_of(&self.others, USERS_NAMED) + more;
        if recording.requests.is_empty() {
            if self.others.is_empty() {
                bail!(
                    "the audit log has no request but discovery and self-reviews; its policy must log the operator's"
                );
            }
            bail!("the audit log has no request of {username}; it has those of {others}");
        }
        ensure!(
            self.is_identity_named || self.others.is_empty(),
            "the audit log has the requests of several identities; pick one with --as, or with user in a run.yaml: \
             {username}, {others}"
        );
        recording.writes.finish();
        Ok(recording)
    }

    fn add_request(
        &mut self,
        request: &Request,
        event: &Event<'_>,
        location: &Location,
    ) -> Result<()> {
        let user = event.actor();
        let permission = &request.permission;
        if rules::any_covers(&GIVEN_TO_ALL, permission, Test::Authorizer) {
            self.recording.note_discovery(request);
            return Ok(());
        }
        if !self.is_the_identity(user) {
            return self.recording.writes.follow_another_user(request, event);
        }
        let recording = &mut self.recording;
        let known = recording.requests.len();
        recording.requests.add(permission, location)?;
        if recording.requests.len() > known && request.code != Some(403) {
            recording.note_progress();
        }
        if let Some(create) = request.implied_create() {
            recording.requests.add(&create, location)?;
        }
        if let Some(of_signer) = request.asked_of_signer() {
            recording.requests.add_for_some_name(&of_signer, location)?;
        }
        let has_generate_name = event
            .request_object
            .is_some_and(|body| body.get().contains("\"generateName\""));
        recording
            .requests
            .watch_for_generated_names(request, has_generate_name);
        recording.writes.add(request, event, location)?;
        recording.note_api(request, event);
        recording.note_refusal(request, location)
    }

    fn is_the_identity(&mut self, user: &User) -> bool {
        let identity = &mut self.recording.identity;
        if user.username.is_empty() {
            return false;
        }
        if identity.username.is_empty() {
            identity.username = user.username.clone();
        }
        if identity.username == user.username {
            identity.groups.clone_from(&user.groups);
            return true;
        }
        if self.others.len() < USERS_NAMED {
            self.others.insert(user.username.clone());
        }
        false
    }

    fn add_impersonation(
        &mut self,
        caller: &Text,
        target: &User,
        location: &Location,
    ) -> Result<()> {
        let username = &self.recording.identity.username;
        if !username.is_empty() && username != caller {
            return Ok(());
        }
        let requests = self.impersonations.entry(caller.clone()).or_default();
        for permission in impersonation(target) {
            requests.add(&permission, location)?;
        }
        Ok(())
    }

    /// A request whose answer is not in the log was made all the same.
    fn close_open_requests(&mut self) -> Result<()> {
        let mut open: Vec<_> = self.open.drain().map(|(_, open)| open).collect();
        open.sort_by_key(|(_, _, location)| (location.file.clone(), location.line));
        for (user, request, location) in open {
            let event = Event {
                id: Text::default(),
                stage: Stage::RequestReceived,
                uri: String::new(),
                verb: Text::default(),
                user,
                user_agent: String::new(),
                impersonated_user: None,
                object_ref: None,
                response_status: None,
                request_object: None,
                response_object: None,
            };
            self.add_request(&request, &event, &location)?;
        }
        Ok(())
    }
}

impl Recording {
    fn note_refusal(&mut self, request: &Request, location: &Location) -> Result<()> {
        let key = (request.permission.clone(), request.object_name.clone());
        match request.code {
            Some(403) if !self.refusals.contains_key(&key) => {
                let location = location.clone();
                self.latest_refusals.insert(key.clone());
                self.refusals.insert(
                    key,
                    Refusal {
                        location,
                        was_survived: false,
                    },
                );
            }
            Some(..300 | 404 | 409) => _ = self.refusals.remove(&key),
            Some(_) | None => {}
        }
        ensure!(
            self.refusals.len() <= limits::AUDIT_REQUESTS,
            "the server refused more than the limit of {} different requests; record with full rights",
            limits::AUDIT_REQUESTS
        );
        Ok(())
    }

    fn note_progress(&mut self) {
        for key in std::mem::take(&mut self.latest_refusals) {
            if let Some(refusal) = self.refusals.get_mut(&key) {
                refusal.was_survived = true;
            }
        }
    }

    fn note_discovery(&mut self, request: &Request) {
        let parts: Vec<&str> = request
            .permission
            .url
            .trim_matches('/')
            .split('/')
            .collect();
        if let ["apis", group, version] = parts[..]
            && request.has_succeeded()
            && !stock::is_built_in_group(group)
        {
            self.api(group, version, "");
        }
    }

    fn note_api(&mut self, request: &Request, event: &Event<'_>) {
        let Permission { access, scope } = &request.permission;
        let missing = event
            .response_status
            .as_ref()
            .and_then(|status| status.details.as_ref());
        let lacks_only_the_object =
            request.code == Some(404) && missing.is_some_and(|object| !object.name.is_empty());
        let is_served = request.has_succeeded() || lacks_only_the_object;
        let is_stock = stock::CATALOG
            .resource(&access.group, &access.resource)
            .is_some();
        if !is_served || is_stock || !access.url.is_empty() {
            return;
        }
        let api = self.api(&access.group, &request.version, &access.resource);
        // Only a list or a watch of a namespaced resource can do without a namespace.
        if scope.is_cluster() && access.verb != "list" && access.verb != "watch" {
            api.namespaced = false;
        }
        if !access.subresource.is_empty() && !api.subresources.contains(&access.subresource) {
            api.subresources.push(access.subresource.clone());
        }
    }

    fn api(&mut self, group: &str, version: &str, resource: &str) -> &mut Api {
        let key = (group.into(), version.into(), resource.into());
        self.apis.entry(key).or_insert_with(|| Api {
            group: group.into(),
            version: version.into(),
            resource: resource.into(),
            namespaced: true,
            subresources: vec!["status".into(), "scale".into()],
            ..Api::default()
        })
    }
}
