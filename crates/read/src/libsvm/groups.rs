//! Side files, which give the number of rows in each query of the file that they lie beside.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use crate::ReadError;
use crate::input::{self, Input};
use crate::source::{overlaps, starts};

/// The names that LightGBM and XGBoost look for, with and without the extension of a compressed file.
pub fn side_files(path: &Path) -> Vec<PathBuf> {
    let is_compressed = path.extension().is_some_and(|it| ["gz", "zst", "zip"].iter().any(|known| it == *known));
    let bases = [path.to_owned()].into_iter().chain(is_compressed.then(|| path.with_extension("")));
    bases.flat_map(|base| ["query", "group"].map(|extension| base.with_added_extension(extension))).collect()
}

/// The first row of each query and then the number of rows, if the files have side files.
pub fn read(inputs: &[Input], rows: &[u64]) -> Result<Option<Vec<u64>>, ReadError> {
    let sides: Vec<_> =
        inputs.iter().map(|input| side_files(&input.path).into_iter().find(|it| it.is_file())).collect();
    let mut all = Vec::new();
    for ((input, side), &rows) in inputs.iter().zip(&sides).zip(rows) {
        if side.is_some() != sides[0].is_some() {
            return Err(input.unlike(&inputs[0], "only one of them has a side file of queries".into()));
        }
        if let Some(side) = side {
            all.extend(sizes(side, rows).map_err(|error| error.in_file(&input::name(side)))?);
        }
    }
    Ok(sides[0].as_ref().map(|_| starts(all)))
}

fn sizes(side: &Path, rows: u64) -> Result<Vec<u64>, ReadError> {
    let text = fs::read_to_string(side)?;
    let lines = text.trim_start_matches('\u{feff}').lines().zip(1..).filter(|(text, _)| !text.trim().is_empty());
    let size = |(text, line): (&str, usize)| {
        let problem = "is not the number of rows in a query: give one whole number on each line";
        text.trim().parse::<u32>().map(u64::from).map_err(|_| ReadError::Line { line, problem: problem.into() })
    };
    let sizes = lines.map(size).collect::<Result<Vec<_>, _>>()?;
    match sizes.iter().sum::<u64>() {
        total if total == rows => Ok(sizes),
        total => Err(ReadError::Sparse(format!(
            "its queries have {total} rows in all, but the file beside it has {rows}: correct it or move it away"
        ))),
    }
}

/// The query of each of these rows, counted from 0.
pub fn numbers(groups: &[u64], rows: Range<u64>) -> Vec<f64> {
    overlaps(groups, rows).flat_map(|(query, rows)| rows.map(move |_| query as f64)).collect()
}
