//! Keys. The simulator keeps no names, only a 64-bit hash that stands for one.
//!
//! The top bits of a hash place the key in the modelled tables. In a cluster the low 14 bits are
//! its slot.

use crc::{CRC_16_XMODEM, Crc, Table};
use xxhash_rust::xxh3::xxh3_64;

use crate::random::{Purpose, Random};

/// The position of a key group in a run's list of groups.
pub type GroupId = u16;

/// The number of cluster slots.
pub const SLOTS: usize = 1 << SLOT_BITS;
/// The most key groups in one run.
pub const MAX_GROUPS: usize = 1 << (IDENTITY_BITS - INDEX_BITS);

const SLOT_BITS: u32 = 14;
const SLOT_MASK: u64 = SLOTS as u64 - 1;
const IDENTITY_BITS: u32 = 64 - SLOT_BITS;
const IDENTITY_MASK: u64 = (1 << IDENTITY_BITS) - 1;
const INDEX_BITS: u32 = 38;
const MULTIPLIERS: [u64; 2] = [0xbf58_476d_1ce4_e5b9, 0x94d0_49bb_1331_11eb];
const INVERSES: [u64; 2] = [0x96de_1b17_3f11_9089, 0x3196_42b2_d24d_8ec3];

static XMODEM: Crc<u16, Table<16>> = Crc::<u16, Table<16>>::new(&CRC_16_XMODEM);

/// What the server knows of a key's name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
#[repr(C, packed(4))] // Keeps a request within one cache line.
pub struct Key {
    /// Stands for the name. Never `u64::MAX`.
    pub hash: u64,
    /// The length of the name in bytes.
    pub size: u16,
    /// The group that the key is counted in.
    pub group: GroupId,
}

impl Key {
    /// The cluster slot, if the key was hashed for a cluster.
    #[inline]
    pub fn slot(self) -> usize {
        (self.hash & SLOT_MASK) as usize
    }

    /// The same key in another slot, as a hash tag would put it.
    #[must_use]
    pub fn in_slot(self, slot: u16) -> Self {
        Self { hash: (self.hash & !SLOT_MASK | u64::from(slot)).min(u64::MAX - 1), ..self }
    }

    /// The key whose name also holds the number of this time window. It keeps its slot, and the
    /// same number turns it back.
    #[must_use]
    #[inline]
    pub fn in_window(self, window: u64) -> Self {
        let mixed = scramble::<IDENTITY_BITS>(window & IDENTITY_MASK, MULTIPLIERS) << SLOT_BITS;
        Self { hash: (self.hash ^ mixed).min(u64::MAX - 1), ..self }
    }
}

/// Turns names into keys. Like a server's hash function, it is salted anew for each seed.
#[derive(Debug, Clone, Copy)]
pub struct KeyHasher {
    salt: u64,
    clustered: bool,
}

impl KeyHasher {
    /// For keys that are made once for all runs, and [`rehashed`](Self::rehashed) for each.
    pub(crate) const UNSALTED: Self = Self { salt: 0, clustered: false };

    /// The hasher of a run. Slots are worked out only if it is `clustered`.
    pub fn new(seed: u64, clustered: bool) -> Self {
        Self { salt: Random::new(seed, Purpose::Hashing, 0).bits(), clustered }
    }

    /// Whether it works out slots.
    pub(crate) fn is_for_cluster(&self) -> bool {
        self.clustered
    }

    /// The key with this name.
    #[inline]
    pub fn named(&self, name: &[u8], group: GroupId) -> Key {
        self.hashed(name, xxh3_64(name), group)
    }

    /// The same, with a hash that may leave out part of the name.
    #[inline]
    pub(crate) fn hashed(&self, name: &[u8], hash: u64, group: GroupId) -> Key {
        let size = name.len().try_into().unwrap_or(u16::MAX);
        self.salted(Key { hash, size, group }, || slot_of_name(name))
    }

    /// The same, for a name of which only a hash, the size and the slot are known.
    #[inline]
    pub(crate) fn salted(&self, key: Key, slot: impl FnOnce() -> u16) -> Key {
        let key = Key { hash: (key.hash ^ self.salt).min(u64::MAX - 1), ..key };
        if self.clustered { key.in_slot(slot()) } else { key }
    }

    /// What [`named`](Self::named) gives for the name that `other` made `key` from. Both must be
    /// for a cluster, or neither.
    #[inline]
    pub(crate) fn rehashed(&self, key: Key, other: &Self) -> Key {
        let change = (self.salt ^ other.salt) & if self.clustered { !SLOT_MASK } else { u64::MAX };
        Key { hash: (key.hash ^ change).min(u64::MAX - 1), ..key }
    }

