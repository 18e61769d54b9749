//! What a job would do and how its table would be stored, without training.

use std::fmt;

use bytesize::ByteSize;
use lodgepole_data::{Context, Costs, Operation, Workload};
use lodgepole_kernels::Team;
use lodgepole_model::{Derived, Model};
use serde::Serialize;

use crate::error::Result;
use crate::prepare::{Budget, Prepared};
use crate::{Job, Seat};

/// A loop or an operation, with its part of the job's time.
#[derive(Clone, Debug, Serialize)]
pub struct Step {
    /// What is repeated or done.
    pub name: String,
    /// The parameters that it comes from.
    pub parameter: String,
    /// How many times it is expected to run, each time that the loop around it does.
    pub count: f64,
    /// Its expected share of the whole job's time.
    pub cost: f64,
    /// A loop's steps.
    pub body: Vec<Step>,
}

/// Columns that are stored together.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct StoredGroup {
    /// Their names.
    pub columns: Vec<String>,
    /// Their encoding.
    pub encoding: String,
    /// Their bytes, with those of any second copy for partitions.
    pub bytes: usize,
}

/// The plan of a job. It prints as a page for a person to read.
#[derive(Clone, Debug, Serialize)]
pub struct Plan {
    /// The table's rows.
    pub rows: u64,
    /// Its input columns.
    pub columns: usize,
    /// The job as nested loops.
    pub steps: Step,
    /// The groups of the first fold's table. A column that no tree could split on is in none.
    pub groups: Vec<StoredGroup>,
    /// The memory for all but the bins.
    pub memory: Budget,
    /// The bytes of all folds' bins that stay in memory.
    pub bins_in_memory: u64,
    /// Those that go to disk.
    pub bins_on_disk: u64,
    /// The job's expected time, over what it would take with a byte for each cell.
    pub relative_cost: f64,
    /// How long it took to choose the encodings.
    pub planning_seconds: f64,
    /// The value that the planner was given.
    #[serde(skip)]
    pub workload: Workload,
}

fn feature_names(model: &Model) -> Vec<String> {
    let mut names = model.feature_names();
    for derived in &model.derived {
        let sources = derived.sources().map(|source| names[source.index()].as_str()).collect::<Vec<_>>().join(" & ");
        let kinds = match derived {
            Derived::Date(_, part) => vec![format!("{part:?}")],
            Derived::Levels(table) => table.statistics.iter().map(|(kind, _)| format!("{kind:?}")).collect(),
        };
        names.extend(kinds.iter().map(|kind| format!("{}({sources})", kind.to_lowercase())));
    }
    names
}

impl Step {
    /// With costs in cycles, for a workload that runs this many times.
    fn new(workload: &Workload, times: f64, cycles: &impl Fn(Operation, f64) -> f64) -> Self {
        let Workload { name, parameter, count, operation, body } = workload;
        let body: Vec<_> = body.iter().map(|step| Self::new(step, times * count, cycles)).collect();
        let own = operation.map_or(0.0, |(operation, share)| times * count * cycles(operation, share));
        let cost = own + body.iter().map(|step| step.cost).sum::<f64>();
        Self { name: name.clone(), parameter: parameter.clone(), count: *count, cost, body }
    }

    fn divide_costs(&mut self, whole: f64) {
        self.cost /= whole;
        self.body.iter_mut().for_each(|step| step.divide_costs(whole));
    }

    fn print(&self, depth: usize, f: &mut fmt::Formatter) -> fmt::Result {
        let times = if self.body.is_empty() { String::new() } else { format!("{:.0} x ", self.count) };
        let name = format!("{:indent$}{times}{}", "", self.name, indent = 2 * depth);
        writeln!(f, "{}", format!("  {name:<42}{:>4.0}%  {}", 100.0 * self.cost, self.parameter).trim_end())?;
        self.body.iter().try_for_each(|step| step.print(depth + 1, f))
    }
}

/// Understands and bins a job's table, and says what training would do with it.
pub fn plan(job: &Job) -> Result<Plan> {
    job.params.check()?;
    let (seat, team) = (Seat::alone(job)?, Team::new(job.params.threads()));
    let context = Context { grid: seat.grid, team: &team, backend: seat.backend, interrupt: &job.interrupt };
    let Prepared { model, training, workload, budget, stored, .. } = Prepared::new(job, &seat, context)?;
    let ((groups, planning), names) = (training.tables[0].summary(), feature_names(&model));
    let (rows, columns) = (training.shard().rows(), model.schema.inputs.len());

    let costs = Costs::new(&workload, rows, 1.0);
    let steps = |histograms: [f64; 2]| {
        let features = |operation| if operation == Operation::Bin { columns } else { names.len() - columns };
        Step::new(&workload, 1.0, &|operation, share| {
            costs.operation(operation, share, features(operation), histograms)
        })
    };
    let plain = steps(Costs::plain(training.tables[0].panels())).cost;
    let mut steps = steps([0, 1].map(|which| groups.iter().map(|group| group.cycles[which]).sum()));
    let relative_cost = steps.cost / plain;
    steps.divide_costs(steps.cost);

    let groups = groups.iter().map(|group| StoredGroup {
        columns: group.features.iter().map(|feature| names[feature.index()].clone()).collect(),
        encoding: group.encoding.clone(),
        bytes: group.bytes + group.copy_bytes,
    });
    Ok(Plan {
        rows: rows as u64,
        columns,
        steps,
        groups: groups.collect(),
        memory: budget,
        bins_in_memory: stored[0],
        bins_on_disk: stored[1],
        relative_cost,
        planning_seconds: planning.as_secs_f64(),
        workload,
    })
}

fn size(bytes: u64) -> String {
    ByteSize(bytes).display().si().to_string()
}

impl StoredGroup {
    /// As many names as fit on a line.
    fn names(&self) -> String {
        let mut length = 0;
        let fits = |name: &&String| {
            length += name.len() + 2;
            length <= 56
        };
        let shown = self.columns.iter().take_while(fits).count().max(1);
        let names = self.columns[..shown].join(", ").escape_debug().to_string();
        if shown == self.columns.len() { names } else { format!("{names} and {} more", self.columns.len() - shown) }
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const MOST_GROUPS: usize = 40;
        writeln!(f, "{:<44} Time  From", format!("Work on {} rows and {} columns", self.rows, self.columns))?;
        self.steps.body.iter().try_for_each(|step| step.print(0, f))?;

        writeln!(f, "\n{:<24}{:>10}  Columns", "Storage", "Size")?;
        for group in self.groups.iter().take(MOST_GROUPS) {
            writeln!(f, "  {:<22}{:>10}  {}", group.encoding, size(group.bytes as u64), group.names())?;
        }
        if let Some(more @ 1..) = self.groups.len().checked_sub(MOST_GROUPS) {
            writeln!(f, "  and {more} more groups")?;
        }

        let Budget { limit, rows, histograms, .. } = self.memory;
        writeln!(
            f,
            "\nMemory: at most {} of the {} allowed",
            size(rows + histograms + self.bins_in_memory),
            size(limit)
        )?;
        let parts = [
            ("rows and working room", rows),
            ("histograms", histograms),
            ("bins", self.bins_in_memory),
            ("bins on disk", self.bins_on_disk),
        ];
        for (name, bytes) in parts.into_iter().filter(|(_, bytes)| *bytes > 0) {
            writeln!(f, "  {name:<22}{:>10}", size(bytes))?;
        }
        writeln!(f, "\nExpected cost: {:.2} of that with a byte for each cell", self.relative_cost)
    }
}
