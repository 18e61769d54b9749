//! Which features a split may use, and what constraints it must keep.

use std::sync::Arc;

use lodgepole_data::{FeatureBins, Panel};
use lodgepole_group::Group;
use lodgepole_kernels::{Draw, SCAN_LANES};
use lodgepole_model::FeatureId;

use super::exchange::{Place, slices};
use super::{Seedling, Shape};

/// The limits on how each feature is used.
#[derive(Clone, Debug, Default)]
pub(crate) struct Constraints {
    /// 1 where the margin may only rise with a feature, and -1 where it may only fall. Empty if there are none.
    pub directions: Vec<i8>,
    /// The interaction sets that hold all of each feature's columns. Empty if there are no sets.
    pub sets: Vec<Vec<usize>>,
    /// The features that best-first trees may not use, and those that symmetric trees may not.
    pub withheld: [Vec<FeatureId>; 2],
}

/// The interaction sets that hold every feature on a path from the root. `None` stands for all of them.
#[derive(Clone, Debug, Default)]
pub(super) struct Reach(Option<Vec<usize>>);

impl Constraints {
    pub(super) fn direction(&self, feature: FeatureId) -> f64 {
        self.directions.get(feature.index()).copied().unwrap_or(0).into()
    }

    /// The bounds on the two sides of a split, whose values are these. Under a monotone feature they meet halfway,
    /// so every leaf on one side is below every leaf on the other, however deep.
    pub(super) fn divide(&self, feature: FeatureId, [low, high]: [f64; 2], values: [f64; 2]) -> [[f64; 2]; 2] {
        let middle = values[0].midpoint(values[1]).clamp(low, high);
        match self.directions.get(feature.index()) {
            Some(1) => [[low, middle], [middle, high]],
            Some(-1) => [[middle, high], [low, middle]],
            _ => [[low, high]; 2],
        }
    }

    fn shared<'a>(&'a self, reach: &'a Reach, feature: FeatureId) -> Option<impl Iterator<Item = usize> + 'a> {
        let sets = self.sets.get(feature.index())?;
        Some(sets.iter().copied().filter(|set| reach.0.as_ref().is_none_or(|open| open.contains(set))))
    }

    pub(super) fn after(&self, reach: &Reach, feature: FeatureId) -> Reach {
        Reach(self.shared(reach, feature).map(Iterator::collect))
    }
}

/// The lanes of one panel that a participant searches.
pub(super) struct Owned {
    /// Each strip that has some numbers among them, with a bit for each.
    pub numbers: Vec<(usize, u8)>,
    pub categories: Vec<usize>,
}

impl Owned {
    fn of_panels(lanes: &[Vec<usize>], seedling: &Seedling) -> Vec<Self> {
        let owned = |(lanes, panel): (&Vec<usize>, &Arc<Panel>)| {
            let (numbers, categories) = lanes.split_at(lanes.partition_point(|&lane| lane < panel.numbers));
            let strips = numbers.chunk_by(|a, b| a / SCAN_LANES == b / SCAN_LANES);
            let bits = |lanes: &[usize]| lanes.iter().fold(0, |bits, lane| bits | 1 << (lane % SCAN_LANES));
            Self {
                numbers: strips.map(|lanes| (lanes[0] / SCAN_LANES, bits(lanes))).collect(),
                categories: categories.to_vec(),
            }
        };
        lanes.iter().zip(seedling.table.panels()).map(owned).collect()
    }
}

/// The features of one tree.
pub(super) struct Sampled {
    features: Vec<FeatureId>,
    /// For each of this participant's panels, the lanes that are in use.
    pub lanes: Vec<Vec<usize>>,
    /// Those of them that this participant searches.
    pub owned: Vec<Owned>,
    /// What each holder of other rows owns, if there are any.
    pub slices: Vec<Vec<Place>>,
}

/// Keeps a share of the features, and at least one.
fn sample(features: &mut Vec<FeatureId>, share: f64, draw: Draw) {
    let count = ((features.len() as f64 * share).round() as usize).max(1);
    if count < features.len() {
        for at in 0..count {
            let pick = at + draw.with(at as u64).below(features.len() - at);
            features.swap(at, pick);
        }
        features.truncate(count);
    }
}

fn mask(features: &[FeatureId], seedling: &Seedling) -> Vec<bool> {
    let mut mask = vec![false; seedling.table.bins().len()];
    features.iter().for_each(|feature| mask[feature.index()] = true);
    mask
}

impl Sampled {
    pub fn for_tree(seedling: &Seedling, across_rows: &dyn Group) -> Self {
        let usable = (0..).zip(seedling.table.bins()).filter(|(_, bins)| !matches!(bins, FeatureBins::Unused));
        let mut features: Vec<_> = usable.map(|(feature, _)| FeatureId(feature)).collect();
        let withheld = &seedling.constraints.withheld[usize::from(seedling.rules.shape == Shape::Symmetric)];
        features.retain(|feature| !withheld.contains(feature));
        sample(&mut features, seedling.rules.colsample_bytree, seedling.draw.named("colsample_bytree"));
        let mask = mask(&features, seedling);
        let used = |lanes: &[FeatureId]| (0..lanes.len()).filter(|&lane| mask[lanes[lane].index()]).collect();
        let lanes: Vec<Vec<usize>> = seedling.table.panels().iter().map(|panel| used(&panel.features)).collect();
        if across_rows.is_solo() {
            return Self { features, owned: Owned::of_panels(&lanes, seedling), lanes, slices: Vec::new() };
        }
        let (slices, mut owned) = (slices(seedling.table, &lanes, across_rows.size()), vec![Vec::new(); lanes.len()]);
        slices[across_rows.rank()].iter().for_each(|place| owned[place.panel].push(place.lane));
        owned.iter_mut().for_each(|lanes| lanes.sort_unstable());
        Self { features, lanes, owned: Owned::of_panels(&owned, seedling), slices }
    }

    /// Whether a node may use each feature, unless it may use all of the tree's.
    pub fn for_node(&self, seedling: &Seedling, draw: Draw, reach: &Reach) -> Option<Vec<bool>> {
        let (share, constraints) = (seedling.rules.colsample_bynode, seedling.constraints);
        (share < 1.0 || !constraints.sets.is_empty()).then(|| {
            let mut features = self.features.clone();
            features.retain(|&feature| constraints.shared(reach, feature).is_none_or(|mut sets| sets.next().is_some()));
            sample(&mut features, share, draw.with(u64::MAX));
            mask(&features, seedling)
        })
    }
}
