//! Zipmaps, ziplists and listpacks: small collections packed into one string.

/// What an entry takes beyond a short string's own bytes, in either packing.
const OVERHEAD: usize = 2;
const END: u8 = 0xff;

/// The two packings. Redis 7.0 went from the first to the second.
#[derive(Clone, Copy)]
pub(super) enum Packing {
    Ziplist,
    Listpack,
}

impl Packing {
    /// Shows `visit` each entry's position and the length of a string that takes as much room.
    /// None if `packed` is malformed.
    pub fn walk(self, packed: &[u8], mut visit: impl FnMut(usize, u64)) -> Option<()> {
        let (header, entry_size): (_, fn(&[u8]) -> _) = match self {
            Self::Ziplist => (10, ziplist_entry),
            Self::Listpack => (6, listpack_entry),
        };
        let (mut rest, mut position) = (packed.get(header..)?, 0);
        while rest != [END] {
            let size = entry_size(rest)?;
            visit(position, (size - OVERHEAD) as u64);
            (rest, position) = (rest.get(size..)?, position + 1);
        }
        Some(())
    }
}

/// Shows `visit` the lengths of each field and value of a zipmap, the small hash of Redis before
/// 2.6. None if it is malformed.
pub(super) fn walk_zipmap(packed: &[u8], mut visit: impl FnMut(u64, u64)) -> Option<()> {
    let mut rest = packed.get(1..)?;
    while rest != [END] {
        let (field, after) = zipmap_length(rest)?;
        let (value, after) = zipmap_length(after.get(field..)?)?;
        let (&unused, after) = after.split_first()?;
        rest = after.get(value + usize::from(unused)..)?;
        visit(field as u64, value as u64);
    }
    Some(())
}

fn zipmap_length(bytes: &[u8]) -> Option<(usize, &[u8])> {
    match *bytes {
        [length @ ..0xfe, ref rest @ ..] => Some((length.into(), rest)),
        [0xfe, a, b, c, d, ref rest @ ..] => {
            Some((u32::from_le_bytes([a, b, c, d]) as usize, rest))
        }
        _ => None,
    }
}

/// An entry is the size of the one before it, an encoding and the data.
fn ziplist_entry(entry: &[u8]) -> Option<usize> {
    let before = if *entry.first()? == 0xfe { 5 } else { 1 };
    let own = match *entry.get(before..)? {
        [length @ ..0x40, ..] => 1 + usize::from(length),
        [high @ 0x40..0x80, low, ..] => 2 + usize::from(u16::from_be_bytes([high & 0x3f, low])),
        [0x80, a, b, c, d, ..] => 5 + u32::from_be_bytes([a, b, c, d]) as usize,
        [0xf1..=0xfd, ..] => 1,
        [0xfe, ..] => 2,
        [0xc0, ..] => 3,
        [0xf0, ..] => 4,
        [0xd0, ..] => 5,
        [0xe0, ..] => 9,
        _ => return None,
    };
    Some(before + own)
}

/// An entry is an encoding, the data, and the size of those two in seven bits to a byte.
fn listpack_entry(entry: &[u8]) -> Option<usize> {
    let own = match *entry {
        [..0x80, ..] => 1,
        [length @ 0x80..0xc0, ..] => 1 + usize::from(length & 0x3f),
        [0xc0..0xe0, ..] => 2,
        [high @ 0xe0..=0xef, low, ..] => 2 + usize::from(u16::from_be_bytes([high & 0x0f, low])),
        [0xf0, a, b, c, d, ..] => 5 + u32::from_le_bytes([a, b, c, d]) as usize,
        [0xf1, ..] => 3,
        [0xf2, ..] => 4,
        [0xf3, ..] => 5,
        [0xf4, ..] => 9,
        _ => return None,
    };
    // As in lpEncodeBacklen, every threshold but the first is one below a power of two.
    let steps = [128, (1 << 14) - 1, (1 << 21) - 1, (1 << 28) - 1];
    Some(own + 1 + steps.iter().filter(|&&step| own >= step).count())
}
