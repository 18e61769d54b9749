//! Features that a model computes from its input columns.

use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::dates::PartReader;
use crate::lazy::{mapped, paired};
use crate::{FeatureId, Model, Schema, Values};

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

impl DatePart {
    /// The name that exports and reports use.
    pub fn name(self) -> &'static str {
        match self {
            Self::Month => "month",
            Self::Day => "day",
            Self::Weekday => "weekday",
            Self::Hour => "hour",
        }
    }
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

    /// The position among a statistic's numbers of the one for two levels.
    fn search(&self, first: f64, second: f64) -> usize {
        self.keys.binary_search(&Self::key(first, second)).unwrap_or(self.keys.len())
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
                let number = move |a, b| numbers[self.search(a, b)].into();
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
                let part = part.reader(&schema.inputs[column.index()].kind);
                vec![mapped(&inputs[column.index()], move |_, seconds| part.of(seconds))]
            }
            Self::Levels(table) => table.values(inputs, schema),
        }
    }
}

impl Model {
    /// Every feature: the `inputs` that [`Schema::bind`] gave, and then those that are derived from them.
    pub fn with_derived<'a>(&'a self, mut inputs: Vec<Arc<dyn Values + 'a>>) -> Vec<Arc<dyn Values + 'a>> {
        for derived in &self.derived {
            inputs.extend(derived.values(&inputs, &self.schema));
        }
        inputs
    }
}

/// The derived features of one row at a time, computed with no allocation.
pub(crate) struct RowDeriver {
    /// For each source of features that is wanted, its position and that of its first feature.
    wanted: Vec<(usize, usize, Option<PartReader>)>,
    /// The bound value of each input that they are computed from.
    sources: HashMap<usize, f64>,
}

impl RowDeriver {
    pub fn new(model: &Model, is_wanted: impl Fn(usize) -> bool) -> Self {
        let mut deriver = Self { wanted: Vec::new(), sources: HashMap::default() };
        let mut first = model.schema.inputs.len();
        for (at, derived) in model.derived.iter().enumerate() {
            if (first..first + derived.features()).any(&is_wanted) {
                let reader = match derived {
                    Derived::Date(column, part) => Some(part.reader(&model.schema.inputs[column.index()].kind)),
                    Derived::Levels(_) => None,
                };
                deriver.wanted.push((at, first, reader));
                deriver.sources.extend(derived.sources().map(|source| (source.index(), f64::NAN)));
            }
            first += derived.features();
        }
        deriver
    }

    /// The inputs that the wanted features are computed from, in no order.
    pub fn sources(&self) -> impl Iterator<Item = usize> {
        self.sources.keys().copied()
    }

    pub fn set(&mut self, input: usize, value: f64) {
        if let Some(source) = self.sources.get_mut(&input) {
            *source = value;
        }
    }

    /// Visits each wanted feature with its value.
    pub fn derive(&self, model: &Model, mut visit: impl FnMut(usize, f64)) {
        let source = |column: FeatureId| self.sources[&column.index()];
        for (at, first, reader) in &self.wanted {
            match &model.derived[*at] {
                Derived::Date(column, _) => reader.iter().for_each(|part| visit(*first, part.of(source(*column)))),
                Derived::Levels(table) => {
                    let found = table.search(source(table.first), table.second.map_or(f64::NAN, source));
                    (*first..).zip(&table.statistics).for_each(|(at, (_, numbers))| visit(at, numbers[found].into()));
                }
            }
        }
    }
}
