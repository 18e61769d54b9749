//! The tree of manifests. A role writes its own, after its children's, and a reader opens only those above its rows.

use std::ops::Range;

use super::format::{Chunk, Manifest, Rows, decode, digest, encode, unsound};
use super::{CheckpointError, Entry, File, Name, Result, Shelf};

/// A set's name in messages.
fn title(set: usize) -> String {
    set.checked_sub(1).map_or("the training rows".into(), |at| format!("evaluation set {at}"))
}

pub(super) fn overlap(a: &Range<u64>, b: &Range<u64>) -> Option<Range<u64>> {
    Some(a.start.max(b.start)..a.end.min(b.end)).filter(|both| !both.is_empty())
}

/// The parts of some ascending ranges that lie within another.
pub(super) fn within<'a>(ranges: &'a [Range<u64>], rows: &'a Range<u64>) -> impl Iterator<Item = Range<u64>> + 'a {
    ranges[ranges.partition_point(|range| range.end <= rows.start)..].iter().map_while(|range| overlap(range, rows))
}

impl Manifest {
    /// The rows of the whole subtree, in as few ranges as they make, unless it has one twice.
    fn rows(&self, sets: usize) -> Result<Rows> {
        let of_set = |set: usize| {
            let own = self.chunks.iter().filter(|chunk| chunk.set == set).map(|chunk| &chunk.rows);
            let mut all: Vec<_> =
                self.children.iter().filter_map(|child| child.rows.get(set)).flatten().chain(own).collect();
            all.sort_by_key(|rows| rows.start);
            let mut joined: Vec<Range<u64>> = Vec::new();
            for rows in all {
                match joined.last_mut() {
                    last if rows.is_empty() || last.as_ref().is_some_and(|last| rows.start < last.end) => {
                        return Err(CheckpointError::Unsound(format!(
                            "its shards overlap at row {} of {}",
                            rows.start,
                            title(set)
                        )));
                    }
                    Some(last) if last.end == rows.start => last.end = rows.end,
                    _ => joined.push(rows.clone()),
                }
            }
            Ok(joined)
        };
        (0..sets).map(of_set).collect()
    }

    /// Writes a role's manifest, and returns the entry for its parent's.
    pub fn seal(&self, shelf: &dyn Shelf, name: Name, role: usize, sets: usize) -> Result<Entry> {
        let (rows, bytes) = (self.rows(sets)?, encode(self)?);
        let entry = Entry { role, rows, digest: digest(&bytes) };
        shelf.write(name, File::Manifest(role), bytes).map(|()| entry)
    }
}

/// A file that has the digest that its parent gave.
pub(super) fn verified(shelf: &dyn Shelf, name: Name, file: File, expected: u64) -> Result<Vec<u8>> {
    let bytes = shelf.read(name, file)?.ok_or_else(|| unsound(file, "is missing"))?;
    if digest(&bytes) == expected { Ok(bytes) } else { Err(unsound(file, "does not match its digest")) }
}

impl Entry {
    /// Fails unless this subtree has every row of sets that have so many, and no others.
    pub(super) fn check_whole(&self, totals: &[u64]) -> Result<()> {
        let is_whole = |set: &usize| {
            let whole = Some(0..totals[*set]).filter(|rows| !rows.is_empty());
            self.rows.len() == totals.len() && self.rows[*set] == whole.as_slice()
        };
        let Some(set) = (0..totals.len()).find(|set| !is_whole(set)) else { return Ok(()) };
        let first = self.rows.get(set).and_then(|rows| rows.first()).filter(|rows| rows.start == 0);
        let end = first.map_or(0, |rows| rows.end);
        Err(CheckpointError::Unsound(format!("its shards leave a gap at row {end} of {}", title(set))))
    }

    /// The chunks under this entry that have any of the wanted rows. Between them, they have each once.
    pub(super) fn find(&self, shelf: &dyn Shelf, name: Name, wanted: &Rows) -> Result<Vec<(File, Chunk)>> {
        let has =
            |set: usize, rows: &Range<u64>| wanted.get(set).is_some_and(|wanted| within(wanted, rows).next().is_some());
        let is_needed =
            |entry: &Entry| entry.rows.iter().enumerate().any(|(set, all)| all.iter().any(|rows| has(set, rows)));
        let (mut open, mut found) = (vec![self.clone()], Vec::new());
        while let Some(entry) = open.pop() {
            let file = File::Manifest(entry.role);
            let manifest: Manifest = decode(file, &verified(shelf, name, file, entry.digest)?)?;
            if manifest.rows(wanted.len())? != entry.rows
                || manifest.children.iter().any(|child| child.role <= entry.role)
            {
                return Err(unsound(file, "does not have the rows that its parent gives it"));
            }
            let chunks = manifest.chunks.into_iter().enumerate().filter(|(_, chunk)| has(chunk.set, &chunk.rows));
            found.extend(chunks.map(|(at, chunk)| (File::Scores(entry.role, at), chunk)));
            open.extend(manifest.children.into_iter().filter(is_needed));
        }
        Ok(found)
    }
}
