//! Delimited text: find the layout from the first lines, split all of them, then convert each column.

mod column;
mod dates;
mod dialect;
mod grid;
mod header;
mod layout;
mod missing;
mod numbers;
mod records;
mod words;

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};
use lodgepole_kernels::Team;
use lodgepole_model::Table;

use self::column::Source;
use self::dialect::Dialect;
use self::grid::Grid;
use self::layout::Layout;
use self::missing::Missing;
use crate::{ReadError, ReadOptions};

pub fn read(bytes: Vec<u8>, options: &ReadOptions, team: &Team) -> Result<Table<'static>, ReadError> {
    check_marks(options)?;
    let text = decode(&bytes, options)?;
    let layout = Layout::find(&text, options)?;
    let grid = Grid::split(&text, &layout, options, team)?;
    drop(text);
    drop(bytes);

    let wanted = options.choose(header::names(&layout, &grid, options)?)?;
    let missing = Missing::new(&options.missing);
    let sources: Vec<_> =
        wanted.iter().map(|wanted| Source { grid: &grid, wanted, missing: &missing, options }).collect();
    let drafts = team.map(&sources, Source::draft);
    options.interrupt.check()?;
    let drafts = drafts.into_iter().collect::<Result<Vec<_>, _>>()?;
    let dialect = Dialect::of(&drafts, layout.delimiter);
    let columns = team.map(sources.iter().zip(drafts), |(source, draft)| source.finish(draft, &dialect));
    options.interrupt.check()?;
    Ok(Table::new(columns.into_iter().collect::<Result<_, _>>()?)?)
}

fn check_marks(options: &ReadOptions) -> Result<(), ReadError> {
    let refuse =
        |flag, mark: char, problem: &str| ReadError::Flag { flag, value: mark.into(), problem: problem.into() };
    if let Some(mark) = options.decimal.filter(|mark| !['.', ','].contains(mark)) {
        return Err(refuse("--decimal", mark, "is not a decimal mark: give . or ,"));
    }
    match options.delimiter {
        Some(mark @ (0 | b'"' | b'\r' | b'\n' | 128..)) => {
            Err(refuse("--delimiter", mark.into(), "cannot separate cells: give an ASCII mark other than a quote"))
        }
        _ => Ok(()),
    }
}

/// The text, which has no NUL, so that the splitter can use that as a mark of its own.
fn decode<'a>(bytes: &'a [u8], options: &ReadOptions) -> Result<Cow<'a, str>, ReadError> {
    let named = options.encoding.as_ref().map(|label| {
        Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| ReadError::Flag {
            flag: "--encoding",
            value: label.clone(),
            problem: "is not a known encoding: give one such as utf-8, utf-16le, latin1 or windows-1252".into(),
        })
    });
    let (text, encoding, malformed) = named.unwrap_or(Ok(UTF_8))?.decode(bytes);
    options.interrupt.check()?;
    if let Some(at) = if malformed { text.find('\u{fffd}') } else { text.find('\0') } {
        return Err(ReadError::Encoding { line: 1 + records::newlines(&text[..at]), encoding: encoding.name() });
    }
    // Lines are counted by their line feeds, which a file from an old Macintosh program lacks.
    Ok(if text.contains('\n') { text } else { text.replace('\r', "\n").into() })
}
