use lodgepole_kernels::Backend;
use lodgepole_metrics::LambdaRank;

use crate::uniform;

/// One pair at a time, in double precision.
fn plain(grades: &[f64], margins: &[f64]) -> Vec<[f64; 2]> {
    let gain = |row: usize| grades[row].exp2() - 1.0;
    let discount = |position: usize| 1.0 / (position as f64 + 2.0).log2();
    let descending = |values: &[f64]| {
        let mut rows: Vec<_> = (0..values.len()).collect();
        rows.sort_by(|&a, &b| values[b].partial_cmp(&values[a]).unwrap());
        rows.into_iter().enumerate().collect::<Vec<_>>()
    };
    let best: f64 = descending(grades).iter().take(30).map(|&(position, row)| gain(row) * discount(position)).sum();
    let ranking = descending(margins);
    let level = margins.iter().all(|&margin| margin == margins[0]);
    let (mut out, mut force) = (vec![[0.0; 2]; grades.len()], 0.0);
    for &(above, a) in ranking.iter().take(30) {
        for &(below, b) in ranking[above + 1..].iter().filter(|(_, b)| grades[a] != grades[*b]) {
            let (better, worse) = if grades[a] > grades[b] { (a, b) } else { (b, a) };
            let lead = margins[better] - margins[worse];
            let change = (gain(better) - gain(worse)) * (discount(above) - discount(below)) / best;
            let pull = change / if level { 1.0 } else { 0.01 + lead.abs() } / (1.0 + lead.exp());
            for (row, gradient) in [(better, -pull), (worse, pull)] {
                out[row] = [out[row][0] + gradient, out[row][1] + pull / (1.0 + (-lead).exp())];
            }
            force += 2.0 * pull;
        }
    }
    let scale = if force > 0.0 { force.ln_1p() / force / 2f64.ln() } else { 1.0 };
    out.iter().map(|row| row.map(|sum| sum * scale)).collect()
}

#[test]
fn derivatives_match_a_plain_twin_with_the_same_bits_on_every_back_end() {
    let (mut draw, mut ranker) = (uniform(4), LambdaRank::default());
    for rows in [100, 0, 1, 2, 15, 16, 17, 400, 30, 31, 33, 192, 193] {
        for (spread, steps) in [(0.0, 1.0), (0.1, 1e9), (6.0, 1e9), (3.0, 4.0), (400.0, 1e9), (1e6, 1e9)] {
            for (top, parts) in [(0.0, 1.0), (0.6, 1.0), (4.0, 1.0), (31.0, 8.0)] {
                let grades: Vec<_> = (0..rows).map(|_| (draw() * top * parts).round() / parts).collect();
                let margins: Vec<_> = (0..rows).map(|_| ((draw() - 0.5) * steps).round() / steps * spread).collect();
                let expected = plain(&grades, &margins);
                let run = |backend| {
                    let mut out = vec![[f32::NAN; 2]; rows];
                    ranker.derivatives(backend, &grades, &margins, &mut out);
                    out
                };
                let found: Vec<_> = Backend::available().into_iter().map(run).collect();
                let tolerance = 1e-12 + 1e-4 * expected.iter().map(|row| row[0].abs()).fold(0.0, f64::max);
                for (at, expected) in expected.as_flattened().iter().enumerate() {
                    let value = found[0].as_flattened()[at];
                    assert!((f64::from(value) - expected).abs() < tolerance, "{rows}, {spread}: {value}, {expected}");
                    assert!(found.iter().all(|other| other.as_flattened()[at].to_bits() == value.to_bits()));
                }
            }
        }
    }
}

#[test]
fn wild_margins_give_finite_derivatives() {
    let margins = [f64::INFINITY, f64::NAN, -1e300, 0.0, f64::NEG_INFINITY];
    let mut out = [[f32::NAN; 2]; 5];
    LambdaRank::default().derivatives(Backend::available()[0], &[0.0, 31.0, 2.0, 1.0, 4.0], &margins, &mut out);
    assert!(out.iter().all(|[gradient, hessian]| gradient.is_finite() && hessian.is_finite() && *hessian >= 0.0));
}

/// The figures are read from a tree of LightGBM 4.7 that has a leaf for each row.
#[test]
fn derivatives_match_lightgbm() {
    let expected =
        [[0.6425, 0.26158], [-0.0533, 0.17845], [-0.01208, 0.02047], [-0.62253, 0.27278], [0.04541, 0.02898]];
    let (grades, margins) = ([0.0, 2.0, 1.0, 3.0, 0.0], [0.5, 0.25, -1.0, 0.125, -0.5]);
    let mut out = [[f32::NAN; 2]; 5];
    LambdaRank::default().derivatives(Backend::available()[0], &grades, &margins, &mut out);
    assert!(out.as_flattened().iter().zip(expected.as_flattened()).all(|(a, b)| (a - b).abs() < 1e-4), "{out:?}");
}
