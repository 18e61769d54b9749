//! Whether one column gives a target away: whether rows that are neighbours in it nearly always agree on the target.

use lodgepole_kernels::Draw;
use lodgepole_model::{Column, Kind};

const SAMPLE_ROWS: usize = 2048;

/// Neighbours may disagree by this share of what two rows at random do.
const MOST_DISAGREEMENT: f64 = 0.02;

/// With less disagreement than this to explain, as in a handful of positives, chance could explain it.
const LEAST_EVIDENCE: f64 = 40.0;

/// Some rows, and their labels.
pub struct Sample {
    rows: Vec<usize>,
    /// A shuffle of the sample, which breaks ties. Rows that are adjacent in a table are often alike for other reasons.
    shuffle: Vec<usize>,
    targets: Vec<Labels>,
}

struct Labels {
    /// Classes, or for numbers their ranks as shares, so that no outlier matters.
    cells: Vec<f64>,
    are_classes: bool,
    /// The disagreement of all the neighbours in the shuffle.
    by_chance: f64,
}

impl Sample {
    pub fn new(rows: usize, targets: &[Column]) -> Self {
        let size = rows.min(SAMPLE_ROWS);
        // A row at random from each of equal stretches, as a fixed step could fall in with a period of the table.
        let pick = |at: usize| {
            let [from, to] = [at, at + 1].map(|at| at * rows / size);
            from + (Draw(0).with(at as u64).unit() * (to - from) as f64) as usize
        };
        let mut shuffle: Vec<_> = (0..size).collect();
        shuffle.sort_by_key(|&at| Draw(1).with(at as u64));
        let mut sample = Self { rows: (0..size).map(pick).collect(), shuffle, targets: Vec::new() };
        sample.targets = targets.iter().map(|target| Labels::new(target, &sample)).collect();
        sample.targets.retain(|labels| labels.by_chance >= LEAST_EVIDENCE);
        sample
    }

    fn cells(&self, column: &Column) -> Vec<f64> {
        let mut cells = vec![0.0; self.rows.len()];
        column.values.gather(&self.rows, &mut cells);
        cells
    }

    pub fn is_leak(&self, column: &Column) -> bool {
        if self.targets.is_empty() {
            return false;
        }
        let (cells, mut order) = (self.cells(column), self.shuffle.clone());
        order.sort_by(|&a, &b| cells[a].total_cmp(&cells[b]));
        // Levels have no order, so only rows of one level are neighbours, and nearly all rows must have one.
        let are_near = |pair: &&[usize]| !is_levels(column) || cells[pair[0]].total_cmp(&cells[pair[1]]).is_eq();
        let pairs = order.windows(2).filter(are_near);
        let is_explained = |labels: &Labels| labels.disagreement(pairs.clone()) <= MOST_DISAGREEMENT * labels.by_chance;
        10 * pairs.clone().count() >= 9 * order.len() && self.targets.iter().any(is_explained)
    }
}

fn is_levels(column: &Column) -> bool {
    matches!(column.kind, Kind::Text(_) | Kind::Code)
}

impl Labels {
    fn new(target: &Column, sample: &Sample) -> Self {
        let mut labels = Self { cells: sample.cells(target), are_classes: is_levels(target), by_chance: 0.0 };
        let mut sorted = labels.cells.clone();
        sorted.sort_by(f64::total_cmp);
        // Twice the middle rank of equal cells, over the number of rows: two values then differ by 1, as classes do.
        let rank = |cell: f64| {
            let below = sorted.partition_point(|other| other.total_cmp(&cell).is_lt());
            (below + sorted.partition_point(|other| other.total_cmp(&cell).is_le())) as f64 / sorted.len() as f64
        };
        labels.cells.iter_mut().for_each(|cell| *cell = rank(*cell));
        Self { by_chance: labels.disagreement(sample.shuffle.windows(2)), ..labels }
    }

    fn disagreement<'a>(&self, pairs: impl Iterator<Item = &'a [usize]>) -> f64 {
        let gaps = pairs.map(|pair| self.cells[pair[0]] - self.cells[pair[1]]);
        gaps.map(|gap| if self.are_classes { f64::from(gap != 0.0) } else { gap * gap }).sum()
    }
}
