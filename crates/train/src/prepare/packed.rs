//! What a job must check of columns from a packed file, so that it gives the model of their source or none.

use lodgepole_data::Context;
use lodgepole_model::{Column, Schema, Table};

use super::columns::held_inputs;
use super::truth::title;
use crate::error::{Result, unusable};
use crate::{Examples, Job, Seat, TrainError};

/// Refuses a column that has lost its numbers in any role but that of a feature.
pub(super) fn require_exact_roles(examples: &Examples) -> Result<()> {
    let Examples { targets, weights, offsets, query, fold, group, time, .. } = examples;
    let single = [("weight", weights), ("query", query), ("fold", fold), ("group", group), ("time", time)];
    let several = [("target", targets.as_slice()), ("offset", offsets)];
    for (role, columns) in several.into_iter().chain(single.map(|(role, column)| (role, column.as_slice()))) {
        if let Some(column) = columns.iter().find(|column| column.lossy_edges().is_some()) {
            let (title, name) = (title(role, column), column.name.as_deref().unwrap_or("COLUMN"));
            return Err(TrainError::Input(format!(
                "{title} was packed as bins, which lose its exact values: pack again with --keep {name}"
            )));
        }
    }
    Ok(())
}

/// The job's `max_bin`, which is that of its features if they were packed.
pub(super) fn max_bin(job: &Job, context: Context) -> Result<Option<u64>> {
    let packed = job.examples.features.columns().iter().filter_map(|column| column.values.packed_max_bin());
    let mut packed: Vec<u64> = packed.map(|max_bin| max_bin as u64).collect();
    for group in [context.grid.across_rows, context.grid.across_columns] {
        packed.dedup();
        packed = group.gather(packed)?.concat();
    }
    let Some(chosen) = job.params.max_bin.or(packed.first().copied()) else { return Ok(None) };
    match packed.into_iter().find(|&max_bin| max_bin != chosen) {
        Some(other) => Err(unusable(
            "max_bin",
            format!(
                "is {chosen}, but the table was packed with {other}: leave it unset, or pack with --max-bin {chosen}"
            ),
        )),
        None => Ok(Some(chosen)),
    }
}

/// Refuses a feature that has lost its numbers unless its bins are those of the training rows, and of any model to
/// continue from.
pub(super) fn require_shared_bins(job: &Job, table: &Table, seat: &Seat, schema: &Schema) -> Result<()> {
    let is_lossy = |table: &Table| table.columns().iter().map(Column::lossy_edges).any(|edges| edges.is_some());
    if !is_lossy(table) && !job.eval_sets.iter().any(|set| is_lossy(&set.features)) {
        return Ok(());
    }
    let (positions, ours): (Vec<_>, _) =
        (seat.columns.iter().chain(&seat.mirrored).collect(), held_inputs(seat, schema)?);
    let suffice = job.init.as_ref().map(|init| init.bins_suffice());
    let suits_init = |at: usize, edges: &[f64]| suffice.as_ref().is_none_or(|suffice| suffice(*positions[at], edges));
    let training = ours.bind_binned(table, suits_init)?;
    let is_shared = |at: usize, edges: &[f64]| {
        training[at].stored_bins().and_then(|stored| stored.edges()).as_deref() == Some(edges) && suits_init(at, edges)
    };
    for (at, set) in job.eval_sets.iter().enumerate().filter(|(_, set)| is_lossy(&set.features)) {
        let bound = ours.bind_binned(&set.features, is_shared);
        bound.map_err(|error| TrainError::from(error).within(&format!("evaluation set {at}")))?;
    }
    Ok(())
}
