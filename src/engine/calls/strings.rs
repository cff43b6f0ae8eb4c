//! The commands on strings that depend on a value or on several keys (t_string.c, bitops.c).

use std::sync::Arc;

use super::{Handler, Invocation};
use crate::command::{
    Comparison, Digest, Key, Kind, Known, Presence, SetOptions, Timing, Ttl, Value, float, integer,
    is_option as is,
};
use crate::engine::node::Node;
use crate::keyspace::{NO_DEADLINE, Place};
use crate::stats::RemovalCause;
use crate::values::{Contents, HyperLogLog};

pub(super) const HANDLERS: &[(&str, Handler)] = &[
    ("BITFIELD", bit_field),
    ("BITFIELD_RO", bit_field),
    ("BITOP", bit_operation),
    ("DELEX", delete_if),
    ("DELIFEQ", delete_if_equal),
    ("INCRBYFLOAT", increment_by_float),
    ("INCREX", increment_within_bounds),
    ("LCS", read_each),
    ("MSETEX", set_all_with_options),
    ("MSETNX", |node, call| set_all(node, call, call.args, Ttl::Clear, Presence::Absent)),
    ("SET", set),
];

/// The bits of the longest string.
const MOST_BITS: u64 = 1 << 32;
/// Sums are rounded to this many parts of 1, since a server adds with more digits than an `f64`.
const FLOAT_PARTS: f64 = 1e9;
/// A string of unknown text that is longer than this is taken not to be a number.
const LONGEST_FLOAT: u32 = 24;

fn set(node: &mut Node, call: &Invocation) -> Option<()> {
    let (db, key, options) = (call.db, call.keys[0], SetOptions::parse(&call.args[2..])?);
    if options.get && node.read(db, key).is_some_and(|place| !node.holds_string(place)) {
        return None;
    }
    if let Some(comparison) = options.comparison {
        let mut found = node.find_live(db, key);
        if found.is_some() && node.store.profile.strings.comparison_counts_as_read {
            found = node.read(db, key);
        }
        if !found.map_or(!comparison.wants_equal, |place| holds(node, db, place, comparison)) {
            found.inspect(|&place| node.touch(place));
            return None;
        }
    }
    store(node, (db, key), call.args[1], options.ttl, options.only_if)
}

fn store(
    node: &mut Node,
    (db, key): (u16, Key),
    text: &[u8],
    ttl: Ttl,
    only_if: Presence,
) -> Option<()> {
    let (value, digest) = Digest::of(text);
    node.set(db, key, (value, ttl), only_if, false)?;
    node.note_string(db, key, digest.known(value));
    if HyperLogLog::is_one(text) {
        let sketch = HyperLogLog::load(text, &node.store.memory.shapes.sizer);
        let place = node.store.keyspace.find(db, key)?;
        node.store.set_contents(place, Some(Arc::new(Contents::HyperLogLog(sketch))));
    }
    Some(())
}

/// A string of unknown text is taken to equal any digest, and any value of its length.
fn holds(node: &Node, db: u16, place: Place, comparison: Comparison) -> bool {
    let Comparison { wants_equal, by_digest, operand } = comparison;
    let known = node.known_string(db, place);
    let is_equal = if by_digest {
        known.is_none_or(|known| known.has_digest(operand))
    } else {
        node.store.value(place).size as usize == operand.len()
            && known.is_none_or(|known| known.is_of(operand))
    };
    node.holds_string(place) && is_equal == wants_equal
}

fn delete_if(node: &mut Node, call: &Invocation) -> Option<()> {
    let (db, key) = (call.db, call.keys[0]);
    match call.args {
        [_] => node.delete(db, key, node.store.settings.lazyfree_user_del),
        [_, option, operand] => {
            let place = node.read(db, key)?;
            holds(node, db, place, Comparison::parse(option, operand)?)
                .then(|| node.remove(place, RemovalCause::Deleted, false))
        }
        _ => None,
    }
}

fn delete_if_equal(node: &mut Node, call: &Invocation) -> Option<()> {
    let place = node.find_for_write(call.db, call.keys[0])?;
    holds(node, call.db, place, Comparison::parse(b"IFEQ", call.args[1])?)
        .then(|| node.remove(place, RemovalCause::Deleted, false))
}

