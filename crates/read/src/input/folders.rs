//! Columns that a partitioned table keeps in its folders' names, as in `year=2024/part-0.parquet`.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use lodgepole_model::{Column, Values};
use percent_encoding::percent_decode_str;

use super::store::Spool;
use super::{Format, Input, listing};
use crate::source::{Context, Facts, overlaps};
use crate::{ReadError, ReadOptions, matches, text};

/// How Hive, Spark and Arrow name the folder of missing values.
const NULL: &str = "__HIVE_DEFAULT_PARTITION__";

/// What the folders' names say.
pub struct Keys {
    pub names: Vec<String>,
    /// Each file's values.
    rows: Vec<Vec<String>>,
}

impl Keys {
    /// Only folders below the one that the user named count, so naming one partition gives no column for it.
    pub fn of(path: &Path, inputs: &[Input]) -> Result<Self, ReadError> {
        let root = listing::root(path);
        let pairs = |input: &Input| -> (Vec<_>, Vec<_>) {
            let folders = listing::below(&root, &input.path).parent().into_iter().flatten();
            let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
            let pairs = folders.filter_map(|folder| folder.to_str()?.split_once('='));
            pairs.map(|(name, value)| (decoded(name), decoded(if value == NULL { "" } else { value }))).unzip()
        };
        let (names, _) = pairs(&inputs[0]);
        let row = |input: &Input| match pairs(input) {
            (own, values) if own == names => Ok(values),
            (own, _) => Err(input.unlike(&inputs[0], format!("its folders name {own:?}, not {names:?}"))),
        };
        Ok(Self { rows: inputs.iter().map(row).collect::<Result<_, _>>()?, names })
    }

    /// The keys that the files themselves lack. They are read as a small text table, so that they get the types that
    /// the same values would get there.
    pub fn columns(self, facts: &Facts, context: &Context) -> Result<Folders, ReadError> {
        let options = context.options;
        let is_new = |name: &String| !facts.columns.iter().any(|column| column.0 == *name);
        let is_kept = |name: &String| is_new(name) && !options.skip.iter().any(|pattern| matches(pattern, name));
        let kept: Vec<_> = (0..self.names.len()).filter(|&key| is_kept(&self.names[key])).collect();
        let starts = facts.starts.as_slice().into();
        if kept.is_empty() {
            return Ok(Folders { columns: Vec::new(), starts });
        }
        // The last column keeps a row of missing values from being passed over as empty.
        let mut table = Spool::new(usize::MAX).begin()?;
        for row in [&self.names].into_iter().chain(&self.rows) {
            let cells: String = kept.iter().map(|&key| text::quoted(&row[key]) + ",").collect();
            table.push((cells + if table.len == 0 { "/\n" } else { "0\n" }).as_bytes())?;
        }
        let input = Input { path: "the folders' names".into(), format: Format::Sheet, bytes: table.finish() };
        let options = ReadOptions { header: Some(true), skip: vec!["/".into()], decimal: Some('.'), ..options.clone() };
        let context = Context { testimony: Arc::clone(&context.testimony), ..Context::new(&options, true) };
        let (_, source) = text::open(vec![input], &context)?;
        let mut columns = source.whole(&context)?;
        columns.retain(|column| column.name.as_ref().is_some_and(is_new));
        Ok(Folders { columns, starts })
    }
}

/// Columns with a cell for each file.
pub struct Folders {
    columns: Vec<Column<'static>>,
    starts: Arc<[u64]>,
}

impl Folders {
    pub fn len(&self) -> usize {
        self.columns.len()
    }

    /// A column with a cell for each of these rows of the table.
    pub fn column(&self, position: usize, rows: Range<u64>) -> Column<'static> {
        let column = &self.columns[position];
        let values = PerFile { cells: Arc::clone(&column.values), starts: Arc::clone(&self.starts), rows };
        Column { values: Arc::new(values), ..column.clone() }
    }
}

struct PerFile {
    cells: Arc<dyn Values>,
    starts: Arc<[u64]>,
    rows: Range<u64>,
}

impl PerFile {
    fn files(&self, start: usize, count: usize) -> impl Iterator<Item = (usize, Range<u64>)> {
        let first = self.rows.start + start as u64;
        overlaps(&self.starts, first..first + count as u64)
    }
}

impl Values for PerFile {
    fn rows(&self) -> usize {
        (self.rows.end - self.rows.start) as usize
    }

    fn read(&self, start: usize, mut out: &mut [f64]) {
        for (file, rows) in self.files(start, out.len()) {
            let (now, later) = out.split_at_mut((rows.end - rows.start) as usize);
            let mut cell = [0.0];
            self.cells.read(file, &mut cell);
            now.fill(cell[0]);
            out = later;
        }
    }

    fn integer(&self, row: usize) -> Option<i128> {
        self.cells.integer(self.files(row, 1).next()?.0)
    }
}
