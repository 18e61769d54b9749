//! A participant's rows as bins.

use std::cmp::Reverse;
use std::sync::Arc;

use lodgepole_kernels::{EdgeSearch, Interrupted, SCAN_LANES};
use lodgepole_model::{Condition, FeatureId, Split, Values};
use serde::{Deserialize, Serialize};

use crate::{Context, Halt, Panel, Router, Shard, TILE, edges, panel};

/// How a feature's values map to bins. Bin 0 is for missing values.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum FeatureBins {
    /// No tree may split on it.
    Unused,
    /// Bin `b` holds the numbers above edge `b - 2` and at most edge `b - 1`.
    Edges(Arc<[f64]>),
    /// Each of this many levels has the bin after its position.
    Levels(u32),
}

impl FeatureBins {
    /// The number of bins, that for missing values included.
    pub fn count(&self) -> usize {
        match self {
            Self::Unused => 0,
            Self::Edges(edges) => edges.len() + 2,
            Self::Levels(levels) => *levels as usize + 1,
        }
    }
}

/// A feature that this participant holds.
#[derive(Clone)]
pub struct Source<'a> {
    /// Which feature it is.
    pub feature: FeatureId,
    /// Its numbers, or its levels' positions.
    pub values: Arc<dyn Values + 'a>,
    /// How many levels it has, if it is a category.
    pub levels: Option<u32>,
}

/// The bins of every feature in the job, and this participant's cells of those that it holds.
///
/// Clones share their cells, so that each fold can add features of its own to one table.
#[derive(Clone)]
pub struct Binned {
    shard: Arc<Shard>,
    bins: Vec<FeatureBins>,
    panels: Vec<Arc<Panel>>,
    /// Each held feature's panel and lane.
    places: Vec<Option<(usize, usize)>>,
}

impl Binned {
    /// A table of these rows, with room for this many features and none of them in use.
    pub fn new(shard: Arc<Shard>, features: usize) -> Self {
        Self { shard, bins: vec![FeatureBins::Unused; features], panels: Vec::new(), places: vec![None; features] }
    }

    /// The rows.
    pub fn shard(&self) -> &Shard {
        &self.shard
    }

    /// Every feature's bins, whoever holds it.
    pub fn bins(&self) -> &[FeatureBins] {
        &self.bins
    }

    /// The features that this participant holds.
    pub fn panels(&self) -> &[Arc<Panel>] {
        &self.panels
    }

