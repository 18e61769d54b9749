//! Quantiles of values that are spread over a group.
//!
//! A quantile is found by its rank: with the values in order, and each repeated as often as its weight, the
//! place from 1 of the one that is wanted. Ranks are integers, so every way to find one gives the same value.

use lodgepole_group::{Group, GroupError};
use lodgepole_kernels::Team;

const DIGITS: usize = 256;

/// One participant's part of a set of values.
#[derive(Clone, Debug, Default)]
pub struct Sample {
    /// In any order.
    pub values: Vec<f64>,
    /// Each value's weight, or 1 for all.
    pub weights: Option<Vec<u32>>,
}

/// For each set, the least value at or under which lies the share `q` of its weight. Where that is exactly the
/// share, it is the midpoint of that value and the next, so 0.5 gives the usual median.
///
/// Values of no weight are absent, and an empty set gives NaN. All the sets share nine exchanges.
pub fn quantiles(sets: Vec<Sample>, q: f64, group: &dyn Group, team: &Team) -> Result<Vec<f64>, GroupError> {
    let ranks = |total: u64| {
        let share = q * total as f64;
        vec![share.ceil() as u64, (share as u64).saturating_add(1)]
    };
    let found = if sets.iter().all(|set| set.weights.is_none()) {
        select(team.map(sets, |set| set.values.into_iter().map(key).collect()), ranks, group, team)?
    } else {
        let weigh = |set: Sample| {
            let weights = set.weights.unwrap_or_else(|| vec![1; set.values.len()]);
            set.values.into_iter().map(key).zip(weights).collect()
        };
        select(team.map(sets, weigh), ranks, group, team)?
    };
    Ok(found.iter().map(|pair| if let [low, high] = pair[..] { low.midpoint(high) } else { f64::NAN }).collect())
}

/// The values of one set at these ascending shares of the way from its least (0) to its greatest (1).
///
/// Each is the member of the set whose position is nearest, or NaN if the set is empty.
pub fn order_statistics(values: Vec<f64>, shares: &[f64], group: &dyn Group) -> Result<Vec<f64>, GroupError> {
    debug_assert!(shares.is_sorted());
    let ranks = |total: u64| shares.iter().map(|share| (share * (total - 1) as f64 + 1.5) as u64).collect();
    let mut found = select(vec![values.into_iter().map(key).collect()], ranks, group, &Team::new(1))?.concat();
    found.resize(shares.len(), f64::NAN);
    Ok(found)
}

/// An integer that sorts as the value does.
fn key(value: f64) -> u64 {
    value.to_bits() ^ ((value.to_bits() as i64 >> 63) as u64 | 1 << 63)
}

fn value(key: u64) -> f64 {
    f64::from_bits(key ^ ((!key as i64 >> 63) as u64 | 1 << 63))
}

/// A key, with or without a weight.
trait Item: Copy + Send + Sync {
    const WEIGHTED: bool;
    fn key(&self) -> u64;
    fn weight(&self) -> u64;

    fn total(items: &[Self]) -> u64 {
        if Self::WEIGHTED { items.iter().map(Self::weight).sum() } else { items.len() as u64 }
    }
}

impl Item for u64 {
    const WEIGHTED: bool = false;

    fn key(&self) -> u64 {
        *self
    }

    fn weight(&self) -> u64 {
        1
    }
}

impl Item for (u64, u32) {
    const WEIGHTED: bool = true;

    fn key(&self) -> u64 {
        self.0
    }

    fn weight(&self) -> u64 {
        self.1.into()
    }
}

/// The part of a set whose keys begin alike, and the ascending ranks that are wanted from that part.
struct Search<T> {
    set: usize,
    prefix: u64,
    items: Vec<T>,
    ranks: Vec<u64>,
}

