//! Who is credited with what a feature does.

use std::collections::BTreeMap;

use lodgepole_model::{FeatureId, Model};

/// The input columns, and then each pair of columns that has derived features.
///
/// A column is one player together with all that is derived from it alone, such as a date's parts: either its value
/// is known or none of them is. A pair is a player of its own, and each of its columns gets half of its credit.
pub(crate) struct Players {
    of_feature: Vec<usize>,
    inputs: usize,
    pairs: Vec<[usize; 2]>,
}

impl Players {
    pub fn new(model: &Model) -> Self {
        let inputs = model.schema.inputs.len();
        let mut players = Self { of_feature: (0..inputs).collect(), inputs, pairs: Vec::new() };
        // Each fold has tables of its own for the same pair.
        let mut known = BTreeMap::new();
        for derived in &model.derived {
            let sources = || derived.sources().map(FeatureId::index);
            let player = match [sources().min(), sources().max()].map(Option::unwrap_or_default) {
                [first, second] if first == second => first,
                pair => *known.entry(pair).or_insert_with(|| {
                    players.pairs.push(pair);
                    inputs + players.pairs.len() - 1
                }),
            };
            players.of_feature.extend(std::iter::repeat_n(player, derived.features()));
        }
        players
    }

    pub fn count(&self) -> usize {
        self.inputs + self.pairs.len()
    }

    pub fn of(&self, feature: FeatureId) -> usize {
        self.of_feature[feature.index()]
    }

    /// Adds a player's credit to its column, or by halves to its two.
    #[inline]
    pub fn credit(&self, player: usize, amount: f64, columns: &mut [f64]) {
        match player.checked_sub(self.inputs) {
            None => columns[player] += amount,
            Some(pair) => self.pairs[pair].iter().for_each(|&column| columns[column] += amount / 2.0),
        }
    }
}
