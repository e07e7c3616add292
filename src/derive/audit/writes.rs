//! The identity's writes for which the server asks more than the request's verb.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use anyhow::{Result, ensure};

use super::bodies::{api_of, key_of};
use super::effect::{Effect, Evidence, Prior, Written};
use super::request::Request;
use super::shown::Shown;
use crate::derive::world::Placed;
use crate::input::audit_log::Event;
use crate::limits;
use crate::model::{Api, Key, Location, Object, RBAC_GROUP, Text};

pub struct LoggedWrite {
    pub target: Placed,
    pub verb: Text,
    pub prior: Prior,
    /// For a binding, its role at that moment.
    pub role: RoleState,
    pub location: Location,
}

#[derive(Clone)]
pub enum RoleState {
    Known(Arc<Object>),
    Absent,
    /// The run does not change it, so the cluster can tell.
    NotInLog,
    /// As `NotInLog`, but an answer showed it. That tells where the cluster does not have it.
    OnlyRead(Arc<Object>),
    /// The run changes it, and the log does not show it as it was.
    Unseen,
}

#[derive(Default)]
pub struct Writes {
    pub all: Vec<LoggedWrite>,
    /// The objects whose content the log does not show, each with its resource.
    pub hidden: BTreeMap<Key, (Text, Location)>,
    /// The roles and bindings that the identity has written or deleted.
    stored: HashMap<Key, RoleState>,
    /// How each of them was before that.
    original: HashMap<Key, RoleState>,
    shown: Shown,
    seen: HashSet<(Key, Text, [String; 3])>,
    bytes: usize,
}

impl Writes {
    /// Takes in any request of the identity.
    pub fn add(&mut self, request: &Request, event: &Event<'_>, location: &Location) -> Result<()> {
        let Some(api) = api_of(request) else {
            return Ok(());
        };
        // With any other answer, the request ended before its body was judged.
        let was_judged = request
            .code
            .is_none_or(|code| code < 300 || code == 403 || code == 409);
        if request.permission.subresource.is_empty() && was_judged {
            match request.permission.verb.as_str() {
                "create" | "update" | "patch" => self.add_write(request, event, &api, location)?,
                "delete" if request.has_taken_effect() => self.add_delete(key_of(request, &api))?,
                _ => {}
            }
        }
        self.follow_answer(request, event, &api)
    }

    /// Keeps up with a role that the identity has written, since it may bind that role later.
    pub fn follow_another_user(&mut self, request: &Request, event: &Event<'_>) -> Result<()> {
        let Some(api) = api_of(request).filter(|_| request.has_taken_effect()) else {
            return Ok(());
        };
        let key = key_of(request, &api);
        if self.stored.contains_key(&key) {
            match request.permission.verb.as_str() {
                "create" | "update" | "patch" => match self.effect(request, event, &api, &key)? {
                    Effect::Wrote(written) => self.store(key, RoleState::Known(written.object))?,
                    Effect::Hidden => self.store(key, RoleState::Unseen)?,
                    Effect::Untested => {}
                },
                "delete" => self.store(key, RoleState::Absent)?,
                _ => {}
            }
        }
        self.follow_answer(request, event, &api)
    }

    /// A binding may come before the first event that changes its role.
    pub fn finish(&mut self) {
        for write in &mut self.all {
            let Some(binding) = write.target.object.binding() else {
                continue;
            };
            let original = self.original.get(&binding.role(&write.target.key.scope));
            match (&write.role, original) {
                (RoleState::NotInLog, Some(original)) => write.role = original.clone(),
                (RoleState::OnlyRead(role), Some(_)) => write.role = RoleState::Known(role.clone()),
                _ => {}
            }
        }
        self.shown = Shown::default();
    }

