//! Counts and target statistics for the levels of categories, and of their pairs.
//!
//! A category with many levels has too few rows in each for a tree to sort them again in every leaf. Instead each
//! level gets one number, the smoothed mean of its labels. A row's own label must not be in the number that it
//! trains on, or the trees would learn to read it back. So each fold deals its rows into parts, and a row sees only
//! the earlier parts' labels; a held-out row sees all of the fold's. The model keeps one table, from all rows.

use std::sync::Arc;

use lodgepole_data::{Context, Shard};
use lodgepole_group::Group;
use lodgepole_kernels::{Draw, Interrupt, math};
use lodgepole_model::{FeatureId, LevelStatistic, LevelTable, Schema, Target, Values};
use rustc_hash::FxHashMap;

use super::folds::Role;
use super::weights::class_totals;
use super::{Truth, apart};
use crate::error::Result;

/// A category with no more levels than this is left to set splits alone.
const MOST_SPLIT_LEVELS: usize = 32;
/// Pairs are tried among this many categories, those with the most levels.
const PAIRED_COLUMNS: usize = 10;
/// Of many classes or targets, this many get statistics.
const MOST_SIGNALS: usize = 8;
/// The most features that pairs may add.
const MOST_PAIR_FEATURES: usize = 72;
/// The share of the labels' variance that a pair must explain.
const LEAST_EXPLAINED: f64 = 0.005;
/// A level with no more rows than this is rare.
const MOST_RARE_ROWS: f32 = 8.0;
/// The parts that a fold's rows are dealt into.
const PARTS: usize = 32;

/// About how many tables of statistics there will be: none unless a column has many levels.
pub(super) fn expected_tables(schema: &Schema) -> usize {
    let with_levels = |least: usize| schema.inputs.iter().filter(|input| input.kind.levels().len() >= least).count();
    let (many, paired) = (with_levels(MOST_SPLIT_LEVELS + 1), with_levels(3).min(PAIRED_COLUMNS));
    many + (0..many.min(paired)).map(|first| paired - 1 - first).sum::<usize>()
}

/// The rows of each level of a category, or of a pair.
struct Levels {
    columns: (FeatureId, Option<FeatureId>),
    keys: Vec<u64>,
    /// Each row's position in `keys`.
    of_row: Vec<u32>,
}

/// What the statistics are made from.
pub(super) struct Evidence<'a> {
    truth: &'a Truth,
    shard: &'a Shard,
    interrupt: &'a Interrupt,
    /// What means are taken of: a label, or whether a row is of a class. Each is centred, with variance 1.
    signals: Vec<Vec<f64>>,
    total_weight: f64,
}

/// One table for the model, and what is needed to give each fold its own version of it.
pub(super) struct Statistics {
    levels: Levels,
    /// Each signal's smoothing, in rows.
    smoothing: Vec<f64>,
    /// The share of the signals' variance that the means would explain in new rows.
    pub explained: f64,
    pub table: LevelTable,
}

impl Statistics {
    /// Whether the levels have enough rows, for how much they differ, to be sorted well in a leaf.
    pub fn is_reliable(&self, rows: u64) -> bool {
        let rows_a_level = rows as f64 / self.table.keys.len() as f64;
        self.smoothing.iter().any(|smoothing| rows_a_level >= 3.0 * smoothing)
    }
}

impl Levels {
    fn new(columns: (FeatureId, Option<FeatureId>), cells: &[Vec<f64>], context: Context) -> Result<Self> {
        let second = |row: usize| columns.1.map_or(f64::NAN, |column| cells[column.index()][row]);
        let mut seen = FxHashMap::default();
        let mut number = |(row, &first): (usize, &f64)| {
            let next = seen.len() as u32;
            *seen.entry(LevelTable::key(first, second(row))).or_insert(next)
        };
        let mut of_row: Vec<u32> = cells[columns.0.index()].iter().enumerate().map(&mut number).collect();
        context.interrupt.check()?;
        let mut seen: Vec<(u64, u32)> = seen.into_iter().collect();
        seen.sort_unstable();
        context.interrupt.check()?;
        let mut keys = context.grid.across_rows.gather(seen.iter().map(|(key, _)| *key).collect::<Vec<_>>())?.concat();
        keys.sort();
        keys.dedup();
        let (mut positions, mut rest) = (vec![0; seen.len()], (0..).zip(&keys));
        for (key, number) in seen {
            positions[number as usize] = rest.find(|(_, other)| **other == key).map_or(0, |(position, _)| position);
        }
        of_row.iter_mut().for_each(|at| *at = positions[*at as usize]);
        Ok(Self { columns, keys, of_row })
    }
}

