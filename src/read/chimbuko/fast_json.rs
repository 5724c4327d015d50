//! UnQLite's binary form of JSON, as a serde format, so that one set of types reads both forms.

use serde::de::value::Error;
use serde::de::{self, Deserialize, DeserializeSeed, Error as _, MapAccess, SeqAccess, Visitor};

use crate::read::limits::DEEPEST_MARKUP;

const OBJECT: u8 = 1;
const OBJECT_END: u8 = 2;
const ARRAY: u8 = 3;
const ARRAY_END: u8 = 4;
const COLON: u8 = 5;
const COMMA: u8 = 6;
const STRING: u8 = 8;
const INTEGER: u8 = 10;
const REAL: u8 = 18;
const NULL: u8 = 23;
const TRUE: u8 = 24;
const FALSE: u8 = 25;

pub(super) fn from_bytes<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T, Error> {
    T::deserialize(&mut Decoder { rest: bytes, depth: 0 })
}

struct Decoder<'a> {
    rest: &'a [u8],
    depth: usize,
}

#[cold]
fn malformed() -> Error {
    Error::custom("its encoding is damaged")
}

impl<'a> Decoder<'a> {
    #[inline]
    fn array<const N: usize>(&mut self) -> Result<[u8; N], Error> {
        let (bytes, rest) = self.rest.split_first_chunk().ok_or_else(malformed)?;
        self.rest = rest;
        Ok(*bytes)
    }

    #[inline]
    fn take(&mut self, length: usize) -> Result<&'a [u8], Error> {
        self.rest.split_off(..length).ok_or_else(malformed)
    }

    #[inline]
    fn eat(&mut self, tag: u8) -> bool {
        self.rest.strip_prefix(&[tag]).map(|rest| self.rest = rest).is_some()
    }

    #[inline]
    fn string(&mut self) -> Result<&'a [u8], Error> {
        let length = u32::from_be_bytes(self.array()?);
        self.take(length as usize)
    }

    fn nested<T>(&mut self, end: u8, visit: impl FnOnce(&mut Self) -> Result<T, Error>) -> Result<T, Error> {
        self.depth += 1;
        if self.depth > DEEPEST_MARKUP {
            return Err(Error::custom("it is nested more than 128 deep"));
        }
        let value = visit(self)?;
        self.depth -= 1;
        if self.eat(end) { Ok(value) } else { Err(malformed()) }
    }

    /// Most of a record is skipped, and containers carry no length, so this is the hot loop.
    fn skip(&mut self) -> Option<()> {
        let (bytes, mut at, mut depth) = (self.rest, 0, 0_usize);
        loop {
            let tag = *bytes.get(at)?;
            at += 1;
            if tag == STRING {
                at += 4 + u32::from_be_bytes(*bytes.get(at..)?.first_chunk()?) as usize;
            } else if tag == INTEGER {
                at += 8;
            } else {
                match tag {
                    OBJECT | ARRAY => depth += 1,
                    OBJECT_END | ARRAY_END => depth = depth.checked_sub(1)?,
                    REAL => at += 2 + usize::from(u16::from_be_bytes(*bytes.get(at..)?.first_chunk()?)),
                    NULL | TRUE | FALSE => {}
                    _ => return None,
                }
            }
            if depth == 0 {
                self.rest = bytes.get(at..)?;
                return Some(());
            }
            // A branch, since arithmetic here would make each token wait for one more load.
            if matches!(bytes.get(at), Some(&(COLON | COMMA))) {
                at += 1;
            }
        }
    }
}

impl<'a> de::Deserializer<'a> for &mut Decoder<'a> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.array::<1>()?[0] {
            OBJECT => self.nested(OBJECT_END, |decoder| visitor.visit_map(decoder)),
            ARRAY => self.nested(ARRAY_END, |decoder| visitor.visit_seq(decoder)),
            STRING => visitor.visit_str(&String::from_utf8_lossy(self.string()?)),
            INTEGER => visitor.visit_i64(i64::from_be_bytes(self.array()?)),
            REAL => {
                let length = u16::from_be_bytes(self.array()?);
                visitor.visit_f64(fast_float2::parse(self.take(length.into())?).map_err(|_| malformed())?)
            }
            NULL => visitor.visit_unit(),
            tag @ (TRUE | FALSE) => visitor.visit_bool(tag == TRUE),
            _ => Err(malformed()),
        }
    }

    #[inline]
    fn deserialize_bytes<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.eat(STRING) {
            visitor.visit_borrowed_bytes(self.string()?)
        } else {
            self.deserialize_any(visitor)
        }
    }

    #[inline]
    fn deserialize_identifier<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_bytes(visitor)
    }

    #[inline]
    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.eat(NULL) { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    #[inline]
    fn deserialize_ignored_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        self.skip().ok_or_else(malformed)?;
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! {
        <W: Visitor<'a>>
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string byte_buf unit unit_struct
        newtype_struct seq tuple tuple_struct map struct enum
    }
}

impl<'a> SeqAccess<'a> for Decoder<'a> {
    type Error = Error;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<Option<S::Value>, Error> {
        self.eat(COMMA);
        (self.rest.first() != Some(&ARRAY_END)).then(|| seed.deserialize(self)).transpose()
    }
}

impl<'a> MapAccess<'a> for Decoder<'a> {
    type Error = Error;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<Option<S::Value>, Error> {
        self.eat(COMMA);
        // UnQLite stores a key such as "7" as a number.
        if self.eat(INTEGER) {
            let key = i64::from_be_bytes(self.array()?).to_string();
            return seed.deserialize(de::value::StringDeserializer::new(key)).map(Some);
        }
        (self.rest.first() != Some(&OBJECT_END)).then(|| seed.deserialize(self)).transpose()
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<S::Value, Error> {
        if self.eat(COLON) { seed.deserialize(self) } else { Err(malformed()) }
    }
}
