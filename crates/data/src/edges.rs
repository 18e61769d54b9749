//! Where a numeric column's bins begin and end. That depends on the column and `max_bin` alone.
//!
//! One pass over the rows, in batches of any size and shared among any participants, gathers two things: a sample
//! chosen by a hash of the row number, and the distinct values of a column whose sample has few.

use lodgepole_kernels::{Draw, Interrupt, Interrupted, math};
use lodgepole_model::{Entries, Values};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use crate::{Context, FeatureBins, Halt, Shard, TILE};

/// An integer that sorts as the number does. Both zeros share one, and every NaN is [`MISSING`].
fn key(value: f64) -> u64 {
    let bits = (value + 0.0).to_bits();
    if value.is_nan() { MISSING } else { bits ^ ((bits as i64 >> 63) as u64 | 1 << 63) }
}

const MISSING: u64 = u64::MAX;

fn value(key: u64) -> f64 {
    f64::from_bits(key ^ ((!key as i64 >> 63) as u64 | 1 << 63))
}

/// Distinct keys in ascending order, each with its count.
type Tally = Vec<(u64, u32)>;

fn merge(mut tally: Tally, more: Tally) -> Tally {
    if tally.is_empty() {
        return more;
    }
    tally.extend(more);
    tally.sort_by_key(|(key, _)| *key);
    tally.chunk_by(|a, b| a.0 == b.0).map(|run| (run[0].0, run.iter().map(|(_, count)| count).sum())).collect()
}

fn count(mut keys: Vec<u64>) -> Tally {
    keys.sort_unstable();
    keys.chunk_by(|a, b| a == b).map(|run| (run[0], run.len() as u32)).collect()
}

/// Keeps the distinct keys with the lowest hashes, which is a fair choice that no order of the rows affects.
fn thin(keys: &mut Vec<u64>, most: usize) {
    keys.sort_unstable_by_key(|&key| Draw(0).with(key));
    keys.dedup();
    keys.truncate(most);
}

/// A column takes at most this many values that its sample missed, for each bin.
const STRAYS_A_BIN: usize = 4;

/// The rows of one batch that are in the table's sample.
pub struct Sample {
    rows: Vec<usize>,
    /// The same as a bit for each of the batch's rows, for sparse columns to look up.
    bits: Vec<u64>,
    is_whole_table: bool,
    max_bin: usize,
}

impl Sample {
    /// About how many rows are sampled from a table that has more.
    pub fn size(max_bin: usize) -> usize {
        (64 * max_bin).max(1 << 14)
    }

    /// The sample of a batch whose rows have these numbers in a table of `total_rows`.
    pub fn new(global_rows: impl Iterator<Item = u64>, total_rows: u64, max_bin: usize) -> Self {
        let share = Self::size(max_bin) as f64 / total_rows as f64;
        let sampled = |(_, global): &(usize, u64)| Draw(0).with(*global).unit() < share;
        let rows: Vec<usize> = global_rows.enumerate().filter(sampled).map(|(row, _)| row).collect();
        let mut bits = vec![0; rows.last().map_or(0, |last| last / 64 + 1)];
        rows.iter().for_each(|row| bits[row / 64] |= 1 << (row % 64));
        Self { rows, bits, is_whole_table: share >= 1.0, max_bin }
    }

    fn holds(&self, row: u32) -> bool {
        self.bits.get(row as usize / 64).is_some_and(|word| word >> (row % 64) & 1 == 1)
    }
}

/// A direct-mapped cache of the bits of cells that need no second look.
struct Handled(Box<[u64; 1024]>);

impl Handled {
    fn new() -> Self {
        // Each slot starts with bits that belong in another, so that nothing matches it.
        let mut slots = Box::new([0; 1024]);
        slots[Self::slot(0.0)] = 1;
        Self(slots)
    }

    /// Small whole numbers, which are what most columns with few values hold, take neighbouring slots of their own.
    fn slot(cell: f64) -> usize {
        let whole = math::round(cell);
        let fraction = cell - whole as f64;
        let rest = fraction.to_bits() ^ fraction.to_bits() >> 32 ^ (whole >> 10) as u64;
        (whole as usize).wrapping_add((rest.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 54) as usize) % 1024
    }

    fn is_new(&mut self, cell: f64) -> bool {
        let slot = &mut self.0[Self::slot(cell)];
        std::mem::replace(slot, cell.to_bits()) != cell.to_bits()
    }
}

/// What has been seen of one column, over any number of batches.
#[derive(Default, Serialize, Deserialize)]
pub struct EdgeFinder {
    tally: Tally,
    /// Sampled keys that are yet to be counted. They wait here once the tally is too long to merge for each batch.
    uncounted: Vec<u64>,
    /// The keys of all rows, thinned, while the sample has few: so it cannot lose a rare value.
    seen: FxHashSet<u64>,
}

