//! Decoding a [`Value`] to a fixed depth, so that a file of lists within lists cannot overflow the stack.

use serde::{Deserialize, Deserializer};

use crate::Value;

/// How deep values may be, counting the outermost: the number of layers in [`Bounded`].
pub(crate) const DEPTH: usize = 4;

type Bounded = Layer<Layer<Layer<Layer<TooDeep>>>>;

/// The variants of [`Value`], in the same order, with items of another type.
#[derive(Deserialize)]
#[serde(rename = "Value")]
enum Layer<T> {
    None,
    Integer(i64),
    Number(f64),
    Text(String),
    List(Vec<T>),
    Map(Vec<(String, T)>),
}

/// Has no variant, so decoding one always fails.
#[derive(Deserialize)]
enum TooDeep {}

trait Widen {
    fn widen(self) -> Value;
}

impl Widen for TooDeep {
    fn widen(self) -> Value {
        match self {}
    }
}

impl<T: Widen> Widen for Layer<T> {
    fn widen(self) -> Value {
        match self {
            Self::None => Value::None,
            Self::Integer(integer) => Value::Integer(integer),
            Self::Number(number) => Value::Number(number),
            Self::Text(text) => Value::Text(text),
            Self::List(items) => Value::List(items.into_iter().map(T::widen).collect()),
            Self::Map(entries) => Value::Map(entries.into_iter().map(|(key, item)| (key, item.widen())).collect()),
        }
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Bounded::deserialize(deserializer).map(Widen::widen)
    }
}

/// Whether a value is at most this deep.
pub(crate) fn fits(value: &Value, depth: usize) -> bool {
    match value {
        _ if depth == 0 => false,
        Value::List(items) => items.iter().all(|item| fits(item, depth - 1)),
        Value::Map(entries) => entries.iter().all(|(_, item)| fits(item, depth - 1)),
        _ => true,
    }
}
