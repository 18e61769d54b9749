//! A job's plan, with what each layout of some workers is expected to cost.

use std::fmt;

use serde::Serialize;

use crate::cluster::{Arrangement, ClusterError, Estimate, Layout, Problem, Workers};
use crate::text::{count, grouped, size, table};
use crate::{Job, TrainError};

/// What training would do. It prints as a page for a person to read.
#[derive(Clone, Debug, Serialize)]
pub struct JobPlan {
    /// The plan for one machine.
    #[serde(flatten)]
    pub plan: lodgepole_train::Plan,
    /// The layouts that were compared, the chosen one first.
    pub layouts: Vec<Estimate>,
}

impl JobPlan {
    /// The layouts to compare for a number of workers or their addresses. There are none without workers.
    pub fn layouts(workers: &[String], layout: Layout, mirror: Option<bool>) -> Result<Vec<Arrangement>, ClusterError> {
        if workers.is_empty() {
            return Ok(Vec::new());
        }
        layout.candidates(Workers::number(workers)?.unwrap_or(workers.len()), mirror)
    }

    /// Understands and bins the job's table, and ranks the layouts as a coordinator that sends the rows would.
    pub fn new(job: &Job, layouts: &[Arrangement]) -> Result<Self, TrainError> {
        let plan = lodgepole_train::plan(job)?;
        let layouts = Problem::new(job, plan.rows, plan.columns).rank(layouts);
        Ok(Self { plan, layouts })
    }
}

impl fmt::Display for JobPlan {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const SHOWN: usize = 12;
        self.plan.fmt(f)?;
        let Some(best) = self.layouts.first() else { return Ok(()) };
        let row = |each: &Estimate| {
            let (sent, moved) = (size(each.bytes_a_tree as u64), size(each.bytes_moved as u64));
            let (exchanges, time) = (grouped(each.exchanges_a_tree as u64), each.seconds / best.seconds);
            [each.layout.to_string(), sent, exchanges, moved, format!("{time:.2}")]
        };
        let title = format!("On {}, the layout is {}", count(best.layout.workers(), "worker"), best.layout);
        let titles = ["Layout", "Sent a tree", "Exchanges a tree", "Moved first", "Relative time"];
        write!(f, "\n{}", table(&title, titles, self.layouts.iter().take(SHOWN).map(row)))
    }
}
