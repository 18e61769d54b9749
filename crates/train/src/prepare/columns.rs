//! The input columns: their logical types, and the parameters that name them.

use std::sync::Arc;

use lodgepole_data::{Context, Source, infer_input};
use lodgepole_model::{
    Column, DatePart, Derived, FeatureId, Input, InputKind, Kind, Model, Schema, Table, Values, check_zone,
};

use super::apart;
use crate::error::{Result, unusable};
use crate::grow::Constraints;
use crate::params::ColumnRef;
use crate::{Params, Seat, TrainError};

/// A model holds every level, and more than this are more likely to be identifiers.
const MOST_LEVELS: usize = 1 << 24;

/// A column's position, which must exist.
fn position(parameter: &'static str, column: &ColumnRef, names: &[Option<String>]) -> Result<usize> {
    let found = match column {
        ColumnRef::Position(position) => Some(*position),
        // A flag gives a position as text.
        ColumnRef::Name(name) => names.iter().position(|known| known.as_ref() == Some(name)).or(name.parse().ok()),
    };
    let problem = || format!("names the column {column}, which is not one of the {} features", names.len());
    found.filter(|&at| at < names.len()).ok_or_else(|| unusable(parameter, problem()))
}

/// Every participant's items, put in the order of their columns.
fn in_column_order<T: serde::Serialize + serde::de::DeserializeOwned>(
    held: &[usize],
    items: Vec<T>,
    context: Context,
) -> Result<Vec<T>> {
    let shares = context.grid.across_columns.gather(held.iter().copied().zip(items).collect::<Vec<_>>())?;
    let mut all: Vec<_> = shares.into_iter().flatten().collect();
    all.sort_by_key(|(position, _)| *position);
    if all.is_empty() {
        return Err(TrainError::Input("there are no features: give at least one column besides the target".into()));
    }
    if all.iter().enumerate().any(|(at, (position, _))| at != *position) {
        return Err(TrainError::Input("the participants' columns overlap or leave a gap: give each to one".into()));
    }
    Ok(all.into_iter().map(|(_, item)| item).collect())
}

/// The logical types of all columns, given those at the `held` positions. A model to continue from fixes the
/// types, and its categories gain the new levels.
pub(super) fn schema(
    columns: &[Column],
    held: &[usize],
    params: &Params,
    init: Option<&Model>,
    context: Context,
) -> Result<Schema> {
    let names = in_column_order(held, columns.iter().map(|column| column.name.clone()).collect(), context)?;
    let listed =
        params.categorical_features.iter().flatten().map(|column| position("categorical_features", column, &names));
    let listed = listed.collect::<Result<rustc_hash::FxHashSet<_>>>()?;
    let known = init.map(|init| &init.schema.inputs);
    if known.is_some_and(|known| known.len() != names.len()) {
        return Err(TrainError::Input("the model to continue from has other columns: give it the same ones".into()));
    }
    let inputs = apart(columns.iter().zip(held), context, |(column, &at), context| {
        let known = known.map(|known| &known[at]);
        let categorical = listed.contains(&at) || known.is_some_and(|known| !known.kind.levels().is_empty());
        let mut kind = infer_input(column, categorical, context)?;
        if kind.levels().len() > MOST_LEVELS {
            let (name, count) =
                (column.name.as_ref().map_or(at.to_string(), |name| format!("{name:?}")), kind.levels().len());
            return Err(TrainError::Input(format!(
                "column {name} has {count} levels, and the limit is {MOST_LEVELS}: group them, or leave it out"
            )));
        }
        if let InputKind::Instant { zone } = &mut kind {
            if listed.contains(&at) {
                return Err(unusable(
                    "categorical_features",
                    format!("names column {at}, which holds dates: give it as text"),
                ));
            }
            zone.take_if(|zone| matches!(zone.as_str(), "UTC" | "Etc/UTC" | "+00:00"));
            zone.as_deref().map(check_zone).transpose()?;
        }
        let mut input = known.cloned().unwrap_or(Input { name: column.name.clone(), kind: kind.clone() });
        if let (Some(_), InputKind::Category { levels }) = (known, &mut input.kind) {
            levels.extend_from_slice(kind.levels());
            levels.sort_unstable();
            levels.dedup();
        }
        Ok(input)
    })?;
    Ok(Schema { origin: None, inputs: in_column_order(held, inputs, context)? })
}

/// The inputs that a participant holds or mirrors, in the order of its table.
pub(super) fn held_inputs(seat: &Seat, schema: &Schema) -> Result<Schema> {
    let inputs = seat.columns.iter().chain(&seat.mirrored).map(|&at| schema.inputs.get(at).cloned());
    let absent = || TrainError::Input("a mirrored column is not in the table".into());
    Ok(Schema { origin: None, inputs: inputs.collect::<Option<_>>().ok_or_else(absent)? })
}

/// The cells of the input columns, each where it is held.
pub(super) struct Inputs<'a> {
    held: Vec<usize>,
    /// Those that are held only to divide rows by.
    mirrored: Vec<usize>,
    /// One for each of the schema's inputs. Those that are held elsewhere are empty until they are fetched.
    pub values: Vec<Arc<dyn Values + 'a>>,
}

