//! Whether the first row names the columns, and what they are called.

use std::collections::HashSet;
use std::ops::ControlFlow;

use super::files::Files;
use super::grid::Grid;
use super::layout::{Row, is_blank};
use super::{dates, missing, numbers};
use crate::options::folded;
use crate::source::Context;
use crate::{ReadError, ReadOptions};

/// Whether a cell is a number, a date or a boolean, as a name seldom is.
pub fn is_value(cell: &str) -> bool {
    numbers::is_number(cell) || numbers::boolean(cell).is_some() || dates::is_date(cell)
}

fn is_word(cell: &str) -> bool {
    !is_blank(cell) && !missing::is_usual(cell) && !is_value(cell)
}

/// The first row's cells that have mostly values below them.
fn above_values<'a>(first: &'a Row, below: &[&Row]) -> Vec<&'a str> {
    let has_values = |column: usize| {
        let cells = below.iter().take(50).filter_map(|row| row.cells.get(column));
        cells.clone().filter(|cell| is_value(cell)).count() > cells.filter(|cell| is_word(cell)).count()
    };
    first.cells.iter().enumerate().filter(|&(column, _)| has_values(column)).map(|(_, cell)| &**cell).collect()
}

/// Whether a row is plainly a header: it has words where the rows below have values.
pub fn stands_out(row: &Row, below: &[Row]) -> bool {
    let cells = above_values(row, &below.iter().collect::<Vec<_>>());
    cells.iter().filter(|cell| is_word(cell)).count() > cells.iter().filter(|cell| is_value(cell)).count()
}

pub fn is_header(first: &Row, below: &[&Row], options: &ReadOptions) -> Result<bool, ReadError> {
    if let Some(header) = options.header {
        return Ok(header);
    }
    let unsure = |cell: &str| {
        let problem = format!("may be a header or data, as it has {cell:?}: say which with --header or --no-header");
        Err(ReadError::Line { line: first.line, problem })
    };
    let names: HashSet<_> = first.cells.iter().map(|cell| folded(cell)).collect();
    let known = options.known();
    let found = || known.iter().filter(|column| names.contains(&folded(column.0)));
    if found().any(|column| is_word(column.0)) || (known.len() > 2 && found().count() + 1 >= known.len()) {
        return Ok(true);
    }
    if !known.is_empty() && known.iter().all(|column| numbered(column.0).is_some()) {
        return Ok(false);
    }

    if first.reach() == 1 && is_word(&first.cells[0]) && below.first().is_some_and(|row| row.reach() > 2) {
        let problem = "may be a title above rows with no header: remove it, or give --no-header if it is data".into();
        return Err(ReadError::Line { line: first.line, problem });
    }

    let telling = above_values(first, below);
    let words: Vec<_> =
        telling.iter().filter(|cell| is_word(cell) && !options.missing.iter().any(|m| m == *cell)).collect();
    let values: Vec<_> = telling.iter().copied().filter(|cell| is_value(cell)).collect();
    let index: Vec<_> = below.iter().map(|row| &*row.cells[0]).collect();
    if first.cells[0].is_empty() && index.first() == Some(&"0") && counts_up(&index) && counts_up(&values) {
        return Ok(true);
    }
    // pandas names columns 0, 1, 2, and people name them by years. Data can begin in the same way.
    if counts_up(&values) {
        let (years, several) = (values[0] != "0", values.len() > 2);
        let counted: HashSet<_> = values.iter().collect();
        let unlike = |(column, cell): (usize, &String)| {
            let differs = |cell: &String| !cell.bytes().all(|byte| byte.is_ascii_digit()) || (years && cell.len() != 4);
            counted.contains(&&**cell) && below.iter().all(|row| row.cells.get(column).is_none_or(differs))
        };
        let unlike = first.cells.iter().enumerate().any(unlike);
        if !words.is_empty() || (several && unlike) {
            return Ok(true);
        } else if several || unlike {
            return unsure(values[0]);
        }
    }
    match (&words[..], &values[..]) {
        ([], []) if !telling.is_empty() && !first.cells[0].is_empty() => return unsure(telling[0]),
        ([], []) => {}
        ([], _) => return Ok(false),
        ([word, ..], _) => return if words.len() >= values.len() { Ok(true) } else { unsure(word) },
    }
    if below.is_empty() {
        return Ok(!first.cells.iter().any(|cell| is_value(cell)));
    }
    // In a table of words, the sign of data is a word that comes again in its column.
    let again = |&(column, cell): &(usize, &String)| {
        !cell.is_empty() && below.iter().any(|row| row.cells.get(column) == Some(cell) && row.cells != first.cells)
    };
    let repeated: Vec<_> = first.cells.iter().enumerate().filter(again).collect();
    match repeated[..] {
        [] => Ok(true),
        _ if 2 * repeated.len() > first.cells.len() => Ok(false),
        [(_, cell), ..] => unsure(cell),
    }
}

