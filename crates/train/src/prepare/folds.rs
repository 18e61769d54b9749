//! Which rows each booster learns from, and which it is judged on.

use std::cmp::Reverse;

use lodgepole_data::{Context, Shard};
use lodgepole_kernels::Draw;
use lodgepole_metrics::order_statistics;
use lodgepole_model::{Column, InputKind, Kind};

use super::Truth;
use super::truth::{checked, identities, title};
use crate::error::{Result, unusable};
use crate::{Examples, TrainError};

const MOST_FOLDS: usize = 100;

/// What a fold does with a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Learn,
    Judge,
    Ignore,
}

/// A division of the rows into parts, and what each fold does with each part.
pub(crate) struct Folds {
    /// Each row's part, or nothing if there is one part.
    parts: Vec<u8>,
    roles: Vec<Vec<Role>>,
    /// Whether each fold is judged on rows that are later than its own.
    pub forward: bool,
}

/// How many folds to make where the rows do not say.
#[derive(Clone, Copy)]
pub(crate) struct FoldRequest {
    pub folds: usize,
    /// Whether the user asked for that number.
    pub insisted: bool,
    /// A single fold holds out one part in this many.
    pub single_parts: usize,
    /// The number of classes to stratify by, or 1.
    pub strata: usize,
    pub draw: Draw,
}

impl Folds {
    /// One fold, which learns from every row.
    pub fn whole() -> Self {
        Self { parts: Vec::new(), roles: vec![vec![Role::Learn]], forward: false }
    }

    pub fn new(
        examples: &Examples,
        truth: &Truth,
        request: FoldRequest,
        shard: &Shard,
        context: Context,
    ) -> Result<Self> {
        let Examples { fold, group, time, query, .. } = examples;
        if [fold, group, time].into_iter().flatten().count() > 1 {
            return Err(TrainError::Input("fold, group and time columns each decide the folds: give only one".into()));
        }
        let FoldRequest { mut folds, insisted, single_parts, .. } = request;
        let mut count = if folds == 1 { single_parts } else { folds };
        let too_few = |units: usize, noun: &str| match insisted && units < folds {
            true => Err(unusable("n_folds", format!("is {folds}, but there are only {units} {noun}: use fewer folds"))),
            false => Ok(units),
        };
        let parts = if let Some(time) = time {
            return Self::forward(time, truth, request, shard, context);
        } else if let Some(column) = fold {
            let (ids, distinct) = identities("fold", column, shard, context)?;
            if !(2..=MOST_FOLDS).contains(&distinct) || insisted && distinct != folds {
                let advice = format!("it needs from 2 to {MOST_FOLDS}, and as many as n_folds if that is set");
                return Err(TrainError::Input(format!(
                    "{} has {distinct} distinct values: {advice}",
                    title("fold", column)
                )));
            }
            (folds, count) = (distinct, distinct);
            ids.into_iter().map(|id| id as u8).collect()
        } else if let Some(column) = group.as_ref().or(query.as_ref()) {
            let (ids, distinct) = identities("group", column, shard, context)?;
            if group.is_some() && distinct < 2 {
                return Err(TrainError::Input(format!(
                    "{} has one value, so no group can be held out: give two or more",
                    title("group", column)
                )));
            }
            count = count.min(too_few(distinct, "groups or queries")?);
            by_group(&ids, distinct, count, request.draw, context)?
        } else {
            count = count.min(too_few(shard.total_rows() as usize, "rows")?);
            stratified(truth, count, request, shard, context)?
        };
        if count < 2 {
            return Ok(Self::whole());
        }
        let roles = |fold| (0..count).map(|part| if part == fold { Role::Judge } else { Role::Learn }).collect();
        Self { parts, roles: (0..folds.min(count)).map(roles).collect(), forward: false }.keeping_queries(truth, shard)
    }

    /// Cuts the later rows into spans, each of which judges a fold that learns from all before it.
    fn forward(time: &Column, truth: &Truth, request: FoldRequest, shard: &Shard, context: Context) -> Result<Self> {
        let kind = if matches!(time.kind, Kind::Instant { .. } | Kind::Text(_)) {
            InputKind::Instant { zone: None }
        } else {
            InputKind::Number
        };
        let times =
            checked("time", time, kind, (shard, context.team), f64::is_finite, "give every row a date or a number")?;
        let span = 0.2f64.min(0.5 / request.folds as f64);
        let shares: Vec<f64> = (0..=request.folds).rev().map(|spans| 1.0 - span * spans as f64).collect();
        let mut cuts = order_statistics(times.clone(), &shares, context.grid.across_rows)?;
        cuts.dedup();
        cuts.pop();
        if cuts.is_empty() {
            return Err(TrainError::Input(format!(
                "{} has too few distinct values to hold later rows out: give finer times",
                title("time", time)
            )));
        }
        let parts = times.iter().map(|time| cuts.partition_point(|cut| cut < time) as u8).collect();
        let role = |part: usize, judge: usize| match part.cmp(&judge) {
            std::cmp::Ordering::Less => Role::Learn,
            std::cmp::Ordering::Equal => Role::Judge,
            std::cmp::Ordering::Greater => Role::Ignore,
        };
        let roles = (1..=cuts.len()).map(|judge| (0..=cuts.len()).map(|part| role(part, judge)).collect()).collect();
        Self { parts, roles, forward: true }.keeping_queries(truth, shard)
    }

