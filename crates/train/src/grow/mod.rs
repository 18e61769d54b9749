//! Growing one tree from its rows' derivatives.
//!
//! A step expands a batch of leaves: it partitions their rows, builds their children's histograms and searches
//! those. Which leaves make up a batch affects speed alone, since [`order`] keeps only the expansions that growing
//! one leaf at a time would have made.

mod bits;
mod categories;
mod exchange;
mod features;
mod histograms;
mod leaves;
mod order;
mod rounding;
mod rows;
mod search;

pub(crate) use features::Constraints;
use features::Reach;
use histograms::{Family, Spares};
pub(crate) use leaves::Renewal;
use lodgepole_data::{Binned, Context};
use lodgepole_kernels::{Derivatives, Draw, GradientSum, Histogram, Limits};
use lodgepole_model::{Split, Tree};
use rounding::{Rounded, Words};
pub(crate) use rows::RowSets;
use search::{Choice, Question};
use serde::{Deserialize, Serialize};

use crate::error::Result;

/// The order in which a tree's leaves are split.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Shape {
    /// The leaf that gains most.
    BestFirst,
    /// A whole level, by one question.
    Symmetric,
}

/// The settings of a tree. Hessians and gains are for weights whose mean is 1.
#[derive(Clone, Debug)]
pub(crate) struct TreeRules {
    pub shape: Shape,

    pub max_leaves: usize,
    pub max_depth: usize,
    pub min_child_samples: u64,
    pub min_child_weight: f64,
    pub min_split_gain: f64,
    pub reg_lambda: f64,
    pub reg_alpha: f64,
    pub max_delta_step: f64,
    pub colsample_bytree: f64,
    pub colsample_bynode: f64,
    pub random_strength: f64,
    /// The hessian of an ordinary row, for what is counted in rows.
    pub hessian_unit: f64,
    /// The user's weights over ours.
    pub weight_unit: f64,
    /// Derivatives smaller than the largest by more than this factor are not worth resolving.
    pub dynamic_range: f64,
}

/// Memory that one tree after another reuses.
#[derive(Default)]
pub(crate) struct Workspace {
    /// The rows that the tree learns from, and after growing, where each ended.
    pub learning: RowSets,
    /// The other rows, which only follow the finished tree.
    pub following: RowSets,
    words: Words,
    spares: Spares,
}

/// What one tree is grown from.
#[derive(Clone, Copy)]
pub(crate) struct Seedling<'a> {
    pub table: &'a Binned,
    pub derivatives: &'a [Derivatives],
    pub rules: &'a TreeRules,
    pub constraints: &'a Constraints,
    pub renewal: Option<Renewal<'a>>,
    pub learning_rate: f64,
    pub draw: Draw,
    /// The most leaves to expand in a step, or else what suits the table.
    pub leaf_batch: Option<usize>,
    /// How many nodes' packed histograms there is room for.
    pub cached_nodes: usize,
}

/// A node of the tree in the making.
struct Node {
    sum: GradientSum,
    depth: usize,
    /// Depends on the path from the root, and not on when the node was made.
    draw: Draw,
    /// The values, in integer steps, that constraints leave to its leaves.
    bounds: [f64; 2],
    reach: Reach,
    /// One for each panel, while the node may yet be split and there is room.
    histograms: Vec<Histogram>,
    /// Its best split, and the sums that would go left. Once it is expanded, `Split::left` is its left child.
    best: Option<(Split, GradientSum)>,
}

impl Node {
    fn children(&self) -> Option<[usize; 2]> {
        self.best.as_ref().map(|(split, _)| split.left as usize).filter(|&left| left > 0).map(|left| [left, left + 1])
    }
}

struct Grower<'a> {
    seedling: Seedling<'a>,
    rounded: Rounded<'a>,
    /// The features that this tree may use.
    features: features::Sampled,
    nodes: Vec<Node>,
    rows: &'a mut RowSets,
    spares: &'a Spares,
    context: Context<'a>,
}

