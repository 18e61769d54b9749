//! A table that the workers have between them.

use std::collections::BTreeMap;

use lodgepole_train::Examples;

use super::placement::{Catalogue, Part};
use crate::error::Result;
use crate::table::{self, Holding, PartKey, agree, join};
use crate::{ClusterError, Source};

/// What [`Coordinator::find`](crate::Coordinator::find) learned of a table. It is good for that coordinator alone.
#[derive(Clone)]
pub struct Remote(pub(super) Catalogue);

impl Remote {
    /// Puts together what each role has.
    pub(super) fn new(number: usize, source: &Source, holdings: Vec<Holding>) -> Result<Self> {
        let (mut headings, mut offset_column, mut parts) = (Vec::new(), None, BTreeMap::new());
        for (role, holding) in holdings.into_iter().enumerate().filter(|(_, holding)| !holding.parts.is_empty()) {
            agree(&mut headings, &holding.headings)?;
            offset_column = holding.offset_column;
            for (position, (key, rows, size)) in holding.parts.into_iter().enumerate() {
                let (part, known) = parts.entry(key.clone()).or_insert((Part { rows, holders: Vec::new() }, size));
                if (part.rows, *known) != (rows, size) {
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
                let parts = parts.into_values().map(|(part, _)| part).collect();
                Ok(Self(Catalogue { headings: headings.into(), offset_column, found: Some(number), parts }))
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
