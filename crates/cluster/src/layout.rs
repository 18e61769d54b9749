//! How a table is divided among workers.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::ClusterError;

/// The division that a user asks for. It never changes the model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Layout {
    /// The one that the cost model expects to be fastest.
    #[default]
    Auto,
    /// Each worker has some rows of every column.
    Rows,
    /// Each worker has every row of some columns.
    Columns,
    /// This many groups of rows by this many groups of columns.
    Grid(usize, usize),
}

impl FromStr for Layout {
    type Err = ClusterError;

    fn from_str(text: &str) -> Result<Self, ClusterError> {
        let side = |side: &str| side.parse::<u16>().ok().filter(|&side| side > 0).map(usize::from);
        let grid = || text.split_once('x').and_then(|(rows, columns)| Some(Self::Grid(side(rows)?, side(columns)?)));
        match text {
            "auto" => Ok(Self::Auto),
            "rows" => Ok(Self::Rows),
            "columns" => Ok(Self::Columns),
            _ => grid().ok_or_else(|| {
                ClusterError::Parameter(format!("layout must be auto, rows, columns or a grid such as 4x2, not {text}"))
            }),
        }
    }
}

impl Layout {
    /// The arrangements of this many workers that it allows. `mirror` is left open only by `auto`.
    pub fn candidates(self, workers: usize, mirror: Option<bool>) -> Result<Vec<Arrangement>, ClusterError> {
        let down = match self {
            Self::Auto => (1..=workers).rev().filter(|&down| workers.is_multiple_of(down)).collect(),
            Self::Rows => vec![workers],
            Self::Columns => vec![1],
            Self::Grid(down, across) if down.checked_mul(across) == Some(workers) => vec![down],
            Self::Grid(down, across) => {
                let problem = format!("the layout {down}x{across} does not have {workers} workers: give one that does");
                return Err(ClusterError::Parameter(problem));
            }
        };
        let choices =
            if self == Self::Auto && mirror.is_none() { vec![false, true] } else { vec![mirror == Some(true)] };
        let mut all = Vec::new();
        for (row_groups, &mirror) in down.into_iter().flat_map(|down| choices.iter().map(move |each| (down, each))) {
            all.push(Arrangement {
                row_groups,
                column_groups: workers / row_groups,
                mirror: mirror && row_groups < workers,
            });
        }
        all.dedup();
        Ok(all)
    }
}

/// Workers as a grid. Those of one row group have consecutive roles.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Arrangement {
    /// Into how many shares the rows are cut.
    pub row_groups: usize,
    /// Into how many shares the columns are dealt.
    pub column_groups: usize,
    /// Whether each worker also has its row group's other columns, only to divide rows by.
    pub mirror: bool,
}

impl Arrangement {
    /// The number of workers.
    pub fn workers(&self) -> usize {
        self.row_groups * self.column_groups
    }

    /// A role's row group and column group.
    pub(crate) fn place(&self, role: usize) -> (usize, usize) {
        (role / self.column_groups, role % self.column_groups)
    }

    /// The roles that have a row group's rows.
    pub(crate) fn row_group(&self, group: usize) -> std::ops::Range<usize> {
        group * self.column_groups..(group + 1) * self.column_groups
    }

    /// The other column groups whose features a role holds.
    pub(crate) fn mirrored(self, role: usize) -> impl Iterator<Item = usize> {
        (0..self.column_groups).filter(move |&group| self.mirror && group != self.place(role).1)
    }

    /// A column group's features. Neighbours are often alike, so dealing them in turn evens out the work.
    pub(crate) fn features(&self, group: usize, features: usize) -> impl Iterator<Item = usize> + use<> {
        (group..features).step_by(self.column_groups)
    }
}

impl fmt::Display for Arrangement {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let name = match (self.row_groups, self.column_groups) {
            (_, 1) => "rows".into(),
            (1, _) => "columns".into(),
            (down, across) => format!("{down}x{across}"),
        };
        f.pad(&if self.mirror { name + ", mirrored" } else { name })
    }
}