/// A column's bins, and what they hold.
pub struct FoundEdges {
    /// The bins, which are never levels.
    pub bins: FeatureBins,
    /// The column's numbers, ascending, if each has a bin to itself.
    pub values: Option<Vec<f64>>,
}

impl EdgeFinder {
    fn has_few(&self, max_bin: usize) -> bool {
        self.tally.len() <= max_bin + 1
    }

    fn add_sampled(&mut self, keys: impl Iterator<Item = u64>, max_bin: usize) {
        if self.has_few(max_bin) {
            self.tally = merge(std::mem::take(&mut self.tally), count(keys.collect()));
        } else {
            self.seen = FxHashSet::default();
            self.uncounted.extend(keys);
        }
    }

    fn add_seen(&mut self, cells: impl Iterator<Item = f64>, max_bin: usize) {
        // Enough stay to leave every stray that counts, once the sample's own keys are taken out.
        let most = (STRAYS_A_BIN + 1) * max_bin + 1;
        for cell in cells {
            if self.seen.insert(key(cell)) && self.seen.len() > 2 * most {
                let mut keys = self.seen.drain().collect();
                thin(&mut keys, most);
                self.seen.extend(keys);
            }
        }
    }

    fn see_entries(&mut self, entries: &Entries, rows: usize, sample: &Sample) {
        let (Entries { fill, cells, .. }, max_bin) = (entries, sample.max_bin);
        let sampled = entries.rows.iter().zip(cells).filter(|(row, _)| sample.holds(**row));
        let keys: Vec<u64> = sampled.map(|(_, &cell)| key(cell)).collect();
        let filled = (sample.rows.len() - keys.len()) as u32;
        if !keys.is_empty() {
            self.add_sampled(keys.into_iter(), max_bin);
        }
        match self.tally.binary_search_by_key(&key(*fill), |(key, _)| *key) {
            Ok(at) => self.tally[at].1 += filled,
            Err(at) if filled > 0 => self.tally.insert(at, (key(*fill), filled)),
            Err(_) => {}
        }
        if !sample.is_whole_table && self.has_few(max_bin) {
            let changes = cells.chunk_by(|a, b| a == b).map(|run| run[0]);
            self.add_seen(changes.chain((cells.len() < rows).then_some(*fill)), max_bin);
        }
    }

    /// Takes in a batch's sample, and says whether its other rows are still to be read.
    fn see_sample(&mut self, values: &dyn Values, sample: &Sample) -> bool {
        if let Some(entries) = values.entries() {
            self.see_entries(&entries, values.rows(), sample);
            return false;
        }
        let mut cells = vec![0.0; sample.rows.len()];
        values.gather(&sample.rows, &mut cells);
        self.add_sampled(cells.into_iter().map(key), sample.max_bin);
        !sample.is_whole_table && self.has_few(sample.max_bin)
    }

    /// Reads several columns tile by tile, so that those of a row-major table share its cache lines.
    fn see_every_row(
        columns: &mut [(&mut Self, &dyn Values)],
        max_bin: usize,
        interrupt: &Interrupt,
    ) -> Result<(), Interrupted> {
        let mut caches: Vec<_> = columns.iter().map(|_| Handled::new()).collect();
        let (rows, mut tile) = (columns.first().map_or(0, |(_, values)| values.rows()), [0.0; TILE]);
        for start in (0..rows).step_by(TILE) {
            interrupt.check()?;
            let tile = &mut tile[..TILE.min(rows - start)];
            for ((finder, values), handled) in columns.iter_mut().zip(&mut caches) {
                values.read(start, tile);
                finder.add_seen(tile.iter().copied().filter(|&cell| handled.is_new(cell)), max_bin);
            }
        }
        Ok(())
    }

    /// Shows each finder its column's cells in one batch of rows.
    pub fn see(
        mut columns: Vec<(&mut Self, &dyn Values)>,
        sample: &Sample,
        context: Context,
    ) -> Result<(), Interrupted> {
        let Context { team, interrupt, .. } = context;
        let run = columns.len().div_ceil(8 * team.threads()).max(1);
        let unread = team.map(columns.chunks_mut(run), |run| {
            let see = |(finder, values): &mut (&mut Self, &dyn Values)| {
                interrupt.check().map(|()| finder.see_sample(*values, sample))
            };
            run.iter_mut().map(see).collect::<Result<Vec<_>, _>>()
        });
        let mut unread = unread.into_iter().collect::<Result<Vec<_>, _>>()?.into_iter().flatten();
        columns.retain(|_| unread.next() == Some(true));
        let run = columns.len().div_ceil(team.threads()).clamp(1, 64);
        team.map(columns.chunks_mut(run), |run| Self::see_every_row(run, sample.max_bin, interrupt))
            .into_iter()
            .collect()
    }

    fn join(mut self, other: Self) -> Self {
        self.tally = merge(self.tally, other.tally);
        self.uncounted.extend(other.uncounted);
        self.seen.extend(other.seen);
        self
    }

