//! Reads the API server's audit log, one event at a time.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use flate2::bufread::MultiGzDecoder;
use serde::Deserialize;
use serde_json::error::Category;
use serde_json::value::RawValue;

use super::file::{self, display_name};
use crate::limits;
use crate::model::{Location, Text};

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
const BUFFER_BYTES: usize = 1 << 16;

/// An `audit.k8s.io` Event. It has no `Debug`, since a body may be a Secret.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Event<'a> {
    #[serde(default, rename = "auditID")]
    pub id: Text,
    pub stage: Stage,
    #[serde(rename = "requestURI")]
    pub uri: String,
    pub verb: Text,
    pub user: User,
    #[serde(default)]
    pub user_agent: String,
    pub impersonated_user: Option<User>,
    pub object_ref: Option<ObjectRef>,
    pub response_status: Option<Status>,
    #[serde(borrow)]
    pub request_object: Option<&'a RawValue>,
    #[serde(borrow)]
    pub response_object: Option<&'a RawValue>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
pub enum Stage {
    RequestReceived,
    ResponseStarted,
    ResponseComplete,
    Panic,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct User {
    /// Empty if the request was not authenticated.
    pub username: Text,
    pub uid: Text,
    pub groups: Vec<Text>,
    pub extra: BTreeMap<Text, Vec<Text>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ObjectRef {
    pub name: Text,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Status {
    pub code: Option<u16>,
    /// Has the name of an object that was not found, and none if its API was not.
    pub details: Option<ObjectRef>,
}

impl Event<'_> {
    /// Whom the authorizer was asked about.
    pub fn actor(&self) -> &User {
        self.impersonated_user.as_ref().unwrap_or(&self.user)
    }

    pub fn code(&self) -> Option<u16> {
        self.response_status.as_ref()?.code
    }
}

/// Calls `visit` for each event of a file, or of standard input. The log may be compressed with gzip.
pub fn read(path: &Path, mut visit: impl FnMut(Event<'_>, &Location) -> Result<()>) -> Result<()> {
    let file = display_name(path);
    let mut source = open(path).with_context(|| format!("cannot read {file}"))?;
    let mut location = Location { file, line: 0 };
    let mut line = Vec::new();
    loop {
        location.line += 1;
        line.clear();
        let length = (&mut source)
            .take(limits::AUDIT_EVENT_BYTES + 1)
            .read_until(b'\n', &mut line)
            .with_context(|| format!("cannot read {location}"))?;
        if length == 0 {
            return Ok(());
        }
        ensure!(
            length as u64 <= limits::AUDIT_EVENT_BYTES,
            "{location}: the line is longer than the limit of {} MB",
            limits::AUDIT_EVENT_BYTES / 1_000_000
        );
        let text = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&line);
        if !text.trim_ascii().is_empty() {
            parse(text)
                .and_then(|event| visit(event, &location))
                .with_context(|| location.to_string())?;
        }
    }
}

fn open(path: &Path) -> io::Result<Box<dyn BufRead>> {
    let mut source = file::open(path)?;
    let mut start = Vec::new();
    (&mut source).take(2).read_to_end(&mut start)?;
    let is_compressed = start == GZIP_MAGIC;
    let whole = BufReader::with_capacity(BUFFER_BYTES, Cursor::new(start).chain(source));
    if !is_compressed {
        return Ok(Box::new(whole));
    }
    let plain = MultiGzDecoder::new(whole);
    Ok(Box::new(BufReader::with_capacity(BUFFER_BYTES, plain)))
}

/// serde's own messages may quote the line, so none of them is passed on.
fn parse(line: &[u8]) -> Result<Event<'_>> {
    let error = match serde_json::from_slice(line) {
        Ok(event) => return Ok(event),
        Err(error) => error,
    };
    let column = error.column();
    match error.classify() {
        Category::Eof => bail!("the event is cut off; a log has one whole JSON event on each line"),
        Category::Syntax | Category::Io => {
            bail!("column {column} is not valid JSON; a log has one JSON event on each line")
        }
        Category::Data => Err(misfit(line, column)),
    }
}

fn misfit(line: &[u8], column: usize) -> anyhow::Error {
    let fields: BTreeMap<String, &RawValue> = serde_json::from_slice(line).unwrap_or_default();
    let lacking = ["requestURI", "verb", "user", "stage"]
        .into_iter()
        .find(|field| !fields.contains_key(*field));
    let advice = if fields.contains_key("protoPayload") {
        "Google Cloud's audit entries have another schema, which is not read"
    } else if fields.contains_key("RequestUri") {
        "Azure's tables rename the fields, so export the kube-audit category's own events"
    } else if fields.contains_key("items") {
        "put each item of a list on a line of its own"
    } else {
        "give the API server's own audit.k8s.io events, with nothing around them"
    };
    match lacking {
        Some(field) => anyhow!("this is no audit event, since it has no {field}; {advice}"),
        None => anyhow!("the field that ends at column {column} is not as in an audit event"),
    }
}
