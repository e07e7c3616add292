//! What a caller of the library can have checked.

use serde::Serialize;

use super::Error;
use crate::derive::{self, template};
use crate::input::values::Sources;

/// Says which permissions an operator needs for which values. It is Jinja that renders to YAML, as for `--template`.
#[derive(Clone)]
pub struct Template(template::Template);

impl Template {
    /// A template of your own. Messages call it `name`.
    ///
    /// # Errors
    ///
    /// If its header is malformed.
    pub fn from_source(name: &str, text: &str) -> Result<Self, Error> {
        template::Template::from_source(name, text)
            .map(Self)
            .map_err(Error::invalid_input)
    }

    /// One of the templates that `rbac-preflight templates` lists.
    ///
    /// # Errors
    ///
    /// If none has this name.
    pub fn built_in(name: &str) -> Result<Self, Error> {
        template::Template::built_in(name)
            .map(Self)
            .map_err(Error::invalid_input)
    }
}

/// What one check is about.
pub struct Inputs(pub(crate) derive::Inputs);

impl Inputs {
    /// The needs that `template` gives for `values`, of an operator that runs in `namespace` and watches all.
    ///
    /// The values are a map, or a whole custom resource. They are merged over the template's defaults as in Helm, so a
    /// null removes a default: have serde skip a field that is `None`.
    ///
    /// # Errors
    ///
    /// If the values are neither, or the namespace is empty.
    pub fn new(
        template: Template,
        values: &impl Serialize,
        namespace: &str,
    ) -> Result<Self, Error> {
        if namespace.is_empty() {
            return Err(Error::InvalidInput(
                "the operator's namespace is empty".into(),
            ));
        }
        let text = serde_json::to_string_pretty(values).map_err(Error::SerializeValues)?;
        let values = Sources::default()
            .over("values".into(), text)
            .merge()
            .map_err(Error::invalid_input)?;
        let rendering = template::Rendering {
            template: template.0,
            values,
            target_namespaces: Vec::new(),
        };
        Ok(Self(derive::Inputs {
            namespace: namespace.into(),
            template: Some(rendering),
            ..derive::Inputs::default()
        }))
    }

    /// Sets the namespaces that the operator watches. None means all, and an empty name is none, as in OLM.
    #[must_use]
    pub fn watching(mut self, namespaces: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let names = derive::target_namespaces(namespaces);
        if let Some(rendering) = &mut self.0.template {
            rendering.target_namespaces.clone_from(&names);
        }
        self.0.target_namespaces = names;
        self
    }
}
