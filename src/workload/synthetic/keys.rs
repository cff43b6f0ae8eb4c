//! Makes the keys of one group, with their values and TTLs.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::TimeVarying;
use crate::command::{GroupId, Key, KeyHasher, Ttl, Value, slot_of_name};
use crate::engine::Setup;
use crate::random::{Purpose, Random};
use crate::units::{MILLISECOND, Nanos, UnixMillis};
use crate::workload::spec::{KeyGroup, Lifetime, Spread};

/// What can be fixed for each key by hashing its index. The attributes are independent.
#[derive(Clone, Copy)]
enum KeyAttribute {
    KeySize,
    ValueSize,
    Elements,
    Ttl,
}

#[derive(Clone, Copy)]
pub(super) struct KeyGenerator<'a> {
    pub group: &'a KeyGroup,
    pub id: GroupId,
    hasher: KeyHasher,
    /// The number of hash tags, in a cluster.
    tags: Option<u64>,
    salt: u64,
    started: UnixMillis,
}

impl<'a> KeyGenerator<'a> {
    pub fn new(
        of: &TimeVarying<KeyGroup>,
        group: &'a KeyGroup,
        id: GroupId,
        setup: &Setup,
    ) -> Self {
        let tags = group.hash_tags.filter(|_| setup.topology.is_cluster()).map(|tags| tags.0);
        Self {
            group,
            id,
            // A hash tag decides the slot, so the name's CRC is not needed.
            hasher: if tags.is_some() { KeyHasher::new(setup.seed, false) } else { setup.hasher() },
            tags,
            salt: Random::named(setup.seed, Purpose::Hashing, &of.name, 0).bits(),
            started: setup.started,
        }
    }

    #[inline(always)]
    pub fn key(&self, index: u64) -> Key {
        let size = self.group.key_size.draw(|| self.bits_of(index, KeyAttribute::KeySize));
        let key = self.hasher.synthetic(self.id, index, size as u16);
        self.tags.map_or(key, |tags| key.in_slot(slot_of_tag(index % tags)))
    }

    /// The value that a write stores.
    #[inline(always)]
    pub fn value(&self, index: u64, random: &mut Random) -> Value {
        let size = self.draw(&self.group.value_size, index, KeyAttribute::ValueSize, random);
        let elements = self.group.elements.as_ref();
        let elements =
            elements.map_or(0, |it| self.draw(it, index, KeyAttribute::Elements, random));
        self.group.value(size as u32, elements as u32)
    }

    /// The index of the first key of the time window that `at` lies in. Preloaded keys come before.
    pub fn first_in_window(&self, window: Nanos, at: Nanos) -> u64 {
        let number = |time: UnixMillis| time.div_euclid(millis(window));
        let passed = number(self.wall_clock(at)) - number(self.started);
        self.group.preloaded() + passed as u64 * self.group.size()
    }

    /// A draw from `ttl`, before jitter.
    #[inline]
    pub fn lifetime(&self, ttl: &Spread<Lifetime>, index: u64, random: &mut Random) -> Nanos {
        self.draw(ttl, index, KeyAttribute::Ttl, random)
    }

    /// The TTL of a write at `at`. A stream's `own` replaces the group's TTL and alignment.
    #[inline(always)]
    pub fn ttl(
        &self,
        own: Option<&Spread<Lifetime>>,
        index: u64,
        at: Nanos,
        random: &mut Random,
    ) -> Ttl {
        let lifetime = own.or(self.group.ttl.as_ref()).map(|ttl| self.lifetime(ttl, index, random));
        let jitter = random.below(self.group.jitter.0);
        match (lifetime, self.group.expire_at.filter(|_| own.is_none())) {
            (Some(Lifetime::KEEP), _) => Ttl::Keep,
            (Some(Lifetime::NONE), _) | (None, None) => Ttl::Clear,
            (Some(lifetime), None) => Ttl::In(millis(lifetime + jitter)),
            (lifetime, Some(alignment)) => {
                let earliest = self.wall_clock(at) + millis(lifetime.unwrap_or(1));
                let wait =
                    (millis(alignment.offset) - earliest).rem_euclid(millis(alignment.period));
                Ttl::At(earliest + wait + millis(jitter))
            }
        }
    }

    /// The clients' wall clock. A jump of the server's clock does not move it.
    #[inline]
    pub fn wall_clock(&self, at: Nanos) -> UnixMillis {
        self.started + (at / MILLISECOND) as i64
    }

    #[inline]
    fn draw<A>(
        &self,
        from: &Spread<A>,
        index: u64,
        attribute: KeyAttribute,
        random: &mut Random,
    ) -> u64 {
        from.draw(
            || if self.group.per_key.0 { self.bits_of(index, attribute) } else { random.bits() },
        )
    }

    fn bits_of(&self, index: u64, attribute: KeyAttribute) -> u64 {
        xxh3_64_with_seed(&(index << 2 | attribute as u64).to_le_bytes(), self.salt)
    }
}

/// The slot of keys whose names hold `{TAG}`, in decimal.
fn slot_of_tag(tag: u64) -> u16 {
    slot_of_name(tag.to_string().as_bytes())
}

/// A span in whole milliseconds, rounded up as a client must.
#[inline]
pub(super) fn millis(span: Nanos) -> i64 {
    span.div_ceil(MILLISECOND) as i64
}