/// Whether the cells are consecutive whole numbers, from 0 or from a year.
fn counts_up(cells: &[&str]) -> bool {
    let Some(Ok(from @ (0 | 1800..2200))) = cells.first().map(|cell| cell.parse::<u32>()) else { return false };
    cells.iter().zip(from..).all(|(cell, expected)| cell.parse() == Ok(expected))
}

/// The position in a name that was made up for a file with no header.
fn numbered(name: &str) -> Option<usize> {
    name.strip_prefix('x')?.parse().ok()
}

/// Those of `columns` in which every cell is blank. The text is read only until none is left.
fn blank_columns(files: &Files, mut columns: Vec<usize>, context: &Context) -> Result<HashSet<usize>, ReadError> {
    let is_empty = |grid: &Grid, column: usize| grid.column(column).all(|cell| is_blank(cell.text));
    if !columns.is_empty()
        && let Some(grid) = files.first()?
    {
        columns.retain(|&column| is_empty(&grid, column));
    }
    let mut blank: HashSet<_> = columns.iter().copied().collect();
    if !blank.is_empty() {
        let filled = |grid: &Grid| columns.iter().filter(|&&column| !is_empty(grid, column)).collect::<Vec<_>>();
        files.pass(context, filled, |_, filled| {
            filled.into_iter().for_each(|column| _ = blank.remove(column));
            if blank.is_empty() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
    }
    Ok(blank)
}

/// The position and name of each column that is data.
pub fn names(files: &Files, context: &Context) -> Result<Vec<(usize, String)>, ReadError> {
    let (layout, options) = (files.layout(), context.options);
    let made_up = |column: usize| (column, format!("x{column}"));
    if let Some(header) = &layout.header {
        // pandas leaves its index unnamed, and puts it first.
        let index = header.iter().take_while(|name| name.is_empty()).count();
        let given = |column: usize| header.get(column).filter(|name| !is_blank(name));
        let blank = blank_columns(files, (index..layout.width).filter(|&at| given(at).is_none()).collect(), context)?;
        let name = |column: usize| match given(column) {
            Some(name) => Some((column, name.clone())),
            None => (!blank.contains(&column)).then(|| made_up(column)),
        };
        return Ok((index..layout.width).filter_map(name).collect());
    }

    let blank = blank_columns(files, (layout.reach..layout.width).collect(), context)?;
    let filled = (0..layout.width).rfind(|column| !blank.contains(column)).map_or(0, |last| last + 1);
    let Some(model) = &options.model else { return Ok((0..filled).map(made_up).collect()) };
    let inputs: Option<Vec<_>> = model.schema.inputs.iter().map(|input| numbered(input.name.as_ref()?)).collect();
    let trained = options.known().iter().filter_map(|column| numbered(column.0)).max().map_or(0, |last| last + 1);
    match inputs {
        // The file lacks the training file's target, so the columns after it have moved.
        Some(inputs) if layout.width < trained && layout.width == inputs.len() => {
            Ok(inputs.into_iter().map(|trained| made_up(trained).1).enumerate().collect())
        }
        Some(inputs) if layout.width < trained => {
            let problem = format!(
                "has {} cells and no header above it: give the training file's {trained} columns, or the model's {} \
                 inputs alone, or add a header and --header",
                layout.width,
                inputs.len()
            );
            Err(ReadError::Line { line: layout.lines_above + 1, problem })
        }
        _ => Ok((0..filled.max(trained).max(model.schema.inputs.len()).min(layout.width)).map(made_up).collect()),
    }
}
