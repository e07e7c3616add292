//! A CRD whose schemas are parsed only if a check asks for them.

use std::sync::OnceLock;

pub struct UnreadSchemas {
    /// The whole CRD as it was written.
    pub(super) text: Box<str>,
    pub(super) json_length: usize,
    parse: fn(&str) -> String,
    json: OnceLock<String>,
}

impl UnreadSchemas {
    /// `parse` turns `text` into JSON of `json_length` bytes.
    pub fn new(text: &str, json_length: usize, parse: fn(&str) -> String) -> Self {
        Self {
            text: text.into(),
            json_length,
            parse,
            json: OnceLock::new(),
        }
    }

    /// The whole CRD.
    pub(super) fn json(&self) -> &str {
        self.json.get_or_init(|| (self.parse)(&self.text))
    }
}
