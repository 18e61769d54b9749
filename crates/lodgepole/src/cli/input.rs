//! The files that commands read, and the flags that say how.

use std::path::Path;
use std::sync::Arc;

use clap::builder::{PossibleValuesParser, TypedValueParser};
pub use lodgepole_read::{input_name as name, is_standard_stream};

use super::{Failure, Result};
use crate::model::TableError;
use crate::{Examples, Model, Predictor, ReadOptions, Roles, Table};

#[derive(clap::Args)]
#[command(next_help_heading = "Reading files (each is found from the file unless given)")]
pub struct ReadFlags {
    /// The character between cells, or `tab` or `space`
    #[arg(long, value_name = "CHAR", value_parser = delimiter)]
    delimiter: Option<u8>,
    /// The first row names the columns
    #[arg(long, conflicts_with = "no_header")]
    header: bool,
    /// The first row is data, and the columns are x0, x1, ...
    #[arg(long)]
    no_header: bool,
    /// The decimal mark: a point or a comma
    #[arg(long, value_name = "MARK", hide_possible_values = true)]
    #[arg(value_parser = PossibleValuesParser::new([".", ","]).try_map(|mark| mark.parse::<char>()))]
    decimal: Option<char>,
    /// Another spelling of a missing cell, such as -999; may repeat
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    missing: Vec<String>,
    /// The encoding, such as windows-1252, if it is not UTF-8
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// 01/02/2024 is in February
    #[arg(long, conflicts_with = "month_first")]
    day_first: bool,
    /// 01/02/2024 is in January
    #[arg(long)]
    month_first: bool,
    /// The sheet of a workbook, if more than one could be the table
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// The index of a LibSVM file's first feature: 0 or 1
    #[arg(long, value_name = "INDEX", value_parser = clap::value_parser!(u32).range(0..=1))]
    first_index: Option<u32>,
}

impl ReadFlags {
    pub fn options(&self) -> ReadOptions {
        let either = |yes: bool, no: bool| (yes || no).then_some(yes);
        ReadOptions {
            delimiter: self.delimiter,
            header: either(self.header, self.no_header),
            decimal: self.decimal,
            missing: self.missing.clone(),
            encoding: self.encoding.clone(),
            day_first: either(self.day_first, self.month_first),
            sheet: self.sheet.clone(),
            first_index: self.first_index,
            ..ReadOptions::default()
        }
    }
}

fn delimiter(text: &str) -> std::result::Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        b"space" => Ok(b' '),
        &[byte] if !b"\"\r\n".contains(&byte) => Ok(byte),
        _ => Err("give one ASCII character other than a quote, or `tab` or `space`"),
    }
}

pub fn load_model(path: &Path) -> Result<Arc<Model>> {
    lodgepole_formats::load(path).map(Arc::new).map_err(|error| Failure::Named(error.to_string()))
}

pub fn load_predictor(path: &Path) -> Result<Predictor> {
    Predictor::new(load_model(path)?).map_err(|error| Failure::file(path, error))
}

/// The columns that a file is expected to have. They are read as these types, whatever their cells look like, so that
/// a few rows whose postcodes happen to be all digits are still read as the training table was.
pub struct Expected(Model);

impl Expected {
    pub fn by_model(model: &Model) -> Self {
        Self(lodgepole_read::expecting(model.schema.clone(), model.targets.clone()))
    }

    pub fn like(examples: &Examples) -> Self {
        Self(lodgepole_read::expecting_like(&examples.features, &examples.targets))
    }

    /// Options for a file in which the targets and other roles have these names.
    pub fn options(self, roles: &Roles, flags: &ReadFlags) -> ReadOptions {
        let mut model = Model { offset_column: roles.offset.clone(), ..self.0 };
        model.targets.iter_mut().zip(&roles.targets).for_each(|(target, name)| target.name = Some(name.clone()));
        ReadOptions { model: Some(Arc::new(model)), required: named(roles).cloned().collect(), ..flags.options() }
    }
}

/// Divides the table that was read from `path` into features and roles.
pub fn divide<'a>(table: Table<'a>, roles: &Roles, path: &Path) -> Result<Examples<'a>> {
    Examples::from_table(table, roles).map_err(|error| match &error {
        TableError::Absent { name, .. } if roles.offset.as_ref() == Some(name) => {
            Failure::file(path, format_args!("{error}: name the column of offsets with --offset"))
        }
        _ => Failure::file(path, error),
    })
}

/// The rows that have labels. Any others are an error unless the user has said to drop them.
pub fn labelled<'a>(examples: Examples<'a>, drop: bool, path: &Path) -> Result<Examples<'a>> {
    match examples.labelled() {
        (_, Some(unlabelled)) if !drop => {
            let advice = "give every row a label, or leave such rows out with --drop-missing-target";
            Err(Failure::table(path, format!("{unlabelled}: {advice}")))
        }
        (examples, _) => Ok(examples),
    }
}

/// The name of each column that has a role.
pub fn named(roles: &Roles) -> impl Iterator<Item = &String> {
    let Roles { targets, weight, offset, query, fold, group, time } = roles;
    targets.iter().chain([weight, offset, query, fold, group, time].into_iter().flatten())
}
