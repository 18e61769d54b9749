//! The names of a LightGBM model's columns and levels.
//!
//! The file lists the levels of each pandas category in the columns' order, but not which columns those were. An
//! ordered category is a number to LightGBM, and a column of integers can be a category without being pandas'. So a
//! list is given to a column only if no other could have had it.

use std::collections::HashSet;

use lodgepole_model::level_text;
use serde_json::Value;

use super::{Fields, parameter};
use crate::import::Imported;
use crate::import::categories::Categories;

pub(super) fn of_columns(header: &Fields) -> Imported<Vec<Option<String>>> {
    let names: Vec<_> = header.words("feature_names").collect();
    if names.len().checked_sub(1) != Some(header.count("max_feature_idx")?) {
        return Err("it does not have a name for each column, so the file is damaged".into());
    }
    let made_up = names.iter().enumerate().all(|(at, name)| *name == format!("Column_{at}"));
    Ok(names.into_iter().map(|name| (!made_up).then(|| name.to_owned())).collect())
}

/// What the header says of a column's values.
struct Seen {
    is_category: bool,
    is_unused: bool,
    /// The fewest levels that it can have had, if its values could be codes.
    levels: Option<usize>,
}

impl Seen {
    /// Reads `none`, a range such as `[0:2.5]`, or codes such as `-1:2:0`.
    fn new(info: &str, declared: bool) -> Self {
        let values = info.trim_matches(['[', ']']).split(':').filter(|word| !matches!(*word, "none" | "-1"));
        let mut codes = values.map(|word| word.parse::<usize>().ok());
        let levels = codes.try_fold(0, |most, code| Some(code?.saturating_add(1).max(most)));
        let (is_range, is_unused) = (info.starts_with('['), info == "none");
        let levels = levels.filter(|_| !info.starts_with("[-"));
        Self { is_category: !is_range && (declared || !is_unused), is_unused, levels }
    }

    fn could_have(&self, names: &[String]) -> bool {
        self.levels.is_some_and(|levels| levels <= names.len())
    }
}

pub(super) fn of_levels(header: &Fields, trailer: &str) -> Imported<Categories> {
    let declared = parameter(trailer, "categorical_feature").unwrap_or_default().split(',');
    let declared: HashSet<usize> = declared.filter_map(|column| column.parse().ok()).collect();
    let seen = header.words("feature_infos").enumerate().map(|(at, info)| Seen::new(info, declared.contains(&at)));
    let (seen, lists): (Vec<_>, _) = (seen.collect(), lists(trailer)?);
    let all = || 0..seen.len();
    let mut categories: Categories = all().filter(|&at| seen[at].is_category).map(|at| (at, None)).collect();
    let columns: Vec<_> = match categories.len() == lists.len() {
        true if categories.keys().zip(&lists).all(|(&at, names)| seen[at].could_have(names)) => {
            categories.keys().copied().map(Some).collect()
        }
        _ => only_homes(&seen, &lists),
    };
    if columns.contains(&None) {
        // Any unused column may have been text, which must not stop a prediction.
        categories.extend(all().filter(|&at| seen[at].is_unused).map(|at| (at, None)));
    }
    categories.extend(columns.into_iter().zip(lists).filter_map(|(column, names)| Some((column?, Some(names)))));
    Ok(categories)
}

/// For each list, its column, if it has the same one whether the lists are placed as early or as late as they can be.
fn only_homes(seen: &[Seen], lists: &[Vec<String>]) -> Vec<Option<usize>> {
    // With fewer lists than categories, some categories were plain integers, and ordered ones are not looked for.
    let ordered = lists.len() >= seen.iter().filter(|column| column.is_category).count();
    let fits = |at: usize, names: &[String]| (ordered || seen[at].is_category) && seen[at].could_have(names);
    let (mut forwards, mut backwards) = (0..seen.len(), 0..seen.len());
    let mut homes: Vec<_> = lists.iter().map(|names| forwards.find(|&at| fits(at, names))).collect();
    for (home, names) in homes.iter_mut().zip(lists).rev() {
        let latest = backwards.rfind(|&at| fits(at, names));
        *home = home.filter(|&earliest| Some(earliest) == latest);
    }
    homes
}

fn lists(trailer: &str) -> Imported<Vec<Vec<String>>> {
    let Some(line) = trailer.lines().find_map(|line| line.strip_prefix("pandas_categorical:")) else {
        return Ok(Vec::new());
    };
    let lists: Option<Vec<Vec<Value>>> =
        serde_json::from_str(line).map_err(|error| format!("its category names are damaged ({error})"))?;
    let text = |level: Value| match level {
        Value::String(text) => text,
        Value::Number(number) => level_text(number.as_f64().unwrap_or(f64::NAN), number.as_i128()),
        other => other.to_string(),
    };
    Ok(lists.unwrap_or_default().into_iter().map(|levels| levels.into_iter().map(text).collect()).collect())
}
