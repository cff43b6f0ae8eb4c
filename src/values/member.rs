//! The members of sets and sorted sets, whose text decides their order.

use std::borrow::{Borrow, Cow};
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64;

/// The bytes that are kept of a long member. Its hash and length stand for the rest.
const KEPT: usize = 128;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Member(Arc<[u8]>);

impl Member {
    pub fn new(text: &[u8]) -> Self {
        Self(Self::abridged(text).as_ref().into())
    }

    /// What [`as_bytes`](Self::as_bytes) gives for the member with this text.
    pub fn abridged(text: &[u8]) -> Cow<'_, [u8]> {
        if text.len() <= KEPT {
            return text.into();
        }
        let (hash, length) = (xxh3_64(text).to_le_bytes(), (text.len() as u32).to_le_bytes());
        [&text[..KEPT], &hash, &length].concat().into()
    }

    /// The `index`th of distinct members that are no integers, of this length if that is enough.
    pub(super) fn made_up(index: u32, length: u64) -> Self {
        let digits = 0..=index.max(1).ilog2() / 7;
        let mut text: Vec<_> = digits.map(|digit| (index >> (7 * digit)) as u8 | 0x80).collect();
        text.resize(text.len().max(length as usize), b'-');
        Self::new(&text)
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// The length of its whole text.
    pub fn length(&self) -> u64 {
        match self.0.last_chunk() {
            Some(length) if self.0.len() > KEPT => u32::from_le_bytes(*length).into(),
            _ => self.0.len() as u64,
        }
    }

    /// Its text, or other text as long if that has not been kept.
    pub fn stand_in(&self) -> Vec<u8> {
        let mut text = self.0.to_vec();
        text.resize(self.length() as usize, b'-');
        text
    }

    /// Its text, unless that is too long to have been kept.
    pub fn text(&self) -> Option<&[u8]> {
        (self.0.len() <= KEPT).then_some(&self.0)
    }
}

impl Borrow<[u8]> for Member {
    fn borrow(&self) -> &[u8] {
        &self.0
    }
}
