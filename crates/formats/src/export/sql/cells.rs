//! Reading cells in the words that DuckDB and SQLite share.

use crate::export::{join, missing_words};

/// A cell as a double. DuckDB orders NaN above every number, where a model takes it as missing.
pub(super) fn number(cell: &str) -> String {
    // SQLite casts any word to 0, and keeps a CSV file's booleans as words.
    let (word, missing) = (format!("lower(CAST({cell} AS TEXT))"), missing_words().map(|word| format!("'{word}'")));
    let (missing, truths) = (join(missing, ","), "WHEN 'true' THEN 1 WHEN 'false' THEN 0");
    format!("CASE WHEN {word} IN ({missing}) THEN NULL ELSE CASE {word} {truths} ELSE CAST({cell} AS DOUBLE) END END")
}

/// The seconds since 1970 in a cell's text. The engines share no date function, but both print dates as ISO 8601.
pub(super) fn seconds(text: &str) -> String {
    // The leading zero makes a field that is absent 0.
    let field =
        |text: &str, start: u32, length: &str| format!("CAST('0' || substr({text}, {start}, {length}) AS DOUBLE)");
    let [month, day, hour, minute] = [6, 9, 12, 15].map(|start| field(text, start, "2"));
    // Years that start in March have their leap day last, and every five of their months have 153 days.
    let early = format!("floor((14 - {month}) / 12)");
    let year = format!("({} - {early})", field(text, 1, "4"));
    let days = format!(
        "{year} * 365 + floor({year} / 4) - floor({year} / 100) + floor({year} / 400) \
         + floor((({month} + 12 * {early} - 3) * 153 + 2) / 5) + {day} - 719469"
    );
    let zone = format!("ltrim(substr({text}, 17), ':.0123456789')");
    let second = field(&format!("substr({text}, 1, length({text}) - length({zone}))"), 18, "20");
    let [hours, minutes, seconds] =
        [2, 4, 6].map(|start| field(&format!("replace(trim({zone}), ':', '')"), start, "2"));
    let sign = format!("CASE WHEN trim({zone}) LIKE '-%' THEN -1 ELSE 1 END");
    format!(
        "CASE WHEN {text} = '' THEN NULL WHEN substr({text}, 5, 1) <> '-' THEN CAST({text} AS DOUBLE)\n        \
         ELSE ({days}) * 86400\n        + {hour} * 3600 + {minute} * 60\n        \
         - {sign} * ({hours} * 3600 + {minutes} * 60 + {seconds})\n        + {second} END"
    )
}
