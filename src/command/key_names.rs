//! The names of keys, which only SCAN's MATCH needs.

use super::Key;

/// Names with their keys, in one allocation.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct KeyNames {
    /// For each, the hash, the database, the name's length and the name.
    bytes: Vec<u8>,
}

impl KeyNames {
    /// Adds one, unless it is longer than a key can be.
    #[inline]
    pub(crate) fn push(&mut self, db: u16, key: Key, name: &[u8]) {
        if let Ok(length) = u16::try_from(name.len()) {
            let head = u128::from(key.hash) | u128::from(db) << 64 | u128::from(length) << 80;
            self.bytes.extend_from_slice(&head.to_le_bytes()[..12]);
            self.bytes.extend_from_slice(name);
        }
    }

    /// The memory that they take.
    pub(crate) fn bytes(&self) -> usize {
        self.bytes.len()
    }

    /// Drops the names and keeps the allocation.
    pub(crate) fn clear(&mut self) {
        self.bytes.clear();
    }

    /// Each database and key, of which only the hash counts, and its name.
    pub(crate) fn iter(&self) -> impl Iterator<Item = ((u16, Key), &[u8])> {
        let mut rest = &self.bytes[..];
        std::iter::from_fn(move || {
            let (hash, after) = rest.split_first_chunk()?;
            let (db, after) = after.split_first_chunk()?;
            let (size, after) = after.split_first_chunk()?;
            let key =
                Key { hash: u64::from_le_bytes(*hash), size: u16::from_le_bytes(*size), group: 0 };
            let name;
            (name, rest) = after.split_at(key.size.into());
            Some(((u16::from_le_bytes(*db), key), name))
        })
    }
}
