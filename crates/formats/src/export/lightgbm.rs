//! LightGBM's text model, on the features that [`transform`](crate::transform) gives.

use lodgepole_model::{Condition, Link, Model, Node, Objective, Split, Tree};
use serde_json::{Value, json};

use super::{Exported, join};
use crate::features::{codes, distinct, feature_names};
use crate::lightgbm::{CATEGORICAL, DEFAULT_LEFT, NAN_IS_MISSING, TINY, ZERO_IS_MISSING};

/// A set takes a bit for every code up to its greatest.
const MOST_CODES: u32 = 1 << 24;

/// LightGBM counts rows in 32 bits.
const MOST_ROWS: f64 = (1 << 30) as f64;

pub(super) fn write(model: &Model) -> Exported<String> {
    let (objective, names, margins) = (objective(model)?, names(model), model.outputs());
    let codes: Vec<_> = (0..model.features()).map(|feature| codes(model, feature)).collect();
    check(model, &codes)?;
    let trees = trees(model, &codes);
    let infos = codes.iter().map(|codes| match codes.is_empty() {
        true => "[-1e+308:1e+308]".to_owned(),
        false => format!("-1:{}", join(codes, ":")),
    });
    let head = [
        "tree\nversion=v4".to_owned(),
        format!("num_class={margins}\nnum_tree_per_iteration={margins}\nlabel_index=0"),
        format!(
            "max_feature_idx={}{}",
            names.len() - 1,
            objective.map_or(String::new(), |o| format!("\nobjective={o}"))
        ),
        format!("feature_names={}", join(&names, " ")),
        format!("feature_infos={}", join(infos, " ")),
        format!("tree_sizes={}", join(trees.iter().map(String::len), " ")),
    ];
    let levels = level_names(model, &codes);
    Ok(format!("{}\n\n{}end of trees\n\npandas_categorical:{levels}\n", head.join("\n"), trees.concat()))
}

/// The objective that has the model's link. With none, LightGBM predicts margins.
fn objective(model: &Model) -> Exported<Option<String>> {
    let margins = model.outputs();
    Ok(Some(match (Link::of(model), &model.objective) {
        (Link::Binary, _) => "binary sigmoid:1".into(),
        (Link::Softmax, _) => format!("multiclass num_class:{margins}"),
        (Link::Sigmoid, _) if margins == 1 => "cross_entropy".into(),
        (Link::Sigmoid, _) => format!("multiclassova num_class:{margins} sigmoid:1"),
        (Link::Exp, objective) if margins == 1 => objective.name().into(),
        (Link::Exp, _) => return Err("it has several targets under a log link: train a model for each".into()),
        (Link::Sorted(_), _) => return Err("it sorts each row's quantiles: train a model for each quantile".into()),
        (Link::Identity, _) if margins > 1 => return Ok(None),
        (Link::Identity, Objective::LambdaRank) => "lambdarank".into(),
        (Link::Identity, Objective::AbsoluteError) => "regression_l1".into(),
        (Link::Identity, _) => "regression".into(),
    }))
}

fn check(model: &Model, codes: &[Vec<u32>]) -> Exported<()> {
    if let Some(column) = &model.offset_column {
        return Err(format!("it adds offsets from column {column:?}: train with offsets given apart, and add them"));
    }
    let name = |feature: usize| feature_names(model).swap_remove(feature);
    if let Some(feature) = codes.iter().position(|codes| codes.iter().any(|&code| code > MOST_CODES)) {
        return Err(format!("column {:?} has a category code above {MOST_CODES}", name(feature)));
    }
    // An imported model has such thresholds only to say which way zero goes.
    let is_tiny = |split: &&Split| matches!(split.condition, Condition::AtMost(at) if at != 0.0 && at.abs() < TINY);
    let tiny = model.splits().find(is_tiny).filter(|_| model.schema.origin.is_none());
    match tiny.map(|split| name(split.feature.index())) {
        Some(name) => Err(format!("it splits {name:?} within 1e-35 of zero, which LightGBM reads as zero: rescale it")),
        None => Ok(()),
    }
}

/// Names without the characters that divide LightGBM's text or break the JSON that it makes of them.
fn names(model: &Model) -> Vec<String> {
    let is_special = |letter: char| letter.is_whitespace() || letter.is_control() || "\"\\,:=[]{}".contains(letter);
    let name = |(at, name): (usize, String)| match model.schema.inputs.get(at) {
        Some(input) if input.name.is_none() => format!("Column_{at}"),
        _ => name.replace(is_special, "_"),
    };
    distinct(feature_names(model).into_iter().enumerate().map(name))
}

/// Each category's levels by code, with which LightGBM's Python package reads pandas' categories.
fn level_names(model: &Model, codes: &[Vec<u32>]) -> Value {
    let named = |(at, input): (usize, &lodgepole_model::Input)| {
        let other = model.schema.origin.as_ref().and_then(|origin| origin.coding(at)?.other);
        let levels = codes[at].iter().zip(input.kind.levels()).zip(0..).filter(|(_, at)| Some(*at) != other);
        let mut levels: Vec<_> = levels.map(|(level, _)| level).collect();
        levels.sort_unstable();
        // A level is kept as text, but pandas would not match "7" with 7.
        let integer = |text: &String| text.parse::<i64>().ok().filter(|integer| integer.to_string() == *text);
        let integers: Option<Vec<_>> = levels.iter().map(|(_, text)| integer(text)).collect();
        let list = integers.map_or_else(|| levels.iter().map(|level| json!(level.1)).collect(), |all| json!(all));
        (!levels.is_empty() && model.schema.bare_codes(at).is_none()).then_some(list)
    };
    model.schema.inputs.iter().enumerate().filter_map(named).collect()
}

