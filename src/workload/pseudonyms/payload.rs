//! Rewrites the payload of a RESTORE.

use super::Pseudonyms;
use super::words::FILLER;
use crate::command::saved::Saved;
use crate::command::{Kind, Words};
use crate::workload::dump::value_of_payload;

/// A compressed payload can stand for more than a capture's line holds.
const LONGEST_STRING: usize = 64 << 20;
/// The version of the format, and a checksum that is not checked.
const ENDING: [u8; 10] = [9, 0, 0, 0, 0, 0, 0, 0, 0, 0];

impl Pseudonyms {
    /// A payload with pseudonyms for its elements. A stream or a module's value becomes a string of
    /// about its size.
    pub(super) fn payload(&self, payload: &[u8]) -> Vec<u8> {
        let Some((value, saved)) = value_of_payload(payload) else {
            return vec![FILLER; payload.len()];
        };
        let header = |kind: u8, count: usize| [&[kind][..], &length(count)].concat();
        let string = |text: &[u8]| [&length(text.len())[..], &self.word(text)].concat();
        let strings = |words: &Words| Vec::from_iter(words.iter().flat_map(string));
        let filled = |byte: u8, size: usize| {
            let size = size.min(LONGEST_STRING);
            [header(0, size), vec![byte; size]]
        };
        let parts = match saved {
            Some(Saved::HyperLogLog(text)) => [vec![0], string(&text)],
            Some(Saved::List(list)) => {
                let count = list.nodes.iter().map(|node| node.iter().len()).sum();
                [header(1, count), list.nodes.iter().flat_map(strings).collect()]
            }
            Some(Saved::Set(set)) => [header(2, set.members.iter().len()), strings(&set.members)],
            Some(Saved::Hash(hash)) => {
                [header(4, hash.pairs.iter().len() / 2), strings(&hash.pairs)]
            }
            Some(Saved::SortedSet(set)) => {
                let pair = |(member, &score)| {
                    string(member).into_iter().chain(self.score(score).to_le_bytes())
                };
                let pairs = set.members.iter().zip(&set.scores);
                [header(5, pairs.len()), pairs.flat_map(pair).collect()]
            }
            None if value.kind == Kind::Text => filled(FILLER, value.size as usize),
            None if value.kind.is_string() => filled(b'1', value.size as usize),
            Some(Saved::Stream(_)) | None => filled(FILLER, payload.len()),
        };
        [&parts[0][..], &parts[1], &ENDING].concat()
    }
}

/// The scores in a payload.
pub(super) fn scores_in(payload: &[u8]) -> Vec<f64> {
    match value_of_payload(payload) {
        Some((_, Some(Saved::SortedSet(set)))) => set.scores,
        _ => Vec::new(),
    }
}

fn length(count: usize) -> Vec<u8> {
    match count {
        ..64 => vec![count as u8],
        _ => [&[0x80][..], &(count as u32).to_be_bytes()].concat(),
    }
}
