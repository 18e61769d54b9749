//! Scales with round ticks, and numbers written for people.

use serde::Serialize;

use crate::explain::instant;
use crate::text::grouped;

/// About this many characters of ticks fit under the narrowest chart.
const ROOM_FOR_TICKS: usize = 34;
const DAY: f64 = 86_400.0;

/// What the numbers on a scale are.
#[derive(Clone, Copy, PartialEq)]
pub enum Unit {
    Plain,
    Whole,
    Share,
    Instant,
}

impl Unit {
    /// A value to about three significant digits, and never fewer than it has before the point.
    pub fn show(self, value: f64) -> String {
        match (self, value.abs()) {
            _ if !value.is_finite() => "undefined".into(),
            (Self::Share, 0.0 | 0.001..) => format!("{}%", fixed(100.0 * value, 1)),
            (Self::Share, _) => format!("{}%", Self::Plain.show(100.0 * value)),
            (_, 0.0) => "0".into(),
            (_, size @ 1e-5..1e12) => fixed(value, decimals_for(size)),
            _ => format!("{value:.2e}").replacen('-', "−", 2),
        }
    }

    /// One of a list of values, with the decimals that suit the greatest of them.
    pub fn show_beside(self, value: f64, greatest: f64) -> String {
        match (self, greatest.abs()) {
            (Self::Share, 0.01..) => format!("{}%", fixed(100.0 * value, 1)),
            (Self::Plain, size @ 1e-5..1e12) => fixed(value, decimals_for(size)),
            _ => self.show(value),
        }
    }

    /// A tick of a scale that has these steps and reaches this far from zero.
    fn tick(self, value: f64, step: f64, reach: f64) -> String {
        let decimals = |step: f64| (-(step * 1.001).log10().floor()).max(0.0) as usize;
        let suffix =
            [(1e9, "B"), (1e6, "M"), (1e3, "k")].into_iter().find(|(size, _)| reach >= 10.0 * size && step >= *size);
        match (self, suffix) {
            (Self::Share, _) => format!("{}%", fixed(100.0 * value, decimals(100.0 * step))),
            _ if value == 0.0 => "0".into(),
            _ if !(1e-5..1e15).contains(&reach) => format!("{value:.*e}", decimals(10.0 * step / reach).max(1)),
            (_, Some((size, letter))) => fixed(value / size, 0) + letter,
            // Years are among these.
            _ if reach < 1e4 => fixed(value, decimals(step)).replace(',', ""),
            _ => fixed(value, decimals(step)),
        }
    }
}

fn decimals_for(size: f64) -> usize {
    (2.0 - size.log10().floor()).max(0.0) as usize
}

/// A number with commas between its thousands and a true minus sign.
fn fixed(value: f64, decimals: usize) -> String {
    let digits = format!("{:.decimals$}", value.abs());
    let (whole, fraction) = digits.split_at(digits.find('.').unwrap_or(digits.len()));
    let sign = if value < 0.0 && digits.contains(|digit| ('1'..='9').contains(&digit)) { "−" } else { "" };
    format!("{sign}{}{fraction}", whole.parse().map_or(whole.into(), grouped))
}

#[derive(Clone, Serialize)]
pub struct Tick {
    at: f64,
    text: String,
}

/// A range of values, laid along a side of a chart. Places on it are percentages.
#[derive(Clone, Serialize)]
pub struct Axis {
    pub label: String,
    ticks: Vec<Tick>,
    /// The characters in the longest tick.
    widest: usize,
    low: f64,
    high: f64,
}

impl Axis {
    /// An axis from the round number below these values to the one above them.
    pub fn around(label: impl Into<String>, unit: Unit, values: impl IntoIterator<Item = f64>) -> Self {
        let (low, high) = range(values);
        let step = round_step(high - low, unit);
        Self::bare(label, [(low / step + 1e-9).floor() * step, (high / step - 1e-9).ceil() * step]).stepped(unit, step)
    }

    /// An axis from the least of these values to the greatest.
    pub fn over(label: impl Into<String>, unit: Unit, values: impl IntoIterator<Item = f64>) -> Self {
        let (low, high) = range(values);
        let axis = Self::bare(label, [low, high]);
        if unit == Unit::Instant { axis.dated() } else { axis.stepped(unit, round_step(high - low, unit)) }
    }

    fn bare(label: impl Into<String>, [low, high]: [f64; 2]) -> Self {
        Self { label: label.into(), ticks: Vec::new(), widest: 0, low, high }
    }

    fn stepped(mut self, unit: Unit, step: f64) -> Self {
        let (first, mut reach) = ((self.low / step - 1e-9).ceil(), self.low.abs().max(self.high.abs()));
        // Ticks that differ only in the last of many digits would not fit, so they count from the first.
        let mut origin = 0.0;
        if reach > 1e5 * step {
            origin = first * step;
            self.label = format!("{} (added to {})", self.label, unit.tick(origin, step, reach)).trim().into();
            reach = self.high - origin;
        }
        let values = (0..10).map(|at| (first + f64::from(at)) * step).filter(|&value| value <= self.high + step * 1e-9);
        let tick = |value| Tick { at: self.place(value), text: unit.tick(value - origin, step, reach) };
        let ticks = values.map(tick).collect();
        self.with(ticks)
    }

