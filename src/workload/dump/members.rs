//! Gathers the members of a value while it is measured, and says what keeping them costs.

use std::io::Read;

use super::encoding::{Decoder, StringInfo};
use super::packed::Entry;
use crate::Result;
use crate::command::{Kind, Value, Words};

/// The memory that a run spends on the members of a dump's collections.
pub(super) const BUDGET: u64 = 1 << 30;
/// The most data of one value that is gathered. A bigger one is known by its mean element.
pub(super) const MOST_GATHERED: u64 = 256 << 20;
const BYTES_PER_MEMBER: u64 = 64;
const BYTES_PER_KEY: u64 = 256;

/// About what the engine spends on the members of such a value. Only a sorted set keeps their text.
pub(super) fn cost(value: Value) -> u64 {
    let text = if value.kind.same_type(Kind::SortedSet) { value.size } else { 0 };
    let each = BYTES_PER_MEMBER + u64::from(text);
    each.saturating_mul(value.elements.into()).saturating_add(BYTES_PER_KEY)
}

/// Copies strings until a value turns out too big, and from then on only measures them.
#[derive(Default)]
pub(super) struct Gatherer {
    /// The bytes that it may still copy. None if it has left anything out.
    room: Option<u64>,
    text: Vec<u8>,
}

impl Gatherer {
    /// Begins a value.
    pub fn begin(&mut self, gathers: bool) {
        self.room = gathers.then_some(MOST_GATHERED);
    }

    /// The bytes that it has copied, if that is the whole value.
    pub fn gathered(&self) -> Option<u64> {
        self.room.map(|room| MOST_GATHERED - room)
    }

    /// Whether there is room for one more item of this length.
    #[inline]
    pub fn admits(&mut self, length: u64) -> bool {
        const OVERHEAD: u64 = 16;
        self.room = self.room.and_then(|room| room.checked_sub(length.saturating_add(OVERHEAD)));
        self.room.is_some()
    }

    /// Measures the next string, and gives its text unless it is left out.
    #[inline]
    pub fn read(&mut self, decoder: &mut Decoder<impl Read>) -> Result<(StringInfo, &[u8])> {
        let Some(room) = self.room else { return Ok((decoder.measure()?, &[])) };
        let info = decoder.string_within(room, &mut self.text)?;
        self.admits(info.length);
        Ok((info, &self.text))
    }

    /// Adds the next string to `words`, and gives its length.
    #[inline]
    pub fn read_into(
        &mut self,
        decoder: &mut Decoder<impl Read>,
        words: &mut Words,
    ) -> Result<u64> {
        let length = self.read(decoder)?.0.length;
        if self.room.is_some() {
            words.push(&self.text);
        }
        Ok(length)
    }

    /// Adds an entry of a packed value to `words`.
    #[inline]
    pub fn add(&mut self, entry: Entry, words: &mut Words) {
        match entry {
            Entry::Text(text) if self.admits(text.len() as u64) => words.push(text),
            Entry::Integer(number) if self.admits(8) => {
                words.push(itoa::Buffer::new().format(number).as_bytes());
            }
            _ => {}
        }
    }
}
