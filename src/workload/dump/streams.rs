//! Reads a stream: its nodes of entries, its groups and their consumers.

use std::io::Read;

use super::elements::Elements;
use super::encoding::Decoder;
use super::file::LATEST;
use super::members::Gatherer;
use super::packed::{Entry, Packing};
use crate::Result;
use crate::command::{Kind, Value};
use crate::values::{SavedConsumer, SavedGroup, SavedId, SavedStream, SavedStreamNode};

/// A stream's ID, and a time, in bytes.
const ID: u64 = 16;
const TIME: u64 = 8;
/// About what a server spends on indexing a node of entries, on a group or consumer, and on an
/// entry that waits to be acknowledged.
const NODE_BYTES: u64 = 64;
const READER_BYTES: u64 = 128;
const PENDING_BYTES: u64 = 96;

/// A stream in one of the five layouts, each of which adds to the one before: as a number of
/// allocations, and as far as it is gathered.
pub(super) fn stream(
    decoder: &mut Decoder<impl Read>,
    layout: u8,
    gatherer: &mut Gatherer,
) -> Result<(Value, SavedStream)> {
    let (mut parts, mut stream) = (Elements::default(), SavedStream::default());
    let (mut master_id, mut packed) = (Vec::new(), Vec::new());
    decoder.repeat(|decoder| {
        decoder.string(&mut master_id)?;
        decoder.string(&mut packed)?;
        parts.add(packed.len() as u64 + NODE_BYTES, None);
        let node = node(&master_id, &packed, gatherer);
        let node = node.ok_or_else(|| decoder.corrupt("a stream's node is malformed"))?;
        stream.nodes.extend(gatherer.admits(ID * node.ids.len() as u64).then_some(node));
        Ok(())
    })?;
    let _length = decoder.length()?;
    stream.last_id = (decoder.length()?, decoder.length()?);
    // Its first ID, last deleted ID and entries ever added.
    decoder.skip_lengths(if layout >= 2 { 5 } else { 0 })?;
    decoder.repeat(|decoder| {
        let group = consumer_group(decoder, layout, &mut parts, gatherer)?;
        stream.groups.extend(gatherer.admits(READER_BYTES).then_some(group));
        Ok(())
    })?;
    if layout >= 4 {
        idempotent_producers(decoder, &mut parts)?;
    }
    Ok((parts.value(Kind::Opaque), stream))
}

fn id(bytes: [u8; ID as usize]) -> SavedId {
    let both = u128::from_be_bytes(bytes);
    ((both >> 64) as u64, both as u64)
}

/// A node is its two counts and master fields, then its entries (t_stream.c). None if it is malformed.
fn node(master_id: &[u8], packed: &[u8], gatherer: &mut Gatherer) -> Option<SavedStreamNode> {
    const DELETED: i64 = 1;
    const SAME_FIELDS: i64 = 2;
    let mut items = Vec::new();
    Packing::Listpack.walk(packed, |_, item| items.push(item))?;
    let count = |item: &Entry| usize::try_from(item.integer()?).ok();
    let (master_id, bytes) = (id(master_id.try_into().ok()?), packed.len() as u64);
    let mut node = SavedStreamNode { master_id, bytes, ..SavedStreamNode::default() };
    let [_, _, fields, rest @ ..] = &items[..] else { return None };
    let (fields, rest) = rest.split_at_checked(count(fields)?)?;
    fields.iter().for_each(|&field| gatherer.add(field, &mut node.master_fields));
    let mut rest = rest.get(1..)?;
    while let [flags, millis, sequence, after @ ..] = rest {
        let flags = flags.integer()?;
        if flags & DELETED == 0 {
            let millis = master_id.0.wrapping_add_signed(millis.integer()?);
            node.ids.push((millis, master_id.1.wrapping_add_signed(sequence.integer()?)));
        } else {
            node.deleted += 1;
        }
        let own =
            if flags & SAME_FIELDS == 0 { 1 + 2 * count(after.first()?)? } else { fields.len() };
        rest = after.get(own..)?.get(1..)?;
    }
    rest.is_empty().then_some(node)
}

fn consumer_group(
    decoder: &mut Decoder<impl Read>,
    layout: u8,
    parts: &mut Elements,
    gatherer: &mut Gatherer,
) -> Result<SavedGroup> {
    let name = gatherer.read(decoder)?.1.to_vec();
    let last_id = (decoder.length()?, decoder.length()?);
    let mut group = SavedGroup { name, last_id, ..SavedGroup::default() };
    decoder.skip_lengths(usize::from(layout >= 2))?;
    parts.add(READER_BYTES, None);
    decoder.repeat(|pending| {
        parts.add(PENDING_BYTES, None);
        let entry = (id(pending.array()?), i64::from_le_bytes(pending.array()?).clamp(0, LATEST));
        group.pending.extend(gatherer.admits(TIME).then_some(entry));
        pending.skip_lengths(1)
    })?;
    decoder.repeat(|decoder| {
        parts.add(READER_BYTES, None);
        let name = gatherer.read(decoder)?.1.to_vec();
        let mut consumer = SavedConsumer { name, pending: Vec::new() };
        decoder.skip(if layout >= 3 { 2 * TIME } else { TIME })?;
        decoder.repeat(|pending| {
            consumer.pending.extend(gatherer.admits(0).then_some(id(pending.array()?)));
            Ok(())
        })?;
        group.consumers.extend(gatherer.admits(READER_BYTES).then_some(consumer));
        Ok(())
    })?;
    if layout >= 5 {
        decoder.repeat(|refused| refused.skip(ID))?;
    }
    Ok(group)
}

fn idempotent_producers(decoder: &mut Decoder<impl Read>, parts: &mut Elements) -> Result<()> {
    decoder.skip_lengths(2)?;
    decoder.repeat(|producer| {
        producer.measure()?;
        let entries = producer.repeat(|entry| {
            parts.add(entry.measure()?.length.saturating_add(PENDING_BYTES), None);
            entry.skip_lengths(2)
        });
        entries.map(drop)
    })?;
    decoder.skip_lengths(2)
}
