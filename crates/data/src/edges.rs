//! Where a numeric column's bins begin and end. That depends on the column and `max_bin` alone.

use lodgepole_kernels::{Draw, Interrupt, Interrupted};
use lodgepole_model::Values;
use rustc_hash::FxHashSet;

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
    tally.extend(more);
    tally.sort_by_key(|(key, _)| *key);
    tally.chunk_by(|a, b| a.0 == b.0).map(|run| (run[0].0, run.iter().map(|(_, count)| count).sum())).collect()
}

fn tally_sample(values: &dyn Values, rows: &[usize]) -> Tally {
    let mut sample = vec![0.0; rows.len()];
    values.gather(rows, &mut sample);
    let mut keys: Vec<u64> = sample.into_iter().map(key).collect();
    keys.sort_unstable();
    keys.chunk_by(|a, b| a == b).map(|run| (run[0], run.len() as u32)).collect()
}

/// The values that a sample missed: all of them, or where there are too many, those with the lowest hashes, which
/// is a fair choice that no order of the rows affects.
struct Strays {
    /// A direct-mapped cache of the bits of cells that need no second look.
    handled: Box<[u64; 1024]>,
    known: FxHashSet<u64>,
    found: Vec<u64>,
    most: usize,
}

impl Strays {
    fn new(sample: &Tally, most: usize) -> Self {
        let known = sample.iter().map(|(key, _)| *key).collect();
        // Each slot starts with bits that belong in another, so that nothing matches it.
        let mut handled = Box::new([0; 1024]);
        handled[Self::slot(0)] = 1;
        Self { handled, known, found: Vec::new(), most }
    }

    fn slot(bits: u64) -> usize {
        ((bits ^ bits >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 54) as usize
    }

    fn see(&mut self, cells: &[f64]) {
        for &cell in cells {
            let slot = &mut self.handled[Self::slot(cell.to_bits())];
            if *slot != cell.to_bits() {
                *slot = cell.to_bits();
                self.found.extend(Some(key(cell)).filter(|key| !self.known.contains(key)));
            }
        }
        if self.found.len() > 2 * self.most {
            Self::thin(&mut self.found, self.most);
        }
    }

    fn thin(keys: &mut Vec<u64>, most: usize) {
        keys.sort_unstable_by_key(|&key| Draw(0).with(key));
        keys.dedup();
        keys.truncate(most);
    }
}

/// Reads several columns tile by tile, so that those of a row-major table share its cache lines.
fn find_strays(
    columns: &[(&dyn Values, &Tally)],
    most: usize,
    interrupt: &Interrupt,
) -> Result<Vec<Vec<u64>>, Interrupted> {
    let mut strays: Vec<_> = columns.iter().map(|(_, sample)| Strays::new(sample, most)).collect();
    let (rows, mut tile) = (columns.first().map_or(0, |(values, _)| values.rows()), [0.0; TILE]);
    for start in (0..rows).step_by(TILE) {
        interrupt.check()?;
        let tile = &mut tile[..TILE.min(rows - start)];
        for ((values, _), strays) in columns.iter().zip(&mut strays) {
            values.read(start, tile);
            strays.see(tile);
        }
    }
    Ok(strays.into_iter().map(|strays| strays.found).collect())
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
pub(crate) fn find(
    columns: &[&dyn Values],
    shard: &Shard,
    max_bin: usize,
    context: Context,
) -> Result<Vec<FeatureBins>, Halt> {
    let Context { grid, team, interrupt, .. } = context;
    let share = (64 * max_bin).max(1 << 14) as f64 / shard.total_rows() as f64;
    let sampled = |(_, global): &(usize, u64)| Draw(0).with(*global).unit() < share;
    let rows: Vec<usize> = shard.global_rows().enumerate().filter(sampled).map(|(row, _)| row).collect();

    let mut bins = Vec::new();
    // A batch of columns at a time bounds the memory that their samples take.
    for columns in columns.chunks(64.max(8 * team.threads())) {
        let tallies = team.map(columns, |values| interrupt.check().map(|()| tally_sample(*values, &rows)));
        let mut tallies = grid.across_rows.reduce_each(tallies.into_iter().collect::<Result<_, _>>()?, merge)?;

        // A column with few values is read in full, so that the sample cannot lose a rare one.
        let few: Vec<usize> =
            (0..columns.len()).filter(|&at| share < 1.0 && tallies[at].len() <= max_bin + 1).collect();
        let pairs: Vec<_> = few.iter().map(|&at| (columns[at], &tallies[at])).collect();
        let runs = pairs.chunks(pairs.len().div_ceil(team.threads()).max(1));
        let strays = team.map(runs, |run| find_strays(run, 4 * max_bin, interrupt));
        let strays = strays.into_iter().collect::<Result<Vec<_>, _>>()?.concat();
        for (at, mut keys) in few.into_iter().zip(grid.across_rows.reduce_each(strays, |a, b| [a, b].concat())?) {
            Strays::thin(&mut keys, 4 * max_bin);
            tallies[at] = merge(std::mem::take(&mut tallies[at]), keys.into_iter().map(|key| (key, 1)).collect());
        }

        bins.extend(team.map(tallies, |tally| match tally.len() {
            0 | 1 => FeatureBins::Unused,
            _ => FeatureBins::Edges(cut(&tally[..tally.partition_point(|(key, _)| *key != MISSING)], max_bin).into()),
        }));
    }
    Ok(bins)
}

#[cfg(test)]
mod tests {
    use lodgepole_group::Grid;
    use lodgepole_kernels::{Backend, Team};

    use super::*;

    fn edges(values: Vec<f64>, max_bin: usize) -> Vec<f64> {
        let (team, interrupt) = (Team::new(1), Interrupt::default());
        let context =
            Context { grid: Grid::SOLO, team: &team, backend: Backend::available()[0], interrupt: &interrupt };
        let shard = Shard::new(std::slice::from_ref(&(0..values.len() as u64)), context).unwrap();
        match find(&[&values], &shard, max_bin, context).unwrap().remove(0) {
            FeatureBins::Edges(edges) => edges.to_vec(),
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn a_rare_flag_gets_a_bin_though_the_sample_misses_it() {
        let mut values = vec![1.0; 500_000];
        (values[123_457], values[400_001]) = (0.0, 3.0);
        assert_eq!(edges(values, 255), [0.5, 2.0]);
    }

    #[test]
    fn neighbours_and_infinities_are_told_apart() {
        let next = 1f64.next_up();
        let values = vec![f64::NEG_INFINITY, -0.0, 0.0, 1.0, next, f64::INFINITY, f64::NAN];
        assert_eq!(edges(values, 255), [f64::NEG_INFINITY, 0.5, 1.0, next]);
    }

    #[test]
    fn a_common_value_stands_alone_and_the_rest_share_evenly() {
        let values = (0..1000).map(|at| if at < 900 { 50.25 } else { f64::from(at - 899) }).collect();
        assert_eq!(edges(values, 5), [25.5, 50.125, 50.625, 75.5]);
    }
}
