//! How the training rows spread over a tree, which stands in for a value that is not known.

use lodgepole_model::{Booster, Model, Split, Tree};

/// The shares of a node's training rows that went left and right.
///
/// A node that no row reached, as in a symmetric tree, divides evenly.
pub(crate) fn shares(tree: &Tree, split: &Split) -> [f64; 2] {
    let [left, right] = [0, 1].map(|side| tree.nodes[split.left as usize + side].cover());
    if (left + right).is_normal() { [left, right].map(|cover| cover / (left + right)) } else { [0.5; 2] }
}

/// The mean leaf below each node, when `shares` says how a split divides its rows.
pub(crate) fn means(tree: &Tree, shares: impl Fn(&Split) -> [f64; 2]) -> Vec<f64> {
    let mut means = vec![0.0; tree.nodes.len()];
    for (at, node) in tree.nodes.iter().enumerate().rev() {
        means[at] = node.split.as_ref().map_or(node.value, |split| {
            let ([left, right], child) = (shares(split), split.left as usize);
            left * means[child] + right * means[child + 1]
        });
    }
    means
}

/// The trees that add to one margin in the first `rounds`, each with its booster's weight.
pub(crate) fn trees_of(model: &Model, margin: usize, rounds: Option<usize>) -> impl Iterator<Item = (f64, &Tree)> {
    model.boosters.iter().flat_map(move |Booster { weight, trees, .. }| {
        let trees = trees.iter().take(model.trees_within(rounds)).skip(margin).step_by(model.outputs());
        trees.map(|tree| (*weight, tree))
    })
}
