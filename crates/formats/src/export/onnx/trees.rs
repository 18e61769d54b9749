//! Trees as `TreeEnsemble` nodes that hold thresholds alone.
//!
//! onnxruntime expands a set into a node for each member, and large ones have crashed it. So each set becomes a column
//! of its own, read from a table, with 0 for the rows that go left and 1 for the others.

use std::collections::{BTreeMap, BTreeSet};

use lodgepole_model::{Condition, Split, Tree};

use super::graph::Builder;
use super::proto::{Attribute, DOUBLE, Tensor, UINT8};

/// An ensemble ends once it has this many sets, since each takes eight bytes for every row that is predicted.
const MOST_SETS: usize = 256;

/// Stands for a missing level in a table. Levels and codes are whole numbers.
const MISSING: f64 = 0.5;

pub(super) fn sum(builder: &mut Builder, base: f64, mut trees: &[Tree], slots: &[String]) -> String {
    let mut total = builder.number(base);
    loop {
        let mut sets = 0;
        let has_room = |tree: &&Tree| {
            let before = sets;
            sets += tree.splits().filter(|split| is_set(split)).count();
            before < MOST_SETS
        };
        let batch;
        (batch, trees) = trees.split_at(trees.iter().take_while(has_room).count());
        let leaves = ensemble(builder, batch, slots);
        total = builder.apply("Add", &[total, leaves]);
        if trees.is_empty() {
            return total;
        }
    }
}

fn is_set(split: &Split) -> bool {
    matches!(split.condition, Condition::OneOf(_))
}

/// The slot that a threshold tests, and whether its zeros are missing.
fn reading(split: &Split) -> (usize, bool) {
    (split.feature.index(), split.missing.takes_zero())
}

/// The matrix that some trees read, and the column in it for each of their splits in turn.
fn matrix(builder: &mut Builder, trees: &[Tree], slots: &[String]) -> (String, Vec<i64>) {
    let mut groups = BTreeMap::<_, Vec<(usize, &Split)>>::new();
    let splits = trees.iter().flat_map(Tree::splits).enumerate();
    splits.for_each(|(at, split)| groups.entry((is_set(split), reading(split))).or_default().push((at, split)));
    let (mut parts, mut width, mut columns) = (Vec::new(), 0, vec![0; groups.values().map(Vec::len).sum()]);
    for ((are_sets, (slot, zero_is_missing)), splits) in groups {
        let cells = &slots[slot];
        splits.iter().zip(0..).for_each(|(&(at, _), own)| columns[at] = width + if are_sets { own } else { 0 });
        width += if are_sets { splits.len() as i64 } else { 1 };
        parts.push(match (are_sets, zero_is_missing) {
            (true, _) => sides(builder, cells, &splits),
            (false, false) => cells.clone(),
            (false, true) => {
                let (zero, missing) = (builder.number(0.0), builder.number(f64::NAN));
                let is_zero = builder.apply("Equal", &[cells, &zero]);
                builder.apply("Where", &[&is_zero, &missing, cells])
            }
        });
    }
    // Trees with no split still need to know how many rows there are.
    parts.resize(parts.len().max(1), slots[0].clone());
    (builder.concat(&parts), columns)
}

/// A column for each of these sets on one slot.
fn sides(builder: &mut Builder, cells: &str, splits: &[(usize, &Split)]) -> String {
    let members = splits.iter().flat_map(|(_, split)| match &split.condition {
        Condition::OneOf(set) => &set[..],
        Condition::AtMost(_) => &[],
    });
    let members: BTreeSet<u32> = members.copied().chain([0]).collect();
    let keys: Vec<_> = members.into_iter().map(f64::from).chain([MISSING]).collect();
    let sides = keys.iter().flat_map(|&key| {
        let cell = if key == MISSING { f64::NAN } else { key };
        splits.iter().map(move |(_, split)| [u8::from(!split.goes_left(cell))])
    });
    let table = Tensor::new(UINT8, sides.chain(splits.iter().map(|_| [1]))).shaped(&[keys.len() + 1, splits.len()]);
    let cells = builder.or(cells, MISSING);
    let cells = builder.reshape("Squeeze", &cells);
    let positions = builder.find(&cells, &keys);
    let sides = builder.gather(table, &positions);
    builder.cast(&sides, DOUBLE)
}

