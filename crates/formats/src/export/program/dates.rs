//! A date's parts by arithmetic alone, with its zone's history as a tree. No runtime's calendar or zones are needed.

use std::collections::HashMap;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use lodgepole_model::{Condition, DatePart, FeatureId, InputKind, Missing, Node, Split, Tree, find_zone};

use super::{Expr, Program, Slot, Step};
use crate::export::Exported;

const DAY: f64 = 86_400.0;

/// The days after which the calendar repeats, weekdays included.
const DAYS_IN_400_YEARS: f64 = 146_097.0;

/// The start of 2100. From then on every zone follows a yearly rule, and so repeats with the calendar.
const SETTLED: f64 = 4_102_444_800.0;

/// The days from 1 March of the year 0 to 1970. Years that start in March have their leap day last.
const DAYS_BEFORE_1970: f64 = 719_468.0;

/// What the parts of one column share.
#[derive(Clone)]
pub(super) struct Clock {
    /// Whole seconds since 1970, by the zone's clock.
    local: Expr,
    days: Expr,
    /// The day within a year that starts in March, once a part has needed it.
    day_of_year: Option<Expr>,
}

impl Program<'_> {
    pub(super) fn date_part(
        &mut self,
        column: FeatureId,
        part: DatePart,
        clocks: &mut HashMap<FeatureId, Clock>,
    ) -> Exported<Slot> {
        let mut clock = clocks.remove(&column).map_or_else(|| self.clock(column), Ok)?;
        let (seconds, days) = (Expr::Slot(column.index()), &clock.days);
        let value = match part {
            DatePart::Hour => (&clock.local - days * DAY + (&seconds - seconds.clone().floor())) / 3600.0,
            // 1970 began on a Thursday.
            DatePart::Weekday => remainder(days + 3.0, 7.0),
            DatePart::Month | DatePart::Day => {
                let day = &*clock.day_of_year.get_or_insert_with(|| self.day_of_year(days));
                // From March on, every five months have 153 days.
                let month = quotient(day * 5.0 + 2.0, 153.0);
                match part {
                    DatePart::Month => remainder(month + 2.0, 12.0) + 1.0,
                    _ => day - quotient(month * 153.0 + 2.0, 5.0) + 1.0,
                }
            }
        };
        clocks.insert(column, clock);
        Ok(self.compute(value))
    }

    fn clock(&mut self, column: FeatureId) -> Exported<Clock> {
        let zone = match &self.model.schema.inputs[column.index()].kind {
            InputKind::Instant { zone: Some(zone) } => find_zone(zone).ok_or_else(|| format!("{zone:?} is no zone"))?,
            _ => TimeZone::UTC,
        };
        // Later instants move back by whole cycles, and those beyond the years ±9999 become missing.
        let (cycle, end) = (DAYS_IN_400_YEARS * DAY, Timestamp::MAX.as_second() as f64 + 1.0);
        let cycles = (1..).map(|count| f64::from(count) * cycle).map(|shift| (SETTLED + shift, shift));
        let mut shifts = vec![(f64::NEG_INFINITY, f64::NAN), (Timestamp::MIN.as_second() as f64, 0.0)];
        shifts.extend(cycles.take_while(|(start, _)| *start < end).chain([(end, f64::NAN)]));
        let whole = self.compute(Expr::Slot(column.index()).floor());
        let shift = self.staircase(whole, &shifts);
        let universal = self.compute(Expr::Slot(whole) - shift);

        let changes = zone.following(Timestamp::MIN).map(|change| (change.timestamp(), change.offset()));
        let offsets = std::iter::once((Timestamp::MIN, zone.to_offset(Timestamp::MIN))).chain(changes);
        let offsets = offsets.map(|(start, offset)| (start.as_second() as f64, f64::from(offset.seconds())));
        let offsets: Vec<_> = offsets.take_while(|(start, _)| *start < SETTLED + cycle).collect();
        let offset = self.staircase(universal, &offsets);
        let local = self.keep(Expr::Slot(universal) + offset);
        Ok(Clock { days: self.keep(quotient(local.clone(), DAY)), local, day_of_year: None })
    }

    fn day_of_year(&mut self, days: &Expr) -> Expr {
        let day = self.keep(remainder(days + DAYS_BEFORE_1970, DAYS_IN_400_YEARS));
        let whole = |value: &Expr, divisor| quotient(value.clone(), divisor);
        let leap_days = whole(&day, 1460.0) - whole(&day, 36_524.0) + whole(&day, 146_096.0);
        let year = self.keep(quotient(&day - leap_days, 365.0));
        self.keep(day - (&year * 365.0 + whole(&year, 4.0) - whole(&year, 100.0)))
    }

    /// The value of the last stair that starts at or before a whole number, by a balanced tree.
    fn staircase(&mut self, slot: Slot, stairs: &[(f64, f64)]) -> Expr {
        if let [(_, only)] = stairs {
            return Expr::Number(*only);
        }
        let (mut parts, mut nodes) = (vec![stairs], Vec::new());
        while let Some(&part) = parts.get(nodes.len()) {
            let (low, high) = part.split_at(part.len() / 2);
            let split = (!low.is_empty()).then(|| {
                let (left, condition) = (parts.len() as u32, Condition::AtMost(high[0].0 - 1.0));
                parts.extend([low, high]);
                Split { feature: FeatureId(slot as u32), condition, missing: Missing::Left, left, gain: 0.0 }
            });
            nodes.push(Node { split, value: high[0].1, rows: 0, hessian: 0.0 });
        }
        Expr::Slot(self.push(Step::Trees { base: 0.0, trees: vec![Tree { nodes }] }))
    }
}

fn quotient(value: Expr, divisor: f64) -> Expr {
    (value / divisor).floor()
}

fn remainder(value: Expr, divisor: f64) -> Expr {
    &value - quotient(value.clone(), divisor) * divisor
}
