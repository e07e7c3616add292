//! Reads the documents of a large text on several cores.
//!
//! The limits are for a whole file, and which document passes one must not depend on the threads. So a document is
//! read ahead only within a small room of its own. One that needs more, or has an error, is read again in its turn.

use super::dialect::Dialect;
use super::split::{self, Piece};
use super::{Document, Room, SyntaxError, document, schemas};
use crate::input::cores::{self, MOST_THREADS};
use crate::limits;
use crate::model::{Location, Text};

/// How far reading may be ahead of an error, or of the limit on objects.
const BATCH_BYTES: usize = 8_000_000;
const SMALL_ROOM: Room = Room {
    nodes: limits::NODES_PER_DOCUMENT / (2 * MOST_THREADS),
    aliased: 0,
};

/// What `convert` makes of each document, in the order of the text.
pub fn map_documents<'a, T: Send>(
    text: &'a str,
    file: &Text,
    convert: impl Fn(Document<'a>) -> T + Sync + Copy,
) -> impl Iterator<Item = Result<T, SyntaxError>> {
    let file = file.clone();
    let start = Location { file, line: 1 };
    let (mut pieces, mut room) = (split::pieces(text), Room::OF_A_FILE);
    let mut ready = Vec::new().into_iter();
    std::iter::from_fn(move || {
        if ready.len() == 0 {
            let read = |piece: Piece<'a>| in_a_small_room(piece, &start).map(convert);
            ready = read_batch(&mut pieces, read).into_iter();
        }
        let (piece, converted) = ready.next()?;
        let in_its_turn = || document(piece, &start, Dialect::Installer, &mut room).map(convert);
        Some(converted.map_or_else(in_its_turn, Ok))
    })
}

fn in_a_small_room<'a>(piece: Piece<'a>, start: &Location) -> Option<Document<'a>> {
    let Some((crd, unread)) = schemas::parse_without(piece.text, &mut { SMALL_ROOM }) else {
        return document(piece, start, Dialect::Installer, &mut { SMALL_ROOM }).ok();
    };
    Some(Document {
        unread_schemas: Some(unread),
        ..Document::new(crd, piece, start)
    })
}

/// The next pieces, each with what `read` makes of it.
fn read_batch<'a, T: Send>(
    pieces: &mut impl Iterator<Item = Piece<'a>>,
    read: impl Fn(Piece<'a>) -> Option<T> + Sync,
) -> Vec<(Piece<'a>, Option<T>)> {
    let (mut batch, mut bytes) = (Vec::new(), 0);
    while bytes < BATCH_BYTES
        && let Some(piece) = pieces.next()
    {
        // An empty document takes memory too.
        bytes += piece.text.len().max(size_of::<(Piece<'_>, Option<T>)>());
        batch.push(piece);
    }
    cores::read_each(&batch, bytes, |piece| (*piece, read(*piece)))
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::super::documents;
    use super::*;
    use crate::input::cores::LARGE_BYTES;

    /// Up to the first error, as a reader of manifests goes.
    fn until_an_error(
        results: impl Iterator<Item = Result<(usize, Value), SyntaxError>>,
    ) -> Result<Vec<(usize, Value)>, String> {
        let all: Result<_, _> = results.collect();
        all.map_err(|error| error.to_string())
    }

    /// Reads the documents between others that make the text large, both ahead and in turn.
    fn read_both_ways(middle: &str) -> Result<Vec<(usize, Value)>, String> {
        let padding = format!("a: {}\n---\n", "x".repeat(LARGE_BYTES / 10)).repeat(10);
        let (text, file) = (format!("{padding}{middle}\n---\n{padding}"), "f".into());
        let convert = |document: Document<'_>| (document.start.line, document.value);
        let ahead = until_an_error(map_documents(&text, &file, convert));
        let in_turn = until_an_error(documents(&text, &file).map(|read| read.map(convert)));
        assert!(ahead == in_turn, "{middle:.40}");
        ahead
    }

    /// A few lines whose aliases add about 90,000 nodes.
    fn many_aliases() -> String {
        let (ones, aliases) = ("1,".repeat(300), "*a,".repeat(300));
        format!("a: &a [{ones}]\nb: [{aliases}]\n---\n")
    }

    #[test]
    fn a_document_that_needs_more_room_is_read_in_its_turn() {
        assert!(read_both_ways(&many_aliases()).is_ok());
        let long_list = format!("[{}]", "1,".repeat(SMALL_ROOM.nodes));
        assert!(read_both_ways(&long_list).is_ok());
    }

    #[test]
    fn the_limit_on_aliases_is_that_of_the_whole_file() {
        let error = read_both_ways(&many_aliases().repeat(4)).unwrap_err();
        assert!(error.starts_with("f:28: aliases add more"), "{error}");
    }

    #[test]
    fn the_first_error_is_the_one_that_is_told() {
        let error = read_both_ways("a: *missing\n---\nb: [").unwrap_err();
        assert!(error.starts_with("f:21: found an alias"), "{error}");
    }
}