    fn conclude(mut self, max_bin: usize) -> FoundEdges {
        if !self.uncounted.is_empty() {
            self.tally = merge(self.tally, count(std::mem::take(&mut self.uncounted)));
        }
        let (has_few, mut tally) = (self.has_few(max_bin), self.tally);
        if has_few && !self.seen.is_empty() {
            let is_stray = |key: &u64| tally.binary_search_by_key(key, |(key, _)| *key).is_err();
            let mut strays = self.seen.into_iter().filter(is_stray).collect();
            thin(&mut strays, STRAYS_A_BIN * max_bin);
            tally = merge(tally, count(strays));
        }
        let numbers = &tally[..tally.partition_point(|(key, _)| *key != MISSING)];
        FoundEdges {
            bins: if tally.len() < 2 { FeatureBins::Unused } else { FeatureBins::Edges(cut(numbers, max_bin).into()) },
            values: (numbers.len() <= max_bin).then(|| numbers.iter().map(|(key, _)| value(*key)).collect()),
        }
    }

    /// The bins of each column, once every holder of its rows has shown them all.
    pub fn finish(finders: Vec<Self>, max_bin: usize, context: Context) -> Result<Vec<FoundEdges>, Halt> {
        let mut finders = context.grid.across_rows.reduce_each(finders, Self::join)?;
        let run = finders.len().div_ceil(8 * context.team.threads()).max(1);
        let found = context.team.map(finders.chunks_mut(run), |run| {
            let conclude =
                |finder| context.interrupt.check().map(|()| std::mem::take::<Self>(finder).conclude(max_bin));
            run.iter_mut().map(conclude).collect::<Result<Vec<_>, _>>()
        });
        Ok(found.into_iter().collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect())
    }
}

/// Bins of about equal counts, in which a common value stands alone, or a bin for each value if there is room.
fn cut(tally: &[(u64, u32)], max_bin: usize) -> Vec<f64> {
    let total: u64 = tally.iter().map(|(_, count)| u64::from(*count)).sum();
    let is_common = |count: u32| u64::from(count) * max_bin as u64 >= total;
    let mut common_left = tally.iter().filter(|(_, count)| is_common(*count)).count();
    let mut rare_rows: u64 =
        tally.iter().filter(|(_, count)| !is_common(*count)).map(|(_, count)| u64::from(*count)).sum();
    let (mut edges, mut in_bin) = (Vec::new(), 0);
    for (at, &[(low, count), (high, next_count)]) in tally.array_windows().enumerate() {
        let bins_left = max_bin - edges.len();
        let rare_bins = bins_left.saturating_sub(common_left) as u64;
        if is_common(count) {
            common_left -= 1;
        } else {
            in_bin += u64::from(count);
        }
        let full = (2 * in_bin + u64::from(next_count)) * rare_bins >= 2 * rare_rows;
        let ends_run = is_common(count) || (is_common(next_count) && rare_bins > 0);
        if bins_left > 1 && (full || ends_run || tally.len() - at <= bins_left) {
            let (low, high) = (value(low), value(high));
            let middle = low / 2.0 + high / 2.0;
            edges.push(if (low..high).contains(&middle) { middle } else { low });
            rare_rows -= std::mem::take(&mut in_bin);
        }
    }
    edges
}

/// The bins of each numeric column, agreed with the holders of its other rows.
pub fn find(
    columns: &[&dyn Values],
    shard: &Shard,
    max_bin: usize,
    context: Context,
) -> Result<Vec<FeatureBins>, Halt> {
    let group = context.grid.across_rows;
    let stored = |values: &&dyn Values| {
        let stored = values.stored_bins().filter(|stored| stored.max_bin() == max_bin)?;
        Some(stored.edges().map_or(FeatureBins::Unused, FeatureBins::Edges))
    };
    let mut bins = group.reduce_each(columns.iter().map(stored).collect(), Option::or)?;
    let unknown: Vec<usize> = (0..bins.len()).filter(|&at| bins[at].is_none()).collect();
    if !unknown.is_empty() {
        let sample = Sample::new(shard.global_rows(), shard.total_rows(), max_bin);
        // A share of the columns at a time bounds the memory that their samples take.
        let share = group.reduce(32.max(8 * context.team.threads()).max(unknown.len() / 256), usize::max)?;
        for share in unknown.chunks(share) {
            let mut finders: Vec<_> = share.iter().map(|_| EdgeFinder::default()).collect();
            EdgeFinder::see(finders.iter_mut().zip(share.iter().map(|&at| columns[at])).collect(), &sample, context)?;
            for (&at, found) in share.iter().zip(EdgeFinder::finish(finders, max_bin, context)?) {
                bins[at] = Some(found.bins);
            }
        }
    }
    Ok(bins.into_iter().flatten().collect())
}

#[cfg(test)]
mod tests;
