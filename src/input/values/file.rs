//! What one values file gives.

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::object::{self, Cargo, Holds};
use super::origins::{Origin, Place};
use super::{Room, overlay};
use crate::input::{list, set, yaml};
use crate::limits;
use crate::model::lenient::{self, typed};
use crate::model::{Location, Text};

/// A HelmRelease in a ConfigMap is two deep. Each level is parsed anew, so there must be an end.
const MOST_CARRIERS: usize = 3;

pub struct File {
    pub given: Value,
    pub objects: Vec<Value>,
    pub origins: Vec<Origin>,
    /// Whether it holds values, an object, or a comment that someone wrote in their place.
    pub has_content: bool,
    /// The text inside it that is empty, if any.
    pub empty_part: Option<String>,
    pub disagreement: Option<String>,
    /// The part of `given` that is no object's own settings.
    plain: Value,
    documents: usize,
}

pub fn read(name: &Text, text: &str, room: &mut Room) -> Result<File> {
    let mut file = File {
        given: Map::new().into(),
        plain: Map::new().into(),
        objects: Vec::new(),
        origins: Vec::new(),
        has_content: false,
        empty_part: None,
        disagreement: None,
        documents: 0,
    };
    file.add_text(
        text,
        Location {
            file: name.clone(),
            line: 1,
        },
        0,
        room,
    )?;
    Ok(file)
}

impl File {
    fn add_text(
        &mut self,
        text: &str,
        start: Location,
        carriers: usize,
        room: &mut Room,
    ) -> Result<()> {
        let mut members = Vec::new();
        let mut is_only_comments = true;
        for document in yaml::documents_at(text, start) {
            let document = document?;
            is_only_comments &= document.preamble().count() == document.text.lines().count();
            if !document.value.is_null() {
                room.take(yaml::nodes(&document.value))
                    .with_context(|| document.location())?;
                let place = Place::root(document.keys(), document.location());
                self.flatten(document.value, place, &mut members)?;
            }
        }
        self.has_content |= is_only_comments && text.contains('#');

        let has_spec = |value: &Value| object::is_object(value) && value["spec"].is_object();
        let is_accompanying = members.iter().any(|(value, _)| has_spec(value));
        let (mut unused, mut is_any_used) = (None, false);
        for (value, place) in members {
            if !object::is_object(&value) {
                ensure!(
                    !object::lacks_its_type(&value),
                    "{}: this object needs both apiVersion and kind, or its spec is not read",
                    place.location()
                );
                self.add_plain(value, place)?;
                is_any_used = true;
                continue;
            }
            match object::holds(&value, is_accompanying).with_context(|| place.location())? {
                Holds::Settings(settings) => self.add_object(value, settings, place),
                Holds::Cargo(cargo) => {
                    self.add_cargo(&value, &cargo, &place, carriers + 1, room)?
                }
                Holds::Nothing(cause) => {
                    unused.get_or_insert_with(|| format!("{}: {cause}", place.location()));
                    self.objects.push(value);
                    continue;
                }
            }
            is_any_used = true;
        }
        match unused {
            Some(cause) if !is_any_used => bail!(cause),
            _ => Ok(()),
        }
    }

    /// Adds a document, or each member if it is a list.
    fn flatten(
        &mut self,
        mut value: Value,
        place: Place,
        members: &mut Vec<(Value, Place)>,
    ) -> Result<()> {
        self.documents += 1;
        ensure!(
            self.documents <= limits::VALUES_DOCUMENTS,
            "{}: the values have more than the limit of {} documents",
            place.location(),
            limits::VALUES_DOCUMENTS
        );
        ensure!(
            !value["sops"]["mac"].is_string(),
            "{}: the values are encrypted; give what `sops decrypt` prints",
            place.location()
        );
        let is_list = object::is_object(&value)
            && value["kind"]
                .as_str()
                .is_some_and(|kind| kind.ends_with("List"));
        if !(is_list && list::is_list(&value)) {
            members.push((value, place));
            return Ok(());
        }
        let items = list::take_items(&mut value).with_context(|| place.location())?;
        ensure!(
            !items.is_empty(),
            "{}: the list is empty, so it has no values",
            place.location()
        );
        for (index, item) in items.into_iter().enumerate() {
            self.flatten(item, place.join(&["items", &index.to_string()]), members)?;
        }
        Ok(())
    }

