//! Walks the packed forms of small collections.

/// What an entry takes beyond a short string's own bytes, in either packing.
const OVERHEAD: usize = 2;
const END: u8 = 0xff;

/// The two packings. Redis 7.0 went from the first to the second.
#[derive(Clone, Copy)]
pub(super) enum Packing {
    Ziplist,
    Listpack,
}

/// What one entry holds.
#[derive(Clone, Copy)]
pub(super) enum Entry<'a> {
    Text(&'a [u8]),
    Integer(i64),
}

impl Entry<'_> {
    pub fn integer(self) -> Option<i64> {
        if let Self::Integer(number) = self { Some(number) } else { None }
    }
}

impl Packing {
    /// Shows `visit` each entry, after the length of a string that takes as much room.
    /// None if `packed` is malformed.
    pub fn walk<'a>(self, packed: &'a [u8], mut visit: impl FnMut(u64, Entry<'a>)) -> Option<()> {
        let (header, first_entry): (_, fn(&'a [u8]) -> _) = match self {
            Self::Ziplist => (10, ziplist_entry),
            Self::Listpack => (6, listpack_entry),
        };
        let mut rest = packed.get(header..)?;
        while rest != [END] {
            let (size, entry) = first_entry(rest)?;
            visit((size - OVERHEAD) as u64, entry);
            rest = rest.get(size..)?;
        }
        Some(())
    }
}

/// Shows `visit` each field and value of a zipmap, the small hash of Redis before 2.6. None if it
/// is malformed.
pub(super) fn walk_zipmap(packed: &[u8], mut visit: impl FnMut(&[u8], &[u8])) -> Option<()> {
    let mut rest = packed.get(1..)?;
    while rest != [END] {
        let (length, after) = zipmap_length(rest)?;
        let (field, after) = after.split_at_checked(length)?;
        let (length, after) = zipmap_length(after)?;
        let (&unused, after) = after.split_first()?;
        rest = after.get(length + usize::from(unused)..)?;
        visit(field, &after[..length]);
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

/// The integer in one to eight bytes, the lowest first.
pub(super) fn signed(bytes: &[u8]) -> i64 {
    let mut wide = [0; 8];
    wide[8 - bytes.len()..].copy_from_slice(bytes);
    i64::from_le_bytes(wide) >> (64 - 8 * bytes.len())
}

/// The size and text of an entry that has `length` bytes after `header`.
fn text(entry: &[u8], header: usize, length: usize) -> Option<(usize, Entry<'_>)> {
    Some((header + length, Entry::Text(entry.get(header..header + length)?)))
}

/// The same for an integer after one byte.
fn integer(entry: &[u8], width: usize) -> Option<(usize, Entry<'_>)> {
    Some((1 + width, Entry::Integer(signed(entry.get(1..=width)?))))
}

/// An entry is the size of the one before it, an encoding and the data.
fn ziplist_entry(entry: &[u8]) -> Option<(usize, Entry<'_>)> {
    let before = if *entry.first()? == 0xfe { 5 } else { 1 };
    let entry = entry.get(before..)?;
    let (own, entry) = match *entry {
        [length @ ..0x40, ..] => text(entry, 1, length.into()),
        [high @ 0x40..0x80, low, ..] => {
            text(entry, 2, u16::from_be_bytes([high & 0x3f, low]).into())
        }
        [0x80, a, b, c, d, ..] => text(entry, 5, u32::from_be_bytes([a, b, c, d]) as usize),
        [small @ 0xf1..=0xfd, ..] => Some((1, Entry::Integer((small - 0xf1).into()))),
        [0xfe, ..] => integer(entry, 1),
        [0xc0, ..] => integer(entry, 2),
        [0xf0, ..] => integer(entry, 3),
        [0xd0, ..] => integer(entry, 4),
        [0xe0, ..] => integer(entry, 8),
        _ => None,
    }?;
    Some((before + own, entry))
}

/// An entry is an encoding, the data, and the size of those two in seven bits to a byte.
fn listpack_entry(entry: &[u8]) -> Option<(usize, Entry<'_>)> {
    let (own, entry) = match *entry {
        [small @ ..0x80, ..] => Some((1, Entry::Integer(small.into()))),
        [length @ 0x80..0xc0, ..] => text(entry, 1, (length & 0x3f).into()),
        [high @ 0xc0..0xe0, low, ..] => {
            Some((2, Entry::Integer((i16::from_be_bytes([high, low]) << 3 >> 3).into())))
        }
        [high @ 0xe0..=0xef, low, ..] => {
            text(entry, 2, u16::from_be_bytes([high & 0x0f, low]).into())
        }
        [0xf0, a, b, c, d, ..] => text(entry, 5, u32::from_le_bytes([a, b, c, d]) as usize),
        [0xf1, ..] => integer(entry, 2),
        [0xf2, ..] => integer(entry, 3),
        [0xf3, ..] => integer(entry, 4),
        [0xf4, ..] => integer(entry, 8),
        _ => None,
    }?;
    // As in lpEncodeBacklen, every threshold but the first is one below a power of two.
    let steps = [128, (1 << 14) - 1, (1 << 21) - 1, (1 << 28) - 1];
    Some((own + 1 + steps.iter().filter(|&&step| own >= step).count(), entry))
}
