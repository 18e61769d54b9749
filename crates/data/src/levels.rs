//! The logical type of a column, and the levels of a category.

use std::ops::Range;

use lodgepole_group::GroupError;
use lodgepole_kernels::{Interrupt, Interrupted, Team};
use lodgepole_model::{Column, Entries, InputKind, Kind, Values, is_coarse, level_text};
use rustc_hash::FxHashSet;

use crate::{Context, Halt, TILE};

/// The fewest rows whose levels repay a thread of their own.
const PART: usize = 1 << 16;

/// Calls `visit` with each cell that is not missing, and its row. A sparse column's fill is visited in one row only.
pub fn each_value(
    values: &dyn Values,
    interrupt: &Interrupt,
    visit: impl FnMut(usize, f64),
) -> Result<(), Interrupted> {
    match values.entries() {
        Some(entries) => each_entry(entries, values.rows(), interrupt, visit),
        None => each_in(values, 0..values.rows(), interrupt, visit),
    }
}

fn is_present((_, cell): &(usize, f64)) -> bool {
    !cell.is_nan()
}

fn each_in(
    values: &dyn Values,
    rows: Range<usize>,
    interrupt: &Interrupt,
    mut visit: impl FnMut(usize, f64),
) -> Result<(), Interrupted> {
    let mut tile = [0.0; TILE];
    for start in rows.clone().step_by(TILE) {
        interrupt.check()?;
        let tile = &mut tile[..TILE.min(rows.end - start)];
        values.read(start, tile);
        (start..).zip(tile.iter().copied()).filter(is_present).for_each(|(row, cell)| visit(row, cell));
    }
    Ok(())
}

fn each_entry(
    Entries { fill, rows, cells }: Entries,
    height: usize,
    interrupt: &Interrupt,
    mut visit: impl FnMut(usize, f64),
) -> Result<(), Interrupted> {
    interrupt.check()?;
    let first_gap = (0..).zip(&rows).take_while(|(at, row)| at == *row).count();
    let filled = (first_gap < height).then_some((first_gap, fill));
    let stored = rows.into_iter().map(|row| row as usize).zip(cells);
    stored.chain(filled).filter(is_present).for_each(|(row, cell)| visit(row, cell));
    Ok(())
}

/// Distinct numbers.
#[derive(Default)]
struct Seen {
    bits: FxHashSet<u64>,
    /// Those that `f64` is too coarse for, with their exact values.
    coarse: FxHashSet<(u64, Option<i128>)>,
}

impl Seen {
    fn add(&mut self, values: &dyn Values, row: usize, cell: f64) {
        if is_coarse(cell) {
            self.coarse.insert((cell.to_bits(), values.integer(row)));
        } else if !self.bits.contains(&cell.to_bits()) {
            self.bits.insert(cell.to_bits());
        }
    }
}

/// The levels that occur in this participant's cells, in no order.
pub fn local_levels(column: &Column, team: &Team, interrupt: &Interrupt) -> Result<Vec<String>, Interrupted> {
    let (values, mut seen) = (&*column.values, Seen::default());
    if let Kind::Text(dictionary) = &column.kind {
        let mut used = vec![false; dictionary.len()];
        each_value(values, interrupt, |_, cell| used[cell as usize] = true)?;
        return Ok(dictionary.iter().zip(used).filter(|(_, used)| *used).map(|(level, _)| level.clone()).collect());
    } else if let Some(entries) = values.entries() {
        each_entry(entries, values.rows(), interrupt, |row, cell| seen.add(values, row, cell))?;
    } else {
        let size = PART.max(values.rows().div_ceil(team.threads()));
        let of_part = |start: usize| {
            let (rows, mut seen) = (start..values.rows().min(start + size), Seen::default());
            each_in(values, rows, interrupt, |row, cell| seen.add(values, row, cell)).map(|()| seen)
        };
        for part in team.map((0..values.rows()).step_by(size), of_part) {
            let Seen { bits, coarse } = part?;
            seen.bits.extend(bits);
            seen.coarse.extend(coarse);
        }
    }
    let all = seen.bits.into_iter().map(|bits| (bits, None)).chain(seen.coarse);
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
    Ok(union(local_levels(column, context.team, context.interrupt)?, context)?)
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
