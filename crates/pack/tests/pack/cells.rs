//! What a packed file holds, and in how many bytes.

use std::slice::from_ref;
use std::sync::atomic::{AtomicUsize, Ordering};

use lodgepole_data::Context;
use lodgepole_group::{Grid, InMemory, Solo};
use lodgepole_kernels::Draw;
use lodgepole_model::{Column, Entries, Interrupt, Kind, Table};
use lodgepole_pack::{PackError, PackOptions, Packed, Precision, Share, Source, Visit, alone, pack};

use crate::tables::{Sparse, assert_holds, from_bytes, mixed, options, solo, to_bytes};

fn part(table: &Table<'static>, rows: impl Iterator<Item = usize>, columns: &[usize]) -> Table<'static> {
    Table::new(columns.iter().map(|&at| table.columns()[at].clone()).collect()).unwrap().take(rows.collect())
}

#[test]
fn every_cell_comes_back_exactly_or_in_its_bin() {
    for (seed, (rows, max_bin)) in (0..).zip([(0, 255), (1, 255), (70, 2), (2500, 255), (3000, 16), (4000, 1000)]) {
        let table = mixed(seed, rows);
        let packed = from_bytes(to_bytes(&table, &options(&table, &["y", "thin"], max_bin)));
        assert_holds(&packed, &table);
        let lossy = |name: &str| packed.columns()[table.position(name).unwrap()].lossy_edges().is_some();
        assert!(!["y", "thin", "when", "code", "id", "city", "flag"].into_iter().any(lossy));
        assert_eq!((lossy("x"), lossy("few")), (rows > max_bin, rows > 1 && max_bin < 7));
    }
}

#[test]
fn threads_and_batches_do_not_change_the_file() {
    let table = mixed(1, 3000);
    let (options, all) = (options(&table, &["y"], 63), Vec::from_iter(0..table.columns().len()));
    let parts = [0..1, 1..1500, 1500..1500, 1500..3000].map(|rows| (rows.start as u64, part(&table, rows, &all)));
    let share = Share { parts: parts.iter().map(|(first, part)| (*first, part)).collect(), total_rows: 3000 };
    let mut bytes = Vec::new();
    alone(1, &Interrupt::default(), |context| pack(&share, &options, &mut bytes, context)).unwrap();
    assert!(bytes == to_bytes(&table, &options));
}

#[test]
fn any_rows_and_columns_can_be_read_or_sent_alone() {
    let table = mixed(2, 3000);
    let packed = Packed::from_bytes(to_bytes(&table, &options(&table, &["thick"], 255))).unwrap();
    let columns = [13, 3, 0, 12, 6, 11];
    let some = solo(|context| packed.table(&[5..9, 1000..2100], &columns, context)).unwrap();
    assert_holds(&some, &part(&table, (5..9).chain(1000..2100), &columns));

    let sent = |rows| {
        let mut bytes = Vec::new();
        solo(|context| packed.write_part(rows, &columns, &mut bytes, context)).unwrap();
        Packed::from_bytes(bytes).unwrap()
    };
    let (joined, all) = (Packed::join([sent(1500..2900), sent(700..1500)]).unwrap(), Vec::from_iter(0..columns.len()));
    let held = solo(|context| joined.table(from_ref(&(700..2900)), &all, context)).unwrap();
    assert_holds(&held, &part(&table, 700..2900, &columns));
    assert!(matches!(solo(|context| joined.whole(context)), Err(PackError::Rows(_))));
    assert!(matches!(Packed::join([sent(0..9), sent(8..20)]), Err(PackError::Unrelated)));
}

#[test]
fn participants_pack_their_shares_in_the_bins_of_the_whole() {
    let table = mixed(3, 20_000);
    let (options, all) = (options(&table, &["y"], 31), Vec::from_iter(0..table.columns().len()));
    let shares = [vec![0..50, 9000..20_000], vec![0..0, 0..0], vec![50..60, 60..9000]];
    let pack_share = |(group, ranges): (InMemory, Vec<std::ops::Range<usize>>)| {
        let parts: Vec<_> = ranges.into_iter().map(|rows| (rows.start as u64, part(&table, rows, &all))).collect();
        let share = Share { parts: parts.iter().map(|(first, part)| (*first, part)).collect(), total_rows: 20_000 };
        let (grid, mut bytes) = (Grid { across_rows: &group, across_columns: &Solo }, Vec::new());
        solo(|context| pack(&share, &options, &mut bytes, Context { grid, ..context })).unwrap();
        Packed::from_bytes(bytes).unwrap()
    };
    let joined = std::thread::scope(|scope| {
        let threads: Vec<_> =
            InMemory::group(3).into_iter().zip(shares).map(|each| scope.spawn(|| pack_share(each))).collect();
        Packed::join(threads.into_iter().map(|thread| thread.join().unwrap())).unwrap()
    });
    let (together, whole) = (solo(|context| joined.whole(context)).unwrap(), from_bytes(to_bytes(&table, &options)));
    assert_holds(&together, &table);
    let edges =
        |table: &Table| Vec::from_iter(table.columns().iter().map(|column| column.values.stored_bins()?.edges()));
    assert_eq!(edges(&together), edges(&whole));
}

#[test]
fn packing_again_loses_nothing_more_and_regains_nothing() {
    let table = mixed(4, 2000);
    let once = from_bytes(to_bytes(&table, &options(&table, &["y"], 31)));
    let twice = from_bytes(to_bytes(&once.take((0..900).collect()), &options(&table, &[], 31)));
    assert_holds(&twice, &table.take((0..900).collect()));
    let lossy = |table: &Table| table.columns().iter().map(Column::lossy_edges).collect::<Vec<_>>();
    assert_eq!(lossy(&twice), lossy(&once));
    for options in [options(&table, &["x"], 31), options(&table, &[], 255)] {
        let refusal = solo(|context| pack(&Share::whole(&once), &options, &mut Vec::new(), context));
        assert!(matches!(refusal, Err(PackError::Binned(_))));
    }
}

#[test]
fn a_source_that_changes_between_the_passes_is_refused() {
    struct Fickle([Table<'static>; 2], AtomicUsize);
    impl Source for Fickle {
        type Error = PackError;
        fn outline(&self) -> &[Column<'_>] {
            self.0[0].columns()
        }
        fn total_rows(&self) -> u64 {
            2
        }
        fn cells_a_row(&self) -> f64 {
            1.0
        }
        fn scan(&self, _: &[usize], visit: Visit<PackError>) -> Result<(), PackError> {
            visit(0, self.0[self.1.fetch_add(1, Ordering::Relaxed)].columns())
        }
    }
    let (numbers, text) = (Column::numbers([1.0, 2.0]), |last| Column::text([Some("a"), Some(last)]));
    let pairs = [
        [numbers.clone(), Column::numbers([1.0, 2.5])],
        [numbers.clone(), Column::numbers([1.0])],
        [numbers, text("b")],
        [text("b"), text("c")],
    ];
    for pair in pairs {
        let source = Fickle(pair.map(|column| Table::new(vec![column]).unwrap()), AtomicUsize::new(0));
        let refusal = solo(|context| pack(&source, &PackOptions::default(), &mut Vec::new(), context));
        assert!(matches!(refusal, Err(PackError::Changed)));
    }
}

fn bytes_a_cell(columns: usize, cell: impl Fn(u64, u64) -> usize) -> f64 {
    const ROWS: u64 = 20_000;
    let column = |at| Column::numbers((0..ROWS).map(|row| cell(at as u64, row) as f64));
    let table = Table::new((0..columns).map(column).collect()).unwrap();
    let bytes = to_bytes(&table, &PackOptions::default());
    let size = bytes.len() as f64 / (columns as f64 * ROWS as f64);
    assert_holds(&from_bytes(bytes), &table);
    size
}

#[test]
fn few_values_take_little_more_than_their_entropy() {
    for values in [2, 3, 5, 10, 13] {
        let size = bytes_a_cell(6, |column, row| Draw(column).with(row).below(values));
        assert!(size < 0.5 && size < (values as f64).log2() / 8.0 + 0.025, "{values} values take {size}");
    }
}

#[test]
fn columns_that_follow_from_one_take_little_more_than_it_does() {
    let key = |row| Draw(0).with(row).below(250) as u64;
    let dependent = bytes_a_cell(20, |column, row| Draw(column).with(key(row)).below(100));
    let one_hot = bytes_a_cell(40, |column, row| usize::from(key(row) % 40 == column));
    assert!(dependent * 20.0 < 3.0 && one_hot * 40.0 < 1.0, "{dependent} and {one_hot}");
}

#[test]
fn a_sparse_table_takes_what_its_entries_do() {
    const ROWS: usize = 3_000_000;
    let column = |at: u64| {
        let rows = vec![Draw(at).with(0).below(ROWS / 2) as u32, (ROWS - 1) as u32 - at as u32];
        Column::new(Kind::Number, Sparse(ROWS, Entries { fill: 0.0, rows, cells: vec![1.0, 2.5] }))
    };
    let table = Table::new((0..20_000).map(column).collect()).unwrap();
    let bytes = to_bytes(&table, &PackOptions::default());
    assert!(bytes.len() < 20_000 * 140, "{}", bytes.len());
    let entries = |table: &Table| table.columns().iter().map(|column| column.values.entries()).collect::<Vec<_>>();
    assert!(entries(&from_bytes(bytes)) == entries(&table));
}

#[test]
fn a_description_counts_every_bin() {
    let table = mixed(5, 2500);
    let packed = Packed::from_bytes(to_bytes(&table, &options(&table, &["y"], 255))).unwrap();
    let described = solo(|context| packed.describe(&Vec::from_iter(0..table.columns().len()), context)).unwrap();
    for (summary, column) in described.iter().zip(table.columns()) {
        assert_eq!(summary.counts.iter().sum::<u64>(), 2500);
        assert_eq!(summary.counts[0] as usize, column.to_vec().iter().filter(|cell| cell.is_nan()).count());
    }
    let precision = |name| described[table.position(name).unwrap()].precision;
    assert_eq!(["x", "few", "y"].map(precision), [Precision::Binned, Precision::Exact, Precision::Kept]);
}
