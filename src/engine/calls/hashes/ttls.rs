//! The commands that end in `FIELDS n field...`, most of which deal with TTLs.

use super::{Invocation, make_room, read, write, write_existing};
use crate::command::{Timing, Ttl, integer, is_option};
use crate::engine::node::Node;
use crate::keyspace::NO_DEADLINE;
use crate::server::{Layout, Releases};
use crate::units::UnixMillis;
use crate::values::{Collection, Element, field_id};

/// Redis refuses deadlines from this on.
const END_OF_TIME: UnixMillis = 1 << 46;

type Arguments<'a> = &'a [&'a [u8]];

/// A command's options, and the words of its fields, of which each has `width`.
fn split<'a>(
    node: &Node,
    arguments: Arguments<'a>,
    width: usize,
) -> Option<(Vec<&'a [u8]>, Arguments<'a>)> {
    let at = arguments.iter().position(|word| is_option(word, "FIELDS"))?;
    let (before, [_, count, rest @ ..]) = arguments.split_at(at) else { return None };
    let count = usize::try_from(integer(count)?).ok().filter(|&count| count > 0)?;
    let (fields, after) = rest.split_at_checked(count.checked_mul(width)?)?;
    let may_follow = || Releases::since_redis(8, 4).contains(node.store.settings.version);
    (after.is_empty() || may_follow()).then(|| ([before, after].concat(), fields))
}

fn only_fields<'a>(node: &Node, call: &Invocation<'a>) -> Option<Arguments<'a>> {
    let (options, fields) = split(node, &call.args[1..], 1)?;
    options.is_empty().then_some(fields)
}

fn deadline(node: &Node, time: &[u8], timing: Timing) -> Option<UnixMillis> {
    let ttl = timing.ttl(time).filter(|ttl| matches!(ttl, Ttl::In(0..) | Ttl::At(0..)))?;
    Some(node.deadline_from(ttl, NO_DEADLINE))
        .filter(|&deadline| deadline < END_OF_TIME || node.store.profile.sweeps_fields)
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
    let (mut options, mut words) = (Options::default(), words.iter());
    while let Some(word) = words.next() {
        let is = |option| is_option(word, option);
        let is_repeated = if let Some(timing) = Timing::named(word) {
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
    (only_fields(node, call).is_some() || !node.store.profile.sweeps_fields)
        .then(|| read(node, call))?
}

/// The HEXPIRE family.
pub(super) fn expire(node: &mut Node, call: &Invocation, timing: Timing) -> Option<()> {
    // These have the `denyoom` flag in 7.4 alone.
    if node.out_of_memory && node.store.profile.layout == Layout::Separate {
        node.store.stats.count_rejection(call.keys[0].group, node.store.clock.now());
        return None;
    }
    let arguments = split(node, &call.args[2..], 1).and_then(|(options, fields)| {
        let applies: fn(UnixMillis, UnixMillis) -> bool = match options[..] {
            [] => |_, _| true,
            [it] if is_option(it, "NX") => |old, _| old == NO_DEADLINE,
            [it] if is_option(it, "XX") => |old, _| old != NO_DEADLINE,
            [it] if is_option(it, "GT") => |old, new| new > old,
            [it] if is_option(it, "LT") => |old, new| new < old,
            [one, other] if node.store.profile.sweeps_fields => {
                let has = |option| is_option(one, option) || is_option(other, option);
                match (has("XX"), has("GT"), has("LT")) {
                    (true, true, _) => |old, new| new > old,
                    (true, _, true) => |old, new| old != NO_DEADLINE && new < old,
                    _ => return None,
                }
            }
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
    let fields = checked(node, call, only_fields(node, call))?;
    write_existing(node, call, |hash| {
        for id in fields.iter().map(|name| field_id(name)) {
            hash.peek(id).inspect(|&field| hash.set_deadline(id, field, NO_DEADLINE));
        }
        Some(())
    })
}

pub(super) fn get_and_delete(node: &mut Node, call: &Invocation) -> Option<()> {
    let fields = checked(node, call, only_fields(node, call))?;
    write_existing(node, call, |hash| {
        for id in fields.iter().map(|name| field_id(name)) {
            hash.get(id).inspect(|_| hash.delete(id));
        }
        Some(())
    })
}

pub(super) fn get_and_expire(node: &mut Node, call: &Invocation) -> Option<()> {
    let arguments = split(node, &call.args[1..], 1)
        .and_then(|(words, fields)| Some((options(node, &words, "PERSIST")?, fields)))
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
    let (words, pairs) = split(node, &call.args[1..], 2)?;
    let (options, (pairs, _)) = (options(node, &words, "KEEPTTL")?, pairs.as_chunks());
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
