//! A table that the workers have between them.

use std::collections::BTreeMap;

use lodgepole_train::Examples;

use super::placement::{Catalogue, Part};
use crate::error::Result;
use crate::table::{self, Holding, PartKey, agree, join};
use crate::{CheckpointError, ClusterError, Source};

/// What [`Coordinator::find`](crate::Coordinator::find) learned of a table. It is good for that coordinator alone.
#[derive(Clone)]
pub struct Remote(pub(super) Catalogue, pub(super) Source);

impl Catalogue {
    /// Notes who has each part now that roles have changed, and returns the keys of those that nobody has.
    pub(super) fn relocate(&mut self, holdings: Vec<Holding>) -> Result<Vec<PartKey>> {
        let changed = |what: String| ClusterError::from(CheckpointError::OtherRows(what));
        self.parts.iter_mut().for_each(|part| part.holders.clear());
        for (role, holding) in holdings.into_iter().enumerate().filter(|(_, holding)| !holding.parts.is_empty()) {
            agree(&mut self.headings.to_vec(), &holding.headings).map_err(|error| changed(error.to_string()))?;
            for (position, (key, rows, size)) in holding.parts.into_iter().enumerate() {
                // A worker that came later may have files that are no part of this job.
                let found =
                    self.parts.binary_search_by(|part| part.label.as_ref().map(|label| &label.0).cmp(&Some(&key)));
                let Some(part) = found.ok().map(|at| &mut self.parts[at]) else { continue };
                if part.rows != rows || part.label.as_ref().is_some_and(|label| label.1 != size) {
                    return Err(changed(match key {
                        PartKey::Partition(tag) => format!("partition {tag} had {} rows and has {rows}", part.rows),
                        PartKey::File(name) => format!("{} changed", name.display()),
                    }));
                }
                part.holders.push((role, position));
            }
        }
        let missing = self.parts.iter().filter(|part| part.rows > 0 && part.holders.is_empty());
        Ok(missing.filter_map(|part| Some(part.label.clone()?.0)).collect())
    }
}

/// Has the source say what the workers' files show together, if they must be opened again in the light of that.
pub(super) fn reconsider(source: &mut Source, holdings: &[Holding]) -> bool {
    let Source::Files(files) = source else { return false };
    let distinct: BTreeMap<_, _> = holdings.iter().map(|holding| (&holding.parts, &holding.testimony)).collect();
    let testimonies = distinct.into_iter().filter(|(parts, _)| !parts.is_empty()).map(|(_, given)| given.clone());
    let Some(next) = files.options.accord.as_ref().and_then(|accord| accord.next(testimonies.collect())) else {
        return false;
    };
    files.options.accord = Some(next.into());
    true
}

impl Remote {
    /// Puts together what each role has.
    pub(super) fn new(number: usize, source: &Source, holdings: Vec<Holding>) -> Result<Self> {
        let (mut headings, mut offset_column, mut parts) = (Vec::new(), None, BTreeMap::new());
        let most_parts = holdings.iter().filter(|it| it.is_indivisible).map(|it| it.parts.len()).min();
        for (role, holding) in holdings.into_iter().enumerate().filter(|(_, holding)| !holding.parts.is_empty()) {
            agree(&mut headings, &holding.headings)?;
            offset_column = holding.offset_column;
            for (position, (key, rows, size)) in holding.parts.into_iter().enumerate() {
                let label = Some((key.clone(), size));
                let part = parts.entry(key.clone()).or_insert(Part { rows, label: label.clone(), holders: Vec::new() });
                if (part.rows, &part.label) != (rows, &label) {
                    return Err(ClusterError::Input(match key {
                        PartKey::Partition(order) => {
                            format!("two different partitions are tagged {order}: give each its own tag")
                        }
                        PartKey::File(name) => format!(
                            "the workers' copies of {} differ: make them the same, or name them apart",
                            name.display()
                        ),
                    }));
                }
                part.holders.push((role, position));
            }
        }
        if most_parts.is_some_and(|most| parts.len() > most) {
            return Err(ClusterError::Input(
                "the workers have different files, which cannot be joined if one is packed or has a side file of \
                 queries: pack all the rows into one file, and give that to the workers"
                    .into(),
            ));
        }
        match source {
            Source::Held { name, partitions } if *partitions != parts.len() as u64 || parts.is_empty() => {
                let problem = format!("the workers hold {} partitions of {name:?}, not {partitions}", parts.len());
                Err(ClusterError::Input(problem + ": give every partition to a worker, and at least one"))
            }
            Source::Files(files) if parts.is_empty() => Err(ClusterError::Input(format!(
                "no worker has {} in its data directory: start workers with --data-dir, and give a path within it",
                files.path.display()
            ))),
            _ => {
                let parts = parts.into_values().collect();
                Ok(Self(
                    Catalogue { headings: headings.into(), offset_column, found: Some(number), parts },
                    source.clone(),
                ))
            }
        }
    }

    /// The number of rows.
    pub fn rows(&self) -> u64 {
        self.0.rows()
    }

    /// The columns with their names, kinds and roles, and no rows.
    pub fn outline(&self) -> Result<Examples<'static>> {
        let columns = self.0.headings.iter().map(|heading| (heading.usage, join(heading, &[])));
        table::examples(columns.collect(), self.0.offset_column.clone())
    }
}