    fn add_write(
        &mut self,
        request: &Request,
        event: &Event<'_>,
        api: &Arc<Api>,
        location: &Location,
    ) -> Result<()> {
        let key = key_of(request, api);
        let Written { object, prior } = match self.effect(request, event, api, &key)? {
            Effect::Wrote(written) => written,
            Effect::Untested => return Ok(()),
            // A refusal is reported as such.
            Effect::Hidden if request.code == Some(403) => return Ok(()),
            Effect::Hidden => {
                let first = self.hidden.entry(key.clone());
                first.or_insert_with(|| (api.resource.clone(), location.clone()));
                return self.store(key, RoleState::Unseen);
            }
        };
        let key = object.key(&key.scope);
        let role = match object.binding() {
            Some(binding) => self.state_of(&binding.role(&key.scope))?,
            None => RoleState::NotInLog,
        };
        if request.has_taken_effect() && api.group == RBAC_GROUP {
            let original = match &prior {
                // An earlier event has changed or deleted what was there.
                _ if self.stored.contains_key(&key) => RoleState::Unseen,
                Prior::Absent => RoleState::Absent,
                Prior::Shown(before) => RoleState::Known(before.clone()),
                Prior::Partly(_) | Prior::MaybeAlike | Prior::Unseen => RoleState::Unseen,
            };
            self.original.entry(key.clone()).or_insert(original);
            self.store(key.clone(), RoleState::Known(object.clone()))?;
        }
        let api = api.clone();
        self.keep(LoggedWrite {
            target: Placed { object, api, key },
            verb: request.permission.verb.clone(),
            prior,
            role,
            location: location.clone(),
        })
    }

    fn state_of(&self, role: &Key) -> Result<RoleState> {
        if let Some(state) = self.stored.get(role) {
            return Ok(state.clone());
        }
        Ok(match self.shown.before(role, &serde_json::Value::Null) {
            Some(shown) => RoleState::OnlyRead(Arc::new(shown.object()?)),
            None => RoleState::NotInLog,
        })
    }

    fn add_delete(&mut self, key: Key) -> Result<()> {
        if key.group != RBAC_GROUP {
            return Ok(());
        }
        if !self.stored.contains_key(&key)
            && let Some(before) = self.shown.before(&key, &serde_json::Value::Null)
        {
            let original = RoleState::Known(Arc::new(before.object()?));
            self.original.insert(key.clone(), original);
        }
        self.store(key, RoleState::Absent)
    }

    fn effect(&self, request: &Request, event: &Event<'_>, api: &Api, key: &Key) -> Result<Effect> {
        let last_written = match self.stored.get(key) {
            Some(RoleState::Known(object)) => Some(object),
            _ => None,
        };
        let evidence = Evidence {
            request,
            api,
            key,
            shown: &self.shown,
            last_written,
        };
        evidence.effect(event)
    }

    fn follow_answer(&mut self, request: &Request, event: &Event<'_>, api: &Api) -> Result<()> {
        if !request.has_taken_effect() {
            return Ok(());
        }
        self.shown.follow(request, event, api)
    }

    fn store(&mut self, key: Key, state: RoleState) -> Result<()> {
        self.stored.insert(key, state);
        self.check_size()
    }

    /// Writes that are alike in all that their needs follow from count once.
    fn keep(&mut self, write: LoggedWrite) -> Result<()> {
        let role = match &write.role {
            RoleState::Known(role) | RoleState::OnlyRead(role) => role.json(),
            RoleState::Absent => "absent",
            RoleState::NotInLog => "not in the log",
            RoleState::Unseen => "unseen",
        };
        let prior = match &write.prior {
            Prior::Absent => "absent".into(),
            Prior::Shown(before) => before.json().into(),
            Prior::Partly(before) => format!("partly {}", before.json()),
            Prior::MaybeAlike => "maybe alike".into(),
            Prior::Unseen => "unseen".into(),
        };
        let parts = [write.target.object.json().into(), role.into(), prior];
        let bytes: usize = parts.iter().map(String::len).sum();
        if self
            .seen
            .insert((write.target.key.clone(), write.verb.clone(), parts))
        {
            self.bytes += bytes;
            self.all.push(write);
        }
        self.check_size()
    }

    fn check_size(&self) -> Result<()> {
        ensure!(
            self.stored.len().max(self.all.len()) <= limits::AUDIT_WRITES
                && self.bytes <= limits::AUDIT_WRITE_BYTES,
            "the identity wrote more than the limit of {} different roles and bindings, or {} MB of them",
            limits::AUDIT_WRITES,
            limits::AUDIT_WRITE_BYTES / 1_000_000
        );
        Ok(())
    }
}
