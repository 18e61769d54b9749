//! The kinds of value that parameters take, and how each is read from Python's values and from a flag's text.

use std::fmt;
use std::ops::{Bound, RangeBounds};

use lodgepole_model::Value;

use super::ClassWeight;

/// The type of a parameter's values, for generated signatures.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs, reason = "the variants are their types")]
pub enum Shape {
    Integer,
    Number,
    Text,
    /// One of these words.
    Words(&'static [&'static str]),
    /// A list of these.
    List(Box<Shape>),
    /// A map from names or labels to these.
    Map(Box<Shape>),
    /// Any of these.
    Either(Vec<Shape>),
}

/// A column, as the user names it.
#[derive(Clone, Debug, PartialEq)]
pub enum ColumnRef {
    /// By name.
    Name(String),
    /// By position among the features, from 0.
    Position(usize),
}

impl fmt::Display for ColumnRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => write!(f, "{name:?}"),
            Self::Position(position) => write!(f, "{position}"),
        }
    }
}

pub(super) trait Field {
    type Type;
    fn shape(&self) -> Shape;
    fn range(&self) -> String;
    fn parse(&self, value: &Value) -> Option<Self::Type>;
    fn value(&self, typed: &Self::Type) -> Value;
}

/// Implements [`Field`] from its four methods' bodies.
macro_rules! field {
    (
        $kind:ty => $type:ty, $this:ident, $shape:expr, $range:expr,
        |$value:ident| $parse:expr, |$typed:ident| $back:expr
    ) => {
        impl Field for $kind {
            type Type = $type;
            fn shape(&$this) -> Shape { $shape }
            fn range(&$this) -> String { $range.into() }
            fn parse(&$this, $value: &Value) -> Option<$type> { $parse }
            fn value(&$this, $typed: &$type) -> Value { $back }
        }
    };
}

fn integer(value: &Value) -> Option<i64> {
    match value {
        Value::Integer(integer) => Some(*integer),
        Value::Text(text) => text.trim().parse().ok(),
        _ => None,
    }
}

fn text(value: &Value) -> Option<&str> {
    if let Value::Text(text) = value { Some(text) } else { None }
}

/// The entries of a map, or of text such as `a=1,b=2`.
fn entries(value: &Value) -> Option<Vec<(String, Value)>> {
    let entry = |pair: &str| pair.rsplit_once('=').map(|(key, value)| (key.trim().into(), Value::Text(value.into())));
    if let Value::Map(entries) = value { Some(entries.clone()) } else { text(value)?.split(',').map(entry).collect() }
}

/// Whole numbers between these, inclusive.
pub(super) struct Integer(pub i64, pub i64);
field!(Integer => u64, self, Shape::Integer,
    match self.1 {
        i64::MAX => format!("an integer of at least {} and under 2^63", self.0),
        most => format!("an integer from {} to {most}", self.0),
    },
    |value| integer(value).filter(|integer| (self.0..=self.1).contains(integer)).map(|integer| integer as u64),
    |typed| Value::Integer(*typed as i64));

pub(super) struct Jobs;
field!(Jobs => i64, self, Shape::Integer, "an integer from -1024 to 1024 other than 0",
    |value| integer(value).filter(|jobs| (1..=1024).contains(&jobs.unsigned_abs())),
    |typed| Value::Integer(*typed));

pub(super) struct Direction;
field!(Direction => i8, self, Shape::Integer, "1, 0 or -1",
    |value| integer(value).filter(|sign| (-1..=1).contains(sign)).map(|sign| sign as i8),
    |typed| Value::Integer((*typed).into()));

/// Finite numbers within bounds.
pub(super) struct Number(Bound<f64>, Bound<f64>);

impl Number {
    pub const fn above(least: f64) -> Self {
        Self(Bound::Excluded(least), Bound::Unbounded)
    }

    pub const fn at_least(least: f64) -> Self {
        Self(Bound::Included(least), Bound::Unbounded)
    }

