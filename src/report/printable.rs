//! Keeps control characters in users' text away from the terminal.

use std::borrow::Cow;
use std::io::{self, Write};

/// Control characters, and those that reorder or break a line without being seen.
fn is_unprintable(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

fn escape(text: &str, is_unwanted: impl Fn(char) -> bool) -> Cow<'_, str> {
    if !text.contains(&is_unwanted) {
        return text.into();
    }
    let escaped = |c: char| {
        if is_unwanted(c) {
            format!("\\u{:04x}", u32::from(c))
        } else {
            c.to_string()
        }
    };
    text.chars().map(escaped).collect::<String>().into()
}

/// The text on one line, with each unprintable character spelt out.
pub fn printable(text: &str) -> Cow<'_, str> {
    escape(text, is_unprintable)
}

/// Escapes what JSON and YAML allow raw in a string and a terminal would obey.
pub struct JsonGuard<'a>(pub &'a mut dyn Write);

impl Write for JsonGuard<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // Every caller writes whole characters.
        let text = String::from_utf8_lossy(bytes);
        self.0
            .write_all(escape(&text, |c| c != '\n' && is_unprintable(c)).as_bytes())?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