impl<'a> Evidence<'a> {
    pub fn new(truth: &'a Truth, targets: &[Target], shard: &'a Shard, context: Context<'a>) -> Result<Self> {
        let (group, interrupt) = (context.grid.across_rows, context.interrupt);
        let columns: Vec<Vec<f64>> = match targets[0].classes.as_ref().map(|classes| classes.count()) {
            Some(classes @ 3..) => {
                let (totals, mut commonest) = (class_totals(truth, 0, classes, group)?, Vec::from_iter(0..classes));
                commonest.sort_by(|&a, &b| totals[b].total_cmp(&totals[a]));
                let is = |&class: &usize| truth.column(0).map(|label| f64::from(label == class as f64)).collect();
                commonest.iter().take(MOST_SIGNALS).map(is).collect()
            }
            _ => (0..targets.len().min(MOST_SIGNALS)).map(|target| truth.column(target).collect()).collect(),
        };
        let total = |term: &dyn Fn(usize) -> f64| {
            group.totals([(0..shard.rows()).map(|row| truth.weight(row) * term(row)).collect()])
        };
        let ([total_weight], mut signals) = (total(&|_| 1.0)?, Vec::new());
        for mut values in columns {
            let mean = total(&|row| values[row])?[0] / total_weight;
            let deviation = (total(&|row| (values[row] - mean) * (values[row] - mean))?[0] / total_weight)
                .sqrt()
                .max(f64::MIN_POSITIVE);
            values.iter_mut().for_each(|value| *value = (*value - mean) / deviation);
            signals.push(values);
        }
        Ok(Self { truth, shard, interrupt, signals, total_weight })
    }

    /// The weighted sum of a term over the rows in each of some cells. Terms are rounded to integers so that the
    /// sums are exact, which leaves them room as they are of the order of 1 on average.
    fn sums(
        &self,
        cells: usize,
        cell: impl Fn(usize) -> Option<usize>,
        term: impl Fn(usize) -> f64,
        group: &dyn Group,
    ) -> Result<Vec<f64>> {
        const STEPS: f64 = (1 << 20) as f64;
        self.interrupt.check()?;
        let mut sums = vec![0i64; cells];
        for (row, cell) in (0..self.shard.rows()).filter_map(|row| Some((row, cell(row)?))) {
            sums[cell] = sums[cell].wrapping_add(math::round(self.truth.weight(row) * term(row) * STEPS));
        }
        group.sum(&mut sums)?;
        Ok(sums.into_iter().map(|sum| sum as f64 / STEPS).collect())
    }

    fn by_level(&self, levels: &Levels, term: impl Fn(usize) -> f64, group: &dyn Group) -> Result<Vec<f64>> {
        self.sums(levels.keys.len(), |row| Some(levels.of_row[row] as usize), term, group)
    }

    /// How the levels' true means vary, estimated from the products of different rows of one level: the smoothing
    /// that this calls for, and the share of the signal's variance that smoothed means would explain in new rows.
    fn variation(&self, levels: &Levels, values: &[f64], group: &dyn Group) -> Result<(f64, f64)> {
        let weight = |row: usize| self.truth.weight(row);
        let (weights, sums) =
            (self.by_level(levels, |_| 1.0, group)?, self.by_level(levels, |row| values[row], group)?);
        let own_weights = self.by_level(levels, weight, group)?;
        let own_products = self.by_level(levels, |row| weight(row) * values[row] * values[row], group)?;
        let (mut products, mut pairs, mut squares) = (0.0, 0.0, 0.0);
        for at in 0..weights.len() {
            // Large levels are discounted, so that a few of them do not decide for all.
            let (product, discount) = (sums[at] * sums[at] - own_products[at], 1.0 / (weights[at] + 10.0));
            products += product * discount;
            pairs += (weights[at] * weights[at] - own_weights[at]) * discount;
            squares += (product * discount) * (product * discount);
        }
        let between = (products / pairs.max(f64::MIN_POSITIVE)).max(0.0);
        let smoothing = (1.0 / between - 1.0).clamp(1.0, 300.0);
        let known: f64 =
            weights.iter().map(|&weight| weight * (weight - 1.0).max(0.0) / (weight - 1.0 + smoothing).max(1.0)).sum();
        // By this many standard errors.
        let is_clear = products > 2.5 * squares.sqrt();
        Ok((smoothing, if is_clear { between * known / self.total_weight } else { 0.0 }))
    }

    fn statistics(&self, levels: Levels, group: &dyn Group) -> Result<Statistics> {
        let mut counts = vec![0; levels.keys.len() + 1];
        levels.of_row.iter().for_each(|&level| counts[level as usize] += 1);
        group.sum(&mut counts)?;
        let mut statistics = vec![(LevelStatistic::Count, counts.into_iter().map(|count| count as f32).collect())];
        let (weights, mut smoothing, mut explained) = (self.by_level(&levels, |_| 1.0, group)?, Vec::new(), 0.0);
        for signal in &self.signals {
            let (prior, share) = self.variation(&levels, signal, group)?;
            explained += share / self.signals.len() as f64;
            let sums = self.by_level(&levels, |row| signal[row], group)?;
            let means = sums.iter().zip(&weights).map(|(sum, weight)| (sum / (weight + prior)) as f32);
            statistics.push((LevelStatistic::Mean, means.chain([0.0]).collect()));
            smoothing.push(prior);
        }
        let table =
            LevelTable { first: levels.columns.0, second: levels.columns.1, keys: levels.keys.clone(), statistics };
        Ok(Statistics { levels, smoothing, explained, table })
    }

