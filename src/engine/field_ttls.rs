//! Synthetic hashes whose fields have TTLs. Their requests name no fields, so the engine numbers
//! the fields and draws their deadlines.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::node::Node;
use super::{Setup, StoredKey};
use crate::command::{Key, Kind, Value};
use crate::keyspace::{NO_DEADLINE, deadline_at};
use crate::random::{Random, Weighted};
use crate::units::{MILLISECOND, NEVER, Nanos, UnixMillis};
use crate::values::{Collection, Element, Field, Hash, Variant};

/// The TTLs of one group's fields.
#[derive(Debug, Clone)]
pub(super) struct FieldLifetimes {
    new: Weighted<RangeInclusive<Nanos>>,
    is_steady: bool,
    /// The TTLs of the fields on a server in its steady state, in which each is present in
    /// proportion to its length. Fields that never expire keep their share.
    present: Weighted<RangeInclusive<Nanos>>,
}

impl FieldLifetimes {
    /// By group, up to the last that has any.
    pub fn of(setup: &Setup) -> Vec<Option<Self>> {
        let mut groups = Vec::new();
        for ttl in &setup.field_ttls {
            let life = |range: &RangeInclusive<Nanos>| {
                (*range.end() != NEVER).then(|| *range.start() as f64 + *range.end() as f64)
            };
            let expiring = || ttl.ranges.iter().filter_map(|it| Some((life(&it.0)?, it.1)));
            let mean = expiring().map(|(life, weight)| life * weight).sum::<f64>()
                / expiring().map(|(_, weight)| weight).sum::<f64>();
            let present = ttl.ranges.iter().map(|(range, weight)| {
                let longer = life(range).filter(|_| mean > 0.0).map_or(1.0, |life| life / mean);
                (range.clone(), weight * longer)
            });
            let (new, present) =
                (Weighted::new(ttl.ranges.clone()), Weighted::new(present.collect()));
            groups.resize(groups.len().max(usize::from(ttl.group) + 1), None);
            groups[usize::from(ttl.group)] = Some(Self { new, is_steady: ttl.is_steady, present });
        }
        groups
    }

    /// The deadline of a field that is written `now`, or that `is_aged` like one of a steady state.
    fn draw(&self, now: UnixMillis, is_aged: bool, random: &mut Random) -> UnixMillis {
        let ranges = if is_aged { &self.present } else { &self.new };
        let (least, most) = ranges.choose(random.bits()).clone().into_inner();
        if most == NEVER {
            return NO_DEADLINE;
        }
        loop {
            let life = least + random.below(most - least + 1);
            let age = if is_aged { random.below(most) } else { 0 };
            if age < life || most == 0 {
                return deadline_at(now + (life - age).div_ceil(MILLISECOND) as i64);
            }
        }
    }
}

impl Node {
    #[inline(always)]
    pub(super) fn has_field_ttls(&self, key: Key) -> bool {
        self.field_lifetimes.get(usize::from(key.group)).is_some_and(Option::is_some)
    }

    /// The fields of `value`, each with a deadline.
    fn draw_fields(&mut self, key: Key, value: Value, at_time_zero: bool) -> Vec<Field> {
        let Some(lifetimes) = &self.field_lifetimes[usize::from(key.group)] else { return vec![] };
        let (name, text) = (Element::text(value.field_size.into()), Element::text(value.size));
        let store = &mut self.store;
        let draw = |_| {
            let is_aged = at_time_zero && lifetimes.is_steady;
            let deadline = lifetimes.draw(store.clock.wall(), is_aged, &mut store.random);
            Field::new(name, text, deadline, &store.memory.shapes.sizer)
        };
        (0..value.elements).map(draw).collect()
    }

    /// A whole hash with the fields of `value`.
    fn draw_hash(&mut self, key: Key, value: Value, at_time_zero: bool) -> Hash {
        let (mut hash, fields) = (Hash::default(), self.draw_fields(key, value, at_time_zero));
        let sizer = &self.store.memory.shapes.sizer;
        fields.into_iter().for_each(|field| hash.add_unnamed(field, sizer));
        hash.finish_rehash(sizer);
        hash
    }

    #[inline(never)]
    pub(super) fn load_with_field_ttls(&mut self, stored: &StoredKey) {
        let hash = self.draw_hash(stored.key, stored.value, true);
        let value = hash.value(&self.store.memory.shapes.sizer);
        self.load_with(&StoredKey { value, ..*stored }, Some(Arc::new(hash.into_contents())));
    }

    /// Gives TTLs to the fields of a hash that has just been written whole.
    #[inline(never)]
    pub(super) fn give_field_ttls(&mut self, db: u16, key: Key) {
        let Some(place) = self.store.keyspace.find(db, key) else { return };
        let (record, dirty) = (self.store.record(place), self.store.dirty);
        if record.value.kind != Kind::Hash {
            return;
        }
        let hash = self.draw_hash(record.key, record.value, false);
        self.update(place, hash.value(&self.store.memory.shapes.sizer), record.deadline);
        self.store.set_contents(place, Some(Arc::new(hash.into_contents())));
        self.store.dirty = dirty;
    }

    /// Adds fields. Those that are not new are taken to replace others, whose TTLs they keep.
    #[inline(never)]
    pub(super) fn add_fields(
        &mut self,
        db: u16,
        key: Key,
        added: Value,
        are_new: bool,
    ) -> Option<()> {
        let (place, fields) = (self.find_for_write(db, key), self.draw_fields(key, added, false));
        self.edit_hash((db, key), place, |hash| {
            if are_new || place.is_none() {
                fields.into_iter().for_each(|field| hash.add_unnamed(field));
            }
            Some(())
        })
    }

    /// Deletes the oldest fields, until as many are `left`.
    pub(super) fn drop_fields(
        &mut self,
        db: u16,
        key: Key,
        left: impl Fn(u32) -> u32,
    ) -> Option<()> {
        let place = self.find_for_write(db, key)?;
        let left = left(self.store.value(place).elements).into();
        self.edit_hash((db, key), Some(place), |hash| {
            while hash.hash.len() > left {
                let id = hash.hash.oldest_unnamed()?;
                hash.delete(id);
            }
            Some(())
        })
    }
}
