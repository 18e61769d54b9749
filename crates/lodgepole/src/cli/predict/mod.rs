//! `lodgepole predict`

mod csv;
mod keep;
mod parquet;
mod results;
mod source;

use std::collections::HashSet;
use std::io::{self, Write};
use std::path::PathBuf;

use self::keep::Kept;
use self::results::Results;
use self::source::Source;
use super::input::{self, Expected, ReadFlags};
use super::levels::UnknownLevels;
use super::output::Destination;
use super::{Failure, Result};
use crate::model::level_text;
use crate::{Column, Predictor, ReadError, Roles, Table, TrainError};

/// The most cells of output that are held at a time. With `--leaves`, a row has thousands.
const CELLS: usize = 1 << 21;

/// Predict each row of a table, as CSV or Parquet
#[derive(clap::Args)]
pub struct Predict {
    /// The model file
    model: PathBuf,
    /// The table, or - for standard input
    data: PathBuf,
    /// The file to write, instead of standard output
    #[arg(short, long, value_name = "FILE", default_value = "-", hide_default_value = true)]
    output: PathBuf,
    /// What to write [default: parquet if FILE ends in .parquet or .pq, and otherwise csv]
    #[arg(long)]
    format: Option<Format>,
    /// A column of the table, such as an id, to write before the predictions; may repeat
    #[arg(long, value_name = "COLUMN")]
    keep: Vec<String>,
    /// The column to add to the margins, if it is not the one named in training
    #[arg(long, value_name = "COLUMN")]
    offset: Option<String>,
    #[command(flatten)]
    results: Results,
    /// Write text in CSV as it is, even where a spreadsheet would run it as a formula
    #[arg(long)]
    raw: bool,
    #[command(flatten)]
    reading: ReadFlags,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Csv,
    Parquet,
}

/// How a column's numbers are written. Its other kinds of cell have one form each.
#[derive(Clone, Copy, PartialEq)]
enum Numbers {
    Real,
    Signed,
    Unsigned,
    /// As text, with no point unless there is a fraction.
    Spelt,
}

/// Some rows of a column of the output.
struct Field {
    name: String,
    numbers: Numbers,
    column: Column<'static>,
}

impl Field {
    /// The exact value of a whole number, whose `cell` has been read.
    fn integer(&self, row: usize, cell: f64) -> i128 {
        self.column.values.integer(row).unwrap_or(cell as i128)
    }

    /// A number as [`Numbers::Spelt`] has it.
    fn spelt(&self, row: usize, cell: f64) -> String {
        level_text(cell, self.column.values.integer(row))
    }
}

/// An instant to the precision that its `f64` has in these centuries.
fn microseconds(seconds: f64) -> i64 {
    (seconds.trunc() as i64).saturating_mul(1_000_000).saturating_add((seconds.fract() * 1e6).round() as i64)
}

/// A file that takes the same fields again and again.
trait Sink {
    fn write(&mut self, fields: &[Field]) -> io::Result<()>;
    fn finish(&mut self) -> io::Result<()>;
}

/// Why a scan ended early. A [`Failure`] travels inside an I/O error, from which [`Destination`] takes it out again.
struct Stop(io::Error);

impl From<ReadError> for Stop {
    fn from(error: ReadError) -> Self {
        Self(io::Error::other(Failure::from(error)))
    }
}

/// One run of the command, with its files open.
struct Run<'a> {
    flags: &'a Predict,
    predictor: &'a Predictor,
    roles: Roles,
    kept: Kept,
    unknown: UnknownLevels,
}

