//! Tables in pieces: describing them, reading them where they are, sending them, and joining them again.
//!
//! Here a table is one list of columns, features first, and a [`Heading`] says what each is for.

mod chain;
mod files;
mod numbers;
mod slab;
mod store;

use std::sync::Arc;

pub(crate) use chain::{join, window};
pub use files::Files;
pub(crate) use files::Opened;
use lodgepole_model::{Column, Kind, Table};
use lodgepole_train::Examples;
pub(crate) use numbers::{Binning, Prebinned};
use serde::{Deserialize, Serialize};
pub(crate) use slab::{Arrived, Slabs};
pub use store::Source;
pub(crate) use store::{Holding, PartKey, Partition, Store};

use crate::ClusterError;
use crate::error::Result;

/// What a column is for. Each is a field of [`Examples`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Use {
    Feature,
    Target,
    Weight,
    Offset,
    Query,
    Fold,
    Group,
    Time,
}

/// A [`Kind`] without its dictionary.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Type {
    Number,
    Boolean,
    Code,
    Text,
    Instant(Option<String>),
}

impl std::fmt::Display for Type {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Number => f.write_str("numbers"),
            Self::Boolean => f.write_str("booleans"),
            Self::Code => f.write_str("categories of numbers"),
            Self::Text => f.write_str("text"),
            Self::Instant(zone) => write!(f, "dates in {}", zone.as_deref().unwrap_or("no zone")),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Heading {
    pub usage: Use,
    pub name: Option<String>,
    pub kind: Type,
    /// No cell has a value, so the kind is only a guess that another part of the table may correct.
    pub is_blank: bool,
}

fn is_blank(column: &Column) -> bool {
    let mut tile = [0.0; 64];
    (0..column.rows()).step_by(tile.len()).all(|start| {
        let tile = &mut tile[..64.min(column.rows() - start)];
        column.values.read(start, tile);
        tile.iter().all(|cell| cell.is_nan())
    })
}

impl Heading {
    fn of(usage: Use, column: &Column) -> Self {
        let kind = match &column.kind {
            Kind::Number => Type::Number,
            Kind::Boolean => Type::Boolean,
            Kind::Code => Type::Code,
            Kind::Text(_) => Type::Text,
            Kind::Instant { zone } => Type::Instant(zone.clone()),
        };
        Self { usage, name: column.name.clone(), kind, is_blank: is_blank(column) }
    }

    fn kind(&self, dictionary: Arc<[String]>) -> Kind {
        match &self.kind {
            Type::Number => Kind::Number,
            Type::Boolean => Kind::Boolean,
            Type::Code => Kind::Code,
            Type::Text => Kind::Text(dictionary),
            Type::Instant(zone) => Kind::Instant { zone: zone.clone() },
        }
    }

    fn title(&self, position: usize) -> String {
        self.name.as_ref().map_or(position.to_string(), |name| format!("{name:?}"))
    }
}

/// Makes `agreed` describe one more part of a table too. The first part finds it empty.
pub(crate) fn agree(agreed: &mut Vec<Heading>, part: &[Heading]) -> Result<()> {
    if agreed.is_empty() {
        *agreed = part.to_vec();
    }
    let unlike = |problem: String| ClusterError::Input(format!("{problem}: give every part the same columns"));
    if agreed.len() != part.len() {
        return Err(unlike(format!("one part of the table has {} columns and another {}", agreed.len(), part.len())));
    }
    for (at, (ours, theirs)) in agreed.iter_mut().zip(part).enumerate() {
        let (title, other) = (ours.title(at), theirs.title(at));
        if (ours.usage, &ours.name) != (theirs.usage, &theirs.name) {
            let (usage, theirs) = (ours.usage, theirs.usage);
            return Err(unlike(format!(
                "one part of the table has the {usage:?} {title} where another has the {theirs:?} {other}"
            )));
        } else if ours.is_blank && !theirs.is_blank {
            ours.clone_from(theirs);
        } else if !theirs.is_blank && ours.kind != theirs.kind {
            let (kind, theirs) = (&ours.kind, &theirs.kind);
            return Err(ClusterError::Input(format!(
                "column {title} has {kind} in one part of the table and {theirs} in another: give it one type in all"
            )));
        }
    }
    Ok(())
}

/// Every column, with what it is for.
pub(crate) fn flatten<'a>(examples: &Examples<'a>) -> Result<(Vec<Heading>, Vec<Column<'a>>)> {
    let Examples { features, targets, weights, offsets, offset_column: _, query, fold, group, time } = examples;
    let lists = [
        (Use::Feature, features.columns()),
        (Use::Target, targets),
        (Use::Weight, weights.as_slice()),
        (Use::Offset, offsets),
        (Use::Query, query.as_slice()),
        (Use::Fold, fold.as_slice()),
        (Use::Group, group.as_slice()),
        (Use::Time, time.as_slice()),
    ];
    let all =
        lists.iter().flat_map(|(usage, list)| list.iter().map(|column| (Heading::of(*usage, column), column.clone())));
    let (headings, columns): (Vec<_>, Vec<_>) = all.unzip();
    if let Some(at) = columns.iter().position(|column| column.rows() != columns[0].rows()) {
        let (usage, rows, expected) =
            (format!("{:?}", headings[at].usage).to_lowercase(), columns[at].rows(), columns[0].rows());
        let problem = format!("the {usage} has {rows} rows but the features have {expected}: give one for each row");
        return Err(ClusterError::Input(problem));
    }
    Ok((headings, columns))
}

/// The reverse of [`flatten`].
pub(crate) fn examples<'a>(columns: Vec<(Use, Column<'a>)>, offset_column: Option<String>) -> Result<Examples<'a>> {
    let all = |wanted| columns.iter().filter(move |(usage, _)| *usage == wanted).map(|(_, column)| column.clone());
    Ok(Examples {
        features: Table::new(all(Use::Feature).collect())?,
        targets: all(Use::Target).collect(),
        weights: all(Use::Weight).next(),
        offsets: all(Use::Offset).collect(),
        offset_column,
        query: all(Use::Query).next(),
        fold: all(Use::Fold).next(),
        group: all(Use::Group).next(),
        time: all(Use::Time).next(),
    })
}
