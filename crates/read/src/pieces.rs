//! A text file as pieces of whole lines, which threads work on side by side.

use std::ops::ControlFlow;
use std::sync::{Mutex, PoisonError};

use crate::input::Stored;
use crate::source::Context;
use crate::{ReadError, limits};

/// With what is made of it, a piece of this size stays in a core's cache.
const PIECE_BYTES: usize = 1 << 19;

/// A cell may be two bytes of text, and eight once it is decoded.
pub const GROWTH: usize = 4;

pub fn newlines(text: &[u8]) -> usize {
    memchr::memchr_iter(b'\n', text).count()
}

/// Where a piece is in its file.
#[derive(Clone, Copy)]
pub struct Span {
    pub start: u64,
    pub len: usize,
    /// The first line, from 1.
    pub line: usize,
}

impl Span {
    /// The empty span with which a file begins.
    pub const START: Self = Self { start: 0, len: 0, line: 1 };

    /// The empty span that follows `bytes`, with which this one begins.
    pub fn after(self, bytes: &[u8]) -> Self {
        Self { start: self.start + bytes.len() as u64, len: 0, line: self.line + newlines(bytes) }
    }

    pub fn read(self, file: &Stored) -> Result<String, ReadError> {
        self.text(file.read(self.start, self.len)?)
    }

    /// The span's bytes as text. It has no NUL, so splitters can use that as a mark of their own.
    pub fn text(self, bytes: Vec<u8>) -> Result<String, ReadError> {
        let refuse = |before: &[u8]| ReadError::Encoding { line: self.after(before).line, encoding: "UTF-8" };
        if let Some(at) = memchr::memchr(0, &bytes) {
            return Err(refuse(&bytes[..at]));
        }
        String::from_utf8(bytes).map_err(|error| refuse(&error.as_bytes()[..error.utf8_error().valid_up_to()]))
    }
}

/// How a file is cut.
#[derive(Clone, Copy)]
pub struct Cutting {
    /// The bytes in a piece.
    pub size: usize,
    /// The pieces that are in memory at a time.
    pub wave: usize,
}

impl Cutting {
    /// Work on a piece has a fixed cost for each of `columns`, so pieces of a wide table are larger.
    pub fn new(columns: usize, context: &Context) -> Self {
        let (budget, threads) = (context.budget() / GROWTH, context.team.threads());
        let size = (budget / (4 * threads)).min(PIECE_BYTES).max(columns * 256).min(budget / threads);
        let size = size.max(columns * 16).clamp(64, limits::LINE_BYTES);
        Self { size, wave: (budget / size / threads).max(1) * threads }
    }
}

/// About `size` bytes of whole lines from the start of `span`. They end outside quotes if every quote has its partner.
pub fn cut(file: &Stored, span: Span, mut size: usize) -> Result<Vec<u8>, ReadError> {
    loop {
        let mut bytes = file.read(span.start, size)?;
        if span.start + bytes.len() as u64 >= file.len {
            return Ok(bytes);
        }
        if let Some(last) = memchr::memrchr(b'\n', &bytes) {
            let quotes = |bytes: &[u8]| memchr::memchr_iter(b'"', bytes).count();
            let (mut before, mut later) = (quotes(&bytes), bytes.len());
            let is_outside = |&end: &usize| {
                before -= quotes(&bytes[end..std::mem::replace(&mut later, end)]);
                before % 2 == 0
            };
            let end = memchr::memrchr_iter(b'\n', &bytes).find(is_outside).unwrap_or(last);
            bytes.truncate(end + 1);
            return Ok(bytes);
        }
        size = larger(size).ok_or_else(|| limits::long_line(span.line))?;
    }
}

/// The next size to try for a row that did not fit, if the limit allows one.
pub fn larger(size: usize) -> Option<usize> {
    (size < limits::LINE_BYTES).then(|| (2 * size).min(limits::LINE_BYTES))
}

/// Calls `work` on each piece from `from` on, on any thread, and then `merge` on the results in the file's order.
///
/// `work` returns how many bytes it took. If that is not the piece's length, the cut was inside quotes after all, so
/// the work on later pieces is dropped and cutting starts again from there.
pub fn pass<R: Send>(
    file: &Stored,
    mut from: Span,
    cutting: Cutting,
    context: &Context,
    work: impl Fn(Span, String) -> Result<(usize, R), ReadError> + Sync,
    mut merge: impl FnMut(Span, R) -> Result<ControlFlow<()>, ReadError>,
) -> Result<(), ReadError> {
    while from.start < file.len {
        let cursor = Mutex::new(Some(from));
        let mut wave = context.team.map(0..cutting.wave, |_| {
            let (span, bytes) = take(file, &cursor, cutting.size)?;
            let result = context.options.interrupt.check().map_err(ReadError::from).and(bytes);
            Some((span, result.and_then(|bytes| work(span, span.text(bytes)?))))
        });
        wave.sort_by_key(|piece| piece.as_ref().map(|(span, _)| span.start));
        from = cursor.into_inner().unwrap_or_else(PoisonError::into_inner).unwrap_or(from);
        for (span, result) in wave.into_iter().flatten() {
            let (len, result) = result?;
            if merge(Span { len, ..span }, result)?.is_break() {
                return Ok(());
            }
            if len != span.len {
                from = span.after(&file.read(span.start, len)?);
                break;
            }
        }
    }
    Ok(())
}

/// The next piece, unless the file has ended or a piece could not be cut.
fn take(file: &Stored, cursor: &Mutex<Option<Span>>, size: usize) -> Option<(Span, Result<Vec<u8>, ReadError>)> {
    let mut cursor = cursor.lock().unwrap_or_else(PoisonError::into_inner);
    let span = cursor.filter(|span| span.start < file.len)?;
    let bytes = cut(file, span, size);
    *cursor = bytes.as_ref().ok().map(|bytes| span.after(bytes));
    Some((Span { len: bytes.as_ref().map_or(0, Vec::len), ..span }, bytes))
}
