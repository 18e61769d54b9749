//! Everything that prediction and inspection take for granted. A checksum shows only that a file is unchanged.

use std::hash::Hash;

use foldhash::HashSet;

use crate::{
    Booster, Classes, Condition, Derived, FeatureId, FileError, InputKind, LevelTable, Model, Objective, Split, Tree,
    check_zone, nesting,
};

/// Features and nodes are numbered in 32 bits, with room for the predictor's flags.
const MOST: usize = 1 << 28;

/// Fails with the fault, in words.
type Checked = Result<(), String>;

macro_rules! require {
    ($holds:expr, $($fault:tt)+) => {
        let holds: bool = $holds;
        if !holds {
            return Err(format!($($fault)+));
        }
    };
}

/// Checks each item, and says which one failed.
fn each<T>(noun: &str, items: &[T], check: impl Fn(&T) -> Checked) -> Checked {
    items.iter().enumerate().try_for_each(|(at, item)| check(item).map_err(|fault| format!("{noun} {at}: {fault}")))
}

fn ascends<T: PartialOrd>(items: &[T]) -> bool {
    items.is_sorted_by(|a, b| a < b)
}

fn distinct<T: Hash + Eq>(mut items: impl Iterator<Item = T>) -> bool {
    let mut seen = HashSet::default();
    items.all(|item| seen.insert(item))
}

fn finite(numbers: &[f64]) -> bool {
    numbers.iter().all(|number| number.is_finite())
}

impl Model {
    /// Checks that the model's parts fit together, in linear time. A valid model predicts without a panic.
    pub fn validate(&self) -> Result<(), FileError> {
        let checks =
            [Self::check_features, Self::check_origin, Self::check_targets, Self::check_boosters, Self::check_records];
        checks.iter().try_for_each(|check| check(self)).map_err(FileError::Invalid)
    }

    fn kind(&self, feature: FeatureId) -> Option<&InputKind> {
        self.schema.inputs.get(feature.index()).map(|input| &input.kind)
    }

    fn level_count(&self, feature: FeatureId) -> Result<u64, String> {
        match self.kind(feature) {
            Some(InputKind::Category { levels }) => Ok(levels.len() as u64),
            _ => Err(format!("feature {} is not a category column", feature.0)),
        }
    }

    fn check_features(&self) -> Checked {
        let inputs = &self.schema.inputs;
        require!(!inputs.is_empty(), "it has no input columns");
        require!(self.features() <= MOST, "it has more than {MOST} features");
        require!(distinct(inputs.iter().filter_map(|input| input.name.as_ref())), "two columns have the same name");
        each("column", inputs, |input| {
            require!(ascends(input.kind.levels()), "its levels are repeated or out of order");
            match &input.kind {
                InputKind::Instant { zone: Some(zone) } => check_zone(zone).map_err(|error| error.to_string()),
                _ => Ok(()),
            }
        })?;
        each("derived feature", &self.derived, |derived| match derived {
            Derived::Date(column, _) => {
                let is_instant = matches!(self.kind(*column), Some(InputKind::Instant { .. }));
                require!(is_instant, "feature {} is not a column of dates", column.0);
                Ok(())
            }
            Derived::Levels(table) => self.check_table(table),
        })
    }

    fn check_origin(&self) -> Checked {
        let Some(origin) = &self.schema.origin else { return Ok(()) };
        require!(origin.codings.is_sorted_by(|a, b| a.column < b.column), "its codings are repeated or out of order");
        each("coding", &origin.codings, |coding| {
            let count = self.level_count(coding.column)?;
            require!(coding.positions.is_sorted_by(|a, b| a.0 < b.0), "its codes are repeated or out of order");
            let mut positions = coding.positions.iter().map(|pair| pair.1).chain(coding.other);
            require!(positions.clone().all(|at| u64::from(at) < count), "it has a level its column lacks");
            require!(distinct(&mut positions), "two codes have the same level");
            Ok(())
        })
    }

    fn check_table(&self, table: &LevelTable) -> Checked {
        let first = self.level_count(table.first)?;
        let second = table.second.map_or(Ok(0), |second| self.level_count(second))?;
        require!(ascends(&table.keys), "its keys are repeated or out of order");
        let known = |key: &u64| key >> 32 <= first && key & u64::from(u32::MAX) <= second;
        require!(table.keys.iter().all(known), "a key names a level that its column lacks");
        each("statistic", &table.statistics, |(_, numbers)| {
            require!(numbers.len() == table.keys.len() + 1, "it needs a number for each key, and one more");
            require!(numbers.iter().all(|number| number.is_finite()), "a number is not finite");
            Ok(())
        })
    }

