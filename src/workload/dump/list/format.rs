//! The lines of a key list.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::contents::Contents;
use crate::command::Kind;
use crate::units::UnixMillis;

/// The number of the format that is written, and of the latest that is read.
pub(super) const FORMAT: u64 = 1;

/// The first line.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Header {
    /// The number of the format. It comes first, as it tells the file from others.
    pub sim_key_list: u64,
    pub version: Option<String>,
    pub time_ms: Option<UnixMillis>,
    #[serde(rename = "used-mem")]
    pub used_memory: Option<u64>,
    /// What the keys were drawn from, unless they are all there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sample_of: Option<Vec<Database>>,
}

/// The server's counts for one database.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Database {
    pub db: u16,
    pub keys: u64,
    pub keys_with_ttl: u64,
    /// The stale keys that were drawn, and so expired.
    pub stale_met: u64,
    /// By the `pattern` of its keys, if they were counted. The first is for keys of no pattern.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub patterns: Vec<PatternKeys>,
}

/// About how many keys of one pattern a database has.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct PatternKeys {
    pub live: u64,
    pub stale: u64,
}

/// The last line.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct End {
    pub end_after_keys: u64,
}

impl End {
    pub const START: &[u8] = br#"{"end_after_keys""#;
}

/// A key of a dump.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct DumpedLine {
    pub name: Bytes,
    #[serde(default, skip_serializing_if = "is_default")]
    pub db: u16,
    #[serde(rename = "type", with = "KindName")]
    pub kind: Kind,
    pub size: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub elements: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub field_size: u8,
    #[serde(default, skip_serializing_if = "is_default")]
    pub fields_with_ttl: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deadline_ms: Option<UnixMillis>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub idle_seconds: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub frequency: Option<u8>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub contents: Option<Contents>,
}

/// A key of a sample, as the server described it.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SampledLine {
    pub name: Bytes,
    /// Of the real name, which MEMORY USAGE counts.
    pub name_length: u16,
    #[serde(default, skip_serializing_if = "is_default")]
    pub db: u16,
    /// Its place in its database's `patterns`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pattern: u8,
    /// Whether it was drawn from the keys of its pattern, rather than from all.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_extra: bool,
    #[serde(rename = "type")]
    pub kind: String,
    pub encoding: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory_usage: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub length: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deadline_ms: Option<UnixMillis>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idle_seconds: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub frequency: Option<u8>,
}

/// The kinds that a dump's values are described by.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Kind", rename_all = "snake_case")]
enum KindName {
    #[serde(rename = "string")]
    Text,
    Integer,
    SmallInteger,
    Hash,
    Set,
    IntegerSet,
    SortedSet,
    List,
    UnpackedHash,
    UnpackedSet,
    UnpackedSortedSet,
    #[serde(rename = "stream_or_other")]
    Opaque,
    #[serde(skip)]
    Appended,
    #[serde(skip)]
    MeasuredHash,
    #[serde(skip)]
    MeasuredSet,
    #[serde(skip)]
    MeasuredSortedSet,
    #[serde(skip)]
    MeasuredList,
    #[serde(skip)]
    MeasuredStream,
}

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Any bytes, as a JSON string with a character for each (Latin-1).
#[derive(Clone, Default, PartialEq)]
pub(super) struct Bytes(pub Vec<u8>);

impl Serialize for Bytes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&encoding_rs::mem::decode_latin1(&self.0))
    }
}

impl<'de> Deserialize<'de> for Bytes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        if text.is_ascii() {
            return Ok(Self(text.into_bytes()));
        }
        let bytes = text.chars().map(u8::try_from).collect::<Result<_, _>>();
        bytes.map(Self).map_err(serde::de::Error::custom)
    }
}
