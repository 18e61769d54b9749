//! Turning a maker's category codes into levels.

use std::collections::{BTreeMap, BTreeSet};

use lodgepole_model::{Coding, Condition, FeatureId, Input, InputKind, Maker, Missing, Split, Tree};

use super::{Allowance, Imported};

/// The columns that a file says are categories, each with its levels' names in the order of their codes, if known.
pub(super) type Categories = BTreeMap<usize, Option<Vec<String>>>;

/// Makes these columns categories, and any others that a set tests, and puts positions in their sets for codes.
pub(super) fn resolve(
    maker: Maker,
    mut categories: Categories,
    inputs: &mut [Input],
    trees: &mut [Tree],
    allowance: &mut Allowance,
) -> Imported<Vec<Coding>> {
    for split in trees.iter().flat_map(Tree::splits).filter(|split| matches!(split.condition, Condition::OneOf(_))) {
        categories.entry(split.feature.index()).or_default();
    }
    let mut splits = BTreeMap::<usize, Vec<&mut Split>>::new();
    for split in trees.iter_mut().flat_map(|tree| &mut tree.nodes).filter_map(|node| node.split.as_mut()) {
        if categories.contains_key(&split.feature.index()) {
            splits.entry(split.feature.index()).or_default().push(split);
        }
    }
    let mut codings = Vec::new();
    for (column, names) in categories {
        let input = inputs.get_mut(column).ok_or_else(|| format!("it has no column {column}, which it refers to"))?;
        let splits = splits.remove(&column).unwrap_or_default();
        if names.is_none() && splits.iter().any(|split| matches!(split.condition, Condition::AtMost(_))) {
            if splits.iter().any(|split| matches!(split.condition, Condition::OneOf(_))) {
                return Err(format!("it tests column {column} both as a number and as a category"));
            }
            continue;
        }
        let (levels, coding) = code(maker, FeatureId(column as u32), names, &splits);
        for split in splits {
            recode(split, &coding, allowance).map_err(|fault| format!("column {column}: {fault}"))?;
        }
        input.kind = InputKind::Category { levels };
        codings.push(coding);
    }
    Ok(codings)
}

/// A column's levels, in byte order, and their codes. With no names, the levels are the codes that some set has.
fn code(maker: Maker, column: FeatureId, names: Option<Vec<String>>, splits: &[&mut Split]) -> (Vec<String>, Coding) {
    let named = names.is_some();
    let mut levels: Vec<(String, Option<u32>)> = match names {
        Some(names) => names.into_iter().zip((0..).map(Some)).collect(),
        None => {
            let codes = splits.iter().flat_map(|split| match &split.condition {
                Condition::OneOf(codes) => &codes[..],
                Condition::AtMost(_) => &[],
            });
            codes.collect::<BTreeSet<_>>().into_iter().map(|&code| (code.to_string(), Some(code))).collect()
        }
    };
    // XGBoost treats a code that it never saw as outside every set, and not as missing, so that needs a level.
    if maker == Maker::XGBoost && (named || !splits.is_empty()) {
        let taken: BTreeSet<_> = levels.iter().map(|level| level.0.as_str()).collect();
        let mut names = std::iter::once("(other)".to_owned()).chain((2..).map(|count| format!("(other {count})")));
        let free = names.find(|name| !taken.contains(name.as_str()));
        levels.extend(free.map(|name| (name, None)));
    }
    levels.sort_unstable();
    let mut positions: Vec<_> = levels.iter().zip(0..).filter_map(|(level, at)| Some((level.1?, at))).collect();
    positions.sort_unstable();
    let other = levels.iter().position(|level| level.1.is_none()).map(|at| at as u32);
    (levels.into_iter().map(|level| level.0).collect(), Coding { column, named, positions, other })
}

/// Rewrites a split on codes as a set of positions. An ordered category has thresholds on its codes.
fn recode(split: &mut Split, coding: &Coding, allowance: &mut Allowance) -> Imported<()> {
    let mut left: Vec<u32> = match &split.condition {
        Condition::OneOf(codes) => {
            let position = |code: &u32| match coding.positions.binary_search_by_key(code, |pair| pair.0) {
                Ok(at) => Ok(coding.positions[at].1),
                Err(_) => Err(format!("a split has the code {code}, which none of the file's category names has")),
            };
            codes.iter().map(position).collect::<Imported<_>>()?
        }
        Condition::AtMost(_) => {
            allowance.spend(coding.positions.len())?;
            coding.positions.iter().filter(|pair| split.goes_left(pair.0.into())).map(|pair| pair.1).collect()
        }
    };
    left.sort_unstable();
    left.dedup();
    split.missing = if split.goes_left(f64::NAN) { Missing::Left } else { Missing::Right };
    split.condition = Condition::OneOf(left);
    Ok(())
}
