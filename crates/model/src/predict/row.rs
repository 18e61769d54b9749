//! One row at a time, for a service: cells go straight to the trees, and nothing is allocated.

use std::ops::Deref;

use super::walk::Walker;
use super::{PredictError, Predictor, check_offset, check_offset_count};
use crate::cell::{Cell, CellBinder};
use crate::derived::RowDeriver;
use crate::{BindError, Column, Link};

/// What the prediction of a [`Row`] may be given.
#[derive(Clone, Copy, Debug, Default)]
pub struct RowOptions<'a> {
    /// Finite numbers to add to the margins: one for all margins, or one for each. A model with an
    /// [`offset_column`](crate::Model::offset_column) needs them.
    pub offsets: &'a [f64],
    /// Use at most this many of each booster's rounds.
    pub rounds: Option<usize>,
}

/// The buffers for predicting one row after another, with the bits that a table of those rows would get.
///
/// A thread makes its own, from a `&Predictor` or an `Arc<Predictor>`. Every cell starts missing, and keeps its value
/// until it is set again.
pub struct Row<P> {
    predictor: P,
    binder: CellBinder,
    deriver: RowDeriver,
    walker: Walker,
    results: Vec<f64>,
    leaves: Vec<u32>,
}

impl<P: Deref<Target = Predictor>> Row<P> {
    /// Makes the buffers. After this only an error, or [`Self::set_from`], allocates.
    pub fn new(predictor: P) -> Self {
        let Predictor { model, flat, inputs, .. } = &*predictor;
        Self {
            binder: CellBinder::new(&model.schema, inputs),
            deriver: RowDeriver::new(model, |feature| !flat.readings_of(feature).is_empty()),
            walker: Walker::new(&predictor),
            results: vec![0.0; Link::of(model).width(model.outputs())],
            leaves: vec![0; predictor.roots(None).count()],
            predictor,
        }
    }

    /// Sets the cell of the input column at this position. One that is not among [`Predictor::inputs`] has no effect.
    ///
    /// A number for an imported model's category is its maker's code, as it is in a matrix.
    pub fn set(&mut self, input: usize, cell: Cell) -> Result<(), BindError> {
        let value = self.binder.bind(&self.predictor.model.schema, input, cell)?;
        self.store(input, value);
        Ok(())
    }

    /// Sets a cell to that in the first row of a column, which must have one.
    pub fn set_from(&mut self, input: usize, column: &Column) -> Result<(), BindError> {
        if self.predictor.inputs.binary_search(&input).is_err() {
            return Ok(());
        }
        let mut value = [0.0];
        self.predictor.model.schema.bind_input(input, column, input)?.read(0, &mut value);
        self.store(input, value[0]);
        Ok(())
    }

    /// Sets every cell to `number(input)`, which is asked only about [`Predictor::inputs`].
    #[inline]
    pub fn set_numbers(&mut self, number: impl Fn(usize) -> f64) -> Result<(), BindError> {
        if self.predictor.takes_numbers {
            self.walker.fill(&self.predictor.flat, number);
            return Ok(());
        }
        (0..self.predictor.inputs.len()).try_for_each(|at| {
            let input = self.predictor.inputs[at];
            self.set(input, Cell::Number(number(input)))
        })
    }

    fn store(&mut self, input: usize, value: f64) {
        self.walker.set(&self.predictor.flat, input, value);
        self.deriver.set(input, value);
    }

    /// As [`Predictor::margins`].
    pub fn margins(&mut self, options: RowOptions) -> Result<&[f64], PredictError> {
        let width = self.run(options, Link::Identity)?;
        Ok(&self.results[..width])
    }

    /// As [`Predictor::predict`].
    pub fn predict(&mut self, options: RowOptions) -> Result<&[f64], PredictError> {
        let width = self.run(options, Link::of(&self.predictor.model))?;
        Ok(&self.results[..width])
    }

    /// As [`Predictor::leaves`].
    pub fn leaves(&mut self, rounds: Option<usize>) -> &[u32] {
        self.derive();
        let leaves = &mut self.leaves[..self.predictor.roots(rounds).count()];
        self.walker.leaves(&self.predictor, rounds, leaves);
        leaves
    }

    fn derive(&mut self) {
        let Predictor { model, flat, .. } = &*self.predictor;
        self.deriver.derive(model, |feature, value| self.walker.set(flat, feature, value));
    }

    /// Leaves the results at the start of their buffer, and counts them.
    fn run(&mut self, RowOptions { offsets, rounds }: RowOptions, link: Link) -> Result<usize, PredictError> {
        self.derive();
        let model = &self.predictor.model;
        if let (Some(name), []) = (&model.offset_column, offsets) {
            return Err(PredictError::OffsetAbsent(name.clone()));
        }
        check_offset_count(offsets.len(), model)?;
        offsets.iter().try_for_each(|&offset| check_offset(0, offset))?;
        let (margins, width) = (&mut self.results[..model.outputs()], link.width(model.outputs()));
        self.walker.margins(&self.predictor, rounds, margins);
        margins.iter_mut().zip(offsets.iter().cycle()).for_each(|(margin, offset)| *margin += offset);
        link.apply(&mut self.results[..width], width, self.predictor.backend);
        Ok(width)
    }
}
