//! `lodgepole export`

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use lodgepole_formats::{Format, export};

use super::output::Destination;
use super::{Failure, Result, input};

/// Write a model as ONNX, LightGBM text, JSON, C, Python or SQL
#[derive(clap::Args)]
pub struct Export {
    /// The model file: Lodgepole's, XGBoost's or LightGBM's
    model: PathBuf,
    /// The file to write, or - for standard output
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// The format, if the file does not end in .onnx, .txt, .json, .c, .py or .sql
    #[arg(long, ignore_case = true, value_parser = formats())]
    format: Option<Format>,
}

fn formats() -> impl TypedValueParser<Value = Format> {
    PossibleValuesParser::new(Format::ALL.map(Format::name)).try_map(|name| name.parse::<Format>())
}

impl Export {
    pub fn run(&self) -> Result<()> {
        let format = self.format.map_or_else(|| Format::of_path(&self.output), Ok);
        let format = format.map_err(|error| Failure::Usage(error.to_string()))?;
        let destination = Destination::check(&self.output, [&self.model])?;
        if format == Format::Onnx && destination.is_terminal() {
            return Err(Failure::Usage("ONNX is not text: give -o a file, or redirect the output".into()));
        }
        let model = input::load_model(&self.model)?;
        let contents = export(&model, format).map_err(|error| Failure::file(&self.model, error))?;
        destination.write(|out| out.write_all(&contents))
    }
}