/// An inner node. Each child is a position among the inner nodes, or among the leaves if it is marked as one.
struct Branch {
    column: i64,
    threshold: f64,
    missing_left: bool,
    children: [(i64, bool); 2],
}

#[derive(Default)]
struct Ensemble {
    roots: Vec<i64>,
    branches: Vec<Branch>,
    leaves: Vec<f64>,
}

impl Ensemble {
    fn add(&mut self, tree: &Tree, columns: &mut impl Iterator<Item = i64>) {
        if tree.nodes.len() == 1 {
            return self.add_constant(tree.nodes[0].value);
        }
        self.roots.push(self.branches.len() as i64);
        let mut counts = [self.branches.len() as i64, self.leaves.len() as i64];
        let place = |is_leaf: bool| {
            counts[usize::from(is_leaf)] += 1;
            (counts[usize::from(is_leaf)] - 1, is_leaf)
        };
        let places: Vec<_> = tree.nodes.iter().map(|node| node.split.is_none()).map(place).collect();
        self.leaves.extend(tree.nodes.iter().filter(|node| node.split.is_none()).map(|node| node.value));
        self.branches.extend(tree.splits().zip(columns).map(|(split, column)| Branch {
            column,
            threshold: if let Condition::AtMost(threshold) = split.condition { threshold } else { 0.5 },
            missing_left: split.goes_left(f64::NAN),
            children: [0, 1].map(|side| places[split.left as usize + side]),
        }));
    }

    /// A tree must have a branch, so a constant has one with equal leaves.
    fn add_constant(&mut self, value: f64) {
        self.roots.push(self.branches.len() as i64);
        let children = [0, 1].map(|side| (self.leaves.len() as i64 + side, true));
        self.branches.push(Branch { column: 0, threshold: 0.0, missing_left: false, children });
        self.leaves.extend([value; 2]);
    }
}

/// The sum of the trees' leaves.
fn ensemble(builder: &mut Builder, trees: &[Tree], slots: &[String]) -> String {
    let (matrix, columns) = matrix(builder, trees, slots);
    let (mut ensemble, mut columns) = (Ensemble::default(), columns.into_iter());
    trees.iter().for_each(|tree| ensemble.add(tree, &mut columns));
    if trees.is_empty() {
        ensemble.add_constant(0.0);
    }
    let Ensemble { roots, branches, leaves } = ensemble;
    let each = |name, field: fn(&Branch) -> i64| Attribute::of_integers(name, branches.iter().map(field));
    let attributes = vec![
        Attribute::of_integer("n_targets", 1),
        Attribute::of_integers("tree_roots", roots),
        // Mode 0 takes the true branch for a cell that is at most the threshold.
        Attribute::of_tensor("nodes_modes", Tensor::new(UINT8, branches.iter().map(|_| [0]))),
        Attribute::of_tensor("nodes_splits", Tensor::doubles(branches.iter().map(|branch| branch.threshold))),
        each("nodes_featureids", |branch| branch.column),
        each("nodes_missing_value_tracks_true", |branch| branch.missing_left.into()),
        each("nodes_truenodeids", |branch| branch.children[0].0),
        each("nodes_trueleafs", |branch| branch.children[0].1.into()),
        each("nodes_falsenodeids", |branch| branch.children[1].0),
        each("nodes_falseleafs", |branch| branch.children[1].1.into()),
        Attribute::of_integers("leaf_targetids", leaves.iter().map(|_| 0)),
        Attribute::of_tensor("leaf_weights", Tensor::doubles(leaves)),
    ];
    builder.node("TreeEnsemble", &[matrix], attributes)
}
