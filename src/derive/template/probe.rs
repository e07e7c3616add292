//! Finds out what a template does with a read that was refused.
//!
//! Such a read gives the string `"?"`, and minijinja does not show what happens to a string. So the template is run
//! once more with an object in its place, and with another for each `"?"` in its text. These note each use. The output
//! of that run is thrown away.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use minijinja::value::{DynObject, Enumerator, Object, ObjectRepr};
use minijinja::{Environment, Value, tests};

use super::unknown::MARK;

const LITERAL: &str = "__not_known";

/// A question that a template puts to the cluster.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lookup {
    /// A get or a list, in words.
    Objects(String),
    /// A call of `cluster.namespaces`, with its arguments.
    Namespaces(String),
}

impl fmt::Display for Lookup {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Objects(words) => out.write_str(words),
            Self::Namespaces(_) => out.write_str("the list of namespaces"),
        }
    }
}

/// Of several uses of one read, the greatest counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Use {
    /// At most, it asked whether there is anything.
    #[default]
    Presence,
    /// It looked inside.
    Content,
    /// It compared the result with `"?"` or tested its type, so it knows that the read may be refused.
    Guarded,
}

/// The use of each read.
#[derive(Clone, Debug, Default)]
pub struct Uses(Arc<Mutex<BTreeMap<Lookup, Use>>>);

impl Uses {
    pub fn of(&self, read: &Lookup) -> Use {
        let uses = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        uses.get(read).copied().unwrap_or_default()
    }

    fn note(&self, read: &Lookup, new: Use) {
        let mut uses = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let known = uses.entry(read.clone()).or_default();
        *known = new.max(*known);
    }

    /// Stands for the `"?"` of `cluster.get` and `cluster.list`.
    pub fn watch_objects(&self, read: &Lookup) -> Value {
        self.watch(read, Shape::Objects)
    }

    /// Stands for the list of `cluster.namespaces`: the names that are certain, and `"?"`.
    pub fn watch_names(&self, read: &Lookup, mut names: Vec<Value>) -> Value {
        names.push(self.watch(read, Shape::Name));
        self.watch(read, Shape::Names(names))
    }

    fn watch(&self, read: &Lookup, shape: Shape) -> Value {
        Value::from_object(Watched {
            shape,
            read: read.clone(),
            uses: self.clone(),
        })
    }
}

#[derive(Debug)]
enum Shape {
    Literal,
    Objects,
    Names(Vec<Value>),
    Name,
}

#[derive(Debug)]
struct Watched {
    shape: Shape,
    read: Lookup,
    uses: Uses,
}

pub fn is_watched(value: &Value) -> bool {
    value.downcast_object_ref::<Watched>().is_some()
}

impl Watched {
    fn note(&self, new: Use) {
        self.uses.note(&self.read, new);
    }
}

impl Object for Watched {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        match self.shape {
            Shape::Objects => ObjectRepr::Map,
            Shape::Names(_) => ObjectRepr::Seq,
            Shape::Literal | Shape::Name => ObjectRepr::Plain,
        }
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.note(Use::Content);
        match &self.shape {
            Shape::Names(names) => names.get(key.as_usize()?).cloned(),
            _ => None,
        }
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        self.note(Use::Content);
        match &self.shape {
            Shape::Names(names) => Enumerator::Seq(names.len()),
            _ => Enumerator::Empty,
        }
    }

    fn is_true(self: &Arc<Self>) -> bool {
        true
    }

    fn custom_cmp(self: &Arc<Self>, other: &DynObject) -> Option<Ordering> {
        match (self.as_ref(), other.downcast_ref::<Self>()?) {
            (
                Self {
                    shape: Shape::Names(_),
                    ..
                },
                _,
            )
            | (
                _,
                Self {
                    shape: Shape::Names(_),
                    ..
                },
            ) => return None,
            (
                Self {
                    shape: Shape::Literal,
                    ..
                },
                read,
            )
            | (
                read,
                Self {
                    shape: Shape::Literal,
                    ..
                },
            ) => {
                read.note(Use::Guarded);
            }
            _ => {}
        }
        Some(Ordering::Equal)
    }

    fn render(self: &Arc<Self>, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.note(Use::Content);
        out.write_str(MARK)
    }
}

/// The template's text, with each `"?"` replaced by the object that `prepare` adds.
pub fn rewrite(text: &str) -> String {
    let literal = format!(" {LITERAL} ");
    text.replace("\"?\"", &literal).replace("'?'", &literal)
}

pub fn prepare(environment: &mut Environment<'_>) {
    environment.add_global(
        LITERAL,
        Uses::default().watch(&Lookup::Objects(MARK.into()), Shape::Literal),
    );
    // `is none` is not among them, since it takes "?" for an object that exists.
    let type_tests = [
        ("mapping", tests::is_mapping as fn(&Value) -> bool),
        ("sequence", tests::is_sequence),
        ("string", tests::is_string),
    ];
    for (name, test) in type_tests {
        environment.add_test(name, move |value: &Value| {
            let Some(watched) = value.downcast_object_ref::<Watched>() else {
                return test(value);
            };
            match watched.shape {
                Shape::Names(_) => return test(value),
                Shape::Objects => watched.note(Use::Guarded),
                Shape::Literal | Shape::Name => {}
            }
            test(&MARK.into())
        });
    }
}
