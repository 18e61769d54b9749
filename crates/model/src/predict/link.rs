//! How a row's margins become its results.

use super::Predictor;
use crate::{Model, sigmoid, softmax};

#[derive(Clone, Copy)]
pub(super) enum Link {
    Identity,
    Objective,
    /// One margin becomes two probabilities.
    Binary,
    Softmax,
}

impl Link {
    /// The link that gives a model's predictions.
    pub fn of(model: &Model) -> Self {
        match (model.classes(), model.targets.len(), model.outputs()) {
            (Some(_), 1, 1) => Self::Binary,
            (Some(_), 1, _) => Self::Softmax,
            _ => Self::Objective,
        }
    }

    /// How many results a row has.
    pub fn width(self, model: &Model) -> usize {
        if matches!(self, Self::Binary) { 2 } else { model.outputs() }
    }

    /// Links whole rows, each of which starts with its margins.
    pub fn apply(self, Predictor { model, backend, .. }: &Predictor, out: &mut [f64]) {
        match self {
            Self::Identity => {}
            Self::Objective => out.chunks_mut(self.width(model)).for_each(|row| model.objective.link(row)),
            Self::Softmax => out.chunks_mut(self.width(model)).for_each(softmax),
            Self::Binary => {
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
