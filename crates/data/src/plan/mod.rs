//! Choosing each feature's encoding from the job's workload and a sample of the table. This affects speed alone.

mod cost;
mod grouping;

use std::cmp::Reverse;

pub use cost::Costs;
use grouping::{Effort, Group, groups};
pub(crate) use grouping::{MOST_CODES, Pairing};
use lodgepole_kernels::{Draw, Team};

use crate::{Codes, Encoding};

/// The share of the plainest plan's time that looking for a better one may take.
const PLANNING_SHARE: f64 = 0.006;
/// Features with fewer exceptions than this gain nothing from a lane, even a shared one.
const LEAST_LANE_SHARE: f64 = 0.02;
/// A feature with more exceptions than this takes more room than its lane would, so those beyond it count double
/// unless the table is too small for room to matter.
const MOST_EXCEPTIONS: f64 = 0.3;
const SMALL_TABLE_CELLS: f64 = 8e6;
/// A second copy of the table must save this share of the time.
const LEAST_COPY_SAVING: f64 = 0.04;
/// A panel of exceptions ends once its histogram has left the nearest caches, if its rows are long enough to pay for
/// another panel.
const PANEL_CELLS: usize = 1 << 14;
const PANEL_EXCEPTIONS: f64 = 4.0;

/// How encodings are chosen. All but the first are for tests and measurements.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Strategy {
    /// By the cost model.
    #[default]
    Planned,
    /// Every feature in a lane of its own.
    Dense,
    /// Every feature as exceptions.
    Exceptions,
    /// By the cost model, with no co-coding.
    NoCocoding,
    /// In as few lanes as a search can find.
    MostCocoding,
    /// Every feature in a panel of its own, in this encoding.
    Alone(Encoding),
}

impl Strategy {
    /// Each strategy, with its name in `LODGEPOLE_PLAN`.
    pub const NAMED: [(&str, Self); 8] = [
        ("planned", Self::Planned),
        ("dense", Self::Dense),
        ("exceptions", Self::Exceptions),
        ("no_cocoding", Self::NoCocoding),
        ("most_cocoding", Self::MostCocoding),
        ("alone_dense", Self::Alone(Encoding::Dense)),
        ("alone_exceptions", Self::Alone(Encoding::Exceptions)),
        ("alone_runs", Self::Alone(Encoding::Runs)),
    ];
}

/// What a sample says of one feature.
pub(crate) struct Facts {
    pub bins: usize,
    pub is_category: bool,
    /// The commonest bin.
    pub common: u32,
    /// The share of the rows that are in others.
    pub share: f64,
    /// The sampled rows' bins, if the feature could be co-coded.
    sample: Vec<u8>,
}

impl Facts {
    fn new(codes: &Codes, is_category: bool, rows: &[usize]) -> Self {
        let bins = codes.count();
        let known = codes.sparsity().map(|(common, others)| (common, others as f64 / codes.rows().max(1) as f64));
        if let Some((common, share)) = known.filter(|(_, share)| *share < LEAST_LANE_SHARE) {
            return Self { bins, is_category, common, share, sample: Vec::new() };
        }
        let (sample, mut counts) = (codes.gather(rows), vec![0usize; bins]);
        sample.iter().for_each(|&bin| counts[bin as usize] += 1);
        let commonest = (0..bins).max_by_key(|&bin| counts[bin]).unwrap_or(0);
        let share = 1.0 - counts[commonest] as f64 / rows.len().max(1) as f64;
        let sample = sample.iter().filter(|_| bins <= MOST_CODES).map(|&bin| bin as u8).collect();
        Self { bins, is_category, common: commonest as u32, share, sample }
    }

    /// Looks at more rows where the job is longer.
    pub fn gather(columns: &[(&Codes, bool)], costs: &Costs, team: &Team) -> Vec<Self> {
        let rows = columns.first().map_or(0, |(codes, _)| codes.rows());
        let size = ((PLANNING_SHARE * costs.dense(1) / 100.0) as usize).clamp(256, 4096).min(rows);
        // One row from each of as many spans, so that no period in the table goes unseen.
        let row = |at: usize| {
            let [start, end] = [at, at + 1].map(|span| span * rows / size);
            start + Draw(0).with(at as u64).below(end - start)
        };
        let rows: Vec<usize> = (0..size).map(row).collect();
        let facts = |columns: &[(&Codes, bool)]| -> Vec<_> {
            columns.iter().map(|&(codes, is_category)| Self::new(codes, is_category, &rows)).collect()
        };
        team.map(columns.chunks(16), facts).into_iter().flatten().collect()
    }
}

/// Where each feature goes, by its position among those planned.
#[derive(Clone, Debug, Default)]
pub(crate) struct Layout {
    /// Those with a lane each.
    pub dense: Vec<usize>,
    /// The groups that share a lane each.
    pub cocoded: Vec<Vec<usize>>,
    /// The panels of exceptions.
    pub exceptions: Vec<Vec<usize>>,
    /// Those with a panel each, and the encoding if it is forced.
    pub alone: Vec<(usize, Option<Encoding>)>,
    /// Whether partitions get a column of bytes of their own.
    pub copies: bool,
}

/// The order of a panel's lanes: features go with others of their kind and height, and the busiest come first.
pub(crate) fn lane_order(features: &[Facts], lanes: &mut [usize]) {
    let key =
        |&at: &usize| (features[at].is_category, Reverse(features[at].bins), Reverse(features[at].share.to_bits()));
    lanes.sort_by_key(key);
}

