//! Instants and their parts. Zones come from the bundled database alone, so that every machine agrees.

use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::{TimeZone, TimeZoneDatabase};
use jiff::{Timestamp, civil};

use crate::{BindError, DatePart, InputKind};

/// Checks that a zone is an IANA name, such as `Europe/Paris`, or an offset, such as `+01:00`.
pub fn check_zone(zone: &str) -> Result<(), BindError> {
    find_zone(zone).map(drop).ok_or_else(|| BindError::Zone(zone.to_owned()))
}

/// The zone with this name or offset, from the bundled database.
pub fn find_zone(zone: &str) -> Option<TimeZone> {
    let database = TimeZoneDatabase::bundled();
    let found = if zone.starts_with(['+', '-']) {
        DateTimeParser::new().parse_time_zone_with(&database, zone)
    } else {
        database.get(zone)
    };
    found.ok().filter(|zone| !zone.is_unknown())
}

/// The seconds since 1970 of an ISO 8601 date or time, which is in UTC unless it has an offset.
pub(crate) fn parse_instant(text: &str) -> Option<f64> {
    let text = text.trim();
    let in_utc = || TimeZone::UTC.to_timestamp(text.parse::<civil::DateTime>().ok()?).ok();
    let instant = text.parse::<Timestamp>().ok().or_else(in_utc)?;
    Some(instant.as_second() as f64 + f64::from(instant.subsec_nanosecond()) / 1e9)
}

impl DatePart {
    /// What finds this part of an input's instants.
    pub(crate) fn reader(self, input: &InputKind) -> PartReader {
        let zone =
            if let InputKind::Instant { zone: Some(zone) } = input { find_zone(zone) } else { Some(TimeZone::UTC) };
        PartReader { part: self, zone }
    }

    fn of(self, seconds: f64, zone: &TimeZone) -> f64 {
        let whole = seconds.floor();
        let Some(instant) = Timestamp::from_second(whole as i64).ok().filter(|_| !seconds.is_nan()) else {
            return f64::NAN;
        };
        let local = zone.to_datetime(instant);
        match self {
            Self::Month => local.month().into(),
            Self::Day => local.day().into(),
            Self::Weekday => local.weekday().to_monday_zero_offset().into(),
            Self::Hour => {
                let minutes = f64::from(local.hour()) * 60.0 + f64::from(local.minute());
                (minutes * 60.0 + f64::from(local.second()) + (seconds - whole)) / 3600.0
            }
        }
    }
}

/// A part of a date, with the rules of its zone if that exists.
pub(crate) struct PartReader {
    part: DatePart,
    zone: Option<TimeZone>,
}

impl PartReader {
    /// The part of an instant, or NaN if that is missing or beyond the years ±9999.
    pub fn of(&self, seconds: f64) -> f64 {
        self.zone.as_ref().map_or(f64::NAN, |zone| self.part.of(seconds, zone))
    }
}
