//! Makes up values of the sizes that the simulator knows, and writes collections in their encodings.

use redis::{Cmd, cmd};

use crate::Result;
use crate::command::{Digest, Kind, Known, Value};
use crate::real::configuration::unsupported;
use crate::server::Settings;

/// Keeps the server's buffers small while a big collection is written.
const ELEMENTS_PER_COMMAND: usize = 500;

pub(super) fn string(value: Value) -> Vec<u8> {
    let is_number = matches!(value.kind, Kind::Integer | Kind::SmallInteger);
    vec![if is_number { b'1' } else { b'v' }; value.size as usize]
}

/// A string that is the same wherever the captured one was, so that comparisons end alike.
pub(super) fn string_like(value: Value, digest: Digest) -> Vec<u8> {
    match digest.known(value) {
        Some(Known::Integer(number)) => number.to_string().into(),
        Some(Known::Hash(hash)) => element(hash.into(), value.size),
        _ => string(value),
    }
}

/// A collection to be written.
pub(super) struct Collection {
    /// `Hash`, `Set`, `SortedSet` or `List`.
    pub kind: Kind,
    /// The arguments that add its elements: two for each of a hash or sorted set, or else one.
    pub arguments: Vec<Vec<u8>>,
    /// Whether it is held in a table even if it could be packed.
    pub is_unpacked: bool,
}

impl Collection {
    /// One like `value`, with elements that are numbered from `first`.
    pub fn made_up(value: Value, first: u64) -> Result<Self> {
        let kinds = [Kind::Hash, Kind::Set, Kind::SortedSet, Kind::List];
        let kind = kinds.into_iter().find(|kind| kind.same_type(value.kind));
        let kind = kind.ok_or_else(|| unsupported("module values, arrays and huge streams"))?;
        let mut arguments = Vec::new();
        for number in first..first + u64::from(value.elements) {
            let digits = |number: u64| number.to_string().into_bytes();
            match kind {
                Kind::Hash => arguments.extend([
                    element(number, value.field_size.into()),
                    string(Value::text(value.size)),
                ]),
                Kind::SortedSet => arguments.extend([digits(number), element(number, value.size)]),
                _ if value.kind == Kind::IntegerSet => {
                    let least = if value.size > 2 { 1 << (4 * value.size.min(8)) } else { 0 };
                    arguments.push(digits(least + number));
                }
                _ => arguments.push(element(number, value.size)),
            }
        }
        Ok(Self { kind, arguments, is_unpacked: is_unpacked(value) })
    }

    /// The commands that add and remove its elements, and the arguments that add one.
    fn verbs(&self) -> (&'static str, &'static str, usize) {
        match self.kind {
            Kind::Hash => ("HSET", "HDEL", 2),
            Kind::Set => ("SADD", "SREM", 1),
            Kind::SortedSet => ("ZADD", "ZREM", 2),
            _ => ("RPUSH", "LREM", 1),
        }
    }

    /// The commands that add its elements to the key `name`.
    pub fn add(&self, name: &[u8], limits: &Settings) -> Vec<Cmd> {
        let (add, remove, each) = self.verbs();
        let mut commands = Vec::new();
        if self.is_unpacked
            && let Some(first) = self.arguments.get(..each)
        {
            // One element that is too long unpacks it for good.
            let longest =
                [limits.hash_packed_value, limits.set_packed_value, limits.zset_packed_value];
            let length = longest.into_iter().max().unwrap_or(0).min(1 << 20) as usize + 1;
            let long = vec![u8::MAX; length];
            let mut both = cmd(add).arg(name).arg(first).take();
            match self.kind {
                Kind::Hash => both.arg(&long).arg(0),
                Kind::SortedSet => both.arg(0).arg(&long),
                _ => both.arg(&long),
            };
            commands.extend([both, cmd(remove).arg(name).arg(&long).take()]);
        }
        let chunks = self.arguments.chunks(each * ELEMENTS_PER_COMMAND);
        commands.extend(chunks.map(|chunk| cmd(add).arg(name).arg(chunk).take()));
        commands
    }

    /// The commands that make it whole and finish its rehash: writing one element again moves one
    /// more bucket. No command has more elements than the collection, since a server picks the
    /// encoding by their number.
    pub fn fill(&self, name: &[u8], limits: &Settings) -> Vec<Cmd> {
        let (add, _, each) = self.verbs();
        let mut commands = self.add(name, limits);
        let mut rewrites = if self.kind == Kind::List { 0 } else { self.arguments.len() / each };
        while rewrites > 0 {
            let count = rewrites.min(ELEMENTS_PER_COMMAND);
            let mut command = cmd(add).arg(name).take();
            (0..count).for_each(|_| _ = command.arg(&self.arguments[..each]));
            commands.push(command);
            rewrites -= count;
        }
        commands
    }
}

pub(super) fn is_unpacked(value: Value) -> bool {
    matches!(value.kind, Kind::UnpackedHash | Kind::UnpackedSet | Kind::UnpackedSortedSet)
}

/// `number` in base 128, in bytes that are no digits.
fn element(number: u64, size: u32) -> Vec<u8> {
    let digit = |place: u32| (number >> (7 * place)) as u8 | 0x80;
    const DIGITS: u32 = 10;
    let mut text = Vec::from_iter((0..size.min(DIGITS)).map(digit));
    text.resize(size as usize, 0x80);
    text
}
