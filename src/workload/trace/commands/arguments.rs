//! Reads the arguments of commands as a server does. None stands for an error reply.

use crate::command::{
    Command, Digest, OnHit, Payload, Read, SetOptions, Timing, Ttl, TtlCondition, integer,
    is_option as is,
};
use crate::workload::dump::value_of_payload;
use crate::workload::trace::options::LARGEST_VALUE;
use crate::workload::trace::summary::CommandName;

/// SET as a request. None also if only a call can do it.
#[inline]
pub(super) fn set(text: &[u8], options: SetOptions) -> Option<Command> {
    let SetOptions { ttl, only_if, get, comparison } = options;
    let (value, digest) = Digest::of(text);
    comparison.is_none().then_some(Command::Set { value, ttl, only_if, get, digest })
}

pub(super) fn get_ex(options: &[&[u8]]) -> Option<Command> {
    let ttl = match options {
        [] => return Some(Command::GET),
        [option] if is(option, "PERSIST") => Some(Ttl::Clear),
        // The key is looked up before the amount is checked.
        [option, amount] => Timing::named(option)?.positive_ttl(amount),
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
    (!clash).then_some(Command::Expire { ttl: timing.ttl(amount)?, only_if })
}

/// A RESTORE of a value that is known by its size alone.
pub(super) fn restore(arguments: &[&[u8]]) -> Option<Command> {
    let (value, None) = value_of_payload(arguments.get(1)?)? else { return None };
    let (ttl, replace) = restore_options(arguments)?;
    Some(Command::Restore { value, ttl, replace })
}

/// A RESTORE of a value that has contents.
pub(super) fn payload(arguments: &[&[u8]]) -> Option<Payload> {
    let (ttl, replace) = restore_options(arguments)?;
    Some(Payload { saved: value_of_payload(arguments[1])?.1?, ttl, replace })
}

/// The TTL and REPLACE among the arguments after the key.
fn restore_options(arguments: &[&[u8]]) -> Option<(Ttl, bool)> {
    let [amount, _payload, options @ ..] = arguments else { return None };
    let has = |name| options.iter().any(|option| is(option, name));
    let timing = if has("ABSTTL") { Timing::AT_MILLI } else { Timing::MILLIS };
    let ttl = match integer(amount)? {
        0 => Ttl::Clear,
        // An error, but one that the server finds only after it has looked the key up.
        ..0 => Ttl::In(-1),
        _ => timing.positive_ttl(amount)?,
    };
    Some((ttl, has("REPLACE")))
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
