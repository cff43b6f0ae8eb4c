//! The frame of an RDB file: its header, the records between keys, and its checksum.

use std::io::{Chain, Cursor, Read};

use super::elements::saturated;
use super::encoding::{Decoder, Ending};
use super::file::{DumpEntry, LATEST};
use super::opaque::module_data;
use super::unsupported;
use super::values::ValueReader;
use crate::command::integer;
use crate::server::Version;
use crate::units::UnixMillis;
use crate::values::Saved;
use crate::workload::counted;
use crate::workload::stream::read_failure;
use crate::{Error, Result};

const BLOCK: usize = 256 << 10;
const HEADER: usize = 9;
/// Enough of a file to tell an append-only file or its manifest.
const HEAD: usize = 1024;
/// The first format that ends with a checksum.
const FIRST_WITH_CHECKSUM: i64 = 5;
/// The formats of Redis 8.8 and Valkey 9.1.
const NEWEST_OF_REDIS: i64 = 14;
const NEWEST_OF_VALKEY: i64 = 80;

const KEY_METADATA: u8 = 243;
const SLOT_SIZES: u8 = 244;
const FUNCTIONS: u8 = 245;
const MODULE_STATE: u8 = 247;
const IDLE_TIME: u8 = 248;
const FREQUENCY: u8 = 249;
const PROPERTY: u8 = 250;
const TABLE_SIZES: u8 = 251;
const DEADLINE_MS: u8 = 252;
const DEADLINE_SECONDS: u8 = 253;
const DATABASE: u8 = 254;
const END: u8 = 255;

/// Whether `head` is the start of an RDB file.
pub(super) fn recognises(head: &[u8]) -> bool {
    let header = &head[..head.len().min(HEADER)];
    let format = header.strip_prefix(b"REDIS").or_else(|| header.strip_prefix(b"VALKEY"));
    header.len() == HEADER && format.is_some_and(|digits| digits.iter().all(u8::is_ascii_digit))
}

/// An RDB file that is being read.
pub(super) struct RdbFile<R> {
    decoder: Decoder<Chain<Cursor<Vec<u8>>, R>>,
    values: ValueReader,
    format: i64,
    /// The number of the record that stopped the reading, if that was an unknown one.
    unknown: Option<u8>,
    /// KeyDB's TTLs on members, which no modelled server has.
    members_with_ttl: u64,
    writer: Option<String>,
    written: Option<UnixMillis>,
    used_memory: Option<u64>,
    remarks: Vec<String>,
    /// Whether it lists slots, as the nodes of a cluster do since Redis 7.4.
    pub has_slots: bool,
}

impl<R: Read> RdbFile<R> {
    pub fn open(mut stream: R) -> Result<Self> {
        let mut header = Vec::new();
        stream.by_ref().take(HEAD as u64).read_to_end(&mut header).map_err(read_failure)?;
        if !recognises(&header) {
            unsupported::refuse_append_only(&header)?;
            return Err(Error::input(
                "it is not an RDB dump, which begins with REDIS or VALKEY and a number; \
                 `redis-cli --rdb dump.rdb` makes one",
            ));
        }
        let mut decoder = Decoder::new(Cursor::new(header.clone()).chain(stream), BLOCK);
        decoder.skip(HEADER as u64)?;
        let mut values = ValueReader::default();
        values.valkey = header.starts_with(b"VALKEY");
        let digits = header[..HEADER].iter().filter(|byte| byte.is_ascii_digit());
        let format = digits.fold(0, |number, digit| number * 10 + i64::from(digit - b'0'));
        Ok(Self {
            decoder,
            values,
            format,
            unknown: None,
            members_with_ttl: 0,
            writer: None,
            written: None,
            used_memory: None,
            remarks: Vec::new(),
            has_slots: false,
        })
    }

    /// Reads what comes before the keys: its version, time and memory.
    pub fn read_properties(&mut self) -> Result<()> {
        while self.decoder.skip_if(PROPERTY)? {
            self.read_property()?;
        }
        Ok(())
    }

    /// Shows each key to `visit`, up to the mark at the end. If it `gathers`, `visit` must take the
    /// members of those that have any, which come with their bytes.
    pub fn read(
        &mut self,
        gathers: bool,
        mut visit: impl FnMut(&DumpEntry, &mut Option<(Saved, u64)>) -> Result<()>,
    ) -> Result<()> {
        self.values.gathers = gathers;
        let (mut name, mut next) = (Vec::new(), DumpEntry::default());
        loop {
            let decoder = &mut self.decoder;
            match decoder.byte()? {
                END => return Ok(()),
                DEADLINE_MS => {
                    next.deadline = Some(i64::from_le_bytes(decoder.array()?).clamp(0, LATEST));
                }
                DEADLINE_SECONDS => {
                    next.deadline = Some(i64::from(u32::from_le_bytes(decoder.array()?)) * 1000);
                }
                IDLE_TIME => next.idle_seconds = saturated(decoder.length()?),
                FREQUENCY => next.frequency = Some(decoder.byte()?),
                DATABASE => {
                    next.db = u16::try_from(decoder.length()?)
                        .map_err(|_| decoder.corrupt("a database's number is above 65535"))?;
                }
                PROPERTY => self.read_property()?,
                TABLE_SIZES => decoder.skip_lengths(2)?,
                SLOT_SIZES => {
                    self.has_slots = true;
                    decoder.skip_lengths(3)?;
                }
                FUNCTIONS => drop(decoder.measure()?),
                MODULE_STATE => drop(decoder.skip_lengths(3).and_then(|()| module_data(decoder))?),
                KEY_METADATA if !self.values.valkey => {
                    decoder.repeat(|class| {
                        class.skip(4).and_then(|()| module_data(class)).map(drop)
                    })?;
                }
                kind if !self.values.knows(kind) => {
                    self.unknown = Some(kind);
                    return Err(decoder.corrupt(format!("no type has the number {kind}")));
                }
                kind => {
                    decoder.string(&mut name)?;
                    let value = self.values.read(decoder, kind)?;
                    let fields_with_ttl = std::mem::take(&mut self.values.fields_with_ttl);
                    let entry = DumpEntry { name: &name, value, fields_with_ttl, ..next };
                    visit(&entry, &mut self.values.saved)?;
                    next = DumpEntry { db: next.db, ..DumpEntry::default() };
                }
            }
        }
    }

