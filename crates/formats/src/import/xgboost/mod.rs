//! XGBoost's models, from version 1.0 on, as JSON or UBJSON.

mod document;
mod objective;
mod tree;
mod ubjson;

use lodgepole_model::{Classes, Tree};
use serde::Deserialize;
use serde_json::Value;

use self::document::{Document, Encoding, Learner, Trees, count, parse_json};
use super::categories::Categories;
use super::draft::Draft;
use super::{Allowance, Imported, entry};

/// A file with no names gives its columns as a bare number, and each then takes memory.
const MOST_COLUMNS: usize = 1 << 22;

/// The first version that is known to sort a row's quantiles, and to count category names in bytes.
const VERSION_3_4: [u32; 2] = [3, 4];

pub(super) fn read(bytes: &[u8]) -> Imported<Draft> {
    let is_json = bytes[1..].trim_ascii_start().starts_with(b"\"");
    let document = if is_json { parse_json(bytes) } else { ubjson::parse(bytes) };
    let Document { learner, version: [major, minor, _] } =
        document.map_err(|fault| format!("it is damaged, or `save_model` did not write it ({fault})"))?;
    let (version, mut allowance) = ([major, minor], Allowance::for_file(bytes));
    let (model, drops) = learner.gradient_booster.trees()?;
    let shape = &learner.learner_model_param;
    let margins = count(&shape.num_class)?.max(shape.num_target.as_deref().map_or(Ok(1), count)?).max(1);
    allowance.spend(margins.saturating_mul(4 * Allowance::NODE))?;
    let (outcome, base) = objective::read(&learner, margins, version)?;
    let wrapper = Wrapper::read(&learner)?;
    let kept = wrapper.as_ref().and(learner.attributes.best_iteration.as_deref()).map(count).transpose()?;
    Ok(Draft {
        names: names(&learner)?,
        categories: categories(&learner, model, version),
        outcome,
        classes: wrapper.and_then(Wrapper::classes),
        objective: learner.objective.name.clone(),
        base,
        trees: rounds(model, drops, margins, kept, &mut allowance)?,
        round_size: forest(model)?,
        allowance,
    })
}

/// What the scikit-learn interface adds to a file. That interface predicts with the best round, and a bare booster
/// with all rounds, so a model does as the one that saved it.
#[derive(Deserialize)]
struct Wrapper {
    /// Only older versions keep these two.
    missing: Option<f64>,
    classes_: Option<Value>,
}

impl Wrapper {
    fn read(learner: &Learner) -> Imported<Option<Self>> {
        let Some(text) = &learner.attributes.scikit_learn else { return Ok(None) };
        match parse_json::<Self>(text.as_bytes()).map_err(|fault| format!("its settings are damaged ({fault})"))? {
            Self { missing: Some(value), .. } => Err(format!("it has missing={value}, and only NaN can be missing")),
            wrapper => Ok(Some(wrapper)),
        }
    }

    fn classes(self) -> Option<Classes> {
        let labels = self.classes_?;
        Vec::deserialize(&labels).map(Classes::Integer).or_else(|_| Vec::deserialize(&labels).map(Classes::Text)).ok()
    }
}

fn names(learner: &Learner) -> Imported<Vec<Option<String>>> {
    match (count(&learner.learner_model_param.num_feature)?, learner.feature_names.len()) {
        (columns, named) if columns == named => Ok(learner.feature_names.iter().cloned().map(Some).collect()),
        (columns @ ..=MOST_COLUMNS, 0) => Ok(vec![None; columns]),
        (columns, 0) => Err(format!("it has {columns} columns, and the most that can be imported is {MOST_COLUMNS}")),
        (columns, named) => Err(format!("it has {named} names for {columns} columns")),
    }
}

fn categories(learner: &Learner, model: &Trees, version: [u32; 2]) -> Categories {
    let declared = learner.feature_types.iter().enumerate().filter(|(_, kind)| *kind == "c");
    let names = |column: usize| level_names(model.cats.as_ref()?.enc.get(column)?, version);
    declared.map(|(column, _)| (column, names(column))).collect()
}

fn level_names(Encoding { offsets, values }: &Encoding, version: [u32; 2]) -> Option<Vec<String>> {
    let Some(offsets) = offsets else {
        return (!values.is_empty()).then(|| values.iter().map(i64::to_string).collect());
    };
    let bytes: Vec<u8> = values.iter().map(|&byte| byte as u8).collect();
    // Earlier versions measure names in letters but cut them in bytes, so all after an accent are garbled.
    if offsets.len() < 2 || !offsets.is_sorted() || (version < VERSION_3_4 && !bytes.is_ascii()) {
        return None;
    }
    offsets.windows(2).map(|ends| String::from_utf8(bytes.get(ends[0]..ends[1])?.to_vec()).ok()).collect()
}

/// The trees that each iteration grew for each margin.
fn forest(model: &Trees) -> Imported<usize> {
    model.gbtree_model_param.num_parallel_tree.as_deref().map_or(Ok(1), count)
}

/// The trees up to the `best` iteration, with one for each margin in turn.
fn rounds(
    model: &Trees,
    drops: &[f32],
    margins: usize,
    best: Option<usize>,
    allowance: &mut Allowance,
) -> Imported<Vec<Tree>> {
    let mut by_margin = vec![Vec::new(); margins];
    for (at, tree) in model.trees.iter().enumerate() {
        let scale = if drops.is_empty() { 1.0 } else { entry("weight_drop", drops, at)? };
        let first = entry("tree_info", &model.tree_info, at)?;
        let converted = tree::convert(tree, scale.into(), allowance).map_err(|fault| format!("tree {at}: {fault}"))?;
        for (margin, tree) in converted.into_iter().enumerate() {
            let trees = by_margin.get_mut(first.saturating_add(margin));
            trees.ok_or_else(|| format!("tree {at} is for an output that the model lacks"))?.push(tree);
        }
    }
    let grown = by_margin[0].len();
    if by_margin.iter().any(|trees| trees.len() != grown) {
        return Err("its outputs have different numbers of trees, so the file is damaged".into());
    }
    let forest = forest(model)?;
    let kept = best.map_or(grown, |best| best.saturating_add(1).saturating_mul(forest).min(grown));
    let mut by_margin: Vec<_> = by_margin.into_iter().map(Vec::into_iter).collect();
    Ok((0..kept * margins).filter_map(|at| by_margin[at % margins].next()).collect())
}