    fn check_targets(&self) -> Checked {
        require!(!self.targets.is_empty(), "it has no target");
        require!(!self.boosters.is_empty(), "it has no booster");
        each("target", &self.targets, |target| {
            require!(target.threshold.is_none_or(f64::is_finite), "its threshold is not finite");
            require!(target.classes.is_some() == self.classes().is_some(), "only some targets have classes");
            let Some(classes) = &target.classes else { return Ok(()) };
            let classifies = matches!(self.objective, Objective::LogLoss | Objective::Custom);
            require!(classifies, "it has classes, which {} does not predict", self.objective.name());
            require!(classes.count() >= 2, "it has fewer than two classes");
            require!(classes.count() == 2 || self.targets.len() == 1, "each of several targets needs two classes");
            let differ = match classes {
                Classes::Boolean => true,
                Classes::Integer(labels) => distinct(labels.iter()),
                Classes::Text(labels) => distinct(labels.iter()),
            };
            require!(differ, "two classes have the same label");
            Ok(())
        })?;
        let sound = match &self.objective {
            Objective::Huber { delta } => delta.is_finite() && *delta >= 0.0,
            Objective::Tweedie { power } => (1.0..=2.0).contains(power),
            Objective::Quantile(quantiles) => {
                !quantiles.is_empty() && ascends(quantiles) && quantiles.iter().all(|q| (0.0..=1.0).contains(q))
            }
            _ => true,
        };
        require!(sound, "the objective {:?} has a setting out of range or order", self.objective);
        let margins = match (&self.objective, self.classes().map(Classes::count)) {
            (Objective::Quantile(quantiles), _) => quantiles.len().saturating_mul(self.targets.len()),
            (_, Some(classes @ 3..)) => classes,
            (Objective::Custom, None) if self.targets.len() == 1 => self.outputs().max(1),
            _ => self.targets.len(),
        };
        require!(self.outputs() == margins, "it has {} margins but its targets need {margins}", self.outputs());
        Ok(())
    }

    fn check_boosters(&self) -> Checked {
        let nodes: usize = self.boosters.iter().flat_map(|booster| &booster.trees).map(|tree| tree.nodes.len()).sum();
        require!(nodes <= MOST, "it has more than {MOST} nodes");
        let (outputs, features) = (self.outputs(), self.features());
        each("booster", &self.boosters, |Booster { weight, base, trees, .. }| {
            require!(weight.is_finite() && *weight >= 0.0, "its weight is {weight}");
            require!(base.len() == outputs && finite(base), "it needs {outputs} finite base margins");
            require!(trees.len().is_multiple_of(outputs), "its last round lacks a tree for some margin");
            each("tree", trees, |tree| self.check_tree(tree, features))
        })
    }

    fn check_tree(&self, tree: &Tree, features: usize) -> Checked {
        require!(!tree.nodes.is_empty(), "it has no nodes");
        let mut reached = vec![false; tree.nodes.len()];
        reached[0] = true;
        for (at, node) in tree.nodes.iter().enumerate() {
            require!(reached[at], "node {at} has no parent before it");
            require!(finite(&[node.value, node.hessian]), "node {at} has a value or hessian that is not finite");
            let Some(split) = &node.split else { continue };
            // Every node up to this one has been reached, so children that have not must come after it.
            let children = reached.get_mut(split.left as usize..).and_then(<[bool]>::first_chunk_mut);
            match children {
                Some(children @ [false, false]) => *children = [true, true],
                _ => return Err(format!("node {at} needs two children of its own, after it in the tree")),
            }
            self.check_split(split, features).map_err(|fault| format!("node {at}: {fault}"))?;
        }
        Ok(())
    }

    fn check_split(&self, split: &Split, features: usize) -> Checked {
        require!(split.feature.index() < features, "it tests feature {} of {features}", split.feature.0);
        require!(split.gain.is_finite(), "its gain is not finite");
        match &split.condition {
            Condition::AtMost(threshold) => {
                require!(!threshold.is_nan(), "its threshold is NaN");
            }
            Condition::OneOf(levels) => {
                let count = self.level_count(split.feature)?;
                require!(ascends(levels), "its levels are repeated or out of order");
                require!(levels.last().is_none_or(|&last| u64::from(last) < count), "it has a level its column lacks");
            }
        }
        Ok(())
    }

    fn check_records(&self) -> Checked {
        for (name, value) in &self.parameters {
            require!(nesting::fits(value, nesting::DEPTH), "parameter {name:?} is nested too deeply");
        }
        let summaries = self.residuals.len();
        require!(summaries == 0 || summaries == self.targets.len(), "it needs residuals for every target or none");
        each("residual summary", &self.residuals, |residuals| {
            let quantiles = &residuals.quantiles;
            require!(!quantiles.is_empty() && quantiles.is_sorted(), "its quantiles are absent or out of order");
            require!(finite(quantiles), "a quantile is not finite");
            Ok(())
        })
    }
}
