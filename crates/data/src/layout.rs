//! Which features share a panel, and in which encoding. This affects speed alone.
//!
//! Holders of other rows add their histograms to ours, so a layout depends on nothing that differs among them.

use std::cmp::Reverse;

use lodgepole_group::GroupError;
use lodgepole_kernels::{ExceptionRows, SCAN_LANES};
use lodgepole_model::FeatureId;

use crate::column::BinColumn;
use crate::{Context, Shard};

/// A feature is worth storing as exceptions if no more than this share of its rows are.
const MOST_EXCEPTIONS: f64 = 0.3;
/// What a row of exceptions costs beyond its cells, in dense cells: mostly the branch that ends it.
const EXCEPTION_ROW_COST: f64 = 10.0;
/// About this many rows are looked at to find each feature's commonest bin.
const SAMPLE_ROWS: usize = 2048;

/// One panel, before it is encoded.
pub(crate) struct Plan {
    pub features: Vec<FeatureId>,
    pub lanes: usize,
    /// Each feature's common bin, if they are to be stored as exceptions.
    pub commons: Option<Vec<u8>>,
}

/// A feature that needs a place.
#[derive(Clone, Copy)]
pub(crate) struct Candidate<'a> {
    pub feature: FeatureId,
    pub column: &'a BinColumn,
    pub is_category: bool,
}

impl Candidate<'_> {
    /// A histogram is as tall as its tallest lane, so features go with others of their height.
    fn height(&self) -> usize {
        self.column.bins.next_power_of_two()
    }
}

fn ids<'a>(candidates: impl IntoIterator<Item = &'a Candidate<'a>>) -> Vec<FeatureId> {
    candidates.into_iter().map(|candidate| candidate.feature).collect()
}

/// Each feature's commonest bin, and the share of the rows that are in others.
fn commonest(candidates: &[Candidate], shard: &Shard, context: Context) -> Result<Vec<(u8, f64)>, GroupError> {
    let mut counts = vec![[0i64; 256]; candidates.len()];
    for (candidate, counts) in candidates.iter().zip(&mut counts) {
        let sample = candidate.column.codes::<u8>().iter().step_by((shard.rows() / SAMPLE_ROWS) | 1);
        sample.for_each(|&code| counts[usize::from(code)] += 1);
    }
    context.grid.across_rows.sum(counts.as_flattened_mut())?;
    let summary = |counts: &[i64; 256]| {
        let bin = (0..=u8::MAX).max_by_key(|&bin| counts[usize::from(bin)]).unwrap_or(0);
        (bin, 1.0 - counts[usize::from(bin)] as f64 / counts.iter().sum::<i64>() as f64)
    };
    Ok(counts.iter().map(summary).collect())
}

/// Plans panels of exceptions wherever they save adds, and leaves the other features in `candidates`.
fn exceptions(candidates: &mut Vec<Candidate>, shard: &Shard, context: Context) -> Result<Vec<Plan>, GroupError> {
    let described = candidates.iter().copied().zip(commonest(candidates, shard, context)?);
    let (mut sparse, mut dense): (Vec<_>, Vec<_>) = described.partition(|(_, (_, share))| *share <= MOST_EXCEPTIONS);
    sparse.sort_by_key(|(candidate, _)| Reverse(candidate.height()));
    let mut plans = Vec::new();
    let mut rest = &sparse[..];
    while let Some((tallest, _)) = rest.first() {
        // A quarter of the most cells keeps a histogram near the core, and short features would waste theirs.
        let room = (ExceptionRows::MOST_CELLS / 4 / tallest.height()).min(1024);
        let alike = rest.partition_point(|(candidate, _)| candidate.height().max(4) * 4 >= tallest.height());
        let run;
        (run, rest) = rest.split_at(alike.div_ceil(alike.div_ceil(room)));
        if EXCEPTION_ROW_COST + 1.5 * run.iter().map(|(_, (_, share))| share).sum::<f64>() < run.len() as f64 {
            let (features, commons) = run.iter().map(|(candidate, (common, _))| (candidate.feature, *common)).unzip();
            plans.push(Plan { features, lanes: run.len().next_multiple_of(SCAN_LANES), commons: Some(commons) });
        } else {
            dense.extend(run);
        }
    }
    *candidates = dense.into_iter().map(|(candidate, _)| candidate).collect();
    Ok(plans)
}

/// Divides features into panels.
pub(crate) fn plan(candidates: Vec<Candidate>, shard: &Shard, context: Context) -> Result<Vec<Plan>, GroupError> {
    let (mut narrow, tall): (Vec<_>, Vec<_>) = candidates.into_iter().partition(|candidate| candidate.height() <= 256);
    let (tall_categories, tall_numbers): (Vec<_>, Vec<_>) =
        tall.into_iter().partition(|candidate| candidate.is_category);
    let sparse = exceptions(&mut narrow, shard, context)?;
    narrow.sort_by_key(|candidate| (candidate.is_category, Reverse(candidate.height()), candidate.feature));

    // Long rows use more of each cache line that a large table fetches. A small table is in the cache already, and
    // does better with a panel for each thread.
    let holders = context.grid.across_rows.size();
    let threads = if holders == 1 && sparse.is_empty() { context.team.threads() } else { 1 };
    let panels = match shard.total_rows() / holders as u64 {
        ..16_384 => narrow.len().div_ceil(16).next_multiple_of(threads).min(narrow.len().div_ceil(SCAN_LANES)),
        _ => narrow.len().div_ceil(32),
    };
    let narrow = narrow.chunks(narrow.len().div_ceil(panels.max(1)).max(1));
    let dense = |run: &[Candidate]| Plan {
        features: ids(run),
        lanes: run.len().next_power_of_two().max(SCAN_LANES),
        commons: None,
    };
    let alone = |category: &Candidate| Plan { features: ids([category]), lanes: 1, commons: None };
    Ok(narrow
        .chain(tall_numbers.chunks(SCAN_LANES))
        .map(dense)
        .chain(sparse)
        .chain(tall_categories.iter().map(alone))
        .collect())
}
