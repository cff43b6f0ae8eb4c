//! A group of similar keys.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    JsonForm, Lifetime, Preload, Size, Span, Spread, Switch, TimeOfDay, WholeNumber,
    impl_json_form, keywords, scalar,
};
use crate::Result;
use crate::command::{self, Kind};
use crate::units::{DAY, HOUR, Nanos};

/// Keys that are made alike and reported together.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a key group, as in { \"count\": 1000 }")]
pub struct KeyGroup {
    /// The number of keys. Traffic that picks "new" keys adds to them.
    pub count: Option<WholeNumber>,
    /// The length of a key's name.
    pub key_size: Spread<Size>,
    /// The length of a string, or of each element of a collection.
    pub value_size: Spread<Size>,
    /// The type of the values.
    #[serde(rename = "type")]
    pub kind: KeyType,
    /// The number of elements in a collection.
    pub elements: Option<Spread<WholeNumber>>,
    /// The length of a hash's field names; 8 unless given.
    pub field_size: Option<Size>,
    /// False if a long element makes the server hold each collection in a table, however small.
    pub packed: Option<Switch>,
    /// The TTL that a write gives. Without one, keys never expire.
    pub ttl: Option<Spread<Lifetime>>,
    /// The TTL that each field of a hash gets when it is written.
    pub field_ttl: Option<Spread<Lifetime>>,
    /// A uniform extra of up to this much, drawn at every write and added to the TTL.
    pub jitter: Span,
    /// Moves each expire time on to this time of day (UTC), or with "*:30" to this minute of an hour.
    pub expire_at: Option<Alignment>,
    /// Draw sizes and TTL once for each key, rather than at every write.
    pub per_key: Switch,
    /// Whether the keys exist at time zero: freshly written, "steady" with a spread of ages, or
    /// only some, as in {"count": 1000, "ttl_left": "1s..5m"}.
    pub preload: Preload,
    /// The keys are named after a time window of this length, so each window has `count` new ones.
    pub window: Option<Span>,
    /// The database.
    pub db: WholeNumber,
    /// In a cluster, the number of hash tags that the keys share.
    pub hash_tags: Option<WholeNumber>,
}

impl Default for KeyGroup {
    fn default() -> Self {
        Self {
            count: None,
            key_size: Spread::fixed(20),
            value_size: Spread::fixed(100),
            kind: KeyType::String,
            elements: None,
            field_size: None,
            packed: None,
            ttl: None,
            field_ttl: None,
            jitter: Span(0),
            expire_at: None,
            per_key: Switch(false),
            preload: Preload::No,
            window: None,
            db: WholeNumber(0),
            hash_tags: None,
        }
    }
}

impl KeyGroup {
    /// The number of keys, not counting those that traffic adds.
    pub fn size(&self) -> u64 {
        self.count.map_or(0, |count| count.0)
    }

    /// The number of keys that exist at time zero.
    pub fn preloaded(&self) -> u64 {
        match self.preload.warm().and_then(|start| start.count) {
            Some(count) => count.0,
            None if self.preload == Preload::No => 0,
            None => self.size(),
        }
    }

    /// The most keys that a run of this length can name, not counting those that traffic adds.
    pub fn size_over(&self, duration: Nanos) -> u64 {
        self.window.map_or(self.size(), |window| {
            let windows = (duration / window.0).saturating_add(2);
            self.size().saturating_mul(windows).saturating_add(self.preloaded())
        })
    }

    /// A value of the group's type with this size and number of elements.
    #[inline]
    pub fn value(&self, size: u32, elements: u32) -> command::Value {
        use command::Value;
        let value = match self.kind {
            KeyType::String => return Value::text(size),
            KeyType::Integer => return Value::integer(1),
            KeyType::Hash => {
                Value::hash(elements, self.field_size.map_or(8, |size| size.0 as u32), size)
            }
            KeyType::Set => Value::collection(Kind::Set, elements, size),
            KeyType::SortedSet => Value::collection(Kind::SortedSet, elements, size),
            KeyType::List => Value::collection(Kind::List, elements, size),
        };
        if self.packed == Some(Switch(false)) { value.unpacked() } else { value }
    }
}

keywords! {
    /// The type of a group's values.
    KeyType, "type" {
        /// Strings of `value_size` bytes.
        String = "string",
        /// Small counters.
        Integer = "integer",
        /// Hashes.
        Hash = "hash",
        /// Sets.
        Set = "set",
        /// Sorted sets.
        SortedSet = "zset",
        /// Lists.
        List = "list",
    }
}

impl KeyType {
    /// Whether values have elements.
    pub fn is_collection(self) -> bool {
        !matches!(self, Self::String | Self::Integer)
    }
}

/// A time that recurs every day or hour on the wall clock.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Alignment {
    /// A day or an hour.
    pub period: Nanos,
    /// The time from the start of a period.
    pub offset: Nanos,
}

impl JsonForm for Alignment {
    fn read(json: &Value) -> Result<Self> {
        let text = scalar(json)?;
        let (period, time) =
            text.strip_prefix("*:").map_or((DAY, text.clone()), |rest| (HOUR, format!("0:{rest}")));
        Ok(Self { period, offset: time.parse::<TimeOfDay>()?.0 })
    }

    fn write(&self) -> Value {
        match TimeOfDay(self.offset).write() {
            Value::String(time) if self.period == HOUR => time.replacen("00", "*", 1).into(),
            time => time,
        }
    }

    fn schema() -> Value {
        json!({ "type": "string", "pattern": "^([0-9]{1,2}|\\*):[0-9]{2}(:[0-9]{2})?$" })
    }
}

impl_json_form!(Alignment);
