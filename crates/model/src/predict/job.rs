//! One call's work: the choice between walking rows and running tiles, the threads, and the link.

use std::sync::{Arc, Mutex, PoisonError};

use lodgepole_kernels::predict::{Lanes, TILE};
use lodgepole_kernels::{Interrupted, Team};

use super::flat::slot_value;
use super::tile::Tile;
use super::{PredictOptions, Predictions, Predictor};
use crate::{Values, sigmoid, softmax};

/// Up to this many rows are walked one by one, since a tile costs the same however few rows it has.
const FEW_ROWS: usize = 12;

/// The rows times nodes that repay starting a thread: some hundreds of microseconds of work.
const WORK_FOR_A_THREAD: usize = 1 << 25;

/// Reading and ranking a cell takes about as long as this many nodes.
const NODES_FOR_A_CELL: usize = 128;

/// How a row's margins become its results.
#[derive(Clone, Copy)]
pub(super) enum Link {
    Identity,
    Objective,
    /// One margin becomes two probabilities.
    Binary,
    Softmax,
}

pub(super) struct Job<'a> {
    pub predictor: &'a Predictor,
    pub options: &'a PredictOptions<'a>,
    pub features: &'a [Arc<dyn Values + 'a>],
    /// None, one for all margins, or one for each.
    pub offsets: &'a [Arc<dyn Values + 'a>],
    pub link: Link,
}

impl Job<'_> {
    pub fn run(&self, rows: usize) -> Result<Predictions, Interrupted> {
        let width = self.width();
        let mut values = vec![0.0; rows * width];
        if rows <= FEW_ROWS {
            self.options.interrupt.check()?;
            self.walk_rows(&mut values);
        } else {
            let team = Team::new(self.threads(rows));
            let tiles = Mutex::new(values.chunks_mut(TILE * width).enumerate());
            let next = || tiles.lock().unwrap_or_else(PoisonError::into_inner).next();
            team.map(0..team.threads(), |_| self.run_tiles(next)).into_iter().collect::<Result<(), _>>()?;
        }
        Ok(Predictions { values, width })
    }

    fn width(&self) -> usize {
        if matches!(self.link, Link::Binary) { 2 } else { self.predictor.model.outputs() }
    }

    fn threads(&self, rows: usize) -> usize {
        let flat = &self.predictor.flat;
        let work = rows.saturating_mul(flat.nodes.len() + NODES_FOR_A_CELL * flat.readings.len());
        match (work / WORK_FOR_A_THREAD).min(rows.div_ceil(TILE)) {
            ..=1 => 1,
            useful => useful.min(self.options.threads.unwrap_or_else(Team::available_threads)),
        }
    }

    /// Of a booster's trees, those that add to one margin in the rounds that were asked for.
    fn of_margin<'t, T>(&self, trees: &'t [T], margin: usize) -> impl Iterator<Item = &'t T> + use<'t, T> {
        let rounds = self.options.rounds.unwrap_or(usize::MAX);
        trees.iter().skip(margin).step_by(self.predictor.model.outputs()).take(rounds)
    }

    fn walk_rows(&self, out: &mut [f64]) {
        let Predictor { model, flat, .. } = self.predictor;
        let mut slots = vec![0.0; 2 * flat.readings.len().max(1)];
        for (row, results) in out.chunks_mut(self.width()).enumerate() {
            for (reading, pair) in flat.readings.iter().zip(slots.chunks_mut(2)) {
                self.features[reading.feature].read(row, &mut pair[..1]);
                let cell = reading.clean(pair[0]);
                pair.copy_from_slice(&[slot_value(0, cell), slot_value(1, cell)]);
            }
            for (margin, total) in results[..model.outputs()].iter_mut().enumerate() {
                for (booster, roots) in model.boosters.iter().zip(&flat.roots) {
                    let roots = self.of_margin(roots, margin).copied();
                    *total += booster.weight * flat.add_leaves(roots, &slots, booster.base[margin]);
                }
                self.add_offsets(margin, row, std::slice::from_mut(total), &mut [0.0]);
            }
        }
        self.apply_link(out);
    }

    fn run_tiles<'o>(&self, next: impl Fn() -> Option<(usize, &'o mut [f64])>) -> Result<(), Interrupted> {
        let Predictor { model, backend, flat, program } = self.predictor;
        let mut tile = Tile::new(*backend, flat, program);
        let (mut sums, mut totals, width) = (Lanes::default(), Lanes::default(), self.width());
        while let Some((number, out)) = next() {
            let (start, rows) = (number * TILE, out.len() / width);
            tile.load(self.features, start..start + rows);
            for margin in 0..model.outputs() {
                totals.0.fill(0.0);
                for (booster, trees) in model.boosters.iter().zip(&program.trees) {
                    self.options.interrupt.check()?;
                    sums.0.fill(booster.base[margin]);
                    self.of_margin(trees, margin).for_each(|tree| tile.add_leaves(tree, &mut sums));
                    totals.0.iter_mut().zip(&sums.0).for_each(|(total, sum)| *total += booster.weight * sum);
                }
                self.add_offsets(margin, start, &mut totals.0[..rows], &mut sums.0[..rows]);
                out.chunks_mut(width).zip(&totals.0).for_each(|(results, &total)| results[margin] = total);
            }
            self.apply_link(out);
        }
        Ok(())
    }

    fn add_offsets(&self, margin: usize, start: usize, totals: &mut [f64], buffer: &mut [f64]) {
        if let Some(offsets) = self.offsets.get(margin).or(self.offsets.first()) {
            offsets.read(start, buffer);
            totals.iter_mut().zip(buffer).for_each(|(total, offset)| *total += *offset);
        }
    }

    /// Links whole rows, each of which starts with its margins.
    fn apply_link(&self, out: &mut [f64]) {
        let Predictor { model, backend, .. } = self.predictor;
        match self.link {
            Link::Identity => {}
            Link::Objective => out.chunks_mut(self.width()).for_each(|row| model.objective.link(row)),
            Link::Softmax => out.chunks_mut(self.width()).for_each(softmax),
            Link::Binary => {
                // Each class has a sigmoid of its own, because 1 - p would round a small probability to zero.
                out.as_chunks_mut().0.iter_mut().for_each(|row: &mut [f64; 2]| *row = [-row[0], row[0]]);
                backend.vectorize(
                    #[inline(always)]
                    || {
                        for margin in out {
                            *margin = sigmoid(*margin);
                        }
                    },
                );
            }
        }
    }
}