    fn dated(self) -> Self {
        let span = self.high - self.low;
        let format = [(150.0 * DAY, "%b %Y"), (4.0 * DAY, "%-d %b %Y")].into_iter().find(|(least, _)| span >= *least);
        let text = |at: f64| instant(self.low + span * at / 100.0, format.map_or("%-d %b %R", |format| format.1));
        let ticks = [10.0, 50.0, 90.0].map(|at| Tick { at, text: text(at) }).into();
        self.with(ticks)
    }

    fn with(self, ticks: Vec<Tick>) -> Self {
        Self { widest: ticks.iter().map(|tick| tick.text.chars().count()).max().unwrap_or(0), ticks, ..self }
    }

    /// The same axis with few enough ticks to lie side by side.
    pub fn thinned(self) -> Self {
        let every = (self.ticks.len() * self.widest).div_ceil(ROOM_FOR_TICKS).max(1);
        Self { ticks: self.ticks.into_iter().step_by(every).collect(), ..self }
    }

    pub fn holds(&self, value: f64) -> bool {
        (self.low..=self.high).contains(&value)
    }

    pub fn ends(&self) -> [f64; 2] {
        [self.low, self.high]
    }

    /// The first tick and the last, which after [`Self::around`] are at the ends.
    pub fn end_ticks(&self) -> [String; 2] {
        [self.ticks.first(), self.ticks.last()].map(|tick| tick.map(|tick| tick.text.clone()).unwrap_or_default())
    }

    pub fn place(&self, value: f64) -> f64 {
        percent((value - self.low) / (self.high - self.low))
    }
}

/// A share of a length, to a tenth of a pixel or so.
pub fn percent(share: f64) -> f64 {
    if share.is_nan() { 0.0 } else { (share.clamp(0.0, 1.0) * 1e4).round() / 100.0 }
}

/// The least and greatest finite values, moved apart if rounding is all that lies between them.
fn range(values: impl IntoIterator<Item = f64>) -> (f64, f64) {
    let finite = values.into_iter().filter(|value| value.is_finite());
    let (low, high) = finite.fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)));
    let slack = if low == 0.0 { 1.0 } else { low.abs() / 10.0 };
    match high - low {
        _ if low > high => (0.0, 1.0),
        span if span > high.abs() * 1e-13 => (low, high),
        _ => (low - slack, high + slack),
    }
}

/// One, two or five times a power of ten, such that a span has three to six of them.
fn round_step(span: f64, unit: Unit) -> f64 {
    let least = (span / 6.0).max(if unit == Unit::Whole { 1.0 } else { 0.0 });
    let power = 10f64.powi(least.log10().floor() as i32);
    [1.0, 2.0, 5.0].into_iter().find(|factor| factor * power >= least).unwrap_or(10.0) * power
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ticks(unit: Unit, values: [f64; 2]) -> String {
        Axis::around("", unit, values).ticks.into_iter().map(|tick| tick.text).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn ticks_are_round_and_differ_at_any_scale() {
        assert_eq!(ticks(Unit::Share, [0.0, 1.0]), "0% 20% 40% 60% 80% 100%");
        assert_eq!(ticks(Unit::Plain, [-0.13, 0.3]), "−0.2 −0.1 0 0.1 0.2 0.3");
        assert_eq!(ticks(Unit::Plain, [12e3, 71e3]), "10k 20k 30k 40k 50k 60k 70k 80k");
        assert_eq!(ticks(Unit::Whole, [1.0, 3.0]), "1 2 3");
        assert_eq!(ticks(Unit::Plain, [5.0, 5.0]), "4.4 4.6 4.8 5.0 5.2 5.4 5.6");
        assert_eq!(ticks(Unit::Plain, [0.0, 3e-9]), "0 5.0e-10 1.0e-9 1.5e-9 2.0e-9 2.5e-9 3.0e-9");
        assert_eq!(ticks(Unit::Plain, [1.7e12, 1.7e12 + 99.0]), "0 20 40 60 80 100");
        assert_eq!(Axis::over("", Unit::Plain, [1.7e12, 1.7e12 + 99.0]).label, "(added to 1,700,000,000,000)");
        assert!(!ticks(Unit::Plain, [f64::NAN, f64::INFINITY]).contains("NaN"));
    }

    #[test]
    fn values_keep_three_digits() {
        let shown = [0.0, 0.41236, -12.345, 12345.6, 1.5e-7, f64::NAN].map(|value| Unit::Plain.show(value));
        assert_eq!(shown, ["0", "0.412", "−12.3", "12,346", "1.50e−7", "undefined"]);
        assert_eq!([0.8764, 0.00012].map(|value| Unit::Share.show(value)), ["87.6%", "0.0120%"]);
    }
}