fn exception_panels(features: &[Facts], mut chosen: Vec<usize>) -> Vec<Vec<usize>> {
    lane_order(features, &mut chosen);
    let mut left: f64 = chosen.iter().map(|&at| features[at].share).sum();
    let (mut panels, mut cells, mut exceptions) = (Vec::<Vec<usize>>::new(), 0, 0.0);
    for at in chosen {
        if panels.is_empty() || (cells >= PANEL_CELLS && left.min(exceptions) >= PANEL_EXCEPTIONS) {
            panels.push(Vec::new());
            (cells, exceptions) = (0, 0.0);
        }
        panels.last_mut().into_iter().for_each(|panel| panel.push(at));
        (cells, exceptions, left) =
            (cells + features[at].bins, exceptions + features[at].share, left - features[at].share);
    }
    panels
}

/// A layout and the cycles that it would take.
fn candidate(features: &[Facts], groups: &[&Group], rest: &[usize], most_share: f64, costs: &Costs) -> (f64, Layout) {
    let (sparse, dense): (Vec<usize>, Vec<usize>) = rest.iter().partition(|&&at| features[at].share <= most_share);
    let exceptions = exception_panels(features, sparse);
    let for_room = f64::from(costs.rows * features.len() as f64 > SMALL_TABLE_CELLS);
    let weight = |&at: &usize| features[at].share + for_room * (features[at].share - MOST_EXCEPTIONS).max(0.0);
    let of_panel = |panel: &Vec<usize>| costs.exceptions(panel.len(), panel.iter().map(weight).sum());
    let (members, codes) = groups.iter().fold((0, 0), |all, group| (all.0 + group.members.len(), all.1 + group.codes));
    let cycles = costs.dense(dense.len()) + costs.cocoded(groups.len(), members, codes);
    let cocoded = groups.iter().map(|group| group.members.clone()).collect();
    (cycles + exceptions.iter().map(of_panel).sum::<f64>(), Layout { dense, cocoded, exceptions, ..Layout::default() })
}

/// Layouts that use some of these groups.
fn cocoded_candidates(
    features: &[Facts],
    all: &[usize],
    groups: &[Group],
    costs: &Costs,
    team: &Team,
) -> Vec<(f64, Layout)> {
    let [lane, exception] = costs.margins();
    let beats_exceptions = |group: &Group| lane + costs.spread(group.codes as f64) < exception * group.exceptions;
    let choices: [&(dyn Fn(&Group) -> bool + Sync); 4] =
        [&|_| true, &|group| group.members.len() > 1, &|group| beats_exceptions(group), &|group| {
            group.members.len() > 1 && beats_exceptions(group)
        }];
    let with = |choose: &(dyn Fn(&Group) -> bool + Sync)| {
        let (groups, mut is_taken): (Vec<_>, _) =
            (groups.iter().filter(|group| choose(group)).collect(), vec![false; features.len()]);
        groups.iter().flat_map(|group| &group.members).for_each(|&at| is_taken[at] = true);
        let rest: Vec<usize> = all.iter().copied().filter(|&at| !is_taken[at]).collect();
        [-1.0, MOST_EXCEPTIONS].map(|most_share| candidate(features, &groups, &rest, most_share, costs))
    };
    team.map(choices, with).into_iter().flatten().collect()
}

/// The cheapest of a few layouts.
pub(crate) fn choose(features: &[Facts], rows: usize, costs: &Costs, strategy: Strategy, team: &Team) -> Layout {
    if let Strategy::Alone(encoding) = strategy {
        return Layout { alone: (0..features.len()).map(|at| (at, Some(encoding))).collect(), ..Layout::default() };
    }
    // A strip would have eight cells for each of a tall category's many bins.
    let (alone, all): (Vec<usize>, Vec<usize>) =
        (0..features.len()).partition(|&at| features[at].is_category && features[at].bins > MOST_CODES);
    let most_shares: &[f64] = match strategy {
        Strategy::Dense | Strategy::MostCocoding => &[-1.0],
        Strategy::Exceptions => &[1.0],
        _ => &[-1.0, MOST_EXCEPTIONS, 1.0],
    };
    let mut candidates = team.map(most_shares, |&most| candidate(features, &[], &all, most, costs));
    let cheapest = |candidates: Vec<(f64, Layout)>| candidates.into_iter().min_by(|a, b| a.0.total_cmp(&b.0));

    let sampled = |&at: &usize| !features[at].sample.is_empty();
    let is_whole = features.iter().any(|feature| feature.sample.len() == rows);
    if strategy == Strategy::MostCocoding {
        let (chosen, rest): (Vec<usize>, Vec<usize>) = all.iter().copied().partition(sampled);
        let groups = groups(features, chosen, is_whole, Effort { tries: 64, most_added: MOST_CODES }, team);
        candidates = vec![candidate(features, &Vec::from_iter(&groups), &rest, LEAST_LANE_SHARE, costs)];
    } else if strategy == Strategy::Planned {
        let chosen: Vec<usize> = all.iter().copied().filter(sampled).collect();
        let plainest = candidates.iter().map(|(cycles, _)| *cycles).fold(f64::INFINITY, f64::min);
        let cells = chosen.iter().map(|&at| features[at].sample.len()).sum();
        let effort = Effort::within(PLANNING_SHARE * plainest, cells, costs);
        if effort.tries > 0 && effort.most_added > 0 {
            candidates.extend(cocoded_candidates(
                features,
                &all,
                &groups(features, chosen, is_whole, effort, team),
                costs,
                team,
            ));
        }
    }
    let (cycles, layout) = cheapest(candidates).unwrap_or_default();
    let cycles = cycles + costs.search(features.iter().map(|feature| feature.bins).sum());
    let copies = costs.compact_partitions() > LEAST_COPY_SAVING * cycles;
    Layout { alone: alone.into_iter().map(|at| (at, None)).collect(), copies, ..layout }
}
