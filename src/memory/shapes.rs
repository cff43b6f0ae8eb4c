//! The shapes of keys: a group, a name's length, and a value's type and size.
//!
//! Many keys have the same shape, so each is stored and sized once, and a key holds its number.

use rustc_hash::FxHashMap;

use super::{Footprint, Sizer};
use crate::command::{GroupId, Key, Value};
use crate::keyspace::ShapeId;

/// In a run on one key in N, the groups from `first` on hold exact keys. Those stand for themselves
/// alone and not for N keys, so each counts for an Nth of its memory and time.
#[derive(Debug, Clone)]
pub(crate) struct ExactGroups {
    pub first: GroupId,
    /// For each of them, the group that it is reported as part of.
    pub reported_in: Vec<GroupId>,
    pub scale: u64,
}

impl ExactGroups {
    /// What the memory and time of a key of `group` are divided by.
    #[inline(always)]
    pub fn divisor(&self, group: GroupId) -> u64 {
        if group >= self.first { self.scale } else { 1 }
    }
}

/// What strategies keep for each key, and for each key with a TTL.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct StrategyBytes {
    pub per_key: u64,
    pub per_deadline: u64,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Shape {
    /// What such a key adds to `used_memory`: without a TTL, and with one.
    pub bytes: [u64; 2],
    /// Its allocations, without a TTL and with one.
    pub allocations: [u32; 2],
    pub inner_allocations: u64,
    pub free_effort: u64,
    /// What it adds to the work of saving and loading.
    pub items: u64,
    /// What it adds to counts of keys: 1, or for most exact keys 0.
    pub keys: u8,
    /// The number of real keys that it stands for.
    pub stands_for: u32,
    pub value: Value,
    pub key_size: u16,
    pub group: GroupId,
    pub reported_group: GroupId,
    /// How an exact key's shares are rounded. It comes from the hash, so they are right on average.
    rounding: u16,
}

impl Shape {
    #[inline(always)]
    pub fn key(&self, hash: u64) -> Key {
        Key { hash, size: self.key_size, group: self.group }
    }

    #[inline(always)]
    pub fn footprint(&self, has_ttl: bool) -> Footprint {
        Footprint {
            bytes: self.bytes[usize::from(has_ttl)],
            allocations: self.allocations[usize::from(has_ttl)],
            inner_allocations: self.inner_allocations,
            free_effort: self.free_effort,
        }
    }
}

/// All that tells one shape from another, in two words.
type Identity = (u64, u64);

#[inline(always)]
fn identity(key: Key, value: Value, rounding: u16) -> Identity {
    let of_value = u64::from(value.field_size) << 32 | (value.kind as u64) << 40;
    let of_key = u64::from(key.size) | u64::from(key.group) << 16 | u64::from(rounding) << 48;
    (u64::from(value.size) | u64::from(value.elements) << 32, of_key | of_value)
}

#[derive(Debug)]
pub(crate) struct Shapes {
    list: Vec<Shape>,
    ids: FxHashMap<Identity, ShapeId>,
    /// The shape last asked for, which is most often the next as well.
    latest: (Identity, ShapeId),
    free: Vec<ShapeId>,
    /// The number of shapes that were in use when that was last found out.
    in_use: usize,
    pub sizer: Sizer,
    pub exact: ExactGroups,
    strategy_bytes: StrategyBytes,
}

const NONE_YET: (Identity, ShapeId) = ((u64::MAX, u64::MAX), 0);

impl Shapes {
    pub fn new(sizer: Sizer, exact: ExactGroups) -> Self {
        Self {
            list: Vec::new(),
            ids: FxHashMap::default(),
            latest: NONE_YET,
            free: Vec::new(),
            in_use: 0,
            sizer,
            exact,
            strategy_bytes: StrategyBytes::default(),
        }
    }

    #[inline(always)]
    pub fn get(&self, id: ShapeId) -> &Shape {
        &self.list[id as usize]
    }

