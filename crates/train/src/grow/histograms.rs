//! Building nodes' histograms, across threads and across the holders of other rows.

use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use lodgepole_kernels::{Addends, Histogram, Run, SCAN_LANES};

use super::{Grower, Rounded, exchange};
use crate::error::Result;

/// A thread's part of a node must take this many cycles, and this many for each cell, to pay for merging it.
const LEAST_PART_CYCLES: f64 = 16_000.0;
const LEAST_PART_CYCLES_A_CELL: f64 = 4.0;

/// Histograms that are free for reuse: for each panel, the unpacked and the packed.
#[derive(Default)]
pub(super) struct Spares(Vec<Mutex<[Vec<Histogram>; 2]>>);

impl Spares {
    pub fn make_room(&mut self, panels: usize) {
        self.0.resize_with(panels.max(self.0.len()), Mutex::default);
    }

    fn of(&self, panel: usize) -> MutexGuard<'_, [Vec<Histogram>; 2]> {
        self.0[panel].lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn give_one(&self, panel: usize, histogram: Histogram) {
        if !histogram.words().is_empty() {
            self.of(panel)[usize::from(histogram.is_packed())].push(histogram);
        }
    }

    /// Frees all that are spare.
    pub fn clear(&self) {
        (0..self.0.len()).for_each(|panel| *self.of(panel) = Default::default());
    }

    /// Takes back a node's histograms.
    pub fn give(&self, histograms: Vec<Histogram>) {
        histograms.into_iter().enumerate().for_each(|(panel, histogram)| self.give_one(panel, histogram));
    }
}

/// A node whose histograms are built from its rows, and a sibling that gets what is left of their parent's.
pub(super) struct Family {
    pub built: usize,
    pub sibling: Option<usize>,
    pub inherited: Vec<Histogram>,
}

impl Family {
    pub fn of(node: usize) -> Self {
        Self { built: node, sibling: None, inherited: Vec::new() }
    }

    pub fn members(&self) -> impl Iterator<Item = usize> + use<> {
        [self.built].into_iter().chain(self.sibling)
    }
}

/// The work on one panel of one family.
struct Task {
    panel: usize,
    family: usize,
    built: Option<Histogram>,
    parts: Vec<Histogram>,
    inherited: Option<Histogram>,
}

/// One node of a task whose histogram has been built.
struct Member<'a> {
    node: usize,
    panel: usize,
    built: &'a Histogram,
    /// For the sibling, the histogram from which the built one is to be taken.
    parent: Option<&'a mut Histogram>,
}

impl Task {
    fn members(&mut self, families: &[Family]) -> [Option<Member<'_>>; 2] {
        let (family, panel, built) = (&families[self.family], self.panel, self.built.as_ref());
        let member = |node: Option<usize>, parent| Some(Member { node: node?, panel, built: built?, parent });
        [member(Some(family.built), None), member(family.sibling, self.inherited.as_mut())]
    }
}

