use lodgepole_metrics::Metric::{self, *};
use lodgepole_metrics::Problem;
use lodgepole_model::Objective;

fn problem(objective: &Objective) -> Problem<'_> {
    let (classification, ranking) = (*objective == Objective::LogLoss, *objective == Objective::LambdaRank);
    Problem { objective, classification, ranking }
}

#[test]
fn fitting_metrics_start_with_the_loss_and_parse_back() {
    for (objective, expected) in [
        (Objective::LogLoss, vec![LogLoss, Auc, AveragePrecision, Accuracy]),
        (Objective::LambdaRank, vec![Ndcg(Some(10)), Ndcg(None), Map(None)]),
        (Objective::Custom, vec![Rmse, Mae, R2]),
        (Objective::AbsoluteError, vec![Mae, Rmse, R2]),
        (Objective::Huber { delta: 3.0 }, vec![Huber(3.0), Rmse, Mae, R2]),
        (Objective::Tweedie { power: 1.2 }, vec![TweedieDeviance(1.2), Rmse, Mae, R2]),
        (Objective::Quantile(vec![0.1, 0.9]), vec![Pinball(vec![0.1, 0.9])]),
    ] {
        assert_eq!(Metric::fitting(&problem(&objective)), expected);
        for metric in expected {
            assert_eq!(Metric::parse(&metric.name(), &problem(&objective)), Ok(metric));
        }
    }
}

#[test]
fn a_refusal_gives_the_cause_and_the_choices() {
    for (objective, name, cause, choice) in [
        (Objective::LogLoss, "mlogloss", "use log_loss", "accuracy"),
        (Objective::LogLoss, "AUC", "use auc", "accuracy"),
        (Objective::LogLoss, "auc@3", "takes nothing", "accuracy"),
        (Objective::SquaredError, "aucpr", "is for classification", "rmse"),
        (Objective::SquaredError, "", "unknown", "rmse"),
        (Objective::LambdaRank, "ndcg@0", "as in ndcg@10", "map@K"),
        (Objective::Quantile(vec![0.1, 0.9]), "rmse", "several quantiles", "are: pinball"),
    ] {
        let message = Metric::parse(name, &problem(&objective)).unwrap_err();
        assert!(message.contains(cause) && message.contains(choice), "{message}");
    }
}
