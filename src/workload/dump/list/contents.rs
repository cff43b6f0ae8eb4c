//! The members of a value as a key list has them: replaced, but as long as they were.

use serde::{Deserialize, Serialize};

use super::super::file::LATEST;
use super::super::members::MOST_GATHERED;
use super::format::{Bytes, is_default};
use crate::command::{Encoding, Words, float, integer};
use crate::units::UnixMillis;
use crate::values::{
    HyperLogLog, Saved, SavedConsumer, SavedGroup, SavedHash, SavedId, SavedList, SavedSet,
    SavedSortedSet, SavedStream, SavedStreamNode,
};

/// Gives what stands in place of a name or a member.
pub(super) type Replace<'a> = &'a dyn Fn(&[u8]) -> Vec<u8>;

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
        numbers_like: Vec<Bytes>,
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
        /// Without the zeros at its end.
        text: Bytes,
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
    /// With `word` of each member and number, and `score` of each score.
    pub fn replacing(saved: Saved, word: Replace, score: &dyn Fn(f64) -> f64) -> Self {
        let one = |text: &[u8]| Bytes(word(text));
        let all = |words: &Words| Vec::from_iter(words.iter().map(one));
        match saved {
            Saved::Hash(SavedHash { encoding, pairs, deadlines }) => {
                let (mut lengths, mut numbers_like) = (Vec::new(), Vec::new());
                for value in pairs.iter().skip(1).step_by(2) {
                    let is_number = value.is_empty() || float(value).is_some();
                    let number = is_number.then(|| one(value));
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
                scores_like: set.scores.iter().map(|&it| score(it).to_string()).collect(),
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
                let mut made_up = word(&text);
                made_up
                    .truncate(made_up.iter().rposition(|&byte| byte != 0).map_or(0, |at| at + 1));
                Self::Hyperloglog { text: Bytes(made_up), length: text.len() as u32 }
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
                        0 => &numbers.next()?.0,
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
            Self::Hyperloglog { text: Bytes(mut text), length } => {
                unspelled = length.into();
                (unspelled <= MOST_GATHERED).then_some(())?;
                text.resize(length as usize, 0);
                HyperLogLog::is_one(&text).then_some(Saved::HyperLogLog(text))?
            }
        };
        Some((saved, unspelled))
    }
}