    fn add_plain(&mut self, values: Value, place: Place) -> Result<()> {
        ensure!(
            values.is_object(),
            "{}: values must be a map",
            place.location()
        );
        if let Some(path) = conflict(&self.plain, &values) {
            bail!(
                "{}: an earlier document of this file gives {} another value, and Helm 3 reads only the first; \
                 keep one, or give each as a file of its own",
                place.join(&path).location(),
                path.join(".")
            );
        }
        overlay(&mut self.plain, values.clone());
        overlay(&mut self.given, values.clone());
        self.origins.push(Origin::Document(values, place));
        self.has_content = true;
        Ok(())
    }

    fn add_object(&mut self, object: Value, settings: Value, place: Place) {
        if self.disagreement.is_none()
            && let Some(path) = conflict(&self.given, &settings)
        {
            self.disagreement = Some(format!(
                "{}: an earlier object in this file gives {} another value; check each on its own",
                place.location(),
                path.join(".")
            ));
        }
        overlay(&mut self.given, settings);
        self.origins.push(Origin::Document(object.clone(), place));
        self.objects.push(object);
        self.has_content = true;
    }

    fn add_cargo(
        &mut self,
        carrier: &Value,
        cargo: &Cargo,
        place: &Place,
        carriers: usize,
        room: &mut Room,
    ) -> Result<()> {
        ensure!(
            carriers <= MOST_CARRIERS,
            "{}: the values are wrapped in more than the limit of {MOST_CARRIERS} objects",
            place.location()
        );
        match &cargo.values {
            None => self.has_content = true,
            Some(path) => match (object::at(carrier, path), place.join(path)) {
                (Value::String(text), place) => {
                    self.empty_part = Some(format!("{}: {}", place.location(), path.join(".")));
                    self.add_text(text, place.start_of_text(), carriers, room)?;
                }
                (values, place) => self.add_plain(values.clone(), place)?,
            },
        }
        if let Some(path) = &cargo.parameters {
            let location = place.join(path).location();
            self.add_parameters(object::at(carrier, path), &location, room)
                .with_context(|| format!("{location}: parameters"))?;
        }
        Ok(())
    }

    /// Argo CD hands these to Helm as flags: all of `--set`, then all of `--set-string`.
    fn add_parameters(
        &mut self,
        parameters: &Value,
        location: &Location,
        room: &mut Room,
    ) -> Result<()> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Parameter {
            name: Text,
            #[serde(default, deserialize_with = "lenient::text")]
            value: Text,
            #[serde(default)]
            force_string: bool,
        }
        let mut parameters: Vec<Parameter> = typed(parameters)?;
        parameters.sort_by_key(|parameter| parameter.force_string);
        let mut assigned = Value::from(Map::new());
        for Parameter {
            name,
            value,
            force_string,
        } in parameters
        {
            ensure!(
                !value.contains('$'),
                "{name} names a variable that only Argo CD knows"
            );
            let is_list = value.starts_with('{') && value.ends_with('}');
            let assignment = if is_list {
                format!("{name}={value}")
            } else {
                format!("{name}={}", value.replace("\\,", ",").replace(',', "\\,"))
            };
            let flag = if force_string {
                set::Flag::String
            } else {
                set::Flag::Typed
            };
            for assignment in set::parse(&assignment, flag)? {
                assignment.apply(&mut self.given, room)?;
                assignment.apply(&mut assigned, room)?;
            }
        }
        self.origins
            .push(Origin::Assignments(assigned, location.clone()));
        self.has_content = true;
        Ok(())
    }
}

/// The path of a key that both set, to different values.
fn conflict<'a>(earlier: &Value, later: &'a Value) -> Option<Vec<&'a str>> {
    let (Value::Object(earlier), Value::Object(later)) = (earlier, later) else {
        return (earlier != later).then(Vec::new);
    };
    later.iter().find_map(|(key, value)| {
        let mut path = conflict(earlier.get(key)?, value)?;
        path.insert(0, key);
        Some(path)
    })
}
