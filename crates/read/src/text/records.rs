//! Lines of text as records of cells.

use std::borrow::Cow;
use std::io::Read;

use csv::{ReaderBuilder, StringRecord};

/// Follows the text as a line of its own. If it does not come back as one, a quote was left open.
const END: &str = "\n\0";

/// Where a record begins.
#[derive(Clone, Copy)]
pub struct Place {
    /// How many lines of the text come before it.
    pub line: usize,
    /// Whether the record runs to the end of the text inside quotes.
    pub unclosed: bool,
    /// Whether a cell spans lines and does not end at its closing quote, so that a stray quote has swallowed rows.
    pub misquoted: bool,
}

/// Calls `visit` on each record until it fails. Blank lines are not records.
pub fn each<E>(
    text: &str,
    delimiter: u8,
    mut visit: impl FnMut(&StringRecord, Place) -> Result<(), E>,
) -> Result<(), E> {
    let text = tidy(text, delimiter);
    let source = text.as_bytes().chain(END.as_bytes());
    let mut reader = ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true).from_reader(source);
    let mut record = StringRecord::new();
    // Reading cannot fail: the source is valid UTF-8 in memory, cut at ASCII marks into records of any length.
    while let Ok(true) = reader.read_record(&mut record) {
        let (byte, line) = record.position().map_or((0, 1), |at| (at.byte() as usize, at.line() as usize));
        // The reader's position comes before the line ends that it skipped on the way to the record.
        let skipped = text.as_bytes().iter().skip(byte).take_while(|byte| b"\r\n".contains(byte));
        let line = line - 1 + skipped.filter(|&&byte| byte == b'\n').count();
        let unclosed = record.as_slice().ends_with('\0');
        let misquoted = !unclosed && record.as_slice().contains('\n') && {
            let raw = text.get(byte..text.len().min(reader.position().byte() as usize)).unwrap_or_default();
            let is_quoted = |cell: &str| raw.contains(&super::quoted(cell));
            record.iter().any(|cell| cell.contains('\n') && !is_quoted(cell) && !is_quoted(cell.trim_end_matches(' ')))
        };
        if record.as_slice() != "\0" {
            visit(&record, Place { line, unclosed, misquoted })?;
        }
    }
    Ok(())
}

/// Drops the spaces before each cell, which would hide its opening quote or, between spaces, make empty cells.
fn tidy(text: &str, delimiter: u8) -> Cow<'_, str> {
    let bytes = text.as_bytes();
    let padded = |before: u8| before == delimiter || before == b'\n';
    let hides_quote = |at: usize| bytes[..at].iter().rfind(|&&byte| byte != b' ').is_none_or(|&byte| padded(byte));
    if delimiter != b' ' && !memchr::memmem::find_iter(bytes, b" \"").any(hides_quote) {
        return text.into();
    }
    let ends_cell = |&byte: &u8| [delimiter, b'\r', b'\n'].contains(&byte) || (delimiter == b' ' && byte == b'\t');
    let (mut tidied, mut rest) = (String::with_capacity(text.len()), text);
    let padding: &[char] = if delimiter == b' ' { &[' ', '\t'] } else { &[' '] };
    while !rest.is_empty() {
        rest = rest.trim_start_matches(padding);
        let mut end = 0;
        // A doubled quote closes the cell and opens it again.
        while rest[end..].starts_with('"') {
            end = rest[end + 1..].find('"').map_or(rest.len(), |close| end + close + 2);
        }
        end += rest[end..].bytes().take_while(|byte| !ends_cell(byte)).count();
        tidied.push_str(&rest[..end]);
        let Some(&mark) = rest.as_bytes().get(end) else { break };
        rest = &rest[end + 1..];
        if delimiter != b' ' || b"\r\n".contains(&mark) {
            tidied.push(mark.into());
        } else if rest.trim_start_matches(padding).starts_with(|next| next != '\r' && next != '\n') {
            tidied.push(' ');
        }
    }
    tidied.into()
}
