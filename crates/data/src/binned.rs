//! A participant's rows as bins.

use std::sync::Arc;
use std::time::{Duration, Instant};

use lodgepole_model::{Condition, FeatureId, Split, Values};
use serde::{Deserialize, Serialize};

use crate::builder::{Builder, Built};
use crate::plan::{self, Facts};
use crate::router::Cells;
use crate::{Codes, Context, Costs, GroupSummary, Halt, Panel, Router, Shard, Store, Strategy, edges, staging};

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
    /// Whether another participant searches it, and this one only divides rows by it.
    pub is_mirror: bool,
}

impl Source<'_> {
    pub(crate) fn index(&self) -> usize {
        self.feature.index()
    }
}

/// What decides how features are stored, none of which changes a model.
#[derive(Clone, Copy)]
pub struct Storage<'a> {
    /// What the job will do with them.
    pub costs: Costs,
    /// How their encodings are chosen.
    pub strategy: Strategy,
    /// The fewest rows in a leaf. A feature that fewer rows differ in can never be split on, and is not stored.
    pub least_rows: u64,
    /// Where they are kept.
    pub store: &'a Store,
}

/// The bins of every feature in the job, and this participant's cells of those that it holds.
///
/// Clones share their cells, so that each fold can add features of its own to one table.
#[derive(Clone)]
pub struct Binned {
    shard: Arc<Shard>,
    bins: Vec<FeatureBins>,
    panels: Vec<Arc<Panel>>,
    /// For each feature that is held and can be split on.
    cells: Vec<Option<Arc<Cells>>>,
    /// For each feature, how many of the holders of these rows have its cells. It is empty if there is one holder.
    holders: Vec<i64>,
    groups: Vec<Arc<GroupSummary>>,
    planning: Duration,
}

impl Binned {
    /// A table of these rows, with room for this many features and none of them in use.
    pub fn new(shard: Arc<Shard>, features: usize) -> Self {
        let (panels, holders, groups, planning) = Default::default();
        let (bins, cells) = (vec![FeatureBins::Unused; features], vec![None; features]);
        Self { shard, bins, panels, cells, holders, groups, planning }
    }

    /// How the features are stored, and how long it took to choose that.
    pub fn summary(&self) -> (&[Arc<GroupSummary>], Duration) {
        (&self.groups, self.planning)
    }

    /// Whether a feature is in one of this participant's panels, or in those of the table that this one follows.
    pub fn searches(&self, feature: FeatureId) -> bool {
        self.cells[feature.index()].as_ref().is_some_and(|cells| !cells.is_mirror)
    }

    /// Whether some holder of these rows cannot divide them by a feature, and so must be told where they go.
    pub fn must_tell(&self, feature: FeatureId, context: Context) -> bool {
        self.holders.get(feature.index()).is_some_and(|&holders| holders < context.grid.across_columns.size() as i64)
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

    /// Fills `out` with a feature's bins from row `start` on, if this participant stores them, and says whether it does.
    pub fn read(&self, feature: FeatureId, start: usize, out: &mut [u32]) -> bool {
        self.cells[feature.index()].as_ref().inspect(|cells| cells.read(start, out)).is_some()
    }

    /// What divides rows by a split, if this participant holds its feature. A threshold must be one of the edges, or
    /// infinite.
    pub fn router(&self, split: &Split) -> Option<Router<'_>> {
        let cells = self.cells[split.feature.index()].as_deref()?;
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
        Some(Router::new(cells, left))
    }