/// Every booster's rounds in turn. The format has no base margins, so the first round's leaves hold them.
fn trees(model: &Model, codes: &[Vec<u32>]) -> Vec<String> {
    let stump = Tree { nodes: vec![Node { split: None, value: 0.0, rows: 1, hessian: 1.0 }] };
    let weighted = model.boosters.iter().flat_map(|booster| booster.trees.iter().map(|tree| (booster.weight, tree)));
    let mut weighted: Vec<_> = weighted.collect();
    weighted.resize(weighted.len().max(model.outputs()), (1.0, &stump));
    let write = |(at, (weight, tree)): (usize, (f64, &Tree))| {
        let base = model.boosters.iter().filter_map(|booster| Some(booster.weight * booster.base.get(at)?)).sum();
        format!("Tree={at}\n{}\nis_linear=0\nshrinkage=1\n\n\n", fields(tree, weight, base, codes))
    };
    weighted.into_iter().enumerate().map(write).collect()
}

fn fields(tree: &Tree, weight: f64, base: f64, codes: &[Vec<u32>]) -> String {
    let (inner, leaves): (Vec<_>, Vec<_>) = (0..tree.nodes.len()).partition(|&at| tree.nodes[at].split.is_some());
    // A child is its number among the inner nodes, or among the leaves with its bits inverted.
    let mut ids = vec![0; tree.nodes.len()];
    inner.iter().zip(0_i32..).for_each(|(&at, id)| ids[at] = id);
    leaves.iter().zip(0_i32..).for_each(|(&at, id)| ids[at] = !id);
    let mut sets = Sets { ends: vec![0], words: Vec::new() };
    let tests: Vec<_> = tree.splits().map(|split| sets.test(split, &codes[split.feature.index()])).collect();
    let children = |side: usize| join(tests.iter().map(|test| ids[test.children[side]]), " ");
    let mut lines = vec![
        format!("num_leaves={}\nnum_cat={}", leaves.len(), sets.ends.len() - 1),
        format!("split_feature={}", join(tree.splits().map(|split| split.feature.0), " ")),
        format!("split_gain={}", numbers(tree.splits().map(|split| weight * split.gain))),
        format!("threshold={}", numbers(tests.iter().map(|test| test.threshold))),
        format!("decision_type={}", join(tests.iter().map(|test| test.decision), " ")),
        format!("left_child={}\nright_child={}", children(0), children(1)),
    ];
    let counts = counts(tree);
    for (kind, nodes) in [("leaf", leaves), ("internal", inner)] {
        let each = || nodes.iter().map(|&at| &tree.nodes[at]);
        lines.push(format!("{kind}_value={}", numbers(each().map(|node| base + weight * node.value))));
        lines.push(format!("{kind}_weight={}", numbers(each().map(|node| node.hessian))));
        lines.push(format!("{kind}_count={}", join(nodes.iter().map(|&at| counts[at]), " ")));
    }
    if sets.ends.len() > 1 {
        lines.push(format!("cat_boundaries={}\ncat_threshold={}", join(sets.ends, " "), join(sets.words, " ")));
    }
    lines.join("\n")
}

/// The fewest digits that read back exactly, with spaces between the numbers.
fn numbers(numbers: impl Iterator<Item = f64>) -> String {
    let (mut text, mut digits) = (String::with_capacity(1024), zmij::Buffer::new());
    for number in numbers {
        let digits = digits.format(number);
        text.extend([digits.strip_suffix(".0").unwrap_or(digits), " "]);
    }
    text.pop();
    text
}

/// Each node's rows, or whole numbers in proportion to its cover. SHAP values divide by them, so none is zero.
fn counts(tree: &Tree) -> Vec<u64> {
    let root = &tree.nodes[0];
    let scale = if root.rows > 0 && root.cover() <= MOST_ROWS { 1.0 } else { MOST_ROWS / root.cover() };
    let count = |node: &Node| ((node.cover() * scale).min(MOST_ROWS).round() as u64).max(1);
    let mut counts: Vec<_> = tree.nodes.iter().map(count).collect();
    for (at, node) in tree.nodes.iter().enumerate().rev() {
        if let Some(split) = &node.split {
            counts[at] = counts[split.left as usize] + counts[split.left as usize + 1];
        }
    }
    counts
}

struct Test {
    /// For a set, its position among the tree's.
    threshold: f64,
    decision: u8,
    children: [usize; 2],
}

/// A tree's sets, as bits.
struct Sets {
    ends: Vec<usize>,
    words: Vec<u32>,
}

impl Sets {
    fn test(&mut self, split: &Split, codes: &[u32]) -> Test {
        let (mut children, missing_left) = ([split.left as usize, split.left as usize + 1], split.goes_left(f64::NAN));
        if let (Condition::AtMost(threshold), []) = (&split.condition, codes) {
            let with_zero = split.missing.takes_zero();
            let missing = if with_zero { ZERO_IS_MISSING } else { NAN_IS_MISSING };
            let decision = missing | if missing_left { DEFAULT_LEFT } else { 0 };
            return Test { threshold: *threshold, decision, children };
        }
        // LightGBM sends missing and unknown levels right, so its set is of the levels that go the other way.
        if missing_left {
            children.reverse();
        }
        let members =
            codes.iter().zip(0..).filter(|(_, position)| split.goes_left(f64::from(*position)) != missing_left);
        let start = self.words.len();
        self.words.push(0);
        for (&code, _) in members {
            let word = start + code as usize / 32;
            self.words.resize(self.words.len().max(word + 1), 0);
            self.words[word] |= 1 << (code % 32);
        }
        self.ends.push(self.words.len());
        Test { threshold: (self.ends.len() - 2) as f64, decision: CATEGORICAL | NAN_IS_MISSING, children }
    }
}
