//! What the user says about a file, and what follows from it for each column.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use lodgepole_kernels::Interrupt;
use lodgepole_model::{Classes, InputKind, Model};

use crate::{Accord, ReadError};

/// How to read a file. Whatever is left unset is found from the file itself.
#[derive(Default, Clone)]
pub struct ReadOptions {
    /// The byte between cells. A space stands for any run of spaces.
    pub delimiter: Option<u8>,
    /// Whether the first row names the columns. If it does not, they are `x0`, `x1`, ...
    pub header: Option<bool>,
    /// The decimal mark: `.` or `,`.
    pub decimal: Option<char>,
    /// More spellings of a missing cell. A number matches by value.
    pub missing: Vec<String>,
    /// The text's encoding, if it is not UTF-8 and has no byte-order mark.
    pub encoding: Option<String>,
    /// Whether 01/02/2024 is in February.
    pub day_first: Option<bool>,
    /// The sheet of a workbook, if more than one could be the table.
    pub sheet: Option<String>,
    /// The index of a LibSVM file's first feature: 0 or 1.
    pub first_index: Option<u32>,
    /// Columns that are read as categories whatever they look like.
    pub text_columns: Vec<String>,
    /// Names or patterns (see [`matches()`]) of columns that are not read. One that matches nothing is an error.
    pub skip: Vec<String>,
    /// The model that will predict the table. It decides how its columns are read, and no other causes an error.
    pub model: Option<Arc<Model>>,
    /// Other columns in which a bad cell is an error even with a `model`, such as the labels to score it on.
    pub required: Vec<String>,
    /// Rows in which any of these columns is missing are left out, as if the file did not have them.
    pub drop_missing: Vec<String>,
    /// Set if these files are only some of the table's, to what its readers have agreed so far.
    pub accord: Option<Arc<Accord>>,
    /// Stops the reading.
    pub interrupt: Interrupt,
    /// How many threads to use; by default, all.
    pub threads: Option<usize>,
    /// About how many bytes [`Batches`](crate::Batches) holds at a time; by default, 32 MiB.
    pub batch_bytes: Option<usize>,
}

/// Whether `name` fits `pattern`, in which `*` is any run of characters and `?` is any one.
pub fn matches(pattern: &str, name: &str) -> bool {
    let (pattern, name): (Vec<char>, Vec<char>) = (pattern.chars().collect(), name.chars().collect());
    // Only the latest star ever needs to take more, so the time is at worst the product of the lengths.
    let (mut at, mut taken, mut star) = (0, 0, None);
    while taken < name.len() {
        match (pattern.get(at), star) {
            (Some('*'), _) => (at, star) = (at + 1, Some((at + 1, taken))),
            (Some(&letter), _) if letter == '?' || letter == name[taken] => (at, taken) = (at + 1, taken + 1),
            (_, Some((after, from))) => (at, taken, star) = (after, from + 1, Some((after, from + 1))),
            (_, None) => return false,
        }
    }
    pattern[at..].iter().all(|&letter| letter == '*')
}

/// The positions of the columns that have this name, or if there are none, of those that [match](matches()) it.
pub fn matching<'a>(pattern: &str, names: impl Iterator<Item = Option<&'a str>> + Clone) -> Vec<usize> {
    let is_name = names.clone().any(|name| name == Some(pattern));
    let fits = |name: &str| if is_name { name == pattern } else { matches(pattern, name) };
    names.enumerate().filter(|(_, name)| name.is_some_and(fits)).map(|(at, _)| at).collect()
}

/// How a column is to be read.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reading<'a> {
    /// As its cells suggest.
    Infer,
    Number,
    /// As dates and times.
    Instant,
    /// As categories, with the model's levels if there is a model.
    Category(Option<&'a [String]>),
}

/// A column of the file that is to be read.
pub(crate) struct Wanted<'a> {
    pub position: usize,
    pub name: String,
    pub reading: Reading<'a>,
    /// False for a column that prediction can do without, and which therefore causes no error.
    pub required: bool,
}

