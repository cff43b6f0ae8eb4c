//! libCacheSim's oracleGeneral: packed records of a time, an object, its size and its next use.

use super::FormatReader;
use super::block::RequestBlock;
use super::options::{LARGEST_VALUE, ParsedOptions, RefillRule};
use super::summary::TraceSummary;
use crate::command::{Command, Read, Request, Ttl, Value};
use crate::units::{Nanos, SECOND};
use crate::workload::stream::{Stream, read_block};
use crate::workload::{BATCH, Keying};
use crate::{Error, Result};

const RECORD: usize = 24;
const KEY_SIZE: u16 = 16;

/// Whether `head` is a row of records. The format has no magic number, but the position of an
/// object's next use is a small number, -1 or the largest there is, which text never spells.
pub(super) fn recognises(head: &[u8]) -> bool {
    let (records, _) = head.as_chunks::<RECORD>();
    let next_use = |record| i64::from_le_bytes(field(record, 16));
    !records.is_empty()
        && records
            .iter()
            .map(next_use)
            .all(|next| (-2..1 << 48).contains(&next) || next == i64::MAX)
}

#[inline]
fn field<const SIZE: usize>(record: &[u8; RECORD], offset: usize) -> [u8; SIZE] {
    std::array::from_fn(|index| record[offset + index])
}

fn keep<T>(items: &mut Vec<T>, mut are_kept: impl Iterator<Item = bool>) {
    items.retain(|_| are_kept.next() == Some(true));
}

/// Reads the records.
pub(super) struct OracleReader {
    stream: Stream,
    buffer: Vec<u8>,
    keying: Keying,
    key_size: u16,
    refill: bool,
    records: u64,
}

impl OracleReader {
    pub fn new(
        stream: Stream,
        options: &ParsedOptions,
        refill: RefillRule,
        keying: Keying,
    ) -> Self {
        Self {
            stream,
            buffer: Vec::new(),
            keying,
            key_size: options.key_size.unwrap_or(KEY_SIZE),
            refill: refill != RefillRule::Never,
            records: 0,
        }
    }
}

impl FormatReader for OracleReader {
    fn read(&mut self, block: &mut RequestBlock, summary: &mut TraceSummary) -> Result<bool> {
        let mut filled = 0;
        while let count @ 1.. =
            read_block(&mut self.stream, &mut self.buffer, filled, BATCH * RECORD - filled)?
        {
            filled += count;
            if filled == BATCH * RECORD {
                break;
            }
        }
        let (records, rest) = self.buffer[..filled].as_chunks::<RECORD>();
        let places = self.records + 1..self.records + 1 + records.len() as u64;
        self.records += records.len() as u64;
        if !rest.is_empty() {
            return Err(Error::input(format!(
                "record {} has {} of its {RECORD} bytes: the file is cut short, or is not an \
                 oracleGeneral trace",
                self.records + 1,
                rest.len()
            )));
        }
        let size_of = |record| u32::from_le_bytes(field(record, 12));
        let (keying, key_size, refill) = (&self.keying, self.key_size, self.refill);
        let mut has_empty_objects = false;
        block.requests.extend(records.iter().map(|record| {
            has_empty_objects |= size_of(record) == 0;
            let value = Value::text(size_of(record).min(LARGEST_VALUE as u32));
            Request::new(
                Nanos::from(u32::from_le_bytes(field(record, 0))) * SECOND,
                keying.numbered(u64::from_le_bytes(field(record, 4)), key_size),
                Command::Get(Read { refill, ..Read::refilling(value, Ttl::Clear) }),
            )
        }));
        block.places.extend(places);
        if has_empty_objects {
            let are_kept = || records.iter().map(|record| size_of(record) > 0);
            keep(&mut block.requests, are_kept());
            keep(&mut block.places, are_kept());
            summary.empty_objects += (records.len() - block.len()) as u64;
        }
        Ok(!records.is_empty())
    }

    fn sort_command(&self) -> String {
        r#"perl -e '$/ = \24; print sort { unpack("V", $a) <=> unpack("V", $b) } <>' FILE"#
            .to_owned()
    }

    fn noun(&self) -> &'static str {
        "record"
    }

    fn tick(&self) -> Option<Nanos> {
        Some(SECOND)
    }
}
