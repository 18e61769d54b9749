//! Trees as `CASE` expressions that nest little, for SQLite parses only a hundred levels and evaluates a thousand.

use lodgepole_model::{Condition, Split, Tree};

use super::number;
use crate::export::join;

/// How many terms are added within one pair of brackets. More would slow DuckDB's planner, and fewer would nest deeper.
const GROUP: usize = 4;

pub(super) fn sum(base: f64, trees: &[Tree]) -> String {
    let mut terms: Vec<_> = std::iter::once(number(base)).chain(trees.iter().map(expression)).collect();
    while terms.len() > 1 {
        terms = terms.chunks(GROUP).map(|group| format!("({})", group.join("\n        + "))).collect();
    }
    // The condition always holds. It keeps DuckDB from searching the sum for repeated parts, which can take minutes.
    format!("CASE WHEN lodgepole_row > 0 THEN {} END", terms.concat())
}

fn expression(tree: &Tree) -> String {
    let mut leaves = vec![1; tree.nodes.len()];
    for (at, node) in tree.nodes.iter().enumerate().rev() {
        if let Some(split) = &node.split {
            leaves[at] = leaves[split.left as usize] + leaves[split.left as usize + 1];
        }
    }
    case(tree, &leaves, 0)
}

/// A node's smaller child nests, and its larger one continues the same `CASE`. The depth is then at most the
/// logarithm of the leaves, however lopsided the tree.
fn case(tree: &Tree, leaves: &[usize], mut at: usize) -> String {
    let mut branches = String::new();
    while let Some(split) = &tree.nodes[at].split {
        let (left, right) = (split.left as usize, split.left as usize + 1);
        let nested;
        (nested, at) = if leaves[left] <= leaves[right] { (left, right) } else { (right, left) };
        branches += &format!("WHEN {} THEN {} ", condition(split, nested == left), case(tree, leaves, nested));
    }
    let leaf = number(tree.nodes[at].value);
    if branches.is_empty() { leaf } else { format!("CASE {branches}ELSE {leaf} END") }
}

/// What is true of just the rows that go left, or of just those that go right.
fn condition(split: &Split, left: bool) -> String {
    let mut cell = format!("v{}", split.feature.0);
    if split.missing.takes_zero() {
        cell = format!("nullif({cell}, 0)");
    }
    let pick = |if_left, if_right| if left { if_left } else { if_right };
    // The engines share no literal for infinity, and DuckDB has no empty list.
    let test = match &split.condition {
        Condition::AtMost(f64::INFINITY) => format!("{cell} {} {cell}", pick("=", "<>")),
        Condition::AtMost(f64::NEG_INFINITY) => format!("{cell} {} {}", pick("<", ">="), number(f64::MIN)),
        Condition::AtMost(threshold) => format!("{cell} {} {}", pick("<=", ">"), number(*threshold)),
        Condition::OneOf(set) if set.is_empty() => format!("{cell} {} {cell}", pick("<>", "=")),
        Condition::OneOf(set) => format!("{cell} {} ({})", pick("IN", "NOT IN"), join(set, ",")),
    };
    if split.goes_left(f64::NAN) == left { format!("{test} OR {cell} IS NULL") } else { test }
}
