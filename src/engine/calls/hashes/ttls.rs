//! The commands that end in `FIELDS n field...`, most of which deal with TTLs.

use super::{Invocation, make_room, read, write, write_existing};
use crate::command::{integer, is_option};
use crate::engine::node::Node;
use crate::keyspace::NO_DEADLINE;
use crate::server::Layout;
use crate::units::UnixMillis;
use crate::values::{Collection, Element, field_id};

/// The milliseconds of a time's unit, and whether it counts from 1970.
type Timing = (i64, bool);

pub(super) const SECONDS: Timing = (1000, false);
pub(super) const MILLIS: Timing = (1, false);
pub(super) const AT_SECOND: Timing = (1000, true);
pub(super) const AT_MILLI: Timing = (1, true);

/// Redis refuses deadlines from this on.
const END_OF_TIME: UnixMillis = 1 << 46;

type Arguments<'a> = &'a [&'a [u8]];

/// The options before `FIELDS`, and the words after its count, of which each field has `width`.
fn split(arguments: Arguments<'_>, width: usize) -> Option<(Arguments<'_>, Arguments<'_>)> {
    let at = arguments.iter().position(|word| is_option(word, "FIELDS"))?;
    let (options, [_, count, fields @ ..]) = arguments.split_at(at) else { return None };
    let count = usize::try_from(integer(count)?).ok().filter(|&count| count > 0)?;
    (count.checked_mul(width)? == fields.len()).then_some((options, fields))
}

fn only_fields<'a>(call: &Invocation<'a>) -> Option<Arguments<'a>> {
    split(&call.args[1..], 1).filter(|(options, _)| options.is_empty()).map(|(_, fields)| fields)
}

fn deadline(node: &Node, time: &[u8], (unit, is_absolute): Timing) -> Option<UnixMillis> {
    let millis = integer(time).filter(|&time| time >= 0)?.checked_mul(unit)?;
    let deadline = millis.checked_add(if is_absolute { 0 } else { node.store.clock.wall() })?;
    (deadline < END_OF_TIME || node.store.profile.sweeps_fields)
        .then_some(deadline.min(NO_DEADLINE - 1))
}

/// The options of HGETEX and HSETEX.
#[derive(Default)]
struct Options {
    deadline: Option<UnixMillis>,
    /// PERSIST for the one, KEEPTTL for the other.
    has_flag: bool,
    fields_must_exist: Option<bool>,
    key_must_exist: Option<bool>,
}

fn options(node: &Node, words: Arguments, flag: &str) -> Option<Options> {
    let timings = [("EX", SECONDS), ("PX", MILLIS), ("EXAT", AT_SECOND), ("PXAT", AT_MILLI)];
    let (mut options, mut words) = (Options::default(), words.iter());
    while let Some(word) = words.next() {
        let is = |option| is_option(word, option);
        let is_repeated = if let Some(&(_, timing)) = timings.iter().find(|it| is(it.0)) {
            options.deadline.replace(deadline(node, words.next()?, timing)?).is_some()
        } else if is(flag) {
            std::mem::replace(&mut options.has_flag, true)
        } else if is("FNX") || is("FXX") {
            options.fields_must_exist.replace(is("FXX")).is_some()
        } else if (is("NX") || is("XX")) && node.store.profile.sweeps_fields {
            options.key_must_exist.replace(is("XX")).is_some()
        } else {
            return None;
        };
        if is_repeated || (options.has_flag && options.deadline.is_some()) {
            return None;
        }
    }
    Some(options)
}

/// Valkey reads a command's arguments before it looks up the key, and Redis after. This makes
/// Redis's look-up if they are wrong.
fn checked<T>(node: &mut Node, call: &Invocation, arguments: Option<T>) -> Option<T> {
    if arguments.is_none() && !node.store.profile.sweeps_fields {
        node.find_for_write(call.db, call.keys[0]);
    }
    arguments
}

/// The HTTL family.
pub(super) fn inspect(node: &mut Node, call: &Invocation) -> Option<()> {
    (only_fields(call).is_some() || !node.store.profile.sweeps_fields).then(|| read(node, call))?
}

