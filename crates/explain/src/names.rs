//! What a model's columns, features and results are called.

use lodgepole_model::{Derived, FeatureId, LevelStatistic, Model, Objective};

use crate::ExplainError;

/// The position of the input column that [`Model::feature_names`] calls `name`.
pub fn find_column(model: &Model, name: &str) -> Result<usize, ExplainError> {
    const SHOWN: usize = 20;
    let names = model.feature_names();
    let position = names.iter().position(|known| known == name);
    position.ok_or_else(|| ExplainError::Name { name: name.into(), known: names.into_iter().take(SHOWN).collect() })
}

/// A feature that a model computes.
#[derive(Clone, Debug, PartialEq)]
pub struct DerivedFeature {
    /// The positions of the one or two input columns that it comes from.
    pub columns: Vec<usize>,
    /// What it is, such as `weekday` or `target mean`.
    pub kind: &'static str,
}

/// The features after the input columns, in order.
pub fn derived_features(model: &Model) -> Vec<DerivedFeature> {
    let statistic = |(statistic, _): &(LevelStatistic, _)| match statistic {
        LevelStatistic::Count => "count",
        LevelStatistic::Mean => "target mean",
    };
    let features = |derived: &Derived| {
        let kinds = match derived {
            Derived::Date(_, part) => vec![part.name()],
            Derived::Levels(table) => table.statistics.iter().map(statistic).collect(),
        };
        let columns: Vec<_> = derived.sources().map(FeatureId::index).collect();
        kinds.into_iter().map(move |kind| DerivedFeature { columns: columns.clone(), kind })
    };
    model.derived.iter().flat_map(features).collect()
}

/// What each of a row's predictions is for: a class, a quantile or a target.
pub fn prediction_names(model: &Model) -> Vec<String> {
    let target = |at: usize| model.targets.get(at).and_then(|target| target.name.clone()).unwrap_or(at.to_string());
    match (&model.objective, model.classes(), model.targets.len()) {
        (_, Some(classes), 1) => classes.names(),
        (Objective::Quantile(levels), _, targets) if levels.len() > 1 => {
            let prefix = |at| if targets > 1 { target(at) + "_" } else { String::new() };
            (0..targets).flat_map(|at| levels.iter().map(move |level| format!("{}q{level}", prefix(at)))).collect()
        }
        _ => (0..model.outputs()).map(target).collect(),
    }
}

/// What each margin is for. Of two classes, only the second has one.
pub fn margin_names(model: &Model) -> Vec<String> {
    let mut names = prediction_names(model);
    names.split_off(names.len().saturating_sub(model.outputs()))
}
