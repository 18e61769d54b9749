//! Seeded tables with every kind of column, and ways to pack and compare them.

use lodgepole_data::Context;
use lodgepole_kernels::Draw;
use lodgepole_model::{Column, Entries, Interrupt, Kind, Table, Values};
use lodgepole_pack::{PackOptions, Packed, Share, alone, pack};

pub fn solo<T>(work: impl FnOnce(Context) -> T) -> T {
    alone(2, &Interrupt::default(), work)
}

/// Options that keep the named columns, with so little memory that a chunk has 1,024 rows.
pub fn options(table: &Table, keep: &[&str], max_bin: usize) -> PackOptions {
    PackOptions { max_bin, keep: keep.iter().map(|name| table.position(name).unwrap()).collect(), memory: 0 }
}

pub fn to_bytes(table: &Table, options: &PackOptions) -> Vec<u8> {
    let mut bytes = Vec::new();
    solo(|context| pack(&Share::whole(table), options, &mut bytes, context)).unwrap();
    bytes
}

pub fn from_bytes(bytes: Vec<u8>) -> Table<'static> {
    solo(|context| Packed::from_bytes(bytes)?.whole(context)).unwrap()
}

struct Integers(Vec<u64>);

impl Values for Integers {
    fn rows(&self) -> usize {
        self.0.len()
    }

    fn read(&self, start: usize, out: &mut [f64]) {
        out.iter_mut().zip(&self.0[start..]).for_each(|(cell, &integer)| *cell = integer as f64);
    }

    fn integer(&self, row: usize) -> Option<i128> {
        Some(self.0[row].into())
    }
}

pub struct Sparse(pub usize, pub Entries);

impl Values for Sparse {
    fn rows(&self) -> usize {
        self.0
    }

    fn read(&self, start: usize, out: &mut [f64]) {
        let Entries { fill, rows, cells } = &self.1;
        let cell = |row: usize| rows.binary_search(&(row as u32)).map_or(*fill, |at| cells[at]);
        out.iter_mut().zip(start..).for_each(|(out, row)| *out = cell(row));
    }

    fn entries(&self) -> Option<Entries> {
        Some(self.1.clone())
    }
}

/// Features of every kind, and `y`, `label`, `weight` and `query` to go with them.
pub fn mixed(seed: u64, rows: usize) -> Table<'static> {
    let draw = |name: &str, row: usize| Draw(seed).named(name).with(row as u64);
    let cells = |cell: &dyn Fn(usize) -> f64| (0..rows).map(cell).collect::<Vec<_>>();
    let numbers = |cell: &dyn Fn(usize) -> f64| Column::numbers(cells(cell));
    let holed = |name: &str, row: usize, cell: f64| if draw(name, row).with(1).below(9) == 0 { f64::NAN } else { cell };
    let sparse = |name: &str, fill: f64, share: f64, distinct: usize| {
        let stored = (0..rows).filter(|&row| draw(name, row).unit() < share);
        let (places, cells) =
            stored.map(|row| (row as u32, draw(name, row).with(0).below(distinct) as f64 / 4.0)).unzip();
        Column::new(Kind::Number, Sparse(rows, Entries { fill, rows: places, cells })).named(name)
    };
    let city = |row: usize| draw("city", row).below(1 + draw("size", row).below(rows / 5 + 1));
    let cities: Vec<String> = (0..rows / 5 + 9).map(|city| format!("city {}", city * 7919 % 10_007)).collect();
    let signal = |row: usize| draw("x", row).normal() + draw("few", row).below(7) as f64 / 3.0 + (city(row) % 3) as f64;
    let odd = [f64::NEG_INFINITY, -0.0, 0.0, 1.0, 1f64.next_up(), f64::INFINITY, f64::NAN];
    let instant = Kind::Instant { zone: Some("Europe/Paris".into()) };
    Table::new(vec![
        numbers(&|row| holed("x", row, draw("x", row).normal())).named("x"),
        numbers(&|row| draw("few", row).below(7) as f64).named("few"),
        Column::new(Kind::Text(cities.into()), cells(&|row| holed("city", row, city(row) as f64))).named("city"),
        numbers(&|row| holed("city", row, (city(row) % 11) as f64)).named("region"),
        Column::new(Kind::Boolean, cells(&|row| draw("flag", row).below(40).min(1) as f64)).named("flag"),
        Column::new(Kind::Code, cells(&|row| draw("code", row).below(300) as f64 * 3.0)).named("code"),
        Column::new(Kind::Code, Integers((0..rows).map(|row| u64::MAX - draw("x", row).below(5) as u64).collect()))
            .named("id"),
        Column::new(instant, cells(&|row| holed("when", row, (1.7e9 + 3e7 * draw("when", row).unit()).floor())))
            .named("when"),
        numbers(&|row| odd[draw("odd", row).below(odd.len())]).named("odd"),
        numbers(&|_| 4.0).named("same"),
        numbers(&|_| f64::NAN).named("empty"),
        sparse("rare", 0.0, 0.001, 3),
        sparse("thin", f64::NAN, 0.04, 5000),
        sparse("thick", 0.0, 0.4, 5000),
        numbers(&|row| signal(row) + draw("y", row).normal()).named("y"),
        Column::text((0..rows).map(|row| Some(if signal(row) > 2.0 { "yes" } else { "no" }))).named("label"),
        numbers(&|row| 0.5 + draw("weight", row).unit()).named("weight"),
        numbers(&|row| (row / 6) as f64).named("query"),
    ])
    .unwrap()
}