fn set_all_with_options(node: &mut Node, call: &Invocation) -> Option<()> {
    let count = usize::try_from(integer(call.args[0])?).ok()?;
    let (pairs, options) = call.args[1..].split_at_checked(count.checked_mul(2)?)?;
    let options = SetOptions::parse(options).filter(|it| !it.get && it.comparison.is_none())?;
    set_all(node, call, pairs, options.ttl, options.only_if)
}

/// Stores every pair, or none if one key fails the condition.
fn set_all(
    node: &mut Node,
    call: &Invocation,
    pairs: &[&[u8]],
    ttl: Ttl,
    only_if: Presence,
) -> Option<()> {
    let (pairs, []) = pairs.as_chunks() else { return None };
    let fails = |&key| node.find_for_write(call.db, key).is_some() == (only_if == Presence::Absent);
    if only_if != Presence::Any && call.keys.iter().any(fails) {
        return None;
    }
    for (&key, [_, text]) in call.keys.iter().zip(pairs) {
        store(node, (call.db, key), text, ttl, Presence::Any);
    }
    Some(())
}

fn read_each(node: &mut Node, call: &Invocation) -> Option<()> {
    call.keys.iter().filter_map(|&key| node.read(call.db, key)).last().map(drop)
}

/// The key, if it exists, and its number, which is 0 if it is not known. None if it holds no number.
fn number_for_write(node: &mut Node, call: &Invocation) -> Option<(Option<Place>, Known)> {
    let Some(place) = node.find_for_write(call.db, call.keys[0]) else {
        return Some((None, Known::Integer(0)));
    };
    let value = node.store.value(place);
    let number = match node.known_string(call.db, place) {
        Some(number @ (Known::Integer(_) | Known::Float(_))) => number,
        _ if !value.kind.is_string() || !(1..=LONGEST_FLOAT).contains(&{ value.size }) => {
            return None;
        }
        _ if value.kind == Kind::Text => Known::Float(0.0),
        _ => Known::Integer(0),
    };
    Some((Some(place), number))
}

/// The value of a float's text, which stays a string even if it is whole.
fn float_result(sum: f64) -> Option<(Value, Known)> {
    let is_small = sum.abs() < FLOAT_PARTS;
    let sum = if is_small { (sum * FLOAT_PARTS).round() / FLOAT_PARTS } else { sum };
    let text = sum.is_finite().then(|| sum.to_string())?;
    let known = integer(text.as_bytes()).map_or(Known::Float(sum), Known::Integer);
    Some((Value::text(text.len() as u32), known))
}

fn as_float(number: Known) -> f64 {
    match number {
        Known::Integer(number) => number as f64,
        Known::Float(number) => number,
        Known::Hash(_) => 0.0,
    }
}

fn increment_by_float(node: &mut Node, call: &Invocation) -> Option<()> {
    let (old, number) = number_for_write(node, call)?;
    let (value, known) = float_result(as_float(number) + float(call.args[1])?)?;
    node.set_key(call.db, call.keys[0], (value, Ttl::Keep), old);
    node.note_string(call.db, call.keys[0], Some(known));
    Some(())
}

/// INCREX.
fn increment_within_bounds(node: &mut Node, call: &Invocation) -> Option<()> {
    let (mut step, mut bounds, mut ttl) = (&b"1"[..], [None; 2], Ttl::Keep);
    let (mut is_float, mut saturates, mut keeps_ttl) = (false, false, false);
    let mut options = call.args[1..].iter().copied();
    while let Some(option) = options.next() {
        match &option.to_ascii_uppercase()[..] {
            name @ (b"BYINT" | b"BYFLOAT") => {
                (step, is_float) = (options.next()?, name != b"BYINT")
            }
            b"LBOUND" => bounds[0] = Some(options.next()?),
            b"UBOUND" => bounds[1] = Some(options.next()?),
            b"SATURATE" => saturates = true,
            b"ENX" => keeps_ttl = true,
            _ if ttl != Ttl::Keep => return None,
            b"PERSIST" => ttl = Ttl::Clear,
            _ => ttl = Timing::named(option)?.positive_ttl(options.next()?)?,
        }
    }
    if keeps_ttl && matches!(ttl, Ttl::Keep | Ttl::Clear) {
        return None;
    }
    let (old, number) = number_for_write(node, call)?;
    let (value, known) = if is_float {
        let limits = [f64::MIN, f64::MAX];
        float_result(bounded(as_float(number) + float(step)?, bounds, limits, saturates, float)?)?
    } else {
        let Known::Integer(number) = number else { return None };
        let (parse, limits) = (|word: &[u8]| integer(word).map(i128::from), [i64::MIN, i64::MAX]);
        let sum = i128::from(number) + parse(step)?;
        let sum = bounded(sum, bounds, limits.map(i128::from), saturates, parse)? as i64;
        (Value::integer(sum), Known::Integer(sum))
    };
    if keeps_ttl && old.is_some_and(|place| node.store.keyspace.deadline(place) != NO_DEADLINE) {
        ttl = Ttl::Keep;
    }
    node.set_key(call.db, call.keys[0], (value, ttl), old);
    node.note_string(call.db, call.keys[0], Some(known));
    Some(())
}