    /// What divides rows by a split, if this participant holds its feature. A threshold must be one of the edges, or
    /// infinite.
    pub fn router(&self, split: &Split) -> Option<Router<'_>> {
        let (panel, lane) = self.places[split.feature.index()]?;
        let bins = &self.bins[split.feature.index()];
        let mut left = vec![false; bins.count()];
        match (&split.condition, bins) {
            (Condition::OneOf(levels), _) => levels.iter().for_each(|&level| left[level as usize + 1] = true),
            (&Condition::AtMost(threshold), FeatureBins::Edges(edges)) if threshold < f64::INFINITY => {
                left[..=edges.partition_point(|&edge| edge <= threshold)].fill(true);
            }
            (Condition::AtMost(_), _) => left.fill(true),
        }
        left[0] = split.goes_left(f64::NAN);
        Some(Router { panel: &self.panels[panel], lane, left })
    }

    /// Agrees on bins for more features to learn from, and stores their cells.
    pub fn learn(&mut self, sources: &[Source], max_bin: usize, context: Context) -> Result<(), Halt> {
        let (numbers, categories): (Vec<_>, Vec<_>) = sources.iter().partition(|source| source.levels.is_none());
        let values: Vec<_> = numbers.iter().map(|source| &*source.values).collect();
        let edges = edges::find(&values, &self.shard, max_bin, context)?;
        let mut held: Vec<_> = numbers.iter().map(|source| source.feature).zip(edges).collect();
        held.extend(categories.iter().filter_map(|source| Some((source.feature, FeatureBins::Levels(source.levels?)))));
        for (feature, bins) in context.grid.across_columns.gather(held)?.into_iter().flatten() {
            self.bins[feature.index()] = bins;
        }
        Ok(self.store(sources, true, context)?)
    }

    /// Stores more features in the bins that another table agreed, for rows that are only scored.
    pub fn follow(&mut self, leader: &Self, sources: &[Source], context: Context) -> Result<(), Interrupted> {
        self.bins.clone_from(&leader.bins);
        self.store(sources, false, context)
    }

    /// Groups features into panels. Those with like numbers of bins go together, since a histogram is as tall as
    /// its tallest lane. The layout affects speed alone.
    fn layout<'s, 'a>(&self, sources: &'s [Source<'a>], context: Context) -> Vec<(usize, Vec<&'s Source<'a>>)> {
        let count = |source: &Source| self.bins[source.feature.index()].count();
        let mut sources: Vec<_> = sources.iter().filter(|source| count(source) > 0).collect();
        sources.sort_by_key(|source| (source.levels.is_some(), Reverse(count(source).next_power_of_two())));
        let (narrow, tall): (Vec<_>, Vec<_>) = sources.into_iter().partition(|source| count(source) <= 256);
        let (tall_categories, tall_numbers): (Vec<_>, Vec<_>) =
            tall.into_iter().partition(|source| source.levels.is_some());

        // Long rows use more of each cache line that a large table fetches. A small table is in the cache already,
        // and does better with a panel for each thread.
        // Holders of other rows add their histograms to ours, so then the layout may depend on nothing local.
        let holders = context.grid.across_rows.size();
        let threads = if holders == 1 { context.team.threads() } else { 1 };
        let panels = match self.shard.total_rows() / holders as u64 {
            ..65_536 => narrow.len().div_ceil(16).next_multiple_of(threads).min(narrow.len().div_ceil(SCAN_LANES)),
            _ => narrow.len().div_ceil(32),
        };
        let narrow = narrow.chunks(narrow.len().div_ceil(panels.max(1)).max(1));
        let shared = narrow.chain(tall_numbers.chunks(SCAN_LANES));
        let shared = shared.map(|sources| (sources.len().next_power_of_two().max(SCAN_LANES), sources.to_vec()));
        shared.chain(tall_categories.into_iter().map(|source| (1, vec![source]))).collect()
    }

    fn store(&mut self, sources: &[Source], searched: bool, context: Context) -> Result<(), Interrupted> {
        let layout = self.layout(sources, context);
        let bins = |source: &Source| &self.bins[source.feature.index()];
        let draft = |(lanes, sources): &(usize, Vec<&Source>)| {
            let tallest = sources.iter().map(|source| bins(source).count()).max().unwrap_or(0);
            panel::draft(
                sources.iter().map(|source| source.feature).collect(),
                *lanes,
                tallest,
                self.shard.rows(),
                searched,
            )
        };
        let mut drafts: Vec<_> = layout.iter().map(draft).collect();
        let mut writers: Vec<Vec<_>> = self.shard.blocks().iter().map(|_| Vec::new()).collect();
        for draft in &mut drafts {
            writers.iter_mut().zip(draft.writers(&self.shard)).for_each(|(block, writer)| block.push(writer));
        }

        // Reading the features in the table's own order lets neighbours in a row share its cache lines.
        let mut lanes = Vec::new();
        for (panel, (_, sources)) in layout.iter().enumerate() {
            for (lane, source) in sources.iter().enumerate() {
                let search =
                    if let FeatureBins::Edges(edges) = bins(source) { Some(EdgeSearch::new(edges)) } else { None };
                lanes.push((source, search, panel, lane));
            }
        }
        lanes.sort_by_key(|(source, ..)| source.feature);
        let written = context.team.map(self.shard.blocks().iter().zip(writers), |(block, mut writers)| {
            let (mut values, mut codes) = ([0.0; TILE], [0; TILE]);
            for first in (0..block.rows.len()).step_by(TILE) {
                context.interrupt.check()?;
                let height = TILE.min(block.rows.len() - first);
                let (values, codes) = (&mut values[..height], &mut codes[..height]);
                for (source, search, panel, lane) in &lanes {
                    source.values.read(block.rows.start + first, values);
                    match search {
                        Some(search) => search.bins(values, codes),
                        // NaN converts to 0.
                        None => codes.iter_mut().zip(&*values).for_each(|(code, level)| *code = (level + 1.0) as u32),
                    }
                    writers[*panel].write(*lane, first, codes);
                }
            }
            Ok(())
        });
        written.into_iter().collect::<Result<(), _>>()?;

        for (source, _, panel, lane) in lanes {
            self.places[source.feature.index()] = Some((self.panels.len() + panel, lane));
        }
        self.panels.extend(context.team.map(drafts, |draft| Arc::new(draft.finish())));
        Ok(())
    }
}
