//! What stands for the text of a string, so that it can be compared and counted with.

use xxhash_rust::xxh3::xxh3_64;

use super::{Kind, Value, integer, is_option};

/// A short integer itself, or else the low half of the hash that DIGEST gives. The string's
/// [`Value`] tells which.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct Digest(u32);

/// Keeps 0 apart from [`Digest::UNKNOWN`].
const SIGN: u32 = 1 << 31;
/// An integer of up to this many characters fits.
const SHORT: usize = 9;

impl Digest {
    /// For synthetic traffic, and traces that have no values.
    pub const UNKNOWN: Self = Self(0);

    /// The value and digest of this string.
    #[inline]
    pub fn of(text: &[u8]) -> (Value, Self) {
        match integer(text) {
            Some(number) if text.len() <= SHORT => {
                (Value::integer(number), Self(number as u32 ^ SIGN))
            }
            Some(number) => (Value::integer(number), Self(hash_of(text))),
            None => (Value::text(text.len().try_into().unwrap_or(u32::MAX)), Self(hash_of(text))),
        }
    }

    /// What it says of a string with this value.
    pub(crate) fn known(self, value: Value) -> Option<Known> {
        (self != Self::UNKNOWN).then_some(match value.kind {
            Kind::Integer | Kind::SmallInteger if value.size as usize <= SHORT => {
                Known::Integer(((self.0 ^ SIGN) as i32).into())
            }
            _ => Known::Hash(self.0),
        })
    }
}

/// What is known of a string's text.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Known {
    Integer(i64),
    /// A result of INCRBYFLOAT.
    Float(f64),
    Hash(u32),
}

impl Known {
    /// Whether it is that of `text`.
    pub fn is_of(self, text: &[u8]) -> bool {
        self.hash() == hash_of(text)
    }

    /// Whether DIGEST would answer with these hexadecimal digits.
    pub fn has_digest(self, digits: &[u8]) -> bool {
        digits.len() == 16 && is_option(&digits[8..], &format!("{:08x}", self.hash()))
    }

    fn hash(self) -> u32 {
        match self {
            Self::Integer(number) => hash_of(number.to_string().as_bytes()),
            Self::Float(number) => hash_of(number.to_string().as_bytes()),
            Self::Hash(hash) => hash,
        }
    }
}

#[inline]
fn hash_of(text: &[u8]) -> u32 {
    xxh3_64(text) as u32
}