    pub const fn below(self, most: f64) -> Self {
        Self(self.0, Bound::Excluded(most))
    }

    pub const fn at_most(self, most: f64) -> Self {
        Self(self.0, Bound::Included(most))
    }
}

fn bound(bound: Bound<f64>, excluded: &str, included: &str) -> String {
    match bound {
        Bound::Excluded(limit) => format!(" {excluded} {limit}"),
        Bound::Included(limit) => format!(" {included} {limit}"),
        Bound::Unbounded => String::new(),
    }
}

field!(Number => f64, self, Shape::Number,
    format!("a number{}{}", bound(self.0, "above", "of at least"), bound(self.1, "and below", "and at most")),
    |value| match value {
        Value::Number(number) => Some(*number),
        Value::Integer(integer) => Some(*integer as f64),
        _ => text(value)?.trim().parse().ok(),
    }
    .filter(|number: &f64| number.is_finite() && (self.0, self.1).contains(number)),
    |typed| Value::Number(*typed));

pub(super) struct Text;
field!(Text => String, self, Shape::Text, "names",
    |value| text(value).map(str::to_owned),
    |typed| Value::Text(typed.clone()));

pub(super) struct Choice(pub &'static [&'static str]);
field!(Choice => String, self, Shape::Words(self.0), format!("one of {}", self.0.join(", ")),
    |value| text(value).filter(|word| self.0.contains(word)).map(str::to_owned),
    |typed| Value::Text(typed.clone()));

pub(super) struct Column;
field!(Column => ColumnRef, self, Shape::Either(vec![Shape::Text, Shape::Integer]), "column names or positions",
|value| match value {
    Value::Integer(position) => usize::try_from(*position).ok().map(ColumnRef::Position),
    _ => text(value).map(|name| ColumnRef::Name(name.to_owned())),
},
|typed| match typed {
    ColumnRef::Name(name) => Value::Text(name.clone()),
    ColumnRef::Position(position) => Value::Integer(*position as i64),
});

pub(super) struct Duration;
field!(Duration => std::time::Duration, self, Shape::Either(vec![Shape::Number, Shape::Text]),
    "a positive time such as 90s, 5m or 2h",
    |value| {
        let suffixed = |(unit, seconds)| Some((Value::Text(text(value)?.trim().strip_suffix(unit)?.into()), seconds));
        let units = [("ms", 0.001), ("s", 1.0), ("m", 60.0), ("min", 60.0), ("h", 3600.0), ("d", 86_400.0)];
        let (count, seconds) = units.into_iter().find_map(suffixed).unwrap_or((value.clone(), 1.0));
        std::time::Duration::try_from_secs_f64(Number::above(0.0).parse(&count)? * seconds).ok()
    },
    |typed| Value::Number(typed.as_secs_f64()));

pub(super) struct Size;
field!(Size => u64, self, Shape::Either(vec![Shape::Number, Shape::Text]), "a positive size such as 512MB or 4GiB",
    |value| match value {
        Value::Text(text) => text.trim().parse::<bytesize::ByteSize>().ok().map(|size| size.as_u64()),
        _ => Number::above(0.0).parse(value).map(|bytes| bytes as u64),
    }
    .filter(|bytes| (1..=i64::MAX as u64).contains(bytes)),
    |typed| Value::Integer(*typed as i64));

pub(super) struct ClassWeights;
field!(ClassWeights => ClassWeight, self,
Shape::Either(vec![Shape::Words(&["balanced"]), Shape::Map(Box::new(Shape::Number))]),
"balanced, or a weight of at least 0 for each label",
|value| {
    if text(value) == Some("balanced") {
        return Some(ClassWeight::Balanced);
    }
    let weigh = |(label, weight)| Some((label, Number::at_least(0.0).parse(&weight)?));
    entries(value)?.into_iter().map(weigh).collect::<Option<_>>().map(ClassWeight::ByLabel)
},
|typed| match typed {
    ClassWeight::Balanced => Value::Text("balanced".into()),
    ClassWeight::ByLabel(all) => {
        Value::Map(all.iter().map(|(label, weight)| (label.clone(), Value::Number(*weight))).collect())
    }
});