    #[inline(always)]
    fn rounding(&self, key: Key) -> u16 {
        if key.group >= self.exact.first { (key.hash >> 20) as u16 | 1 } else { 0 }
    }

    /// The shape of this key and value, if it has been [added](Self::add).
    #[inline(always)]
    pub fn find(&mut self, key: Key, value: Value) -> Option<ShapeId> {
        if identity(key, value, 0) == self.latest.0 {
            Some(self.latest.1)
        } else {
            self.look_up(key, value)
        }
    }

    #[inline(never)]
    fn look_up(&mut self, key: Key, value: Value) -> Option<ShapeId> {
        let identity = identity(key, value, self.rounding(key));
        self.latest = (identity, *self.ids.get(&identity)?);
        Some(self.latest.1)
    }

    pub fn add(&mut self, key: Key, value: Value) -> ShapeId {
        let shape = self.sized(key, value, self.rounding(key));
        let id = self.free.pop().unwrap_or(self.list.len() as ShapeId);
        match self.list.get_mut(id as usize) {
            Some(unused) => *unused = shape,
            None => self.list.push(shape),
        }
        self.ids.insert(identity(key, value, shape.rounding), id);
        id
    }

    fn sized(&self, key: Key, value: Value, rounding: u16) -> Shape {
        let [plain, with_ttl] = [false, true].map(|ttl| self.sizer.key(key.size, value, ttl));
        let StrategyBytes { per_key, per_deadline } = self.strategy_bytes;
        let exact_group = key.group.checked_sub(self.exact.first).map(usize::from);
        let share = |amount| self.share(key.group, rounding, amount);
        Shape {
            bytes: [plain.bytes + per_key, with_ttl.bytes + per_key + per_deadline].map(share),
            allocations: [plain.allocations, with_ttl.allocations],
            inner_allocations: plain.inner_allocations,
            free_effort: plain.free_effort,
            items: share(plain.free_effort),
            keys: share(1) as u8,
            stands_for: if exact_group.is_some() { 1 } else { self.exact.scale as u32 },
            value,
            key_size: key.size,
            group: key.group,
            reported_group: exact_group.map_or(key.group, |index| self.exact.reported_in[index]),
            rounding,
        }
    }

    fn share(&self, group: GroupId, rounding: u16, amount: u64) -> u64 {
        let scale = self.exact.divisor(group);
        if scale == 1 { amount } else { (amount + ((u64::from(rounding) * scale) >> 16)) / scale }
    }

    /// The part of `amount` that counts for a key of this shape.
    pub fn share_of(&self, shape: &Shape, amount: u64) -> u64 {
        self.share(shape.group, shape.rounding, amount)
    }

    pub fn strategy_bytes(&self) -> StrategyBytes {
        self.strategy_bytes
    }

    /// Sizes every shape anew.
    pub fn set_strategy_bytes(&mut self, bytes: StrategyBytes) {
        self.strategy_bytes = bytes;
        for id in 0..self.list.len() {
            let old = self.list[id];
            self.list[id] = self.sized(old.key(0), old.value, old.rounding);
        }
    }

    /// Whether so many shapes have been added that a pass over the `keys` to find the unused pays.
    pub fn is_due_for_collection(&self, keys: u64) -> bool {
        self.ids.len() - self.in_use > self.in_use.max(keys as usize / 16).max(4096)
    }

    /// Frees all shapes but those `in_use`.
    pub fn collect(&mut self, in_use: impl Iterator<Item = ShapeId>) {
        let mut is_used = vec![false; self.list.len()];
        in_use.for_each(|id| is_used[id as usize] = true);
        self.free.extend(self.ids.extract_if(|_, id| !is_used[*id as usize]).map(|(_, id)| id));
        (self.in_use, self.latest) = (self.ids.len(), NONE_YET);
    }
}
