//! A plain, slow learner in `f64`: best-first trees, with every threshold of every feature tried.

/// A row's features, which are whole numbers below [`VALUES`], so that binning plays no part in a comparison.
pub type Row = [usize; 4];
pub const VALUES: usize = 32;

pub struct Settings {
    pub rounds: usize,
    pub rate: f64,
    pub leaves: usize,
    pub min_rows: usize,
    pub min_hessian: f64,
    pub lambda: f64,
    pub cap: f64,
}

struct Leaf {
    training: Vec<usize>,
    test: Vec<usize>,
    /// The gain, the feature and the highest value that goes left.
    best: Option<(f64, usize, usize)>,
}

fn leaf(training: Vec<usize>, test: Vec<usize>, x: &[Row], pairs: &[(f64, f64)], settings: &Settings) -> Leaf {
    let score = |[gradient, hessian, _]: [f64; 3]| {
        let value = (-gradient / (hessian + settings.lambda)).clamp(-settings.cap, settings.cap);
        -value * (2.0 * gradient + (hessian + settings.lambda) * value)
    };
    let sum = |cells: &[[f64; 3]]| [0, 1, 2].map(|part| cells.iter().map(|cell| cell[part]).sum::<f64>());
    let mut best = None;
    for feature in 0..x[0].len() {
        let mut cells = [[0.0; 3]; VALUES];
        for &row in &training {
            let cell = &mut cells[x[row][feature]];
            *cell = [cell[0] + pairs[row].0, cell[1] + pairs[row].1, cell[2] + 1.0];
        }
        for value in 0..VALUES - 1 {
            let sides = [sum(&cells[..=value]), sum(&cells[value + 1..])];
            let gain = score(sides[0]) + score(sides[1]) - score(sum(&sides));
            let allowed =
                sides.iter().all(|side| side[2] >= settings.min_rows as f64 && side[1] >= settings.min_hessian);
            if allowed && gain > best.map_or(0.0, |(gain, _, _)| gain) {
                best = Some((gain, feature, value));
            }
        }
    }
    Leaf { training, test, best }
}

/// The margins of the rows from `training` on, after learning from those before.
pub fn margins(
    x: &[Row],
    training: usize,
    base: f64,
    derivatives: impl Fn(usize, f64) -> (f64, f64),
    settings: &Settings,
) -> Vec<f64> {
    let mut margins = vec![base; x.len()];
    for _ in 0..settings.rounds {
        let pairs: Vec<_> = (0..training).map(|row| derivatives(row, margins[row])).collect();
        let mut leaves = vec![leaf((0..training).collect(), (training..x.len()).collect(), x, &pairs, settings)];
        while leaves.len() < settings.leaves {
            let splits = leaves.iter().enumerate().filter_map(|(at, leaf)| Some((leaf.best?, at)));
            let Some(((_, feature, value), at)) = splits.max_by(|a, b| a.0.0.total_cmp(&b.0.0)) else { break };
            let parent = leaves.swap_remove(at);
            let [training, test] =
                [parent.training, parent.test].map(|rows| rows.into_iter().partition(|&row| x[row][feature] <= value));
            leaves
                .extend([leaf(training.0, test.0, x, &pairs, settings), leaf(training.1, test.1, x, &pairs, settings)]);
        }
        for leaf in leaves {
            let (gradient, hessian) =
                leaf.training.iter().fold((0.0, 0.0), |sum, &row| (sum.0 + pairs[row].0, sum.1 + pairs[row].1));
            let step = settings.rate * (-gradient / (hessian + settings.lambda)).clamp(-settings.cap, settings.cap);
            leaf.training.iter().chain(&leaf.test).for_each(|&row| margins[row] += step);
        }
    }
    margins.split_off(training)
}
