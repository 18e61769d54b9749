//! What is being predicted: the task, the classes and the objective.

use lodgepole_data::{Context, Shard, levels_of};
use lodgepole_metrics::order_statistics;
use lodgepole_model::{Classes, Column, InputKind, Kind, Objective, Target};

use super::truth::{checked, require_labels, require_rows, rest_of, title};
use crate::error::{Result, unusable};
use crate::{Job, Task, TrainError};

/// Each class costs a tree a round, and more than this are more likely to be identifiers or numbers.
const MOST_CLASSES: usize = 1000;
/// Consecutive whole numbers from 0 or 1 are taken for classes if there are at most this many.
const MOST_INFERRED_CLASSES: f64 = 10.0;

const FINITE: &str = "a label must be a finite number, so correct or drop that row";

fn looks_like_classes(column: &Column, context: Context) -> Result<bool> {
    if !matches!(column.kind, Kind::Number) {
        return Ok(!matches!(column.kind, Kind::Instant { .. }));
    }
    // A participant stops counting once it has seen too many.
    let mut distinct: Vec<f64> = Vec::new();
    for label in column.to_vec() {
        if distinct.len() as f64 <= MOST_INFERRED_CLASSES && !label.is_nan() && !distinct.contains(&label) {
            distinct.push(label);
        }
    }
    let mut distinct = context.grid.across_rows.gather(distinct)?.concat();
    distinct.sort_by(f64::total_cmp);
    distinct.dedup();
    let consecutive = distinct.array_windows().all(|[a, b]| b - a == 1.0)
        && distinct.first().is_some_and(|first| [0.0, 1.0].contains(first));
    let few = distinct.len() == 2 || (consecutive && (3.0..=MOST_INFERRED_CLASSES).contains(&(distinct.len() as f64)));
    Ok(few && distinct.iter().all(|label| label.fract() == 0.0))
}

fn task(job: &Job, context: Context) -> Result<Task> {
    let implied = job.params.objective.as_deref().map(|name| match name {
        "log_loss" => Task::Classification,
        "lambdarank" => Task::Ranking,
        _ => Task::Regression,
    });
    let task = match job.task.or(implied).or(job.init.as_deref().map(Task::of)) {
        Some(task) => task,
        None if job.examples.query.is_some() => Task::Ranking,
        None if job.threshold.is_some() || job.positive_class.is_some() => Task::Classification,
        None => {
            let mut all = true;
            for column in &job.examples.targets {
                all &= looks_like_classes(column, context)?;
            }
            if all { Task::Classification } else { Task::Regression }
        }
    };
    let noun = format!("{task:?}").to_lowercase();
    if implied.is_some_and(|implied| implied != task) {
        return Err(unusable(
            "objective",
            format!("is not one for {noun}: leave it unset, or use the estimator for it"),
        ));
    }
    let extras = [
        ("positive_class", job.positive_class.is_some(), Task::Classification),
        ("threshold", job.threshold.is_some(), Task::Classification),
        ("class_weight", job.params.class_weight.is_some(), Task::Classification),
        ("query", job.examples.query.is_some(), Task::Ranking),
    ];
    match extras.into_iter().find(|&(_, given, needs)| given && needs != task) {
        Some((name, ..)) => Err(unusable(name, format!("has no meaning in {noun}: leave it out"))),
        None => Ok(task),
    }
}

/// Whether the user's word names this class. Booleans and numbers have several spellings.
pub(super) fn names_class(word: &str, class: &str, classes: &Classes) -> bool {
    let number = |text: &str| text.to_lowercase().parse::<bool>().map(f64::from).or(text.parse()).ok();
    word == class || (!matches!(classes, Classes::Text(_)) && number(word) == number(class))
}

fn classes(column: &Column, positive: Option<&str>, shard: &Shard, context: Context) -> Result<Classes> {
    let raw = Column { kind: Kind::Number, ..column.clone() };
    let advice = "a class must be text, a boolean or a whole number under 2^63; \
                  continuous labels need regression, or a threshold";
    let (rows, is_whole) =
        ((shard, context.team), |cell: f64| cell as i64 as f64 == cell && cell.abs() < i64::MAX as f64);
    if let Err(error) = checked("target", &raw, InputKind::Number, rows, is_whole, advice) {
        return require_labels(column, rows).and(Err(error));
    }
    let (title, levels) = (title("target", column), levels_of(column, context)?);
    let classes = match &column.kind {
        _ if levels.len() < 2 => {
            return Err(TrainError::Input(format!("{title} has only 1 class: a classifier needs two or more")));
        }
        Kind::Boolean => Classes::Boolean,
        Kind::Text(_) => Classes::Text(levels),
        _ => {
            let mut labels: Vec<i64> = levels.iter().filter_map(|level| level.parse().ok()).collect();
            labels.sort_unstable();
            Classes::Integer(labels)
        }
    };
    let (names, count) = (classes.names(), classes.count());
    let Some(positive) = positive else {
        let many =
            format!("{title} has {count} classes, and the limit is {MOST_CLASSES}: group them, or use regression");
        return if count > MOST_CLASSES { Err(TrainError::Input(many)) } else { Ok(classes) };
    };
    let at = names.iter().position(|name| names_class(positive, name, &classes));
    let at = at.ok_or_else(|| {
        unusable(
            "positive_class",
            format!("is {positive:?}, which {title} never has: use one of {:?}", &names[..count.min(20)]),
        )
    })?;
    Ok(match classes {
        _ if count > 2 => Classes::Text(vec![rest_of(&names[at]), names[at].clone()]),
        _ if at == 1 => classes,
        Classes::Integer(labels) => Classes::Integer(vec![labels[1], labels[0]]),
        _ => Classes::Text(vec![names[1].clone(), names[0].clone()]),
    })
}

