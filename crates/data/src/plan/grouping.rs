//! Which features to co-code, judged from a sample of their bins.

use lodgepole_kernels::Team;

use super::{Costs, Facts};

/// A group's codes are bytes. Wider ones would save no time: a node seldom has many more rows than they have codes,
/// each of which must be spread.
pub(crate) const MOST_CODES: usize = 256;

/// Only features this near in the order of heights can share a group, which leaves few groups unfilled.
const BAND: usize = 128;

/// Features that would share a code.
pub(super) struct Group {
    /// Positions among the planned features.
    pub members: Vec<usize>,
    /// An estimate of the combinations in all rows.
    pub codes: usize,
    /// The exceptions that a row would have instead.
    pub exceptions: f64,
    /// Each sampled row's code.
    sample: Vec<u8>,
}

/// Numbers the pairs of two columns of bytes, in the order in which they occur.
pub(crate) struct Pairing {
    /// One more than each pair's number, or 0.
    numbers: Vec<u16>,
    /// The pairs so far.
    pub pairs: Vec<[u8; 2]>,
}

impl Default for Pairing {
    fn default() -> Self {
        Self { numbers: vec![0; 1 << 16], pairs: Vec::new() }
    }
}

impl Pairing {
    /// Writes each row's number, unless there are more than `most` pairs.
    pub fn join(&mut self, first: &[u8], second: &[u8], most: usize, out: &mut [u8]) -> bool {
        self.pairs.drain(..).for_each(|pair| self.numbers[usize::from(u16::from_be_bytes(pair))] = 0);
        for ((&a, &b), out) in first.iter().zip(second).zip(out) {
            let number = &mut self.numbers[usize::from(u16::from_be_bytes([a, b]))];
            if *number == 0 {
                if self.pairs.len() >= most {
                    return false;
                }
                self.pairs.push([a, b]);
                *number = self.pairs.len() as u16;
            }
            *out = (*number - 1) as u8;
        }
        true
    }
}

/// The codes that all rows are likely to have, from those seen once and twice in a sample (Chao, 1984).
fn estimate(sample: &[u8], seen: usize) -> usize {
    let mut counts = [0u32; MOST_CODES];
    sample.iter().for_each(|&code| counts[usize::from(code)] += 1);
    let [once, twice] = [1, 2].map(|times| counts.iter().filter(|&&count| count == times).count());
    seen + once * (once + 1) / (2 * (twice + 1))
}

/// How hard to look.
#[derive(Clone, Copy)]
pub(super) struct Effort {
    /// How many of the latest groups a feature is tried in.
    pub tries: usize,
    /// The most codes that a feature may add to a group, beyond those that it would have alone.
    pub most_added: usize,
}

impl Effort {
    /// As much as `cycles` pay for, on this many sampled cells. Sharing a lane must save more than it adds in codes.
    pub fn within(cycles: f64, cells: usize, costs: &Costs) -> Self {
        let saved = costs.margins()[0] - costs.encode(1);
        Self {
            tries: (cycles / (3.0 * cells as f64)).min(32.0) as usize,
            most_added: (saved / costs.spread(1.0)) as usize,
        }
    }
}

/// Groups the chosen features, the tallest first.
pub(super) fn groups(
    features: &[Facts],
    mut chosen: Vec<usize>,
    is_whole: bool,
    effort: Effort,
    team: &Team,
) -> Vec<Group> {
    chosen.sort_by(|&a, &b| {
        features[b].bins.cmp(&features[a].bins).then(features[b].share.total_cmp(&features[a].share))
    });
    let size = chosen.len().div_ceil(chosen.len().div_ceil(BAND).max(1)).max(1);
    team.map(chosen.chunks(size), |band| greedy(features, band, is_whole, effort)).into_iter().flatten().collect()
}

/// Puts each feature in the group to which it adds the fewest codes, or else in a new one.
fn greedy(features: &[Facts], chosen: &[usize], is_whole: bool, effort: Effort) -> Vec<Group> {
    let (mut groups, mut pairing) = (Vec::<Group>::new(), Pairing::default());
    for &member in chosen {
        let Facts { bins, share, sample, .. } = &features[member];
        let (mut best, mut joined): (Option<(usize, usize, Vec<u8>)>, _) = (None, vec![0; sample.len()]);
        for (at, group) in groups.iter().enumerate().rev().take(effort.tries) {
            let allowed = best.as_ref().map_or(bins.saturating_add(effort.most_added), |(_, added, _)| *added);
            let most = group.codes.saturating_add(allowed).min(MOST_CODES);
            if pairing.join(&group.sample, sample, most, &mut joined) {
                let seen = pairing.pairs.len();
                let codes = if is_whole { seen } else { estimate(&joined, seen).min(group.codes * bins) };
                if codes <= most {
                    best = Some((at, codes.saturating_sub(group.codes), joined.clone()));
                }
            }
        }
        match best {
            Some((at, added, sample)) => {
                let group = &mut groups[at];
                group.members.push(member);
                (group.codes, group.exceptions, group.sample) = (group.codes + added, group.exceptions + share, sample);
            }
            None => {
                groups.push(Group { members: vec![member], codes: *bins, exceptions: *share, sample: sample.clone() })
            }
        }
    }
    groups
}
