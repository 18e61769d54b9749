//! One query that DuckDB and SQLite both run.
//!
//! Steps that do not depend on each other share a stage, and each stage is a materialised table of the slots that
//! are still needed. Left to itself, an engine would paste a feature's expression into every split that tests it.

mod cells;
mod trees;

use std::collections::{BTreeMap, HashSet};

use lodgepole_model::{Classes, Objective};

use super::program::{Program, Reading, Slot, Spelling, Step};
use super::{Exported, join, wrapped};

const SPELLING: Spelling = Spelling {
    number,
    slot: "v{0}",
    floor: "floor({0})",
    exp: "exp({0})",
    or: "coalesce({0}, {1})",
    if_greater: "CASE WHEN {0} > {1} THEN {2} ELSE {3} END",
};

/// SQLite joins at most 64 tables.
const MOST_JOINS: usize = 60;

const HEAD: &str = "\
-- A model exported by Lodgepole, for DuckDB or SQLite. It reads the table or view named input, and returns each row
-- in order: its number, its own columns, and its predictions. NULL is missing. A date is a date, a timestamp, ISO 8601
-- text or seconds since 1970, and is in UTC unless it has an offset.
WITH lodgepole_input AS MATERIALIZED (SELECT row_number() OVER () AS lodgepole_row, * FROM input)";

pub(super) fn write(program: &Program) -> Exported<String> {
    let mut query = Query::default();
    let used: HashSet<Slot> = program.steps.iter().flat_map(|(_, step)| step.needs()).collect();
    let mut folded = HashSet::new();
    for (slot, input) in program.inputs.iter().enumerate() {
        if !folded.insert(input.name.to_ascii_lowercase()) || input.name.eq_ignore_ascii_case("lodgepole_row") {
            return Err(format!("SQL ignores case, and cannot tell column {:?} from another: rename it", input.name));
        }
        if used.contains(&slot) {
            query.read(slot, &identifier(&input.name)?, &input.reading)?;
        }
    }
    program.steps.iter().for_each(|(slot, step)| query.step(*slot, step));
    let results: Vec<_> = program.predictions.iter().chain(&program.labels).map(|slot| format!("v{slot}")).collect();
    let last = query.stages.len();
    results.iter().for_each(|name| query.need(name, last));
    Ok(format!(
        "{HEAD},\n{}\nSELECT lodgepole_input.*,\n    {}\nFROM lodgepole_input JOIN lodgepole_{} AS found ON \
         found.lodgepole_row = lodgepole_input.lodgepole_row\nORDER BY lodgepole_input.lodgepole_row\n",
        join(query.tables.iter().cloned().chain((0..last).map(|at| query.stage(at))), ",\n"),
        join(outputs(program)?, ",\n    "),
        last - 1,
    ))
}

#[derive(Default)]
struct Stage {
    columns: Vec<String>,
    joins: Vec<String>,
}

#[derive(Default)]
struct Query {
    tables: Vec<String>,
    stages: Vec<Stage>,
    /// For each value by name, the stage that makes it and the last one that reads it.
    lives: BTreeMap<String, [usize; 2]>,
}

impl Query {
    fn need(&mut self, name: &str, stage: usize) {
        self.lives.entry(name.into()).and_modify(|life| life[1] = life[1].max(stage));
    }

    /// Adds named values, and the join that they come from if any, to the first stage that has what they need.
    fn add(&mut self, needs: &[String], values: Vec<(String, String)>, joined: Option<String>) {
        let mut at = needs.iter().filter_map(|name| self.lives.get(name)).map(|life| life[0] + 1).max().unwrap_or(0);
        while joined.is_some() && self.stages.get(at).is_some_and(|stage| stage.joins.len() == MOST_JOINS) {
            at += 1;
        }
        self.stages.resize_with(self.stages.len().max(at + 1), Stage::default);
        needs.iter().for_each(|name| self.need(name, at));
        self.stages[at].joins.extend(joined);
        for (name, value) in values {
            self.stages[at].columns.push(format!("{value} AS {name}"));
            self.lives.insert(name, [at, at]);
        }
    }

    fn read(&mut self, slot: Slot, column: &str, reading: &Reading) -> Exported<()> {
        // Unless it is qualified, SQLite takes a quoted name that the table lacks for a string.
        let (cell, text, value) = (format!("lodgepole_input.{column}"), format!("t{slot}"), format!("v{slot}"));
        if !matches!(reading, Reading::Number) {
            self.add(&[], vec![(text.clone(), format!("CAST({cell} AS TEXT)"))], None);
        }
        match reading {
            Reading::Number => self.add(&[], vec![(value, cells::number(&cell))], None),
            Reading::Instant => self.add(std::slice::from_ref(&text), vec![(value, cells::seconds(&text))], None),
            Reading::Level(levels) => {
                let rows = levels.iter().map(|(level, position)| Ok(format!("({}, {position}e0)", string(level)?)));
                self.look_up(text, slot, rows.collect::<Exported<_>>()?, vec!["NULL".into()]);
            }
        }
        Ok(())
    }

