//! What metrics are called, and which of them fit a task.

use lodgepole_model::Objective;

use crate::Metric;

/// What a model is for.
#[derive(Clone, Copy, Debug)]
pub struct Problem<'a> {
    /// The loss that it minimises.
    pub objective: &'a Objective,
    /// Whether its labels are classes.
    pub classification: bool,
    /// Whether it orders the rows of queries.
    pub ranking: bool,
}

/// Our names, each with those that other libraries give to the same metric or to its nearest kin.
const FOREIGN: [(&str, &[&str]); 13] = [
    ("log_loss", &["logloss", "mlogloss", "binary_logloss", "multi_logloss", "cross_entropy", "neg_log_loss"]),
    ("auc", &["roc_auc", "roc_auc_ovr", "auc_mu", "auroc"]),
    ("average_precision", &["aucpr", "prauc", "pr_auc"]),
    ("accuracy", &["error", "merror", "binary_error", "multi_error", "acc"]),
    ("rmse", &["l2", "mse", "l2_root", "squared_error", "mean_squared_error", "root_mean_squared_error"]),
    ("mae", &["l1", "absolute_error", "mean_absolute_error"]),
    ("r2", &["r2_score"]),
    ("pinball", &["quantile", "mean_pinball_loss"]),
    ("poisson_deviance", &["poisson", "poisson-nloglik", "mean_poisson_deviance"]),
    ("gamma_deviance", &["gamma", "gamma-deviance", "gamma-nloglik", "mean_gamma_deviance"]),
    ("tweedie_deviance", &["tweedie", "tweedie-nloglik", "mean_tweedie_deviance"]),
    ("ndcg", &["lambdarank", "ndcg_score"]),
    ("map", &["mean_average_precision"]),
];

#[derive(Clone, Copy, PartialEq)]
enum Task {
    Classification,
    Regression,
    Quantiles,
    Ranking,
}

impl Task {
    fn name(self) -> &'static str {
        match self {
            Self::Classification => "classification",
            Self::Regression => "regression with one prediction for each target",
            Self::Quantiles => "regression on several quantiles",
            Self::Ranking => "ranking",
        }
    }

    /// The metrics that can judge this task. They take their settings from the objective, if it has them.
    fn metrics(self, objective: &Objective) -> Vec<Metric> {
        use Metric::*;
        let pinball = Pinball(if let Objective::Quantile(all) = objective { all.clone() } else { vec![0.5] });
        let huber = Huber(if let Objective::Huber { delta } = objective { *delta } else { 1.0 });
        let tweedie = TweedieDeviance(if let Objective::Tweedie { power } = objective { *power } else { 1.5 });
        match self {
            Self::Classification => vec![LogLoss, Auc, AveragePrecision, Accuracy],
            Self::Regression => vec![Rmse, Mae, R2, huber, pinball, PoissonDeviance, GammaDeviance, tweedie],
            Self::Quantiles => vec![pinball],
            Self::Ranking => vec![Ndcg(None), Map(None)],
        }
    }
}

impl Problem<'_> {
    fn task(&self) -> Task {
        match self.objective {
            _ if self.ranking => Task::Ranking,
            _ if self.classification => Task::Classification,
            Objective::Quantile(quantiles) if quantiles.len() > 1 => Task::Quantiles,
            _ => Task::Regression,
        }
    }
}

