//! `lodgepole pack`

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Instant;

use super::input::{self, ReadFlags};
use super::output::Destination;
use super::progress::say;
use super::{Failure, Result};
use crate::pack::{PackError, Packed};
use crate::params::ColumnRef;
use crate::text::{count, size};
use crate::{OpenError, Params, ReadOptions, pack_path};

/// Bin a table once, into a small file that trains the same models
#[derive(clap::Args)]
pub struct Pack {
    /// A table's file, a folder, a pattern such as 'parts/*.parquet', or - for standard input
    data: PathBuf,
    /// The packed file to write
    #[arg(short, long, value_name = "DATA.lpd")]
    output: PathBuf,
    /// Columns to store exactly, as a target, weight, offset or time of many values must be: names or patterns; may
    /// repeat
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    keep: Vec<String>,
    /// Columns to leave out: names or patterns such as 'id,note_*'; may repeat
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    exclude: Vec<String>,
    /// Columns to read as categories, whatever they look like
    #[arg(long, alias = "categorical_features", value_name = "COLUMNS")]
    categorical_features: Option<String>,
    /// The most bins for a column of numbers, in every model trained from the file [default: 255]
    #[arg(long, alias = "max_bin", value_name = "N")]
    max_bin: Option<String>,
    /// The most memory to use, as in 512MB or 4GiB
    #[arg(long, alias = "memory_limit", value_name = "SIZE")]
    memory_limit: Option<String>,
    /// How many threads to use
    #[arg(long, alias = "n_jobs", value_name = "N", allow_hyphen_values = true)]
    n_jobs: Option<String>,
    /// Print only errors
    #[arg(short, long)]
    quiet: bool,
    #[command(flatten)]
    reading: ReadFlags,
}

impl Pack {
    pub fn run(&self) -> Result<()> {
        let (began, params) = (Instant::now(), self.params()?);
        if input::is_standard_stream(&self.output) {
            return Err(Failure::Usage(
                "a packed file is not written to standard output: give -o a file's name".into(),
            ));
        }
        let destination = Destination::check(&self.output, [&self.data])?;
        let mut failure = None;
        let written = destination.write(|out| match self.pack(&params, out) {
            Ok(()) => Ok(()),
            Err(OpenError::Pack(PackError::Io { action: "write", source })) => Err(source),
            // Any error will do to make the destination discard what it has.
            Err(other) => Err(io::Error::other(failure.insert(other).to_string())),
        });
        failure.map_or(written, |failure| Err(Failure::opening(&self.data, failure)))?;

        if let (Destination::File(path), false) = (&destination, self.quiet) {
            let packed = Packed::open(path).map_err(|error| Failure::Named(error.to_string()))?;
            let (rows, columns) = (count(packed.rows() as usize, "row"), count(packed.names().len(), "column"));
            let (size, seconds) = (size(packed.bytes()), began.elapsed().as_secs_f64());
            say("Packed", &format!("{}: {rows}, {columns} in {size}, after {seconds:.1} s", self.output.display()));
        }
        Ok(())
    }

    fn params(&self) -> Result<Params> {
        let given = [
            ("categorical_features", &self.categorical_features),
            ("max_bin", &self.max_bin),
            ("memory_limit", &self.memory_limit),
            ("n_jobs", &self.n_jobs),
        ];
        super::params::parse(given.into_iter().filter_map(|(name, text)| Some((name, text.clone()?))))
    }

    fn pack(&self, params: &Params, out: &mut dyn Write) -> std::result::Result<(), OpenError> {
        let keep: Vec<_> = self.keep.iter().cloned().map(ColumnRef::Name).collect();
        pack_path(&self.data, ReadOptions { skip: self.exclude.clone(), ..self.reading.options() }, &keep, params, out)
    }
}
