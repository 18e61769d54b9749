//! Charts, as the shapes that the templates draw. Places are percentages, so a chart stretches to any width while its
//! text and strokes keep their size.

use std::fmt::Write;

use serde::Serialize;

use super::axis::Axis;

/// The style sheet has this many colours.
pub const COLOURS: usize = 8;

/// A path with more points than this has more than a screen has pixels for.
const MOST_POINTS: usize = 400;

pub type Point = (f64, f64);

#[derive(Serialize)]
struct Line {
    style: String,
    path: String,
}

#[derive(Serialize)]
struct Dot {
    style: String,
    x: f64,
    y: f64,
}

#[derive(Serialize)]
struct Pillar {
    x: f64,
    width: f64,
    height: f64,
}

/// A line of the legend.
#[derive(Clone, Serialize)]
pub struct Key {
    pub style: String,
    pub name: String,
}

/// The class of a series' colour.
pub fn colour(series: usize) -> String {
    format!("c{}", series % COLOURS)
}

/// Lines, dots and pillars between two axes.
#[derive(Serialize)]
pub struct Chart {
    title: String,
    note: String,
    x: Axis,
    y: Axis,
    lines: Vec<Line>,
    dots: Vec<Dot>,
    pillars: Vec<Pillar>,
    legend: Vec<Key>,
}

impl Chart {
    pub fn new(title: impl Into<String>, note: impl Into<String>, x: Axis, y: Axis) -> Self {
        let (lines, dots, pillars, legend) = Default::default();
        Self { title: title.into(), note: note.into(), x: x.thinned(), y, lines, dots, pillars, legend }
    }

    /// Adds a line through those of the points that are finite. `style` is a [`colour`], or `guide`.
    pub fn line(&mut self, style: &str, points: impl IntoIterator<Item = Point>) {
        let points: Vec<_> = points.into_iter().filter(|(x, y)| x.is_finite() && y.is_finite()).collect();
        let (mut path, every) = (String::new(), points.len().div_ceil(MOST_POINTS).max(1));
        for (x, y) in points.iter().step_by(every).chain(points.last()) {
            let _ = write!(path, "{},{} ", self.x.place(*x), self.down(*y));
        }
        self.lines.push(Line { style: style.into(), path });
    }

    /// Adds the line on which the two axes agree.
    pub fn diagonal(&mut self) {
        self.line("guide", self.x.ends().map(|end| (end, end)));
    }

    /// Adds a dot for each point that lies within the axes.
    pub fn dots(&mut self, style: &str, points: impl IntoIterator<Item = Point>) {
        for (x, y) in points {
            if self.x.holds(x) && self.y.holds(y) {
                self.dots.push(Dot { style: style.into(), x: self.x.place(x), y: self.down(y) });
            }
        }
    }

    pub fn pillar(&mut self, [from, to]: [f64; 2], height: f64) {
        let x = self.x.place(from);
        let width = ((self.x.place(to) - x) * 100.0).round() / 100.0;
        self.pillars.push(Pillar { x, width, height: self.y.place(height) });
    }

    pub fn key(&mut self, style: &str, name: impl Into<String>) {
        self.legend.push(Key { style: style.into(), name: name.into() });
    }

    /// How far below the top a value lies.
    fn down(&self, value: f64) -> f64 {
        let [low, high] = self.y.ends();
        self.y.place(high - (value - low))
    }
}

/// A prediction beside what happened.
#[derive(Clone, Copy)]
pub struct Case {
    pub predicted: f64,
    pub actual: f64,
    pub weight: f64,
}

/// The mean prediction and mean outcome in each of about `count` groups of equal weight. The cases are in order of
/// their predictions, and equal ones stay together.
pub fn group_means(cases: &[Case], count: usize) -> Vec<Point> {
    let total: f64 = cases.iter().map(|case| case.weight).sum();
    let (mut groups, mut before) = (vec![[0.0; 3]; count], 0.0);
    for tied in cases.chunk_by(|a, b| a.predicted == b.predicted) {
        let [predicted, actual, weight] = &mut groups[((before / total * count as f64) as usize).min(count - 1)];
        for case in tied {
            *predicted += case.weight * case.predicted;
            *actual += case.weight * case.actual;
            *weight += case.weight;
            before += case.weight;
        }
    }
    groups.into_iter().filter(|group| group[2] > 0.0).map(|[x, y, weight]| (x / weight, y / weight)).collect()
}
