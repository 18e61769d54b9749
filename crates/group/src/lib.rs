//! What the participants in a job can ask of each other.
//!
//! The learner sees a [`Group`] and nothing of what carries it. A single machine is a group of one, [`Solo`].
//! Every participant makes the same calls in the same order, and any call can fail.

mod exact;
mod memory;

pub use exact::ExactSum;
pub use memory::InMemory;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// A collective did not complete.
#[derive(Clone, Debug, thiserror::Error)]
pub enum GroupError {
    /// A participant has gone.
    #[error("participant {0} left the job")]
    Left(usize),
    /// A participant is dead, frozen or cut off. The text says which, and how that is known.
    #[error("{0}")]
    Lost(String),
    /// This participant was told to give the job up.
    #[error("the job was cancelled")]
    Cancelled,
    /// A participant sent something other than what this step expects.
    #[error("the participants are out of step: {0}")]
    OutOfStep(String),
}

/// Participants that exchange values in lock step.
pub trait Group: Sync {
    /// How many participants there are.
    fn size(&self) -> usize;

    /// This participant's position, below [`Group::size`].
    fn rank(&self) -> usize;

    /// Every participant's message, by rank.
    fn gather_bytes(&self, message: Vec<u8>) -> Result<Vec<Vec<u8>>, GroupError>;

    /// The message of participant `root`. The others' are ignored.
    fn broadcast(&self, root: usize, message: Vec<u8>) -> Result<Vec<u8>, GroupError> {
        let messages = self.gather_bytes(if self.rank() == root { message } else { Vec::new() })?;
        messages.into_iter().nth(root).ok_or_else(|| GroupError::OutOfStep(format!("there is no participant {root}")))
    }

    /// Replaces each word with its wrapping sum over the participants.
    fn sum(&self, words: &mut [i64]) -> Result<(), GroupError>;

    /// [`Group::sum`] where participant `rank` needs only the words from `bounds[rank]` to `bounds[rank + 1]`. What
    /// is left in its other words is unspecified.
    fn sum_slices(&self, words: &mut [i64], _bounds: &[usize]) -> Result<(), GroupError> {
        self.sum(words)
    }
}

impl dyn Group + '_ {
    /// Whether there is nobody else to talk to.
    pub fn is_solo(&self) -> bool {
        self.size() == 1
    }

    /// Every participant's value, by rank.
    pub fn gather<T: Serialize + DeserializeOwned>(&self, value: T) -> Result<Vec<T>, GroupError> {
        if self.is_solo() {
            return Ok(vec![value]);
        }
        let out_of_step = |error: &dyn std::fmt::Debug| GroupError::OutOfStep(format!("{error:?}"));
        let messages = self.gather_bytes(postcard::to_vec(&value).map_err(|error| out_of_step(&error))?)?;
        messages.iter().map(|message| postcard::from_bytes(message).map_err(|error| out_of_step(&error))).collect()
    }

    /// Every participant's value, merged in order of rank.
    pub fn reduce<T: Serialize + DeserializeOwned>(
        &self,
        value: T,
        merge: impl FnMut(T, T) -> T,
    ) -> Result<T, GroupError> {
        self.gather(value)?.into_iter().reduce(merge).ok_or_else(|| GroupError::OutOfStep("nobody answered".into()))
    }

    /// Every participant's list, merged item by item.
    pub fn reduce_each<T: Serialize + DeserializeOwned>(
        &self,
        values: Vec<T>,
        merge: impl Fn(T, T) -> T,
    ) -> Result<Vec<T>, GroupError> {
        self.reduce(values, |all, more| all.into_iter().zip(more).map(|(a, b)| merge(a, b)).collect())
    }

    /// The totals of the participants' sums.
    pub fn totals<const N: usize>(&self, sums: [ExactSum; N]) -> Result<[f64; N], GroupError> {
        let merged = self.reduce_each(sums.into(), ExactSum::merge)?;
        Ok(std::array::from_fn(|at| merged.get(at).map_or(f64::NAN, ExactSum::value)))
    }
}

/// A group of one.
#[derive(Clone, Copy, Debug)]
pub struct Solo;

impl Group for Solo {
    fn size(&self) -> usize {
        1
    }

    fn rank(&self) -> usize {
        0
    }

    fn gather_bytes(&self, message: Vec<u8>) -> Result<Vec<Vec<u8>>, GroupError> {
        Ok(vec![message])
    }

    fn sum(&self, _words: &mut [i64]) -> Result<(), GroupError> {
        Ok(())
    }
}

/// A participant's place in a table that is cut both by rows and by columns.
#[derive(Clone, Copy)]
pub struct Grid<'a> {
    /// Those who hold the same columns as this participant, and between them every row.
    pub across_rows: &'a dyn Group,
    /// Those who hold the same rows as this participant, and between them every column.
    pub across_columns: &'a dyn Group,
}

impl Grid<'_> {
    /// One participant with the whole table.
    pub const SOLO: Grid<'static> = Grid { across_rows: &Solo, across_columns: &Solo };

    /// Whether this participant has the whole table.
    pub fn is_solo(&self) -> bool {
        self.across_rows.is_solo() && self.across_columns.is_solo()
    }

    /// Every participant's value, merged across the rows and then across the columns.
    pub fn reduce<T: Serialize + DeserializeOwned>(
        &self,
        value: T,
        merge: impl Fn(T, T) -> T,
    ) -> Result<T, GroupError> {
        self.across_columns.reduce(self.across_rows.reduce(value, &merge)?, &merge)
    }

    /// Whether anyone in the grid says yes.
    pub fn any(&self, yes: bool) -> Result<bool, GroupError> {
        self.reduce(yes, |a, b| a | b)
    }
}
