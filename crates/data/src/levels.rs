//! The logical type of a column, and the levels of a category.

use lodgepole_group::GroupError;
use lodgepole_kernels::{Interrupt, Interrupted};
use lodgepole_model::{Column, Entries, InputKind, Kind, Values, level_text};
use rustc_hash::FxHashSet;

use crate::{Context, Halt, each_tile};

/// Calls `visit` with each cell that is not missing, and its row. A sparse column's fill is visited in one row only.
pub fn each_value(
    values: &dyn Values,
    interrupt: &Interrupt,
    mut visit: impl FnMut(usize, f64),
) -> Result<(), Interrupted> {
    let is_present = |(_, cell): &(usize, f64)| !cell.is_nan();
    let Some(Entries { fill, rows, cells }) = values.entries() else {
        return each_tile(values, interrupt, |start, cells| {
            (start..).zip(cells.iter().copied()).filter(is_present).for_each(|(row, cell)| visit(row, cell));
        });
    };
    interrupt.check()?;
    let first_gap = (0..).zip(&rows).take_while(|(at, row)| at == *row).count();
    let filled = (first_gap < values.rows()).then_some((first_gap, fill));
    let stored = rows.into_iter().map(|row| row as usize).zip(cells);
    stored.chain(filled).filter(is_present).for_each(|(row, cell)| visit(row, cell));
    Ok(())
}

/// The levels that occur in this participant's cells, in no order.
pub fn local_levels(column: &Column, interrupt: &Interrupt) -> Result<Vec<String>, Interrupted> {
    if let Kind::Text(dictionary) = &column.kind {
        let mut used = vec![false; dictionary.len()];
        each_value(&*column.values, interrupt, |_, cell| used[cell as usize] = true)?;
        return Ok(dictionary.iter().zip(used).filter(|(_, used)| *used).map(|(level, _)| level.clone()).collect());
    }
    let (mut seen, mut coarse) = (FxHashSet::default(), FxHashSet::default());
    each_value(&*column.values, interrupt, |row, cell| {
        if cell.abs() >= (1u64 << 53) as f64 {
            coarse.insert((cell.to_bits(), column.values.integer(row)));
        } else if !seen.contains(&cell.to_bits()) {
            seen.insert(cell.to_bits());
        }
    })?;
    let all = seen.into_iter().map(|bits| (bits, None)).chain(coarse);
    Ok(all.map(|(bits, exact)| level_text(f64::from_bits(bits), exact)).collect())
}

fn union(mut levels: Vec<String>, context: Context) -> Result<Vec<String>, GroupError> {
    if !context.grid.across_rows.is_solo() {
        levels = context.grid.across_rows.gather(levels)?.concat();
    }
    levels.sort_unstable();
    levels.dedup();
    Ok(levels)
}

/// Every distinct value of a column over all participants' rows, as text, in byte order.
pub fn levels_of(column: &Column, context: Context) -> Result<Vec<String>, Halt> {
    Ok(union(local_levels(column, context.interrupt)?, context)?)
}

/// The logical type of a column. It follows from the values alone, so one with none is a number, whatever held it.
pub fn infer_input(column: &Column, categorical: bool, context: Context) -> Result<InputKind, Halt> {
    let local = match &column.kind {
        Kind::Number | Kind::Boolean if !categorical => InputKind::Number,
        Kind::Instant { zone } => {
            let mut any = false;
            each_value(&*column.values, context.interrupt, |_, _| any = true)?;
            if any { InputKind::Instant { zone: zone.clone() } } else { InputKind::Number }
        }
        _ => InputKind::Category { levels: Vec::new() },
    };
    // A participant with no rows may not know what the column holds.
    let kind = context.grid.across_rows.reduce(local, |a, b| if a == InputKind::Number { b } else { a })?;
    if !matches!(kind, InputKind::Category { .. }) {
        return Ok(kind);
    }
    let levels = levels_of(column, context)?;
    Ok(if levels.is_empty() { InputKind::Number } else { InputKind::Category { levels } })
}
