//! Sets: an array of integers (intset.c), from 7.2 a listpack, or a hash table.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::member_table::MemberTable;
use super::{Collection, Member, SavedSet};
use crate::command::{Encoding, Kind, Value, integer};
use crate::memory::{LISTPACK_HEADER, Sizer, listpack_item, listpack_text};
use crate::random::scale;

const INTSET_HEADER: u64 = 8;
/// SPOP builds a new set of what is left if it takes this many times as much (`SPOP_MOVE_STRATEGY_MUL`).
const POP_MOVES_AT: usize = 5;

#[derive(Debug, Clone)]
enum Form {
    /// The bytes of each integer, which never become fewer.
    Intset {
        width: u64,
    },
    Listpack {
        items: u64,
    },
    Hashtable {
        table: Box<MemberTable>,
        strings: u64,
    },
}

#[derive(Debug, Clone)]
pub(crate) struct Set {
    members: IndexSet<Member, FxBuildHasher>,
    form: Form,
}

fn width_of(number: i64) -> u64 {
    match number {
        -0x8000..0x8000 => 2,
        -0x8000_0000..0x8000_0000 => 4,
        _ => 8,
    }
}

fn item(member: &Member) -> u64 {
    member.text().map_or_else(|| listpack_text(member.length()), listpack_item)
}

impl Set {
    pub fn load(saved: &SavedSet, sizer: &Sizer) -> Self {
        let (texts, limits) = (saved.members.iter(), &sizer.settings);
        if saved.encoding != Encoding::Hashtable
            || texts.clone().any(|it| it.len() as u64 > limits.set_packed_value)
        {
            return Self::encoded(saved.encoding, texts.map(Member::new), sizer);
        }
        // No member is too long to be packed, so there have been too many.
        let are_integers = texts.clone().all(|it| integer(it).is_some());
        let limit =
            if are_integers { limits.set_integer_entries } else { limits.set_packed_entries };
        let mut set = Self::new(sizer);
        set.unpack(MemberTable::room_once_past(limit, texts.len(), sizer), sizer);
        texts.for_each(|text| set.add(Member::new(text), sizer));
        set
    }

    /// These members in this encoding, unless the server's limits rule it out.
    fn encoded(
        encoding: Encoding,
        members: impl ExactSizeIterator<Item = Member>,
        sizer: &Sizer,
    ) -> Self {
        let mut set = Self::new(sizer);
        match encoding {
            Encoding::Intset => {}
            Encoding::Listpack => set.form = Form::Listpack { items: 0 },
            _ => set.unpack(members.len(), sizer),
        }
        set.make_room(members.len(), sizer);
        members.for_each(|member| set.add(member, sizer));
        set
    }

