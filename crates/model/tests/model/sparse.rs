//! Sparse matrices against the dense cells that they stand for.

use std::sync::Arc;

use lodgepole_model::*;
use proptest::prelude::*;

use crate::allocations;
use crate::sample::{self, fork, leaf};

/// Offsets, indices and cells for lines in which `None` is not stored.
fn compress(lines: impl Iterator<Item = Vec<Option<f64>>>, backwards: bool) -> (Vec<u32>, Vec<u32>, Arc<Vec<f64>>) {
    let (mut starts, mut entries) = (vec![0], Vec::new());
    for line in lines {
        let mut own: Vec<_> = (0..).zip(line).filter_map(|(index, cell)| Some((index, cell?))).collect();
        if backwards {
            own.reverse();
        }
        entries.extend(own);
        starts.push(entries.len() as u32);
    }
    let (indices, cells) = entries.into_iter().unzip();
    (starts, indices, Arc::new(cells))
}

/// These columns as compressed rows, with unsorted indices, and as compressed columns.
pub fn both_ways(columns: &[Vec<Option<f64>>]) -> [SparseMatrix; 2] {
    let rows = (0..columns[0].len()).map(|row| columns.iter().map(|column| column[row]).collect());
    let (starts, indices, cells) = compress(rows, true);
    let by_rows = SparseMatrix::from_rows(columns.len(), starts, indices, cells).unwrap();
    let (starts, indices, cells) = compress(columns.iter().cloned(), false);
    [by_rows, SparseMatrix::from_columns(columns[0].len(), starts, indices, cells).unwrap()]
}

#[test]
fn any_threads_transpose_alike() {
    let cell = |column: usize, row: usize| (row * (column + 1) % 7 < 3).then_some((row % 300) as f64);
    let columns: Vec<Vec<_>> = (0..3).map(|column| (0..5000).map(|row| cell(column, row)).collect()).collect();
    let [by_rows, _] = both_ways(&columns);
    let read = by_rows.columns();
    for threads in [1, 3, 8] {
        let hold = read[1].values.hold(&lodgepole_kernels::Team::new(threads));
        assert!(hold.is_some());
        for (column, cells) in read.iter().zip(&columns) {
            assert_cells(column, &Vec::from_iter(cells.iter().map(|cell| cell.unwrap_or(0.0))));
        }
    }
}

fn assert_cells(column: &Column, expected: &[f64]) {
    let bits = |cells: &[f64]| cells.iter().map(|cell| cell.to_bits()).collect::<Vec<_>>();
    assert_eq!(bits(&column.to_vec()), bits(expected));
    let entries = column.values.entries().unwrap();
    assert!(entries.rows.is_sorted_by(|a, b| a < b));
    let mut spread = vec![entries.fill; expected.len()];
    entries.rows.iter().zip(entries.cells).for_each(|(&row, cell)| spread[row as usize] = cell);
    assert_eq!(bits(&spread), bits(expected));
    let mut middle = vec![1.0; expected.len() / 3];
    column.values.read(middle.len(), &mut middle);
    assert_eq!(bits(&middle), bits(&expected[middle.len()..2 * middle.len()]));
}

fn columns() -> impl Strategy<Value = Vec<Vec<Option<f64>>>> {
    // The first three fit a byte, and the first seven an `f32`.
    const CELLS: [f64; 9] = [0.0, 1.0, 255.0, 256.0, -0.0, 0.5, f64::NAN, 0.1, 1e300];
    (1..700usize, 1..=CELLS.len(), 0.01..0.99).prop_flat_map(|(rows, kinds, density)| {
        let cell = prop::option::weighted(density, prop::sample::select(&CELLS[..kinds]));
        prop::collection::vec(prop::collection::vec(cell, rows), 1..5)
    })
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(40))]

    #[test]
    fn columns_and_their_selections_have_the_dense_cells(
        columns in columns(),
        picks in prop::collection::vec(0..1000usize, 0..400),
        fill in prop::sample::select(&[0.0, f64::NAN, 3.0][..]),
    ) {
        let picks: Arc<[usize]> = picks.iter().map(|pick| pick % columns[0].len()).collect();
        for matrix in both_ways(&columns) {
            let table = Table::from(matrix.with_fill(fill));
            let taken = table.take(Arc::clone(&picks));
            for (at, cells) in columns.iter().enumerate() {
                let dense: Vec<f64> = cells.iter().map(|cell| cell.unwrap_or(fill)).collect();
                assert_cells(&table.columns()[at], &dense);
                assert_cells(&taken.columns()[at], &picks.iter().map(|&row| dense[row]).collect::<Vec<_>>());
            }
        }
    }
}

#[test]
fn arrays_that_are_no_matrix_are_refused() {
    let rows = |starts: &[i32], indices: &[i32]| {
        SparseMatrix::from_rows(3, starts.to_vec(), indices.to_vec(), Arc::new(vec![1.0; 2])).err()
    };
    assert!(rows(&[0, 0, 2], &[2, 0]).is_none());
    assert!(matches!(rows(&[0, 1], &[0]), Some(SparseError::Lengths { .. })));
    for starts in [&[][..], &[1, 2], &[0, 3], &[0, 2, 1], &[0, -1]] {
        assert!(matches!(rows(starts, &[0, 1]), Some(SparseError::Starts { .. })), "{starts:?}");
    }
    for indices in [[0, 3], [-1, 0], [3, 0]] {
        assert!(matches!(rows(&[0, 0, 2], &indices), Some(SparseError::Index { at: 1, .. })), "{indices:?}");
    }
    assert!(matches!(rows(&[0, 2], &[1, 1]), Some(SparseError::Repeated { row: 0, column: 1 })));
    let unsorted = SparseMatrix::from_columns(3, [0, 2], [1, 0], Arc::new(vec![1.0; 2]));
    assert!(matches!(unsorted, Err(SparseError::Unsorted(0))));
}

#[test]
fn predicting_from_rows_does_no_work_for_each_column() {
    let allocations = |columns: usize| {
        let nodes = vec![fork(columns as u32 - 1, Condition::AtMost(0.5), Missing::Left, 1, 1.0), leaf(1.0), leaf(2.0)];
        let boosters = vec![Booster { weight: 1.0, base: vec![0.0], trees: vec![Tree { nodes }], curves: Vec::new() }];
        let schema = Schema { inputs: vec![Input { name: None, kind: InputKind::Number }; columns], origin: None };
        let model = Model { schema, derived: Vec::new(), boosters, ..sample::model() };
        let predictor = Predictor::new(Arc::new(model)).unwrap();
        allocations::during(|| {
            let (starts, indices) = (Vec::from_iter(0..=20), [0, columns - 1].repeat(10));
            let matrix = SparseMatrix::from_rows(columns, starts, indices, Arc::new(vec![1.0; 20])).unwrap();
            let found = predictor.margins(&matrix.into(), &PredictOptions::default()).unwrap();
            assert_eq!(found.values, [1.0, 2.0].repeat(10));
        })
    };
    assert_eq!(allocations(1_000_000), allocations(2));
}