/// The labels' median absolute deviation, or failing that their largest.
fn spread(column: &Column, shard: &Shard, context: Context) -> Result<f64> {
    let labels = checked("target", column, InputKind::Number, (shard, context.team), f64::is_finite, FINITE)?;
    let median = order_statistics(labels.clone(), &[0.5], context.grid.across_rows)?[0];
    let deviations = labels.into_iter().map(|label| (label - median).abs()).collect();
    let sizes = order_statistics(deviations, &[0.5, 0.9, 1.0], context.grid.across_rows)?;
    Ok(sizes.into_iter().find(|&size| size > 0.0).unwrap_or(1.0))
}

fn objective(job: &Job, task: Task, shard: &Shard, context: Context) -> Result<Objective> {
    let params = &job.params;
    let objective = match (params.objective.as_deref(), &job.init, task) {
        (Some(_), ..) if job.custom_objective.is_some() => {
            return Err(unusable("objective", "is both a name and a function: give one"));
        }
        _ if job.custom_objective.is_some() => Objective::Custom,
        (None, Some(init), _) if init.objective != Objective::Custom => init.objective.clone(),
        (Some("huber"), Some(init), _) if params.huber_delta.is_none() && init.objective.name() == "huber" => {
            init.objective.clone()
        }
        (_, _, Task::Classification) => Objective::LogLoss,
        (_, _, Task::Ranking) => Objective::LambdaRank,
        (Some("absolute_error"), ..) => Objective::AbsoluteError,
        (Some("huber"), ..) => Objective::Huber {
            delta: params.huber_delta.map_or_else(|| spread(&job.examples.targets[0], shard, context), Ok)?,
        },
        (Some("quantile"), ..) => Objective::Quantile(params.quantiles.clone().unwrap_or(vec![0.5])),
        (Some("poisson"), ..) => Objective::Poisson,
        (Some("gamma"), ..) => Objective::Gamma,
        (Some("tweedie"), ..) => Objective::Tweedie { power: params.tweedie_variance_power.unwrap_or(1.5) },
        _ => Objective::SquaredError,
    };
    let settings = [
        ("quantiles", params.quantiles.is_some(), "quantile"),
        ("huber_delta", params.huber_delta.is_some(), "huber"),
        ("tweedie_variance_power", params.tweedie_variance_power.is_some(), "tweedie"),
    ];
    if let Some((name, _, owner)) =
        settings.into_iter().find(|&(_, given, owner)| given && params.objective.as_deref() != Some(owner))
    {
        return Err(unusable(name, format!("has no effect unless objective is {owner}: set that, or leave it out")));
    }
    if params.quantiles.as_ref().is_some_and(|quantiles| quantiles.is_empty() || !quantiles.is_sorted_by(|a, b| a < b))
    {
        return Err(unusable("quantiles", "must be one or more, in ascending order with none repeated"));
    }
    Ok(objective)
}

/// The task, the targets and the objective of a job.
pub(crate) fn understand(job: &Job, shard: &Shard, context: Context) -> Result<(Task, Vec<Target>, Objective)> {
    super::packed::require_exact_roles(&job.examples)?;
    let columns = &job.examples.targets;
    if columns.is_empty() {
        return Err(TrainError::Input("there is no target: name the column to predict".into()));
    }
    if job.threshold.is_some_and(|threshold| !threshold.is_finite() || job.positive_class.is_some()) {
        return Err(unusable("threshold", "must be finite, and cannot go with positive_class"));
    }
    require_rows(shard)?;
    let task = task(job, context)?;
    let objective = objective(job, task, shard, context)?;
    if let Some(init) = &job.init {
        if init.objective != objective || Task::of(init) == Task::Classification && task != Task::Classification {
            return Err(unusable(
                "objective",
                format!("must be that of the model to continue from, {:?}", init.objective),
            ));
        }
        return Ok((task, init.targets.clone(), objective));
    }
    let target = |column: &Column| {
        let classes = match (task, job.threshold) {
            (_, Some(threshold)) => {
                let labels =
                    checked("target", column, InputKind::Number, (shard, context.team), f64::is_finite, FINITE)?;
                let sides = labels.iter().fold(0u8, |sides, &label| sides | 1 << u8::from(label > threshold));
                if context.grid.across_rows.reduce(sides, |a, b| a | b)? != 0b11 {
                    return Err(unusable(
                        "threshold",
                        format!("leaves only 1 class: choose one within the range of {}", title("target", column)),
                    ));
                }
                Some(Classes::Boolean)
            }
            (Task::Classification, _) => Some(classes(column, job.positive_class.as_deref(), shard, context)?),
            _ => None,
        };
        if columns.len() > 1 && (task == Task::Ranking || classes.as_ref().is_some_and(|classes| classes.count() > 2)) {
            let title = title("target", column);
            return Err(TrainError::Input(format!(
                "several targets must be numbers or have two classes each: train on {title} alone"
            )));
        }
        Ok(Target { name: column.name.clone(), classes, threshold: job.threshold })
    };
    Ok((task, columns.iter().map(target).collect::<Result<_>>()?, objective))
}
