//! Exact SHAP values of trees.
//!
//! The game is TreeSHAP's: a split on a known player sends the row its own way, and a split on an unknown one sends
//! it both ways, as the training rows went. For one leaf, let z be the share of rows that pass all of a player's
//! splits on the path, and o be 1 if this row passes them and otherwise 0. Shapley's weights are Beta integrals, so
//! with f(t) = z (1 - t) + o t for each player, the leaf gives player i
//!
//! ```text
//! value × ∫₀¹ (oᵢ - zᵢ) / fᵢ(t) × ∏ⱼ fⱼ(t) dt
//! ```
//!
//! That is a polynomial of a degree below the number of players on the path, so a Gauss-Legendre [`rule`] with half
//! as many points gives it exactly. At each point the product is built on the way down a tree and the leaves are
//! summed on the way up, so a tree costs its edges times its points. Every factor lies between 0 and 1, which is why
//! depth costs no accuracy, as it does where polynomials are kept as coefficients and divided.
//!
//! All rows visit every edge in the same order, and differ only in their o. So rows are the vector lanes of the
//! [`walk`], and a row's bits never depend on its neighbours, the back end or the threads.

mod block;
mod plan;
mod rule;
mod walk;

use std::sync::{Mutex, PoisonError};

use lodgepole_kernels::{Backend, Interrupted, Team};
use lodgepole_model::{PredictError, PredictOptions, Predictions, Predictor, Table};

use self::block::Block;
use self::plan::Plan;
use self::walk::LANES;
use crate::ExplainError;

/// Enough rows to repay working out a tree's factors, and few enough for their credits to stay in the cache.
const BLOCK_ROWS: usize = 256;

/// The rows times edges that repay starting a thread: some hundreds of microseconds of work.
const WORK_FOR_A_THREAD: usize = 1 << 19;

/// Each row's SHAP values. For each margin in turn there is one for each of the model's input columns, and then the
/// base value, which includes the row's offset. Together they add up to that margin.
pub fn contributions(
    predictor: &Predictor,
    table: &Table,
    options: &PredictOptions,
) -> Result<Predictions, ExplainError> {
    contributions_on(Backend::from_env().map_err(PredictError::from)?, predictor, table, options)
}

/// [`contributions`] on one back end.
pub fn contributions_on(
    backend: Backend,
    predictor: &Predictor,
    table: &Table,
    options: &PredictOptions,
) -> Result<Predictions, ExplainError> {
    let (model, rows) = (predictor.model(), table.rows());
    let before_any_tree = predictor.margins(table, &PredictOptions { rounds: Some(0), ..options.clone() })?;
    let features = model.with_derived(model.schema.bind(table)?);
    let plan = Plan::new(model, options)?;

    let columns = model.schema.inputs.len() + 1;
    let width = model.outputs() * columns;
    let mut values = Vec::new();
    values.try_reserve_exact(rows.saturating_mul(width)).map_err(|_| ExplainError::TooLarge { rows, width })?;
    for (start, margin) in before_any_tree.values.iter().zip(plan.margins.iter().cycle()) {
        values.resize(values.len() + columns - 1, 0.0);
        values.push(start + margin.mean);
    }

    let useful = (rows.saturating_mul(plan.edges()) / WORK_FOR_A_THREAD).min(rows.div_ceil(LANES));
    let team = Team::new(useful.min(options.threads.unwrap_or_else(Team::available_threads)));
    let block_rows = rows.div_ceil(team.threads()).next_multiple_of(LANES).clamp(LANES, BLOCK_ROWS);
    let blocks = Mutex::new(values.chunks_mut(block_rows * width).enumerate());
    let next = || blocks.lock().unwrap_or_else(PoisonError::into_inner).next();
    let work = |_| {
        let mut block = Block::new(backend, &plan, &options.interrupt);
        while let Some((number, out)) = next() {
            block.load(&features, number * block_rows, out.len() / width);
            for (at, margin) in plan.margins.iter().enumerate() {
                block.explain(margin, out.chunks_mut(width).map(|row| &mut row[at * columns..]))?;
            }
        }
        Ok(())
    };
    team.map(0..team.threads(), work).into_iter().collect::<Result<(), Interrupted>>()?;
    Ok(Predictions { values, width })
}
