//! Labels beside the predictions made for them.

use lodgepole_group::ExactSum;

/// One participant's rows, of which there may be none.
#[derive(Clone, Copy, Debug)]
pub struct Scored<'a> {
    /// Row-major, rows by `targets`. A class is its position, and for ranking a label is a grade of relevance.
    pub labels: &'a [f64],
    /// Row-major, rows by `width`, after the link.
    pub predictions: &'a [f64],
    /// How many labels a row has.
    pub targets: usize,
    /// How many predictions a row has: one for each target, which for two classes is the probability of the
    /// second; or one for each quantile of each target in turn; or one for each of a single target's three or more
    /// classes.
    pub width: usize,
    /// Each row's weight, or 1 for all.
    pub weights: Option<&'a [f64]>,
    /// For ranking, the boundaries `[0, ..., rows]` of this participant's queries. Otherwise empty.
    pub queries: &'a [usize],
}

impl Scored<'_> {
    pub(crate) fn rows(&self) -> usize {
        self.labels.len() / self.targets
    }

    /// Whether one label has several predictions: those of classes, or of quantiles.
    #[inline(always)]
    pub(crate) fn is_wide(&self) -> bool {
        self.width > self.targets
    }

    /// The label that goes with a column of predictions, and the prediction.
    #[inline(always)]
    pub(crate) fn pair(&self, row: usize, column: usize) -> (f64, f64) {
        let target = match (self.is_wide(), self.targets) {
            (false, _) => column,
            (true, 1) => 0,
            (true, targets) => column / (self.width / targets),
        };
        (self.labels[row * self.targets + target], self.predictions[row * self.width + column])
    }

    #[inline(always)]
    pub(crate) fn predictions_of(&self, row: usize) -> &[f64] {
        &self.predictions[row * self.width..][..self.width]
    }

    #[inline(always)]
    pub(crate) fn weight(&self, row: usize) -> f64 {
        self.weights.map_or(1.0, |weights| weights[row])
    }

    pub(crate) fn total_weight(&self) -> ExactSum {
        // Whole numbers of this size add without rounding, so the count can stand for its ones.
        self.weights.unwrap_or(&[self.rows() as f64]).iter().copied().collect()
    }
}

/// The most probable class, or the first of several. A lone probability is that of the second class.
#[inline(always)]
pub(crate) fn likeliest(probabilities: &[f64]) -> usize {
    match probabilities {
        [second] => usize::from(*second > 0.5),
        all => (1..all.len()).fold(0, |best, class| if all[class] > all[best] { class } else { best }),
    }
}

/// The number of rows by actual class and then by predicted class, for one target. Weights play no part, and a
/// row whose label is none of the classes is left out.
pub fn confusion(scored: &Scored) -> Vec<Vec<u64>> {
    let classes = scored.width.max(2);
    let mut counts = vec![vec![0; classes]; classes];
    for (&label, probabilities) in scored.labels.iter().zip(scored.predictions.chunks(scored.width)) {
        if let Some(actual) = counts.get_mut(label as usize).filter(|_| label >= 0.0) {
            actual[likeliest(probabilities)] += 1;
        }
    }
    counts
}
