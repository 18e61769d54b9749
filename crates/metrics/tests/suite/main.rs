//! The crate against scikit-learn and plain twins, and against itself in groups and on every back end.

mod lambdarank;
mod metrics;
mod names;
mod select;

use std::ops::Range;

use lodgepole_group::{Group, InMemory};

/// A seeded source of numbers from 0 to 1.
fn uniform(mut state: u64) -> impl FnMut() -> f64 {
    move || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 11) as f64 / (1u64 << 53) as f64
    }
}

/// What each participant returns, when each holds the rows between two of the cuts.
fn in_group<R: Send>(cuts: &[usize], work: impl Fn(Range<usize>, &dyn Group) -> R + Sync) -> Vec<R> {
    std::thread::scope(|scope| {
        let (ends, work) = (InMemory::group(cuts.len() - 1).into_iter().zip(cuts.windows(2)), &work);
        let threads: Vec<_> = ends.map(|(end, cut)| scope.spawn(move || work(cut[0]..cut[1], &end))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}