    pub fn len(&self) -> usize {
        self.members.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Member> {
        self.members.iter()
    }

    pub fn contains(&self, member: &Member) -> bool {
        self.members.contains(member)
    }

    pub fn is_rehashing(&self) -> bool {
        matches!(&self.form, Form::Hashtable { table, .. } if table.is_rehashing())
    }

    /// Does what so many searches for members do to its table.
    pub fn search(&mut self, times: usize, sizer: &Sizer) {
        if let Form::Hashtable { table, .. } = &mut self.form {
            table.search(times, sizer);
        }
    }

    /// SADD. From 7.2 the number of its members picks the encoding, be they new or not.
    pub fn add_all(&mut self, texts: &[&[u8]], sizer: &Sizer) {
        if sizer.profile.compact_sets {
            if self.members.is_empty() && integer(texts[0]).is_none() {
                self.form = Form::Listpack { items: 0 };
            }
            self.make_room(texts.len(), sizer);
        }
        texts.iter().for_each(|text| self.add(Member::new(text), sizer));
    }

    fn make_room(&mut self, count: usize, sizer: &Sizer) {
        let most = match self.form {
            Form::Intset { .. } => sizer.settings.set_integer_entries,
            Form::Listpack { .. } => sizer.settings.set_packed_entries,
            Form::Hashtable { .. } => return,
        };
        if count as u64 > most {
            self.unpack(count, sizer);
        }
    }

    pub fn add(&mut self, member: Member, sizer: &Sizer) {
        let (at, is_new) = self.members.insert_full(member);
        if !is_new {
            return self.search(1, sizer);
        }
        let (member, count, limits) = (&self.members[at], self.members.len(), &sizer.settings);
        let fits = |member: &Member| {
            count as u64 <= limits.set_packed_entries && member.length() <= limits.set_packed_value
        };
        match &mut self.form {
            Form::Intset { width } => match integer(member.as_bytes()) {
                Some(number) => {
                    *width = width_of(number).max(*width);
                    self.make_room(count, sizer);
                }
                None if self.members.iter().all(fits) => {
                    self.form = Form::Listpack { items: self.members.iter().map(item).sum() };
                }
                None => self.unpack(count, sizer),
            },
            Form::Listpack { items } if fits(member) => *items += item(member),
            Form::Listpack { .. } => self.unpack(count, sizer),
            Form::Hashtable { table, strings } => {
                table.insert(sizer);
                *strings += sizer.string(member.length());
            }
        }
    }

    fn unpack(&mut self, room: usize, sizer: &Sizer) {
        let mut table = Box::new(MemberTable::new(room, sizer.set_layout(), sizer));
        self.members.iter().for_each(|_| table.insert(sizer));
        let strings = self.members.iter().map(|member| sizer.string(member.length())).sum();
        self.form = Form::Hashtable { table, strings };
    }

    /// Whether the member with this text was there.
    pub fn remove(&mut self, text: &[u8], sizer: &Sizer) -> bool {
        self.remove_member(&Member::abridged(text), sizer)
    }

    /// The same, given [`Member::as_bytes`].
    pub fn remove_member(&mut self, member: &[u8], sizer: &Sizer) -> bool {
        let at = self.members.get_index_of(member);
        match at {
            Some(at) => _ = self.take(at, sizer),
            None => self.search(1, sizer),
        }
        at.is_some()
    }

    fn take(&mut self, at: usize, sizer: &Sizer) -> Member {
        let member = self.members.swap_remove_index(at).expect("the index is in range");
        match &mut self.form {
            Form::Intset { .. } => {}
            Form::Listpack { items } => *items -= item(&member),
            Form::Hashtable { table, strings } => {
                table.remove(1, sizer);
                *strings -= sizer.string(member.length());
            }
        }
        member
    }

    /// Removes up to `count` members, chosen by the random `bits`.
    pub fn pop(&mut self, count: usize, mut bits: impl FnMut() -> u64, sizer: &Sizer) {
        let mut draw = |set: &mut Self| {
            // The draw searches the table, and so does the removal.
            set.search(1, sizer);
            set.take(scale(bits(), set.len() as u64) as usize, sizer)
        };
        let left = self.len().saturating_sub(count);
        if left * POP_MOVES_AT > count {
            return (0..count).for_each(|_| _ = draw(self));
        }
        let mut rest = Self::new(sizer);
        if sizer.profile.compact_sets && !matches!(self.form, Form::Intset { .. }) {
            rest.form = Form::Listpack { items: 0 };
        }
        (0..left).for_each(|_| rest.add(draw(self), sizer));
        *self = rest;
    }

    fn measurement(&self, sizer: &Sizer) -> (Encoding, u64) {
        match &self.form {
            Form::Intset { width } => {
                (Encoding::Intset, sizer.allocation(INTSET_HEADER + self.len() as u64 * width))
            }
            Form::Listpack { items } => {
                (Encoding::Listpack, sizer.allocation(LISTPACK_HEADER + items))
            }
            Form::Hashtable { table, strings } => {
                (Encoding::Hashtable, table.bytes(sizer) + strings)
            }
        }
    }
}

impl Collection for Set {
    const KIND: Kind = Kind::MeasuredSet;

    fn new(_: &Sizer) -> Self {
        Self { members: IndexSet::default(), form: Form::Intset { width: 2 } }
    }

    fn made_up(value: Value, sizer: &Sizer) -> Option<Self> {
        let (count, size) = (value.elements, u64::from(value.size));
        let integers = |width: u64| {
            let least: i64 = if width >= 8 {
                1 << 31
            } else if width >= 4 {
                1 << 15
            } else {
                0
            };
            let member = |index| Member::new((least + i64::from(index)).to_string().as_bytes());
            Self::encoded(Encoding::Intset, (0..count).map(member), sizer)
        };
        let texts = |encoding, length| {
            Self::encoded(encoding, (0..count).map(|index| Member::made_up(index, length)), sizer)
        };
        let each = |bytes: u64| bytes / u64::from(count.max(1));
        Some(match (value.measurement(), value.kind) {
            (Some((Encoding::Intset, bytes)), _) => {
                integers(each(bytes.saturating_sub(INTSET_HEADER)))
            }
            (Some((encoding, bytes)), _) => {
                let shortest = texts(encoding, 0).measurement(sizer).1;
                let is_packed = encoding == Encoding::Listpack;
                let longest = if is_packed { sizer.settings.set_packed_value } else { u64::MAX };
                texts(encoding, (1 + each(bytes.saturating_sub(shortest))).min(longest))
            }
            (None, Kind::IntegerSet) => integers(size),
            (None, Kind::UnpackedSet) => texts(Encoding::Hashtable, size),
            (None, _) => texts(Encoding::Listpack, size),
        })
    }

    fn value(&self, sizer: &Sizer) -> Value {
        let (encoding, bytes) = self.measurement(sizer);
        Value::measured(Self::KIND, encoding, self.len() as u64, bytes)
    }

    fn is_gone(&self) -> bool {
        self.members.is_empty()
    }
}
