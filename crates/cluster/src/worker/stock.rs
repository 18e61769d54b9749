//! What a worker has of a job's tables, from one epoch to the next.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use lodgepole_kernels::Interrupt;

use super::Premises;
use crate::error::Result;
use crate::table::{Holding, Opened, PartKey, Partition, Store};
use crate::{Source, lock};

/// Another worker's part, with the size of its file.
type Copied = (u64, Arc<Partition>);

/// Tables are known by their number in `Order::Find`.
#[derive(Default)]
pub(super) struct Stock {
    /// Opening files can take a pass over them, so it is done once.
    opened: Mutex<HashMap<usize, Arc<Opened>>>,
    copies: Mutex<BTreeMap<(usize, PartKey), Copied>>,
    /// What the coordinator was told of, by epoch and table. A search from an old epoch may end after a new one's.
    found: Mutex<BTreeMap<(u32, usize), Arc<Store>>>,
}

impl Stock {
    pub fn find(
        &self,
        epoch: u32,
        table: usize,
        source: Source,
        premises: &Premises,
        ended: Interrupt,
    ) -> Result<Holding> {
        let mut store = Store::default();
        match source {
            Source::Held { name, .. } => {
                let held = lock(&premises.held);
                let ours = held.range((name.clone(), 0)..=(name, u64::MAX));
                store
                    .partitions
                    .extend(ours.map(|((_, order), rows)| (PartKey::Partition(*order), 0, Arc::clone(rows))));
            }
            Source::Files(files) => {
                store.files = lock(&self.opened).get(&table).cloned();
                if store.files.is_none() {
                    let directory = premises.options.data_directory.as_deref();
                    store.files = files.open(directory, premises.identity.threads, ended)?.map(Arc::new);
                    lock(&self.opened).extend(store.files.clone().map(|opened| (table, opened)));
                }
            }
        }
        let (own, copies) = (store.holding()?.parts, lock(&self.copies).clone());
        let copies =
            copies.into_iter().filter(|((of, key), _)| *of == table && own.iter().all(|(ours, ..)| ours != key));
        store.partitions.extend(copies.map(|((_, key), (size, rows))| (key, size, rows)));
        let holding = store.holding()?;
        lock(&self.found).insert((epoch, table), store.into());
        Ok(holding)
    }

    /// The tables that were found for an epoch, after which earlier ones' are forgotten.
    pub fn take(&self, epoch: u32) -> HashMap<usize, Arc<Store>> {
        let all = std::mem::take(&mut *lock(&self.found));
        all.into_iter().filter(|((of, _), _)| *of == epoch).map(|((_, table), store)| (table, store)).collect()
    }

    pub fn keep_copy(&self, table: usize, key: PartKey, size: u64, rows: Partition) {
        lock(&self.copies).insert((table, key), (size, rows.into()));
    }
}
