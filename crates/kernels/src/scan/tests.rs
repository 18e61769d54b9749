use super::*;
use crate::{Bound, Draw};

const ALL: Wanted = Wanted { lanes: u8::MAX, floor: 0.0, runners_up: true };

/// A packed and an unpacked histogram of the same rows, and their total.
fn histograms(seed: u64) -> ([Histogram; 2], GradientSum) {
    let bound = Bound { each: 100, total: u64::MAX };
    let packing = Packing::fitting(bound, bound);
    let (mut packed, mut planes, mut total) = (Histogram::default(), Histogram::default(), 0);
    packed.reset(320, Some(packing));
    for row in (0..200).map(|row| Draw(seed).with(row)) {
        let word = packing.pack(row.below(200) as i32 - 100, row.with(99).below(100) as i32);
        total += word;
        for lane in 0..16 {
            let bin = row.with(lane as u64).below(20).max(seed as usize % 2);
            packed.words_mut()[Strip::cell(&Strip::layout(&[20; 16]), lane, bin)] += word;
        }
    }
    planes.reset(320, None);
    planes.add(&packed, Backend::available()[0]);
    ([packed, planes], packing.unpack(total))
}

fn plain(scan: &Scan, lane: usize, bin: usize) -> f64 {
    let cell = |bin| scan.histogram.lane((scan.strip.first + lane, SCAN_LANES)).get(bin);
    let left = (1..=bin).map(cell).fold(GradientSum::default(), |a, b| a + b);
    let score = |left| scan.limits.split_score(left, scan.total - left, scan.directions[lane]);
    [left, left + cell(0)].into_iter().filter_map(score).fold(f64::NEG_INFINITY, f64::max)
}

#[test]
fn every_form_and_back_end_agrees_with_the_plain_formula() {
    for seed in 0..40 {
        let ((histograms, total), constrained) = (histograms(seed), seed % 4 < 2);
        let free = Limits {
            lambda: 50.0,
            alpha: 0.0,
            min_rows: 25.0,
            min_hessian: 900.0,
            bounds: [f64::NEG_INFINITY, f64::INFINITY],
        };
        let limits = if constrained { Limits { alpha: 30.0, bounds: [-0.1, 0.2], ..free } } else { free };
        let directions = std::array::from_fn(|lane| if constrained { (lane % 3) as f64 - 1.0 } else { 0.0 });
        let strip = Strip { first: 160, bins: 20 };
        let scan = |histogram| Scan { histogram, strip, total, limits, directions, constrained };
        let first = scan(&histograms[0]).best(0.0, ALL, Backend::available()[0]).unwrap();
        for (scan, backend) in
            histograms.iter().map(scan).flat_map(|scan| Backend::available().into_iter().map(move |b| (scan, b)))
        {
            assert_eq!(scan.best(0.0, ALL, backend), Some(first));
            assert_eq!(scan.best(0.0, Wanted { floor: 1e300, ..ALL }, backend), None);
            let mut gains = [[0.0; SCAN_LANES]; 20];
            scan.add_gains(1.0, &mut gains, backend);
            for (lane, bin) in (0..SCAN_LANES).flat_map(|lane| (1..20).map(move |bin| (lane, bin))) {
                let expected = plain(&scan, lane, bin);
                assert!((gains[bin][lane] - (expected - 1.0).max(0.0)).abs() < 1e-9);
                assert!(expected <= first[lane].0 + 1e-9 && (bin != first[lane].1 || expected >= first[lane].0 - 1e-9));
            }
        }
    }
}

/// The planes of the same rows are never sifted, so they say what the sieve must find.
#[test]
fn the_sieve_loses_no_wanted_threshold() {
    let (mut sifted, mut barren) = (0, 0);
    for case in (0..3000).map(|case| Draw(9).with(case)) {
        let pick = |purpose: &str, among: &[usize]| among[case.named(purpose).below(among.len())];
        let (bins, rows) = (pick("bins", &[2, 5, 16, 17, 100, 256, 700]), pick("rows", &[12, 50, 400, 3000]));
        // A large mean with little spread is what single precision finds hardest.
        let (mean, spread) = (pick("mean", &[0, 30, 2000]), pick("spread", &[1, 2, 100]));
        let (hessians, common) = (pick("hessians", &[1, 2, 60]), pick("common", &[0, 0, 50, 99]));
        let bound = |each| Bound { each, total: u64::MAX };
        let (packing, strip) = (Packing::fitting(bound(2100), bound(60)), Strip { first: 0, bins });
        let (mut packed, mut planes, mut total) = (Histogram::default(), Histogram::default(), 0);
        packed.reset(bins * SCAN_LANES, Some(packing));
        let missing = pick("missing", &[0, 1]);
        for row in (0..rows as u64).map(|row| case.with(row)) {
            let word = packing.pack((mean + row.below(spread)) as i32, 60 - row.with(9).below(hessians) as i32);
            total += word;
            for (lane, draw) in (0..SCAN_LANES).map(|lane| (lane, row.with(lane as u64 % 7))) {
                let bin = if draw.with(0).below(100) < common { 1 } else { draw.below(bins).max(missing) };
                packed.words_mut()[bin * SCAN_LANES + lane] += word;
            }
        }
        planes.reset(bins * SCAN_LANES, None);
        planes.add(&packed, Backend::available()[0]);
        let limits = Limits {
            lambda: pick("lambda", &[0, 1, 6000]) as f64 / 3.0,
            alpha: 0.0,
            min_rows: pick("min_rows", &[1, 5]) as f64,
            min_hessian: pick("min_hessian", &[2, 601]) as f64 / 2.0,
            bounds: [f64::NEG_INFINITY, f64::INFINITY],
        };
        let (total, directions) = (packing.unpack(total), [0.0; SCAN_LANES]);
        let scan = |histogram| Scan { histogram, strip, total, limits, directions, constrained: false };
        let hurdle = limits.score(total);
        let Some(exact) = scan(&planes).best(hurdle, ALL, Backend::available()[0]) else {
            barren += 1;
            assert_eq!(scan(&packed).best(hurdle, ALL, Backend::available()[0]), None);
            continue;
        };
        let (lanes, runners_up) = (pick("lanes", &[255, 255, 0b0110_1001]) as u8, pick("runners", &[0, 1]) == 1);
        let floor = exact[pick("floor", &[0, 3, 7])].0.max(0.0) * pick("share", &[0, 1]) as f64;
        let lanes_wanted = || (0..SCAN_LANES).filter(|lane| lanes >> lane & 1 == 1);
        let least = lanes_wanted().filter(|_| !runners_up).map(|lane| exact[lane].0).fold(floor, f64::max);
        for backend in Backend::available() {
            let found = scan(&packed).best(hurdle, Wanted { lanes, floor, runners_up }, backend);
            for lane in lanes_wanted() {
                let found = found.map_or((f64::NEG_INFINITY, 0), |found| found[lane]);
                assert!(found == exact[lane] || (found.0 <= exact[lane].0 && exact[lane].0 < least), "{case:?}");
                sifted += usize::from(found != exact[lane]);
            }
        }
    }
    assert!(sifted > 1000 && barren > 20, "{sifted} {barren}");
}