/// A name without the case and spacing that people and programs change. A file's column is the model's if their names
/// fold alike.
pub fn folded(name: &str) -> String {
    name.chars().filter(|&letter| !letter.is_whitespace() && letter != '_').flat_map(char::to_lowercase).collect()
}

impl ReadOptions {
    /// The columns that the model knows by name, how each is read, and whether prediction needs it.
    pub(crate) fn known(&self) -> Vec<(&str, Reading<'_>, bool)> {
        let Some(model) = &self.model else { return Vec::new() };
        let inputs = model.schema.inputs.iter().map(|input| (&input.name, reading(&input.kind), true));
        let targets = model.targets.iter().map(|target| match &target.classes {
            Some(Classes::Text(labels)) => (&target.name, Reading::Category(Some(labels)), false),
            _ => (&target.name, Reading::Infer, false),
        });
        let all = inputs.chain(targets).chain([(&model.offset_column, Reading::Number, true)]);
        all.filter_map(|(name, reading, required)| Some((name.as_deref()?, reading, required))).collect()
    }

    /// Chooses among a file's columns, given by position and name, and gives them the model's spelling.
    /// `elsewhere` has the names of the table's other columns.
    pub(crate) fn choose(
        &self,
        mut columns: Vec<(usize, String)>,
        elsewhere: &[String],
    ) -> Result<Vec<Wanted<'_>>, ReadError> {
        let names: HashSet<String> = columns.iter().map(|(_, name)| name.clone()).collect();
        let mut skipped = HashSet::new();
        for pattern in &self.skip {
            let found =
                matching(pattern, columns.iter().map(|(_, name)| name).chain(elsewhere).map(|name| Some(&**name)));
            if found.is_empty() {
                let shown: Vec<_> = columns.iter().take(20).map(|(_, name)| name).collect();
                let problem = format!("matches no column; the columns begin {shown:?}");
                return Err(ReadError::Flag { flag: "--exclude", value: pattern.clone(), problem });
            }
            skipped.extend(found.into_iter().filter_map(|at| Some(columns.get(at)?.0)));
        }
        columns.retain(|(position, _)| !skipped.contains(position));

        let known = self.known();
        let exact: HashMap<_, _> = known.iter().map(|column| (column.0, column)).collect();
        let mut loose = HashMap::new();
        for column in known.iter().filter(|column| !names.contains(column.0)) {
            // Two of the model's names that fold alike cannot be told apart, so neither is matched loosely.
            loose.entry(folded(column.0)).and_modify(|found| *found = None).or_insert(Some(column));
        }
        let unnamed = self.model.iter().flat_map(|model| &model.schema.inputs).filter(|input| input.name.is_none());
        let by_position: Vec<_> = unnamed.collect();
        let by_position = if by_position.len() == columns.len() { by_position } else { Vec::new() };

        let (mut wanted, mut seen) = (Vec::new(), HashSet::new());
        for (index, (position, name)) in columns.into_iter().enumerate() {
            let found = exact.get(name.as_str()).copied();
            let found = found.or_else(|| if loose.is_empty() { None } else { *loose.get(&folded(&name))? });
            let (name, reading, required) = match (by_position.get(index), found) {
                (Some(input), _) => (name, reading(&input.kind), true),
                (_, Some(&(name, reading, required))) => (name.to_owned(), reading, required),
                _ if self.text_columns.contains(&name) => (name, Reading::Category(None), self.model.is_none()),
                _ => (name, Reading::Infer, self.model.is_none()),
            };
            let required = required || self.required.contains(&name);
            if seen.insert(name.clone()) || required {
                wanted.push(Wanted { position, name, reading, required });
            }
        }
        Ok(wanted)
    }
}

fn reading(kind: &InputKind) -> Reading<'_> {
    match kind {
        InputKind::Number => Reading::Number,
        InputKind::Category { levels } => Reading::Category(Some(levels)),
        InputKind::Instant { .. } => Reading::Instant,
    }
}
