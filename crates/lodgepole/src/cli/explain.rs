//! `lodgepole explain`

use std::io::{self, Write};
use std::path::PathBuf;

use super::input::{self, Expected, ReadFlags};
use super::output::Destination;
use super::{Failure, Result, levels, text};
use crate::explain::{contributions, margin_names};
use crate::{Examples, Model, PredictOptions, Predictor, Roles, open};

/// About this many values are worked out at a time, as all of them can be many times the size of the table.
const VALUES_AT_ONCE: usize = 1 << 22;

/// Give each column's contribution to each row's prediction (SHAP values), as CSV
#[derive(clap::Args)]
pub struct Explain {
    /// The model file
    model: PathBuf,
    /// A CSV or Parquet file, or - for standard input
    data: PathBuf,
    /// The file to write, instead of standard output
    #[arg(short, long, value_name = "FILE", default_value = "-", hide_default_value = true)]
    output: PathBuf,
    /// The column to add to the base value, if it is not the one named in training
    #[arg(long, value_name = "COLUMN")]
    offset: Option<String>,
    #[command(flatten)]
    reading: ReadFlags,
}

impl Explain {
    pub fn run(&self) -> Result<()> {
        let destination = Destination::check(&self.output, [&self.model, &self.data])?;
        let predictor = input::load_predictor(&self.model)?;
        let model = predictor.model();
        let roles = Roles { offset: self.offset.clone().or_else(|| model.offset_column.clone()), ..Roles::default() };
        let table = open(&self.data, &Expected::by_model(model).options(&roles, &self.reading))?;
        let rows = input::divide(table, &roles, &self.data)?;
        // A table that does not fit is refused before anything is written.
        let no_trees = PredictOptions { offsets: rows.offsets.clone(), rounds: Some(0), ..PredictOptions::default() };
        predictor.margins(&rows.features, &no_trees).map_err(|error| Failure::table(&self.data, error))?;
        levels::warn_of_unknown(model, &rows.features, &self.data);

        let shown = |name: String| if destination.is_terminal() { text::printable(&name) } else { name };
        let header: Vec<_> = header(model).into_iter().map(shown).collect();
        destination.write(|out| write_csv(out, &header, &predictor, &rows))
    }
}

/// Every name begins with a word of ours, so a spreadsheet takes none for a formula.
fn header(model: &Model) -> Vec<String> {
    let columns = model.feature_names();
    let of_margin = |margin: String| {
        let margin = if model.outputs() == 1 { String::new() } else { format!("_{margin}") };
        let names = columns.iter().map(|column| format!("contribution{margin}_{column}"));
        names.chain([format!("base{margin}")]).collect::<Vec<_>>()
    };
    margin_names(model).into_iter().flat_map(of_margin).collect()
}

fn write_csv(out: &mut dyn Write, header: &[String], predictor: &Predictor, rows: &Examples) -> io::Result<()> {
    let mut names = csv::Writer::from_writer(Vec::new());
    names.write_record(header)?;
    let mut text = names.into_inner().map_err(io::Error::other)?;
    let (count, at_once) = (rows.features.rows(), VALUES_AT_ONCE.div_ceil(header.len()));
    for start in (0..count).step_by(at_once) {
        let Examples { features, offsets, .. } = rows.take((start..count.min(start + at_once)).collect());
        let values = contributions(predictor, &features, &PredictOptions { offsets, ..PredictOptions::default() });
        for row in values.map_err(io::Error::other)?.values.chunks(header.len()) {
            for (at, &value) in (1..).zip(row) {
                text.extend(ryu::Buffer::new().format(value).bytes());
                text.push(if at == row.len() { b'\n' } else { b',' });
            }
            out.write_all(&text)?;
            text.clear();
        }
    }
    out.write_all(&text)
}
