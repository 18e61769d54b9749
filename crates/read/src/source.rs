//! What every format provides, and what it is given.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use lodgepole_kernels::Team;
use lodgepole_model::{Column, Kind};

use crate::options::Wanted;
use crate::{ReadError, ReadOptions, Testimony};

/// Takes the columns of a batch.
pub type Visit<'a> = &'a mut dyn FnMut(Vec<Column<'static>>) -> Result<(), ReadError>;

/// What is known of a table once it is open.
pub struct Facts {
    /// The name and kind of each column.
    pub columns: Vec<(String, Kind)>,
    /// The first row of each file, and then the number of rows.
    pub starts: Vec<u64>,
    /// About what the table takes in memory.
    pub bytes: u64,
}

/// Files of one format, opened as a table.
pub trait Source: Send + Sync {
    /// Visits these rows, which exist, in batches. `columns` ascends and is not empty.
    fn scan(&self, rows: Range<u64>, columns: &[usize], context: &Context, visit: Visit) -> Result<(), ReadError>;

    /// Every column in full.
    fn whole(self: Box<Self>, context: &Context) -> Result<Vec<Column<'static>>, ReadError>;
}

pub type Opened = (Facts, Box<dyn Source>);

/// The options and threads of one reading or scan.
pub struct Context<'a> {
    pub options: &'a ReadOptions,
    pub team: Team,
    /// Whether the table will be taken whole, so that whatever is decoded while it is opened is worth keeping.
    pub keeps: bool,
    /// The names of the columns that come from folders' names.
    pub folder_columns: Vec<String>,
    pub testimony: Arc<Mutex<Testimony>>,
}

impl<'a> Context<'a> {
    pub fn new(options: &'a ReadOptions, keeps: bool) -> Self {
        let team = Team::new(options.threads.unwrap_or_else(Team::available_threads));
        Self { options, team, keeps, folder_columns: Vec::new(), testimony: Arc::default() }
    }

    /// About how many bytes may be in use at a time, apart from those that are kept.
    pub fn budget(&self) -> usize {
        let usual = if self.keeps { self.team.threads() * (32 << 20) } else { 32 << 20 };
        self.options.batch_bytes.unwrap_or(usual)
    }

    /// Adds to what the table's other readers will be told, if it has any.
    pub fn testify(&self, add: impl FnOnce(&mut Testimony)) {
        if self.options.accord.is_some() {
            add(&mut self.testimony.lock().unwrap_or_else(PoisonError::into_inner));
        }
    }

    /// A file's columns, in the order and spelling that the table's readers have agreed.
    pub fn arranged(&self, mut columns: Vec<(usize, String)>) -> Vec<(usize, String)> {
        self.options.accord.iter().for_each(|accord| accord.arrange(&mut columns));
        columns
    }

    /// Chooses among a file's columns, given by position and name.
    pub fn choose(&self, columns: Vec<(usize, String)>) -> Result<Vec<Wanted<'a>>, ReadError> {
        self.options.choose(columns, &self.folder_columns)
    }
}

/// The first of each run of these lengths, and then their total.
pub fn starts(lengths: impl IntoIterator<Item = u64>) -> Vec<u64> {
    let ends = lengths.into_iter().scan(0u64, |total, length| {
        *total = total.saturating_add(length);
        Some(*total)
    });
    [0].into_iter().chain(ends).collect()
}

/// The runs that share any of `rows`, each with the shared rows counted from its own first.
pub fn overlaps(starts: &[u64], rows: Range<u64>) -> impl Iterator<Item = (usize, Range<u64>)> {
    let first = starts.partition_point(|&start| start <= rows.start).saturating_sub(1);
    let runs = (first..starts.len() - 1).take_while(move |&run| starts[run] < rows.end);
    let shared = move |run: usize| rows.start.saturating_sub(starts[run])..rows.end.min(starts[run + 1]) - starts[run];
    runs.map(move |run| (run, shared(run))).filter(|(_, rows)| !rows.is_empty())
}