/// Each cell as text, or for a column that lost its numbers to packing, each cell's bin among its edges.
fn spelt(column: &Column, edges: Option<&[f64]>) -> Vec<String> {
    let spell = |(row, cell): (usize, f64)| match (&column.kind, edges) {
        _ if cell.is_nan() => "missing".into(),
        (Kind::Text(levels), _) => levels[cell as usize].clone(),
        (_, Some(edges)) => format!("bin {}", edges.iter().filter(|&&edge| edge < cell).count()),
        _ => lodgepole_model::level_text(cell, column.values.integer(row)),
    };
    column.to_vec().into_iter().enumerate().map(spell).collect()
}

/// Checks that every way of reading a packed table agrees with its source.
#[track_caller]
pub fn assert_holds(packed: &Table, source: &Table) {
    assert_eq!((packed.rows(), packed.columns().len()), (source.rows(), source.columns().len()));
    for (column, original) in packed.columns().iter().zip(source.columns()) {
        let (name, lossy, cells) = (&column.name, column.lossy_edges(), column.to_vec());
        assert_eq!(*name, original.name);
        assert!(matches!(column.kind, Kind::Text(_)) || column.kind == original.kind);
        assert!(spelt(column, lossy.as_deref()) == spelt(original, lossy.as_deref()), "{name:?}");

        let bits = |cells: &[f64]| cells.iter().map(|cell| cell.to_bits()).collect::<Vec<_>>();
        let rows: Vec<usize> = (0..cells.len()).filter(|row| row % 700 < 40 && row % 3 > 0 || row % 97 == 0).collect();
        let mut gathered = vec![0.0; rows.len()];
        column.values.gather(&rows, &mut gathered);
        assert_eq!(bits(&gathered), bits(&Vec::from_iter(rows.iter().map(|&row| cells[row]))), "{name:?}");

        assert!(cells.len() < 2 || column.values.entries().is_some() == original.values.entries().is_some());
        if let Some(entries) = column.values.entries() {
            assert_eq!(
                bits(&Column::new(Kind::Number, Sparse(cells.len(), entries)).to_vec()),
                bits(&cells),
                "{name:?}"
            );
        }
        let stored = column.values.stored_bins().unwrap();
        if let Some(edges) = stored.edges() {
            let (start, mut bins) = (cells.len() / 3, vec![0; cells.len() / 2]);
            stored.read_bins(start, &mut bins);
            let bin = |cell: f64| if cell.is_nan() { 0 } else { 1 + edges.iter().filter(|&&edge| edge < cell).count() };
            assert!(bins.iter().zip(&original.to_vec()[start..]).all(|(&found, &cell)| found as usize == bin(cell)));
        }
    }
}