    /// Agrees on bins for more features to learn from, and stores their cells.
    pub fn learn(
        &mut self,
        sources: &[Source],
        max_bin: usize,
        storage: Storage,
        context: Context,
    ) -> Result<(), Halt> {
        let (mirrors, searched): (Vec<_>, Vec<_>) = sources.iter().partition(|source| source.is_mirror);
        self.agree_on_bins(&searched, max_bin, context)?;
        let (ids, columns) = self.splittable(searched, storage, context)?;

        let began = Instant::now();
        let is_category = |id: &FeatureId| matches!(self.bins[id.index()], FeatureBins::Levels(_));
        let described: Vec<_> = columns.iter().zip(ids.iter().map(is_category)).collect();
        let facts = &Facts::gather(&described, &storage.costs, context.team);
        let layout = plan::choose(facts, self.shard.rows(), &storage.costs, storage.strategy, context.team);
        self.planning += began.elapsed();

        let (shard, store) = (&*self.shard, storage.store);
        let copies = layout.copies && store.has_room(2 * columns.iter().map(Codes::bytes).sum::<usize>());
        let columns = columns.into_iter().map(Some).collect();
        let built =
            Builder { ids, columns, facts, copies, shard, store, context, built: Built::default() }.build(layout)?;
        self.panels.extend(built.panels.into_iter().map(Arc::new));
        self.groups.extend(built.groups.into_iter().map(Arc::new));
        built.cells.into_iter().for_each(|(feature, cells)| self.cells[feature.index()] = Some(Arc::new(cells)));
        self.add_columns(mirrors, store, context)
    }

    /// Stores more features in the bins that another table agreed, for rows that are only scored.
    pub fn follow(&mut self, leader: &Self, sources: &[Source], store: &Store, context: Context) -> Result<(), Halt> {
        self.bins.clone_from(&leader.bins);
        self.add_columns(
            sources.iter().filter(|source| leader.cells[source.index()].is_some()).collect(),
            store,
            context,
        )
    }

    fn agree_on_bins(&mut self, sources: &[&Source], max_bin: usize, context: Context) -> Result<(), Halt> {
        let (numbers, categories): (Vec<&Source>, Vec<_>) = sources.iter().partition(|source| source.levels.is_none());
        let values: Vec<_> = numbers.iter().map(|source| &*source.values).collect();
        let edges = edges::find(&values, &self.shard, max_bin, context)?;
        let mut held: Vec<_> = numbers.iter().map(|source| source.feature).zip(edges).collect();
        held.extend(categories.iter().filter_map(|source| Some((source.feature, FeatureBins::Levels(source.levels?)))));
        for (feature, bins) in context.grid.across_columns.gather(held)?.into_iter().flatten() {
            self.bins[feature.index()] = bins;
        }
        Ok(())
    }

    /// The columns of those features that a tree could split on, which the holders of the other rows agree.
    fn splittable(
        &self,
        mut sources: Vec<&Source>,
        storage: Storage,
        context: Context,
    ) -> Result<(Vec<FeatureId>, Vec<Codes>), Halt> {
        sources.retain(|source| self.bins[source.index()].count() > 0);
        let columns = staging::columns(&sources, &self.bins, &self.shard, &storage.store.scratch(), context)?;
        let merge = |a: Option<(u32, usize)>, b: Option<(u32, usize)>| {
            let (a, b) = a.zip(b)?;
            (a.0 == b.0).then_some((a.0, a.1 + b.1))
        };
        let sparsities = context.grid.across_rows.reduce_each(columns.iter().map(Codes::sparsity).collect(), merge)?;
        let kept = sources.iter().map(|source| source.feature).zip(columns).zip(sparsities);
        let kept = kept.filter(|(_, sparsity)| sparsity.is_none_or(|(_, others)| others as u64 >= storage.least_rows));
        Ok(kept.map(|(column, _)| column).unzip())
    }

    /// Stores features for partitions alone.
    fn add_columns(&mut self, mut sources: Vec<&Source>, store: &Store, context: Context) -> Result<(), Halt> {
        sources.retain(|source| self.bins[source.index()].count() > 0);
        for (source, codes) in sources.iter().zip(staging::columns(&sources, &self.bins, &self.shard, store, context)?)
        {
            self.cells[source.index()] = Some(Arc::new(Cells { is_mirror: source.is_mirror, ..Cells::column(codes) }));
        }
        if !context.grid.across_columns.is_solo() {
            self.holders = self.cells.iter().map(|cells| cells.is_some().into()).collect();
            context.grid.across_columns.sum(&mut self.holders)?;
        }
        Ok(())
    }
}
