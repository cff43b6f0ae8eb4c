//! The members of a value as a key list has them: replaced, but as long as they were.

use serde::{Deserialize, Serialize};

use super::super::file::LATEST;
use super::super::members::MOST_GATHERED;
use super::format::{Bytes, is_default};
use crate::command::{Encoding, Words, float, integer};
use crate::units::UnixMillis;
use crate::values::{
    Saved, SavedConsumer, SavedGroup, SavedHash, SavedId, SavedList, SavedSet, SavedSortedSet,
    SavedStream, SavedStreamNode,
};

const SKETCH_HEADER: usize = 16;
const DENSE_SKETCH: usize = 12_304;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum Contents {
    Hash {
        #[serde(with = "EncodingName")]
        encoding: Encoding,
        fields: Vec<Bytes>,
        /// The length of each value that is text, and 0 for a number.
        lengths: Vec<u32>,
        /// For each 0 among the lengths, a number that takes the room of the real one, or "".
        #[serde(default, skip_serializing_if = "is_default")]
        numbers_like: Vec<String>,
        #[serde(default, skip_serializing_if = "is_default")]
        deadlines_ms: Vec<Option<UnixMillis>>,
    },
    Set {
        #[serde(with = "EncodingName")]
        encoding: Encoding,
        members: Vec<Bytes>,
    },
    SortedSet {
        #[serde(with = "EncodingName")]
        encoding: Encoding,
        members: Vec<Bytes>,
        /// As text, since JSON has no infinity.
        scores_like: Vec<String>,
    },
    List {
        nodes: Vec<Vec<Bytes>>,
    },
    Stream {
        nodes: Vec<StreamNode>,
        last_id: SavedId,
        groups: Vec<Group>,
    },
    Hyperloglog {
        is_dense: bool,
        length: u32,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct StreamNode {
    master_id: SavedId,
    master_fields: Vec<Bytes>,
    bytes: u32,
    ids: Vec<SavedId>,
    deleted: u32,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Group {
    name: Bytes,
    last_id: SavedId,
    pending: Vec<(SavedId, UnixMillis)>,
    consumers: Vec<(Bytes, Vec<SavedId>)>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Encoding", rename_all = "lowercase")]
enum EncodingName {
    Listpack,
    ListpackEx,
    Intset,
    Hashtable,
    Skiplist,
    Quicklist,
    Stream,
}

impl Contents {
    /// With `word` of each member, and of each score.
    pub fn replacing(saved: Saved, word: &dyn Fn(&[u8]) -> Vec<u8>) -> Self {
        let one = |text: &[u8]| Bytes(word(text));
        let all = |words: &Words| Vec::from_iter(words.iter().map(one));
        match saved {
            Saved::Hash(SavedHash { encoding, pairs, deadlines }) => {
                let (mut lengths, mut numbers_like) = (Vec::new(), Vec::new());
                for value in pairs.iter().skip(1).step_by(2) {
                    let number = number_like(value).or(value.is_empty().then(String::new));
                    lengths.push(if number.is_some() { 0 } else { value.len() as u32 });
                    numbers_like.extend(number);
                }
                let fields = pairs.iter().step_by(2).map(one).collect();
                Self::Hash { encoding, fields, lengths, numbers_like, deadlines_ms: deadlines }
            }
            Saved::Set(set) => Self::Set { encoding: set.encoding, members: all(&set.members) },
            Saved::SortedSet(set) => Self::SortedSet {
                encoding: set.encoding,
                members: all(&set.members),
                scores_like: set.scores.iter().map(|&score| score_like(score, word)).collect(),
            },
            Saved::List(list) => Self::List { nodes: list.nodes.iter().map(all).collect() },
            Saved::Stream(stream) => {
                let node = |node: SavedStreamNode| StreamNode {
                    master_id: node.master_id,
                    master_fields: all(&node.master_fields),
                    bytes: node.bytes as u32,
                    ids: node.ids,
                    deleted: node.deleted as u32,
                };
                let consumer = |it: SavedConsumer| (one(&it.name), it.pending);
                let group = |group: SavedGroup| Group {
                    name: one(&group.name),
                    last_id: group.last_id,
                    pending: group.pending,
                    consumers: group.consumers.into_iter().map(consumer).collect(),
                };
                Self::Stream {
                    nodes: stream.nodes.into_iter().map(node).collect(),
                    last_id: stream.last_id,
                    groups: stream.groups.into_iter().map(group).collect(),
                }
            }
            Saved::HyperLogLog(text) => {
                Self::Hyperloglog { is_dense: text[4] == 0, length: text.len() as u32 }
            }
        }
    }

    /// The value, and the bytes that the line does not spell out. None if no server has such a one.
    pub fn into_saved(self) -> Option<(Saved, u64)> {
        use Encoding::*;
        let words = |all: Vec<Bytes>| {
            let mut words = Words::default();
            all.iter().for_each(|word| words.push(&word.0));
            words
        };
        let mut unspelled = 0;
        let saved = match self {
            Self::Hash { encoding, fields, lengths, numbers_like, deadlines_ms } => {
                unspelled = lengths.iter().map(|&length| u64::from(length)).sum();
                let is_whole = matches!(encoding, Listpack | ListpackEx | Hashtable)
                    && !fields.is_empty()
                    && lengths.len() == fields.len()
                    && [0, fields.len()].contains(&deadlines_ms.len())
                    && unspelled <= MOST_GATHERED;
                is_whole.then_some(())?;
                let (mut pairs, mut numbers) = (Words::default(), numbers_like.iter());
                let text = vec![b'x'; *lengths.iter().max()? as usize];
                for (field, length) in fields.iter().zip(lengths) {
                    pairs.push(&field.0);
                    pairs.push(match length {
                        0 => numbers.next()?.as_bytes(),
                        _ => &text[..length as usize],
                    });
                }
                let deadlines = deadlines_ms.iter().map(|it| it.map(|at| at.clamp(0, LATEST)));
                Saved::Hash(SavedHash { encoding, pairs, deadlines: deadlines.collect() })
            }
            Self::Set { encoding, members } => {
                let is_whole = match encoding {
                    Intset => members.iter().all(|member| integer(&member.0).is_some()),
                    _ => matches!(encoding, Listpack | Hashtable),
                };
                (is_whole && !members.is_empty()).then_some(())?;
                Saved::Set(SavedSet { encoding, members: words(members) })
            }
            Self::SortedSet { encoding, members, scores_like } => {
                let is_whole = matches!(encoding, Listpack | Skiplist)
                    && !members.is_empty()
                    && scores_like.len() == members.len();
                is_whole.then_some(())?;
                let scores = scores_like.iter().map(|it| float(it.as_bytes()));
                let scores = scores.collect::<Option<_>>()?;
                Saved::SortedSet(SavedSortedSet { encoding, members: words(members), scores })
            }
            Self::List { nodes } => {
                (!nodes.is_empty() && !nodes.iter().any(Vec::is_empty)).then_some(())?;
                Saved::List(SavedList { nodes: nodes.into_iter().map(words).collect() })
            }
            Self::Stream { nodes, last_id, groups } => {
                let node = |node: StreamNode| SavedStreamNode {
                    master_id: node.master_id,
                    master_fields: words(node.master_fields),
                    bytes: node.bytes.into(),
                    ids: node.ids,
                    deleted: node.deleted.into(),
                };
                let consumer = |(Bytes(name), pending)| SavedConsumer { name, pending };
                let delivery = |(id, at): (SavedId, UnixMillis)| (id, at.clamp(0, LATEST));
                let group = |group: Group| SavedGroup {
                    name: group.name.0,
                    last_id: group.last_id,
                    pending: group.pending.into_iter().map(delivery).collect(),
                    consumers: group.consumers.into_iter().map(consumer).collect(),
                };
                Saved::Stream(SavedStream {
                    nodes: nodes.into_iter().map(node).collect(),
                    last_id,
                    groups: groups.into_iter().map(group).collect(),
                    is_restored: false,
                })
            }
            Self::Hyperloglog { is_dense, length } => {
                unspelled = length.into();
                (unspelled <= MOST_GATHERED).then_some(())?;
                Saved::HyperLogLog(sketch(is_dense, length as usize)?)
            }
        };
        Some((saved, unspelled))
    }
}

/// The number nearest to zero that is as long as `text`, both spelled and packed, if that is one.
fn number_like(text: &[u8]) -> Option<String> {
    /// Where a ziplist or listpack begins to spend more bytes on an integer.
    const WIDER: [u64; 7] = [0, 13, 1 << 7, 1 << 12, 1 << 15, 1 << 23, 1 << 31];
    let Some(number) = integer(text) else {
        let is_fraction = text.len() > 2 && text.contains(&b'.') && float(text).is_some();
        return is_fraction.then(|| format!("0.{}", "1".repeat(text.len() - 2)));
    };
    let (size, is_negative) = (number.unsigned_abs(), number < 0);
    let as_wide = WIDER.iter().map(|it| it + u64::from(is_negative)).rfind(|&it| it <= size)?;
    let as_long = size.checked_ilog10().map_or(0, |digits| 10_u64.pow(digits));
    Some(format!("{}{}", if is_negative { "-" } else { "" }, as_wide.max(as_long)))
}

/// What a capture has in place of this score.
fn score_like(score: f64, word: &dyn Fn(&[u8]) -> Vec<u8>) -> String {
    let spelled = score.to_string();
    if score.is_infinite() {
        return spelled;
    }
    let replaced = String::from_utf8(word(spelled.as_bytes())).ok();
    let replaced = replaced.filter(|it| float(it.as_bytes()).is_some());
    replaced.or_else(|| number_like(spelled.as_bytes())).unwrap_or_else(|| "1e30".to_owned())
}

/// A HyperLogLog of this length. A sparse one has as many registers set as that takes, evenly apart.
fn sketch(is_dense: bool, length: usize) -> Option<Vec<u8>> {
    const REGISTERS: usize = 1 << 14;
    const RANK_ONE: u8 = 0x80;
    const LONG_RUN: u16 = 0x4000;
    let mut text = b"HYLL".to_vec();
    text.push(u8::from(!is_dense));
    text.resize(if is_dense { DENSE_SKETCH } else { SKETCH_HEADER }, 0);
    if !is_dense {
        // Each register follows a short run of zeros, and one long run ends the string.
        let opcodes = length.checked_sub(SKETCH_HEADER + 2)?.min(REGISTERS - 2);
        let zeros = ((REGISTERS - 2) / (opcodes / 2).max(1) - 1).min(64);
        (0..opcodes / 2).for_each(|_| text.extend([zeros as u8 - 1, RANK_ONE]));
        text.extend((opcodes % 2 == 1).then_some(0));
        let left = REGISTERS - opcodes / 2 * (zeros + 1) - opcodes % 2;
        text.extend((LONG_RUN | (left - 1) as u16).to_be_bytes());
        text.resize(length, 0);
    }
    Some(text)
}
