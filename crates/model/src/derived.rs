//! Features that a model computes from its input columns.

use serde::{Deserialize, Serialize};

use crate::FeatureId;

/// A part of a date, in its column's zone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum DatePart {
    /// 1 to 12.
    Month,
    /// The day of the month, from 1.
    Day,
    /// 0 for Monday to 6 for Sunday.
    Weekday,
    /// The time of day in hours, with its fraction.
    Hour,
}

/// What the numbers in a [`LevelTable`] are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum LevelStatistic {
    /// How many training rows had the level.
    Count,
    /// The smoothed mean of a target, or the smoothed share of a class.
    Mean,
}

/// Numbers for each level of a category, or for each pair of levels of two.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LevelTable {
    /// A category column.
    pub first: FeatureId,
    /// Another category column, for a table of pairs.
    pub second: Option<FeatureId>,
    /// The [`LevelTable::key`]s that have numbers of their own, ascending.
    pub keys: Vec<u64>,
    /// Each statistic, with a number for each key and then one for every other key.
    pub statistics: Vec<(LevelStatistic, Vec<f32>)>,
}

impl LevelTable {
    /// The key of two levels' positions. NaN stands for a missing or unknown level, and for no second column.
    pub fn key(first: f64, second: f64) -> u64 {
        // NaN converts to 0, which no level has.
        ((first + 1.0) as u64) << 32 | (second + 1.0) as u64
    }
}

/// A source of derived features. They are numbered after the input columns, in this order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Derived {
    /// One feature: a part of an instant column, missing where that is.
    Date(FeatureId, DatePart),
    /// One feature for each of the table's statistics.
    Levels(LevelTable),
}

impl Derived {
    /// How many features this yields.
    pub fn features(&self) -> usize {
        match self {
            Self::Date(..) => 1,
            Self::Levels(table) => table.statistics.len(),
        }
    }
}
