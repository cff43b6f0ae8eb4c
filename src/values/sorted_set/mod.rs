//! Sorted sets: a listpack of members and scores, or a skip list with a hash table.

mod order;
mod score;

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::member_table::MemberTable;
use super::{Collection, Member, SavedSortedSet};
use crate::command::{Encoding, Kind, Value, is_option};
use crate::memory::{SKIPLIST_SHARES, Sizer};
use order::Order;
pub(crate) use order::Scored;
use score::packed_score;

/// Made-up scores start here, where they take as much as a timestamp.
const MADE_UP_SCORE: f64 = (1 << 30) as f64;

/// The flags of ZADD.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct AddOptions {
    pub only_new: bool,
    pub only_present: bool,
    pub only_greater: bool,
    pub only_less: bool,
    pub increments: bool,
}

impl AddOptions {
    /// The flags that `words` begin with, and the other words. None if they contradict each other.
    pub fn parse<'a>(mut words: &'a [&'a [u8]]) -> Option<(Self, &'a [&'a [u8]])> {
        const FLAGS: [&str; 6] = ["NX", "XX", "GT", "LT", "INCR", "CH"];
        let mut given = [false; FLAGS.len()];
        while let [word, rest @ ..] = words
            && let Some(flag) = FLAGS.iter().position(|flag| is_option(word, flag))
        {
            (given[flag], words) = (true, rest);
        }
        let [only_new, only_present, only_greater, only_less, increments, _] = given;
        let clash = (only_new && (only_present || only_greater || only_less))
            || (only_greater && only_less);
        (!clash).then_some((
            Self { only_new, only_present, only_greater, only_less, increments },
            words,
        ))
    }
}

#[derive(Debug, Clone)]
pub(crate) struct SortedSet {
    scores: FxHashMap<Member, f64>,
    order: Order,
    /// None in a listpack.
    table: Option<Box<MemberTable>>,
    /// The sum of what [`weight`] gives for its members.
    total: u64,
}

/// A member's bytes in a listpack, or else its expected memory in `SKIPLIST_SHARES` of a byte.
fn weight(it: &Scored, is_packed: bool, sizer: &Sizer) -> u64 {
    let length = it.member.length();
    if !is_packed {
        return sizer.skiplist_member(length);
    }
    let member = it.member.text().map_or_else(|| sizer.packed_text(length), |it| sizer.packed(it));
    member + packed_score(it.score, sizer)
}

impl SortedSet {
    pub fn load(saved: &SavedSortedSet, sizer: &Sizer) -> Self {
        let (texts, limits, mut set) = (saved.members.iter(), &sizer.settings, Self::new(sizer));
        if saved.encoding == Encoding::Skiplist {
            // If no member is too long to be packed, there have been too many.
            let are_short = texts.clone().all(|it| it.len() as u64 <= limits.zset_packed_value);
            let limit = if are_short { limits.zset_packed_entries } else { 0 };
            set.unpack(MemberTable::room_once_past(limit, texts.len(), sizer), sizer);
        }
        let members = texts.zip(&saved.scores);
        set.filled(members.map(|(text, &score)| Scored::new(score, Member::new(text))), sizer)
    }

    /// The result of a command that stores these members.
    pub fn of_members(members: impl ExactSizeIterator<Item = Scored>, sizer: &Sizer) -> Self {
        Self::new(sizer).filled(members, sizer)
    }

    fn filled(mut self, members: impl ExactSizeIterator<Item = Scored>, sizer: &Sizer) -> Self {
        self.make_room(members.len(), sizer);
        for new in members {
            if !self.scores.contains_key(&new.member) {
                self.insert(new, sizer);
            }
        }
        self
    }

    fn make_room(&mut self, count: usize, sizer: &Sizer) {
        if self.table.is_none() && count as u64 > sizer.settings.zset_packed_entries {
            self.unpack(count, sizer);
        }
    }

    pub fn len(&self) -> usize {
        self.scores.len()
    }

