//! `lodgepole inspect`, for a packed file.

use std::path::Path;

use serde_json::json;

use super::{Failure, Result, output};
use crate::pack::{ColumnSummary, Packed, Precision, alone};
use crate::packing::matching;
use crate::text::{grid, grouped, heading, size, some_of};
use crate::{Interrupt, Kind, OpenError, Params};

/// Checks the file, and prints all its columns or every bin of those that `column` matches.
pub fn run(path: &Path, column: Option<&str>, as_json: bool) -> Result<()> {
    let report = Report::new(path, column).map_err(|error| Failure::opening(path, error))?;
    match (as_json, column) {
        (true, _) => output::print_json(&report.to_json(column.is_some())),
        (false, None) => output::print(&format!("{}\n{}", report.summary(), report.columns())),
        (false, Some(_)) => {
            output::print(&report.described.iter().map(|each| report.detail(each)).collect::<Vec<_>>().join("\n"))
        }
    }
}

struct Report {
    packed: Packed,
    /// Each column's name, or its position if it has none.
    labels: Vec<String>,
    described: Vec<(usize, ColumnSummary)>,
}

fn type_name(column: &ColumnSummary) -> &'static str {
    match column.kind {
        Kind::Number => "number",
        Kind::Boolean => "boolean",
        Kind::Code | Kind::Text(_) => "category",
        Kind::Instant { .. } => "date",
    }
}

fn precision(column: &ColumnSummary) -> &'static str {
    match column.precision {
        Precision::Exact => "exact",
        Precision::Kept => "kept",
        Precision::Binned => "binned",
    }
}

fn bins(column: &ColumnSummary) -> usize {
    column.counts.len() - 1
}

fn missing_share(column: &ColumnSummary) -> f64 {
    column.counts[0] as f64 / column.counts.iter().sum::<u64>().max(1) as f64
}

fn missing(column: &ColumnSummary) -> String {
    match 100.0 * missing_share(column) {
        share if share > 0.0 && share < 0.05 => "<0.1%".into(),
        share => format!("{share:.1}%"),
    }
}

/// What a bin holds, counting from the first that is not for missing cells.
fn contents(column: &ColumnSummary, bin: usize) -> String {
    let shown = |value: &f64| match column.kind {
        Kind::Instant { .. } => crate::explain::instant(*value, "%Y-%m-%d %H:%M:%S"),
        _ => value.to_string(),
    };
    match (&column.kind, &column.numbers, column.edges.get(bin), column.edges.last()) {
        (Kind::Text(levels), ..) => levels[bin].clone(),
        (_, Some(numbers), ..) => shown(&numbers[bin]),
        (.., Some(edge), _) => format!("up to {}", shown(edge)),
        (.., Some(last)) => format!("above {}", shown(last)),
        (.., None) => "any value".into(),
    }
}

impl Report {
    fn new(path: &Path, column: Option<&str>) -> std::result::Result<Self, OpenError> {
        let packed = Packed::open(path)?;
        let label = |(at, name): (usize, Option<&str>)| name.map_or(at.to_string(), String::from);
        let labels: Vec<String> = packed.names().enumerate().map(label).collect();
        let positions = match column {
            Some(name) => matching("the name", name, &Vec::from_iter(labels.iter().map(|label| Some(&**label))))?,
            None => (0..labels.len()).collect(),
        };
        let threads = Params::default().threads();
        let described = alone(threads, &Interrupt::default(), |context| packed.describe(&positions, context))?;
        Ok(Self { packed, labels, described: positions.into_iter().zip(described).collect() })
    }

    fn partners(&self, column: &ColumnSummary) -> Vec<String> {
        column.partners.iter().map(|&at| self.labels[at].clone()).collect()
    }

    fn summary(&self) -> String {
        let (rows, columns, bytes) = (self.packed.rows(), self.labels.len() as u64, self.packed.bytes());
        let each = bytes as f64 / (rows as f64 * columns as f64).max(1.0);
        let lines = [
            ("rows", grouped(rows)),
            ("columns", grouped(columns)),
            ("max_bin", self.packed.max_bin().to_string()),
            ("size", format!("{}, or {each:.3} bytes a cell", size(bytes))),
        ];
        heading("Packed table") + &grid(lines.map(|(label, text)| vec![label.into(), text]), |_| false)
    }

    /// The facts about a column, in the order of [`FACTS`].
    fn facts(&self, (at, column): &(usize, ColumnSummary)) -> [String; 7] {
        let (kind, bins, encodings) =
            (type_name(column).into(), grouped(bins(column) as u64), column.encodings.join(", "));
        [self.labels[*at].clone(), kind, bins, missing(column), precision(column).into(), encodings, size(column.bytes)]
    }

    fn columns(&self) -> String {
        let lines = [FACTS.map(String::from)].into_iter().chain(self.described.iter().map(|each| self.facts(each)));
        heading("Columns") + &grid(lines.map(Vec::from), |at| matches!(at, 2 | 3 | 6))
    }

    fn detail(&self, described: &(usize, ColumnSummary)) -> String {
        let (column, partners) = (&described.1, self.partners(&described.1));
        let facts = FACTS.into_iter().zip(self.facts(described));
        let facts = facts.chain((!partners.is_empty()).then(|| ("co-coded with", some_of(&partners))));
        let filled = (0..bins(column)).map(|bin| contents(column, bin));
        let counts = ["(missing)".into()].into_iter().chain(filled).zip(&column.counts);
        heading("Column")
            + &grid(facts.map(|(label, text)| vec![label.into(), text]), |_| false)
            + "\n"
            + &heading("Rows in each bin")
            + &grid(counts.map(|(contents, rows)| vec![contents, grouped(*rows)]), |at| at == 1)
    }

    fn to_json(&self, with_bins: bool) -> serde_json::Value {
        let column = |(at, column): &(usize, ColumnSummary)| {
            let mut json = json!({
                "name": column.name, "position": at, "type": type_name(column), "bins": bins(column),
                "missing": missing_share(column), "values": precision(column), "encodings": column.encodings,
                "co_coded_with": self.partners(column), "bytes": column.bytes,
            });
            if with_bins {
                let bin = |bin: usize| json!({"holds": contents(column, bin), "rows": column.counts[bin + 1]});
                json["counts"] = (0..bins(column)).map(bin).collect();
            }
            json
        };
        let (packed, columns): (_, Vec<_>) = (&self.packed, self.described.iter().map(column).collect());
        json!({"rows": packed.rows(), "max_bin": packed.max_bin(), "bytes": packed.bytes(), "columns": columns})
    }
}

const FACTS: [&str; 7] = ["name", "type", "bins", "missing", "values", "encoding", "size"];
