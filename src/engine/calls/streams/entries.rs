//! The commands that add and delete a stream's entries.

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::{Args, count, deletion, ids, ids_and_deletion};
use crate::command::is_option;
use crate::engine::calls::Invocation;
use crate::engine::node::Node;
use crate::memory::Sizer;
use crate::values::{Deletion, NewId, Stream, StreamId, Threshold};

/// The most entries that trimming with `~` removes unless it is told otherwise.
const DEFAULT_LIMIT: u64 = 10_000;

/// The options of XADD and XTRIM.
#[derive(Default)]
struct Options<'a> {
    threshold: Option<Threshold>,
    is_approximate: bool,
    limit: Option<u64>,
    deletion: Deletion,
    must_exist: bool,
    /// A producer and its name for the message, unless that comes from the contents.
    producer: Option<(&'a [u8], Option<&'a [u8]>)>,
}

impl<'a> Options<'a> {
    /// Also gives the words that follow them.
    fn parse(mut words: Args<'a>) -> Option<(Self, Args<'a>)> {
        let mut options = Self::default();
        loop {
            words = match words {
                [name, rest @ ..] if is_option(name, "MAXLEN") || is_option(name, "MINID") => {
                    options.is_approximate = matches!(rest, [b"~", _, ..]);
                    let has_sign = matches!(rest, [b"~" | b"=", _, ..]);
                    let (value, rest) = rest[usize::from(has_sign)..].split_first()?;
                    let threshold = if is_option(name, "MAXLEN") {
                        Threshold::MaxLen(count(value)?)
                    } else {
                        Threshold::MinId(StreamId::parse(value)?)
                    };
                    options.threshold.replace(threshold).is_none().then_some(rest)?
                }
                [name, most, rest @ ..] if is_option(name, "LIMIT") => {
                    options.limit = Some(count(most)?);
                    rest
                }
                [name, rest @ ..] if is_option(name, "NOMKSTREAM") => {
                    options.must_exist = true;
                    rest
                }
                [name, producer, message, rest @ ..] if is_option(name, "IDMP") => {
                    options.producer = Some((producer, Some(message)));
                    rest
                }
                [name, producer, rest @ ..] if is_option(name, "IDMPAUTO") => {
                    options.producer = Some((producer, None));
                    rest
                }
                [name, rest @ ..] if deletion(name).is_some() => {
                    options.deletion = deletion(name)?;
                    rest
                }
                _ => break,
            };
        }
        (options.is_approximate || options.limit.is_none()).then_some((options, words))
    }

    fn trim(&self, stream: &mut Stream, sizer: &Sizer) {
        let Some(threshold) = self.threshold else { return };
        let limit = self.limit.map_or(DEFAULT_LIMIT, |it| if it == 0 { u64::MAX } else { it });
        stream.trim(threshold, self.is_approximate.then_some(limit), self.deletion, sizer);
    }
}

pub(super) fn add(node: &mut Node, it: &Invocation) -> Option<()> {
    let (options, rest) = Options::parse(&it.args[1..])?;
    let (id, pairs) = rest.split_first().filter(|_| rest.len() >= 3 && rest.len() % 2 == 1)?;
    let now = node.store.clock.wall();
    let id = match *id {
        b"*" => NewId::Now(now),
        _ if options.producer.is_some() => return None,
        [ms @ .., b'-', b'*'] => NewId::Within(str::from_utf8(ms).ok()?.parse().ok()?),
        _ => NewId::Exactly(StreamId::parse(id).filter(|&id| id > StreamId::MIN)?),
    };
    let change = |stream: &mut Stream, sizer: &Sizer| {
        if let Some((producer, message)) = options.producer {
            let of_pair = |pair: &[&[u8]]| xxh3_64_with_seed(pair[1], xxh3_64(pair[0]));
            let of_contents = || pairs.chunks(2).map(of_pair).fold(0, u64::wrapping_add);
            let message = message.map_or_else(of_contents, xxh3_64);
            stream.producers().record(xxh3_64(producer), message, now).then_some(())?;
        }
        stream.add(id, pairs, sizer).map(|()| options.trim(stream, sizer))
    };
    if options.must_exist {
        node.edit_existing(it.db, it.keys[0], change)??;
    } else {
        node.edit_or_create(it.db, it.keys[0], change)??;
    }
    node.signal_key_as_ready(it.db, it.keys[0]);
    Some(())
}

pub(super) fn trim(node: &mut Node, it: &Invocation) -> Option<()> {
    let (options @ Options { threshold: Some(_), .. }, []) = Options::parse(&it.args[1..])? else {
        return None;
    };
    node.edit_existing(it.db, it.keys[0], |stream, sizer| options.trim(stream, sizer))
}

pub(super) fn delete(node: &mut Node, it: &Invocation) -> Option<()> {
    node.edit_existing(it.db, it.keys[0], |stream: &mut Stream, sizer| {
        ids(&it.args[1..])?.into_iter().for_each(|id| stream.delete(id, Deletion::KeepRef, sizer));
        Some(())
    })?
}

pub(super) fn delete_with_options(node: &mut Node, it: &Invocation) -> Option<()> {
    node.edit_existing(it.db, it.keys[0], |stream: &mut Stream, sizer| {
        let (ids, deletion) = ids_and_deletion(&it.args[1..])?;
        ids.into_iter().for_each(|id| stream.delete(id, deletion, sizer));
        Some(())
    })?
}

pub(super) fn set_id(node: &mut Node, it: &Invocation) -> Option<()> {
    let id = StreamId::parse(it.args[1])?;
    node.edit_existing(it.db, it.keys[0], |stream: &mut Stream, _| stream.set_last_id(id))?
}

pub(super) fn configure(node: &mut Node, it: &Invocation) -> Option<()> {
    node.edit_existing(it.db, it.keys[0], |stream: &mut Stream, _| {
        let producers = stream.producers();
        let (mut seconds, mut most) = (producers.seconds, producers.most);
        for option in it.args[1..].chunks(2) {
            let within = |most| count(option.get(1)?).filter(|it| (1..=most).contains(it));
            match option[0] {
                name if is_option(name, "IDMP-DURATION") => seconds = within(86_400)? as i64,
                name if is_option(name, "IDMP-MAXSIZE") => most = within(10_000)? as usize,
                _ => return None,
            }
        }
        producers.configure(seconds, most);
        Some(())
    })?
}

pub(super) fn record_message(node: &mut Node, it: &Invocation) -> Option<()> {
    let now = node.store.clock.wall();
    node.edit_existing(it.db, it.keys[0], |stream: &mut Stream, _| {
        stream.producers().record(xxh3_64(it.args[1]), xxh3_64(it.args[2]), now);
    })
}
