//! A model as a short list of steps on `f64` values, in which NaN is missing.
//!
//! Dates, zones, level tables, links and the choice of a class are all written here once, in a handful of operations.
//! A format has only to spell those.

mod dates;
mod expression;
mod inputs;
mod link;

use std::collections::HashMap;

use lodgepole_model::{Condition, Derived, FeatureId, LevelTable, Model, Tree};

pub(super) use self::expression::{Expr, Operator, Spelling};
pub(super) use self::inputs::{Input, Reading};
use super::Exported;
use crate::features::codes;

/// The position of a value: the inputs come first, and then what each step yields.
pub(super) type Slot = usize;

pub(super) enum Step {
    Compute(Expr),
    /// The sum of `base` and a leaf of each tree. The splits' features are slots.
    Trees {
        base: f64,
        trees: Vec<Tree>,
    },
    /// A value from each column of `numbers`: the one at the key's position among the ascending `keys`, or the last.
    Table {
        key: Slot,
        keys: Vec<u64>,
        numbers: Vec<Vec<f32>>,
    },
}

impl Step {
    /// The slots that it reads, perhaps with repeats.
    pub fn needs(&self) -> Vec<Slot> {
        match self {
            Self::Compute(expr) => expr.slots(),
            Self::Trees { trees, .. } => {
                trees.iter().flat_map(Tree::splits).map(|split| split.feature.index()).collect()
            }
            Self::Table { key, .. } => vec![*key],
        }
    }

    /// How many slots it fills.
    pub fn width(&self) -> usize {
        if let Self::Table { numbers, .. } = self { numbers.len() } else { 1 }
    }
}

pub(super) struct Program<'m> {
    pub model: &'m Model,
    /// The model's columns, and then its offset column if it has one.
    pub inputs: Vec<Input>,
    /// Each step, with the first slot that it fills.
    pub steps: Vec<(Slot, Step)>,
    pub margins: Vec<Slot>,
    /// What `Predictor::predict` gives.
    pub predictions: Vec<Slot>,
    /// For each target that has classes, the position of the likeliest.
    pub labels: Vec<Slot>,
}

impl<'m> Program<'m> {
    pub fn new(model: &'m Model) -> Exported<Self> {
        let (steps, margins, predictions, labels) = Default::default();
        let mut program = Self { model, inputs: inputs::of(model)?, steps, margins, predictions, labels };
        let slots = program.features()?;
        for margin in 0..model.outputs() {
            let base = model.boosters.iter().map(|booster| booster.weight * booster.base[margin]).sum();
            let trees = trees_of(model, margin, &slots)?;
            let mut sum = program.push(Step::Trees { base, trees });
            if model.offset_column.is_some() {
                sum = program.compute(Expr::Slot(sum) + Expr::Slot(model.schema.inputs.len()));
            }
            program.margins.push(sum);
        }
        program.link();
        Ok(program)
    }

    /// How many slots there are.
    pub fn slots(&self) -> usize {
        self.steps.last().map_or(self.inputs.len(), |(first, step)| first + step.width())
    }

    fn push(&mut self, step: Step) -> Slot {
        let first = self.slots();
        self.steps.push((first, step));
        first
    }

    fn compute(&mut self, expr: Expr) -> Slot {
        self.push(Step::Compute(expr))
    }

    /// Computes a value once, for several uses.
    fn keep(&mut self, expr: Expr) -> Expr {
        Expr::Slot(self.compute(expr))
    }

    /// Computes the features that some split tests, and returns the slot of each.
    fn features(&mut self) -> Exported<Vec<Slot>> {
        let (model, mut used) = (self.model, vec![false; self.model.features()]);
        model.splits().for_each(|split| used[split.feature.index()] = true);
        let input = |at| match model.schema.bare_codes(at) {
            Some(_) if used[at] => self.compute(Expr::Slot(at).floor()),
            _ => at,
        };
        let (mut slots, mut clocks) = ((0..model.schema.inputs.len()).map(input).collect::<Vec<_>>(), HashMap::new());
        for derived in &model.derived {
            let used = &used[slots.len()..][..derived.features()];
            let mut next = match derived {
                _ if !used.contains(&true) => 0,
                Derived::Date(column, part) => self.date_part(*column, *part, &mut clocks)?,
                Derived::Levels(table) => self.level_table(table, used),
            };
            for &used in used {
                slots.push(next);
                next += usize::from(used);
            }
        }
        Ok(slots)
    }

    /// Looks up the statistics that are used. A pair's key is renumbered so that an `f64` holds it.
    fn level_table(&mut self, table: &LevelTable, used: &[bool]) -> Slot {
        let from_one = |column: FeatureId| (Expr::Slot(column.index()) + 1.0).or(0.0);
        let inputs = &self.model.schema.inputs;
        let seconds = table.second.map_or(0, |second| inputs[second.index()].kind.levels().len()) as u64 + 1;
        let key = self.compute(match table.second {
            Some(second) => from_one(table.first) * seconds as f64 + from_one(second),
            None => from_one(table.first),
        });
        let keys = table.keys.iter().map(|key| (key >> 32) * seconds + (key & u64::from(u32::MAX))).collect();
        let numbers = table.statistics.iter().zip(used).filter(|(_, used)| **used).map(|(all, _)| all.1.clone());
        self.push(Step::Table { key, keys, numbers: numbers.collect() })
    }
}

/// One margin's trees from every booster, with its weight in their leaves and slots for their features.
fn trees_of(model: &Model, margin: usize, slots: &[Slot]) -> Exported<Vec<Tree>> {
    let (mut trees, mut known) = (Vec::new(), HashMap::new());
    for booster in &model.boosters {
        for mut tree in booster.trees.iter().skip(margin).step_by(model.outputs()).cloned() {
            tree.nodes.iter_mut().for_each(|node| node.value *= booster.weight);
            for split in tree.nodes.iter_mut().filter_map(|node| node.split.as_mut()) {
                let feature = split.feature.index();
                split.feature = FeatureId(slots[feature] as u32);
                let Some(coding) = model.schema.bare_codes(feature) else { continue };
                let codes = known.entry(feature).or_insert_with(|| codes(model, feature));
                match &mut split.condition {
                    Condition::OneOf(set) if coding.other.is_none_or(|other| !set.contains(&other)) => {
                        set.iter_mut().for_each(|member| *member = codes[*member as usize]);
                        set.sort_unstable();
                    }
                    _ => return Err(format!("a split on the codes of column {feature} is not a list of them")),
                }
            }
            trees.push(tree);
        }
    }
    Ok(trees)
}