/// A list, one item alone, or text in which this character separates the items.
pub(super) struct ListOf<F>(pub char, pub F);

impl<F: Field> Field for ListOf<F> {
    type Type = Vec<F::Type>;

    fn shape(&self) -> Shape {
        Shape::Either(vec![Shape::List(Box::new(self.1.shape())), self.1.shape()])
    }

    fn range(&self) -> String {
        format!("a list ({})", self.1.range())
    }

    fn parse(&self, value: &Value) -> Option<Self::Type> {
        match value {
            Value::List(items) => items.iter().map(|item| self.1.parse(item)).collect(),
            Value::Text(text) => {
                text.split(self.0).map(|item| self.1.parse(&Value::Text(item.trim().into()))).collect()
            }
            _ => Some(vec![self.1.parse(value)?]),
        }
    }

    fn value(&self, typed: &Self::Type) -> Value {
        Value::List(typed.iter().map(|item| self.1.value(item)).collect())
    }
}

/// A value for each named column, or a list with one for every column.
pub(super) struct MapOf<F>(pub F);

impl<F: Field> Field for MapOf<F> {
    type Type = Vec<(ColumnRef, F::Type)>;

    fn shape(&self) -> Shape {
        Shape::Either(vec![Shape::Map(Box::new(self.0.shape())), Shape::List(Box::new(self.0.shape()))])
    }

    fn range(&self) -> String {
        format!("{} for each column, by name or as a list", self.0.range())
    }

    fn parse(&self, value: &Value) -> Option<Self::Type> {
        let items = match (entries(value), value) {
            (Some(entries), _) => {
                return entries
                    .iter()
                    .map(|(name, item)| Some((ColumnRef::Name(name.clone()), self.0.parse(item)?)))
                    .collect();
            }
            (None, Value::List(items)) => items.clone(),
            (None, _) => text(value)?.split(',').map(|item| Value::Text(item.into())).collect(),
        };
        items.iter().enumerate().map(|(at, item)| Some((ColumnRef::Position(at), self.0.parse(item)?))).collect()
    }

    fn value(&self, typed: &Self::Type) -> Value {
        if typed.iter().enumerate().all(|(at, (column, _))| *column == ColumnRef::Position(at)) {
            return Value::List(typed.iter().map(|(_, item)| self.0.value(item)).collect());
        }
        let key =
            |column: &ColumnRef| if let ColumnRef::Name(name) = column { name.clone() } else { column.to_string() };
        Value::Map(typed.iter().map(|(column, item)| (key(column), self.0.value(item))).collect())
    }
}

/// A value that may be left for the learner to choose.
pub(super) struct OrUnset<F> {
    field: F,
    /// Whether the unset state is spelt `auto`.
    auto: bool,
}

impl<F> OrUnset<F> {
    pub fn none(field: F) -> Self {
        Self { field, auto: false }
    }

    pub fn auto(field: F) -> Self {
        Self { field, auto: true }
    }
}

impl<F: Field> Field for OrUnset<F> {
    type Type = Option<F::Type>;

    fn shape(&self) -> Shape {
        if self.auto { Shape::Either(vec![self.field.shape(), Shape::Words(&["auto"])]) } else { self.field.shape() }
    }

    fn range(&self) -> String {
        self.field.range() + if self.auto { ", or auto" } else { "" }
    }

    fn parse(&self, value: &Value) -> Option<Self::Type> {
        if *value == Value::None || text(value) == Some("auto") {
            Some(None)
        } else {
            self.field.parse(value).map(Some)
        }
    }

    fn value(&self, typed: &Self::Type) -> Value {
        match typed {
            Some(typed) => self.field.value(typed),
            None if self.auto => Value::Text("auto".into()),
            None => Value::None,
        }
    }
}