    /// The tables worth having: one for each category with many levels, and one for each of the best pairs.
    pub fn choose(
        &self,
        schema: &Schema,
        inputs: &[Arc<dyn Values + '_>],
        context: Context,
    ) -> Result<Vec<Statistics>> {
        let level_count = |column: &FeatureId| schema.inputs[column.index()].kind.levels().len();
        let mut columns: Vec<_> =
            (0..schema.inputs.len() as u32).map(FeatureId).filter(|column| level_count(column) >= 3).collect();
        columns.sort_by_key(|column| std::cmp::Reverse(level_count(column)));
        columns.truncate(columns.partition_point(|column| level_count(column) > MOST_SPLIT_LEVELS).max(PAIRED_COLUMNS));

        let mut cells = vec![Vec::new(); schema.inputs.len()];
        for column in &columns {
            cells[column.index()] = vec![0.0; self.shard.rows()];
            inputs[column.index()].read(0, &mut cells[column.index()]);
        }
        let table = |columns, context: Context| {
            context.interrupt.check()?;
            self.statistics(Levels::new(columns, &cells, context)?, context.grid.across_rows)
        };
        let mut tables = apart(&columns, context, |&column, context| table((column, None), context))?;

        let paired = &tables[..tables.len().min(PAIRED_COLUMNS)];
        // Trees find the interactions of few levels by themselves.
        let firsts = paired.iter().enumerate().filter(|(_, first)| level_count(&first.table.first) > MOST_SPLIT_LEVELS);
        let pairs = firsts.flat_map(|(at, first)| paired[at + 1..].iter().map(move |second| (first, second)));
        let pairs = apart(pairs, context, |(first, second), context| {
            let pair = table((first.table.first, Some(second.table.first)), context)?;
            let is_finer = pair.table.keys.len() > first.table.keys.len() * 21 / 20;
            Ok((is_finer && pair.explained > LEAST_EXPLAINED).then_some(pair))
        })?;
        let mut pairs: Vec<_> = pairs.into_iter().flatten().collect();
        pairs.sort_by(|a, b| b.explained.total_cmp(&a.explained));
        pairs.truncate(MOST_PAIR_FEATURES / (1 + self.signals.len()));
        tables.retain(|single| level_count(&single.table.first) > MOST_SPLIT_LEVELS);
        tables.extend(pairs);
        Ok(tables)
    }

    /// The count of each row's level. In a rare level a row leaves itself out, as the table does a new row. In a
    /// common one it must get just what the table gives, because trees can tell such levels apart by their counts.
    pub fn counts(&self, statistics: &Statistics) -> Vec<f32> {
        let counts = statistics.levels.of_row.iter().map(|&level| statistics.table.statistics[0].1[level as usize]);
        counts.map(|count| if count <= MOST_RARE_ROWS { count - 1.0 } else { count }).collect()
    }

    /// Each signal's mean for each row, as one fold may see it.
    pub fn means(
        &self,
        statistics: &Statistics,
        role: impl Fn(usize) -> Role,
        draw: Draw,
        group: &dyn Group,
    ) -> Result<Vec<Vec<f32>>> {
        let Levels { keys, of_row, .. } = &statistics.levels;
        let part = |(row, global)| if role(row) == Role::Learn { draw.with(global).below(PARTS) } else { PARTS };
        let part_of: Vec<usize> = self.shard.global_rows().enumerate().map(part).collect();
        let cell = |row: usize| of_row[row] as usize * (PARTS + 1) + part_of[row];
        let seen = |term: &dyn Fn(usize) -> f64| {
            let mut sums =
                self.sums(keys.len() * (PARTS + 1), |row| (part_of[row] < PARTS).then(|| cell(row)), term, group)?;
            for level in sums.chunks_mut(PARTS + 1) {
                let mut earlier = 0.0;
                level.iter_mut().for_each(|sum| earlier += std::mem::replace(sum, earlier));
            }
            Result::Ok(sums)
        };
        let weights = seen(&|_| 1.0)?;
        let means = |(signal, prior): (&Vec<f64>, &f64)| {
            let sums = seen(&|row| signal[row])?;
            Ok((0..of_row.len()).map(cell).map(|cell| (sums[cell] / (weights[cell] + prior)) as f32).collect())
        };
        self.signals.iter().zip(&statistics.smoothing).map(means).collect()
    }
}
