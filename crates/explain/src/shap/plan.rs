//! The trees as lists of edges in depth-first order, with all that does not depend on the row.

use std::collections::BTreeMap;

use lodgepole_kernels::Interrupted;
use lodgepole_model::{Condition, Model, PredictOptions, Split, Tree};

use super::rule::{Point, gauss_legendre};
use crate::cover::{means, shares, trees_of};
use crate::players::Players;

/// The step from a split to one of its children. Edge 0 of each tree is a stand-in that every row takes.
#[derive(Clone, Copy, Default)]
pub(super) struct Edge {
    /// The split's depth.
    pub depth: usize,
    /// The position of the split's player in [`Plan::credited`].
    pub player: usize,
    /// The nearest edge above that has the same player, or 0.
    pub earlier: usize,
    /// The share of the split's rows that take the edge.
    pub share: f64,
    /// z: the product of that share and those of the player's earlier edges.
    pub passing: f64,
    /// The child's weighted value, if it is a leaf.
    pub leaf: Option<f64>,
}

/// A split, and the edges that leave it.
pub(super) struct Fork<'m> {
    pub split: &'m Split,
    /// The position of its feature in [`Plan::features`].
    pub feature: usize,
    pub edges: [usize; 2],
    /// For a set, a bit for each level and then a word of zeros. It is empty if that would dwarf the set's list.
    pub members: Vec<u64>,
}

pub(super) struct TreePlan<'m> {
    pub edges: Vec<Edge>,
    /// Each comes after those above it.
    pub forks: Vec<Fork<'m>>,
    /// The most edges on a path.
    pub height: usize,
    /// Half of the most players on a path, rounded up.
    pub points: usize,
}

/// The trees of one margin.
pub(super) struct Margin<'m> {
    pub trees: Vec<TreePlan<'m>>,
    /// What they add when no value is known.
    pub mean: f64,
}

/// Numbers things in the order in which they are first met.
pub(super) struct Used {
    pub in_order: Vec<usize>,
    positions: Vec<Option<usize>>,
}

impl Used {
    fn among(count: usize) -> Self {
        Self { in_order: Vec::new(), positions: vec![None; count] }
    }

    fn position(&mut self, thing: usize) -> usize {
        *self.positions[thing].get_or_insert_with(|| {
            self.in_order.push(thing);
            self.in_order.len() - 1
        })
    }
}

pub(super) struct Plan<'m> {
    pub margins: Vec<Margin<'m>>,
    pub players: Players,
    /// The players and features that some split uses, which on a wide table may be few of them.
    pub credited: Used,
    pub features: Used,
    /// By their numbers of points.
    pub rules: BTreeMap<usize, Vec<Point>>,
}

impl<'m> Plan<'m> {
    pub fn new(model: &'m Model, options: &PredictOptions) -> Result<Self, Interrupted> {
        let players = Players::new(model);
        let (credited, features) = (Used::among(players.count()), Used::among(model.features()));
        let mut latest = vec![0; players.count()];
        let mut plan = Self { margins: Vec::new(), players, credited, features, rules: BTreeMap::new() };
        for at in 0..model.outputs() {
            let mut margin = Margin { trees: Vec::new(), mean: 0.0 };
            for (weight, tree) in trees_of(model, at, options.rounds) {
                options.interrupt.check()?;
                margin.mean += weight * means(tree, |split| shares(tree, split))[0];
                let tree = plan.lay_out(tree, weight, &mut latest);
                plan.rules.entry(tree.points).or_insert_with(|| gauss_legendre(tree.points));
                margin.trees.push(tree);
            }
            plan.margins.push(margin);
        }
        Ok(plan)
    }

    pub fn edges(&self) -> usize {
        self.margins.iter().flat_map(|margin| &margin.trees).map(|tree| tree.edges.len()).sum()
    }

    /// Walks a tree without recursion, as it may be as deep as it has leaves. `latest` is each player's lowest edge
    /// on the path, and is left as it was found: all zeros.
    fn lay_out(&mut self, tree: &'m Tree, weight: f64, latest: &mut [usize]) -> TreePlan<'m> {
        let mut plan =
            TreePlan { edges: Vec::with_capacity(tree.nodes.len()), forks: Vec::new(), height: 0, points: 0 };
        plan.edges.push(Edge { passing: 1.0, ..Edge::default() });
        // Each split on the path, with the next side to visit and the players above it.
        let mut path = Vec::new();
        path.extend(self.fork(tree, 0, &mut plan).map(|fork| (fork, 0, 0usize)));
        while let Some((fork, side, above)) = path.pop() {
            let Fork { split, edges, .. } = plan.forks[fork];
            let player = self.credited.position(self.players.of(split.feature));
            let earlier = if side == 0 { latest[player] } else { plan.edges[edges[0]].earlier };
            if side == 2 {
                latest[player] = earlier;
                continue;
            }
            let (child, share, depth) = (split.left as usize + side, shares(tree, split)[side], path.len());
            let below = self.fork(tree, child, &mut plan);
            let leaf = below.is_none().then(|| weight * tree.nodes[child].value);
            let players = above + usize::from(earlier == 0);
            (latest[player], plan.forks[fork].edges[side]) = (plan.edges.len(), plan.edges.len());
            plan.edges.push(Edge { depth, player, earlier, share, passing: share * plan.edges[earlier].passing, leaf });
            (plan.height, plan.points) = (plan.height.max(depth + 1), plan.points.max(players.div_ceil(2)));
            path.push((fork, side + 1, above));
            path.extend(below.map(|below| (below, 0, players)));
        }
        plan
    }

    /// Lists a node among the forks, unless it is a leaf.
    fn fork(&mut self, tree: &'m Tree, node: usize, plan: &mut TreePlan<'m>) -> Option<usize> {
        let split = tree.nodes[node].split.as_ref()?;
        let feature = self.features.position(split.feature.index());
        plan.forks.push(Fork { split, feature, edges: [0; 2], members: members(&split.condition) });
        Some(plan.forks.len() - 1)
    }
}

fn members(condition: &Condition) -> Vec<u64> {
    let Condition::OneOf(levels) = condition else { return Vec::new() };
    let words = levels.last().map_or(0, |&last| last as usize / 64 + 2);
    if words > 64 + 2 * levels.len() {
        return Vec::new();
    }
    let mut members = vec![0; words];
    levels.iter().for_each(|&level| members[level as usize / 64] |= 1 << (level % 64));
    members
}
