//! The binned features of each fold: the input columns, date parts, and statistics of levels.

use std::sync::Arc;

use lodgepole_data::{Binned, Context, Shard, Source};
use lodgepole_kernels::Draw;
use lodgepole_model::{Derived, FeatureId, Schema, Values};

use super::apart;
use super::columns::Inputs;
use super::folds::Folds;
use super::statistics::{Evidence, Statistics};
use crate::error::Result;

/// A level's mean is noisy, and finer bins would only let a tree pick out single levels again.
const MOST_MEAN_BINS: usize = 31;

/// Every feature of a job, numbered as the model numbers them: inputs, date parts, then tables.
pub(super) struct Features<'a> {
    pub schema: &'a Schema,
    pub dates: Vec<Derived>,
    pub statistics: Vec<Statistics>,
    pub max_bin: usize,
    pub rows: u64,
}

fn number<'a>(feature: usize, values: Arc<dyn Values + 'a>) -> Source<'a> {
    Source { feature: FeatureId(feature as u32), values, levels: None }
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

    /// The tables that this participant bins, each with the number of its first feature.
    fn our_tables(&self, context: Context) -> impl Iterator<Item = (usize, &Statistics)> {
        let firsts = self.statistics.iter().scan(self.schema.inputs.len() + self.dates.len(), |next, each| {
            *next += each.table.statistics.len();
            Some((*next - each.table.statistics.len(), each))
        });
        firsts.skip(context.grid.across_columns.rank()).step_by(context.grid.across_columns.size())
    }

    /// The held inputs and their date parts.
    fn plain<'a>(&'a self, inputs: &Inputs<'a>) -> Vec<Source<'a>> {
        let replaced: Vec<_> = self.statistics.iter().filter_map(|each| each.replaces(self.rows)).collect();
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
        shared.learn(&sources, self.max_bin, context)?;
        let mut tables = vec![shared; folds.count()];
        let Some(evidence) = evidence.filter(|_| !self.statistics.is_empty()) else { return Ok(tables) };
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
            table.learn(&sources.concat(), self.max_bin.min(MOST_MEAN_BINS), context)?;
        }
        Ok(tables)
    }

    /// Rows that are only scored, in the bins of each fold's table.
    pub fn follow(&self, inputs: &Inputs, leaders: &[Binned], shard: Shard, context: Context) -> Result<Vec<Binned>> {
        let mut shared = Binned::new(Arc::new(shard), self.count());
        shared.follow(&leaders[0], &self.plain(inputs), context)?;
        let tables: Vec<_> =
            self.our_tables(context).map(|(first, each)| (first, Derived::Levels(each.table.clone()))).collect();
        let columns =
            tables.iter().flat_map(|(first, table)| (*first..).zip(table.values(&inputs.values, self.schema)));
        let sources: Vec<_> = columns.map(|(feature, values)| number(feature, values)).collect();
        let follow = |leader| {
            let mut table = shared.clone();
            table.follow(leader, &sources, context)?;
            Ok(table)
        };
        leaders.iter().map(follow).collect()
    }
}
