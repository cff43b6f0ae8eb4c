//! Makes up values of the sizes that the simulator knows.

use redis::{Cmd, cmd};

use super::configuration::unsupported;
use crate::Result;
use crate::command::{Kind, Value};

/// Keeps the server's buffers small while a big collection is written.
const ELEMENTS_PER_COMMAND: usize = 500;

pub(super) fn string(value: Value) -> Vec<u8> {
    let is_number = matches!(value.kind, Kind::Integer | Kind::SmallInteger);
    vec![if is_number { b'1' } else { b'v' }; value.size as usize]
}

/// The commands that add a collection's elements, numbered from `first`.
pub(super) fn add(name: &[u8], value: Value, first: u64) -> Result<Vec<Cmd>> {
    write(name, value, &Vec::from_iter(first..first + u64::from(value.elements)))
}

/// The commands that make a whole collection and finish its rehash: writing one element again
/// moves one more bucket.
pub(super) fn fill(name: &[u8], value: Value) -> Result<Vec<Cmd>> {
    let rewrites = if value.kind == Kind::List { 0 } else { value.elements as usize * 2 / 3 };
    let numbers = (0..u64::from(value.elements)).chain(std::iter::repeat_n(0, rewrites));
    write(name, value, &Vec::from_iter(numbers))
}

fn write(name: &[u8], value: Value, numbers: &[u64]) -> Result<Vec<Cmd>> {
    let verbs = [
        (Kind::Hash, "HSET"),
        (Kind::Set, "SADD"),
        (Kind::SortedSet, "ZADD"),
        (Kind::List, "RPUSH"),
    ];
    let found = verbs.into_iter().find(|&(kind, _)| kind.same_type(value.kind));
    let (kind, verb) = found.ok_or_else(|| unsupported("streams and module values"))?;
    let size = if kind == Kind::Hash { value.field_size.into() } else { value.size };
    let field_value = string(Value::text(value.size));
    let command = |numbers: &[u64]| {
        let mut command = cmd(verb).arg(name).take();
        for &number in numbers {
            match kind {
                Kind::Hash => command.arg(element(number, size)).arg(&field_value),
                Kind::SortedSet => command.arg(number).arg(element(number, size)),
                _ if value.kind == Kind::IntegerSet => command.arg(number),
                _ => command.arg(element(number, size)),
            };
        }
        command
    };
    Ok(numbers.chunks(ELEMENTS_PER_COMMAND).map(command).collect())
}

/// `number` in base 128, in bytes that are no digits.
fn element(number: u64, size: u32) -> Vec<u8> {
    let digit = |place: u32| number.checked_shr(place.saturating_mul(7)).unwrap_or(0) as u8 | 0x80;
    (0..size).map(digit).collect()
}
