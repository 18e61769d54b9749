//! What the first lines show: the delimiter, where the table begins and how wide it is.

use std::collections::BTreeMap;

use super::{header, numbers, records};
use crate::input::Stored;
use crate::pieces::{self, Span, newlines};
use crate::{ReadError, ReadOptions, limits};

/// In the order that breaks a tie: the earlier a mark is, the less likely it is to be inside cells.
const DELIMITERS: [u8; 5] = *b"\t;|, ";
const SAMPLE_LINES: usize = 200;
const SAMPLE_BYTES: usize = 1 << 17;

/// One of the first records.
pub struct Row {
    /// From 1.
    pub line: usize,
    pub cells: Vec<String>,
}

impl Row {
    pub fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !is_blank(cell)).count()
    }

    fn is_comment(&self) -> bool {
        self.cells[0].starts_with('#')
    }

    /// The number of cells up to the last that is filled.
    pub fn reach(&self) -> usize {
        self.cells.iter().rposition(|cell| !is_blank(cell)).map_or(0, |last| last + 1)
    }
}

/// A spreadsheet that saves a semicolon file as a comma file leaves runs of commas in the last column.
pub fn is_blank(cell: &str) -> bool {
    cell.bytes().all(|byte| byte == b',')
}

/// How a file's table is laid out.
pub struct Layout {
    pub delimiter: u8,
    /// The header's cells, if there is one.
    pub header: Option<Vec<String>>,
    /// How many lines come before the data.
    pub lines_above: usize,
    /// The cells in each row.
    pub width: usize,
    /// The number of cells up to the last that one of the first rows fills.
    pub reach: usize,
}

impl Layout {
    pub fn find(head: &str, given: Option<u8>, options: &ReadOptions) -> Result<Self, ReadError> {
        refuse_wide(head, given)?;
        // Excel takes a first line of this form as naming the delimiter.
        let declared = head.lines().next().and_then(|line| line.strip_prefix("sep=")).filter(|mark| mark.len() == 1);
        let delimiter = match given.or(declared.map(|mark| mark.as_bytes()[0])) {
            Some(delimiter) => delimiter,
            None => delimiter(head)?,
        };
        let mut rows = sample(head, delimiter);
        rows.retain(|row| declared.is_none() || row.line > 1);
        let (usual, _) = usual_width(&rows);
        limits::check_columns(usual)?;
        let start = start(&rows, usual, options);
        let [first, below @ ..] = &rows[start..] else { return Err(ReadError::Empty) };
        let below: Vec<_> = below.iter().filter(|row| row.cells.len() == usual).collect();
        let reach = below.iter().map(|row| row.reach()).fold(first.reach(), usize::max);
        if !header::is_header(first, &below, options)? {
            return Ok(Self { delimiter, header: None, lines_above: first.line - 1, width: first.cells.len(), reach });
        }
        let mut names = first.cells.clone();
        // NumPy writes its header as a comment.
        if let Some(name) = names[0].strip_prefix("# ") {
            names[0] = name.trim().to_owned();
        } else if names[0] == "#" && names.len() == usual + 1 {
            names.remove(0);
        }
        // The header and the rows may disagree about empty cells at their ends.
        let only_padding = first.reach() <= usual && below.iter().all(|row| row.reach() <= names.len());
        let width = if only_padding { usual } else { names.len() };
        let lines_above = first.line + first.cells.iter().map(|cell| newlines(cell.as_bytes())).sum::<usize>();
        names.iter_mut().for_each(|name| *name = name.trim().to_owned());
        Ok(Self { delimiter, header: Some(names), lines_above, width, reach })
    }
}

/// The offset of the line that follows `lines` others.
pub fn line_start(text: &str, lines: usize) -> usize {
    let ends = memchr::memchr_iter(b'\n', text.as_bytes()).map(|end| end + 1);
    [0].into_iter().chain(ends).nth(lines).unwrap_or(text.len())
}

/// Whole lines from the start: fewer of them if they are long.
pub fn head(file: &Stored) -> Result<String, ReadError> {
    let mut size = SAMPLE_BYTES;
    loop {
        let mut text = Span::START.text(pieces::cut(file, Span::START, size)?)?;
        match (sample_end(&text), pieces::larger(size).filter(|_| (size as u64) < file.len)) {
            (None, Some(larger)) => size = larger,
            (end, _) => {
                text.truncate(end.unwrap_or(text.len()));
                return Ok(text);
            }
        }
    }
}

/// Where the sample ends, if the text goes that far.
fn sample_end(text: &str) -> Option<usize> {
    let ends = memchr::memchr_iter(b'\n', text.as_bytes()).enumerate();
    let mut enough = ends.filter(|&(line, end)| line >= SAMPLE_LINES || (line >= 10 && end >= SAMPLE_BYTES));
    let (_, end) = enough.next()?;
    // A long run of comments says nothing of the table.
    let is_commented = text[..end].lines().rev().take(10).any(|line| line.starts_with('#'));
    Some(1 + if is_commented { enough.nth(50 * SAMPLE_LINES)?.1 } else { end })
}

/// Counts marks before any line is split, as the cells of a huge line would take many times its size.
fn refuse_wide(head: &str, given: Option<u8>) -> Result<(), ReadError> {
    let marks = given.as_ref().map_or(&DELIMITERS[..], std::slice::from_ref);
    let lines = head.lines().filter(|line| line.len() > limits::COLUMNS);
    let cells = |line: &str, mark: u8| {
        let outside_quotes = line.as_bytes().split(|&byte| byte == b'"').step_by(2);
        let is_cut = |pair: &&[u8]| pair[1] == mark && (mark != b' ' || !DELIMITERS.contains(&pair[0]));
        1 + outside_quotes.map(|part| part.windows(2).filter(is_cut).count()).sum::<usize>()
    };
    limits::check_columns(lines.flat_map(|line| marks.iter().map(move |&mark| cells(line, mark))).max().unwrap_or(0))
}

