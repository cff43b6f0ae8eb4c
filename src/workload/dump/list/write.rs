//! Writes key lists.

use std::collections::HashSet;
use std::io::{self, BufWriter, Read, Write};

use serde::Serialize;

use super::super::elements::saturated;
use super::super::rdb::RdbFile;
use super::contents::{Contents, Replace};
use super::format::{Bytes, Database, DumpedLine, End, FORMAT, Header, PatternKeys, SampledLine};
use crate::server::Version;
use crate::units::UnixMillis;
use crate::values::Saved;
use crate::{Error, Result};

/// Keys that were drawn at random from one server.
#[derive(Debug, Clone, Default)]
pub(crate) struct Sample {
    pub version: Option<Version>,
    /// When the counts and the memory were read.
    pub taken: UnixMillis,
    pub used_memory: u64,
    pub databases: Vec<SampledDatabase>,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct SampledDatabase {
    pub db: u16,
    /// This and the next count stale keys too.
    pub keys: u64,
    pub keys_with_ttl: u64,
    /// The keys that the sampling expired while it drew those of `sampled` that are not extra.
    pub stale_met: u64,
    /// A key that was drawn twice counts once.
    pub sampled: Vec<SampledKey>,
    /// By [`SampledKey::pattern`], if they were counted.
    pub patterns: Vec<PatternKeys>,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct SampledKey {
    pub name: Vec<u8>,
    /// The number of its pattern, or 0.
    pub pattern: u8,
    /// Whether it was drawn from the keys of its pattern, rather than from all.
    pub is_extra: bool,
    /// TYPE.
    pub kind: String,
    /// OBJECT ENCODING.
    pub encoding: String,
    /// MEMORY USAGE.
    pub bytes: Option<u64>,
    /// The bytes of a string, or the elements of a collection.
    pub length: Option<u64>,
    /// Best given as [`Sample::taken`] plus the TTL that it had when it was drawn.
    pub deadline: Option<UnixMillis>,
    pub idle_seconds: Option<u32>,
    pub frequency: Option<u8>,
}

/// Writes a sample, with `name` of each key's name.
pub(crate) fn write_sample(sample: &Sample, name: Replace, output: impl Write) -> Result<()> {
    let counts = |it: &SampledDatabase| Database {
        db: it.db,
        keys: it.keys,
        keys_with_ttl: it.keys_with_ttl.min(it.keys),
        stale_met: it.stale_met,
        patterns: it.patterns.clone(),
    };
    let header = Header {
        sim_key_list: FORMAT,
        version: sample.version.map(|version| version.to_string()),
        time_ms: Some(sample.taken),
        used_memory: Some(sample.used_memory),
        sample_of: Some(sample.databases.iter().map(counts).collect()),
    };
    let mut list = Writer::begin(&header, output)?;
    for database in &sample.databases {
        let mut seen = HashSet::new();
        for key in database.sampled.iter().filter(|key| seen.insert(&key.name)) {
            list.add(&SampledLine {
                name: Bytes(name(&key.name)),
                name_length: key.name.len().try_into().unwrap_or(u16::MAX),
                db: database.db,
                pattern: key.pattern,
                is_extra: key.is_extra,
                kind: key.kind.clone(),
                encoding: key.encoding.clone(),
                memory_usage: key.bytes,
                length: key.length,
                deadline_ms: key.deadline,
                idle_seconds: key.idle_seconds,
                frequency: key.frequency,
            })?;
        }
    }
    list.end()
}

/// Writes every key of an RDB file, with `name` of its name, `word` of its members and `score` of
/// its scores.
pub(crate) fn write_dump(
    rdb: impl Read,
    name: Replace,
    word: Replace,
    score: &dyn Fn(f64) -> f64,
    output: impl Write,
) -> Result<()> {
    let mut file = RdbFile::open(rdb)?;
    file.read_properties()?;
    let header = Header {
        sim_key_list: FORMAT,
        version: file.version().map(|version| version.to_string()),
        time_ms: file.written(),
        used_memory: file.used_memory(),
        sample_of: None,
    };
    let mut list = Writer::begin(&header, output)?;
    file.read(true, |entry, saved| {
        list.add(&DumpedLine {
            name: Bytes(name(entry.name)),
            db: entry.db,
            kind: entry.value.kind,
            size: entry.value.size,
            elements: entry.value.elements,
            field_size: entry.value.field_size,
            fields_with_ttl: saturated(entry.fields_with_ttl),
            deadline_ms: entry.deadline,
            idle_seconds: entry.idle_seconds,
            frequency: entry.frequency,
            contents: saved.take().map(|(saved, _)| Contents::replacing(saved, word, score)),
        })
    })?;
    file.finish()?;
    list.end()
}

/// Shows `visit` the name of each key of an RDB file, with its scores if it is a sorted set, and
/// checks the file.
pub(crate) fn names_in(rdb: impl Read, visit: &mut dyn FnMut(&[u8], &[f64])) -> Result<()> {
    let mut file = RdbFile::open(rdb)?;
    let read = file.read(true, |entry, saved| {
        match saved.take() {
            Some((Saved::SortedSet(set), _)) => visit(entry.name, &set.scores),
            _ => visit(entry.name, &[]),
        }
        Ok(())
    });
    read.map_err(|error| file.diagnose(error)).and_then(|()| file.finish())
}

struct Writer<W: Write> {
    lines: BufWriter<zstd::Encoder<'static, W>>,
    keys: u64,
}

impl<W: Write> Writer<W> {
    fn begin(header: &Header, output: W) -> Result<Self> {
        let mut encoder = zstd::Encoder::new(output, 0).map_err(unwritable)?;
        encoder.include_checksum(true).map_err(unwritable)?;
        let mut writer = Self { lines: BufWriter::with_capacity(1 << 17, encoder), keys: 0 };
        writer.line(header).map(|()| writer)
    }

    fn add(&mut self, key: &impl Serialize) -> Result<()> {
        self.keys += 1;
        self.line(key)
    }

    fn end(mut self) -> Result<()> {
        self.line(&End { end_after_keys: self.keys })?;
        let encoder = self.lines.into_inner().map_err(|it| unwritable(it.into_error()))?;
        encoder.finish().and_then(|mut output| output.flush()).map_err(unwritable)
    }

    fn line(&mut self, line: &impl Serialize) -> Result<()> {
        serde_json::to_writer(&mut self.lines, line).map_err(|it| unwritable(it.into()))?;
        self.lines.write_all(b"\n").map_err(unwritable)
    }
}

fn unwritable(cause: io::Error) -> Error {
    Error::writing(std::path::Path::new("the key list"), cause)
}
