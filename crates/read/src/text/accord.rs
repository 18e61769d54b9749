//! One reading of a table whose files are with several readers.
//!
//! A column's form comes from all of its cells, and no reader has them all. So each opens its files under the accord so
//! far and testifies to what it found, and the testimonies make the next accord. Once all have tried the same forms,
//! their findings together are those of the whole table, and under that final accord each decides as one reader would.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use serde::{Deserialize, Serialize};

use super::census::Census;
use super::form::{Form, Signs};
use super::grid::Placed;
use crate::options::folded;

/// What some files show of one column of text.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Evidence {
    /// The forms that have failed, each with the cell that refused it.
    pub refusals: Vec<(Form, Placed)>,
    pub form: Form,
    pub signs: Signs<Placed>,
    pub census: Option<Box<Census>>,
}

/// What one reader found in its own files.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Testimony {
    pub(crate) names: Vec<String>,
    pub(crate) columns: Vec<(String, Evidence)>,
    /// Whether these files alone would be refused as ambiguous.
    pub(crate) has_doubts: bool,
    pub(crate) untyped: Vec<String>,
}

impl Testimony {
    /// Whether the files give this column no type and no value, so that other files decide its kind.
    pub fn is_untyped(&self, column: &str) -> bool {
        self.untyped.iter().any(|name| name == column)
    }
}

/// What the readers of one table have agreed so far. The default is where they start.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Accord {
    /// The columns, as the first file names and orders them.
    names: Vec<String>,
    columns: BTreeMap<String, Evidence>,
    is_final: bool,
}

impl Accord {
    /// The accord under which to open the files again, unless they are rightly open now. The testimonies are of
    /// different files, in the table's order.
    pub fn next(&self, testimonies: Vec<Testimony>) -> Option<Self> {
        if self.is_final || (testimonies.len() < 2 && testimonies.iter().all(|only| !only.has_doubts)) {
            return None;
        }
        // Until the readers have heard the first file's names, they may each spell a column in their own way.
        let names = testimonies[0].names.clone();
        let is_final = !self.names.is_empty() || testimonies.iter().all(|testimony| testimony.names == names);
        let mut next = Self { names, is_final, columns: BTreeMap::new() };
        for (name, later) in testimonies.into_iter().flat_map(|testimony| testimony.columns) {
            match next.columns.entry(name) {
                Entry::Vacant(place) => _ = place.insert(later),
                Entry::Occupied(earlier) => next.is_final &= earlier.into_mut().merge(later),
            }
        }
        Some(next)
    }

    pub(crate) fn is_final(&self) -> bool {
        self.is_final
    }

    pub(crate) fn of(&self, column: &str) -> Option<&Evidence> {
        self.columns.get(column)
    }

    /// Gives a file's columns the order and the spelling that the first file has.
    pub(crate) fn arrange(&self, columns: &mut [(usize, String)]) {
        let exact: BTreeMap<_, _> = self.names.iter().zip(0..).collect();
        let loose: BTreeMap<_, _> = self.names.iter().map(|name| folded(name)).zip(0..).collect();
        let place = |name: &String| exact.get(name).or_else(|| loose.get(&folded(name))).copied();
        for (_, name) in columns.iter_mut() {
            place(name).into_iter().for_each(|at: usize| name.clone_from(&self.names[at]));
        }
        columns.sort_by_cached_key(|(_, name)| place(name).unwrap_or(usize::MAX));
    }
}

impl Evidence {
    /// Adds that of later files, and says whether one form suits both.
    fn merge(&mut self, later: Self) -> bool {
        let clash = if self.form == later.form { self.signs.merge(later.signs).err() } else { None };
        let is_agreed = self.form == later.form && clash.is_none();
        for (form, cell) in later.refusals.into_iter().chain(clash.map(|cell| (later.form, cell))) {
            // One for each form is enough, and the earliest is the one that a single reader would meet.
            match self.refusals.iter_mut().find(|(refused, _)| *refused == form) {
                Some((_, known)) => *known = cell.min(known.clone()),
                None => self.refusals.push((form, cell)),
            }
        }
        if let Some(census) = later.census {
            self.census.get_or_insert_default().merge(*census);
        }
        is_agreed
    }
}