    /// The key of a trace that has numbers for names.
    #[inline]
    pub fn numbered(&self, id: u64, size: u16, group: GroupId) -> Key {
        Key { hash: scramble::<64>(id ^ self.salt, MULTIPLIERS).min(u64::MAX - 1), size, group }
    }

    /// The `index`th key of a synthetic group. `index` is below 2³⁸.
    #[inline]
    pub fn synthetic(&self, group: GroupId, index: u64, size: u16) -> Key {
        let identity = (u64::from(group) << INDEX_BITS | index) ^ (self.salt & IDENTITY_MASK);
        let hash = scramble::<IDENTITY_BITS>(identity, MULTIPLIERS) << SLOT_BITS;
        let key = Key { hash, size, group };
        if self.clustered { key.in_slot(slot_of_synthetic(key, index)) } else { key }
    }

    /// The index that [`synthetic`](Self::synthetic) made this key from.
    #[inline]
    pub fn index_of(&self, key: Key) -> u64 {
        let identity = scramble::<IDENTITY_BITS>(key.hash >> SLOT_BITS, [INVERSES[1], INVERSES[0]]);
        (identity ^ self.salt) & ((1 << INDEX_BITS) - 1)
    }
}

/// Permutes the `BITS`-bit numbers. Inverse multipliers in reverse order undo it.
#[inline]
fn scramble<const BITS: u32>(mut bits: u64, multipliers: [u64; 2]) -> u64 {
    for multiplier in multipliers {
        bits = (bits ^ bits >> (BITS / 2)).wrapping_mul(multiplier) & (u64::MAX >> (64 - BITS));
    }
    bits ^ bits >> (BITS / 2)
}

/// A hash that also tells keys of one name in different databases apart.
#[inline(always)]
pub(crate) fn fingerprint(db: u16, hash: u64) -> u64 {
    hash ^ u64::from(db).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// The name of a synthetic key on a real server: `GROUP:INDEX` in hexadecimal, padded to its size.
pub fn synthetic_name(key: Key, index: u64) -> Vec<u8> {
    let mut name = Vec::with_capacity(key.size.into());
    write_name(key, index, |part| name.extend_from_slice(part));
    name
}

/// Hands over a synthetic name in parts, so that its slot needs no allocation.
#[inline]
fn write_name(key: Key, index: u64, mut write: impl FnMut(&[u8])) {
    const ROOM: usize = 24;
    let (mut name, mut length) = ([b':'; ROOM], 0);
    for number in [key.group.into(), index] {
        for digit in (0..=number.max(1).ilog2() / 4).rev() {
            name[length] = b"0123456789abcdef"[(number >> (4 * digit)) as usize % 16];
            length += 1;
        }
        length += 1;
    }
    write(&name[..length - 1]);
    for padded in (length - 1..key.size.into()).step_by(ROOM) {
        write(&[b'_'; ROOM][..ROOM.min(usize::from(key.size) - padded)]);
    }
}

fn slot_of_synthetic(key: Key, index: u64) -> u16 {
    let mut digest = XMODEM.digest();
    write_name(key, index, |part| digest.update(part));
    digest.finalize() & SLOT_MASK as u16
}

/// The cluster slot of a name: CRC16 of its hash tag if it has one, else of all of it.
pub fn slot_of_name(name: &[u8]) -> u16 {
    let tag = name.iter().position(|&byte| byte == b'{').and_then(|open| {
        let rest = &name[open + 1..];
        Some(&rest[..rest.iter().position(|&byte| byte == b'}')?])
    });
    XMODEM.checksum(tag.filter(|tag| !tag.is_empty()).unwrap_or(name)) & SLOT_MASK as u16
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slots_are_those_of_a_real_cluster() {
        assert_eq!(slot_of_name(b"123456789"), 12739);
        assert_eq!(slot_of_name(b"foo"), 12182);
        assert_eq!(slot_of_name(b"user:{foo}:{bar}"), 12182);
        assert_ne!(slot_of_name(b"{}{foo}"), 12182);
    }

    #[test]
    fn a_synthetic_key_is_in_the_slot_of_its_name() {
        for (size, padding) in [(3, 0), (8, 1), (60, 53)] {
            let key = KeyHasher::new(7, true).synthetic(10, 0xbeef0, size);
            let name = format!("a:beef0{}", "_".repeat(padding));
            assert_eq!(synthetic_name(key, 0xbeef0), name.as_bytes());
            assert_eq!(key.slot(), usize::from(slot_of_name(name.as_bytes())));
        }
    }

    #[test]
    fn a_synthetic_key_remembers_its_index() {
        for clustered in [false, true] {
            let hasher = KeyHasher::new(7, clustered);
            for index in [0, 1, 999_999, (1 << INDEX_BITS) - 1] {
                assert_eq!(hasher.index_of(hasher.synthetic(4095, index, 20)), index);
            }
        }
    }
}