    fn step(&mut self, slot: Slot, step: &Step) {
        let value = match step {
            Step::Compute(expr) => expr.spell(&SPELLING),
            Step::Trees { base, trees } => trees::sum(*base, trees),
            Step::Table { key, keys, numbers } => {
                let cells = |at: usize| numbers.iter().map(move |column| number(column[at].into()));
                let rows = keys.iter().enumerate().map(|(at, key)| format!("({key}e0, {})", join(cells(at), ", ")));
                return self.look_up(format!("v{key}"), slot, rows.collect(), cells(keys.len()).collect());
            }
        };
        let needs: HashSet<_> = step.needs().into_iter().collect();
        let needs: Vec<_> = needs.iter().map(|slot| format!("v{slot}")).collect();
        self.add(&needs, vec![(format!("v{slot}"), value)], None);
    }

    /// Fills the slots from `first` on with the rest of the row that starts with the key, or else with `others`.
    fn look_up(&mut self, key: String, first: Slot, rows: Vec<String>, others: Vec<String>) {
        let (table, slots) = (format!("lodgepole_table_{first}"), first..first + others.len());
        let found = |slot, other| if rows.is_empty() { other } else { format!("coalesce({table}.n{slot}, {other})") };
        let values = slots.clone().zip(others).map(|(slot, other)| (format!("v{slot}"), found(slot, other))).collect();
        let joined = (!rows.is_empty()).then(|| {
            let columns = join(slots.map(|slot| format!("n{slot}")), ", ");
            self.tables.push(format!("{table}(k, {columns}) AS MATERIALIZED (VALUES\n    {})", wrapped(rows)));
            format!("\nLEFT JOIN {table} ON {table}.k = {key}")
        });
        self.add(&[key], values, joined);
    }

    fn stage(&self, at: usize) -> String {
        let carried =
            self.lives.iter().filter(|(_, [made, read])| *made < at && at < *read).map(|(name, _)| name.clone());
        let carried = wrapped(std::iter::once("lodgepole_row".to_owned()).chain(carried));
        let source = at.checked_sub(1).map_or("input".to_owned(), |before| before.to_string());
        let Stage { columns, joins } = &self.stages[at];
        let columns = join(std::iter::once(&carried).chain(columns), ",\n    ");
        format!("lodgepole_{at} AS MATERIALIZED (SELECT\n    {columns}\nFROM lodgepole_{source}{})", joins.concat())
    }
}

/// The columns of results: any labels, and then the numbers.
fn outputs(program: &Program) -> Exported<Vec<String>> {
    let (model, mut columns) = (program.model, Vec::new());
    let suffix = |at: usize| match &model.targets[..] {
        [_] => String::new(),
        targets => format!("_{}", targets[at].name.clone().unwrap_or_else(|| at.to_string())),
    };
    for ((at, slot), classes) in program.labels.iter().enumerate().zip(model.targets.iter().flat_map(|t| &t.classes)) {
        let literal = |name: String| if matches!(classes, Classes::Text(_)) { string(&name) } else { Ok(name) };
        let cases =
            classes.names().into_iter().zip(0..).map(|(name, at)| Ok(format!("WHEN {at} THEN {}", literal(name)?)));
        let name = identifier(&format!("prediction{}", suffix(at)))?;
        columns.push(format!("CASE found.v{slot} {} END AS {name}", cases.collect::<Exported<Vec<_>>>()?.join(" ")));
    }
    let (each, classes) = (program.predictions.len() / model.targets.len(), model.classes().map(Classes::names));
    for (at, slot) in program.predictions.iter().enumerate() {
        let name = match (&classes, &model.objective) {
            (Some(classes), _) if each > 1 => format!("probability_{}", classes[at]),
            (Some(_), _) => format!("probability{}", suffix(at)),
            _ if each == 1 => format!("prediction{}", suffix(at)),
            (_, Objective::Quantile(quantiles)) => format!("prediction{}_q{}", suffix(at / each), quantiles[at % each]),
            _ => format!("prediction_{at}"),
        };
        columns.push(format!("found.v{slot} AS {}", identifier(&name)?));
    }
    Ok(columns)
}

/// With an exponent, since DuckDB reads other literals as decimals.
fn number(number: f64) -> String {
    if number.is_nan() { "NULL".into() } else { format!("{number:e}") }
}

fn quoted(text: &str, quote: &str) -> Exported<String> {
    match text.contains('\0') {
        true => Err(format!("{text:?} has a NUL character, which would end the query")),
        false => Ok(format!("{quote}{}{quote}", text.replace(quote, &quote.repeat(2)))),
    }
}

fn string(text: &str) -> Exported<String> {
    quoted(text, "'")
}

fn identifier(name: &str) -> Exported<String> {
    if name.is_empty() { Err("a column's name is empty: rename it".into()) } else { quoted(name, "\"") }
}
