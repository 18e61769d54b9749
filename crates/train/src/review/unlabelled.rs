//! Finding the rows that lack a label, and leaving them out.

use lodgepole_model::Column;

use super::all;
use crate::Examples;

/// Rows that lack a label, where others have one.
#[derive(Clone, Debug, thiserror::Error)]
#[error("the target {target:?} is missing in row {first}{}", others(*.rows))]
pub struct Unlabelled {
    /// The first target that the first such row lacks.
    pub target: String,
    /// That row, from 0.
    pub first: usize,
    /// How many such rows there are.
    pub rows: usize,
}

fn others(rows: usize) -> String {
    if rows > 1 { format!(" and {} more", rows - 1) } else { String::new() }
}

impl<'a> Examples<'a> {
    /// The rows that have every label, and what was left out, if anything was.
    pub fn labelled(self) -> (Self, Option<Unlabelled>) {
        let rows = self.features.rows();
        // Targets of the wrong length are reported when the job is prepared.
        let lacks = |target: &&Column| target.rows() == rows && !all(target, |cell| !cell.is_nan());
        let lacking: Vec<_> = self.targets.iter().filter(lacks).map(|target| (target, target.to_vec())).collect();
        let lacked = |row: usize| lacking.iter().find(|(_, cells)| cells[row].is_nan()).map(|(target, _)| target);
        let Some((first, target)) = (0..rows).find_map(|row| Some((row, lacked(row)?))) else { return (self, None) };
        let kept: Vec<_> = (0..rows).filter(|&row| lacked(row).is_none()).collect();
        let unlabelled = Unlabelled { target: target.name.clone().unwrap_or_default(), first, rows: rows - kept.len() };
        (self.take(kept.into()), Some(unlabelled))
    }
}
