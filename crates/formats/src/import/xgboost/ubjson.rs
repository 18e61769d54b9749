//! Universal Binary JSON, decoded straight into the types that JSON is.

use serde::de::value::{BorrowedStrDeserializer, Error, SeqDeserializer};
use serde::de::{
    DeserializeOwned, DeserializeSeed, Deserializer, Error as _, IntoDeserializer, MapAccess, SeqAccess, Visitor,
};

use crate::import::Imported;

/// XGBoost's own documents are nine deep.
const DEEPEST: usize = 32;

pub(super) fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Imported<T> {
    let mut reader = Reader { rest: bytes, depth: 0 };
    let document = reader.value(None).and_then(T::deserialize).map_err(|error| error.to_string())?;
    if reader.rest.is_empty() { Ok(document) } else { Err(format!("{} bytes follow its end", reader.rest.len())) }
}

struct Reader<'de> {
    rest: &'de [u8],
    depth: usize,
}

impl<'de> Reader<'de> {
    #[inline(always)]
    fn take<const N: usize>(&mut self) -> Result<[u8; N], Error> {
        let (bytes, rest) = self.rest.split_first_chunk().ok_or_else(|| Error::custom("it is cut short"))?;
        self.rest = rest;
        Ok(*bytes)
    }

    #[inline(always)]
    fn marker(&mut self) -> Result<u8, Error> {
        self.take().map(u8::from_be_bytes)
    }

    /// Passes over this marker, if it is next.
    fn skip(&mut self, marker: u8) -> bool {
        self.rest.strip_prefix(&[marker]).map(|rest| self.rest = rest).is_some()
    }

    #[inline(always)]
    fn integer(&mut self, marker: u8) -> Result<i64, Error> {
        Ok(match marker {
            b'i' => i8::from_be_bytes(self.take()?).into(),
            b'U' | b'C' => u8::from_be_bytes(self.take()?).into(),
            b'I' => i16::from_be_bytes(self.take()?).into(),
            b'l' => i32::from_be_bytes(self.take()?).into(),
            b'L' => i64::from_be_bytes(self.take()?),
            _ => return Err(Error::custom(format_args!("the byte {marker:#04x} marks no type that belongs there"))),
        })
    }

    /// A count of bytes or items, which cannot be more than the bytes that are left.
    fn length(&mut self) -> Result<usize, Error> {
        let length = self.marker().and_then(|marker| self.integer(marker))?;
        usize::try_from(length).ok().filter(|&n| n <= self.rest.len()).ok_or_else(|| Error::custom("it is cut short"))
    }

    fn text(&mut self) -> Result<&'de str, Error> {
        let length = self.length()?;
        let text;
        (text, self.rest) = self.rest.split_at(length);
        str::from_utf8(text).map_err(Error::custom)
    }

    /// The next value, whose marker comes first unless its container gave one for all.
    #[inline(always)]
    fn value(&mut self, marker: Option<u8>) -> Result<Item<'_, 'de>, Error> {
        Ok(Item { marker: marker.map_or_else(|| self.marker(), Ok)?, reader: self })
    }

    /// Has `visit` read an array or an object that ends with `end`, unless it is counted.
    fn container<T>(
        &mut self,
        end: u8,
        visit: impl FnOnce(&mut Items<'_, 'de>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let marker = self.skip(b'$').then(|| self.marker()).transpose()?;
        // Items of these types take no bytes, so a few could stand for billions.
        if self.depth == DEEPEST || matches!(marker, Some(b'Z' | b'T' | b'F')) {
            return Err(Error::custom("it has a container that no model has"));
        }
        let left = self.skip(b'#').then(|| self.length()).transpose()?;
        self.depth += 1;
        let mut items = Items { reader: self, marker, left, end };
        let value = visit(&mut items)?;
        if items.advance() {
            return Err(Error::custom("an array has too many items"));
        }
        self.depth -= 1;
        Ok(value)
    }
}

struct Item<'r, 'de> {
    reader: &'r mut Reader<'de>,
    marker: u8,
}

impl<'de> Deserializer<'de> for Item<'_, 'de> {
    type Error = Error;

    #[inline]
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.marker {
            b'Z' => visitor.visit_unit(),
            b'T' | b'F' => visitor.visit_bool(self.marker == b'T'),
            b'd' => visitor.visit_f32(f32::from_be_bytes(self.reader.take()?)),
            b'D' => visitor.visit_f64(f64::from_be_bytes(self.reader.take()?)),
            b'S' => visitor.visit_borrowed_str(self.reader.text()?),
            b'[' => self.reader.container(b']', |items| match (items.marker, items.left) {
                (Some(b'd'), Some(count)) => items.numbers(count, f32::from_be_bytes, visitor),
                (Some(b'l'), Some(count)) => items.numbers(count, i32::from_be_bytes, visitor),
                (Some(b'U'), Some(count)) => items.numbers(count, u8::from_be_bytes, visitor),
                _ => visitor.visit_seq(items),
            }),
            b'{' => self.reader.container(b'}', |items| visitor.visit_map(items)),
            marker => visitor.visit_i64(self.reader.integer(marker)?),
        }
    }

    #[inline(always)]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.marker == b'Z' { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct newtype_struct seq
        tuple tuple_struct map struct enum identifier ignored_any
    }
}

struct Items<'r, 'de> {
    reader: &'r mut Reader<'de>,
    marker: Option<u8>,
    left: Option<usize>,
    end: u8,
}

/// A number in an array of one type. Unlike serde's own, it can be read as an `Option`.
struct Number<T>(T);

impl<'de, T: IntoDeserializer<'de>> Deserializer<'de> for Number<T> {
    type Error = Error;

    #[inline]
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.0.into_deserializer().deserialize_any(visitor)
    }

    #[inline]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct newtype_struct seq
        tuple tuple_struct map struct enum identifier ignored_any
    }
}

impl<'de, T: IntoDeserializer<'de>> IntoDeserializer<'de> for Number<T> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'de> Items<'_, 'de> {
    /// Reads all of a counted array of one type, which is most of a model, with no look at a marker for each item.
    fn numbers<const N: usize, T: IntoDeserializer<'de>, V: Visitor<'de>>(
        &mut self,
        count: usize,
        decode: impl Fn([u8; N]) -> T,
        visitor: V,
    ) -> Result<V::Value, Error> {
        let bytes = self.reader.rest.split_off(..count * N).ok_or_else(|| Error::custom("it is cut short"))?;
        self.left = Some(0);
        SeqDeserializer::new(bytes.as_chunks().0.iter().map(|&bytes| Number(decode(bytes)))).deserialize_any(visitor)
    }

    /// Whether there is another item.
    #[inline(always)]
    fn advance(&mut self) -> bool {
        if self.left.is_none() && self.reader.skip(self.end) {
            self.left = Some(0);
        }
        let more = self.left != Some(0);
        self.left = self.left.map(|left| left.saturating_sub(1));
        more
    }
}

impl<'de> SeqAccess<'de> for Items<'_, 'de> {
    type Error = Error;

    #[inline(always)]
    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Error> {
        self.advance().then(|| self.next_value_seed(seed)).transpose()
    }

    fn size_hint(&self) -> Option<usize> {
        self.left
    }
}

impl<'de> MapAccess<'de> for Items<'_, 'de> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Error> {
        self.advance().then(|| seed.deserialize(BorrowedStrDeserializer::new(self.reader.text()?))).transpose()
    }

    #[inline(always)]
    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        seed.deserialize(self.reader.value(self.marker)?)
    }
}
