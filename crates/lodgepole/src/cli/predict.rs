//! `lodgepole predict`

use std::io::{self, Write};
use std::path::PathBuf;

use super::input::{self, Expected, ReadFlags};
use super::output::Destination;
use super::{Failure, Result, levels, text};
use crate::model::Objective;
use crate::{Examples, Model, PredictOptions, Predictions, Predictor, Roles, TrainError, open, predict_interval};

/// Predict each row of a table, as CSV
#[derive(clap::Args)]
pub struct Predict {
    /// The model file
    model: PathBuf,
    /// A CSV or Parquet file, or - for standard input
    data: PathBuf,
    /// The file to write, instead of standard output
    #[arg(short, long, value_name = "FILE", default_value = "-", hide_default_value = true)]
    output: PathBuf,
    /// The column to add to the margins, if it is not the one named in training
    #[arg(long, value_name = "COLUMN")]
    offset: Option<String>,
    /// Print margins, such as log odds, instead of predictions
    #[arg(long)]
    margins: bool,
    /// Add the bounds within which this share of a regression's true values fall, such as 0.9
    #[arg(long, value_name = "COVERAGE", value_parser = coverage, conflicts_with = "margins")]
    interval: Option<f64>,
    /// Write labels as they are, even those that a spreadsheet would run as formulas
    #[arg(long)]
    raw: bool,
    #[command(flatten)]
    reading: ReadFlags,
}

fn coverage(text: &str) -> std::result::Result<f64, &'static str> {
    text.parse().ok().filter(|&share| share > 0.0 && share < 1.0).ok_or("give a share between 0 and 1, such as 0.9")
}

/// Adjacent columns of the output.
enum Block {
    /// Each target's class, as a position in that target's names.
    Labels {
        positions: Vec<u32>,
        names: Vec<Vec<String>>,
    },
    Numbers(Predictions),
}

impl Predict {
    pub fn run(&self) -> Result<()> {
        let destination = Destination::check(&self.output, [&self.model, &self.data])?;
        let predictor = input::load_predictor(&self.model)?;
        let model = predictor.model();
        if self.interval.is_some() && model.residuals.is_empty() {
            let problem =
                "--interval needs a regression that held rows out: train with --n-estimators auto or an --eval-set";
            return Err(Failure::file(&self.model, problem));
        }
        let roles = Roles { offset: self.offset.clone().or_else(|| model.offset_column.clone()), ..Roles::default() };
        let table = open(&self.data, &Expected::by_model(model).options(&roles, &self.reading))?;
        let rows = input::divide(table, &roles, &self.data)?;

        let cell = |text: &str| {
            let guarded = if self.raw || !is_formula(text) { text.to_owned() } else { format!("'{text}") };
            if destination.is_terminal() { text::printable(&guarded) } else { guarded }
        };
        let blocks = self.blocks(&predictor, &rows, cell).map_err(|error| Failure::learner(&self.data, error))?;
        levels::warn_of_unknown(model, &rows.features, &self.data);
        let header: Vec<_> = self.header(model).iter().map(|name| cell(name)).collect();
        destination.write(|out| write_csv(out, &header, &blocks, rows.features.rows()))
    }

    fn blocks(
        &self,
        predictor: &Predictor,
        rows: &Examples,
        cell: impl Fn(&str) -> String,
    ) -> std::result::Result<Vec<Block>, TrainError> {
        let options = PredictOptions { offsets: rows.offsets.clone(), ..PredictOptions::default() };
        if self.margins {
            return Ok(vec![Block::Numbers(predictor.margins(&rows.features, &options)?)]);
        }
        let predictions = predictor.predict(&rows.features, &options)?;
        let classes = predictor.model().targets.iter().filter_map(|target| target.classes.as_ref());
        let names = classes.map(|classes| classes.names().iter().map(|name| cell(name)).collect()).collect();
        let labels = Block::Labels { positions: predictor.labels(&predictions), names };
        let mut blocks = vec![labels, Block::Numbers(predictions)];
        if let Some(coverage) = self.interval {
            blocks.push(Block::Numbers(predict_interval(predictor, &rows.features, coverage, &options)?));
        }
        Ok(blocks)
    }

    /// Every name begins with a word of ours, so that scripts can find the columns whatever the labels are.
    fn header(&self, model: &Model) -> Vec<String> {
        let suffixed = |names: Vec<String>| names.iter().map(|name| format!("_{name}")).collect();
        let target_names = model.targets.iter().enumerate().map(|(at, t)| t.name.clone().unwrap_or(at.to_string()));
        let targets: Vec<String> =
            if model.targets.len() == 1 { vec![String::new()] } else { suffixed(target_names.collect()) };
        let values = match (&model.objective, model.classes()) {
            (Objective::Quantile(levels), _) if levels.len() > 1 => {
                suffixed(levels.iter().map(|level| format!("q{level}")).collect())
            }
            (_, Some(classes)) if targets.len() == 1 => suffixed(classes.names()),
            _ => targets.clone(),
        };
        let named = |word: &str, suffixes: &[String]| suffixes.iter().map(|end| format!("{word}{end}")).collect();
        let mut header: Vec<String> = match (self.margins, model.classes()) {
            (true, _) if model.outputs() == 1 => named("margin", &targets),
            (true, _) => named("margin", &values),
            (false, Some(_)) => [named("prediction", &targets), named("probability", &values)].concat(),
            (false, None) => named("prediction", &values),
        };
        if self.interval.is_some() {
            header.extend(targets.iter().flat_map(|target| [format!("lower{target}"), format!("upper{target}")]));
        }
        header
    }
}

/// Whether a spreadsheet would run this text. It reads `-1` as a number, and a lone sign as itself.
fn is_formula(text: &str) -> bool {
    let bare = text.trim();
    let signed = bare.starts_with(['=', '+', '-', '@']) && bare.len() > 1;
    (signed && !bare.parse().is_ok_and(f64::is_finite)) || text.starts_with(['\t', '\r'])
}

fn write_csv(out: &mut dyn Write, header: &[String], blocks: &[Block], rows: usize) -> io::Result<()> {
    let mut writer = csv::WriterBuilder::new().buffer_capacity(1 << 16).from_writer(out);
    let mut write = || {
        writer.write_record(header)?;
        for row in 0..rows {
            for block in blocks {
                match block {
                    Block::Labels { positions, names } => {
                        for (names, &position) in names.iter().zip(&positions[row * names.len()..]) {
                            writer.write_field(&names[position as usize])?;
                        }
                    }
                    Block::Numbers(Predictions { values, width }) => {
                        for &value in &values[row * width..][..*width] {
                            // The shortest digits that read back as the same number.
                            writer.write_field(ryu::Buffer::new().format(value))?;
                        }
                    }
                }
            }
            writer.write_record(None::<&str>)?;
        }
        Ok(writer.flush()?)
    };
    // The conversion that `csv` offers would hide the kind of error, and a closed pipe is known by its kind.
    write().map_err(|error: csv::Error| match error.kind() {
        csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
        _ => error.into(),
    })
}
