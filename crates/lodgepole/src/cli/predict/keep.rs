//! The table's own columns that are carried into the output.

use std::path::Path;
use std::sync::Arc;

use lodgepole_read::folded;

use super::source::Source;
use super::{Field, Numbers};
use crate::cli::{Failure, Result};
use crate::model::{BindError, Target, missing};
use crate::{Classes, Kind, Model, ReadError, ReadOptions, Roles, Table};

/// Has these columns of a text file read as they are written, so that `007` and `NA` stay ids. One that the model
/// takes must be read as the model needs it.
pub fn as_written(mut options: ReadOptions, names: &[String]) -> ReadOptions {
    if let Some(Model { schema, targets, offset_column, .. }) = options.model.as_mut().map(Arc::make_mut) {
        let inputs = schema.inputs.iter().filter_map(|input| input.name.as_deref());
        let taken: Vec<_> = inputs.chain(offset_column.as_deref()).map(folded).collect();
        // The reader leaves a target's labels alone, even those that look missing.
        let classes = Some(Classes::Text(missing::among_words().map(String::from).collect()));
        let others = names.iter().filter(|name| !taken.contains(&folded(name)));
        targets.extend(others.map(|name| Target {
            name: Some(name.clone()),
            classes: classes.clone(),
            threshold: None,
        }));
    }
    options.required.extend_from_slice(names);
    options
}

struct KeptColumn {
    name: String,
    position: usize,
    numbers: Numbers,
}

pub struct Kept(Vec<KeptColumn>);

impl Kept {
    pub fn find(names: &[String], outline: &Table, path: &Path) -> Result<Self> {
        let column = |name: &String| {
            // The reader gives a column the model's spelling.
            let mut own = outline.columns().iter().map(|column| column.name.as_deref().unwrap_or_default());
            let found =
                outline.position(name).or_else(|error| own.position(|own| folded(own) == folded(name)).ok_or(error));
            let position = found.map_err(|error| Failure::file(path, format_args!("--keep: {error}")))?;
            if outline.columns()[position].lossy_edges().is_some() {
                return Err(Failure::file(path, BindError::Binned { column: format!("{name:?}") }));
            }
            Ok(KeptColumn { name: name.clone(), position, numbers: Numbers::Spelt })
        };
        names.iter().map(column).collect::<Result<_>>().map(Self)
    }

    /// Finds a type that holds every one of each column's numbers, for a format that must declare it first.
    pub fn choose_types(&mut self, source: &Source) -> Result<()> {
        let outline = source.header();
        let has_numbers =
            |kept: &&mut KeptColumn| matches!(outline.columns()[kept.position].kind, Kind::Number | Kind::Code);
        for kept in self.0.iter_mut().filter(has_numbers) {
            let (mut are_whole, mut least, mut most) = (true, 0, 0);
            source.scan::<ReadError>(&[kept.position], &mut |_, batch| {
                let column = &batch.columns()[0];
                for (row, _) in column.to_vec().into_iter().enumerate().filter(|(_, cell)| !cell.is_nan()) {
                    match column.values.integer(row) {
                        Some(integer) => (least, most) = (integer.min(least), integer.max(most)),
                        None => are_whole = false,
                    }
                }
                Ok(())
            })?;
            kept.numbers = match are_whole {
                false => Numbers::Real,
                true if i64::try_from(least).and(i64::try_from(most)).is_ok() => Numbers::Signed,
                true if u64::try_from(least).and(u64::try_from(most)).is_ok() => Numbers::Unsigned,
                true => Numbers::Spelt,
            };
        }
        Ok(())
    }

    pub fn fields<'k>(&'k self, table: &'k Table<'static>) -> impl Iterator<Item = Field> + 'k {
        self.0.iter().map(|KeptColumn { name, position, numbers }| Field {
            name: name.clone(),
            numbers: *numbers,
            column: table.columns()[*position].clone(),
        })
    }

    /// The table to predict. A model with no names takes columns by position, so kept ones that it has no room for
    /// are left out.
    pub fn features(&self, table: &Table<'static>, model: &Model, roles: &Roles) -> Table<'static> {
        let (inputs, mut features) = (&model.schema.inputs, table.clone());
        let room = inputs.len() + usize::from(roles.offset.is_some());
        if table.width() > room && inputs.iter().any(|input| input.name.is_none()) {
            let ids = self.0.iter().filter(|kept| roles.offset.as_ref() != Some(&kept.name));
            ids.for_each(|kept| drop(features.remove(&kept.name)));
        }
        features
    }
}
