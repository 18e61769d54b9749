//! Which of the files' columns make the table, and how.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_schema::{DataType, Field, Schema};
use lodgepole_model::{Column, Kind};

use super::Part;
use crate::cells::Masked;
use crate::error::guarded;
use crate::options::{Reading, Wanted};
use crate::source::Context;
use crate::text::Missing;
use crate::{ReadError, ReadOptions, arrow};

/// How a column of the table is made.
pub struct Plan {
    pub field: Field,
    /// Whether its numbers name categories.
    is_code: bool,
}

pub fn lookup(schema: &Schema) -> HashMap<String, usize> {
    schema.fields().iter().enumerate().map(|(position, field)| (field.name().clone(), position)).collect()
}

/// The columns other than those that pandas would turn back into an index.
pub fn data_columns(schema: &Schema, options: &ReadOptions) -> Vec<(usize, String)> {
    let note = schema.metadata().get("pandas");
    let note: serde_json::Value = note.and_then(|note| serde_json::from_str(note).ok()).unwrap_or_default();
    let index: Vec<_> = note["index_columns"].as_array().into_iter().flatten().filter_map(|it| it.as_str()).collect();
    let is_data = |name: &String| {
        let in_index = index.contains(&&**name) || name.starts_with("__index_level_");
        let is_named = || [&options.text_columns, &options.skip].iter().any(|names| names.contains(name));
        !in_index || is_named() || options.known().iter().any(|column| column.0 == name)
    };
    schema.fields().iter().map(|field| field.name().clone()).enumerate().filter(|(_, name)| is_data(name)).collect()
}

/// A column that only later files have would be lost without a word, unless it is not wanted anyway.
pub fn refuse_extra_columns(
    parts: &[Part],
    first: &HashMap<String, usize>,
    options: &ReadOptions,
) -> Result<(), ReadError> {
    let is_extra = |name: &String| !first.contains_key(name) && !options.skip.iter().any(|it| crate::matches(it, name));
    for part in parts[1..].iter().filter(|_| options.model.is_none()) {
        if let Some((_, name)) = data_columns(part.container.schema(), options).iter().find(|it| is_extra(&it.1)) {
            return Err(part.input.unlike(&parts[0].input, format!("it also has a column {name:?}")));
        }
    }
    Ok(())
}

impl Plan {
    /// The plan, and the column's position in each file. Files may store it in different types of one kind.
    pub fn new(
        wanted: &Wanted,
        parts: &[Part],
        lookups: &[HashMap<String, usize>],
    ) -> Result<(Self, Vec<usize>), ReadError> {
        let name = parts[0].container.schema().field(wanted.position).name();
        let (mut chosen, mut positions) = (None::<(&Field, Kind)>, Vec::new());
        for (index, (part, lookup)) in parts.iter().zip(lookups).enumerate() {
            let unlike = |difference| part.input.unlike(&parts[0].input, difference);
            let position = if index == 0 { Some(wanted.position) } else { lookup.get(name).copied() };
            positions.push(position.ok_or_else(|| unlike(format!("it has no column {name:?}")))?);
            let field = part.container.schema().field(positions[index]);
            let kind = guarded(part.input.format.name(), || arrow::column_from_arrow(field, &[]));
            let kind = kind.map_err(|error| part.input.blame(error))?.kind;
            match &chosen {
                _ if field.data_type().is_null() => {}
                None => chosen = Some((field, kind)),
                Some((_, first)) if *first == kind => {}
                Some((first, _)) => {
                    return Err(unlike(format!("its {name:?} is {}, not {}", field.data_type(), first.data_type())));
                }
            }
        }
        let (data_type, kind) = chosen.map_or((DataType::Null, Kind::Number), |it| (it.0.data_type().clone(), it.1));
        let is_code = wanted.reading == Reading::Category(None) && matches!(kind, Kind::Number | Kind::Boolean);
        Ok((Self { field: Field::new(&wanted.name, data_type, true), is_code }, positions))
    }

    pub fn column(&self, chunks: &[ArrayRef], context: &Context) -> Result<Column<'static>, ReadError> {
        let column = arrow::joined(&self.field, chunks, &context.options.interrupt)?;
        let column = without_missing(column, &context.options.missing);
        Ok(if self.is_code { Column { kind: Kind::Code, ..column } } else { column })
    }
}

/// The column with the numbers or words that the user named made missing.
fn without_missing(column: Column<'static>, named: &[String]) -> Column<'static> {
    let missing = Missing::new(named);
    let is_missing: Box<dyn Fn(f64) -> bool + Send + Sync> = match &column.kind {
        _ if named.is_empty() => return column,
        Kind::Boolean | Kind::Instant { .. } => return column,
        Kind::Number | Kind::Code => Box::new(move |cell| missing.has_number(cell)),
        Kind::Text(levels) => {
            let marks: Vec<_> = levels.iter().map(|level| !level.is_empty() && missing.has_level(level)).collect();
            Box::new(move |cell| marks.get(cell as usize) == Some(&true))
        }
    };
    Column { values: Arc::new(Masked { values: column.values, is_missing }), ..column }
}
