//! Reads the arguments of commands as a server does. None stands for an error reply.

use super::options::LARGEST_VALUE;
use super::shapes::{AT_MILLI, AT_SECOND, MILLIS, SECONDS, Timing};
use super::summary::CommandName;
use crate::command::{Command, OnHit, Presence, Read, Ttl, TtlCondition, integer, is_option as is};
use crate::workload::dump::{string_value, value_of_payload};

/// Some 2,000 years: beyond any run, and far from overflowing.
const FURTHEST_MS: i64 = 1 << 46;

/// The TTL that `amount` gives, which may have passed.
pub(super) fn ttl(amount: &[u8], timing: Timing) -> Option<Ttl> {
    let ms = integer(amount)?.checked_mul(timing.unit_ms)?.clamp(-FURTHEST_MS, FURTHEST_MS);
    Some(if timing.absolute { Ttl::At(ms) } else { Ttl::In(ms) })
}

/// The same for commands that refuse an amount of 0 or less.
pub(super) fn positive_ttl(amount: &[u8], timing: Timing) -> Option<Ttl> {
    ttl(amount, timing).filter(|ttl| matches!(ttl, Ttl::In(1..) | Ttl::At(1..)))
}

fn timing_of(option: &[u8]) -> Option<Timing> {
    match CommandName::new(option)?.bytes() {
        b"EX" => Some(SECONDS),
        b"PX" => Some(MILLIS),
        b"EXAT" => Some(AT_SECOND),
        b"PXAT" => Some(AT_MILLI),
        _ => None,
    }
}

pub(super) fn set(value: &[u8], options: &[&[u8]]) -> Option<Command> {
    let (mut ttl, mut only_if, mut get) = (Ttl::Clear, Presence::Any, false);
    let mut options = options.iter();
    while let Some(option) = options.next() {
        match CommandName::new(option)?.bytes() {
            b"NX" if only_if != Presence::Present => only_if = Presence::Absent,
            b"XX" if only_if != Presence::Absent => only_if = Presence::Present,
            b"GET" => get = true,
            b"KEEPTTL" if matches!(ttl, Ttl::Clear | Ttl::Keep) => ttl = Ttl::Keep,
            // Values are not kept, so a comparison with one is taken to hold.
            b"IFEQ" => only_if = options.next().and(Some(Presence::Present))?,
            name if ttl == Ttl::Clear => ttl = positive_ttl(options.next()?, timing_of(name)?)?,
            _ => return None,
        }
    }
    Some(Command::Set { value: string_value(value), ttl, only_if, get })
}

pub(super) fn get_ex(options: &[&[u8]]) -> Option<Command> {
    let ttl = match options {
        [] => return Some(Command::GET),
        [option] if is(option, "PERSIST") => Some(Ttl::Clear),
        // The key is looked up before the amount is checked.
        [option, amount] => positive_ttl(amount, timing_of(option)?),
        _ => return None,
    };
    let applying = |ttl| Read { ttl, on_hit: OnHit::ApplyTtl, ..Read::PLAIN };
    Some(Command::Get(ttl.map_or(Read::PLAIN, applying)))
}

pub(super) fn expire(amount: &[u8], timing: Timing, options: &[&[u8]]) -> Option<Command> {
    let mut only_if = TtlCondition::default();
    for option in options {
        match CommandName::new(option)?.bytes() {
            b"NX" => only_if.without_ttl = true,
            b"XX" => only_if.with_ttl = true,
            b"GT" => only_if.later = true,
            b"LT" => only_if.earlier = true,
            _ => return None,
        }
    }
    let TtlCondition { without_ttl, with_ttl, later, earlier } = only_if;
    let clash = (without_ttl && (with_ttl || later || earlier)) || (later && earlier);
    (!clash).then_some(Command::Expire { ttl: ttl(amount, timing)?, only_if })
}

pub(super) fn restore(amount: &[u8], payload: &[u8], options: &[&[u8]]) -> Option<Command> {
    let has = |name| options.iter().any(|option| is(option, name));
    let timing = if has("ABSTTL") { AT_MILLI } else { MILLIS };
    let ttl = match integer(amount)? {
        0 => Ttl::Clear,
        // An error, but one that the server finds only after it has looked the key up.
        ..0 => Ttl::In(-1),
        _ => positive_ttl(amount, timing)?,
    };
    Some(Command::Restore { value: value_of_payload(payload)?.0, ttl, replace: has("REPLACE") })
}

/// A change in place that reaches the byte before `end`.
pub(super) fn extend(end: u64) -> Option<Command> {
    (end <= LARGEST_VALUE).then_some(Command::Extend { to_size: end as u32 })
}

/// A number that is not negative.
pub(super) fn count(argument: &[u8]) -> Option<u64> {
    integer(argument)?.try_into().ok()
}

/// The argument that follows this option.
pub(super) fn after<'a>(option: &str, options: &[&'a [u8]]) -> Option<&'a [u8]> {
    options.windows(2).find(|pair| is(pair[0], option)).map(|pair| pair[1])
}
