//! One call's work on a table: the choice between walking rows and running tiles, and the threads.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use lodgepole_kernels::predict::{Lanes, TILE, place};
use lodgepole_kernels::{Interrupted, Team};

use super::features::{Features, Reader};
use super::tile::Tile;
use super::walk::Walker;
use super::{Leaves, PredictOptions, Predictions, Predictor};
use crate::{Link, Values};

/// Up to this many rows are walked one by one, since a tile costs the same however few rows it has.
const FEW_ROWS: usize = 12;

/// The rows times nodes that repay starting a thread: some hundreds of microseconds of work.
const WORK_FOR_A_THREAD: usize = 1 << 25;

/// Reading and ranking a cell takes about as long as this many nodes.
const NODES_FOR_A_CELL: usize = 128;

pub(super) struct Job<'a> {
    pub predictor: &'a Predictor,
    pub options: &'a PredictOptions<'a>,
    pub features: Features<'a>,
    pub rows: usize,
}

impl Job<'_> {
    /// `offsets` has no column, one for all margins, or one for each.
    pub fn values(&self, link: Link, offsets: &[Arc<dyn Values + '_>]) -> Result<Predictions, Interrupted> {
        let (predictor, rounds) = (self.predictor, self.options.rounds);
        let margins = predictor.model.outputs();
        let width = link.width(margins);
        let finish = |start: usize, out: &mut [f64]| {
            for (margin, offsets) in (0..margins).zip(offsets.iter().cycle()) {
                let mut cells = Lanes::default();
                offsets.read(start, &mut cells.0[..out.len() / width]);
                out.chunks_mut(width).zip(cells.0).for_each(|(results, offset)| results[margin] += offset);
            }
            link.apply(out, width, predictor.backend);
        };
        let values = self.run(
            width,
            |row, walker, out| {
                walker.margins(predictor, rounds, &mut out[..margins]);
                finish(row, out);
            },
            |rows, tile, out| self.add_up(tile, rows.len(), width, out).map(|()| finish(rows.start, out)),
        )?;
        Ok(Predictions { values, width })
    }

    pub fn leaves(&self) -> Result<Leaves, Interrupted> {
        let (predictor, rounds) = (self.predictor, self.options.rounds);
        let width = predictor.roots(rounds).count();
        let nodes = self.run(
            width,
            |_, walker, out| walker.leaves(predictor, rounds, out),
            |rows, tile, out| {
                let trees = predictor.program.trees.iter().flat_map(|trees| predictor.in_rounds(trees, rounds));
                for (at, (tree, root)) in trees.zip(predictor.roots(rounds)).enumerate() {
                    tile.find_leaves(tree, rows.len(), |row, leaf| out[row * width + at] = leaf - root);
                }
                self.options.interrupt.check()
            },
        )?;
        Ok(Leaves { nodes, width })
    }

    /// Makes `width` results for each row, by a walk if the rows are few and otherwise from its tile.
    fn run<T: Clone + Default + Send>(
        &self,
        width: usize,
        of_row: impl Fn(usize, &mut Walker, &mut [T]),
        of_tile: impl Fn(Range<usize>, &mut Tile, &mut [T]) -> Result<(), Interrupted> + Sync,
    ) -> Result<Vec<T>, Interrupted> {
        self.options.interrupt.check()?;
        let mut results = vec![T::default(); self.rows * width];
        if self.rows <= FEW_ROWS || width == 0 {
            let mut walker = Walker::new(self.predictor);
            for (row, out) in results.chunks_mut(width.max(1)).enumerate() {
                self.features.load_row(self.predictor, row, &mut walker);
                of_row(row, &mut walker, out);
            }
            return Ok(results);
        }
        let tiles = Mutex::new((0..).step_by(TILE).zip(results.chunks_mut(TILE * width)));
        let next = || tiles.lock().unwrap_or_else(PoisonError::into_inner).next();
        let work = |_| {
            let (mut reader, mut tile) = (Reader::new(self.predictor, &self.features), Tile::new(self.predictor));
            std::iter::from_fn(next).try_for_each(|(start, out)| {
                let rows = start..start + out.len() / width;
                reader.load(rows.clone(), &mut tile);
                of_tile(rows, &mut tile, out)
            })
        };
        let team = Team::new(self.threads());
        team.map(0..team.threads(), work).into_iter().collect::<Result<(), _>>()?;
        Ok(results)
    }

    fn threads(&self) -> usize {
        let flat = &self.predictor.flat;
        let work = self.rows.saturating_mul(flat.nodes.len() + NODES_FOR_A_CELL * flat.readings.len());
        match (work / WORK_FOR_A_THREAD).min(self.rows.div_ceil(TILE)) {
            ..=1 => 1,
            useful => useful.min(self.options.threads.unwrap_or_else(Team::available_threads)),
        }
    }

    /// Writes the margins, without offsets, at the start of each row's `width` results.
    fn add_up(&self, tile: &mut Tile, rows: usize, width: usize, out: &mut [f64]) -> Result<(), Interrupted> {
        let Predictor { model, program, .. } = self.predictor;
        for margin in 0..model.outputs() {
            for (booster, trees) in model.boosters.iter().zip(&program.trees) {
                self.options.interrupt.check()?;
                let mut sums = Lanes([booster.base[margin]; TILE]);
                for tree in
                    self.predictor.in_rounds(trees, self.options.rounds).iter().skip(margin).step_by(model.outputs())
                {
                    tile.add_leaves(tree, rows, &mut sums);
                }
                let totals = out[margin..].iter_mut().step_by(width);
                totals.zip(0..TILE).for_each(|(total, row)| *total += booster.weight * sums.0[place(row)]);
            }
        }
        Ok(())
    }
}
