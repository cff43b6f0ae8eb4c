//! The bytes of the items of a listpack (listpack.c), or before 7.0 of a ziplist.

use super::Sizer;
use crate::command::integer;
use crate::server::Releases;

/// A listpack's header and end mark.
pub(crate) const LISTPACK_HEADER: u64 = 7;
const ZIPLIST_HEADER: u64 = 11;

/// The item for `text`, which is held as an integer if it spells one.
#[inline]
pub(crate) fn listpack_item(text: &[u8]) -> u64 {
    integer(text).map_or_else(|| listpack_text(text.len() as u64), listpack_integer)
}

pub(crate) fn listpack_integer(number: i64) -> u64 {
    match number {
        0..128 => 2,
        -4096..4096 => 3,
        -0x8000..0x8000 => 4,
        -0x80_0000..0x80_0000 => 5,
        -0x8000_0000..0x8000_0000 => 6,
        _ => 10,
    }
}

/// A string's header, its bytes and its length again, at seven bits a byte.
pub(crate) fn listpack_text(length: u64) -> u64 {
    let encoded = length + 1 + u64::from(length >= 64) + 3 * u64::from(length >= 4096);
    encoded + u64::from(encoded.ilog2() / 7 + 1)
}

/// A ziplist holds an item's length in the next item. Here it counts with the item itself.
fn ziplist_text(length: u64) -> u64 {
    let encoded = length + 1 + u64::from(length >= 64) + 3 * u64::from(length >= 16_384);
    encoded + if encoded < 253 { 1 } else { 5 }
}

fn ziplist_integer(number: i64) -> u64 {
    match number {
        0..=12 => 2,
        -128..128 => 3,
        _ => listpack_integer(number).max(4),
    }
}

impl Sizer {
    /// Whether small hashes, sorted sets and the nodes of lists are ziplists.
    #[inline]
    pub fn has_ziplists(&self) -> bool {
        !Releases::since_redis(7, 0).contains(self.settings.version)
    }

    /// The bytes of an empty listpack or ziplist.
    #[inline]
    pub fn packed_header(&self) -> u64 {
        if self.has_ziplists() { ZIPLIST_HEADER } else { LISTPACK_HEADER }
    }

    /// What `text` adds to it.
    #[inline]
    pub fn packed(&self, text: &[u8]) -> u64 {
        match integer(text) {
            Some(number) => self.packed_integer(number),
            None => self.packed_text(text.len() as u64),
        }
    }

    /// The same for an integer.
    #[inline]
    pub fn packed_integer(&self, number: i64) -> u64 {
        if self.has_ziplists() { ziplist_integer(number) } else { listpack_integer(number) }
    }

    /// The same for text of this length that is no integer.
    #[inline]
    pub fn packed_text(&self, length: u64) -> u64 {
        if self.has_ziplists() { ziplist_text(length) } else { listpack_text(length) }
    }
}
