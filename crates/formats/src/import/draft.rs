//! What every importer makes, and how that becomes a model.

use std::collections::VecDeque;

use lodgepole_model::{
    Booster, Classes, FileError, Input, InputKind, Maker, Model, Node, Objective, Origin, Schema, Target, Tree, Value,
};

use super::categories::{self, Categories};
use super::{Allowance, Imported};

/// What a model's margins stand for.
pub(super) enum Outcome {
    /// Each is a target of its own.
    Numbers(Objective),
    /// They are these quantiles of one target.
    Quantiles(Vec<f64>),
    /// Each is the log odds of a yes-or-no label.
    Binary,
    /// Each is a class's, under a softmax.
    Softmax,
}

/// A model whose sets still hold the maker's codes.
pub(super) struct Draft {
    /// A name, or none, for each column.
    pub names: Vec<Option<String>>,
    pub categories: Categories,
    pub outcome: Outcome,
    /// The labels, if the file has them. Otherwise they count from 0.
    pub classes: Option<Classes>,
    /// The maker's name for its objective.
    pub objective: String,
    pub base: Vec<f64>,
    /// Round by round, one for each margin.
    pub trees: Vec<Tree>,
    /// See [`Origin::round_size`].
    pub round_size: usize,
    pub allowance: Allowance,
}

impl Draft {
    pub fn finish(mut self, maker: Maker) -> Imported<Model> {
        if self.base.is_empty() || !self.trees.len().is_multiple_of(self.base.len()) {
            return Err("its rounds do not each have a tree for every output, so the file is damaged".into());
        }
        if matches!(self.outcome, Outcome::Softmax) && self.base.len() == 2 {
            self.merge_two_classes();
        }
        let (objective, targets) = self.targets()?;
        let mut inputs: Vec<_> = self.names.into_iter().map(|name| Input { name, kind: InputKind::Number }).collect();
        let codings = categories::resolve(maker, self.categories, &mut inputs, &mut self.trees, &mut self.allowance)?;
        let parameters = [("imported_from", maker.name().to_owned()), ("imported_objective", self.objective)];
        let round_size = self.round_size.clamp(1, u32::MAX as usize) as u32;
        let model = Model {
            schema: Schema { inputs, origin: Some(Origin { maker, codings, round_size }) },
            derived: Vec::new(),
            targets,
            objective,
            offset_column: None,
            boosters: vec![Booster { weight: 1.0, base: self.base, trees: self.trees, curves: Vec::new() }],
            parameters: parameters.into_iter().map(|(name, text)| (name.into(), Value::Text(text))).collect(),
            residuals: Vec::new(),
        };
        match model.validate() {
            Ok(()) => Ok(model),
            Err(FileError::Invalid(fault)) => Err(fault),
            Err(error) => Err(error.to_string()),
        }
    }

    /// A softmax over two margins is the sigmoid of their difference, which is how we hold two classes.
    fn merge_two_classes(&mut self) {
        self.base = vec![self.base[1] - self.base[0]];
        self.trees.iter_mut().step_by(2).flat_map(|tree| &mut tree.nodes).for_each(|node| node.value = -node.value);
        self.round_size = self.round_size.saturating_mul(2);
        self.outcome = Outcome::Binary;
    }

    fn targets(&self) -> Imported<(Objective, Vec<Target>)> {
        let margins = self.base.len();
        let (objective, targets, classes) = match &self.outcome {
            Outcome::Numbers(objective) => (objective.clone(), margins, None),
            Outcome::Quantiles(quantiles) => (Objective::Quantile(quantiles.clone()), 1, None),
            Outcome::Binary => (Objective::LogLoss, margins, Some(2)),
            Outcome::Softmax if margins == 1 => return Err("it has only one class".into()),
            Outcome::Softmax => (Objective::LogLoss, 1, Some(margins)),
        };
        let labels = |count: usize| {
            let given = self.classes.clone().filter(|classes| targets == 1 && classes.count() == count);
            given.unwrap_or_else(|| Classes::Integer((0..count as i64).collect()))
        };
        Ok((objective, vec![Target { name: None, classes: classes.map(labels), threshold: None }; targets]))
    }
}

/// Lays a tree out level by level from its root, which has the id 0. `read` gives the node with an id below `ids`
/// and, if that has a split, the ids of its left and right children.
pub(super) fn lay_out(ids: usize, mut read: impl FnMut(usize) -> Imported<(Node, [usize; 2])>) -> Imported<Tree> {
    let (mut nodes, mut seen) = (Vec::with_capacity(ids), vec![false; ids]);
    let mut waiting = VecDeque::with_capacity(ids);
    waiting.push_back(0);
    while let Some(id) = waiting.pop_front() {
        if seen.get_mut(id).is_none_or(|seen| std::mem::replace(seen, true)) {
            return Err("its nodes do not form a tree, so the file is damaged".into());
        }
        let (mut node, children) = read(id)?;
        if let Some(split) = &mut node.split {
            split.left = (nodes.len() + waiting.len() + 1) as u32;
            waiting.extend(children);
        }
        nodes.push(node);
    }
    for at in (0..nodes.len()).rev() {
        if let Some(split) = &nodes[at].split {
            let (left, right) = (&nodes[split.left as usize], &nodes[split.left as usize + 1]);
            let cover = left.cover() + right.cover();
            let share = if cover > 0.0 { left.cover() / cover } else { 0.5 };
            nodes[at].value = share * left.value + (1.0 - share) * right.value;
        }
    }
    Ok(Tree { nodes })
}
