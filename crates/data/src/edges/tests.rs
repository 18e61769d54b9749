use lodgepole_group::Grid;
use lodgepole_kernels::{Backend, Team};

use super::*;

fn alone<T>(work: impl FnOnce(Context) -> T) -> T {
    let (team, interrupt) = (Team::new(1), Interrupt::default());
    work(Context { grid: Grid::SOLO, team: &team, backend: Backend::available()[0], interrupt: &interrupt })
}

fn bins(values: &dyn Values, max_bin: usize) -> FeatureBins {
    alone(|context| {
        let shard = Shard::new(std::slice::from_ref(&(0..values.rows() as u64)), context).unwrap();
        find(&[values], &shard, max_bin, context).unwrap().remove(0)
    })
}

fn edges(values: Vec<f64>, max_bin: usize) -> Vec<f64> {
    match bins(&values, max_bin) {
        FeatureBins::Edges(edges) => edges.to_vec(),
        other => panic!("{other:?}"),
    }
}

/// A column that can be seen through its entries alone.
struct Sparse<'a>(&'a [f64], f64);

impl Values for Sparse<'_> {
    fn rows(&self) -> usize {
        self.0.len()
    }

    fn read(&self, _: usize, _: &mut [f64]) {
        panic!("a sparse column was read row by row");
    }

    fn entries(&self) -> Option<Entries> {
        let is_stored = |(row, cell): &(u32, f64)| key(*cell) != key(self.1) || row % 1000 == 7;
        let (rows, cells) = (0..).zip(self.0.iter().copied()).filter(is_stored).unzip();
        Some(Entries { fill: self.1, rows, cells })
    }
}

#[test]
fn entries_and_batches_give_the_bins_of_the_whole_dense_column() {
    for case in 0..60 {
        let draw = Draw(case);
        let (rows, max_bin) = ([900, 70_000][draw.with(0).below(2)], [4, 31, 255][draw.with(1).below(3)]);
        let (density, fill) = ([0.0, 3e-4, 0.01, 1.0][draw.with(2).below(4)], [0.0, f64::NAN][draw.with(3).below(2)]);
        let distinct = [1, 20, 100_000][draw.with(4).below(3)];
        let cell = |draw: Draw| if draw.unit() < density { draw.with(0).below(distinct) as f64 - 5.0 } else { fill };
        let cells: Vec<f64> = (0..rows).map(|row| cell(draw.with(5).with(row))).collect();
        let expected = bins(&cells, max_bin);
        assert_eq!(bins(&Sparse(&cells, fill), max_bin), expected, "case {case}");

        let mut finder = EdgeFinder::default();
        let found = alone(|context| {
            for (at, batch) in (0..).zip(cells.chunks(4000)) {
                let sample = Sample::new((at * 4000..).take(batch.len()), rows, max_bin);
                let values: &dyn Values = if at % 2 == 0 { &batch.to_vec() } else { &Sparse(batch, fill) };
                EdgeFinder::see(vec![(&mut finder, values)], &sample, context).unwrap();
            }
            EdgeFinder::finish(vec![finder], max_bin, context).unwrap().remove(0)
        });
        assert_eq!(found.bins, expected, "case {case}");
        let mut numbers: Vec<f64> = cells.into_iter().filter(|cell| !cell.is_nan()).collect();
        numbers.sort_by(f64::total_cmp);
        numbers.dedup();
        assert_eq!(found.values, Some(numbers).filter(|numbers| numbers.len() <= max_bin), "case {case}");
    }
}

#[test]
fn a_rare_flag_gets_a_bin_though_the_sample_misses_it() {
    let mut values = vec![1.0; 500_000];
    (values[123_457], values[400_001]) = (0.0, 3.0);
    assert_eq!(edges(values, 255), [0.5, 2.0]);
}

#[test]
fn neighbours_and_infinities_are_told_apart() {
    let next = 1f64.next_up();
    let values = vec![f64::NEG_INFINITY, -0.0, 0.0, 1.0, next, f64::INFINITY, f64::NAN];
    assert_eq!(edges(values, 255), [f64::NEG_INFINITY, 0.5, 1.0, next]);
}

#[test]
fn a_common_value_stands_alone_and_the_rest_share_evenly() {
    let values = (0..1000).map(|at| if at < 900 { 50.25 } else { f64::from(at - 899) }).collect();
    assert_eq!(edges(values, 5), [25.5, 50.125, 50.625, 75.5]);
}