/// The records that hold anything.
fn sample(head: &str, delimiter: u8) -> Vec<Row> {
    let mut rows = Vec::new();
    let Ok(()) = records::each(head, delimiter, |record, place| {
        let cells = record.iter().map(|cell| cell.trim_matches([' ', '\t', '\u{a0}', '\0']).to_owned()).collect();
        rows.push(Row { line: place.line + 1, cells });
        Ok::<_, std::convert::Infallible>(())
    });
    rows.retain(|row| row.filled() > 0);
    rows
}

/// The rows that are not comments, unless so few are left that `#` must be the start of a value.
fn uncommented(rows: &[Row]) -> Vec<&Row> {
    let plain: Vec<_> = rows.iter().filter(|row| !row.is_comment()).collect();
    if plain.len() < 2 && rows.last().is_some_and(Row::is_comment) { rows.iter().collect() } else { plain }
}

/// The commonest number of cells, and how many rows have it.
fn usual_width(rows: &[Row]) -> (usize, usize) {
    let mut counts = BTreeMap::new();
    uncommented(rows).iter().for_each(|row| *counts.entry(row.cells.len()).or_insert(0) += 1);
    counts.into_iter().max_by_key(|&(_, count)| count).unwrap_or((1, 0))
}

/// The mark that cuts the most rows into the same number of cells.
fn delimiter(head: &str) -> Result<u8, ReadError> {
    let is_number = |cell: &String| numbers::is_number(cell);
    let all_numbers =
        |rows: &[Row]| uncommented(rows).iter().flat_map(|row| &row.cells).all(|it| it.is_empty() || is_number(it));
    let mut best: Option<(u8, usize, Vec<Row>)> = None;
    for mark in DELIMITERS {
        let rows = sample(head, mark);
        let ((width, count), plain) = (usual_width(&rows), uncommented(&rows));
        if width == 1 || 2 * plain.iter().filter(|row| row.cells.len() > 1).count() < plain.len() {
            continue;
        }
        let holds = |mark: u8| plain[0].cells.iter().any(|cell| cell.contains(char::from(mark)));
        // Spaces are common inside cells, so they separate only rows that agree and have numbers among them.
        let spaced = || plain.iter().any(|row| row.cells.iter().any(is_number)) && 2 * count > plain.len();
        match &best {
            None if mark != b' ' || spaced() => {}
            Some((other, most, _)) if count > *most && (mark != b' ' || (spaced() && !holds(*other))) => {}
            // In `1,5 2,25` only spaces set numbers apart.
            Some((b',', _, cut)) if mark == b' ' && all_numbers(&rows) && !all_numbers(cut) => {}
            Some((other @ (b';' | b'|'), most, cut)) if count == *most && mark == b',' => {
                let mut cells = uncommented(cut).into_iter().flat_map(|row| &row.cells);
                if !head.contains('"') && cells.clone().any(|cell| cell.contains(',') && !is_number(cell)) {
                    // Numbers that only the first mark sets apart settle it, and likewise for the comma.
                    let by_comma = plain.iter().flat_map(|row| &row.cells).any(is_number);
                    if cells.any(is_number) == by_comma {
                        let problem = format!("can be cut at {:?} or at ',': choose with --delimiter", *other as char);
                        return Err(ReadError::Line { line: plain[0].line, problem });
                    } else if by_comma {
                        return Ok(mark);
                    }
                }
                continue;
            }
            _ => continue,
        }
        best = Some((mark, count, rows));
    }
    Ok(best.map_or(b',', |(mark, ..)| mark))
}

/// The first row of the table, below any title and comments.
///
/// A title is passed over only if a header follows it. Otherwise it may be a short row or a short header, and
/// is left in place to be reported as that.
fn start(rows: &[Row], width: usize, options: &ReadOptions) -> usize {
    let heads = |at: usize| rows.get(at).is_some_and(|row| header::stands_out(row, &rows[at + 1..]));
    let is_table = |at: usize| {
        let row = &rows[at];
        let fits = row.cells.len() == width || (row.cells.len() == width + 1 && row.cells[0] == "#");
        let last = rows.get(at + 1).is_none_or(|next| !next.is_comment());
        let value = !row.cells[0].starts_with("# ") && row.cells[0] != "#" && row.filled() > 1;
        !row.is_comment() || (fits && !heads(at + 1) && (value || (last && width > 1 && row.filled() >= width)))
    };
    let first = (0..rows.len()).find(|&at| is_table(at)).unwrap_or(0);
    if options.header == Some(false) {
        return first;
    }
    let fullest = rows.iter().filter(|row| row.cells.len() == width).map(Row::filled).max().unwrap_or(0);
    let is_title = |row: &Row| row.is_comment() || row.cells.len() != width || 2 * row.filled() <= fullest;
    let Some(table) = rows.iter().skip(first).position(|row| !is_title(row)).map(|titles| first + titles) else {
        return first;
    };
    let all_text = || rows[table..].iter().all(|row| !row.cells.iter().any(|cell| header::is_value(cell)));
    let lone = |row: &Row| row.reach() == 1;
    let titled = heads(table) || (rows[first..table].iter().all(lone) && (all_text() || options.header.is_some()));
    if titled { table } else { first }
}
