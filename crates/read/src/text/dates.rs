//! Dates, times and durations as people write them.

use chrono::NaiveDate;

use crate::seconds;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

/// A date or a time.
pub struct Instant {
    pub seconds: f64,
    /// Seconds east of UTC, if the cell says.
    pub offset: Option<i64>,
}

/// The text that is left to parse.
struct Cursor<'a>(&'a str);

impl<'a> Cursor<'a> {
    fn run(&mut self, belongs: fn(&u8) -> bool) -> &'a str {
        let (run, rest) = self.0.split_at(self.0.bytes().take_while(belongs).count());
        self.0 = rest;
        run
    }

    fn digits(&mut self) -> &'a str {
        self.run(u8::is_ascii_digit)
    }

    fn eat(&mut self, word: &str) -> bool {
        let found = self.0.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
        self.0 = &self.0[if found { word.len() } else { 0 }..];
        found
    }

    /// One of a date's three parts, and the marks after it.
    fn part(&mut self) -> (&'a str, &'a str) {
        let digits = self.digits();
        let part = if digits.is_empty() { self.run(u8::is_ascii_alphabetic) } else { digits };
        (part, self.run(|byte| b"-/., ".contains(byte)))
    }

    fn date(&mut self, day_first: bool) -> Option<NaiveDate> {
        let ((first, mark), (second, next_mark), third) = (self.part(), self.part(), self.digits());
        let (year, month, day) = if let Some(month) = month(first) {
            (third, month, second)
        } else if let Some(month) = month(second) {
            if first.len() == 4 { (first, month, third) } else { (third, month, first) }
        } else if mark != next_mark || !["-", "/", "."].contains(&mark) {
            return None;
        } else if first.len() == 4 {
            (first, small(second)?, third)
        } else if third.len() == 2 && mark != "/" && first.len() + second.len() < 4 {
            // More likely a version or a part number.
            return None;
        } else if day_first {
            (third, small(second)?, first)
        } else {
            (third, small(first)?, second)
        };
        let year = match (year.len(), year.parse().ok()?) {
            (4, year) => year,
            (2, year @ ..69) => 2000 + year,
            (2, year) => 1900 + year,
            _ => return None,
        };
        NaiveDate::from_ymd_opt(year, month, small(day)?)
    }

    /// Whole seconds and nanoseconds since midnight.
    fn clock(&mut self) -> Option<(i64, u32)> {
        let mut hour = small(self.digits())?;
        let mut sixtieths =
            || self.eat(":").then(|| Some(self.digits()).filter(|digits| digits.len() == 2).and_then(small));
        let (minute, second) = (sixtieths()??, sixtieths());
        let mut nanoseconds = 0;
        if second.is_some() && (self.eat(".") || self.eat(",")) {
            let digits = self.digits().bytes().chain(std::iter::repeat(b'0')).take(9);
            nanoseconds = digits.fold(0, |sum, digit| sum * 10 + u32::from(digit - b'0'));
        }
        self.0 = self.0.trim_start();
        if let Some(half) = ["am", "pm"].iter().position(|half| self.eat(half)) {
            hour = (1..=12).contains(&hour).then_some(hour % 12 + 12 * half as u32)?;
        }
        let second = second.unwrap_or(Some(0))?;
        (hour < 24 && minute < 60 && second < 60).then_some(((hour * 3600 + minute * 60 + second).into(), nanoseconds))
    }

    fn offset(&mut self) -> Option<i64> {
        self.0 = self.0.trim_start();
        if ["Z", "UTC", "GMT"].iter().any(|name| self.eat(name)) && self.0.is_empty() {
            return Some(0);
        }
        let sign = if self.eat("-") { -1 } else { self.eat("+").then_some(1)? };
        let (hours, minutes) = self.digits().split_at_checked(2)?;
        let minutes = if minutes.is_empty() && self.eat(":") { self.digits() } else { minutes };
        let (hours, minutes) = (small(hours)?, if minutes.is_empty() { 0 } else { small(minutes)? });
        (hours < 24 && minutes < 60 && self.0.is_empty()).then_some(sign * i64::from(hours * 3600 + minutes * 60))
    }
}

fn small(digits: &str) -> Option<u32> {
    digits.parse().ok().filter(|_| digits.len() <= 2)
}

fn month(word: &str) -> Option<u32> {
    let begins =
        |name: &&str| word.len() >= 3 && name.get(..word.len()).is_some_and(|it| it.eq_ignore_ascii_case(word));
    MONTHS.iter().position(begins).map(|month| month as u32 + 1)
}

/// A date, perhaps with a time and an offset. `day_first` matters only if the year is last and the month is digits.
pub fn instant(cell: &str, day_first: bool) -> Option<Instant> {
    let mut cursor = Cursor(cell);
    let midnight = cursor.date(day_first)?.and_hms_opt(0, 0, 0)?.and_utc().timestamp();
    let timed = ["T", ", ", " "].iter().any(|mark| cursor.eat(mark));
    let (clock, nanoseconds) = if timed { cursor.clock()? } else { (0, 0) };
    let offset = if cursor.0.is_empty() { None } else { Some(cursor.offset().filter(|_| timed)?) };
    Some(Instant { seconds: seconds(midnight + clock - offset.unwrap_or(0), nanoseconds), offset })
}

/// The first and last numbers of a date that has two digits in each part.
pub fn two_digit_ends(cell: &str) -> Option<[u32; 2]> {
    let mut cursor = Cursor(cell);
    let first = Some(cursor.part().0).filter(|first| first.len() == 2)?;
    let ((middle, _), last) = (cursor.part(), cursor.digits());
    (middle.len() == 2 && last.len() == 2).then_some([small(first)?, small(last)?])
}

pub fn is_date(cell: &str) -> bool {
    instant(cell, true).or_else(|| instant(cell, false)).is_some()
}

/// The seconds in a time of day such as `09:30:00`, or in a pandas duration such as `-1 days +23:00:00`.
pub fn duration(cell: &str) -> Option<f64> {
    let (days, clock) = match cell.split_once(" days") {
        Some((days, clock)) => (days.parse::<i32>().ok()?, clock.trim_start_matches([' ', '+'])),
        // Italian and Finnish systems write a time of day as 18.00.00.
        None if matches!(cell.as_bytes(), [_, _, b'.', _, _, b'.', _, _]) => return duration(&cell.replace('.', ":")),
        // With one colon it could be hours and minutes, minutes and seconds, or a score.
        None => (0, Some(cell).filter(|cell| cell.matches(':').count() == 2)?),
    };
    let mut cursor = Cursor(clock);
    let (whole, nanoseconds) = if clock.is_empty() { (0, 0) } else { cursor.clock()? };
    cursor.0.is_empty().then(|| seconds(i64::from(days) * 86_400 + whole, nanoseconds))
}

/// An offset as Arrow names it.
pub fn zone(offset: i64) -> String {
    let (sign, minutes) = (if offset < 0 { '-' } else { '+' }, offset.abs() / 60);
    if offset == 0 { "UTC".into() } else { format!("{sign}{:02}:{:02}", minutes / 60, minutes % 60) }
}
