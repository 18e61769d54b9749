//! How training went.

use super::axis::{Axis, Unit};
use super::chart::{Chart, colour};
use super::metrics::{self, Tile};
use crate::Model;
use crate::explain::higher_is_better;

/// One metric on one set of rows.
struct Family<'m> {
    rows: &'m str,
    metric: &'m str,
    /// Each booster that has such a curve: its position, the curve, and the rounds that it kept.
    members: Vec<(usize, &'m [f64], usize)>,
}

fn families(model: &Model) -> Vec<Family<'_>> {
    let mut families: Vec<Family> = Vec::new();
    for (at, booster) in model.boosters.iter().enumerate() {
        for curve in booster.curves.iter().filter(|curve| !curve.values.is_empty()) {
            let member = (at, &curve.values[..], booster.rounds().clamp(1, curve.values.len()));
            match families.iter_mut().find(|family| family.rows == curve.rows && family.metric == curve.metric) {
                Some(family) => family.members.push(member),
                None => families.push(Family { rows: &curve.rows, metric: &curve.metric, members: vec![member] }),
            }
        }
    }
    families
}

impl Family<'_> {
    fn rows(&self) -> String {
        self.rows.strip_prefix("eval_").map_or("held-out rows".into(), |number| format!("evaluation set {number}"))
    }
}

/// Each metric at the last round that was kept, averaged over the boosters.
pub fn held_out(model: &Model) -> Vec<Tile> {
    let tile = |family: &Family| {
        let sum: f64 = family.members.iter().map(|(_, values, kept)| values[kept - 1]).sum();
        let tile = Tile::new(family.metric, sum / family.members.len() as f64);
        Tile { label: format!("{} on {}", tile.label, family.rows()), ..tile }
    };
    families(model).iter().map(tile).collect()
}

/// A chart for each metric and set of rows, with a line for each booster.
pub fn charts(model: &Model) -> Vec<Chart> {
    let chart = |family: &Family| {
        let curves = || family.members.iter().map(|member| member.1);
        let x = Axis::over("Round", Unit::Whole, curves().map(|values| values.len() as f64).chain([0.0]));
        let y = Axis::around(metrics::label(family.metric), metrics::unit(family.metric), curves().flatten().copied());
        let better = if higher_is_better(family.metric) == Some(true) { "Higher" } else { "Lower" };
        let note = format!("{better} is better. A dot marks the last round that was kept.");
        let mut chart = Chart::new(format!("Learning curves on {}", family.rows()), note, x, y);
        for &(booster, values, kept) in &family.members {
            let style = colour(booster);
            chart.line(&format!("{style} thin"), (1..).map(f64::from).zip(values.iter().copied()));
            chart.dots(&style, [(kept as f64, values[kept - 1])]);
        }
        chart
    };
    families(model).iter().map(chart).collect()
}