impl Grower<'_> {
    fn spare(&self, panel: usize, packed: bool) -> Histogram {
        let shape = &self.seedling.table.panels()[panel];
        let mut histogram = self.spares.of(panel)[usize::from(packed)].pop().unwrap_or_default();
        // A panel with no feature in this tree keeps its place, but has no cells.
        let cells = if self.features.lanes[panel].is_empty() { 0 } else { shape.cells };
        histogram.reset(cells, packed.then_some(self.rounded.packing));
        histogram
    }

    /// The histogram of a node's rows in some blocks. Its form follows from the node's rows on all participants.
    fn histogram(&self, node: usize, panel: usize, blocks: Range<usize>) -> Histogram {
        let Rounded { packing, words, gradients, .. } = self.rounded;
        let (table, used, capacity) = (self.seedling.table, &self.features.lanes[panel], packing.capacity() as usize);
        let fill = |words: &[i64], runs: &[Run], histogram: &mut Histogram| {
            let runs = if self.context.interrupt.check().is_ok() { runs } else { &[] };
            if !used.is_empty() {
                table.panels()[panel].fill(Addends { words, runs }, used, histogram.words_mut(), self.context.backend);
            }
        };
        let runs_of = |block: usize| {
            let first = table.shard().blocks()[block].rows.start;
            self.rows.of(block, node).chunks(capacity).map(move |rows| Run { block, first, rows })
        };
        let (runs, mut packed) = (Vec::from_iter(blocks.flat_map(runs_of)), self.spare(panel, true));
        if !packing.is_wide() && self.nodes[node].sum.rows as usize <= capacity {
            fill(words, &runs, &mut packed);
            return packed;
        }

        let (mut whole, mut rest) = (self.spare(panel, false), &runs[..]);
        if packing.is_wide() {
            // The first plane is the gradients'.
            fill(gradients, &runs, &mut whole);
        }
        while !rest.is_empty() {
            let mut rows = 0;
            let fitting = rest.iter().take_while(|run| {
                rows += run.rows.len();
                rows <= capacity
            });
            let batch;
            (batch, rest) = rest.split_at(fitting.count());
            fill(words, batch, &mut packed);
            whole.add(&packed, self.context.backend);
        }
        self.spares.give_one(panel, packed);
        whole
    }

    /// Where the panels alone cannot keep the threads evenly busy, builds the larger nodes in parts, by blocks.
    /// A group always builds here, as it has to add everyone's histograms before it can go on.
    fn build_parts(&self, families: &[Family], tasks: &mut [Task]) {
        let (threads, panels) = (self.context.team.threads(), self.seedling.table.panels());
        let (blocks, solo) = (self.seedling.table.shard().blocks().len(), self.context.grid.across_rows.is_solo());
        let costliest = panels.iter().map(|panel| panel.row_cost).fold(0.0, f64::max);
        let are_even = panels.len() % threads == 0 && panels.iter().all(|panel| panel.row_cost > 0.8 * costliest);
        let are_many = panels.iter().map(|panel| panel.row_cost).sum::<f64>() >= 4.0 * threads as f64 * costliest;
        let most = if are_even || are_many { 1 } else { threads.min(blocks) };
        let mut parts = Vec::new();
        for (at, task) in tasks.iter().enumerate() {
            let (node, panel) = (families[task.family].built, &panels[task.panel]);
            let least = LEAST_PART_CYCLES.max(LEAST_PART_CYCLES_A_CELL * panel.cells as f64);
            let rows = if solo { self.nodes[node].sum.rows as usize } else { self.rows.count(node) };
            let count = most.min((rows as f64 * panel.row_cost / least) as usize).max(1);
            if count > 1 || !solo {
                parts.extend(
                    (0..count).map(|part| (blocks * part / count..blocks * (part + 1) / count, at, node, task.panel)),
                );
            }
        }
        parts.sort_by_key(|(blocks, ..)| blocks.start);
        let built = self.context.team.map(parts, |(blocks, at, node, panel)| (at, self.histogram(node, panel, blocks)));
        built.into_iter().for_each(|(at, histogram)| tasks[at].parts.push(histogram));
        self.merge_many(tasks);
    }

    /// Adds up the parts of each task that has more than two. Each thread takes a slice of the cells through all the
    /// parts, which is one histogram's worth of work however many threads there are.
    fn merge_many(&self, tasks: &mut [Task]) {
        let (mut many, mut slices): (Vec<_>, _) =
            (tasks.iter_mut().filter(|task| task.parts.len() > 2).collect(), Vec::new());
        for (sum, others) in many.iter_mut().filter_map(|task| task.parts.split_first_mut()) {
            let (size, others) = ((sum.words().len() / (others.len() + 1) + 1).next_multiple_of(SCAN_LANES), &*others);
            slices.extend(sum.words_mut().chunks_mut(size).enumerate().map(|(at, sums)| (sums, at * size, others)));
        }
        self.context.team.map(slices, |(sums, start, others)| {
            for other in others {
                sums.iter_mut().zip(&other.words()[start..]).for_each(|(sum, &word)| *sum = sum.wrapping_add(word));
            }
        });
        for Task { panel, parts, .. } in many {
            parts.drain(1..).for_each(|part| self.spares.give_one(*panel, part));
        }
    }

    /// The task's built histogram, from its parts if it has any.
    fn merged(&self, task: &mut Task, node: usize) -> Histogram {
        let whole = || self.histogram(node, task.panel, 0..self.seedling.table.shard().blocks().len());
        let mut merged = task.built.take().or_else(|| task.parts.pop()).unwrap_or_else(whole);
        for part in task.parts.drain(..) {
            merged.add(&part, self.context.backend);
            self.spares.give_one(task.panel, part);
        }
        merged
    }

    /// Adds the other participants' histograms to ours, in one exchange.
    fn exchange(&self, families: &[Family], tasks: &mut [Task]) -> Result<()> {
        self.context.team.map(&mut *tasks, |task| task.built = Some(self.merged(task, families[task.family].built)));
        let mut built: Vec<_> = tasks.iter_mut().flat_map(|task| &mut task.built).collect();
        exchange::add_up(&mut built, &self.features.slices, self.seedling.table, self.context)
    }

    /// Gives each family's members their histograms of some panels, which in a group must be all. `visit` sees each
    /// while it is still in the cache of the thread that made it.
    pub(super) fn build<T: Send>(
        &mut self,
        mut families: Vec<Family>,
        panels: Range<usize>,
        visit: impl Fn(&Self, usize, usize, &Histogram) -> Option<T> + Sync,
    ) -> Result<Vec<T>> {
        // Panel by panel, so that a thread keeps to the same panels from step to step.
        let mut tasks = Vec::new();
        for panel in panels {
            tasks.extend(families.iter_mut().enumerate().map(|(family, Family { inherited, .. })| Task {
                panel,
                family,
                built: None,
                parts: Vec::new(),
                inherited: inherited.get_mut(panel).map(std::mem::take),
            }));
        }
        self.build_parts(&families, &mut tasks);
        if !self.context.grid.across_rows.is_solo() {
            self.exchange(&families, &mut tasks)?;
        }
        let this = &*self;
        let merge = |task: &mut Task| task.built = Some(this.merged(task, families[task.family].built));
        let see = |Member { node, panel, built, parent }: Member| match parent {
            Some(histogram) => {
                histogram.subtract(built, this.context.backend);
                visit(this, panel, node, histogram)
            }
            None => visit(this, panel, node, built),
        };
        let (team, mut found) = (self.context.team, Vec::new());
        if tasks.len() % team.threads() == 0 || tasks.len() > 2 * team.threads() {
            let both = |task: &mut Task| {
                merge(task);
                task.members(&families).map(|member| member.and_then(see))
            };
            found.extend(team.map(&mut tasks, both).into_iter().flatten().flatten());
        } else {
            // Too few tasks to go round, so a thread takes one sibling.
            team.map(&mut tasks, merge);
            found.extend(
                team.map(tasks.iter_mut().flat_map(|task| task.members(&families)).flatten(), see)
                    .into_iter()
                    .flatten(),
            );
        }
        self.context.interrupt.check()?;
        for Task { panel, family, built, inherited, .. } in tasks {
            for (node, histogram) in families[family].members().zip([built, inherited].into_iter().flatten()) {
                let histograms = &mut self.nodes[node].histograms;
                histograms.resize_with(panel, Histogram::default);
                histograms.push(histogram);
            }
        }
        Ok(found)
    }
}
