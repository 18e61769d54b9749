use lodgepole_group::Solo;
use lodgepole_kernels::Team;
use lodgepole_metrics::{Sample, order_statistics, quantiles};

use crate::{in_group, uniform};

const CUTS: [&[usize]; 3] = [&[0, 300], &[0, 7, 300], &[0, 100, 100, 299, 300]];

/// Sorts the values, each repeated as often as its weight.
fn plain(mut values: Vec<f64>, q: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    let share = q * values.len() as f64;
    let at = |place: f64| values[(place as usize).clamp(1, values.len()) - 1];
    match share.fract() {
        _ if values.is_empty() => f64::NAN,
        0.0 => (at(share) + at(share + 1.0)) / 2.0,
        _ => at(share.ceil()),
    }
}

fn bits(values: Vec<f64>) -> Vec<u64> {
    values.into_iter().map(f64::to_bits).collect()
}

#[test]
fn quantiles_match_sorting_in_every_group() {
    for seed in 0..8 {
        let mut draw = uniform(seed);
        let mut row = || {
            let value = 8.0 * draw() - 4.0;
            let weight = if seed % 2 == 0 { 1 } else { (4.0 * draw()) as u32 };
            ((draw().powi(6) * 12.0) as usize, if seed < 4 { value } else { value.round() }, weight)
        };
        let rows: Vec<_> = (0..300).map(|_| row()).collect();
        for q in [0.0, 0.1, 0.25, 0.5, 0.93, 1.0] {
            let repeated =
                |set| rows.iter().filter(move |row| row.0 == set).flat_map(|row| vec![row.1; row.2 as usize]);
            let expected = bits((0..13).map(|set| plain(repeated(set).collect(), q)).collect());
            for cuts in CUTS {
                in_group(cuts, |held, group| {
                    let sample = |set| {
                        let members = rows[held.clone()].iter().filter(|row| row.0 == set);
                        let (values, weights): (_, Vec<_>) = members.map(|row| (row.1, row.2)).unzip();
                        Sample { values, weights: weights.iter().any(|&weight| weight != 1).then_some(weights) }
                    };
                    let team = Team::new(1 + seed as usize % 3);
                    assert_eq!(bits(quantiles((0..13).map(sample).collect(), q, group, &team).unwrap()), expected);
                });
            }
        }
    }
}

#[test]
fn order_statistics_match_sorting_in_every_group() {
    let mut draw = uniform(3);
    let values: Vec<_> = (0..300).map(|_| (draw() - 0.5).powi(9)).collect();
    let mut sorted = values.clone();
    sorted.sort_by(f64::total_cmp);
    let shares: Vec<_> = (0..=401).map(|step| f64::from(step) / 401.0).collect();
    let expected: Vec<_> = shares.iter().map(|share| sorted[(share * 299.0).round() as usize]).collect();
    for cuts in CUTS {
        for found in in_group(cuts, |rows, group| order_statistics(values[rows].to_vec(), &shares, group)) {
            assert_eq!(found.unwrap(), expected);
        }
    }
    assert!(order_statistics(Vec::new(), &[0.5], &Solo).unwrap()[0].is_nan());
}