    fn keeping_queries(self, truth: &Truth, shard: &Shard) -> Result<Self> {
        let divided = truth
            .queries
            .array_windows()
            .find(|&&[start, end]| self.parts[start..end].iter().any(|&part| part != self.parts[start]));
        let Some(&[row, _]) = divided else { return Ok(self) };
        let row = shard.global_row(row);
        Err(TrainError::Input(format!(
            "the query from row {row} falls in two folds: give all its rows the same fold, group or time"
        )))
    }

    /// Adds a last fold that learns from every row.
    pub fn add_whole(&mut self) {
        self.roles.push(vec![Role::Learn; self.roles[0].len()]);
    }

    pub fn count(&self) -> usize {
        self.roles.len()
    }

    /// About the share of the rows that a fold is judged on, on average.
    pub fn held_out(&self) -> f64 {
        let roles = self.roles.iter().flatten();
        roles.clone().filter(|role| **role == Role::Judge).count() as f64 / roles.count() as f64
    }

    /// Whether a fold holds any rows out.
    pub fn judges(&self, fold: usize) -> bool {
        self.roles[fold].contains(&Role::Judge)
    }

    pub fn role(&self, fold: usize, row: usize) -> Role {
        self.roles[fold][self.parts.get(row).map_or(0, |&part| part.into())]
    }

    /// This participant's rows that have a role in a fold.
    pub fn rows(&self, fold: usize, role: Role, shard: &Shard) -> Vec<usize> {
        (0..shard.rows()).filter(|&row| self.role(fold, row) == role).collect()
    }
}

/// Deals whole groups, roughly the largest first, each to the part that has the fewest rows so far.
fn by_group(ids: &[usize], groups: usize, parts: usize, draw: Draw, context: Context) -> Result<Vec<u8>> {
    let mut sizes = vec![0i64; groups];
    ids.iter().for_each(|&id| sizes[id] += 1);
    context.grid.across_rows.sum(&mut sizes)?;
    let mut order: Vec<usize> = (0..groups).collect();
    order.sort_by_cached_key(|&group| (Reverse(sizes[group].checked_ilog(8)), draw.with(group as u64)));
    let (mut filled, mut part_of) = (vec![0; parts], vec![0; groups]);
    for group in order {
        let emptiest = (0..parts).min_by_key(|&part| filled[part]).unwrap_or(0);
        filled[emptiest] += sizes[group];
        part_of[group] = emptiest as u8;
    }
    Ok(ids.iter().map(|&id| part_of[id]).collect())
}

/// Ranks the rows by class and then by position, and deals each run of as many rows as there are parts, one to each.
fn stratified(truth: &Truth, parts: usize, request: FoldRequest, shard: &Shard, context: Context) -> Result<Vec<u8>> {
    let stratum = |row: usize| if request.strata > 1 { truth.labels[row * truth.targets] as usize } else { 0 };
    let count = |block: &lodgepole_data::RowBlock| {
        let mut counts = vec![0u64; request.strata];
        block.rows.clone().for_each(|row| counts[stratum(row)] += 1);
        (block.first_global, counts)
    };
    let mut ranks = context.grid.across_rows.gather(shard.blocks().iter().map(count).collect::<Vec<_>>())?.concat();
    ranks.sort_by_key(|(first, _)| *first);
    let mut next = 0;
    for stratum in 0..request.strata {
        ranks.iter_mut().for_each(|(_, counts)| next += std::mem::replace(&mut counts[stratum], next));
    }
    let mut dealt = Vec::with_capacity(shard.rows());
    for block in shard.blocks() {
        let at = ranks.partition_point(|(first, _)| *first < block.first_global);
        for row in block.rows.clone() {
            let rank = &mut ranks[at].1[stratum(row)];
            let turn = request.draw.with(*rank / parts as u64).below(parts) as u64;
            dealt.push(((*rank + turn) % parts as u64) as u8);
            *rank += 1;
        }
    }
    Ok(dealt)
}