impl<'a> Inputs<'a> {
    pub fn bind(table: &Table<'a>, seat: &Seat, schema: &Schema) -> Result<Self> {
        let positions = || seat.columns.iter().chain(&seat.mirrored).copied();
        // Whether a packed file's bins will do has been checked already.
        let bound = held_inputs(seat, schema)?.bind_binned(table, |_, _| true)?;
        let mut values = vec![Arc::new(Vec::<f64>::new()) as Arc<dyn Values>; schema.inputs.len()];
        positions().zip(bound).for_each(|(at, bound)| values[at] = bound);
        Ok(Self { held: seat.columns.clone(), mirrored: seat.mirrored.clone(), values })
    }

    pub fn holds(&self, column: FeatureId) -> bool {
        self.held.contains(&column.index())
    }

    /// The held columns as features.
    pub fn sources(&self, schema: &Schema) -> impl Iterator<Item = Source<'a>> {
        let columns = self.held.iter().map(|&at| (at, false)).chain(self.mirrored.iter().map(|&at| (at, true)));
        columns.map(|(at, is_mirror)| {
            let levels = Some(schema.inputs[at].kind.levels().len() as u32).filter(|&levels| levels > 0);
            Source { feature: FeatureId(at as u32), values: Arc::clone(&self.values[at]), levels, is_mirror }
        })
    }

    /// Copies the wanted columns from those who hold them.
    pub fn fetch(&mut self, wanted: impl Fn(usize) -> bool, context: Context) -> Result<()> {
        if !context.grid.across_columns.is_solo() {
            let cells =
                |at: usize| Column { name: None, kind: Kind::Number, values: Arc::clone(&self.values[at]) }.to_vec();
            let ours: Vec<_> = self.held.iter().filter(|&&at| wanted(at)).map(|&at| (at, cells(at))).collect();
            for (at, cells) in context.grid.across_columns.gather(ours)?.into_iter().flatten() {
                self.values[at] = Arc::new(cells);
            }
        }
        Ok(())
    }

    /// All the columns as a table again, once they are fetched.
    pub fn table(&self, schema: &Schema) -> Result<Table<'a>> {
        let column = |(input, values): (&Input, &Arc<dyn Values + 'a>)| {
            let kind = match &input.kind {
                InputKind::Number => Kind::Number,
                InputKind::Category { levels } => Kind::Text(levels.as_slice().into()),
                InputKind::Instant { zone } => Kind::Instant { zone: zone.clone() },
            };
            Column { name: input.name.clone(), kind, values: Arc::clone(values) }
        };
        Ok(Table::new(schema.inputs.iter().zip(&self.values).map(column).collect())?)
    }
}

fn names(schema: &Schema) -> Vec<Option<String>> {
    schema.inputs.iter().map(|input| input.name.clone()).collect()
}

/// Each input column's monotone direction, or nothing if none has one.
pub(super) fn directions(schema: &Schema, params: &Params, classes: usize) -> Result<Vec<i8>> {
    const NAME: &str = "monotone_constraints";
    let (given, names) = (params.monotone_constraints.as_deref().unwrap_or_default(), names(schema));
    if matches!(given, [(ColumnRef::Position(_), _), ..]) && given.len() != names.len() {
        return Err(unusable(
            NAME,
            format!(
                "has {} values: give one for each of the {} features, or name the columns",
                given.len(),
                names.len()
            ),
        ));
    }
    let mut directions = vec![0; names.len()];
    for (column, direction) in given {
        let at = position(NAME, column, &names)?;
        if *direction != 0 && !schema.inputs[at].kind.levels().is_empty() {
            return Err(unusable(NAME, format!("names the category {column}, which has no order: give it as numbers")));
        }
        if *direction != 0 && classes > 2 {
            return Err(unusable(
                NAME,
                "has no meaning for more than two classes, whose probabilities cannot all rise",
            ));
        }
        directions[at] = *direction;
    }
    Ok(if directions.iter().all(|&direction| direction == 0) { Vec::new() } else { directions })
}

/// The parts of each date column. One with a monotone direction has none, as they would break it.
pub(super) fn date_parts(schema: &Schema, directions: &[i8]) -> Vec<Derived> {
    let is_free = |at: u32| directions.get(at as usize).is_none_or(|&direction| direction == 0);
    let dates =
        (0..).zip(&schema.inputs).filter(|(at, input)| matches!(input.kind, InputKind::Instant { .. }) && is_free(*at));
    let parts = [DatePart::Month, DatePart::Day, DatePart::Weekday, DatePart::Hour];
    dates.flat_map(|(at, _)| parts.map(|part| Derived::Date(FeatureId(at), part))).collect()
}

/// The constraints on every feature. A derived one is in the interaction sets that hold all of its columns.
pub(super) fn constraints(
    schema: &Schema,
    derived: &[Derived],
    directions: Vec<i8>,
    params: &Params,
) -> Result<Constraints> {
    let Some(given) = params.interaction_constraints.as_ref().filter(|sets| !sets.is_empty()) else {
        return Ok(Constraints { directions, ..Constraints::default() });
    };
    let (names, mut sets) = (names(schema), vec![Vec::new(); schema.inputs.len()]);
    for (set, columns) in given.iter().enumerate() {
        for column in columns {
            sets[position("interaction_constraints", column, &names)?].push(set);
        }
    }
    sets.iter_mut().zip(given.len()..).filter(|(sets, _)| sets.is_empty()).for_each(|(sets, own)| sets.push(own));
    for derived in derived {
        let mut shared: Vec<usize> =
            derived.sources().take(1).flat_map(|column| sets[column.index()].clone()).collect();
        shared.retain(|set| derived.sources().all(|column| sets[column.index()].contains(set)));
        sets.extend(vec![shared; derived.features()]);
    }
    Ok(Constraints { directions, sets, ..Constraints::default() })
}
