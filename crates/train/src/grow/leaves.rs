//! Numbering a grown tree's nodes, and giving its leaves their values.

use lodgepole_kernels::{Limits, fine_sums, warm};
use lodgepole_metrics::{Sample, quantiles};
use lodgepole_model::{Node, Split, Tree};

use super::Grower;
use crate::error::Result;

/// For losses with no useful hessian: a leaf's value is a quantile of its rows' residuals.
#[derive(Clone, Copy)]
pub(crate) struct Renewal<'a> {
    pub quantile: f64,
    pub labels: &'a [f64],
    pub margins: &'a [f64],
    pub weights: Option<&'a [u32]>,
}

/// Gives each inner node its leaves' total hessian, and the mean of their values under `weight`.
fn summarise(nodes: &mut [Node], weight: impl Fn(&Node) -> f64) {
    for at in (0..nodes.len()).rev() {
        if let Some(split) = &nodes[at].split {
            let (left, right) = (&nodes[split.left as usize], &nodes[split.left as usize + 1]);
            let share = weight(right) / (weight(left) + weight(right)).max(f64::MIN_POSITIVE);
            (nodes[at].value, nodes[at].hessian) =
                (left.value + (right.value - left.value) * share, left.hessian + right.hessian);
        }
    }
}

impl Grower<'_> {
    /// The tree in which these nodes were split, in this order.
    pub(super) fn finish(self, kept: &[usize]) -> Result<Tree> {
        let mut order = vec![0];
        order.extend(kept.iter().filter_map(|&node| self.nodes[node].children()).flatten());
        let mut splits = vec![None; self.nodes.len()];
        for (&node, left) in kept.iter().zip((1..).step_by(2)) {
            splits[node] = self.nodes[node].best.as_ref().map(|(split, _)| Split { left, ..split.clone() });
        }
        let node = |&at: &usize| Node {
            split: splits[at].take(),
            value: 0.0,
            rows: self.nodes[at].sum.rows as u64,
            hessian: 0.0,
        };
        let mut nodes: Vec<Node> = order.iter().map(node).collect();
        self.rows.renumber(&order);

        let leaves: Vec<usize> = (0..nodes.len()).filter(|&at| nodes[at].split.is_none()).collect();
        let rules = self.seedling.rules;
        let limits = Limits { lambda: rules.reg_lambda, alpha: rules.reg_alpha, ..self.rounded.limits };
        for (&leaf, [gradient, hessian]) in leaves.iter().zip(self.leaf_sums(&leaves)?) {
            nodes[leaf].value = if hessian > 0.0 { limits.value(gradient, hessian) } else { 0.0 };
            nodes[leaf].hessian = hessian * rules.weight_unit;
        }
        if let Some(renewal) = self.seedling.renewal {
            for (&leaf, value) in leaves.iter().zip(self.leaf_quantiles(&leaves, renewal)?) {
                nodes[leaf].value = if value.is_nan() { 0.0 } else { value };
            }
        }

        // The bounds are drawn again from the final values, so that constraints hold whatever made those.
        summarise(&mut nodes, |node| node.hessian);
        let mut bounds = vec![[-rules.max_delta_step, rules.max_delta_step]; nodes.len()];
        for at in 0..nodes.len() {
            if let Some(split) = &nodes[at].split {
                let left = split.left as usize;
                let values = [nodes[left].value, nodes[left + 1].value];
                [bounds[left], bounds[left + 1]] = self.seedling.constraints.divide(split.feature, bounds[at], values);
            }
            nodes[at].value = nodes[at].value.max(bounds[at][0]).min(bounds[at][1]) * self.seedling.learning_rate;
        }
        summarise(&mut nodes, |node| node.rows as f64);
        Ok(Tree { nodes })
    }

    /// Each leaf's gradient and hessian, from far finer steps than chose the splits.
    fn leaf_sums(&self, leaves: &[usize]) -> Result<Vec<[f64; 2]>> {
        let (steps, rows, derivatives) = (self.rounded.fine_steps, &*self.rows, self.seedling.derivatives);
        let backend = self.context.backend;
        let blocks = self.context.team.map(self.seedling.table.shard().blocks().iter().enumerate(), |(at, block)| {
            let derivatives = &derivatives[block.rows.clone()];
            warm(derivatives);
            let sums = |&leaf| fine_sums(derivatives, rows.of(at, leaf), steps, backend);
            leaves.iter().map(sums).collect::<Vec<_>>()
        });
        let add = |a: [i128; 2], b: [i128; 2]| [a[0] + b[0], a[1] + b[1]];
        let local =
            (0..leaves.len()).map(|leaf| blocks.iter().map(|sums| sums[leaf].map(i128::from)).fold([0; 2], add));
        let sums = self.context.grid.across_rows.reduce_each(local.collect(), add)?;
        Ok(sums.into_iter().map(|sums| [0, 1].map(|which| sums[which] as f64 / steps[which])).collect())
    }

    fn leaf_quantiles(&self, leaves: &[usize], renewal: Renewal) -> Result<Vec<f64>> {
        let (blocks, sets) = (self.seedling.table.shard().blocks(), &*self.rows);
        let samples = self.context.team.map(leaves, |&leaf| {
            let in_block =
                |at: usize| sets.of(at, leaf).iter().map(move |&row| blocks[at].rows.start + usize::from(row));
            let rows = || (0..blocks.len()).flat_map(in_block);
            let mut values = Vec::with_capacity(sets.count(leaf));
            rows().for_each(|row| values.push(renewal.labels[row] - renewal.margins[row]));
            Sample { values, weights: renewal.weights.map(|weights| rows().map(|row| weights[row]).collect()) }
        });
        Ok(quantiles(samples, renewal.quantile, self.context.grid.across_rows, self.context.team)?)
    }
}
