//! Hashes, with the TTLs of their fields (t_hash.c).

mod deadlines;
mod field;
#[cfg(test)]
mod tests;

use std::ops::Range;

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64;

use self::deadlines::Deadlines;
pub(crate) use self::field::{Element, Field, Number};
use super::member_table::MemberTable;
use super::{Collection, SavedHash};
use crate::command::{Encoding, Kind, Value};
use crate::keyspace::{NO_DEADLINE, deadline_at};
use crate::memory::Sizer;
use crate::server::Layout;
use crate::units::UnixMillis;

/// The hash of a field's name.
pub(crate) type FieldId = u64;

pub(crate) fn field_id(name: &[u8]) -> FieldId {
    xxh3_64(name)
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Hash {
    fields: FxHashMap<FieldId, Field>,
    /// None while it is packed.
    table: Option<Box<MemberTable>>,
    /// None until it is first given a TTL, after which Redis keeps the room for them.
    deadlines: Option<Box<Deadlines>>,
    /// The memory of the fields in the present encoding.
    field_bytes: u64,
    /// The memory of the fields whose deadline is before `counted_until`.
    stale_bytes: u64,
    counted_until: UnixMillis,
    /// The numbers of the fields without a name that may be left.
    unnamed: Range<FieldId>,
}

impl Hash {
    /// A server packs what fits when it loads a dump, but a dump stands for the server that wrote it.
    pub fn load(saved: &SavedHash, sizer: &Sizer) -> Self {
        let mut hash = Self::default();
        let mut words = saved.pairs.iter();
        if saved.encoding == Encoding::Hashtable {
            hash.unpack(words.len() as u64 / 2, sizer);
        } else if saved.encoding == Encoding::ListpackEx {
            hash.allow_ttls(sizer);
        }
        let mut deadlines = saved.deadlines.iter();
        while let Some((name, value)) = words.next().zip(words.next()) {
            let deadline = deadlines.next().copied().flatten().map_or(NO_DEADLINE, deadline_at);
            let field = Field::new(Element::of(name), Element::of(value), deadline, sizer);
            hash.set(field_id(name), field, sizer);
        }
        hash.finish_rehash(sizer);
        hash
    }

    pub fn len(&self) -> u64 {
        self.fields.len() as u64
    }

    pub fn get(&self, id: FieldId) -> Option<Field> {
        self.fields.get(&id).copied()
    }

    fn encoding(&self) -> Encoding {
        match (&self.table, &self.deadlines) {
            (Some(_), _) => Encoding::Hashtable,
            (None, Some(_)) => Encoding::ListpackEx,
            (None, None) => Encoding::Listpack,
        }
    }

    /// Converts it ahead of a write of so many fields (`hashTypeTryConversion`).
    pub fn make_room(&mut self, fields: u64, longest: u64, sizer: &Sizer) {
        // Only since 7.2 is the number of fields taken as a hint.
        if sizer.profile.compact_sets && fields > sizer.settings.hash_packed_entries {
            self.unpack(fields.max(self.len()), sizer);
        } else if longest > sizer.settings.hash_packed_value {
            self.unpack(self.len(), sizer);
        }
    }

    fn unpack(&mut self, room: u64, sizer: &Sizer) {
        if self.table.is_none() {
            // Before 7.0 the new table is not expanded first.
            let room = if sizer.has_ziplists() { 0 } else { room };
            self.table = Some(table_of(self.len(), room, sizer));
            self.recount(sizer);
        }
    }

    /// Gives it the encoding that can hold TTLs.
    pub fn allow_ttls(&mut self, sizer: &Sizer) {
        if self.deadlines.is_none() {
            self.deadlines = Some(Box::default());
            if sizer.profile.sweeps_fields {
                self.unpack(self.len(), sizer);
            } else if self.table.is_none() {
                self.recount(sizer);
            }
        }
    }

    fn recount(&mut self, sizer: &Sizer) {
        (self.field_bytes, self.stale_bytes) = (0, 0);
        for field in self.fields.values() {
            self.field_bytes += field.bytes(self.encoding(), sizer);
            self.stale_bytes += self.stale_part(field, sizer);
        }
    }

    /// Adds a field, or replaces the one with its name.
    pub fn set(&mut self, id: FieldId, field: Field, sizer: &Sizer) {
        self.make_room(1, field.name_length.max(field.value.length).into(), sizer);
        if field.has_ttl() {
            self.allow_ttls(sizer);
        }
        let old = self.fields.insert(id, field);
        old.inspect(|old| self.count_out(old, sizer));
        self.count_in(&field, sizer);
        if let Some(deadlines) = &mut self.deadlines
            && old.map(|old| old.deadline) != Some(field.deadline)
        {
            old.filter(Field::has_ttl).inspect(|old| deadlines.remove(old.deadline, id, sizer));
            if field.has_ttl() {
                deadlines.insert(field.deadline, id, sizer);
            }
        }
        let fields = self.len();
        match &mut self.table {
            Some(table) if old.is_some() => table.search(1, sizer),
            Some(table) => {
                // Before 7.2 a new field is looked for twice.
                table.search((!sizer.profile.compact_sets).into(), sizer);
                table.insert(sizer);
            }
            None if fields > sizer.settings.hash_packed_entries => self.unpack(fields, sizer),
            None => {}
        }
    }

    /// Adds a field that no command can name.
    pub fn add_unnamed(&mut self, field: Field, sizer: &Sizer) {
        self.set(self.unnamed.end, field, sizer);
        self.unnamed.end += 1;
    }

    pub fn oldest_unnamed(&mut self) -> Option<FieldId> {
        self.unnamed.start = self.unnamed.clone().find(|id| self.fields.contains_key(id))?;
        Some(self.unnamed.start)
    }

    pub fn remove(&mut self, id: FieldId, sizer: &Sizer) -> Option<Field> {
        let field = self.fields.remove(&id)?;
        self.count_out(&field, sizer);
        if let Some(deadlines) = self.deadlines.as_mut().filter(|_| field.has_ttl()) {
            deadlines.remove(field.deadline, id, sizer);
        }
        if let Some(table) = &mut self.table {
            table.remove(1, sizer);
        }
        Some(field)
    }

    fn stale_part(&self, field: &Field, sizer: &Sizer) -> u64 {
        if field.deadline < self.counted_until { field.freed(self.encoding(), sizer) } else { 0 }
    }

    fn count_in(&mut self, field: &Field, sizer: &Sizer) {
        self.field_bytes += field.bytes(self.encoding(), sizer);
        self.stale_bytes += self.stale_part(field, sizer);
    }

    fn count_out(&mut self, field: &Field, sizer: &Sizer) {
        self.field_bytes -= field.bytes(self.encoding(), sizer);
        self.stale_bytes -= self.stale_part(field, sizer);
    }

    pub fn is_rehashing(&self) -> bool {
        self.table.as_ref().is_some_and(|table| table.is_rehashing())
    }

    /// What a look-up does to a table that is being resized.
    pub fn step_rehash(&mut self, sizer: &Sizer) {
        self.table.iter_mut().for_each(|table| table.search(1, sizer));
    }

    /// Gives it the table of a hash that has long been in use.
    pub fn finish_rehash(&mut self, sizer: &Sizer) {
        self.table = self.table.take().map(|_| table_of(self.len(), self.len(), sizer));
    }

    /// The field with the earliest deadline.
    pub fn earliest(&self) -> Option<(UnixMillis, FieldId)> {
        self.deadlines.as_ref()?.first()
    }

    /// Active expiry can remove a field once the clock is past this. None if no field has a TTL.
    pub fn due(&self) -> Option<UnixMillis> {
        self.deadlines.as_ref()?.due()
    }

    /// Removes up to `limit` of the fields that are due, the earliest first, and gives their number.
    pub fn expire(&mut self, now: UnixMillis, limit: u64, sizer: &Sizer) -> u64 {
        let mut expired = 0;
        while expired < limit
            && let Some((_, id)) = self.earliest().filter(|_| self.due() < Some(now))
        {
            self.remove(id, sizer);
            expired += 1;
        }
        expired
    }

    /// The earliest deadline that [`count_stale`](Self::count_stale) has yet to pass.
    pub fn next_to_turn_stale(&self) -> Option<UnixMillis> {
        let mut later = self.deadlines.as_ref()?.within(self.counted_until..NO_DEADLINE);
        later.next().map(|(deadline, _)| deadline)
    }

    /// Gives the memory of the fields that are stale at `now`. This takes time only for those that
    /// have changed sides since the last call.
    pub fn count_stale(&mut self, now: UnixMillis, sizer: &Sizer) -> u64 {
        let before = std::mem::replace(&mut self.counted_until, now);
        if let Some(deadlines) = self.deadlines.as_ref().filter(|_| now != before) {
            let passed = deadlines.within(before.min(now)..before.max(now));
            let bytes: u64 =
                passed.map(|(_, id)| self.fields[&id].freed(self.encoding(), sizer)).sum();
            self.stale_bytes =
                if now > before { self.stale_bytes + bytes } else { self.stale_bytes - bytes };
        }
        self.stale_bytes
    }

    pub fn is_all_stale(&self, now: UnixMillis) -> bool {
        self.deadlines.as_ref().is_some_and(|it| it.len() == self.len() && it.last() < Some(now))
    }

    /// Its memory, if it had this table and its fields took `field_bytes`.
    fn bytes_with(&self, table: Option<&MemberTable>, field_bytes: u64, sizer: &Sizer) -> u64 {
        let (profile, deadlines) = (sizer.profile, self.deadlines.as_deref());
        let own = if let Some(table) = table {
            let index = deadlines.map_or(0, |deadlines| deadlines.bytes(sizer));
            // The header of a hash's table has metadata, which that of a set's lacks.
            let (plain, own) = match profile.layout {
                Layout::Bucketed => (80, 88),
                _ if deadlines.is_some() => (56, 88),
                Layout::KeyInObject => (56, 64),
                Layout::Separate => (56, 56),
            };
            let metadata = sizer.allocation(own) - sizer.allocation(plain);
            table.bytes(sizer) + metadata + field_bytes + index
        } else {
            let ttl_header = if profile.layout == Layout::Separate { 32 } else { 24 };
            sizer.allocation(sizer.packed_header() + field_bytes)
                + deadlines.map_or(0, |_| sizer.allocation(ttl_header))
        };
        // Its mean share of the database's index of hashes that have TTLs.
        let listing = if profile.sweeps_fields { 14 } else { 6 };
        own + self.earliest().map_or(0, |_| listing)
    }

    /// Fills it with fields whose values have the lengths that bring it nearest to `bytes`.
    fn fill_to(&mut self, fields: u64, bytes: u64, sizer: &Sizer) {
        const LONGEST_STRING: u64 = 512 << 20;
        let limit = if self.table.is_some() { u64::MAX } else { sizer.settings.hash_packed_value };
        let limit = limit.min(LONGEST_STRING) as u32;
        // Names are as short as can be, until values reach the limit of a listpack.
        let field = |length: u32| {
            let (name, value) = (length.saturating_sub(limit), length.min(limit));
            Field::new(Element::text(name), Element::text(value), NO_DEADLINE, sizer)
        };
        let encoding = self.encoding();
        let each = |length| field(length).bytes(encoding, sizer);
        let table = self.table.as_ref().map(|_| table_of(fields, fields, sizer));
        let fits = |field_bytes| self.bytes_with(table.as_deref(), field_bytes, sizer) <= bytes;
        let short = last_where(2 * u64::from(limit), |it| fits(fields * each(it as u32))) as u32;
        let long = (short + 1).min(2 * limit);
        let longer = last_where(fields, |n| fits(n * each(long) + (fields - n) * each(short)));
        for index in 0..fields {
            self.add_unnamed(field(if index < longer { long } else { short }), sizer);
        }
    }
}

/// A table with `room` that holds so many fields.
fn table_of(fields: u64, room: u64, sizer: &Sizer) -> Box<MemberTable> {
    let mut table = Box::new(MemberTable::new(room as usize, sizer.profile.layout, sizer));
    (0..fields).for_each(|_| table.insert(sizer));
    table
}

/// The highest number up to `most` for which `holds`, which is true up to some point. Else 0.
fn last_where(most: u64, holds: impl Fn(u64) -> bool) -> u64 {
    let (mut low, mut high) = (0, most);
    while low < high {
        let middle = (low + high).div_ceil(2);
        (low, high) = if holds(middle) { (middle, high) } else { (low, middle - 1) };
    }
    low
}

impl Collection for Hash {
    const KIND: Kind = Kind::MeasuredHash;

    fn new(_: &Sizer) -> Self {
        Self::default()
    }

    fn made_up(value: Value, sizer: &Sizer) -> Option<Self> {
        let (mut hash, fields) = (Self::default(), u64::from(value.elements));
        if let Some((encoding, bytes)) = value.measurement() {
            if encoding == Encoding::Hashtable {
                hash.unpack(fields, sizer);
            } else if encoding == Encoding::ListpackEx {
                hash.allow_ttls(sizer);
            }
            hash.fill_to(fields, bytes, sizer);
        } else {
            if value.kind == Kind::UnpackedHash {
                hash.unpack(fields, sizer);
            }
            let (name, text) = (Element::text(value.field_size.into()), Element::text(value.size));
            let field = Field::new(name, text, NO_DEADLINE, sizer);
            (0..fields).for_each(|_| hash.add_unnamed(field, sizer));
        }
        hash.finish_rehash(sizer);
        Some(hash)
    }

    fn value(&self, sizer: &Sizer) -> Value {
        let bytes = self.bytes_with(self.table.as_deref(), self.field_bytes, sizer);
        Value::measured(Self::KIND, self.encoding(), self.len(), bytes)
    }

    fn is_gone(&self) -> bool {
        self.fields.is_empty()
    }
}
