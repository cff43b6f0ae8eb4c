//! Values that the model knows only as a number of allocations: arrays and modules' data.

use std::io::Read;

use super::elements::{Elements, saturated};
use super::encoding::Decoder;
use crate::Result;
use crate::command::{Kind, Value};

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
