//! Digests of a job's columns, as the learner sees them.
//!
//! A column's digest is the wrapping sum, over its rows, of the cell times a hash of the row's global number. Shares of
//! the rows therefore add up, and a sparse column costs only its entries. A number counts as its bin, which is all that
//! the learner uses and all that a packed file or a peer may have kept.

use std::ops::Range;

use lodgepole_data::{Context, FeatureBins, RowBlock, Shard};
use lodgepole_kernels::{Draw, EdgeSearch};
use lodgepole_model::{FeatureId, Input, InputKind, Table, Values};

use super::columns::Inputs;
use super::{Prepared, RowSet, features_in_order, hold};
use crate::error::Result;
use crate::{Job, Seat};

const TILE: usize = 1024;

/// A column's name in messages, and its digest.
pub(crate) type Digest = (String, u64);

/// It is odd, so that a change to any one cell changes the sum.
fn factor(global_row: u64) -> u64 {
    Draw(0).with(global_row).0 | 1
}

/// Equal numbers have equal words, whatever their zero's sign or their NaN's bits.
fn word(number: f64) -> u64 {
    if number.is_nan() { 0 } else { Draw(1).with((number + 0.0).to_bits()).0 }
}

fn weighted<T: Copy + Into<u64>>(factors: &[u64], cells: &[T]) -> u64 {
    factors.iter().zip(cells).fold(0, |sum, (factor, &cell)| sum.wrapping_add(factor.wrapping_mul(cell.into())))
}

/// What a column's cells count as.
enum Coding {
    Bins(EdgeSearch),
    Levels,
    Exact,
}

impl Coding {
    /// A column of numbers that has no edges plays no part in training.
    fn of(input: &Input, bins: &FeatureBins) -> Option<Self> {
        match (&input.kind, bins) {
            (InputKind::Category { .. }, _) => Some(Self::Levels),
            (InputKind::Instant { .. }, _) => Some(Self::Exact),
            (InputKind::Number, FeatureBins::Edges(edges)) => Some(Self::Bins(EdgeSearch::new(edges))),
            (InputKind::Number, _) => None,
        }
    }

    fn codes(&self, cells: &[f64], codes: &mut [u32]) {
        match self {
            Self::Bins(search) => search.bins(cells, codes),
            // NaN converts to 0, which is the bin of missing cells.
            Self::Levels => codes.iter_mut().zip(cells).for_each(|(code, cell)| *code = (cell + 1.0) as u32),
            Self::Exact => codes.iter_mut().zip(cells).for_each(|(code, &cell)| *code = word(cell) as u32),
        }
    }
}

/// This participant's rows of one set.
struct Rows<'a> {
    set: &'a RowSet,
    /// Its blocks, under the numbers that their rows have in the whole set.
    shard: Shard,
    context: Context<'a>,
}

impl Rows<'_> {
    fn sum(&self, cell: impl Fn(usize) -> u64) -> u64 {
        let terms = self.shard.global_rows().enumerate().map(|(row, global)| factor(global).wrapping_mul(cell(row)));
        terms.fold(0, u64::wrapping_add)
    }

    fn sparse(&self, values: &dyn Values, coding: &Coding, all_factors: u64) -> Option<u64> {
        let entries = values.entries()?;
        let (mut fill, mut codes) = ([0], vec![0; entries.cells.len()]);
        coding.codes(&[entries.fill], &mut fill);
        coding.codes(&entries.cells, &mut codes);
        let excess = |(&row, code): (&u32, u32)| {
            factor(self.shard.global_row(row as usize)).wrapping_mul(u64::from(code).wrapping_sub(fill[0].into()))
        };
        Some(
            entries
                .rows
                .iter()
                .zip(codes)
                .map(excess)
                .fold(all_factors.wrapping_mul(fill[0].into()), u64::wrapping_add),
        )
    }

    /// Stored bins are the quickest to read, but which features are stored depends on how the rows are divided.
    fn dense(&self, block: &RowBlock, columns: &[(usize, &dyn Values, &Coding)]) -> Result<Vec<u64>> {
        self.context.interrupt.check()?;
        let factors: Vec<_> = (block.first_global..).take(block.rows.len()).map(factor).collect();
        let (mut cells, mut codes) = ([0.0; TILE], [0; TILE]);
        let sum = |&(at, values, coding): &(usize, &dyn Values, &Coding)| {
            let tiles = factors.chunks(TILE).zip(block.rows.clone().step_by(TILE)).map(|(factors, start)| {
                let (cells, codes) = (&mut cells[..factors.len()], &mut codes[..factors.len()]);
                if matches!(coding, Coding::Exact) || !self.set.tables[0].read(FeatureId(at as u32), start, codes) {
                    values.read(start, cells);
                    coding.codes(cells, codes);
                }
                weighted(factors, codes)
            });
            tiles.fold(0, u64::wrapping_add)
        };
        Ok(columns.iter().map(sum).collect())
    }

    /// A sum for each input, which is 0 for those that others search.
    fn features(&self, inputs: &Inputs, held: &[usize], codings: &[Option<Coding>]) -> Result<Vec<u64>> {
        let columns: Vec<_> =
            held.iter().filter_map(|&at| Some((at, &*inputs.values[at], codings[at].as_ref()?))).collect();
        let (all_factors, mut sums, mut dense) = (self.sum(|_| 1), vec![0; codings.len()], Vec::new());
        let sparse = self.context.team.map(&columns, |&(_, values, coding)| self.sparse(values, coding, all_factors));
        for (column, sum) in columns.into_iter().zip(sparse) {
            sums[column.0] = sum.unwrap_or(0);
            dense.extend(sum.is_none().then_some(column));
        }
        for block in self.context.team.map(self.shard.blocks(), |block| self.dense(block, &dense)) {
            dense.iter().zip(block?).for_each(|(&(at, ..), sum)| sums[at] = sum.wrapping_add(sums[at]));
        }
        Ok(sums)
    }

    fn roles(&self) -> Vec<(&'static str, u64)> {
        let RowSet { truth, offsets, .. } = self.set;
        let words = |numbers: &mut dyn Iterator<Item = f64>| numbers.fold(Draw(0), |all, one| all.with(word(one))).0;
        let starts = truth.queries.iter().filter(|&&row| row < self.shard.rows());
        vec![
            (
                "the target",
                self.sum(|row| words(&mut truth.labels[row * truth.targets..].iter().take(truth.targets).copied())),
            ),
            ("the weights", truth.weights.as_ref().map_or(0, |weights| self.sum(|row| word(weights[row])))),
            ("the offsets", self.sum(|row| words(&mut offsets.iter().map(|output| output[row])))),
            ("the queries", starts.map(|&row| factor(self.shard.global_row(row))).fold(0, u64::wrapping_add)),
        ]
    }
}

