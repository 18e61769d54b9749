//! The literal figures are scikit-learn 1.10's, unless they are written as arithmetic.

use lodgepole_group::Solo;
use lodgepole_kernels::Backend;
use lodgepole_metrics::Metric::{self, *};
use lodgepole_metrics::{Scored, confusion};
use lodgepole_model::sigmoid;

use crate::{in_group, uniform};

const WEIGHTS: [f64; 8] = [1.0, 0.5, 2.0, 3.0, 0.25, 1.0, 4.0, 1.5];
const YES: [f64; 8] = [0.0, 1.0, 1.0, 0.0, 1.0, 0.0, 0.0, 1.0];
const CHANCES: [f64; 8] = [0.1, 0.8, 0.4, 0.4, 0.95, 0.6, 0.02, 0.7];
const CLASSES: [f64; 8] = [0.0, 2.0, 1.0, 1.0, 0.0, 2.0, 2.0, 0.0];
const SHARES: [f64; 24] = [
    0.7, 0.2, 0.1, 0.1, 0.3, 0.6, 0.3, 0.3, 0.4, 0.2, 0.5, 0.3, 0.3, 0.6, 0.1, 0.25, 0.25, 0.5, 0.5, 0.2, 0.3, 0.4,
    0.4, 0.2,
];
const AMOUNTS: [f64; 8] = [3.0, 0.5, 2.0, 7.0, 1.0, 4.5, 0.25, 10.0];
const FITTED: [f64; 8] = [2.5, 1.0, 2.0, 4.0, 1.5, 6.0, 0.5, 7.5];
const OF_CLASSES: [Metric; 4] = [LogLoss, Auc, AveragePrecision, Accuracy];

fn scored<'a>(labels: &'a [f64], predictions: &'a [f64]) -> Scored<'a> {
    let width = (predictions.len() / labels.len().max(1)).max(1);
    Scored { labels, predictions, targets: 1, width, weights: None, queries: &[] }
}

fn weighted(scored: Scored) -> Scored {
    Scored { weights: Some(&WEIGHTS), ..scored }
}

fn both(metric: &Metric, scored: Scored) -> [f64; 2] {
    let backend = Backend::available()[0];
    [metric.exact(&scored, backend), metric.value(&scored, &Solo, backend).unwrap()]
}

#[track_caller]
fn check<const N: usize>(scored: Scored, metrics: [Metric; N], expected: [f64; N]) {
    for (metric, expected) in metrics.iter().zip(expected) {
        for found in both(metric, scored) {
            let agree = (found - expected).abs() < 1e-12 || found.is_nan() && expected.is_nan();
            assert!(agree, "{metric:?} is {found}, not {expected}");
        }
    }
}

#[test]
fn classification_agrees_with_scikit_learn() {
    let (two, three) = (scored(&YES, &CHANCES), scored(&CLASSES, &SHARES));
    check(two, OF_CLASSES, [0.3875102625162674, 0.90625, 0.9166666666666666, 0.75]);
    check(three, OF_CLASSES, [0.8477505092095721, 0.8138888888888888, 0.6907407407407407, 0.625]);
    check(weighted(two), OF_CLASSES, [0.3869379567555044, 0.869281045751634, 0.7718360071301248, 0.7735849056603774]);
    check(weighted(three), OF_CLASSES, [0.9270900077667805, 0.7684401619885491, 0.695128626163109, 0.5283018867924528]);
    let labels = Scored { targets: 2, width: 2, ..scored(&YES, &SHARES[8..16]) };
    check(labels, OF_CLASSES, [0.8477505092095721, 0.375, 0.625, 0.375]);
    assert_eq!(confusion(&three), [[2, 1, 0], [0, 1, 1], [1, 0, 2]]);
    assert_eq!(confusion(&two), [[3, 1], [1, 3]]);
}

#[test]
fn regression_agrees_with_scikit_learn() {
    let metrics = [Rmse, Mae, R2, Pinball(vec![0.8]), PoissonDeviance, GammaDeviance, TweedieDeviance(1.3)];
    let one = scored(&AMOUNTS, &FITTED);
    check(
        one,
        metrics.clone(),
        [
            1.5129648046137756,
            1.09375,
            0.7814859699822877,
            0.66875,
            0.4678002727216232,
            0.1874555311246694,
            0.320414538265791,
        ],
    );
    check(
        weighted(one),
        metrics,
        [
            1.722492708859887,
            1.2169811320754718,
            0.7441715908218862,
            0.8433962264150944,
            0.6002653169875418,
            0.23882042254903377,
            0.40447968883471097,
        ],
    );
    check(Scored { targets: 2, width: 2, ..one }, [Rmse, Mae, R2], [1.2407687216470449, 1.09375, 0.7515557638238051]);
    check(scored(&CLASSES, &FITTED), [PoissonDeviance, TweedieDeviance(1.3)], [4.220554241085904, 3.7037520255614598]);
    check(scored(&AMOUNTS[..4], &FITTED), [Pinball(vec![0.1, 0.7])], [0.7375]);
    check(scored(&[0.0, 0.0], &[1.0, -5.0]), [Huber(2.0)], [(0.5 + 2.0 * 4.0) / 2.0]);
}