    /// Tells a dump that could not be read because it is foreign from one that is damaged.
    pub fn diagnose(&mut self, error: Error) -> Error {
        const KNOWN: &str = "Redis up to 8.8 or Valkey up to 9.1";
        const REMEDY: &str = "copy its keys to one of those, and save a dump there";
        let valkey = self.values.valkey;
        let is_newer = self.format > if valkey { NEWEST_OF_VALKEY } else { NEWEST_OF_REDIS };
        let ending = self.decoder.read_to_end();
        let (format, known) =
            (self.format, self.unknown.and_then(|it| unsupported::record(it, valkey)));
        Error::input(match (ending, self.unknown, known) {
            (Ending::Other, ..) if format >= FIRST_WITH_CHECKSUM && !is_newer => return error,
            (.., Some(what)) if !is_newer && format >= FIRST_WITH_CHECKSUM => {
                format!("it cannot be read, as it holds {what}")
            }
            (_, Some(_), _) | (Ending::RightChecksum, ..) if is_newer => {
                format!("it is in RDB format {format}, with records unknown to {KNOWN}; {REMEDY}")
            }
            (Ending::RightChecksum, ..) => format!(
                "it is whole, but comes from a fork: it has records unknown to {KNOWN}; {REMEDY}"
            ),
            (Ending::NoChecksum, Some(number), _) => format!(
                "it has a record of type {number}, unknown to {KNOWN}, and no checksum to tell a \
                 fork's dump from a damaged one; {REMEDY}"
            ),
            _ => return error,
        })
    }

    pub fn version(&self) -> Option<Version> {
        self.writer.as_ref()?.parse().ok()
    }

    pub fn written(&self) -> Option<UnixMillis> {
        self.written
    }

    pub fn used_memory(&self) -> Option<u64> {
        self.used_memory
    }

    /// What the user should know of it, once it has been read.
    pub fn remarks(&self) -> Vec<String> {
        let mut remarks = self.remarks.clone();
        if self.members_with_ttl > 0 {
            let members = counted(self.members_with_ttl, "member");
            remarks
                .push(format!("not modelled: KeyDB's TTLs on {members}, which stay in their keys"));
        }
        remarks
    }

    fn read_property(&mut self) -> Result<()> {
        let (mut name, mut value) = (Vec::new(), Vec::new());
        self.decoder.string(&mut name)?;
        self.decoder.string(&mut value)?;
        let release = |product| Some(format!("{product}-{}", String::from_utf8_lossy(&value)));
        match &name[..] {
            b"valkey-ver" => self.writer = release("valkey"),
            b"redis-ver" if self.writer.is_none() => self.writer = release("redis"),
            b"ctime" => {
                self.written = integer(&value)
                    .filter(|it| (1..LATEST / 1000).contains(it))
                    .map(|it| it * 1000);
            }
            b"used-mem" => {
                self.used_memory = integer(&value).filter(|&it| it > 0).map(|it| it as u64);
            }
            b"slot-info" => self.has_slots = true,
            b"keydb-subexpire-when" => self.members_with_ttl += 1,
            // Before 7.0 the name was `aof-preamble`.
            b"aof-base" | b"aof-preamble" if value == b"1" => {
                self.remarks.push(unsupported::BASE_FILE.to_owned());
            }
            _ => {}
        }
        Ok(())
    }

    pub fn skip_checksum(&mut self) {
        self.decoder.skip_checksum();
    }

    /// Checks the checksum and what follows it.
    pub fn finish(&mut self) -> Result<()> {
        let computed = self.decoder.checksum();
        let stored =
            if self.format < FIRST_WITH_CHECKSUM { [0; 8] } else { self.decoder.array()? };
        match u64::from_le_bytes(stored) {
            0 => self
                .remarks
                .push("it was saved without a checksum, so damage may go unseen".to_owned()),
            stored if computed.is_some_and(|computed| computed != stored) => {
                return Err(self.decoder.corrupt("its checksum is wrong"));
            }
            _ => {}
        }
        // Reading to the end also makes an archive check itself.
        if !self.decoder.is_at_end()? {
            if matches!(self.decoder.byte()?, b'*' | b'#') {
                return Err(unsupported::preamble());
            }
            self.remarks.push("what follows its end is not read".to_owned());
        }
        Ok(())
    }
}
