//! Reads and checks a key list, a line at a time.

use std::collections::HashSet;
use std::io::{BufRead, BufReader, Read};

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::super::file::{DumpEntry, LATEST, Origin};
use super::copies;
use super::estimate::Estimate;
use super::format::{Database, DumpedLine, End, FORMAT, Header, SampledLine};
use crate::command::Value;
use crate::server::Version;
use crate::units::UnixMillis;
use crate::values::Saved;
use crate::workload::counted;
use crate::workload::stream::{Stream, read_failure};
use crate::{Error, Result};

const START: &[u8] = br#"{"sim_key_list""#;
/// Enough of a file to tell a key list.
pub(in super::super) const HEAD: usize = START.len();
/// Room for the biggest value that is gathered, with every byte escaped.
const LONGEST_LINE: u64 = 2 << 30;
/// The most keys that a sample may stand for.
const MOST_KEYS: u64 = 1_000_000_000;
/// More than any one key takes, and little enough for sums not to overflow.
const MOST_BYTES: u64 = 1 << 38;

/// Whether `head` is the start of a key list.
pub(in super::super) fn recognises(head: &[u8]) -> bool {
    head.starts_with(START)
}

/// A key list that is being read.
pub(in super::super) struct KeyList {
    lines: Lines,
    header: Header,
    remarks: Vec<String>,
}

impl KeyList {
    pub fn open(stream: Stream) -> Result<Self> {
        #[derive(Deserialize)]
        struct AnyHeader {
            sim_key_list: u64,
        }
        let source = BufReader::with_capacity(1 << 17, stream);
        let mut lines = Lines { source, line: Vec::new(), number: 0 };
        lines.advance()?;
        let format = lines.parse::<AnyHeader>("a header")?.sim_key_list;
        if format > FORMAT {
            return Err(Error::input(format!(
                "it is a key list in format {format}, and this release of sim reads format \
                 {FORMAT}; upgrade sim, or capture again with this release"
            )));
        }
        let header: Header = lines.parse("a header")?;
        let has_time =
            header.time_ms.map_or(header.sample_of.is_none(), |it| (1..LATEST).contains(&it));
        if !has_time {
            return Err(lines.damaged("it has no possible time"));
        }
        check_counts(header.sample_of.as_deref().unwrap_or_default(), &lines)?;
        Ok(Self { lines, header, remarks: Vec::new() })
    }

    pub fn read(
        &mut self,
        mut visit: impl FnMut(&DumpEntry, &mut Option<(Saved, u64)>) -> Result<()>,
    ) -> Result<()> {
        if let Some(databases) = &self.header.sample_of {
            let sampled = sampled_keys(&mut self.lines, databases)?;
            let (version, taken) = (self.version(), self.written().unwrap_or_default());
            let estimate = Estimate::new(databases, sampled, version, taken, self.used_memory());
            self.remarks = estimate.describe();
            return copies::each(&estimate, |entry| visit(entry, &mut None));
        }
        while let Some(line) = self.lines.next_key::<DumpedLine>()? {
            let DumpedLine { kind, size, elements, field_size, .. } = line;
            if u64::from(elements).saturating_mul(u64::from(size) + 1) > MOST_BYTES {
                return Err(self.lines.damaged("no value is that big"));
            }
            let broken = || self.lines.damaged("no value has such contents");
            let saved = line.contents.map(|it| it.into_saved().ok_or_else(broken)).transpose()?;
            let entry = DumpEntry {
                name: &line.name.0,
                db: line.db,
                value: Value { size, elements, field_size, kind },
                deadline: line.deadline_ms.map(|at| at.clamp(0, LATEST)),
                idle_seconds: line.idle_seconds,
                frequency: line.frequency,
                fields_with_ttl: line.fields_with_ttl.into(),
                origin: Origin::Dumped,
            };
            let spelled = self.lines.line.len() as u64;
            visit(&entry, &mut saved.map(|(saved, unspelled)| (saved, spelled + unspelled)))?;
        }
        Ok(())
    }

