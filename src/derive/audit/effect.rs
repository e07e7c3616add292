//! What one logged write did to its object, as far as the log tells.

use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::bodies::{self, manifest};
use super::patch::{self, GARBAGE_COLLECTION_FIELDS};
use super::request::Request;
use super::shown::{Shown, Version};
use crate::input::audit_log::Event;
use crate::model::{Api, Key, Object, RBAC_GROUP};

pub enum Effect {
    Wrote(Written),
    /// The server skips its checks for this change.
    Untested,
    Hidden,
}

pub struct Written {
    pub object: Arc<Object>,
    pub prior: Prior,
}

/// What was in the object's place.
#[derive(Clone)]
pub enum Prior {
    Absent,
    Shown(Arc<Object>),
    /// Only these parts of it are known, from what a patch left alone.
    Partly(Arc<Object>),
    /// It may have differed only in what serves garbage collection.
    MaybeAlike,
    /// It is taken to have differed.
    Unseen,
}

/// One write, with what the log has shown before it.
pub struct Evidence<'a> {
    pub request: &'a Request,
    pub api: &'a Api,
    pub key: &'a Key,
    pub shown: &'a Shown,
    /// What an earlier write left in a role or a binding.
    pub last_written: Option<&'a Arc<Object>>,
}

impl Evidence<'_> {
    pub fn effect(&self, event: &Event<'_>) -> Result<Effect> {
        let Some(body) = event.request_object.map(bodies::parse).transpose()? else {
            return Ok(Effect::Hidden);
        };
        if self.request.permission.verb == "create" || self.request.has_created() {
            if !body.is_object() {
                return Ok(Effect::Hidden);
            }
            return self.wrote(body, Prior::Absent);
        }
        let is_patch = self.request.permission.verb == "patch";
        // OpenShift checks a Route with an external certificate on every write.
        let has_exemption = self.api.kind != "Route";
        if has_exemption && is_patch && patch::only_serves_garbage_collection(&body) {
            return Ok(Effect::Untested);
        }
        let answer = event.response_object.map(bodies::parse).transpose()?;
        let answer = answer.filter(|answer| answer["kind"] == self.api.kind.as_str());
        let before = self.shown.before(self.key, &body);
        let whole = answer.or_else(|| (!is_patch && body.is_object()).then(|| body.clone()));
        if let (Some(before), Some(whole)) = (before, &whole)
            && has_exemption
            && before.is_like(whole)
        {
            return Ok(Effect::Untested);
        }
        let before = before.map(Version::object).transpose()?.map(Arc::new);
        let Some(after) = whole.or_else(|| self.patched(before.as_ref(), &body)) else {
            return Ok(Effect::Hidden);
        };
        let prior = match before {
            Some(before) => Prior::Shown(before),
            None if is_patch => self.prior_of_patch(&after, &body)?,
            None if self.api.group == RBAC_GROUP => self.prior_of_rbac(&body),
            None => Prior::Partly(self.object(json!({}))?),
        };
        self.wrote(after, prior)
    }

    fn patched(&self, before: Option<&Arc<Object>>, body: &Value) -> Option<Value> {
        if self.api.group != RBAC_GROUP {
            return None;
        }
        patch::patched(before.or(self.last_written).map(|known| known.body()), body)
    }

    fn prior_of_patch(&self, after: &Value, body: &Value) -> Result<Prior> {
        if self.api.group != RBAC_GROUP {
            let untouched = patch::untouched(after.clone(), body);
            return self.object(untouched).map(Prior::Partly);
        }
        if patch::spares_tested_fields(body) {
            return self.object(after.clone()).map(Prior::Shown);
        }
        // A server-side apply sends a whole object.
        if body["kind"].is_string() {
            return Ok(self.prior_of_rbac(body));
        }
        Ok(Prior::Unseen)
    }

    /// A whole object that has a finalizer or an owner may have been sent only to add or remove one.
    fn prior_of_rbac(&self, body: &Value) -> Prior {
        let mut signs = GARBAGE_COLLECTION_FIELDS
            .into_iter()
            .chain(["deletionTimestamp"]);
        let has_sign = signs.any(|field| !body["metadata"][field].is_null());
        if has_sign && self.last_written.is_none() && self.request.code != Some(403) {
            Prior::MaybeAlike
        } else {
            Prior::Unseen
        }
    }

    fn wrote(&self, content: Value, prior: Prior) -> Result<Effect> {
        let object = self.object(content)?;
        Ok(Effect::Wrote(Written { object, prior }))
    }

    fn object(&self, content: Value) -> Result<Arc<Object>> {
        let object = Object::new(&manifest(content, self.api, self.key));
        object.map(Arc::new).context("the request's body")
    }
}
