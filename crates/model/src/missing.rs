//! The usual spellings of a missing cell, which readers of text and exported models share.

const ANYWHERE: [&str; 9] = ["NA", "N/A", "NaN", "null", "?", "#N/A", "<NA>", "NaT", "\\N"];

/// Those that mean missing among numbers, dates and booleans, in any case.
pub fn among_values() -> impl Iterator<Item = &'static str> {
    ANYWHERE.into_iter().chain(["None", "-", "--", "\u{2013}", "\u{2014}", ".", "n.a.", "-nan"])
}

/// Those that may mean missing among words, in this case only: "Nan" is a name and "Na" is sodium.
pub fn among_words() -> impl Iterator<Item = &'static str> {
    ANYWHERE.into_iter().chain(["n/a", "nan", "NULL"])
}
