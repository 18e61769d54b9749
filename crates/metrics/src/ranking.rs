//! Metrics of the order of rows within queries. Tied rows count alike, so the order of a file earns nothing.

use std::f64::consts::LN_2;

use lodgepole_group::{ExactSum, Group, GroupError};
use lodgepole_kernels::math::{exp, ln, power_of_two, round};

use crate::Scored;
use crate::pointwise::ratio;

/// 2^grade - 1, exact for whole grades.
#[inline(always)]
pub(crate) fn gain(grade: f64) -> f64 {
    let whole = round(grade) as i32;
    power_of_two(whole) * exp((grade - f64::from(whole)) * LN_2) - 1.0
}

/// What a gain is worth at a position that counts from 0.
pub(crate) fn discount(position: usize) -> f64 {
    LN_2 / ln(position as f64 + 2.0)
}

#[derive(Clone, Copy)]
struct Row {
    score: f64,
    grade: f64,
}

/// The mean of a figure over the queries that have a relevant row, each weighted by its rows' mean weight.
/// `figure` gets a query's rows in order of falling score.
fn mean(scored: &Scored, group: &dyn Group, mut figure: impl FnMut(&[Row]) -> f64) -> Result<f64, GroupError> {
    let (mut sum, mut total) = (ExactSum::default(), ExactSum::default());
    let mut rows = Vec::new();
    for query in scored.queries.windows(2).map(|ends| ends[0]..ends[1]) {
        rows.clear();
        rows.extend(query.clone().map(|row| scored.pair(row, 0)).map(|(grade, score)| Row { score, grade }));
        let weight = query.map(|row| scored.weight(row)).sum::<f64>() / rows.len() as f64;
        if weight > 0.0 && rows.iter().any(|row| row.grade > 0.0) {
            rows.sort_unstable_by(|a, b| b.score.total_cmp(&a.score));
            sum.add(if rows.iter().any(|row| row.score.is_nan()) { f64::NAN } else { weight * figure(&rows) });
            total.add(weight);
        }
    }
    let [sum, total] = group.totals([sum, total])?;
    Ok(ratio(sum, total))
}

/// Each run of tied rows that starts before the cutoff, after the positions that it holds before the cutoff.
fn ties(rows: &[Row], cutoff: usize) -> impl Iterator<Item = (std::ops::Range<usize>, &[Row])> {
    rows.chunk_by(|a, b| a.score == b.score).scan(0, move |next, tied| {
        let start = std::mem::replace(next, *next + tied.len());
        (start < cutoff).then(|| (start..cutoff.min(*next), tied))
    })
}

pub(crate) fn ndcg(scored: &Scored, cutoff: usize, group: &dyn Group) -> Result<f64, GroupError> {
    let (mut discounts, mut grades) = (Vec::new(), Vec::new());
    mean(scored, group, |rows| {
        discounts.extend((discounts.len()..cutoff.min(rows.len())).map(discount));
        let earned = ties(rows, cutoff).map(|(positions, tied)| {
            let mean_gain = tied.iter().map(|row| gain(row.grade)).sum::<f64>() / tied.len() as f64;
            mean_gain * discounts[positions].iter().sum::<f64>()
        });
        grades.clear();
        grades.extend(rows.iter().map(|row| row.grade));
        grades.sort_unstable_by(|a, b| b.total_cmp(a));
        let best = grades.iter().zip(&discounts).map(|(&grade, discount)| gain(grade) * discount);
        earned.sum::<f64>() / best.sum::<f64>()
    })
}

/// Precision is taken at the end of each run of ties. A run that the cutoff divides counts in proportion.
pub(crate) fn map(scored: &Scored, cutoff: usize, group: &dyn Group) -> Result<f64, GroupError> {
    let relevant = |rows: &[Row]| rows.iter().filter(|row| row.grade > 0.0).count();
    mean(scored, group, |rows| {
        let (mut found, mut sum) = (0.0, 0.0);
        for (positions, tied) in ties(rows, cutoff) {
            let hits = relevant(tied) as f64 * positions.len() as f64 / tied.len() as f64;
            found += hits;
            sum += hits * found / positions.end as f64;
        }
        sum / relevant(rows).min(cutoff) as f64
    })
}
