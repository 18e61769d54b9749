//! Adding up histograms across the holders of other rows.
//!
//! Each holder owns a slice of the features, gets the others' sums for those alone, and searches them. Holders plan
//! their own encodings, so sums travel feature by feature and not in anyone's layout.

use lodgepole_data::{Binned, Context};
use lodgepole_kernels::Histogram;

use crate::error::Result;

/// One feature's cells.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub panel: usize,
    pub lane: usize,
    bins: usize,
}

/// Each holder's slice of the features in these lanes of each panel: runs that have about as many bins.
pub(super) fn slices(table: &Binned, lanes: &[Vec<usize>], holders: usize) -> Vec<Vec<Place>> {
    let mut by_feature = vec![None; table.bins().len()];
    for (panel, lane) in
        lanes.iter().enumerate().flat_map(|(panel, lanes)| lanes.iter().map(move |&lane| (panel, lane)))
    {
        let feature = table.panels()[panel].features[lane].index();
        by_feature[feature] = Some(Place { panel, lane, bins: table.bins()[feature].count() });
    }
    let total: usize = by_feature.iter().flatten().map(|place| place.bins).sum();
    let (mut slices, mut before) = (vec![Vec::new(); holders], 0);
    for place in by_feature.into_iter().flatten() {
        slices[(before + place.bins / 2) * holders / total].push(place);
        before += place.bins;
    }
    slices
}

/// Makes the owned lanes of some nodes' histograms, which are listed panel by panel, the sums over all holders.
pub(super) fn add_up(
    built: &mut [&mut Histogram],
    slices: &[Vec<Place>],
    table: &Binned,
    context: Context,
) -> Result<()> {
    let (group, nodes) = (context.grid.across_rows, built.len() / table.panels().len().max(1));
    let planes = |node: usize| built[node].planes();
    let lengths: Vec<Vec<usize>> = slices
        .iter()
        .map(|slice| slice.iter().map(|place| place.bins).sum::<usize>())
        .map(|bins| (0..nodes).map(|node| bins * planes(node)).collect())
        .collect();
    let mut bounds = vec![0];
    lengths.iter().for_each(|lengths| bounds.push(bounds[bounds.len() - 1] + lengths.iter().sum::<usize>()));

    let mut words = vec![0; bounds[slices.len()]];
    let mut rest = &mut words[..];
    let parts = slices
        .iter()
        .zip(&lengths)
        .flat_map(|(slice, lengths)| lengths.iter().enumerate().map(move |part| (slice, part)));
    let parts = parts.map_while(|(slice, (node, &length))| Some((slice, node, rest.split_off_mut(..length)?)));
    context.team.map(parts, |(slice, node, mut out)| {
        for place in slice {
            let histogram = &built[place.panel * nodes + node];
            let out = out.split_off_mut(..place.bins * histogram.planes()).unwrap_or_default();
            histogram.copy_lane(table.panels()[place.panel].lane(place.lane), out);
        }
    });
    context.interrupt.check()?;
    group.sum_slices(&mut words, &bounds)?;

    let mut sums = &words[bounds[group.rank()]..];
    for (node, place) in (0..nodes).flat_map(|node| slices[group.rank()].iter().map(move |place| (node, place))) {
        let histogram = &mut built[place.panel * nodes + node];
        let sums = sums.split_off(..place.bins * histogram.planes()).unwrap_or_default();
        histogram.set_lane(table.panels()[place.panel].lane(place.lane), sums);
    }
    Ok(())
}