    /// The score of a member, given [`Member::as_bytes`].
    pub fn score(&self, member: &[u8]) -> Option<f64> {
        self.scores.get(member).copied()
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Scored> {
        self.at_ranks(0..self.len())
    }

    pub fn at_ranks(&self, ranks: Range<usize>) -> impl ExactSizeIterator<Item = &Scored> {
        ranks.map(|rank| self.order.at(rank))
    }

    /// How many scores are lower than this one, `or_equal`.
    pub fn count_below(&self, score: f64, or_equal: bool) -> usize {
        self.order.partition_point(|it| it.score < score || (or_equal && it.score == score))
    }

    /// The ranks of a lexical range. Where scores differ a listpack gives the first run of members
    /// in the range, and a skip list's answer is a matter of chance.
    pub fn ranks_by_name(
        &self,
        is_before: impl Fn(&[u8]) -> bool,
        is_past: impl Fn(&[u8]) -> bool,
    ) -> Range<usize> {
        let is_before = |it: &Scored| is_before(it.member.as_bytes());
        let is_past = |it: &Scored| is_past(it.member.as_bytes());
        let (order, all) = (&self.order, self.len());
        if all == 0 || is_before(order.at(all - 1)) || is_past(order.at(0)) {
            0..0
        } else if self.table.is_some() {
            order.partition_point(is_before)..order.partition_point(|it| !is_past(it))
        } else {
            let start = self.iter().take_while(|it| is_before(it)).count();
            start..start + self.at_ranks(start..all).take_while(|it| !is_past(it)).count()
        }
    }

    pub fn is_rehashing(&self) -> bool {
        self.table.as_ref().is_some_and(|table| table.is_rehashing())
    }

    /// Does what so many searches for members do to its table.
    pub fn search(&mut self, times: usize, sizer: &Sizer) {
        if let Some(table) = &mut self.table {
            table.search(times, sizer);
        }
    }

    /// ZADD. From 7.2 the number of its members picks the encoding, be they new or not.
    pub fn add_all(&mut self, members: &[(f64, &[u8])], options: AddOptions, sizer: &Sizer) {
        if sizer.profile.compact_sets {
            self.make_room(members.len(), sizer);
        }
        members.iter().for_each(|&(score, text)| self.add(score, text, options, sizer));
    }

    fn add(&mut self, score: f64, text: &[u8], options: AddOptions, sizer: &Sizer) {
        self.search(1, sizer);
        let Some((member, &old)) = self.scores.get_key_value(&*Member::abridged(text)) else {
            if !options.only_present {
                self.insert(Scored::new(score, Member::new(text)), sizer);
            }
            return;
        };
        let score = if options.increments { old + score } else { score };
        let is_allowed =
            (score > old && !options.only_less) || (score < old && !options.only_greater);
        if is_allowed && !options.only_new {
            let (old, new) = (Scored::new(old, member.clone()), Scored::new(score, member.clone()));
            if self.table.is_none() {
                self.total += packed_score(new.score, sizer);
                self.total -= packed_score(old.score, sizer);
            }
            self.order.remove(&old);
            self.scores.insert(old.member, new.score);
            self.order.insert(new);
        }
    }

    fn insert(&mut self, new: Scored, sizer: &Sizer) {
        let limits = &sizer.settings;
        let fits = (self.len() as u64) < limits.zset_packed_entries
            && new.member.length() <= limits.zset_packed_value;
        if !fits {
            self.convert_to_skiplist(sizer);
        }
        if let Some(table) = &mut self.table {
            table.insert(sizer);
        }
        self.total += weight(&new, self.table.is_none(), sizer);
        self.scores.insert(new.member.clone(), new.score);
        self.order.insert(new);
    }

    /// From 7.2 the table is made with room for the members and one more.
    pub fn convert_to_skiplist(&mut self, sizer: &Sizer) {
        if self.table.is_none() {
            self.unpack(if sizer.profile.compact_sets { self.len() + 1 } else { 0 }, sizer);
        }
    }

    fn unpack(&mut self, room: usize, sizer: &Sizer) {
        let mut table = Box::new(MemberTable::new(room, sizer.profile.layout, sizer));
        (0..self.len()).for_each(|_| table.insert(sizer));
        self.total = self.iter().map(|it| weight(it, false, sizer)).sum();
        self.table = Some(table);
    }

    pub fn remove(&mut self, text: &[u8], sizer: &Sizer) {
        let Some((member, score)) = self.scores.remove_entry(&*Member::abridged(text)) else {
            return self.search(1, sizer);
        };
        let old = Scored::new(score, member);
        self.order.remove(&old);
        self.total -= weight(&old, self.table.is_none(), sizer);
        if let Some(table) = &mut self.table {
            table.remove(1, sizer);
        }
    }

    pub fn remove_ranks(&mut self, ranks: Range<usize>, sizer: &Sizer) {
        if let Some(table) = self.table.as_mut().filter(|_| !ranks.is_empty()) {
            table.remove(ranks.len(), sizer);
        }
        self.order.drain(ranks, |old| {
            self.scores.remove(&old.member);
            self.total -= weight(&old, self.table.is_none(), sizer);
        });
    }

    fn measurement(&self, sizer: &Sizer) -> (Encoding, u64) {
        match &self.table {
            None => (Encoding::Listpack, sizer.allocation(sizer.packed_header() + self.total)),
            Some(table) => {
                let list = sizer.skiplist_head() + self.total / SKIPLIST_SHARES;
                (Encoding::Skiplist, list + table.bytes(sizer))
            }
        }
    }
}

impl Collection for SortedSet {
    const KIND: Kind = Kind::MeasuredSortedSet;

    fn new(_: &Sizer) -> Self {
        Self { scores: FxHashMap::default(), order: Order::Few(Vec::new()), table: None, total: 0 }
    }

    fn made_up(value: Value, sizer: &Sizer) -> Option<Self> {
        let count = value.elements;
        let of_length = |encoding, length| {
            let member =
                |at| Scored::new(MADE_UP_SCORE + f64::from(at), Member::made_up(at, length));
            let mut set = Self::new(sizer);
            if encoding == Encoding::Skiplist {
                set.unpack(count as usize, sizer);
            }
            set.filled((0..count).map(member), sizer)
        };
        Some(match (value.measurement(), value.kind) {
            (Some((encoding, bytes)), _) => {
                let shortest = of_length(encoding, 0).measurement(sizer).1;
                let length = 1 + bytes.saturating_sub(shortest) / u64::from(count.max(1));
                let is_packed = encoding == Encoding::Listpack;
                let longest = if is_packed { sizer.settings.zset_packed_value } else { u64::MAX };
                of_length(encoding, length.min(longest))
            }
            (None, Kind::UnpackedSortedSet) => of_length(Encoding::Skiplist, value.size.into()),
            (None, _) => of_length(Encoding::Listpack, value.size.into()),
        })
    }

    fn value(&self, sizer: &Sizer) -> Value {
        let (encoding, bytes) = self.measurement(sizer);
        Value::measured(Self::KIND, encoding, self.len() as u64, bytes)
    }

    fn is_gone(&self) -> bool {
        self.scores.is_empty()
    }
}