/// Grows a tree on `workspace.learning`, which it leaves divided among the tree's leaves.
///
/// There is no tree if the derivatives are not finite.
pub(crate) fn grow(seedling: Seedling, workspace: &mut Workspace, context: Context) -> Result<Option<Tree>> {
    let Workspace { learning, words, spares, .. } = workspace;
    let Some(rounded) = words.round(&seedling, learning, context)? else { return Ok(None) };
    spares.make_room(seedling.table.panels().len());
    let cap = seedling.rules.max_delta_step / rounded.value_unit();
    let (draw, reach) = (seedling.draw, Reach::default());
    let root =
        Node { sum: rounded.total, depth: 0, draw, bounds: [-cap, cap], reach, histograms: Vec::new(), best: None };
    let features = features::Sampled::for_tree(&seedling, context.grid.across_rows);
    let mut grower = Grower { seedling, rounded, features, nodes: vec![root], rows: learning, spares, context };
    let kept = match seedling.rules.shape {
        Shape::BestFirst => grower.best_first(),
        Shape::Symmetric => grower.symmetric(),
    };
    (0..grower.nodes.len()).for_each(|node| grower.release(node));
    grower.finish(&kept?).map(Some)
}

impl Grower<'_> {
    fn limits(&self, node: &Node) -> Limits {
        Limits { bounds: node.bounds, ..self.rounded.limits }
    }

    fn can_split(&self, node: usize) -> bool {
        let (Node { sum, depth, .. }, limits) = (&self.nodes[node], &self.rounded.limits);
        *depth < self.seedling.rules.max_depth
            && sum.rows as f64 >= 2.0 * limits.min_rows
            && sum.hessian as f64 >= 2.0 * limits.min_hessian
    }

    fn release(&mut self, node: usize) {
        self.spares.give(std::mem::take(&mut self.nodes[node].histograms));
    }

    /// Gives each of these leaves its two children, and divides its rows between them.
    fn expand(&mut self, batch: &[usize]) -> Result<()> {
        self.context.interrupt.check()?;
        for &at in batch {
            let (first_child, limits) = (self.nodes.len() as u32, self.limits(&self.nodes[at]));
            let node = &mut self.nodes[at];
            let Some((split, left)) = &mut node.best else { continue };
            split.left = first_child;
            let sums = [*left, node.sum - *left];
            let values = sums.map(|sum| limits.value(sum.gradient as f64, sum.hessian as f64));
            let bounds = self.seedling.constraints.divide(split.feature, node.bounds, values);
            let reach = self.seedling.constraints.after(&node.reach, split.feature);
            let children = [0, 1].map(|side| Node {
                sum: sums[side],
                depth: node.depth + 1,
                draw: node.draw.with(side as u64),
                bounds: bounds[side],
                reach: reach.clone(),
                histograms: Vec::new(),
                best: None,
            });
            self.nodes.extend(children);
        }
        let splits = batch.iter().filter_map(|&at| Some((at, &self.nodes[at].best.as_ref()?.0)));
        Ok(self.rows.split(&splits.collect::<Vec<_>>(), self.seedling.table, self.context)?)
    }

    /// The histograms that the children of these nodes need: the smaller child's is built, and its sibling's is
    /// what that leaves of the parent's, if that was kept.
    fn families(&mut self, parents: &[usize]) -> Vec<Family> {
        let mut families = Vec::new();
        for &parent in parents {
            match self.nodes[parent].children() {
                Some(mut children) if children.iter().any(|&child| self.can_split(child)) => {
                    children.sort_by_key(|&child| self.nodes[child].sum.rows);
                    let inherited = std::mem::take(&mut self.nodes[parent].histograms);
                    if inherited.is_empty() {
                        families.extend(children.into_iter().filter(|&child| self.can_split(child)).map(Family::of));
                    } else {
                        families.push(Family { built: children[0], sibling: Some(children[1]), inherited });
                    }
                }
                _ => self.release(parent),
            }
        }
        families
    }

    /// Agrees with the owners of the other features on the best answer to each question, and gives it to the nodes
    /// that asked.
    fn adopt(&mut self, questions: &[Question], choices: Vec<Option<Choice>>) -> Result<()> {
        let choices = self.context.grid.across_rows.reduce_each(choices, Choice::better)?;
        let choices = self.context.grid.across_columns.reduce_each(choices, Choice::better)?;
        for (question, choice) in questions.iter().zip(choices) {
            for (position, &node) in question.nodes.iter().enumerate() {
                self.nodes[node].best = choice.as_ref().and_then(|choice| choice.split(position));
            }
        }
        Ok(())
    }
}
