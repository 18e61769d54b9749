//! What a job cost.

use std::collections::BTreeMap;
use std::ops::{Add, Sub};

use serde::{Deserialize, Serialize};

use crate::Arrangement;

macro_rules! counters {
    ($($(#[doc = $doc:literal])+ $name:ident,)+) => {
        /// Counts of what a participant has sent and received.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
        pub struct Traffic {
            $($(#[doc = $doc])+ pub $name: u64,)+
        }

        impl Add for Traffic {
            type Output = Self;

            fn add(self, other: Self) -> Self {
                Self { $($name: self.$name + other.$name,)+ }
            }
        }

        impl Sub for Traffic {
            type Output = Self;

            fn sub(self, earlier: Self) -> Self {
                Self { $($name: self.$name.saturating_sub(earlier.$name),)+ }
            }
        }
    };
}

counters! {
    /// The bytes of its frames, to which encryption adds 22 for each 16 KiB or less.
    bytes_sent,
    /// The collective calls that it took part in.
    exchanges,
    /// Those that used the tree. Two members need neither tree nor ring.
    by_tree,
    /// Those that used the ring.
    by_ring,
    /// Parts of messages that it sent again.
    resent,
    /// Parts that it received again, and dropped.
    repeats,
    /// Connections that replaced a broken one.
    reconnections,
}

/// One worker's part in a job.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct WorkerSummary {
    /// Where the coordinator reached it.
    pub address: String,
    /// The training rows that it held.
    pub rows: u64,
    /// The columns that it searched.
    pub columns: usize,
    /// The columns that it held only to divide rows by.
    pub mirrored_columns: usize,
    /// The bytes of the bins that it searched.
    pub bin_bytes: u64,
    /// How many features it planned each encoding for.
    pub encodings: BTreeMap<String, usize>,
    /// The cells that it read from its own files or memory.
    pub cells_read: u64,
    /// The cells that it fetched from other workers.
    pub cells_fetched: u64,
    /// Those of them that came as bins.
    pub bins_fetched: u64,
    /// The cells of other workers' rows of which it was sent a copy.
    pub cells_copied: u64,
    /// Whether it wrote its part of checkpoints itself, and not through the coordinator.
    pub writes_checkpoints: bool,
    /// Seconds until it had its rows.
    pub loading_seconds: f64,
    /// Seconds after that outside exchanges.
    pub computing_seconds: f64,
    /// Seconds in exchanges: encoding, sending and waiting for others.
    pub waiting_seconds: f64,
    /// All its traffic with other workers.
    pub traffic: Traffic,
    /// The part of that from the start of the first round to the end of the last.
    pub in_rounds: Traffic,
}

/// A finished job's layout, times and traffic.
#[derive(Clone, Debug, Serialize)]
pub struct Summary {
    /// The layout that was used.
    pub layout: Arrangement,
    /// The rounds that were trained.
    pub rounds: u64,
    /// How often training went on with new roles, after a worker was lost or had joined. The other fields are about the
    /// time since the last of those.
    pub recoveries: u32,
    /// From the assignment of roles to the model's arrival.
    pub seconds: f64,
    /// The coordinator's own traffic, which includes any rows that it sent.
    pub coordinator: Traffic,
    /// Each worker's part, by role.
    pub workers: Vec<WorkerSummary>,
}

impl Summary {
    /// Everyone's traffic together.
    pub fn traffic(&self) -> Traffic {
        self.workers.iter().fold(self.coordinator, |total, worker| total + worker.traffic)
    }
}
