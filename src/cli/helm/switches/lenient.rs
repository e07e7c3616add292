//! Renders of values that the chart refuses, from a copy of it that refuses nothing.
//!
//! A chart may require a value only for its RBAC. Whoever switches that RBAC off has not given it.

use std::sync::Arc;

use anyhow::Result;
use serde_json::Value;
use tokio::sync::OnceCell;

use super::super::chart::Chart;
use super::super::command::Command;
use super::super::flags::Effect;
use super::super::render::{Rendered, Renderer, Request};
use super::working_copy::WorkingCopy;
use crate::derive::install::edit::edited;
use crate::model::Object;

pub struct Lenient<'a> {
    renderer: &'a Renderer<'a>,
    /// The user's command, for the copy. None if the chart cannot be copied.
    command: OnceCell<Option<Command>>,
}

impl<'a> Lenient<'a> {
    pub fn new(renderer: &'a Renderer<'a>) -> Self {
        Self {
            renderer,
            command: OnceCell::new(),
        }
    }

    /// None if the copy does not render either.
    pub async fn render(&self, request: Request<'_>) -> Result<Option<Rendered>> {
        let Some(command) = self.command.get_or_try_init(|| self.copy()).await? else {
            return Ok(None);
        };
        let renderer = Renderer {
            command,
            chart: Chart::new(command, self.renderer.program),
            namespace: self.renderer.namespace.clone(),
            version: self.renderer.version.clone(),
            given: Default::default(),
            ..*self.renderer
        };
        Ok(renderer.render(request).await?.ok())
    }

    async fn copy(&self) -> Result<Option<Command>> {
        let root = self.renderer.program.folder()?.path().join("lenient");
        let Ok(source) = self.renderer.chart.local().await? else {
            return Ok(None);
        };
        if WorkingCopy::make(source, &root).is_err() {
            return Ok(None);
        }
        let mut command = self.renderer.command.clone();
        command.chart = root.to_string_lossy().into();
        command
            .flags
            .retain(|given| !matches!(given.flag.effect, Effect::Fetch));
        Ok(Some(command))
    }
}

/// The role or binding without what the missing value may have decided: a namespace, or the names in a rule.
pub fn without_guesses(object: &Arc<Object>) -> Option<Arc<Object>> {
    let is_a_namespace = |name: &str| {
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || c == '-';
        name.chars().all(is_allowed) && !name.is_empty() && name.trim_matches('-') == name
    };
    let body = object.body();
    let namespace = body["metadata"].get("namespace");
    if object.kind == "RoleBinding"
        && namespace.is_some_and(|name| !name.as_str().is_some_and(is_a_namespace))
    {
        return None;
    }
    let without_named_rules = |body: &mut Value| {
        if let Some(Value::Array(rules)) = body.get_mut("rules") {
            rules.retain(|rule| rule.get("resourceNames").is_none());
        }
    };
    edited(object, without_named_rules).ok()
}