/// `sum` if it is within the bounds, or else the nearer of them if it `saturates`.
fn bounded<T: PartialOrd + Copy>(
    sum: T,
    bounds: [Option<&[u8]>; 2],
    limits: [T; 2],
    saturates: bool,
    parse: impl Fn(&[u8]) -> Option<T>,
) -> Option<T> {
    let bound = |side: usize| bounds[side].map_or(Some(limits[side]), &parse);
    let (low, high) = (bound(0)?, bound(1)?);
    if (low..=high).contains(&sum) {
        return Some(sum);
    }
    (saturates && low <= high).then_some(if sum < low { low } else { high })
}

fn bit_field(node: &mut Node, call: &Invocation) -> Option<()> {
    let (mut rest, mut written_bits) = (&call.args[1..], None);
    while !rest.is_empty() {
        rest = match rest {
            [verb, mode, rest @ ..] if is(verb, "OVERFLOW") => {
                ["WRAP", "SAT", "FAIL"].iter().any(|name| is(mode, name)).then_some(rest)?
            }
            [verb, format, offset, rest @ ..] if is(verb, "GET") => {
                end_of_field(format, offset).and(Some(rest))?
            }
            [verb, format, offset, number, rest @ ..] if is(verb, "SET") || is(verb, "INCRBY") => {
                written_bits = written_bits.max(Some(end_of_field(format, offset)?));
                integer(number).and(Some(rest))?
            }
            _ => return None,
        };
    }
    match written_bits {
        None => node.read(call.db, call.keys[0]).map(drop),
        Some(_) if call.call.spec.name == "BITFIELD_RO" => None,
        Some(bits) => node.extend(call.db, call.keys[0], bits.div_ceil(8) as u32),
    }
}

/// The number of bits up to the end of a field such as `u8 #3`.
fn end_of_field(format: &[u8], offset: &[u8]) -> Option<u64> {
    let count = |word| u64::try_from(integer(word)?).ok();
    let bits = match format {
        [b'i' | b'I', bits @ ..] => count(bits).filter(|bits| (1..=64).contains(bits))?,
        [b'u' | b'U', bits @ ..] => count(bits).filter(|bits| (1..64).contains(bits))?,
        _ => return None,
    };
    let start = match offset {
        [b'#', index @ ..] => count(index)?.checked_mul(bits)?,
        _ => count(offset)?,
    };
    (start < MOST_BITS).then(|| start + bits)
}

/// BITOP. Its result is as long as its longest source.
fn bit_operation(node: &mut Node, call: &Invocation) -> Option<()> {
    let (&target, sources) = call.keys.split_first()?;
    let is_valid = match &call.args[0].to_ascii_uppercase()[..] {
        b"AND" | b"OR" | b"XOR" | b"ONE" => true,
        b"DIFF" | b"DIFF1" | b"ANDOR" => sources.len() > 1,
        name => name == b"NOT" && sources.len() == 1,
    };
    let mut size = is_valid.then_some(0)?;
    for &key in sources {
        if let Some(place) = node.read(call.db, key) {
            size = size.max(node.holds_string(place).then(|| node.store.value(place).size)?);
        }
    }
    if size == 0 {
        return node.delete(call.db, target, node.store.settings.lazyfree_server_del);
    }
    let value = Value::collection(Kind::Appended, size, size);
    node.set(call.db, target, (value, Ttl::Clear), Presence::Any, false)
}