impl Metric {
    /// The metric of this name, if it fits the problem.
    ///
    /// `huber`, `pinball` and `tweedie_deviance` take the objective's settings. Under other objectives they use
    /// a delta of 1, the median, and a power of 1.5.
    pub fn parse(name: &str, problem: &Problem) -> Result<Metric, String> {
        let (stem, cutoff) = name.split_once('@').map_or((name, None), |(stem, cutoff)| (stem, Some(cutoff)));
        let find = |task: Task, stem: &str| task.metrics(problem.objective).into_iter().find(|it| it.name() == stem);
        let task = problem.task();
        let rows = cutoff.and_then(|cutoff| cutoff.parse().ok()).filter(|&rows: &usize| rows > 0);
        let fault = match (find(task, stem), cutoff, rows) {
            (Some(metric), None, _) => return Ok(metric),
            (Some(Self::Ndcg(_)), _, Some(_)) => return Ok(Self::Ndcg(rows)),
            (Some(Self::Map(_)), _, Some(_)) => return Ok(Self::Map(rows)),
            (Some(Self::Ndcg(_) | Self::Map(_)), ..) => format!("needs 1 or more rows after the @, as in {stem}@10"),
            (Some(_), ..) => "takes nothing after its name".into(),
            (None, ..) => {
                let lower = stem.to_lowercase();
                let foreign = FOREIGN.iter().find(|(_, theirs)| theirs.contains(&lower.as_str()));
                let ours = foreign.map_or(lower.as_str(), |(ours, _)| ours);
                let mut homes = [task, Task::Classification, Task::Regression, Task::Ranking].into_iter();
                match homes.find(|&home| find(home, ours).is_some()) {
                    Some(home) if home == task => format!("is not a name used here: use {ours}"),
                    Some(home) => format!("is for {}, and this is {}", home.name(), task.name()),
                    None => "is unknown".into(),
                }
            }
        };
        let mut fit: Vec<_> = task.metrics(problem.objective).iter().map(Self::name).collect();
        if task == Task::Ranking {
            fit.extend(["ndcg@K".into(), "map@K".into()]);
        }
        Err(format!("the metric {name:?} {fault}. The metrics that fit are: {}", fit.join(", ")))
    }

    /// The name that [`Self::parse`] reads.
    pub fn name(&self) -> String {
        let name = match self {
            Self::LogLoss => "log_loss",
            Self::Auc => "auc",
            Self::AveragePrecision => "average_precision",
            Self::Accuracy => "accuracy",
            Self::Rmse => "rmse",
            Self::Mae => "mae",
            Self::R2 => "r2",
            Self::Huber(_) => "huber",
            Self::Pinball(_) => "pinball",
            Self::PoissonDeviance => "poisson_deviance",
            Self::GammaDeviance => "gamma_deviance",
            Self::TweedieDeviance(_) => "tweedie_deviance",
            Self::Ndcg(_) => "ndcg",
            Self::Map(_) => "map",
        };
        match self {
            Self::Ndcg(Some(rows)) | Self::Map(Some(rows)) => format!("{name}@{rows}"),
            _ => name.into(),
        }
    }

    /// The metric nearest to what training minimises, and so the default for stopping.
    pub fn loss_of(problem: &Problem) -> Metric {
        match (problem.task(), problem.objective) {
            (Task::Ranking, _) => Self::Ndcg(Some(10)),
            (Task::Classification, _) => Self::LogLoss,
            (_, Objective::AbsoluteError) => Self::Mae,
            (_, Objective::Huber { delta }) => Self::Huber(*delta),
            (_, Objective::Quantile(quantiles)) => Self::Pinball(quantiles.clone()),
            (_, Objective::Poisson) => Self::PoissonDeviance,
            (_, Objective::Gamma) => Self::GammaDeviance,
            (_, Objective::Tweedie { power }) => Self::TweedieDeviance(*power),
            (_, Objective::SquaredError | Objective::LogLoss | Objective::LambdaRank | Objective::Custom) => Self::Rmse,
        }
    }

    /// The metrics worth reporting unasked, the loss first.
    pub fn fitting(problem: &Problem) -> Vec<Metric> {
        let loss = Self::loss_of(problem);
        let mut metrics = match problem.task() {
            // The other metrics of regression assume something of the labels or of the aim.
            Task::Regression => vec![Self::Rmse, Self::Mae, Self::R2],
            task => task.metrics(problem.objective),
        };
        metrics.retain(|metric| *metric != loss);
        metrics.insert(0, loss);
        metrics
    }
}
