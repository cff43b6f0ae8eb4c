//! XREAD and XREADGROUP. Each looks its keys up twice: to check them, and to serve them.

use super::groups::{ALWAYS_CREATE_CONSUMERS, claim_of};
use super::{Args, count};
use crate::command::{Key, Kind, integer};
use crate::engine::calls::Invocation;
use crate::engine::node::Node;
use crate::keyspace::Place;
use crate::server::Releases;
use crate::units::{MILLISECOND, Nanos};
use crate::values::{Stream, StreamId};

/// The releases that serve a blocked client by running its command again, look-ups included.
const REPROCESS: Releases = Releases::since_redis(7, 2);

#[derive(Default)]
struct Options<'a> {
    count: usize,
    timeout: Option<Nanos>,
    /// A group and a consumer.
    reader: Option<(&'a [u8], &'a [u8])>,
    no_ack: bool,
    least_idle: Option<i64>,
    /// One for each key.
    ids: Args<'a>,
}

impl<'a> Options<'a> {
    fn parse(it: &Invocation<'a>) -> Option<Self> {
        let mut options = Self { count: usize::MAX, ..Self::default() };
        let mut words = it.args.iter();
        loop {
            match &words.next()?.to_ascii_uppercase()[..] {
                b"COUNT" => {
                    let most = integer(words.next()?)?;
                    options.count = if most > 0 { most as usize } else { usize::MAX };
                }
                b"BLOCK" => {
                    options.timeout = Some(count(words.next()?)?.saturating_mul(MILLISECOND));
                }
                b"GROUP" => options.reader = Some((words.next()?, words.next()?)),
                b"NOACK" => options.no_ack = true,
                b"CLAIM" => options.least_idle = Some(count(words.next()?)? as i64),
                b"STREAMS" => break,
                _ => return None,
            }
        }
        options.ids = words.as_slice().get(it.keys.len()..)?;
        (options.ids.len() == it.keys.len()).then_some(options)
    }

    fn block(&self, node: &mut Node, it: &Invocation) -> Option<()> {
        node.block(it, it.keys, Kind::MeasuredStream, self.timeout?);
        None
    }
}

fn look_up(node: &mut Node, db: u16, key: Key) -> Option<Place> {
    if node.ready_key().is_some() && !REPROCESS.contains(node.store.settings.version) {
        node.find_live(db, key)
    } else {
        node.read(db, key)
    }
}

pub(super) fn read(node: &mut Node, it: &Invocation) -> Option<()> {
    let options = Options::parse(it).filter(|options| options.reader.is_none())?;
    let mut is_served = false;
    for (&key, &id) in it.keys.iter().zip(options.ids) {
        let stream = match look_up(node, it.db, key) {
            Some(place) => Some(node.contents::<Stream>(place)?),
            None => None,
        };
        let after = match id {
            b"$" if node.ready_key() != Some(key) => StreamId::MAX,
            b"$" | b"+" => StreamId::MIN,
            _ => StreamId::parse(id)?,
        };
        is_served |= stream.is_some_and(|stream| stream.has_entry_after(after));
    }
    it.keys.iter().for_each(|&key| _ = look_up(node, it.db, key));
    if is_served { Some(()) } else { options.block(node, it) }
}

pub(super) fn read_in_group(node: &mut Node, it: &Invocation) -> Option<()> {
    let options = Options::parse(it)?;
    let (name, consumer) = options.reader?;
    for (&key, &id) in it.keys.iter().zip(options.ids) {
        let place = look_up(node, it.db, key)?;
        node.contents::<Stream>(place)?.has_unread(name)?;
        (id == b">" || StreamId::parse(id).is_some()).then_some(())?;
    }
    let creates = ALWAYS_CREATE_CONSUMERS.contains(node.store.settings.version);
    let (now, mut is_served) = (node.store.clock.wall(), false);
    for (&key, &id) in it.keys.iter().zip(options.ids) {
        let place = look_up(node, it.db, key)?;
        let (stream, history) = (node.contents::<Stream>(place)?, StreamId::parse(id));
        let has_reply = history.is_some() || stream.has_unread(name)?;
        let is_new = creates && !stream.has_consumer(name, consumer);
        drop(stream);
        if !(has_reply || is_new || options.least_idle.is_some()) {
            continue;
        }
        node.edit_at(place, |stream: &mut Stream, sizer| {
            stream.edit_group(name, sizer, |group| {
                let owner = group.add_consumer(consumer);
                if let Some(id) = history {
                    return group.read_history(owner, id, options.count, now);
                }
                let claim = options.least_idle.map(|idle| claim_of(consumer, idle, now));
                let claimed = claim.map_or(0, |claim| group.claim_idle(claim, options.count));
                is_served |= claimed > 0;
                group.read_new((!options.no_ack).then_some(owner), options.count - claimed, now);
            })
        });
        is_served |= has_reply;
    }
    if is_served { Some(()) } else { options.block(node, it) }
}
