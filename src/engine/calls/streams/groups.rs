//! The commands that change consumer groups without reading entries.

use super::{count, counted_ids, ids, ids_and_deletion};
use crate::command::{integer, is_option};
use crate::engine::calls::Invocation;
use crate::engine::node::Node;
use crate::memory::Sizer;
use crate::server::Releases;
use crate::units::UnixMillis;
use crate::values::{Claim, GroupEditor, Stream, StreamId};

/// The releases in which reading or claiming nothing still creates the consumer.
pub(super) const ALWAYS_CREATE_CONSUMERS: Releases = Releases::since_redis(7, 2);

/// XGROUP.
pub(super) fn manage(node: &mut Node, it: &Invocation) -> Option<()> {
    let [action, _, name, rest @ ..] = it.args else { return None };
    let is = |name| is_option(action, name);
    let position = |stream: &Stream, word: &[u8]| match word {
        b"$" => Some(stream.last_id()),
        _ => StreamId::parse(word),
    };
    let change = |stream: &mut Stream, sizer: &Sizer| match *rest {
        [id, ..] if is("CREATE") => stream.create_group(name, position(stream, id)?, sizer),
        [id, ..] if is("SETID") => {
            let id = position(stream, id)?;
            stream.edit_group(name, sizer, |group| *group.last_id() = id)
        }
        [] if is("DESTROY") => stream.destroy_group(name, sizer),
        [consumer] if is("CREATECONSUMER") => {
            stream.edit_group(name, sizer, |group| _ = group.add_consumer(consumer))
        }
        [consumer] if is("DELCONSUMER") => {
            stream.edit_group(name, sizer, |group| group.remove_consumer(consumer))
        }
        _ => None,
    };
    let creates = rest.split_first().is_some_and(|(id, options)| {
        let is_valid = *id == b"$" || StreamId::parse(id).is_some();
        is("CREATE") && is_valid && options.iter().any(|it| is_option(it, "MKSTREAM"))
    });
    if creates {
        node.edit_or_create(it.db, it.keys[0], change)?
    } else {
        node.edit_existing(it.db, it.keys[0], change)?
    }
}

/// Changes the group that the second argument names. Its key is looked up as for a read.
fn edit(
    node: &mut Node,
    it: &Invocation,
    change: impl FnOnce(&mut GroupEditor) -> Option<()>,
) -> Option<()> {
    let place = node.read(it.db, it.keys[0])?;
    node.edit_at(place, |stream: &mut Stream, sizer| stream.edit_group(it.args[1], sizer, change))??
}

pub(super) fn acknowledge(node: &mut Node, it: &Invocation) -> Option<()> {
    edit(node, it, |group| {
        ids(&it.args[2..])?.into_iter().filter_map(|id| group.acknowledge(id)).last().map(drop)
    })
}

pub(super) fn acknowledge_and_delete(node: &mut Node, it: &Invocation) -> Option<()> {
    let place = node.read(it.db, it.keys[0])?;
    let (ids, deletion) = ids_and_deletion(&it.args[2..])?;
    node.edit_at(place, |stream: &mut Stream, sizer| {
        for id in ids {
            if let Some(id) = stream.edit_group(it.args[1], sizer, |it| it.acknowledge(id))? {
                stream.delete_exactly(id, deletion, sizer);
            }
        }
        Some(())
    })?
}

/// XNACK.
pub(super) fn release(node: &mut Node, it: &Invocation) -> Option<()> {
    node.edit_existing(it.db, it.keys[0], |stream: &mut Stream, sizer| {
        let (ids, options) = counted_ids(&it.args[3..])?;
        let force = options.iter().any(|it| is_option(it, "FORCE"));
        stream.edit_group(it.args[1], sizer, |group| {
            ids.into_iter().for_each(|id| group.release(id, force));
        })
    })?
}

/// A claim of the entries that have been idle for at least `least_idle` milliseconds.
pub(super) fn claim_of<'a>(consumer: &'a [u8], least_idle: i64, now: UnixMillis) -> Claim<'a> {
    let delivered_by = if least_idle > 0 { now.saturating_sub(least_idle) } else { i64::MAX };
    Claim { consumer, delivered_by, at: now }
}

pub(super) fn claim(node: &mut Node, it: &Invocation) -> Option<()> {
    let now = node.store.clock.wall();
    let creates = ALWAYS_CREATE_CONSUMERS.contains(node.store.settings.version);
    edit(node, it, |group| {
        let mut claim = claim_of(it.args[2], integer(it.args[3])?, now);
        let ids: Vec<_> = it.args[4..].iter().map_while(|word| StreamId::parse(word)).collect();
        let (mut options, mut force) = (it.args[4 + ids.len()..].iter(), false);
        let mut last_id = *group.last_id();
        while let Some(option) = options.next() {
            match &option.to_ascii_uppercase()[..] {
                b"FORCE" => force = true,
                b"JUSTID" => {}
                b"IDLE" => claim.at = now.saturating_sub(integer(options.next()?)?),
                b"TIME" => claim.at = integer(options.next()?)?,
                b"RETRYCOUNT" => _ = integer(options.next()?)?,
                b"LASTID" => last_id = last_id.max(StreamId::parse(options.next()?)?),
                _ => return None,
            }
        }
        claim.at = if (0..now).contains(&claim.at) { claim.at } else { now };
        *group.last_id() = last_id;
        if creates {
            group.add_consumer(claim.consumer);
        }
        ids.into_iter().for_each(|id| group.claim(id, claim, force));
        Some(())
    })
}

pub(super) fn claim_automatically(node: &mut Node, it: &Invocation) -> Option<()> {
    const DEFAULT_COUNT: u64 = 100;
    let claim = claim_of(it.args[2], integer(it.args[3])?, node.store.clock.wall());
    let from = match it.args[4] {
        b"-" => StreamId::MIN,
        b"+" => StreamId::MAX,
        [b'(', id @ ..] => StreamId::parse(id)?.next()?,
        id => StreamId::parse(id)?,
    };
    let (mut options, mut most) = (it.args[5..].iter(), DEFAULT_COUNT);
    while let Some(option) = options.next() {
        if is_option(option, "COUNT") {
            most = count(options.next()?).filter(|&most| most > 0)?;
        } else if !is_option(option, "JUSTID") {
            return None;
        }
    }
    let creates = ALWAYS_CREATE_CONSUMERS.contains(node.store.settings.version);
    edit(node, it, |group| {
        if creates {
            group.add_consumer(claim.consumer);
        }
        group.claim_from(from, claim, most as usize);
        Some(())
    })
}