/// The HEXPIRE family.
pub(super) fn expire(node: &mut Node, call: &Invocation, timing: Timing) -> Option<()> {
    // These have the `denyoom` flag in 7.4 alone.
    if node.out_of_memory && node.store.profile.layout == Layout::Separate {
        node.store.stats.count_rejection(call.keys[0].group, node.store.clock.now());
        return None;
    }
    let arguments = split(&call.args[2..], 1).and_then(|(options, fields)| {
        let applies: fn(UnixMillis, UnixMillis) -> bool = match options {
            [] => |_, _| true,
            [it] if is_option(it, "NX") => |old, _| old == NO_DEADLINE,
            [it] if is_option(it, "XX") => |old, _| old != NO_DEADLINE,
            [it] if is_option(it, "GT") => |old, new| new > old,
            [it] if is_option(it, "LT") => |old, new| new < old,
            _ => return None,
        };
        Some((deadline(node, call.args[1], timing)?, applies, fields))
    });
    let (deadline, applies, fields) = checked(node, call, arguments)?;
    write_existing(node, call, |hash| {
        if !hash.sizer.profile.sweeps_fields {
            hash.hash.allow_ttls(hash.sizer);
        }
        for id in fields.iter().map(|name| field_id(name)) {
            if let Some(field) = hash.find(id).filter(|field| applies(field.deadline, deadline)) {
                hash.set_deadline(id, field, deadline);
            }
        }
        Some(())
    })
}

pub(super) fn persist(node: &mut Node, call: &Invocation) -> Option<()> {
    let fields = checked(node, call, only_fields(call))?;
    write_existing(node, call, |hash| {
        for id in fields.iter().map(|name| field_id(name)) {
            hash.peek(id).inspect(|&field| hash.set_deadline(id, field, NO_DEADLINE));
        }
        Some(())
    })
}

pub(super) fn get_and_delete(node: &mut Node, call: &Invocation) -> Option<()> {
    let fields = checked(node, call, only_fields(call))?;
    write_existing(node, call, |hash| {
        for id in fields.iter().map(|name| field_id(name)) {
            hash.get(id).inspect(|_| hash.delete(id));
        }
        Some(())
    })
}

pub(super) fn get_and_expire(node: &mut Node, call: &Invocation) -> Option<()> {
    let arguments = split(&call.args[1..], 1)
        .and_then(|(words, fields)| Some((options(node, words, "PERSIST")?, fields)))
        .filter(|(options, _)| options.fields_must_exist.or(options.key_must_exist).is_none());
    let (options, fields) = checked(node, call, arguments)?;
    let deadline = options.deadline.or(options.has_flag.then_some(NO_DEADLINE));
    // Only Valkey counts a hit or a miss.
    let (db, key, is_valkey) = (call.db, call.keys[0], node.store.profile.sweeps_fields);
    let place = if is_valkey { node.read(db, key) } else { node.find_for_write(db, key) }?;
    node.edit_hash((db, key), Some(place), |hash| {
        if options.deadline.is_some() && !is_valkey {
            hash.hash.allow_ttls(hash.sizer);
        }
        for id in fields.iter().map(|name| field_id(name)) {
            if let Some((field, deadline)) = hash.get(id).zip(deadline) {
                hash.set_deadline(id, field, deadline);
            }
        }
        Some(())
    })
}

pub(super) fn set_and_expire(node: &mut Node, call: &Invocation) -> Option<()> {
    let (words, pairs) = split(&call.args[1..], 2)?;
    let (options, (pairs, _)) = (options(node, words, "KEEPTTL")?, pairs.as_chunks());
    write(node, call, |hash| {
        let exists = !hash.hash.is_gone();
        let mut all_fields =
            |wanted| pairs.iter().all(|[name, _]| hash.get(field_id(name)).is_some() == wanted);
        if options.key_must_exist == Some(!exists)
            || !options.fields_must_exist.is_none_or(&mut all_fields)
        {
            return None;
        }
        let (is_valkey, has_passed) = (
            hash.sizer.profile.sweeps_fields,
            options.deadline.is_some_and(|it| hash.has_passed(it)),
        );
        if !(is_valkey && has_passed) {
            make_room(hash, pairs);
        }
        if options.deadline.is_some() && !is_valkey {
            hash.hash.allow_ttls(hash.sizer);
        }
        for [name, value] in pairs {
            let id = field_id(name);
            if has_passed {
                hash.expire(id);
                continue;
            }
            let kept = hash.find(id).filter(|_| options.has_flag).map(|field| field.deadline);
            hash.set(name, Element::of(value), options.deadline.or(kept).unwrap_or(NO_DEADLINE));
        }
        Some(())
    })
}
