//! The list with which kubectl finds what to delete.

use std::sync::Arc;

use anyhow::Result;

use crate::derive::install::knowledge::Cluster;
use crate::derive::install::run::Run;
use crate::derive::request;
use crate::derive::server::Demand;
use crate::derive::world::Placed;
use crate::model::Requirement::Allowed;
use crate::model::{Access, Api, Permission, Query, RBAC_GROUP, Read, Reader, Scope, Text};

/// A label selector and a field selector, as the server takes them.
#[derive(Default)]
pub struct Selection {
    pub labels: Text,
    pub fields: Text,
}

pub(super) enum Listed {
    /// Without what this command has written or deleted.
    Found(Vec<Placed>),
    /// The permission to delete whatever the list would hold.
    Unread(Permission),
}

impl Selection {
    pub(super) fn list(
        &self,
        run: &mut Run<'_>,
        api: &Arc<Api>,
        scope: &Scope,
        reason: &str,
    ) -> Result<Listed> {
        let query = Query {
            selector: self.labels.clone(),
            field_selector: self.fields.clone(),
            // What a role or a binding gave may be a right of this very command.
            metadata_only: api.group != RBAC_GROUP,
            reader: Reader::Anyone,
            ..Query::new(api, scope, "")
        };
        let access = |verb| Access::new(verb, &api.group, &api.resource).named(self.only_name());
        run.need(
            Demand::new(Allowed(access("list").within(&query.scope)), reason),
            None,
        );
        let unread = Listed::Unread(request(access("delete"), &query.scope));
        if run.knowledge.cluster != Cluster::Live || run.knowledge.is_after_install() {
            return Ok(unread);
        }
        let live = match run.world.facts.read(query) {
            Read::Found(live) => live,
            Read::Absent | Read::Pending => Arc::default(),
            Read::Forbidden | Read::Failed(_) => return Ok(unread),
        };
        run.plan.reserve(live.len())?;
        let all = live
            .iter()
            .map(|live| Placed::new(live, api, scope.as_field()));
        let is_untouched = |target: &Placed| run.world.written(&target.key).is_none();
        Ok(Listed::Found(all.filter(is_untouched).collect()))
    }

    /// The server authorizes a list that selects one name for that name. Empty for any other list.
    fn only_name(&self) -> &str {
        let mut terms = self.fields.split(',');
        let name = terms.find_map(|term| term.strip_prefix("metadata.name="));
        name.unwrap_or_default().trim_start_matches('=')
    }
}