impl Predict {
    pub fn run(&self) -> Result<()> {
        let destination = Destination::check(&self.output, [&self.model, &self.data])?;
        let format = self.format(&destination)?;
        let predictor = input::load_predictor(&self.model)?;
        let model = predictor.model();
        self.results.check(model).map_err(|problem| Failure::file(&self.model, problem))?;

        let offset = self.offset.clone().or_else(|| model.offset_column.clone());
        let roles = Roles { offset: offset.filter(|_| self.results.need_offsets()), ..Roles::default() };
        let options = keep::as_written(Expected::by_model(model).options(&roles, &self.reading), &self.keep);
        let source = Source::open(&self.data, &options)?;
        let mut kept = Kept::find(&self.keep, &source.header(), &self.data)?;
        if format == Format::Parquet {
            kept.choose_types(&source)?;
        }
        let mut run = Run { flags: self, predictor: &predictor, roles, kept, unknown: UnknownLevels::default() };
        // A table that does not fit the model fails here, before anything is written.
        let outline = run.fields(0, &source.header().take([].into()))?;
        check_names(&outline)?;

        let escape = csv::Escape { formulas: !self.raw, controls: destination.is_terminal() };
        destination.write(|out: &mut dyn Write| match format {
            Format::Csv => run.write_all(&source, &outline, &mut csv::Writer::new(out, &outline, escape)),
            Format::Parquet => run.write_all(&source, &outline, &mut parquet::Writer::new(out, &outline)?),
        })?;
        run.unknown.warn(model, &self.data);
        Ok(())
    }

    fn format(&self, destination: &Destination) -> Result<Format> {
        let ends_in = |ending: &str| self.output.extension().is_some_and(|own| own.eq_ignore_ascii_case(ending));
        let others =
            ["gz", "zst", "bz2", "xz", "zip", "xls", "xlsx", "json", "jsonl", "tsv", "feather", "arrow", "lpd"];
        if let Some(ending) = others.into_iter().find(|ending| self.format.is_none() && ends_in(ending)) {
            let advice = "end its name in .csv or .parquet, or give --format";
            return Err(Failure::Usage(format!("predictions are not written as .{ending}: {advice}")));
        }
        let format =
            self.format.unwrap_or(if ends_in("parquet") || ends_in("pq") { Format::Parquet } else { Format::Csv });
        if format == Format::Parquet && destination.is_terminal() {
            return Err(Failure::Usage("Parquet is not for a terminal: give -o a file".into()));
        }
        Ok(format)
    }
}

fn check_names(fields: &[Field]) -> Result<()> {
    let mut seen = HashSet::new();
    fields.iter().find(|field| !seen.insert(&field.name)).map_or(Ok(()), |Field { name, .. }| {
        Err(Failure::Usage(format!("the output would have two columns named {name:?}: leave out that --keep")))
    })
}

impl Run<'_> {
    fn write_all(&mut self, source: &Source, outline: &[Field], sink: &mut dyn Sink) -> io::Result<()> {
        let step = (CELLS / outline.len().max(1)).max(1);
        let mut write = |first: u64, batch: Table<'static>| {
            (0..batch.rows()).step_by(step).try_for_each(|start| {
                let rows = start..batch.rows().min(start + step);
                let part = if rows.len() == batch.rows() { batch.clone() } else { batch.take(rows.collect()) };
                sink.write(&self.fields(first as usize + start, &part).map_err(io::Error::other)?)
            })
        };
        let scanned = source
            .scan(&Vec::from_iter(0..source.header().width()), &mut |first, batch| write(first, batch).map_err(Stop));
        scanned.map_err(|Stop(error)| error)?;
        sink.finish()
    }

    /// The output for some rows of the table, of which the first has this number.
    fn fields(&mut self, first: usize, table: &Table<'static>) -> Result<Vec<Field>> {
        let (model, data) = (self.predictor.model(), &self.flags.data);
        let rows = input::divide(self.kept.features(table, model, &self.roles), &self.roles, data)?;
        let results = self.flags.results.fields(self.predictor, &rows).map_err(|error| match error {
            TrainError::Predict(error) => Failure::table(data, error.after_rows(first)),
            error => Failure::learner(data, error),
        })?;
        self.unknown.count(model, &rows.features);
        Ok(self.kept.fields(table).chain(results).collect())
    }
}