/// The digest of what the model file will say of a column.
fn description(input: &Input, bins: &FeatureBins) -> Draw {
    let texts = match &input.kind {
        InputKind::Instant { zone } => zone.as_slice(),
        kind => kind.levels(),
    };
    let described = texts.iter().fold(Draw(0), |all, text| all.named(text).with(u64::MAX));
    match (&input.kind, bins) {
        (InputKind::Number, FeatureBins::Edges(edges)) => {
            edges.iter().fold(described, |all, &edge| all.with(word(edge)))
        }
        _ => described,
    }
}

impl Prepared<'_> {
    /// A digest of every column of every set, given the global numbers of each set's rows. All participants get the same.
    pub fn digests(&self, job: &Job, seat: &Seat, held: &[Vec<Range<u64>>], context: Context) -> Result<Vec<Digest>> {
        let (training, mut all) = (features_in_order(job, seat)?, Vec::new());
        let tables = [&training].into_iter().chain(job.eval_sets.iter().map(|set| &set.features));
        for (at, (set, table)) in self.sets().zip(tables).enumerate() {
            let rows = Rows { set, shard: Shard::new(&held[at], context)?, context };
            let place = at.checked_sub(1).map_or(String::new(), |at| format!(" of evaluation set {at}"));
            let _held = hold(table, context);
            let digests = self.digests_of(&rows, table, seat, at == 0)?;
            all.extend(digests.into_iter().map(|(name, digest)| (name + &place, digest)));
        }
        Ok(all)
    }

    fn digests_of(&self, rows: &Rows, table: &Table, seat: &Seat, has_folds: bool) -> Result<Vec<Digest>> {
        let (schema, grid) = (&self.model.schema, rows.context.grid);
        let described = || schema.inputs.iter().zip(self.training.tables[0].bins());
        let codings: Vec<_> = described().map(|(input, bins)| Coding::of(input, bins)).collect();
        let features = rows.features(&Inputs::bind(table, seat, schema)?, &seat.columns, &codings)?;
        let mut sums: Vec<_> = features.into_iter().map(u64::cast_signed).collect();
        grid.across_columns.sum(&mut sums)?;

        let mut roles = rows.roles();
        let folds =
            |row| (0..self.folds.count()).fold(Draw(0), |all, fold| all.with(self.folds.role(fold, row) as u64)).0;
        roles.extend(has_folds.then(|| ("the folds", rows.sum(folds))));
        sums.extend(roles.iter().map(|(_, sum)| sum.cast_signed()));
        grid.across_rows.sum(&mut sums)?;

        let columns = described().enumerate().map(|(at, (input, bins))| {
            let name = input.name.as_ref().map_or(format!("column {at}"), |name| format!("column {name:?}"));
            (name, description(input, bins).with(at as u64))
        });
        let named = columns.chain(roles.iter().map(|(name, _)| (name.to_string(), Draw(0))));
        let digests = named.zip(sums).map(|((name, described), sum)| (name, described.with(sum.cast_unsigned()).0));
        Ok([("the number of rows".into(), rows.shard.total_rows())].into_iter().chain(digests).collect())
    }

    /// The training rows, and then each evaluation set.
    pub fn sets(&self) -> impl Iterator<Item = &RowSet> {
        [&self.training].into_iter().chain(&self.eval_sets)
    }
}
