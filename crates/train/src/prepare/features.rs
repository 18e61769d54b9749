//! The binned features of each fold: the input columns, date parts, and statistics of levels.

use std::sync::Arc;

use lodgepole_data::{Binned, Context, Shard, Source, Storage};
use lodgepole_kernels::Draw;
use lodgepole_model::{Derived, FeatureId, Schema, Values};

use super::apart;
use super::columns::Inputs;
use super::folds::Folds;
use super::statistics::{Evidence, Statistics};
use crate::error::Result;

/// A level's mean is noisy, and finer bins would only let a tree pick out single levels again.
const MOST_MEAN_BINS: usize = 31;

/// Categories that between them explain this share of the labels' variance leave little noise to overfit.
const CLEAN_SIGNAL: f64 = 0.6;

/// Every feature of a job, numbered as the model numbers them: inputs, date parts, then tables.
pub(super) struct Features<'a> {
    pub schema: &'a Schema,
    pub dates: Vec<Derived>,
    pub statistics: Vec<Statistics>,
    pub max_bin: usize,
    pub rows: u64,
    pub storage: Storage<'a>,
}

fn number<'a>(feature: usize, values: Arc<dyn Values + 'a>) -> Source<'a> {
    Source { feature: FeatureId(feature as u32), values, levels: None, is_mirror: false }
}

impl Features<'_> {
    pub fn derived(&self) -> Vec<Derived> {
        self.dates
            .iter()
            .cloned()
            .chain(self.statistics.iter().map(|statistics| Derived::Levels(statistics.table.clone())))
            .collect()
    }

    fn count(&self) -> usize {
        self.schema.inputs.len()
            + self.dates.len()
            + self.statistics.iter().map(|each| each.table.statistics.len()).sum::<usize>()
    }

    /// Each table, with the number of its first feature.
    fn tables(&self) -> impl Iterator<Item = (usize, &Statistics)> {
        self.statistics.iter().scan(self.schema.inputs.len() + self.dates.len(), |next, each| {
            *next += each.table.statistics.len();
            Some((*next - each.table.statistics.len(), each))
        })
    }

    /// Those that this participant bins.
    fn our_tables(&self, context: Context) -> impl Iterator<Item = (usize, &Statistics)> {
        self.tables().skip(context.grid.across_columns.rank()).step_by(context.grid.across_columns.size())
    }

    /// The categories with statistics whose levels are, or are not, measured well enough for set splits.
    fn summarised(&self, reliable: bool) -> Vec<FeatureId> {
        let singles = self.statistics.iter().filter(|each| each.table.second.is_none());
        singles.filter(|each| each.is_reliable(self.rows) == reliable).map(|each| each.table.first).collect()
    }

    /// What each shape of tree goes without. Set splits can overfit, and statistics are too noisy to fit a clean
    /// signal closely. So where a category could have either, best-first trees get the splits and symmetric trees the
    /// statistics, and the blend chooses. Where the signal is plainly clean, both get the splits.
    pub fn withheld(&self) -> [Vec<FeatureId>; 2] {
        let reliable = self.summarised(true);
        let tables = || self.tables().filter(|(_, each)| reliable.contains(&each.table.first));
        let statistics = tables().flat_map(|(first, each)| first..first + each.table.statistics.len());
        let statistics: Vec<_> = statistics.map(|feature| FeatureId(feature as u32)).collect();
        let explained: f64 =
            tables().filter(|(_, each)| each.table.second.is_none()).map(|(_, each)| each.explained).sum();
        [statistics.clone(), if explained > CLEAN_SIGNAL { statistics } else { reliable }]
    }

    /// The held inputs and their date parts.
    fn plain<'a>(&'a self, inputs: &Inputs<'a>) -> Vec<Source<'a>> {
        let replaced = self.summarised(false);
        let mut sources: Vec<_> =
            inputs.sources(self.schema).filter(|source| !replaced.contains(&source.feature)).collect();
        let dates = (self.schema.inputs.len()..)
            .zip(&self.dates)
            .filter(|(_, part)| part.sources().all(|column| inputs.holds(column)));
        sources
            .extend(dates.map(|(feature, part)| number(feature, part.values(&inputs.values, self.schema).remove(0))));
        sources
    }

    /// Each fold's table. They share all that does not depend on labels.
    pub fn bin(
        &self,
        inputs: &Inputs,
        evidence: Option<&Evidence>,
        folds: &Folds,
        draw: Draw,
        shard: &Arc<Shard>,
        context: Context,
    ) -> Result<Vec<Binned>> {
        let (mut shared, mut sources) = (Binned::new(Arc::clone(shard), self.count()), self.plain(inputs));
        if let Some(evidence) = evidence {
            sources
                .extend(self.our_tables(context).map(|(first, each)| number(first, Arc::new(evidence.counts(each)))));
        }
        shared.learn(&sources, self.max_bin, self.storage, context)?;
        let mut tables = vec![shared; folds.count()];
        let Some(evidence) = evidence else { return Ok(tables) };
        for (fold, table) in tables.iter_mut().enumerate() {
            let sources = apart(self.our_tables(context), context, |(first, each), context| {
                context.interrupt.check()?;
                let draw = draw.with(fold as u64);
                let means = evidence.means(each, |row| folds.role(fold, row), draw, context.grid.across_rows)?;
                Ok((first + 1..)
                    .zip(means)
                    .map(|(feature, means)| number(feature, Arc::new(means)))
                    .collect::<Vec<_>>())
            })?;
            let storage = Storage { costs: self.storage.costs.among(folds.count()), ..self.storage };
            table.learn(&sources.concat(), self.max_bin.min(MOST_MEAN_BINS), storage, context)?;
        }
        Ok(tables)
    }

    /// Rows that are only scored, in the bins of each fold's table.
    pub fn follow(&self, inputs: &Inputs, leaders: &[Binned], shard: Shard, context: Context) -> Result<Vec<Binned>> {
        let mut shared = Binned::new(Arc::new(shard), self.count());
        shared.follow(&leaders[0], &self.plain(inputs), self.storage.store, context)?;
        let tables: Vec<_> =
            self.our_tables(context).map(|(first, each)| (first, Derived::Levels(each.table.clone()))).collect();
        let columns =
            tables.iter().flat_map(|(first, table)| (*first..).zip(table.values(&inputs.values, self.schema)));
        let sources: Vec<_> = columns.map(|(feature, values)| number(feature, values)).collect();
        let follow = |leader| {
            let mut table = shared.clone();
            table.follow(leader, &sources, self.storage.store, context)?;
            Ok(table)
        };
        leaders.iter().map(follow).collect()
    }
}
