//! Values that the model knows only as a number of allocations: streams, arrays and modules' data.

use std::io::Read;

use super::elements::{Elements, saturated};
use super::encoding::Decoder;
use crate::Result;
use crate::command::{Kind, Value};

/// A stream's ID, and a time, in bytes.
const ID: u64 = 16;
const TIME: u64 = 8;
/// About what a server spends on indexing a node of entries, on a group or consumer, and on an
/// entry that waits to be acknowledged.
const NODE_BYTES: u64 = 64;
const READER_BYTES: u64 = 128;
const PENDING_BYTES: u64 = 96;

/// A stream in one of the five layouts, each of which adds to the one before.
pub(super) fn stream(decoder: &mut Decoder<impl Read>, layout: u8) -> Result<Value> {
    let mut parts = Elements::default();
    decoder.repeat(|decoder| {
        decoder.measure()?;
        parts.add(decoder.measure()?.length.saturating_add(NODE_BYTES), None);
        Ok(())
    })?;
    // Its length and last ID; then its first ID, last deleted ID and entries ever added.
    decoder.skip_lengths(if layout >= 2 { 8 } else { 3 })?;
    decoder.repeat(|decoder| consumer_group(decoder, layout, &mut parts))?;
    if layout >= 4 {
        idempotent_producers(decoder, &mut parts)?;
    }
    Ok(parts.value(Kind::Opaque))
}

fn consumer_group(
    decoder: &mut Decoder<impl Read>,
    layout: u8,
    parts: &mut Elements,
) -> Result<()> {
    decoder.measure()?;
    decoder.skip_lengths(if layout >= 2 { 3 } else { 2 })?;
    parts.add(READER_BYTES, None);
    decoder.repeat(|pending| {
        parts.add(PENDING_BYTES, None);
        pending.skip(ID + TIME)?;
        pending.skip_lengths(1)
    })?;
    decoder.repeat(|consumer| {
        parts.add(READER_BYTES, None);
        consumer.measure()?;
        consumer.skip(if layout >= 3 { 2 * TIME } else { TIME })?;
        consumer.repeat(|pending| pending.skip(ID)).map(drop)
    })?;
    if layout >= 5 {
        decoder.repeat(|refused| refused.skip(ID))?;
    }
    Ok(())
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

/// Redis 8.8's sparse array: a word for each element, which points to it if it is a long string.
pub(super) fn array(decoder: &mut Decoder<impl Read>) -> Result<Value> {
    const WORD: u64 = 8;
    let count = decoder.length()?;
    if decoder.length()? != 0 {
        decoder.skip_lengths(1)?;
    }
    let mut parts = Elements::default();
    for _ in 0..count {
        decoder.skip_lengths(1)?;
        let apart = match decoder.length()? {
            0 => decoder.measure()?.length,
            1 | 2 => decoder.skip(WORD).map(|()| 0)?,
            3 => decoder.measure().map(|_| 0)?,
            _ => return Err(decoder.corrupt("an array's element is of no known type")),
        };
        parts.add(apart.saturating_add(WORD), None);
    }
    Ok(parts.value(Kind::Opaque))
}

/// What a module saved, taken to need as much memory as it has bytes.
pub(super) fn module_data(decoder: &mut Decoder<impl Read>) -> Result<Value> {
    let mut bytes = 0u64;
    loop {
        bytes = bytes.saturating_add(match decoder.length()? {
            0 => return Ok(Value::collection(Kind::Opaque, 1, saturated(bytes))),
            1 | 2 => decoder.length().map(|_| 8)?,
            3 => decoder.skip(4).map(|()| 4)?,
            4 => decoder.skip(8).map(|()| 8)?,
            5 => decoder.measure()?.length,
            _ => return Err(decoder.corrupt("a module's data is malformed")),
        });
    }
}
