//! How a model that another library trained reads its columns, where that differs from how ours do.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::lazy::{find, mapped};
use crate::levels::parse_number;
use crate::{BindError, Column, FeatureId, InputKind, Kind, Schema, Values};

/// A library whose models can be imported.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Maker {
    /// It reads a sparse matrix's absent entries as missing, and records hessians but no counts of rows.
    XGBoost,
    /// It writes the spaces in a column's name as underscores.
    LightGBM,
}

impl Maker {
    /// The library's name.
    pub fn name(self) -> &'static str {
        match self {
            Self::XGBoost => "XGBoost",
            Self::LightGBM => "LightGBM",
        }
    }

    /// The category code in a cell, without its fraction, unless the library takes it for no category at all.
    fn code(self, cell: f64) -> Option<u32> {
        let (cell, valid) = match self {
            Self::XGBoost => (f64::from(cell as f32), 0.0..f64::from(1 << 24)),
            Self::LightGBM => (cell.trunc(), 0.0..f64::from(i32::MAX)),
        };
        valid.contains(&cell).then_some(cell as u32)
    }
}

/// The numbers by which a maker knows one column's levels.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Coding {
    /// A category column.
    pub column: FeatureId,
    /// Whether the levels are the categories' own names. If not, the file kept none, and they spell the codes.
    pub named: bool,
    /// Each code, ascending, with its level's position.
    pub positions: Vec<(u32, u32)>,
    /// The position that stands for every other code, if those do not go where missing values go.
    pub other: Option<u32>,
}

impl Coding {
    /// The position of the level whose code is in a cell, or NaN.
    pub fn position(&self, maker: Maker, cell: f64) -> f64 {
        let found = maker.code(cell).and_then(|code| self.positions.binary_search_by_key(&code, |pair| pair.0).ok());
        let position = found.map(|at| self.positions[at].1).or(self.other);
        position.filter(|_| !cell.is_nan()).map_or(f64::NAN, f64::from)
    }

    /// Whether a column of plain numbers holds codes. An array's always do, as they do for the maker; a named column
    /// holds the levels themselves if those are numbers.
    fn takes_codes(&self, column: &Column, levels: &[String]) -> bool {
        let is_number = |&(_, position): &(u32, u32)| parse_number(&levels[position as usize]).is_some();
        !self.named || column.name.is_none() || !self.positions.iter().all(is_number)
    }
}

/// Where an imported model came from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    /// The library that trained it.
    pub maker: Maker,
    /// One for each category column, in their order.
    pub codings: Vec<Coding>,
    /// How many trees for each margin make one of the maker's rounds. A random forest is one round.
    pub round_size: u32,
}

impl Origin {
    /// The codes of a category column.
    pub fn coding(&self, column: usize) -> Option<&Coding> {
        self.codings.binary_search_by_key(&column, |coding| coding.column.index()).ok().map(|at| &self.codings[at])
    }

    /// The model's values of a column, if the maker would read it otherwise than we do.
    pub(crate) fn bind<'a>(
        &self,
        input: usize,
        kind: &InputKind,
        column: &Column<'a>,
    ) -> Result<Option<Arc<dyn Values + 'a>>, BindError> {
        let (maker, coding) = (self.maker, self.coding(input));
        let is_unnamed = coding.is_some_and(|coding| !coding.named);
        if coding.is_some_and(|coding| is_unnamed && coding.positions.is_empty() && coding.other.is_none()) {
            return Ok(Some(mapped(&column.values, |_, _| f64::NAN)));
        }
        let lacks_names = match column.kind {
            Kind::Text(_) => is_unnamed,
            Kind::Code => is_unnamed || coding.is_none(),
            _ => false,
        };
        if lacks_names && find(&*column.values, |_, _| true).is_some() {
            return Err(BindError::Codes { column: column.label(input), maker: maker.name() });
        }
        let is_plain = matches!(column.kind, Kind::Number | Kind::Boolean);
        let coding = coding.filter(|coding| is_plain && coding.takes_codes(column, kind.levels())).cloned();
        Ok(coding.map(|coding| mapped(&column.values, move |_, cell| coding.position(maker, cell))))
    }
}

impl Schema {
    /// The library that trained the model, if it was imported.
    pub fn maker(&self) -> Option<Maker> {
        self.origin.as_ref().map(|origin| origin.maker)
    }

    /// The value of an entry that a sparse matrix does not store.
    pub fn absent_entry(&self) -> f64 {
        if self.maker() == Some(Maker::XGBoost) { f64::NAN } else { 0.0 }
    }

    /// The codes of an input that is given as codes alone, because its levels' names are not known.
    pub fn bare_codes(&self, input: usize) -> Option<&Coding> {
        self.origin.as_ref()?.coding(input).filter(|coding| !coding.named)
    }

    /// Whether the maker would have recorded a table's column under an input's name.
    pub(crate) fn respells(&self, column: &str, input: &str) -> bool {
        let written = column.bytes().map(|byte| if byte == b' ' { b'_' } else { byte });
        self.maker() == Some(Maker::LightGBM) && written.eq(input.bytes())
    }
}