#[test]
fn each_of_several_targets_has_its_own_quantiles() {
    let (labels, predictions) = ([1.0, 10.0, 2.0, 20.0], [0.0, 3.0, 6.0, 12.0, 1.0, 4.0, 16.0, 22.0]);
    let two = Scored { targets: 2, width: 4, ..scored(&labels, &predictions) };
    check(two, [Pinball(vec![0.1, 0.9])], [(0.1 + 0.2 + 0.4 + 0.2) / 4.0]);
}

#[test]
fn ranking_agrees_with_scikit_learn() {
    let grades = [0.0, 2.0, 1.0, 1.0, 0.0, 3.0, 1.5, 0.0];
    let queries = weighted(Scored { queries: &[0, 4, 8], ..scored(&grades, &CHANCES) });
    check(
        queries,
        [Ndcg(None), Ndcg(Some(2)), Map(None)],
        [0.7584447246696884, 0.49056603773584906, 0.7028301886792453],
    );
    // Two empty or irrelevant queries, and then a tie that the cutoff divides.
    let tied = Scored { queries: &[0, 0, 1, 4], ..scored(&[0.0, 1.0, 1.0, 0.0], &[9.0, 2.0, 0.0, -0.0]) };
    check(tied, [Map(Some(1)), Map(Some(2)), Ndcg(Some(1))], [1.0, (1.0 + 0.5 * 1.5 / 2.0) / 2.0, 1.0]);
}

#[test]
fn what_is_undefined_is_nan() {
    let nan = f64::NAN;
    check(scored(&[], &[]), [LogLoss, Auc, Rmse, R2, Ndcg(None)], [nan; 5]);
    check(scored(&[0.0; 8], &CHANCES), [Auc, AveragePrecision, GammaDeviance], [nan; 3]);
    check(weighted(scored(&[0.1; 8], &CHANCES)), [R2], [nan]);
    check(scored(&[0.0, 1.0], &[0.5, -2.0]), [LogLoss, PoissonDeviance, TweedieDeviance(1.5)], [nan; 3]);
    let broken = Scored { queries: &[0, 2], ..scored(&[0.0, 1.0], &[0.5, f64::NAN]) };
    check(broken, [LogLoss, Auc, Accuracy, Huber(1.0), Ndcg(None)], [nan; 5]);
    check(Scored { weights: Some(&[1.0, 0.0]), ..broken }, [Mae], [0.5]);
    check(scored(&CLASSES[..2], &SHARES[..6]), [Auc], [1.0]);
}

#[test]
fn the_histogram_resolves_rare_classes_and_first_rounds() {
    for (centre, spread) in [(0.0, 8.0), (-14.0, 4.0), (14.0, 4.0), (-1.0, 1e-4), (0.0, 60.0)] {
        let mut draw = uniform(1);
        let merits: Vec<_> = (0..20_000).map(|_| draw()).collect();
        let labels: Vec<_> = merits.iter().map(|merit| f64::from(draw() < 0.05 * merit.powi(4))).collect();
        let chances: Vec<_> = merits.iter().map(|merit| sigmoid(centre + spread * (merit - 0.5))).collect();
        for (metric, tolerance) in [(Auc, 1e-4), (AveragePrecision, 2e-3)] {
            let [exact, binned] = both(&metric, scored(&labels, &chances));
            assert!((exact - binned).abs() < tolerance, "{metric:?} about {centre}: {exact} and {binned}");
        }
    }
}

#[test]
fn every_group_and_back_end_gives_the_same_bits() {
    let mut metrics = vec![Rmse, Mae, R2, Huber(0.3), Pinball(vec![0.1, 0.5, 0.7]), Ndcg(Some(3)), Map(None)];
    metrics.extend(OF_CLASSES.into_iter().chain([PoissonDeviance, GammaDeviance, TweedieDeviance(1.4)]));
    let mut draw = uniform(2);
    let weights: Vec<_> = (0..700).map(|_| (30.0 * draw() - 20.0).exp()).collect();
    for (targets, width, weights) in [(1, 1, None), (1, 1, Some(&weights)), (2, 2, None), (1, 3, Some(&weights))] {
        let classes: Vec<_> =
            (0..700 * targets).map(|_| (draw() * f64::max(2.0, width as f64 / targets as f64)).floor()).collect();
        let predictions: Vec<_> = (0..700 * width).map(|_| draw()).collect();
        for metric in &metrics {
            let labels: Vec<_> = classes.iter().map(|class| class + f64::from(*metric == GammaDeviance)).collect();
            let mut found = Vec::new();
            for backend in Backend::available() {
                for cuts in [&[0, 700][..], &[0, 10, 700], &[0, 0, 330, 600, 700]] {
                    found.extend(in_group(cuts, |rows, group| {
                        let queries: Vec<_> = (0..=rows.len()).step_by(10).collect();
                        let labels = &labels[rows.start * targets..rows.end * targets];
                        let predictions = &predictions[rows.start * width..rows.end * width];
                        let weights = weights.map(|all| &all[rows]);
                        let scored = Scored { labels, predictions, targets, width, weights, queries: &queries };
                        metric.value(&scored, group, backend).unwrap()
                    }));
                }
            }
            assert!(found.iter().all(|value| *value == found[0]), "{metric:?}: {found:?}");
        }
    }
}