/// Each set's values at the ascending ranks that `ranks` gives for its total weight. An empty set has none.
fn select<T: Item>(
    sets: Vec<Vec<T>>,
    ranks: impl Fn(u64) -> Vec<u64>,
    group: &dyn Group,
    team: &Team,
) -> Result<Vec<Vec<f64>>, GroupError> {
    let mut totals: Vec<_> = sets.iter().map(|items| T::total(items) as i64).collect();
    group.sum(&mut totals)?;
    let mut found = vec![Vec::new(); sets.len()];
    let mut searches = Vec::new();
    for (set, (items, total)) in sets.into_iter().zip(totals).enumerate().filter(|(_, (_, total))| *total > 0) {
        let ranks = ranks(total as u64).into_iter().map(|rank| rank.clamp(1, total as u64)).collect();
        searches.push(Search { set, prefix: 0, items, ranks });
    }
    if group.is_solo() {
        let alone = |mut search: Search<T>| {
            let mut values = Vec::new();
            partition(&mut search.items, 0, &search.ranks, &mut values);
            (search.set, values)
        };
        team.map(searches, alone).into_iter().for_each(|(set, values)| found[set] = values);
        return Ok(found);
    }
    for shift in (0..u64::BITS).step_by(8).rev() {
        let mut weights = team.map(&searches, |search| search.histogram(shift));
        group.sum(weights.as_flattened_mut())?;
        let narrower = team.map(searches.into_iter().zip(&weights), |(search, weights)| search.narrow(shift, weights));
        searches = narrower.into_iter().flatten().collect();
    }
    for search in searches {
        found[search.set].extend(search.ranks.iter().map(|_| value(search.prefix)));
    }
    Ok(found)
}

/// Appends the values at `ranks`, given the weight that comes `before` these items.
fn partition<T: Item>(items: &mut [T], before: u64, ranks: &[u64], found: &mut Vec<f64>) {
    let Some(middle) = ranks.get(ranks.len() / 2) else { return };
    // Without weights a rank is a position. With them, halving keeps the work linear however they are skewed.
    let at = if T::WEIGHTED { items.len() / 2 } else { (middle - before - 1) as usize };
    let (lower, pivot, upper) = items.select_nth_unstable_by_key(at, T::key);
    let below = before + T::total(lower);
    let through = below + pivot.weight();
    let [start, end] = [below, through].map(|weight| ranks.partition_point(|&rank| rank <= weight));
    partition(lower, before, &ranks[..start], found);
    found.extend((start..end).map(|_| value(pivot.key())));
    partition(upper, through, &ranks[end..], found);
}

fn digit(item: &impl Item, shift: u32) -> usize {
    (item.key() >> shift) as usize % DIGITS
}

impl<T: Item> Search<T> {
    fn histogram(&self, shift: u32) -> [i64; DIGITS] {
        let mut weights = [0; DIGITS];
        self.items.iter().for_each(|item| weights[digit(item, shift)] += item.weight() as i64);
        weights
    }

    /// A search for each digit in which a rank falls, in ascending order, given the whole group's histogram.
    fn narrow(self, shift: u32, weights: &[i64; DIGITS]) -> Vec<Self> {
        let (mut searches, mut search_of) = (Vec::new(), [usize::MAX; DIGITS]);
        let (mut before, mut rest) = (0, &self.ranks[..]);
        for (digit, &weight) in weights.iter().enumerate() {
            let through = before + weight as u64;
            let (here, later) = rest.split_at(rest.partition_point(|&rank| rank <= through));
            if !here.is_empty() {
                search_of[digit] = searches.len();
                let ranks = here.iter().map(|rank| rank - before).collect();
                let prefix = self.prefix | (digit as u64) << shift;
                searches.push(Self { set: self.set, prefix, items: Vec::new(), ranks });
            }
            (before, rest) = (through, later);
        }
        for item in self.items {
            if let Some(search) = searches.get_mut(search_of[digit(&item, shift)]) {
                search.items.push(item);
            }
        }
        searches
    }
}
