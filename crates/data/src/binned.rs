//! A participant's rows as bins.

use std::sync::Arc;

use lodgepole_kernels::{EdgeSearch, Interrupted};
use lodgepole_model::{Condition, FeatureId, Split, Values};
use serde::{Deserialize, Serialize};

use crate::column::BinColumn;
use crate::layout::{self, Candidate};
use crate::{Context, Halt, Panel, Router, Shard, TILE, edges};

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
    /// For each feature that is held and in use.
    columns: Vec<Option<Arc<BinColumn>>>,
}

impl Binned {
    /// A table of these rows, with room for this many features and none of them in use.
    pub fn new(shard: Arc<Shard>, features: usize) -> Self {
        Self { shard, bins: vec![FeatureBins::Unused; features], panels: Vec::new(), columns: vec![None; features] }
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
        let column = self.columns[split.feature.index()].as_deref()?;
        let bins = &self.bins[split.feature.index()];
        let mut left = vec![false; bins.count().max(256)];
        match (&split.condition, bins) {
            (Condition::OneOf(levels), _) => levels.iter().for_each(|&level| left[level as usize + 1] = true),
            (&Condition::AtMost(threshold), FeatureBins::Edges(edges)) if threshold < f64::INFINITY => {
                left[..=edges.partition_point(|&edge| edge <= threshold)].fill(true);
            }
            (Condition::AtMost(_), _) => left.fill(true),
        }
        left[0] = split.goes_left(f64::NAN);
        Some(Router { column, left })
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
        self.store(sources, context)?;

        let column = |feature: FeatureId| self.columns[feature.index()].as_deref();
        let candidate = |source: &Source| {
            Some(Candidate {
                feature: source.feature,
                column: column(source.feature)?,
                is_category: source.levels.is_some(),
            })
        };
        for plan in layout::plan(sources.iter().filter_map(candidate).collect(), &self.shard, context)? {
            context.interrupt.check()?;
            let columns: Vec<_> = plan.features.iter().copied().filter_map(column).collect();
            self.panels.push(Arc::new(Panel::new(plan, &columns, &self.shard, context)));
        }
        Ok(())
    }

    /// Stores more features in the bins that another table agreed, for rows that are only scored.
    pub fn follow(&mut self, leader: &Self, sources: &[Source], context: Context) -> Result<(), Interrupted> {
        self.bins.clone_from(&leader.bins);
        self.store(sources, context)
    }

    /// Fills the features' columns, tile by tile, so that neighbours in a row-major table share its cache lines.
    fn store(&mut self, sources: &[Source], context: Context) -> Result<(), Interrupted> {
        let bins = |source: &Source| &self.bins[source.feature.index()];
        let sources: Vec<_> = sources.iter().filter(|source| bins(source).count() > 0).collect();
        let search = |source: &&Source| {
            if let FeatureBins::Edges(edges) = bins(source) { Some(EdgeSearch::new(edges)) } else { None }
        };
        let searches: Vec<_> = sources.iter().map(search).collect();
        let mut columns: Vec<_> =
            sources.iter().map(|source| BinColumn::zeroed(self.shard.rows(), bins(source).count())).collect();
        let mut writers: Vec<Vec<_>> = self.shard.blocks().iter().map(|_| Vec::new()).collect();
        for column in &mut columns {
            writers.iter_mut().zip(column.writers(&self.shard)).for_each(|(block, writer)| block.push(writer));
        }
        let written = context.team.map(self.shard.blocks().iter().zip(writers), |(block, mut writers)| {
            let (mut values, mut codes) = ([0.0; TILE], [0; TILE]);
            for first in (0..block.rows.len()).step_by(TILE) {
                context.interrupt.check()?;
                let height = TILE.min(block.rows.len() - first);
                let (values, codes) = (&mut values[..height], &mut codes[..height]);
                for ((source, search), writer) in sources.iter().zip(&searches).zip(&mut writers) {
                    source.values.read(block.rows.start + first, values);
                    match search {
                        Some(search) => search.bins(values, codes),
                        // NaN converts to 0.
                        None => codes.iter_mut().zip(&*values).for_each(|(code, level)| *code = (level + 1.0) as u32),
                    }
                    writer.write(first, codes);
                }
            }
            Ok(())
        });
        written.into_iter().collect::<Result<(), _>>()?;
        sources
            .iter()
            .zip(columns)
            .for_each(|(source, column)| self.columns[source.feature.index()] = Some(Arc::new(column)));
        Ok(())
    }
}
