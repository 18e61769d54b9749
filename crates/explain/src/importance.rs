//! How much each column matters. Importance by gain is [`Model::importance`].

use lodgepole_kernels::Draw;
use lodgepole_model::{Condition, InputKind, Model, Split, Table, Tree};

use crate::ExplainError;
use crate::cover::{means, shares, trees_of};
use crate::inputs::{replaced, separable, sources};
use crate::players::Players;

/// How many splits test each input column or a feature derived from it. One on a pair counts a half for each.
pub fn split_counts(model: &Model) -> Vec<f64> {
    let (players, mut counts) = (Players::new(model), vec![0.0; model.schema.inputs.len()]);
    for split in model.splits() {
        players.credit(players.of(split.feature), 1.0, &mut counts);
    }
    counts
}

/// A column's share of a model's gain, by which way it moves a margin.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Direction {
    /// Where greater values raise the margin, or for values with no order, what those that raise it gain.
    pub raises: f64,
    /// The rest.
    pub lowers: f64,
}

/// Each input column's [`Direction`], for each margin. Over both ways and all margins they add up to the column's
/// [`Model::importance`].
pub fn signed_importance(model: &Model) -> Vec<Vec<Direction>> {
    let players = Players::new(model);
    let of_margin = |margin| {
        let [mut raises, mut lowers] = [(); 2].map(|()| vec![0.0; model.schema.inputs.len()]);
        for (weight, tree) in trees_of(model, margin, None) {
            let means = means(tree, |split| shares(tree, split));
            for split in tree.splits() {
                let (player, gain) = (players.of(split.feature), weight * split.gain.max(0.0));
                let raising = raising_share(model, tree, split, &means);
                players.credit(player, gain * raising, &mut raises);
                players.credit(player, gain * (1.0 - raising), &mut lowers);
            }
        }
        raises.into_iter().zip(lowers).map(|(raises, lowers)| Direction { raises, lowers }).collect()
    };
    let mut margins: Vec<Vec<_>> = (0..model.outputs()).map(of_margin).collect();
    let total: f64 = margins.iter().flatten().map(|gain| gain.raises + gain.lowers).sum();
    for gain in margins.iter_mut().flatten().filter(|_| total > 0.0) {
        *gain = Direction { raises: gain.raises / total, lowers: gain.lowers / total };
    }
    margins
}

/// The share of a split's gain that counts as raising the margin.
fn raising_share(model: &Model, tree: &Tree, split: &Split, means: &[f64]) -> f64 {
    let right_is_higher = means[split.left as usize + 1] > means[split.left as usize];
    let input = model.schema.inputs.get(split.feature.index());
    let has_order = input.is_some_and(|input| !matches!(input.kind, InputKind::Category { .. }));
    match split.condition {
        // A threshold at the end of the line only parts missing values from the rest.
        Condition::AtMost(threshold) if has_order && threshold.abs() < f64::MAX => f64::from(right_is_higher),
        // Gain is rows times squared move, summed over the two sides. Each side moves in proportion to the other's
        // rows, so the higher side's part of the gain is the lower side's share of the rows.
        _ => shares(tree, split)[usize::from(!right_is_higher)],
    }
}

/// How columns are shuffled.
#[derive(Clone, Copy, Debug)]
pub struct Shuffles {
    /// How many times each column is.
    pub repeats: usize,
    /// Decides the orders.
    pub seed: u64,
}

impl Default for Shuffles {
    fn default() -> Self {
        Self { repeats: 5, seed: 0 }
    }
}

/// For each input column and each shuffle of its cells, how much `cost` rises above that of the table as it is.
/// Features that are derived from the column follow it.
pub fn permutation_rises<'a, E: From<ExplainError>>(
    model: &Model,
    table: &Table<'a>,
    Shuffles { repeats, seed }: Shuffles,
    cost: impl Fn(Table<'a>) -> Result<f64, E>,
) -> Result<Vec<Vec<f64>>, E> {
    if repeats == 0 {
        return Err(ExplainError::TooFew("repeats", 1).into());
    }
    let table = &separable(model, table);
    let (sources, unshuffled) = (sources(model, table)?, cost(table.clone())?);
    let of_column = |(at, splits): (usize, f64)| {
        let rise = |repeat: usize| {
            if splits == 0.0 {
                return Ok(0.0);
            }
            let (mut order, draw) = (Vec::from_iter(0..table.rows()), Draw(seed).with(at as u64).with(repeat as u64));
            (1..order.len()).for_each(|row| order.swap(row, draw.with(row as u64).below(row + 1)));
            Ok(cost(replaced(table, sources[at], table.columns()[sources[at]].take(order.into()))?)? - unshuffled)
        };
        (0..repeats).map(rise).collect()
    };
    split_counts(model).into_iter().enumerate().map(of_column).collect()
}