    /// Reading to the end also makes the archive check itself.
    pub fn finish(&mut self) -> Result<()> {
        if self.lines.source.fill_buf().map_err(read_failure)?.trim_ascii().is_empty() {
            return Ok(());
        }
        Err(self.lines.damaged("more follows this, its last line"))
    }

    pub fn version(&self) -> Option<Version> {
        self.header.version.as_ref()?.parse().ok()
    }

    pub fn written(&self) -> Option<UnixMillis> {
        self.header.time_ms
    }

    pub fn used_memory(&self) -> Option<u64> {
        self.header.used_memory.filter(|bytes| (1..1 << 62).contains(bytes))
    }

    pub fn remarks(&self) -> Vec<String> {
        self.remarks.clone()
    }
}

fn check_counts(databases: &[Database], header: &Lines) -> Result<()> {
    let mut numbers = HashSet::new();
    if !databases.iter().all(|it| numbers.insert(it.db) && it.keys_with_ttl <= it.keys) {
        return Err(header.damaged("a database comes twice, or has more TTLs than keys"));
    }
    if databases.iter().any(|it| it.patterns.len() > usize::from(u8::MAX)) {
        return Err(header.damaged("a database has too many patterns"));
    }
    let keys = databases.iter().fold(0, |sum: u64, it| sum.saturating_add(it.keys));
    if keys > MOST_KEYS {
        return Err(Error::input(format!(
            "it is a sample of {keys} keys, and the limit is {MOST_KEYS}; give the server's INFO \
             alone, with --info"
        )));
    }
    Ok(())
}

fn sampled_keys(lines: &mut Lines, databases: &[Database]) -> Result<Vec<SampledLine>> {
    let numbers: HashSet<_> = databases.iter().map(|it| it.db).collect();
    let mut keys = Vec::new();
    while let Some(key) = lines.next_key::<SampledLine>()? {
        if !numbers.contains(&key.db) {
            return Err(lines.damaged(format!("the header has no database {}", key.db)));
        } else if key.memory_usage.max(key.length) > Some(MOST_BYTES) {
            return Err(lines.damaged("no value is that big"));
        }
        keys.push(SampledLine {
            deadline_ms: key.deadline_ms.map(|it| it.clamp(0, LATEST)),
            ..key
        });
    }
    Ok(keys)
}

struct Lines {
    source: BufReader<Stream>,
    line: Vec<u8>,
    number: u64,
}

impl Lines {
    fn advance(&mut self) -> Result<()> {
        self.line.clear();
        self.number += 1;
        let mut source = self.source.by_ref().take(LONGEST_LINE);
        let read = source.read_until(b'\n', &mut self.line).map_err(|it| match it.kind() {
            std::io::ErrorKind::Other => self.damaged(it),
            _ => read_failure(it),
        });
        if read? == 0 {
            return Err(self.damaged("it ends before its last line"));
        }
        Ok(())
    }

    /// None at the last line.
    fn next_key<T: DeserializeOwned>(&mut self) -> Result<Option<T>> {
        self.advance()?;
        if !self.line.starts_with(End::START) {
            return self.parse("a key").map(Some);
        }
        let (stated, found) = (self.parse::<End>("a count")?.end_after_keys, self.number - 2);
        if stated != found {
            return Err(self.damaged(format!("it has {}, not {stated}", counted(found, "key"))));
        }
        Ok(None)
    }

    /// The parser's own message would quote the line, which may hold a name.
    fn parse<T: DeserializeOwned>(&self, what: &str) -> Result<T> {
        serde_json::from_slice(self.line.trim_ascii_end()).map_err(|error| {
            let fault = match error.classify() {
                serde_json::error::Category::Data => "a field that is missing, unknown or wrong",
                serde_json::error::Category::Eof => "an early end",
                _ => "text that is not JSON",
            };
            self.damaged(format!("{what} has {fault} near column {}", error.column()))
        })
    }

    fn damaged(&self, what: impl std::fmt::Display) -> Error {
        let line = self.number;
        Error::input(format!(
            "this key list is damaged at line {line}: {what}; copy it again, or make another with \
             `sim capture`"
        ))
    }
}
