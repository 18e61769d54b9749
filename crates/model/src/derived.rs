//! Features that a model computes from its input columns.

use std::sync::Arc;

use foldhash::HashMap;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use crate::dates::find_zone;
use crate::lazy::{mapped, paired};
use crate::{FeatureId, InputKind, Schema, Values};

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
    /// The smoothed mean of a target, or share of a class, in standard deviations from that of all rows.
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

    fn values<'a>(&'a self, inputs: &[Arc<dyn Values + 'a>], schema: &Schema) -> Vec<Arc<dyn Values + 'a>> {
        let first = &inputs[self.first.index()];
        let second = self.second.map(|second| &inputs[second.index()]);
        let other = self.keys.len();
        let statistics = self.statistics.iter().map(|(_, numbers)| numbers);
        let levels = schema.inputs[self.first.index()].kind.levels().len();
        // A search costs less than building an index that would dwarf the rows, or the keys themselves.
        let index = if second.is_some() { other } else { levels };
        if first.rows().min(other) < index / 8 {
            let search = |numbers: &'a Vec<f32>| {
                let number = move |a, b| numbers[self.keys.binary_search(&Self::key(a, b)).unwrap_or(other)].into();
                match second {
                    Some(second) => paired([first, second], number),
                    None => mapped(first, move |_, level| number(level, f64::NAN)),
                }
            };
            return statistics.map(search).collect();
        }
        if let Some(second) = second {
            let slots: Arc<HashMap<u64, usize>> = Arc::new(self.keys.iter().copied().zip(0..).collect());
            let hashed = |numbers: &'a Vec<f32>| {
                let slots = Arc::clone(&slots);
                paired([first, second], move |a, b| numbers[*slots.get(&Self::key(a, b)).unwrap_or(&other)].into())
            };
            return statistics.map(hashed).collect();
        }
        let dense = |numbers: &Vec<f32>| {
            let mut by_level = vec![numbers[other]; levels + 1];
            self.keys.iter().zip(numbers).for_each(|(key, &number)| by_level[(key >> 32) as usize] = number);
            mapped(first, move |_, level| by_level[(level + 1.0) as usize].into())
        };
        statistics.map(dense).collect()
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

    /// The input columns that this is computed from.
    pub fn sources(&self) -> impl Iterator<Item = FeatureId> + Clone + use<> {
        let (first, second) = match self {
            Self::Date(column, _) => (*column, None),
            Self::Levels(table) => (table.first, table.second),
        };
        std::iter::once(first).chain(second)
    }

    /// A column for each feature, computed as it is read from the `inputs` that [`Schema::bind`] gave.
    ///
    /// A zone that fails [`crate::check_zone`] has no dates, so its parts are all missing.
    pub fn values<'a>(&'a self, inputs: &[Arc<dyn Values + 'a>], schema: &Schema) -> Vec<Arc<dyn Values + 'a>> {
        match self {
            Self::Date(column, part) => {
                let zone = match &schema.inputs[column.index()].kind {
                    InputKind::Instant { zone: Some(zone) } => find_zone(zone),
                    _ => Some(TimeZone::UTC),
                };
                let part = move |_, seconds| zone.as_ref().map_or(f64::NAN, |zone| part.of(seconds, zone));
                vec![mapped(&inputs[column.index()], part)]
            }
            Self::Levels(table) => table.values(inputs, schema),
        }
    }
}
