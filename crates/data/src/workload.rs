//! A job as nested loops with expected counts. It is a plain value, from which each participant plans its own shard.

use serde::{Deserialize, Serialize};

/// Work whose cost depends on how the table is stored or divided.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Operation {
    /// Finding the bins of the table's cells.
    Bin,
    /// Making a fold's own features.
    Derive,
    /// Finding the derivatives of some rows, rounding them, and adding a tree to their margins.
    Gradients,
    /// Adding a node's rows to its histogram, and searching that and its sibling's.
    Histogram,
    /// Dividing a node's rows between its children.
    Partition,
    /// Agreeing with the other participants, if there are any, on a node's split.
    Exchange,
    /// Scoring rows that are not learned from.
    Validate,
}

/// A loop or an operation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Workload {
    /// What is repeated or done, in words.
    pub name: String,
    /// The parameter that this comes from, with its value.
    pub parameter: String,
    /// How many times it is expected to run, each time that the loop around it does.
    pub count: f64,
    /// What it is, unless it is a loop, and the share of the table's rows that it touches each time.
    pub operation: Option<(Operation, f64)>,
    /// A loop's steps.
    pub body: Vec<Workload>,
}

/// How much of one operation a workload has.
#[derive(Clone, Copy, Debug, Default)]
pub struct Total {
    /// The times that it runs.
    pub calls: f64,
    /// The rows that it touches in all, in whole tables.
    pub passes: f64,
}

impl Workload {
    /// A loop.
    pub fn repeat(name: &str, parameter: String, count: f64, body: Vec<Self>) -> Self {
        Self { name: name.into(), parameter, count, operation: None, body }
    }

    /// An operation on a share of the rows.
    pub fn once(name: &str, parameter: String, operation: Operation, share: f64) -> Self {
        Self { operation: Some((operation, share)), ..Self::repeat(name, parameter, 1.0, Vec::new()) }
    }

    /// All of one operation, wherever it is in the tree.
    pub fn total(&self, operation: Operation) -> Total {
        let own = self.operation.filter(|(kind, _)| *kind == operation).map(|(_, passes)| Total { calls: 1.0, passes });
        let parts = self.body.iter().map(|step| step.total(operation)).chain(own);
        parts.fold(Total::default(), |all, part| Total {
            calls: all.calls + self.count * part.calls,
            passes: all.passes + self.count * part.passes,
        })
    }
}
