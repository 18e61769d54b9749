//! Edits that renumber a model's features or levels, and leave its predictions as they were.

use lodgepole_model::{Condition, Derived, FeatureId, Input, LevelTable, Model, Split};

fn splits(model: &mut Model) -> impl Iterator<Item = &mut Split> {
    let trees = model.boosters.iter_mut().flat_map(|booster| &mut booster.trees);
    trees.flat_map(|tree| &mut tree.nodes).filter_map(|node| node.split.as_mut())
}

/// Moves a model to a schema with more levels, in which the new ones go where unknown ones did.
fn widen(model: &mut Model, wider: &Model) {
    let positions = |(old, new): (&Input, &Input)| {
        old.kind.levels().iter().map(|level| new.kind.levels().partition_point(|other| other < level) as u32).collect()
    };
    let moved: Vec<Vec<u32>> = model.schema.inputs.iter().zip(&wider.schema.inputs).map(positions).collect();
    let fresh = |column: FeatureId| {
        let known = &moved[column.index()];
        (0..wider.schema.inputs[column.index()].kind.levels().len() as u32)
            .filter(move |level| known.binary_search(level).is_err())
    };
    for split in splits(model) {
        let unknown_go_left = split.goes_left(f64::NAN);
        if let Condition::OneOf(levels) = &mut split.condition {
            levels.iter_mut().for_each(|level| *level = moved[split.feature.index()][*level as usize]);
            levels.extend(fresh(split.feature).filter(|_| unknown_go_left));
            levels.sort_unstable();
        }
    }
    for derived in &mut model.derived {
        let Derived::Levels(table) = derived else { continue };
        // Half a key is 0 for a missing or unknown level, and otherwise one more than the level's position.
        let levels = |column: Option<FeatureId>, half: u32| match (column, half.checked_sub(1)) {
            (Some(column), Some(level)) => vec![moved[column.index()][level as usize].into()],
            (column, _) => column.into_iter().flat_map(fresh).map(f64::from).chain([f64::NAN]).collect(),
        };
        let mut keys = Vec::new();
        for (from, &key) in table.keys.iter().enumerate() {
            let seconds = levels(table.second, key as u32);
            for first in levels(Some(table.first), (key >> 32) as u32) {
                keys.extend(seconds.iter().map(|&second| (LevelTable::key(first, second), from)));
            }
        }
        keys.sort_unstable();
        for (_, numbers) in &mut table.statistics {
            *numbers = keys.iter().map(|&(_, from)| numbers[from]).chain(numbers.last().copied()).collect();
        }
        table.keys = keys.into_iter().map(|(key, _)| key).collect();
    }
}

/// Makes `model`, whose margins are what it adds to those of `init`, into the sum of the two.
pub(crate) fn join(init: &Model, model: &mut Model) {
    let mut earlier = init.clone();
    widen(&mut earlier, model);
    let inputs = model.schema.inputs.len();
    let shift = (earlier.features() - inputs) as u32;
    splits(model).filter(|split| split.feature.index() >= inputs).for_each(|split| split.feature.0 += shift);
    model.derived.splice(0..0, earlier.derived);
    match (&mut earlier.boosters[..], &mut model.boosters[..]) {
        ([earlier], [later]) if earlier.weight == later.weight => {
            later.trees.splice(0..0, std::mem::take(&mut earlier.trees));
            later.base = std::mem::take(&mut earlier.base);
        }
        _ => drop(model.boosters.splice(0..0, earlier.boosters)),
    }
}

/// Drops the derived features that no tree splits on, which would only cost space and time.
pub(crate) fn drop_unused_features(model: &mut Model) {
    let (inputs, mut used) = (model.schema.inputs.len(), vec![false; model.features()]);
    used[..inputs].fill(true);
    splits(model).for_each(|split| used[split.feature.index()] = true);
    let kept: Vec<usize> = (0..used.len()).filter(|&feature| used[feature]).collect();
    splits(model)
        .for_each(|split| split.feature.0 = kept.partition_point(|&other| other < split.feature.index()) as u32);
    let mut used = used[inputs..].iter();
    model.derived.retain_mut(|derived| match derived {
        Derived::Date(..) => used.next() == Some(&true),
        Derived::Levels(table) => {
            table.statistics.retain(|_| used.next() == Some(&true));
            !table.statistics.is_empty()
        }
    });
}
